"""The estimates at each level of a knob, and its usable range."""

import math

import numpy as np
import pandas as pd
import pytest

from tests.support.intensity import build_calibrated_scale, build_clips, compute_system_results
from ttsgauge.core.errors import NOT_TRIED_PREFIX
from ttsgauge.core.labels import choose_tiers
from ttsgauge.intensity.levels import build_knob_curves
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.report.levels import build_level_section
from ttsgauge.intensity.usable_range import find_knob_limits
from ttsgauge.judges.scales.scale import ScoreCalibration
from ttsgauge.quality.measures import MEASURES
from ttsgauge.rendering.markdown import render_markdown

KNOBS = [0.25, 0.5, 0.75, 1.0, 1.5]
LINEAR = [1, 2, 3, 4, 6]
CALIBRATION = ScoreCalibration(1, 0.01, step=4, channel_response=0.4)
SCALE = build_calibrated_scale(angry=CALIBRATION, sad=CALIBRATION)


def build_sweeps(means, knobs=KNOBS, emotion="angry", count=12, noise=0.05, seed=0, **columns):
    """Return `count` sentences whose scores are `means` and noise. `columns` are by level."""
    generator, tiers = np.random.default_rng(seed), choose_tiers(knobs)
    return pd.DataFrame(
        {"system": "s", "emotion": emotion, "speaker": "", "language": "en", "reason": ""}
        | {"sentence": str(sentence), "knob": knob, "tier": tiers.get(knob, ""), "status": "ok"}
        | {"ra": sentence + means[index] + generator.normal(0, noise)}
        | {name: values[index] for name, values in columns.items()}
        for sentence in range(count)
        for index, knob in enumerate(knobs)
    )


def gate_clips(clips, knob, count, reason=""):
    clips = clips.copy()
    index = clips.index[clips["knob"] == knob][:count]
    clips.loc[index, ["status", "reason", "ra"]] = "gated", reason, 1e6
    return clips


def compute_range(clips, scale=SCALE):
    return compute_system_results(clips, scales=[scale]).ranges.iloc[0]


def get_values(results, metric, emotion="angry", column="value"):
    rows = results.levels
    return list(rows[(rows["emotion"] == emotion) & (rows["metric"] == metric)][column])


def test_adjacent_levels_match_precomputed_values():
    clips = build_sweeps([0] * 4, [1, 2, 3, 4], count=2)
    clips["ra"] = [1, 3, 2, 2, 1, 2, 4, 0]
    results = compute_system_results(gate_clips(clips, 4, 1), scales=[SCALE])
    assert get_values(results, "adjacent_accuracy") == [1, 0.5, 0]
    assert get_values(results, "adjacent_accuracy", column="n") == [2, 2, 1]
    assert get_values(results, "adjacent_accuracy", column="knob") == [2, 3, 4]
    assert get_values(results, "adjacent_effect") == [1.5 / 4, 0.5 / 4, -1]
    assert get_values(results, "pass_rate") == [1, 1, 1, 0.5]


def test_adjacent_accuracies_of_three_tiers_equal_the_summary():
    scores = np.random.default_rng(0).normal(size=(2, 12, 3))
    results = compute_system_results(build_clips(scores[0]), build_clips(scores[1], "sad"))
    for emotion in ("all", "sad"):
        for column in ("value", "low", "high", "n"):
            assert get_values(results, "adjacent_accuracy", emotion, column) == [
                pytest.approx(getattr(results.get_estimate("s", emotion, "ra", metric), column))
                for metric in ("weak_lt_medium", "medium_lt_strong")
            ]


@pytest.mark.slow
def test_emotions_with_other_levels_are_not_pooled():
    clips = build_sweeps(LINEAR), build_sweeps(LINEAR, [1, 2, 3, 4, 5], "sad")
    results = compute_system_results(*clips, scales=[SCALE])
    assert list(results.levels["emotion"].unique()) == ["angry", "sad"]


def test_levels_are_the_tiers_if_knobs_differ_between_sentences():
    clips = build_sweeps(LINEAR)
    clips["knob"] += clips["sentence"].astype(int) / 100
    results = compute_system_results(clips, scales=[SCALE])
    assert get_values(results, "pass_rate", column="tier") == ["weak", "medium", "strong"]
    assert list(results.ranges.iloc[0][["usable_from", "usable_to"]]) == [1, 3]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("means", "knobs", "expected", "detail"),
    [
        (LINEAR, KNOBS, (0.25, 1.5), ""),
        ([1, 2, 3, 3, 3], KNOBS, (0.25, 0.75), "the effect saturates at 0.75"),
        ([1, 2, 3, 4, 1], KNOBS, (0.25, 1), "the effect saturates at 1"),
        ([1, 2, 3, 1, 6], KNOBS, (0.25, 1.5), "the score falls at 1"),
        ([1, 2, 2, 2, 3], KNOBS, (0.25, 1.5), ""),
        ([1, 2, 3, 3, 3], [8, 6, 4, 2, 0], (8, 4), "the effect saturates at 4"),
        ([1, 2, 3, 4], [0.1, 1, 10, 100], (0.1, 100), ""),
        ([0, 9, 9.5, 10], [0, 9, 9.5, 10], (0, 10), ""),
    ],
)
def test_range_ends_where_the_effect_saturates(means, knobs, expected, detail):
    row = compute_range(build_sweeps(means, knobs))
    assert (row["usable_from"], row["usable_to"], row["detail"]) == (*expected, detail)


