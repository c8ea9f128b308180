"""The points and the figure of quality against intensity."""

import math

import numpy as np
import pytest

from tests.support.figure_studies import (
    STUDY,
    VARIED_STUDIES,
    FakeSystem,
    build_study_clips,
    build_study_scales,
    compute_points,
)
from tests.support.figures import assert_printable, list_marked_lines, list_strings
from ttsgauge.intensity.report.quality_figure import plot_quality_points
from ttsgauge.intensity.report.quality_points import compute_quality_points

SCALES = build_study_scales()


def compute_mos_points(clips):
    return compute_quality_points(clips, compute_points(clips, SCALES)).query("measure == 'mos'")


def draw_clips(clips):
    points = compute_points(clips, SCALES)
    figure = plot_quality_points(points, compute_quality_points(clips, points), SCALES, STUDY)
    assert_printable(figure)
    return figure


def test_level_without_passing_clip_has_quality_but_no_intensity():
    points = compute_mos_points(build_study_clips([FakeSystem("a", failed_level=1)]))
    assert points["knob"].tolist() == [0.2, 0.6, 1]
    assert points["intensity"].tolist() == pytest.approx([0.25, 0.75, math.nan], nan_ok=True)
    assert points["value"].tolist() == pytest.approx([4.5, 4, 3.5])


def test_missing_sentence_does_not_look_like_a_change_in_quality():
    clips = build_study_clips([FakeSystem("a", effect=0)])
    clips.loc[clips["sentence"] == "0", "mos"] = 1.5
    points = compute_mos_points(clips[(clips["sentence"] != "0") | (clips["knob"] != 1)])
    assert points["value"].tolist() == pytest.approx([3.5] * 3)
    assert points["n"].tolist() == [3, 3, 2]
    assert points["high"].max() <= 5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", VARIED_STUDIES)
def test_is_printable(name):
    points, clips, scales = VARIED_STUDIES[name].tables
    quality_points = compute_quality_points(clips, points)
    assert_printable(plot_quality_points(points, quality_points, scales, STUDY))


@pytest.mark.slow
def test_path_runs_from_weakest_level_with_growing_markers():
    mos_axes, similarity_axes = draw_clips(build_study_clips([FakeSystem("a", (3, 2, 1))])).axes
    for axes, values in ((mos_axes, [4.5, 4, 3.5]), (similarity_axes, [0.9, 0.8, 0.7])):
        markers = sorted(list_marked_lines(axes), key=lambda line: line.get_markersize())
        x, y = np.concatenate([line.get_xydata() for line in markers]).T
        assert x == pytest.approx([0.25, 0.75, 1.25])
        assert y == pytest.approx(values)
        assert len({line.get_markersize() for line in markers}) == 3


@pytest.mark.slow
def test_unmeasured_system_and_measure_get_no_panel():
    clips = build_study_clips([FakeSystem("a"), FakeSystem("b", reference="")])
    clips = clips.assign(
        speaker_similarity=math.nan, mos=clips["mos"].where(clips["system"] == "a")
    )
    figure = draw_clips(clips)
    assert len(figure.axes) == 1
    assert "No quality measure: b." in list_strings(figure)
    assert not draw_clips(clips.assign(mos=math.nan)).axes
