"""The table, cautions and figure of a sweep, on points whose accuracies are known."""

import numpy as np
import pytest

from tests.support.figures import assert_printable, list_strings
from tests.support.markdown import parse_table
from tests.support.reports import build_clip_rows, build_report_data, build_scale
from ttsgauge.intensity.report.description import SweepDescription, SystemDescription
from ttsgauge.intensity.report.figure_captions import build_figure_captions
from ttsgauge.intensity.report.paper.columns import ColumnBuilder
from ttsgauge.intensity.report.sweep_figure import compute_sweep_points, plot_sweep_points
from ttsgauge.intensity.report.sweep_table import build_sweep_section
from ttsgauge.intensity.report.table import build_table_document
from ttsgauge.rendering.markdown import render_markdown

pytestmark = pytest.mark.slow

# Of 12 sentences, how many rise with the tier. The others fall.
RISING_COUNTS = {1000: 6, 2000: 10, 3000: 12, 4000: 6}


def build_sweep_data(rising_counts, axis="step"):
    rows, systems = [], {}
    for key, rising_count in rising_counts.items():
        name = f"ours ({key})"
        rising, falling = (
            build_clip_rows(name, scores, ["angry"], cer=0.0) for scores in [(0, 1, 2), (2, 1, 0)]
        )
        rows += rising[: 3 * rising_count] + falling[3 * rising_count :]
        position = None if isinstance(key, str) else key
        sweep = SweepDescription("options.checkpoint", str(key), axis, position)
        systems[name] = SystemDescription(entry="ours", sweep=sweep)
    return build_report_data(rows, [build_scale("ra")], systems=systems)


@pytest.fixture(scope="module")
def report_data():
    return build_sweep_data(RISING_COUNTS)


def test_table_marks_the_finding_that_fails_the_correction(report_data):
    # For 10 of 12 sentences, z = (10/12 - 1/2) / sqrt(1/48) and p = 0.021, which is over 0.05 / 3.
    table = render_markdown(build_table_document(report_data))
    assert [(row["Verdict"], row["Corrected"]) for row in parse_table(table, "Point")] == [
        ("no evidence of control", "–"),
        ("controls intensity", "fails"),
        ("controls intensity", "**holds**"),
        ("no evidence of control", "–"),
    ]
    overview = table.partition("\n## ")[0]
    assert overview.count("fails Holm's correction over the sweep's 4 points") == 1
    assert "Each point of a sweep (4 for ours) is a separate test" in overview


def test_grid_and_latex_mark_each_finding_that_fails_the_correction(report_data):
    table = render_markdown(build_table_document(report_data))
    for column in ("Overall", "angry"):
        marks = ["ˢ" in row[column] for row in parse_table(table, "TTS system")]
        assert marks == [False, True, False, False]
    builder = ColumnBuilder(report_data)
    for column in (builder.mean_column, *builder.build_emotion_columns()):
        assert [cell.marks.replace("↓", "") for cell in column.cells.values()] == ["", "ˢ", "*", ""]


def test_study_without_a_sweep_has_no_section():
    report_data = build_report_data(build_clip_rows("a", emotions=["angry"]), [build_scale("ra")])
    assert build_sweep_section(report_data) is None
    assert "eit_sweep" not in build_figure_captions(report_data)


def test_figure_plots_each_accuracy_at_its_step_and_fills_only_corrected_findings(report_data):
    points = compute_sweep_points(report_data)
    figure = plot_sweep_points(points, "RA")
    assert_printable(figure)
    assert "biased upward" in build_figure_captions(report_data)["eit_sweep"]
    accuracy_axes, span_axes = figure.axes  # Every clip passes, so pass rates have no panel.
    _, all_points, filled_points = accuracy_axes.lines
    expected = [[step, count / 12] for step, count in RISING_COUNTS.items()]
    np.testing.assert_allclose(all_points.get_xydata(), expected)
    assert filled_points.get_xydata().tolist() == [[3000, 1]]
    np.testing.assert_allclose(span_axes.lines[1].get_ydata(), [0, 1 / 3, 1 / 2, 0], atol=1e-9)
    intervals = np.array(accuracy_axes.collections[0].get_segments())[:, :, 1]
    np.testing.assert_allclose(intervals[2], [0.7575, 1], atol=1e-4)  # Wilson's, for 12 of 12


@pytest.mark.parametrize(
    ("keys", "x_label"),
    [
        ((20_000, 40_000), "step (thousands)"),
        ((1, 10, 1000), "step, log scale"),
        ((1000, "last.ckpt"), "options.checkpoint"),
        ((0,), "step"),
    ],
)
def test_axis_suits_the_points(keys, x_label):
    points = compute_sweep_points(build_sweep_data(dict.fromkeys(keys, 12)))
    figure = plot_sweep_points(points, "RA")
    assert_printable(figure)
    assert x_label in list_strings(figure)


@pytest.mark.parametrize(("rejected_count", "panel_count"), [(5, 3), (36, 1)])
def test_rejected_clips_add_a_panel_of_pass_rates(rejected_count, panel_count):
    rows = build_clip_rows("a", emotions=["angry"])
    rows[:rejected_count] = [row | {"status": "gated"} for row in rows[:rejected_count]]
    systems = {"a": SystemDescription(entry="a", sweep=SweepDescription("x", "x=1", "x", 1))}
    points = compute_sweep_points(build_report_data(rows, [build_scale("ra")], systems=systems))
    figure = plot_sweep_points(points, "RA")
    assert_printable(figure)
    assert len(figure.axes) == panel_count
    # Five rejected clips are two weak, two medium and one strong.
    expected_rate = 10 / 12 if rejected_count == 5 else 0
    assert figure.axes[-1].lines[0].get_ydata() == pytest.approx([expected_rate])
