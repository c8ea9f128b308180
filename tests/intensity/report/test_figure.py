"""The main figure's geometry and contents."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.support.figure_studies import (
    EMOTIONS,
    STUDY,
    VARIED_STUDIES,
    WORDINGS,
    FakeSystem,
    build_study_clips,
    build_study_scales,
    compute_points,
)
from tests.support.figures import assert_printable, list_marked_lines, list_strings
from ttsgauge.intensity.report.description import SystemDescription
from ttsgauge.intensity.report.figure import plot_curve_points
from ttsgauge.judges.scales.scale import ScoreCalibration

pytestmark = pytest.mark.slow


def draw_clips(clips, study=STUDY, **calibrations):
    scales = build_study_scales(**calibrations)
    figure = plot_curve_points(compute_points(clips, scales), scales, study)
    assert_printable(figure)
    return figure


def draw_systems(*systems, study=STUDY):
    return draw_clips(build_study_clips(systems), study)


def get_markers(axes):
    """Return the coordinates of the markers, as an array of x and one of y."""
    points = np.concatenate([line.get_xydata() for line in list_marked_lines(axes)])
    return points[~np.isnan(points[:, 1])].T


def get_x_labels(axes):
    return [label.get_text() for label in axes.get_xticklabels()]


def get_path(axes):
    """Return the y coordinates of the last curve's line."""
    return [line for line in axes.lines if line.get_marker() == ""][-1].get_ydata().tolist()


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", VARIED_STUDIES)
def test_is_printable(name):
    points, _, scales = VARIED_STUDIES[name].tables
    assert_printable(plot_curve_points(points, scales, STUDY, points["system"][:1].tolist()))


def test_each_origin_has_own_row_and_only_corpus_row_has_bands():
    systems = [FakeSystem(name, reference=name) for name in ("own", "corpus")]
    systems += [FakeSystem("other", reference=""), FakeSystem("plain", (None,), "")]
    clips = build_study_clips(systems, ["angry", "sad", "surprise"])
    clips.loc[clips["emotion"] == "surprise", "ra"] = math.nan

    figure = draw_clips(clips, surprise=ScoreCalibration(1, 0.1, is_scored=False))

    expected_rows = [([0.25, 0.75, 1.25], 0), ([0.25, 0.75, 1.25], 2), ([0, 0.5, 1], 0)]
    assert len(figure.axes) == 6
    for index, (values, band_count) in enumerate(expected_rows):
        angry_axes, sad_axes = figure.axes[2 * index : 2 * index + 2]
        assert angry_axes.get_ylim() == sad_axes.get_ylim()
        for axes in (angry_axes, sad_axes):
            assert get_markers(axes)[1] == pytest.approx(values)
            assert len(axes.patches) == band_count
    strings = list_strings(figure)
    assert [text for text in strings if text.startswith("0 = ")] == [
        "0 = own neutral voice",
        "0 = real neutral speech, 1 = real emotion",
        "0 = weak tier",
    ]
    assert "Not drawn: surprise (not scored); plain (one level, no neutral clips)." in strings


def test_points_are_at_their_knob_values():
    study = replace(STUDY, systems={"a": SystemDescription(knob_name="alpha")})
    figure = draw_systems(FakeSystem("a", (0.25, 0.5, 0.75, 1, 1.5)), study=study)
    x, y = get_markers(figure.axes[0])
    assert x.tolist() == [0.25, 0.5, 0.75, 1, 1.5]
    assert y == pytest.approx([0.25, 0.5, 0.75, 1, 1.25])
    assert get_x_labels(figure.axes[0]) == ["0.25", "0.5", "0.75", "1", "1.5"]
    assert "Knob value (alpha)" in list_strings(figure)


