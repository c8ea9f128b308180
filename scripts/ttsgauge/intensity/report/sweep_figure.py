"""figures/eit_sweep: the primary judge's results against the step or value of each sweep."""

import math
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ttsgauge.core.labels import ALL_EMOTIONS, SINGLE_TIER, TIERS
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.sweeps import correct_findings, list_sweeps
from ttsgauge.intensity.statistics import ESTIMATE_COLUMNS
from ttsgauge.intensity.verdict import CHANCE, CONTROLS
from ttsgauge.rendering.axis_ticks import Axis, format_tick
from ttsgauge.rendering.column_figure import draw_column_figure
from ttsgauge.rendering.column_layout import LegendEntry, Panel, PanelGroup
from ttsgauge.rendering.plotting import LineStyle, assign_line_styles, draw_intervals
from ttsgauge.stats.intervals import Estimate

_ACCURACY, _SPAN, _PASS_RATE = "accuracy", "span", "lowest_pass_rate"
_METRIC_TITLES = {_ACCURACY: "Mean accuracy", _SPAN: "Span", _PASS_RATE: "Lowest pass rate"}
_REFERENCE_VALUES = {_ACCURACY: CHANCE, _SPAN: 0}
_POINT_COLUMNS = ["sweep", "system", "setting", "point", "axis", "position", "verdict", "corrected"]
_HOLDS, _FAILS = "holds", "fails"
# An axis is logarithmic if a linear one would crowd half of the points into this share of it.
_MIN_MEDIAN_OFFSET = 0.12
_DODGE_WIDTH = 0.014  # as a share of the x axis


def compute_sweep_points(report_data: IntensityReportData) -> pd.DataFrame:
    """Return the rows of figures/eit_sweep.csv: one for each point of a sweep and each metric."""
    rows = []
    for sweep in list_sweeps(report_data):
        corrections = correct_findings(report_data, sweep)
        for system, point in sweep.points.items():
            verdict = report_data.results.get_verdict(system).verdict
            correction = {True: _HOLDS, False: _FAILS, None: ""}[corrections.get(system)]
            labels = (sweep.title, system, point.setting, point.label, point.axis, point.position)
            rows += [
                (*labels, verdict, correction, report_data.primary_judge, metric, *estimate)
                for metric, estimate in _get_estimates(report_data, system).items()
            ]
    columns = [*_POINT_COLUMNS, "judge", "metric", *ESTIMATE_COLUMNS]
    return pd.DataFrame(rows, columns=columns).astype({"position": float})


def _get_estimates(report_data: IntensityReportData, system: str) -> dict[str, Estimate]:
    pass_rates = (
        report_data.results.get_estimate(
            system, ALL_EMOTIONS, report_data.primary_judge, f"pass_rate_{tier}"
        )
        for tier in (*TIERS, SINGLE_TIER)
    )
    return {
        _ACCURACY: report_data.get_verdict_accuracy(system),
        _SPAN: report_data.get_pooled_estimate(system, _SPAN),
        _PASS_RATE: min((rate for rate in pass_rates if rate.n), default=Estimate()),
    }