@pytest.mark.slow
def test_range_excludes_an_unintelligible_level_that_costs_the_verdict():
    results = compute_system_results(gate_clips(build_sweeps(LINEAR), 1.5, 7), scales=[SCALE])
    assert results.get_verdict("s").verdict != "controls intensity"
    row = results.ranges.iloc[0]
    assert (row["usable_from"], row["usable_to"], row["intelligibility_breaks_at"]) == (
        0.25,
        1,
        1.5,
    )


@pytest.mark.slow
@pytest.mark.parametrize(("gated_count", "expected_start"), [(3, 0.25), (12, 0.5)])
def test_pass_rate_breaks_only_by_a_large_drop(gated_count, expected_start):
    clips = gate_clips(build_sweeps(LINEAR, count=30), 0.25, gated_count)
    assert compute_range(clips)["usable_from"] == expected_start


@pytest.mark.slow
def test_missing_files_are_no_break():
    clips = gate_clips(build_sweeps(LINEAR, count=30), 1.5, 12, "the file is missing")
    assert math.isnan(compute_range(clips.assign(file="a.wav"))["intelligibility_breaks_at"])


@pytest.mark.slow
@pytest.mark.parametrize("knob", [0.1, 0.8, 9])
def test_level_of_one_sentence_is_named_and_not_in_the_range(knob):
    clips = build_sweeps([1, 2, 3], [0.25, 0.5, 1])
    row = compute_range(pd.concat([clips, clips[:1].assign(knob=knob, tier="")], ignore_index=True))
    assert (row["usable_from"], row["usable_to"]) == (0.25, 1)
    assert row["detail"] == f"under 10 sentences at {knob}"


@pytest.mark.parametrize(
    ("first_index", "reason", "verdict"),
    [(0, "HTTP 401", "every clip failed"), (20, NOT_TRIED_PREFIX, "unfinished")],
)
def test_engine_failure_is_no_break(first_index, reason, verdict):
    clips = build_sweeps(LINEAR)
    clips.loc[first_index:, ["status", "reason"]] = "failed", reason
    row = compute_range(clips)
    assert math.isnan(row["intelligibility_breaks_at"])
    assert row["detail"] == verdict


def test_interval_of_a_mean_stays_within_the_bounds_of_its_measure():
    clips = build_sweeps([0, 1], [1, 2], count=2).assign(cer=[0, 0, 0.1, 0.1])
    results = compute_system_results(clips, scales=[SCALE])
    assert get_values(results, "mean", column="low") == [0, 0]
    assert get_values(results, "mean", column="high") == pytest.approx([0.6853] * 2, abs=1e-4)


@pytest.mark.slow
def test_tiers_with_one_knob_value_are_named_by_tier():
    clips = gate_clips(build_sweeps([1, 2, 3], [1, 2, 3]), 3, 12).assign(knob=1.0)
    assert compute_range(clips)["detail"] == "intelligibility breaks at strong"


@pytest.mark.slow
def test_range_ends_before_quality_breaks():
    measures = dict.fromkeys(MEASURES, [math.nan] * 5) | {"mos": [4.2, 4.3, 3.9, 3.7, 2]}
    row = compute_range(build_sweeps(LINEAR, **measures))
    assert (row["usable_to"], row["quality_breaks_at"]) == (0.75, 1)
    assert row["detail"] == "quality breaks at 1, 1.5"


@pytest.mark.parametrize(
    ("clips", "scale", "verdict"),
    [
        (build_sweeps([0] * 5), SCALE, "no evidence of control"),
        (build_sweeps([0, 0.1, 0.2, 0.2, 0.2], noise=0.01), SCALE, "no evidence of control"),
        (build_sweeps(LINEAR[::-1]), SCALE, "reversed"),
        (build_sweeps([1, 2, 3, 3, 3], count=9), SCALE, "insufficient data"),
        (
            build_sweeps(LINEAR),
            build_calibrated_scale(accuracies={"angry": 0.4}),
            "judge not valid",
        ),
    ],
)
def test_no_range_without_control(clips, scale, verdict):
    row = compute_range(clips, scale)
    assert row[["usable_from", "usable_to", "saturates_at"]].isna().all()
    assert row["detail"].startswith(verdict)


@pytest.mark.slow
@pytest.mark.parametrize(("noise", "level_count"), [(0.5, 5), (2, 5), (1, 11)])
def test_linear_knob_rarely_has_a_limit(noise, level_count):
    knobs = list(np.linspace(0, 4, level_count))
    limited_count = 0
    for seed in range(60):
        clips = build_sweeps(knobs, knobs, noise=noise, seed=seed)
        generator = np.random.default_rng(seed + 1000)
        clips["mos"] = generator.normal(4, 0.4, len(clips))
        clips["status"] = np.where(generator.random(len(clips)) < 0.95, "ok", "gated")
        limits = find_knob_limits(build_knob_curves(clips)["angry"], "ra", lambda *_: CALIBRATION)
        limited_count += len(limits.candidates) < level_count
    assert limited_count <= 6


@pytest.mark.slow
def test_section_names_wordings_and_merges_equal_emotions():
    wordings = ["barely", "slightly", "very", "*extremely*"]
    tables = [
        build_sweeps([1, 2, 3, 3], [1, 2, 3, 4], emotion, noise=0, wording=wordings)
        for emotion in ("angry", "sad")
    ]
    results = compute_system_results(*tables, scales=[SCALE])
    study = StudyDescription("study", ["ra"], "ra")
    text = render_markdown(
        build_level_section(IntensityReportData(results, {("ra", "en"): SCALE}, study))
    )
    assert "| s | angry, sad | barely to very | the effect saturates at very |" in text
    assert "| sad | slightly | – | 1.00 [0.76, 1.00] n=12 | 0.25 [" in text
    assert r"| all | \*extremely\* | strong |" in text
    assert "Quality was not measured." in text