def test_only_similar_knobs_share_an_axis():
    levels = [(0, 0.5, 1), (0.2, 0.4, 0.6), (0, 50, 100), (1, 0.5, 0), WORDINGS, tuple("abcd")]
    levels.append((0.01, 0.1, 1, 10))
    figure = draw_systems(*(FakeSystem(str(index), knobs) for index, knobs in enumerate(levels)))
    systems = [[text.get_text() for text in legend.texts] for legend in figure.legends]
    assert systems == [["0", "1"], ["2"], ["3"], ["4"], ["5"], ["6"]]
    _, percent, descending, tiers, wordings, logarithmic = figure.axes
    assert get_x_labels(percent) == ["0", "50", "100"]
    assert descending.xaxis_inverted()
    assert get_markers(descending)[0].tolist() == [1, 0.5, 0]
    assert get_x_labels(tiers) == ["weak", "medium", "strong"]
    assert get_x_labels(wordings) == ["1", "2", "3", "4"]
    assert get_x_labels(logarithmic) == ["0.01", "0.1", "1", "10"]
    assert np.diff(get_markers(logarithmic)[0]) == pytest.approx([math.log(10)] * 3)


def test_too_many_different_knobs_share_an_axis_of_tiers():
    figure = draw_systems(*(FakeSystem(f"s{n}", (n * 10, n * 10 + 1)) for n in range(12)))
    [axes] = figure.axes
    assert get_x_labels(axes) == ["weak", "strong"]
    assert "s3: 30 / 31" in list_strings(figure)


def test_panels_in_different_units_are_marked_and_have_own_axes():
    clips = build_study_clips([FakeSystem("a")], EMOTIONS[:3])
    figure = draw_clips(clips, angry=ScoreCalibration(1, 0.1, step=2))
    assert [axes.get_title() for axes in figure.axes] == ["happy", "sad", "angry (steps)"]
    assert get_markers(figure.axes[2])[1] == pytest.approx([1.25, 3.75, 6.25])
    has_labels = [any(text.get_text() for text in axes.get_yticklabels()) for axes in figure.axes]
    assert has_labels == [True, False, True]


def test_level_without_passing_clip_is_marked_and_breaks_the_line():
    figure = draw_systems(FakeSystem("a", failed_level=0.6))
    [axes] = figure.axes
    [mark] = [line for line in axes.lines if line.get_marker() == "x"]
    assert mark.get_xdata().tolist() == [0.6]
    assert math.isnan(get_path(axes)[1])
    assert "no clip passed" in list_strings(figure)


def test_levels_without_common_sentences_are_hollow_and_not_joined():
    clips = build_study_clips([FakeSystem("a", (1, 2), "corpus")], sentence_count=4)
    figure = draw_clips(clips[(clips["knob"] == 1) == (clips["sentence"] < "2")])
    [axes] = figure.axes
    assert get_path(axes) == pytest.approx([0.25, math.nan, 1.25], nan_ok=True)
    assert {line.get_markerfacecolor() for line in list_marked_lines(axes)} == {"white"}
    assert "at most half of the sentences" in list_strings(figure)


def test_negligible_change_looks_flat():
    start, end = draw_systems(FakeSystem("a", reference="", effect=0.001)).axes[0].get_ylim()
    assert end - start >= 0.5


def test_outlying_interval_is_cut_and_ends_in_arrowheads():
    scales = build_study_scales()
    points = compute_points(build_study_clips([FakeSystem("a")]), scales)
    points.loc[2, ["low", "high"]] = -100, 100
    [axes] = plot_curve_points(points, scales, STUDY).axes
    start, end = axes.get_ylim()
    assert end - start < 5
    assert get_markers(axes)[1][:2].tolist() == [start, end]


def test_study_without_a_passing_clip_has_a_note_and_no_panel():
    figure = draw_clips(build_study_clips([FakeSystem("a")]).assign(status="gated"))
    assert not figure.axes
    assert list_strings(figure) == ["Not drawn: a (no clip passed)."]


def test_entry_has_one_style_in_both_languages():
    systems = [FakeSystem("a"), FakeSystem("b (en)"), FakeSystem("b (zh)", language="zh")]
    entries = {name: SystemDescription(entry="b") for name in ("b (en)", "b (zh)")}
    figure = draw_systems(*systems, study=replace(STUDY, systems=entries))
    handles = [handle for legend in figure.legends for handle in legend.legend_handles]
    assert [handle.get_marker() for handle in handles] == ["o", "s", "s"]
