"""The column layout, its axes and its text fitting."""

import matplotlib
import pytest

from tests.support.figures import assert_printable, list_strings
from ttsgauge.rendering.axis_ticks import Axis, fit_x_axis, fit_y_axis
from ttsgauge.rendering.column_figure import draw_column_figure
from ttsgauge.rendering.column_layout import LegendEntry, Panel, PanelGroup
from ttsgauge.rendering.plotting import assign_line_styles
from ttsgauge.rendering.text_fitting import measure_width, wrap_distinct_texts, wrap_text


def build_group(heading="", title="title", names=("a",)):
    panel = Panel(title, lambda axes: axes.plot([0, 1], [0, 1], "o"), Axis(0, 1), Axis(0, 1))
    legend = [LegendEntry(*item) for item in assign_line_styles(names).items()]
    return PanelGroup([panel], "x", "y", heading, legend)


@pytest.mark.slow
def test_draws_first_arrangement_that_fits_a_page():
    figure = draw_column_figure(
        [build_group("too high")] * 12, [build_group("fits")] * 2, [build_group("unused")]
    )
    assert_printable(figure)
    assert {"too high", "fits", "unused"} & set(list_strings(figure)) == {"fits"}


@pytest.mark.slow
def test_callers_rc_params_change_neither_layout_nor_pdf_fonts(tmp_path):
    with matplotlib.rc_context({"xtick.labelsize": 30, "pdf.fonttype": 3}):
        figure = draw_column_figure([build_group(title=r"$\bad{$", names=["_private", "$x$"])])
        figure.savefig(tmp_path / "a.pdf")
        assert matplotlib.rcParams["pdf.fonttype"] == 3
    assert_printable(figure)
    assert {"_private", "$x$"} <= set(list_strings(figure))
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 252 " in pdf
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


@pytest.mark.slow
@pytest.mark.parametrize(
    ("break_figure", "message"),
    [
        (lambda figure: figure.axes[0].lines[0].remove(), "is empty"),
        (lambda figure: figure.axes[0].set_title("wide " * 40), "is clipped"),
        (lambda figure: figure.axes[0].text(0.5, 1.1, "label"), "title overlaps label"),
    ],
)
def test_geometry_check_detects_defects(break_figure, message):
    figure = draw_column_figure([build_group()])
    break_figure(figure)
    with pytest.raises(AssertionError, match=message):
        assert_printable(figure)


def test_thirty_lines_differ_without_color():
    styles = assign_line_styles(map(str, range(30))).values()
    assert len({(style["marker"], style["linestyle"]) for style in styles}) == 30


def test_crowded_axis_keeps_its_ticks_and_labels_both_ends():
    ticks = {0: "weak", 1: "medium", 2: "strong"}
    assert fit_x_axis(Axis(0, 2, ticks), 200, 0).ticks == ticks
    assert fit_x_axis(Axis(0, 2, ticks), 80, 0).ticks == {0: "weak", 1: "", 2: "strong"}


def test_descending_axis_starts_at_its_highest_value():
    start, end = fit_x_axis(Axis(3, 1), 200, 0).limits
    assert start > 3 > 1 > end


@pytest.mark.parametrize(("start", "end"), [(0, 0), (-0.3, 0.7), (4.61, 4.63), (-2e4, 1e5)])
def test_y_axis_has_distinct_labels_that_state_their_values(start, end):
    ticks = fit_y_axis(Axis(start, end), 60).ticks
    assert len(ticks) >= 2
    assert [float(label.replace("−", "-")) for label in ticks.values()] == pytest.approx([*ticks])


def test_wraps_between_words_and_within_a_long_word():
    assert wrap_text("one two three", measure_width("one two t"), 2) == "one two\nthree"
    assert wrap_text("x" * 9, measure_width("x" * 5), 2) == "xxxxx\nxxxx"


def test_shortened_names_stay_distinct():
    names = [f"{'prefix-' * 9}{index}{'-suffix' * 9}" for index in range(12)]
    labels = wrap_distinct_texts(names, 90, 1)
    assert len(set(labels)) == len(names)
    assert max(map(measure_width, labels)) <= 90
