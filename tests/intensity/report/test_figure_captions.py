"""Captions state only what holds for the study."""

import math

import pytest

from tests.support.intensity import build_calibrated_scale
from tests.support.reports import build_clip_rows, build_report_data, build_scale
from ttsgauge.intensity.report.figure_captions import build_figure_captions
from ttsgauge.judges.scales.scale import ScoreCalibration
from ttsgauge.quality.measures import MEASURES


def build_captions(scale, emotions, **columns):
    rows = build_clip_rows("a", emotions=emotions, **columns)
    return build_figure_captions(build_report_data(rows, [scale]))


@pytest.mark.slow
def test_caption_names_only_units_of_tested_emotions():
    scale = build_calibrated_scale(
        sad=ScoreCalibration(1, 0.1, step=2), fear=ScoreCalibration(1, 1)
    )
    [caption] = build_captions(scale, ["angry", "sad"]).values()
    assert "unit is the distance from real neutral to real emotional speech; in panels" in caption
    assert "marked (steps), a real speaker's change from weak to strong." in caption
    assert not any(word in caption for word in ("raw", "validation"))


@pytest.mark.slow
def test_caption_names_emotions_for_which_judge_failed_validation():
    captions = build_captions(build_scale("ra"), ["angry", "sad"])
    assert captions["eit"].endswith("The judge failed its validation for sad.")


@pytest.mark.slow
def test_quality_caption_names_similarity_only_if_it_was_measured():
    columns = dict.fromkeys(MEASURES, 1.0) | {"speaker_reference": "neutral"}
    caption = build_captions(build_scale("ra"), ["angry"], **columns)["eit_quality"]
    assert "similarity is to its neutral clips" in caption
    columns |= {"speaker_similarity": math.nan, "speaker_reference": ""}
    assert (
        "similarity" not in build_captions(build_scale("ra"), ["angry"], **columns)["eit_quality"]
    )


@pytest.mark.slow
def test_quality_caption_omits_similarity_if_figure_has_no_room_for_it():
    columns = dict.fromkeys(MEASURES, 1.0) | {"speaker_reference": "neutral"}
    data = build_report_data(build_clip_rows("a", **columns)[:12], [build_calibrated_scale()])
    data.results.clips["emotion"] = [f"emotion {index}" for index in range(12)]
    assert "similarity" not in build_figure_captions(data)["eit_quality"]


@pytest.mark.slow
def test_caption_mentions_no_intervals_for_one_sentence():
    rows = build_clip_rows("a")
    for row_count, has_intervals in ((3, False), (6, True)):
        data = build_report_data(rows[:row_count], [build_scale("ra")])
        assert ("95% intervals" in build_figure_captions(data)["eit"]) == has_intervals
