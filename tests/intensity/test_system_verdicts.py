import math
from dataclasses import replace

import pytest

from tests.support.intensity import (
    ANCHORED,
    FALLING,
    RISING,
    build_calibrated_scale,
    build_clips,
    compute_system_results,
)
from ttsgauge.intensity.verdict import CONTROLS, NO_EVIDENCE, NOT_VALID, REVERSED
from ttsgauge.judges.scales.scale import ScoreCalibration

UNKNOWN_IDENTITY = "emotion identity is not established"
UNSCORED = ScoreCalibration(1, 0.01, is_scored=False)
INVALID_FOR_SAD = build_calibrated_scale(accuracies={"sad": 0.5})


def list_emotion_verdicts(results):
    return list(results.verdicts_by_emotion["verdict"])


def test_reports_no_knob_for_single_tier():
    results = compute_system_results(build_clips([(11,)] * 12, "sad"), scales=[INVALID_FOR_SAD])
    assert results.get_verdict("s") == ("no knob", "")
    assert list_emotion_verdicts(results) == ["no knob"]


def test_low_pass_rate_overrides_perfect_accuracy():
    results = compute_system_results(build_clips([RISING] * 10 + [(11, 12, None)] * 11))
    assert results.get_estimate("s", "all", "ra", "accuracy").value == 1
    assert results.get_verdict("s") == (NO_EVIDENCE, "under half of the strong clips pass")


def test_detail_names_emotion_with_low_pass_rate():
    passing_tables = [build_clips([RISING] * 12, emotion) for emotion in ("angry", "happy")]
    results = compute_system_results(*passing_tables, build_clips([(11, None, None)] * 12, "sad"))
    expected = (CONTROLS, f"{UNKNOWN_IDENTITY}; under half of a tier passes for sad")
    assert results.get_verdict("s") == expected


def test_pass_rate_excludes_unscored_emotions():
    results = compute_system_results(
        build_clips([RISING] * 3 + [(11, 12, None)] * 27),
        build_clips([(math.nan,) * 3] * 30, "surprise"),
        scales=[build_calibrated_scale(surprise=UNSCORED)],
    )
    assert results.get_pass_rates("s", "all", "ra")["strong"] == 0.1
    assert results.get_verdict("s").verdict == NO_EVIDENCE
    expected = ("insufficient data", "the emotion is not scored")
    assert results.get_emotion_verdicts("s")["surprise"] == expected


@pytest.mark.slow
def test_overall_verdict_names_emotions_that_it_does_not_hold_for():
    tables = [build_clips([RISING] * 16, emotion) for emotion in ("angry", "fear", "calm", "awe")]
    results = compute_system_results(
        *tables, build_clips([FALLING] * 16, "sad"), build_clips([RISING, FALLING] * 8, "happy")
    )
    assert results.get_verdict("s").verdict == CONTROLS
    assert results.get_verdict("s").detail.endswith("reversed for sad; not shown for happy")
    assert list_emotion_verdicts(results) == [CONTROLS] * 4 + [REVERSED, NO_EVIDENCE]
    assert "RA has no validation for fear" in results.get_emotion_verdicts("s")["fear"].detail
    assert "validation" not in results.get_emotion_verdicts("s")["angry"].detail


@pytest.mark.slow
def test_invalid_emotion_stays_out_of_overall_verdict_and_comparisons():
    angry_clips = build_clips([RISING] * 12)
    results = compute_system_results(
        angry_clips,
        build_clips([FALLING] * 12, "sad"),
        angry_clips.assign(system="t"),
        build_clips([RISING] * 12, "sad").assign(system="t"),
        scales=[INVALID_FOR_SAD],
    )
    assert results.get_verdict("s") == (CONTROLS, f"{UNKNOWN_IDENTITY}; judge not valid for sad")
    assert list_emotion_verdicts(results) == [CONTROLS, NOT_VALID] * 2
    assert results.get_estimate("s", "all", "ra", "accuracy").value == 0.5
    assert results.get_estimate("s", "all", "ra", "verdict_accuracy").value == 1
    assert list(results.comparisons["value"]) == [0]


