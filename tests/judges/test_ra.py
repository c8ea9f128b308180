import numpy as np
import pytest
import soxr

from tests.support.helpers import synthesize_audio
from ttsgauge import bundled
from ttsgauge.core.audio import read_speech
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.base import Request
from ttsgauge.judges.features.is09 import DEGENERATE_FEATURES
from ttsgauge.judges.ra import RelativeAttributesJudge, RelativeAttributesSettings
from ttsgauge.judges.scales.scale import Scale

SHIPPED_SCALE = Scale.read_file(bundled.SCALES / "ra_en.json")
TEXT = "We took the late bus home."


def extract_features(clips, level_match=True):
    settings = RelativeAttributesSettings(level_match=level_match)
    return RelativeAttributesJudge(settings, None).extract_features(clips)


@pytest.mark.slow
def test_score_ignores_gain_and_edge_silence_only_with_level_matching(piper):
    samples, rate = synthesize_audio(piper(), Request(TEXT))
    speech = soxr.resample(samples, rate, 16000)
    clips = [speech, speech * 0.2, speech * 3, np.pad(speech, (7001, 16000))]

    def compute_range_in_tie_margins(level_match, scale):
        scores = [
            scale.score_features("angry", row) for row in extract_features(clips, level_match)
        ]
        return np.ptp(scores) / scale.get_calibration("angry").tie_margin

    assert compute_range_in_tie_margins(True, SHIPPED_SCALE) < 1
    assert (
        compute_range_in_tie_margins(False, Scale.read_file(bundled.SCALES / "raw/ra_en.json")) > 20
    )


@pytest.mark.slow
def test_score_ignores_quantization_noise_of_quiet_16_bit_clips(piper):
    engine = piper()
    clips = [synthesize_audio(engine, Request(TEXT, seed=seed)) for seed in range(12)]

    def extract_quantized_features(gain):
        quantized_clips = [
            soxr.resample(np.round(samples * gain * 2**15) / 2**15, rate, 16000)
            for samples, rate in clips
        ]
        return np.array(extract_features(quantized_clips))

    loud_features, quiet_features = extract_quantized_features(1), extract_quantized_features(0.03)
    for emotion, emotion_scale in SHIPPED_SCALE.emotions.items():
        ranker = emotion_scale.ranker
        shifts = ranker.score_features(loud_features) - ranker.score_features(quiet_features)
        assert abs(shifts.mean()) < 1.5 * SHIPPED_SCALE.get_calibration(emotion).tie_margin


def test_features_do_not_depend_on_thread_count(monkeypatch):
    clips = [read_speech(path) for path in sorted(bundled.PROBE_SPEECH.glob("*.flac"))[:3]]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = extract_features(clips)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert np.array_equal(extract_features(clips), expected)


@pytest.mark.slow
def test_raw_features_equal_those_of_smile_class():
    import opensmile

    smile = opensmile.Smile(opensmile.FeatureSet.IS09, opensmile.FeatureLevel.Functionals)
    assert RelativeAttributesJudge.get_feature_names() == smile.feature_names
    clip = read_speech(bundled.PROBE_SPEECH / "cori_00.flac") * 8
    assert np.abs(clip).max() > 1
    expected = smile(clip.clip(-1, 32767 / 32768), 16000).ravel()
    expected[np.isin(smile.feature_names, list(DEGENERATE_FEATURES))] = 0
    assert np.array_equal(extract_features([clip], level_match=False), [expected])


def test_only_degenerate_features_have_zero_weight():
    for emotion_scale in SHIPPED_SCALE.emotions.values():
        weights = emotion_scale.ranker.weights
        assert {name for name, weight in weights.items() if not weight} == DEGENERATE_FEATURES


def test_full_scale_samples_do_not_overflow():
    square_wave = np.tile(np.repeat(np.float32([1, -1]), 40), 200)
    clips = [square_wave, square_wave * np.float32(0.9999)]
    full_scale_features, attenuated_features = extract_features(clips, level_match=False)
    index = RelativeAttributesJudge.get_feature_names().index("pcm_zcr_sma_amean")
    assert full_scale_features[index] == attenuated_features[index] > 0.02


def test_rejects_click_in_silence_as_too_short():
    [result] = extract_features([np.pad(np.float32([0.5, -0.5] * 20), 16000)])
    assert isinstance(result, ClipError)
