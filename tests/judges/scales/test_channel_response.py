import numpy as np
import pandas as pd
import pytest

from ttsgauge import bundled
from ttsgauge.cache import result_database
from ttsgauge.judges.augmentation.channel import FAMILIES
from ttsgauge.judges.augmentation.shifts import FeatureShifts
from ttsgauge.judges.base import JudgeSettings
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.loudness import LoudnessJudge
from ttsgauge.judges.scales import channel_response, training
from ttsgauge.judges.scales.channel_response import (
    add_channel_responses,
    measure_left_out_responses,
)
from ttsgauge.judges.scales.scale import Scale


def build_training_set(voice_signs):
    """Return clips whose anger raises features 0 and 1. Only the family "EQ" shifts feature 0."""
    clips = pd.DataFrame({"speaker": "a", "emotion": ["neutral"] * 20 + ["angry"] * 20})
    features = np.zeros((40, 384))
    features[20:, :2] = 1
    labels = pd.DataFrame(
        (change, "", voice) for change in ("EQ", "Hum") for voice in voice_signs for _ in range(4)
    ).set_axis(["change", "speaker", "voice"], axis="columns")
    differences = np.zeros((len(labels), 384))
    differences[:, 0] = (labels["change"] == "EQ") * labels["voice"].map(voice_signs)
    shifts = FeatureShifts(labels, differences)
    return training.CorpusFeatures("ra", clips, features, {}, shifts, channel_weight=100)


@pytest.mark.parametrize("voice_signs", [{"real": 1}, {"real": 1, "synthetic": -1}])
def test_measures_each_family_without_fitting_it_and_without_cancellation(voice_signs):
    training_set = build_training_set(voice_signs)
    weights = list(training.fit_emotion_ranker(training_set, "angry").weights.values())
    # Scores have a standard deviation of 1, so the two classes are 2 apart.
    assert weights[:2] == pytest.approx([0, 2], abs=0.01)
    responses = measure_left_out_responses(training_set, "angry")
    assert (abs(responses["EQ"].mean), responses["EQ"].mean_size) == pytest.approx((1, 1))
    assert responses["Hum"].mean == 0


@pytest.mark.slow
def test_measures_a_scale_without_responses_and_exempts_loudness(tmp_path, monkeypatch):
    open_connection = result_database._open_connection

    def open_small_database(path):
        """Simulate a disk that is full after a few rows."""
        connection = open_connection(path)
        connection.execute("PRAGMA max_page_count = 3")
        return connection

    def measure_scale():
        return add_channel_responses(
            Scale("loudness", "en", {}), FeatureExtractor("loudness", JudgeSettings())
        )

    monkeypatch.setattr(channel_response, "user_cache_path", lambda name: tmp_path / name)
    (tmp_path / "ttsgauge").touch()  # The cache directory cannot be created.
    scale = measure_scale()
    (tmp_path / "ttsgauge").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(result_database, "_open_connection", open_small_database)
        assert measure_scale() == scale
    assert measure_scale() == scale
    monkeypatch.setattr(LoudnessJudge, "extract_features", None)
    assert measure_scale() == scale

    responses = scale.get_channel_responses("bored")
    assert list(responses) == list(FAMILIES)
    assert -18 < responses["Gain"].mean < -9
    assert responses["Edge silence"].mean == pytest.approx(0, abs=1e-3)
    assert scale.get_calibration("bored").channel_response == 0


@pytest.mark.parametrize("file", ["graded_en.json", "ra_en.json", "raw/ra_en.json"])
def test_minimum_effect_of_shipped_scale_exceeds_its_worst_response_and_a_tenth_of_a_step(file):
    scale = Scale.read_file(bundled.SCALES / file)
    for emotion in scale.emotions:
        responses = scale.channel_responses[emotion]
        assert list(responses) == list(FAMILIES)
        means = np.abs([response.mean for response in responses.values()])
        calibration = scale.get_calibration(emotion)
        assert (
            calibration.channel_response == np.nanmax([*(1.15 * means), 0.1 * calibration.step]) > 0
        )