@pytest.mark.parametrize("unscored_count", [0, 12])
def test_overall_verdict_is_not_valid_if_no_scored_emotion_remains(unscored_count):
    scale = build_calibrated_scale(accuracies={"sad": 0.5}, surprise=UNSCORED)
    results = compute_system_results(
        build_clips([RISING] * 12, "sad"),
        build_clips([(math.nan,) * 3] * unscored_count, "surprise"),
        scales=[scale],
    )
    assert results.get_verdict("s") == (NOT_VALID, "RA failed validation for sad")
    assert not results.get_verdict_evidence("s", "ra").accuracy.n


def test_validation_excludes_only_its_own_language():
    results = compute_system_results(
        build_clips([FALLING] * 12, "sad"),
        build_clips([RISING] * 12, "sad").assign(language="zh"),
        scales=[INVALID_FOR_SAD, build_calibrated_scale(language="zh")],
    )
    verdict, detail = results.get_emotion_verdicts("s")["sad"]
    assert verdict == CONTROLS
    assert "failed validation for sad in English, which is left out" in detail


def test_pools_effects_independently_of_each_emotions_unit():
    scale = build_calibrated_scale(
        angry=replace(ANCHORED, step=8, channel_response=4),
        happy=replace(ANCHORED, step=20_000, channel_response=2500),
    )
    results = compute_system_results(
        build_clips([RISING] * 12), build_clips([(0, 1000, 3000)] * 12, "happy"), scales=[scale]
    )
    values = [
        results.get_estimate("s", "all", "ra", metric).value
        for metric in ("effect", "channel_response", "effect_ratio")
    ]
    assert values == pytest.approx([(0.25 + 0.15) / 2, (0.5 + 0.125) / 2, (0.5 + 1.2) / 2])
    assert list_emotion_verdicts(results) == [NO_EVIDENCE, CONTROLS]
    assert results.get_verdict("s") == (
        NO_EVIDENCE,
        "scores rise, but the mean effect is only 85% of the judge's response to the channel; "
        "control is shown for happy",
    )


@pytest.mark.parametrize(("channel_response", "expected"), [(0.9, CONTROLS), (1.1, NO_EVIDENCE)])
def test_system_with_two_tiers_needs_minimum_effect_too(channel_response, expected):
    scale = build_calibrated_scale(angry=replace(ANCHORED, channel_response=channel_response))
    results = compute_system_results(build_clips([(11, 12)] * 12), scales=[scale])
    assert results.get_verdict("s").verdict == expected


@pytest.mark.parametrize(
    ("judges", "graded_accuracy", "expected"),
    [
        (["ra", "graded"], 0.9, NO_EVIDENCE),
        (["ra", "graded"], 0.5, CONTROLS),
        (["graded", "ra"], 0.9, REVERSED),
    ],
)
def test_only_valid_graded_judge_can_contradict_ra(judges, graded_accuracy, expected):
    scales = {
        "ra": build_calibrated_scale(),
        "graded": build_calibrated_scale("graded", accuracies={"angry": graded_accuracy}),
    }
    clips = build_clips([RISING] * 12).eval("graded = -ra")
    results = compute_system_results(clips, scales=[scales[judge] for judge in judges])
    for verdict, detail in (results.get_verdict("s"), results.get_emotion_verdicts("s")["angry"]):
        assert verdict == expected
        assert ("Graded contradicts" in detail) == (expected == NO_EVIDENCE)


@pytest.mark.slow
def test_control_names_a_reversed_pair_of_tiers():
    results = compute_system_results(build_clips([(11, 14, 13)] * 60))
    for verdict in (results.get_verdict("s"), results.get_emotion_verdicts("s")["angry"]):
        assert verdict.verdict == "controls intensity"
        assert verdict.detail.endswith("; strong scores below medium")
    rising_verdict = compute_system_results(build_clips([RISING] * 60)).get_verdict("s")
    assert "below" not in rising_verdict.detail