def plot_sweep_points(points: pd.DataFrame, judge_title: str) -> Figure:
    """Draw the table of `compute_sweep_points`. Sweeps along one numeric axis share panels."""
    styles = assign_line_styles(points["sweep"].unique())
    is_numeric = points["position"].notna().groupby(points["sweep"]).transform("all")
    # Any other sweep has panels of its own, with its points at equal distances.
    group_keys = [is_numeric, points["axis"].where(is_numeric, points["sweep"])]
    stacked_groups, compact_groups = [], []
    for _, group_points in points.groupby(group_keys, sort=False):
        x_values, x_axis, x_label = _build_x_axis(group_points)
        # Each sweep is shifted a little, so that no interval hides another.
        sweep_indices = pd.factorize(group_points["sweep"])[0]
        last_index = int(sweep_indices.max())
        offsets = (sweep_indices - last_index / 2) / max(last_index, 1)
        x_values = x_values + offsets * _DODGE_WIDTH * (x_axis.end - x_axis.start or 1)
        panels = _build_panels(group_points.assign(x=x_values), x_axis, styles)
        legend = [LegendEntry(sweep, styles[sweep]) for sweep in group_points["sweep"].unique()]
        if not panels:
            titles = ", ".join(entry.label for entry in legend)
            note = PanelGroup(heading=f"{titles}: no point has a result.")
            stacked_groups.append(note)
            compact_groups.append(note)
            continue
        compact_groups.append(PanelGroup(panels, x_label, legend=legend))
        stacked_groups += [
            PanelGroup(
                [Panel("", panel.draw, panel.x_axis, panel.y_axis)],
                x_label if panel is panels[-1] else "",
                y_label=panel.title,
                legend=legend if panel is panels[0] else (),
            )
            for panel in panels
        ]
    key = PanelGroup(heading=f"Filled: {CONTROLS} by {judge_title}, after Holm's correction.")
    return draw_column_figure([*stacked_groups, key], [*compact_groups, key])


def _build_x_axis(points: pd.DataFrame) -> tuple[pd.Series, Axis, str]:
    """Return the x coordinate of each row of `points`, their axis, and its label."""
    positions, name = points["position"], points["axis"].iloc[0]
    if positions.isna().any():
        labels = list(points["point"].unique())
        axis = Axis(0, len(labels) - 1, dict(enumerate(labels)))
        return points["point"].map(labels.index), axis, points["setting"].iloc[0]
    values = sorted(positions.unique())
    if values[-1] >= 10_000:
        positions, values = positions / 1000, [value / 1000 for value in values]
        name += " (thousands)"
    start, end = values[0], values[-1]
    if start > 0 and median(values) - start < _MIN_MEDIAN_OFFSET * (end - start):
        ticks = {math.log(value): format_tick(value) for value in values}
        axis = Axis(math.log(start), math.log(end), ticks)
        return positions.map(math.log), axis, f"{name}, log scale"
    # Round numbers could fall between a few whole steps.
    has_own_ticks = len(values) <= 6
    own_ticks = {value: format_tick(value) for value in values} if has_own_ticks else None
    return positions, Axis(start, end, own_ticks), name


def _build_panels(points: pd.DataFrame, x_axis: Axis, styles: dict[str, LineStyle]) -> list[Panel]:
    """Build a panel for each metric that has a value, but none for pass rates that are all 1."""
    panels = []
    for metric, title in _METRIC_TITLES.items():
        rows = points[points["metric"] == metric]
        if rows["value"].isna().all() or (metric == _PASS_RATE and (rows["value"] == 1).all()):
            continue
        y_axis = Axis(0, 1)
        if metric == _SPAN:
            limits = rows[["value", "low", "high"]].to_numpy()
            y_axis = Axis(min(np.nanmin(limits), 0), max(np.nanmax(limits), 0))
        draw = partial(_draw_lines, rows, styles, _REFERENCE_VALUES.get(metric))
        panels.append(Panel(title, draw, x_axis, y_axis))
    return panels


def _draw_lines(
    rows: pd.DataFrame, styles: dict[str, LineStyle], reference: float | None, axes: Axes
) -> None:
    if reference is not None:
        axes.axhline(reference, color="0.6", linewidth=0.5, linestyle=":")
    for sweep, sweep_rows in rows.groupby("sweep", sort=False):
        line = sweep_rows.sort_values("x")
        style = styles[str(sweep)]
        draw_intervals(axes, "y", line["x"], line["low"], line["high"], style["color"])
        # A line between unordered values would suggest a trend.
        marker_style: LineStyle = {**style, "linestyle": "none"}
        line_style = style if line["position"].notna().all() else marker_style
        axes.plot(line["x"], line["value"], **line_style, markerfacecolor="white")
        controlling = line[(line["verdict"] == CONTROLS) & (line["corrected"] == _HOLDS)]
        axes.plot(controlling["x"], controlling["value"], **marker_style)
