"""What the reports say of the neutral end, and that neutral clips change nothing else."""

import math
from dataclasses import replace

import pandas as pd
import pytest

from tests.support.reports import (
    build_clip_rows,
    build_neutral_rows,
    build_report_data,
    build_scale,
)
from ttsgauge.core.errors import NOT_TRIED_PREFIX
from ttsgauge.intensity.report import neutral_end
from ttsgauge.intensity.report.trial import READY, summarize_trial
from ttsgauge.judges.scales.scale import EmotionScale
from ttsgauge.rendering.document import render_plain_text
from ttsgauge.rendering.formatting import MISSING

FAILURE = {"status": "failed", "reason": NOT_TRIED_PREFIX + "crash", "ra": math.nan}


def describe_system(rows):
    report_data = build_report_data(rows, [build_scale("ra")])
    return (
        render_plain_text(neutral_end.format_pooled_neutral_end(report_data, "s")),
        render_plain_text(neutral_end.format_neutral_end(report_data, "s", "angry", "ra")),
        " ".join(neutral_end.describe_neutral_reference(report_data, "s")),
    )


def test_weak_tier_far_below_own_voice_does_not_reach_neutral():
    neutral_rows = build_neutral_rows("s", 8)
    neutral_rows[0] |= FAILURE
    assert describe_system(build_clip_rows("s", emotions=["angry"]) + neutral_rows) == (
        "0 of 1 reached (gap -2.00)",
        "-2.00 [-2.00, -2.00], not reached: below neutral",
        "11 of 12 neutral clips pass.",
    )


@pytest.mark.parametrize(
    ("neutral_rows", "reason"),
    [
        ([], "it has no neutral clips"),
        (build_neutral_rows("s", **FAILURE), "no neutral clip passes, of 12"),
        (build_neutral_rows("s", speaker="other"), "no neutral clip has the speaker"),
    ],
)
def test_empty_neutral_end_has_reason(neutral_rows, reason):
    *cells, note = describe_system(build_clip_rows("s", emotions=["angry"]) + neutral_rows)
    assert cells == [MISSING, MISSING]
    assert note.startswith(f"No neutral end: {reason}")


@pytest.mark.slow
def test_failed_neutral_clips_change_no_verdict_or_statistic():
    rows = build_clip_rows("s", emotions=["angry"])
    expected = build_report_data(rows, [build_scale("ra")]).results
    actual = build_report_data(
        rows + build_neutral_rows("s", **FAILURE), [build_scale("ra")]
    ).results
    pd.testing.assert_frame_equal(actual.verdicts, expected.verdicts)
    pd.testing.assert_frame_equal(actual.summary, expected.summary)


def test_trial_reports_failed_neutral_clip_and_is_ready():
    rows = build_clip_rows("s", emotions=["angry"])[:3]
    rows += build_neutral_rows("s", status="failed", reason="no way")[:1]
    [row] = summarize_trial([pd.DataFrame(rows).assign(transcript="")]).to_dict("records")
    assert (row["outcome"], row["ok"], row["failed"]) == (READY, 3, 0)
    assert row["neutral"] == "failed: no way"


def test_gap_without_anchors_names_its_unit():
    scale = build_scale("ra")
    entry = scale.emotions["angry"]
    scale.emotions["angry"] = EmotionScale(
        ranker=entry.ranker, validity=replace(entry.validity, step=2)
    )
    rows = build_clip_rows("s", emotions=["angry"]) + build_neutral_rows("s", -4)
    cell = neutral_end.format_neutral_end(build_report_data(rows, [scale]), "s", "angry", "ra")
    assert render_plain_text(cell) == "2.00 [2.00, 2.00] steps, not reached"


def test_gaps_in_steps_are_not_pooled_with_anchored_gaps():
    scale = build_scale("ra")
    entry = scale.emotions["angry"]
    scale.emotions["happy"] = EmotionScale(
        ranker=entry.ranker, validity=replace(entry.validity, step=2)
    )
    neutral_rows = [row | {"ra_as_happy": -4} for row in build_neutral_rows("s", -4)]
    rows = build_clip_rows("s", emotions=["angry", "happy"]) + neutral_rows
    report_data = build_report_data(rows, [scale])
    angry_gap = 4 / scale.get_calibration("angry").distance
    assert report_data.get_pooled_estimate("s", "neutral_gap").value == pytest.approx(angry_gap)
    cell = neutral_end.format_pooled_neutral_end(report_data, "s")
    assert render_plain_text(cell).endswith(f"(gap {angry_gap:.2f}; happy 2.00 steps)")
