"""The origin of each curve, and its points."""

import math

import pandas as pd
import pytest

from tests.support.intensity import ANCHORED, build_clips
from ttsgauge.intensity.report.curves import compute_curve_points
from ttsgauge.judges.scales.scale import ScoreCalibration


@pytest.mark.parametrize(
    ("triples", "calibration", "origin", "values"),
    [
        ([(50, 51, 53), (90, 91, None)], ANCHORED, "weak", [0, 0.1, 0.3]),
        ([(50, 49, 47)], ScoreCalibration(-1, 0.01), "weak", [0, -1, -3]),
        ([(50, 49, 47)], ScoreCalibration(-1, 0.01, step=2), "weak", [0, 0.5, 1.5]),
        ([(None, 51, 53)], ANCHORED, "lowest", [math.nan, 0, 0.2]),
        ([(50,), (60,)], ANCHORED, "", [math.nan]),
    ],
    ids=["paired by sentence", "raw unit", "steps", "weak is gated", "one tier"],
)
def test_curve_without_neutral_reference_shows_change(triples, calibration, origin, values):
    clips = build_clips(triples).assign(knob=math.nan)
    points = compute_curve_points(clips, "ra", lambda *_: calibration, 0).sort_values("position")
    assert set(points["origin"]) == {origin}
    assert points["value"].tolist() == pytest.approx(values, nan_ok=True)


def test_neutral_clips_of_another_system_are_no_origin():
    neutral_clips = build_clips([(40,)], "neutral")
    clips = pd.concat(
        [build_clips([(50, 60)]), neutral_clips, build_clips([(50, 60)]).assign(system="other")],
        ignore_index=True,
    )
    points = compute_curve_points(clips.assign(knob=math.nan), "ra", lambda *_: ANCHORED, 0)
    medium_points = points[points["tier"] == "medium"]
    assert medium_points[["origin", "value"]].to_numpy().tolist() == [["own", 2], ["weak", 1]]


@pytest.mark.parametrize("reference", ["corpus", "own", ""])
def test_missing_sentences_do_not_look_like_an_effect(reference):
    # The knob does nothing, but only the highest-scoring sentences pass at the strong tier.
    triples = [(11, 11, None), (None, 12, None), (18, 18, 18), (19, 19, 19)]
    tables = [build_clips(triples)]
    if reference == "own":
        tables.append(build_clips([(10,)] * 4, "neutral"))
    clips = pd.concat(tables, ignore_index=True).assign(knob=math.nan, neutral_reference=reference)
    points = compute_curve_points(clips, "ra", lambda *_: ANCHORED, 0)
    assert points["value"].tolist() == pytest.approx([0.5 if reference else 0] * 3)
    assert points["coverage"].tolist() == [0.75, 1, 0.5]


def test_tier_has_its_knob_only_if_all_its_clips_do():
    clips = build_clips([(11, 12, 13)] * 2).assign(knob=[1, 2, 3, 1, 2, 4])
    points = compute_curve_points(clips, "ra", lambda *_: ANCHORED, 0)
    assert points["knob"].tolist() == pytest.approx([1, 2, math.nan], nan_ok=True)
    assert points["n"].tolist() == [2, 2, 2]
