"""The feature code must compute what the shipped scales were fitted on.

Run this module to rewrite the golden files, after remaking the scales.
"""

import json
from functools import cache

import numpy as np
import pytest

from tests.support.paths import DATA_DIRECTORY
from tests.support.version2_scales import extract_version2_scales
from ttsgauge import bundled
from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.core.audio import read_speech
from ttsgauge.judges.features import level
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.scale import Scale, round_significant

GOLDEN_DIRECTORY = DATA_DIRECTORY / "golden" / "features"
CLIP_NAMES = ("calm.flac", "excited.flac", "subdued.flac")
# The judge, its settings and its shipped scale, by the name of the golden file.
CASES = {
    "ra": ("ra", {}, "ra_en.json"),
    "ra_raw": ("ra", {"level_match": False}, "raw/ra_en.json"),
    "graded": ("graded", {}, "graded_en.json"),
    "loudness": ("loudness", {}, "loudness_en.json"),
}
# For scales that users stored. These golden files are never rewritten.
VERSION2_CASES = {
    "ra_version2": ("ra", {}, "ra_en.json"),
    "graded_version2": ("graded", {}, "graded_en.json"),
}
# Relative to a feature's largest magnitude over the clips. With the SIMD kernels of soxr, NumPy
# and PyTorch disabled, the largest deviation is 0.002.
FEATURE_TOLERANCE = 0.01
# Relative to the anchor distance for anger: a fifth of a tie margin, and 10 times that deviation.
SCORE_TOLERANCE = 0.002
REMEDY = (
    "The shipped scales were fitted on the previous features. Revert the change, or remake each "
    "scale with the command in its `remake` field and run `python -m tests.judges."
    "test_golden_features`."
)


@cache
def load_case(case):
    name, settings, scale_file = (CASES | VERSION2_CASES)[case]
    is_version2 = case in VERSION2_CASES
    judge_class = get_judge_class(name, is_version2)
    settings = judge_class.settings_model(**settings)
    source = judge_class.get_weight_source(settings)
    judge = judge_class(settings, resolve_weights(source) if source else None)
    directory = extract_version2_scales() if is_version2 else bundled.SCALES
    return judge, Scale.read_file(directory / scale_file)


def compute_golden_records(case):
    judge, scale = load_case(case)
    clips = [read_speech(GOLDEN_DIRECTORY / name) for name in CLIP_NAMES]
    return {
        name: {
            "scores": {
                emotion: round_significant(scale.score_features(emotion, features))
                for emotion in scale.emotions
            },
            "features": list(map(round_significant, features)),
        }
        for name, features in zip(CLIP_NAMES, judge.extract_features(clips), strict=True)
    }


def assert_matches_golden(case):
    expected = json.loads((GOLDEN_DIRECTORY / f"{case}.json").read_text())
    actual = compute_golden_records(case)
    expected_features, actual_features = (
        np.array([records[name]["features"] for name in CLIP_NAMES])
        for records in (expected, actual)
    )
    assert actual_features.shape == expected_features.shape, f"The feature count changed. {REMEDY}"
    tolerances = FEATURE_TOLERANCE * np.abs(expected_features).max(axis=0)
    changed_indices = np.flatnonzero(
        (np.abs(actual_features - expected_features) > tolerances).any(axis=0)
    )
    assert not len(changed_indices), (
        f"The {case} features at indices {changed_indices[:10]} changed. {REMEDY}"
    )

    tolerance = SCORE_TOLERANCE * load_case(case)[1].get_calibration("angry").distance
    for name in CLIP_NAMES:
        expected_scores = pytest.approx(expected[name]["scores"], abs=tolerance)
        assert actual[name]["scores"] == expected_scores, f"{name} scores differently. {REMEDY}"


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=pytest.mark.slow if "graded" in case else ())
        for case in CASES | VERSION2_CASES
    ],
)
def test_features_and_scores_match_golden_values(case):
    assert_matches_golden(case)


@pytest.mark.parametrize(
    ("case", "constant", "value"),
    [
        ("ra", "MATCHED_LEVEL_DB", -26.1),
        ("ra", "NOISE_BELOW_SPEECH_DB", 30.5),
        ("loudness", "WINDOW_SAMPLES", 4000),
    ],
)
def test_detects_changed_level_constant(monkeypatch, case, constant, value):
    monkeypatch.setattr(level, constant, value)
    with pytest.raises(AssertionError, match="remake each scale"):
        assert_matches_golden(case)


def write_golden_files():
    for case in CASES:
        lines = [
            f' "{name}": {json.dumps(row)}' for name, row in compute_golden_records(case).items()
        ]
        (GOLDEN_DIRECTORY / f"{case}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_golden_files()
