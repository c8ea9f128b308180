import numpy as np
import pytest

from tests.support.helpers import StudyDirectory, write_clip, write_rows
from ttsgauge import bundled
from ttsgauge.core.labels import TIERS
from ttsgauge.corpora import open_graded_corpus
from ttsgauge.corpora.index import build_corpus_index
from ttsgauge.corpora.table import TableCorpus
from ttsgauge.intensity.config import load_intensity_config
from ttsgauge.intensity.judge_validation.suite import ValidationSuite
from ttsgauge.intensity.judge_validation.validation import fit_validated_scale, validate_judge
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.scales.scale import Scale


def write_graded_clips(directory, emotion="sad", speakers=range(12), quieter_count=3):
    """Write three levels for each speaker, and return their rows.

    Pitch increases with the level. Gain does too, except for the first `quieter_count` speakers.
    """
    return [
        {
            "file": write_clip(
                directory / f"{emotion}-{speaker}-{tier}.wav",
                pitch=140 + 50 * level + index,
                gain=0.05 * 2 ** (2 - level if index < quieter_count else level),
                seed=index,
            ).name,
            "emotion": emotion,
            "tier": tier,
            "speaker": speaker,
            "sentence": "one",
            "rating": min(level, 1),
        }
        for index, speaker in enumerate(speakers)
        for level, tier in enumerate(TIERS)
    ]


def validate_shipped_scale(directory, rows, judge="loudness", emotions=("sad", "angry")):
    corpus = open_graded_corpus(write_rows(directory / "graded.csv", rows), "en")
    scale = Scale.read_file(bundled.SCALES / f"{judge}_en.json")
    return validate_judge(scale, FeatureExtractor.from_record(judge, {}, None), corpus, emotions)


@pytest.mark.slow
def test_loudness_validity_follows_from_gains(tmp_path):
    scale, _ = validate_shipped_scale(tmp_path, write_graded_clips(tmp_path))
    scale.write_file(tmp_path / "scale.json")
    assert Scale.read_file(tmp_path / "scale.json") == scale
    validity = scale.get_validity("sad")
    assert (validity.corpus, validity.accuracy, validity.pairs) == ("graded.csv", 9 / 12, 36)
    details = {name: (detail.value, detail.pairs) for name, detail in validity.details.items()}
    assert (details["subdued"], details["agitated"]) == ((0, 9), (1, 27))
    # The ratings separate weak from the other tiers, and tie medium with strong.
    assert details["listeners"] == (pytest.approx(2.5 / 3), 36)
    # Nine speakers get four times the amplitude from weak to strong, and three get a quarter.
    assert validity.step == pytest.approx((9 - 3) / 12 * 20 * np.log10(4), abs=0.1)
    assert scale.get_validity("angry").corpus == "CREMA-D"
    assert any("did not test angry" in note for note in scale.validation_notes)
    assert any("On CREMA-D, sad failed" in note for note in scale.validation_notes)


@pytest.mark.slow
def test_excludes_and_reports_training_speakers_and_corrupt_clips(tmp_path):
    shipped_corpus = Scale.read_file(bundled.SCALES / "ra_en.json").corpus
    training_speakers = shipped_corpus["fitted_speakers"].split()[:2]
    rows = write_graded_clips(tmp_path, "angry", [*training_speakers, *"abcdefghijk"])
    (tmp_path / rows[-1]["file"]).write_text("not audio")
    scale, clips = validate_shipped_scale(tmp_path, rows, "ra")
    validity = scale.get_validity("angry")
    assert (validity.speakers, validity.cross_validated, validity.pairs) == (11, 0, 31)
    excluded_clips = clips[clips["score"].isna() & (clips["reason"] != "")]
    assert list(excluded_clips["speaker"]) == [*np.repeat(training_speakers, 3), "k"]
    assert any("Left out 6 clips" in note for note in scale.validation_notes)


@pytest.mark.slow
@pytest.mark.parametrize("emotion", ["sad", "happy"])
def test_keeps_previous_validity_with_too_few_groups(tmp_path, emotion):
    rows = write_graded_clips(tmp_path, speakers=range(9))
    scale, _ = validate_shipped_scale(tmp_path, rows, emotions=[emotion])
    assert scale.emotions == Scale.read_file(bundled.SCALES / "loudness_en.json").emotions
    assert "of the 10 (speaker, sentence) groups" in scale.validation_notes[0]


@pytest.mark.slow
def test_cross_validates_scale_fitted_on_corpus_with_levels(tmp_path):
    rows = write_graded_clips(tmp_path, "angry", [f"actor {index}" for index in range(12)])
    for index, row in enumerate(rows[::3]):
        file = write_clip(tmp_path / f"{index}.wav", 100 + index)
        rows.append(row | {"file": file.name, "emotion": "neutral"})
    recordings = build_corpus_index(TableCorpus(write_rows(tmp_path / "corpus.csv", rows)))
    extractor = FeatureExtractor.from_record("ra", {}, None)
    scale = fit_validated_scale(extractor, recordings, "table", "en", ["angry"], tmp_path / "cache")
    validity = scale.get_validity("angry")
    assert (validity.speakers, validity.cross_validated) == (12, 9)
    assert validity.details["loudness"].value == 9 / 12
    assert scale.get_calibration("angry").channel_response > 0


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"tier": "weak"}, "line 3: line 2 has the same emotion, tier"),
        ({"tier": ""}, "at two levels"),
        ({"tier": "loud"}, "line 2: the tier 'loud' is unknown"),
        ({"speaker": ""}, "line 2: levels are compared within a speaker"),
        ({"rating": "good"}, "line 2: 'good' under 'rating' is no number"),
    ],
)
def test_preflight_rejects_invalid_table(tmp_path, changes, expected):
    rows = [row | changes for row in write_graded_clips(tmp_path, speakers="a")]
    path = str(write_rows(tmp_path / "graded.csv", rows))
    values = {"study": "s", "judges": ["ra"], "validation": {"path": path}}
    suite = ValidationSuite(load_intensity_config(values), tmp_path / "out")
    assert any(expected in message for _, message in suite.find_missing_files(uses_conda=False))


@pytest.mark.slow
def test_study_stores_validity_only_while_validation_is_configured(tmp_path):
    write_rows(tmp_path / "graded.csv", write_graded_clips(tmp_path, "angry", quieter_count=12))
    study = StudyDirectory(tmp_path, systems={}, validation={"path": "graded.csv"})
    study.run_snakemake()
    scale = Scale.read_file(study.results / "scales/loudness_en.json")
    assert scale.get_validity("angry").accuracy == 0
    page_path = study.results / "judge_validity.md"
    assert "| Loudness | angry | **failed** | 0.00 " in page_path.read_text()

    del study.config["validation"]
    study.run_snakemake("results/judge_validity.md")
    assert "| Loudness | angry | passed |" in page_path.read_text()
