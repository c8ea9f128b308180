"""The figure of a comparison: a panel for each metric, with intervals and budgets."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ttsgauge.comparison.report import MetricLookup, format_metric_name, format_subject
from ttsgauge.paired.model import (
    BETTER,
    EXCEEDED,
    HIGHER,
    LOWER,
    NOT_SIGNIFICANT,
    WORSE,
    Difference,
    Metric,
    Subject,
)
from ttsgauge.rendering.plotting import COLORS, build_styled_figure

_COLUMN_COUNT = 4
_MAX_SUBJECT_COUNT = 40  # of one suite
_LABEL_WIDTH = 34  # characters
# The color and the marker of each outcome, so that a figure without color shows it too.
_STYLES = {
    WORSE: (COLORS[1], "s"),
    BETTER: (COLORS[0], "D"),
    HIGHER: (COLORS[3], "^"),
    LOWER: (COLORS[3], "v"),
    NOT_SIGNIFICANT: (COLORS[6], "o"),
}
_BUDGET_STYLES: dict[str, dict[str, Any]] = {
    "budget": {"color": "black", "linestyle": ":"},
    "exceeded budget": {"color": COLORS[1], "linestyle": "--"},
}
_AXIS_LABELS = {1: "B − A (higher is worse)", -1: "B − A (lower is worse)", 0: "B − A"}


def plot_differences(rows: Sequence[Difference], metrics: MetricLookup) -> Figure:
    names = [name for row in rows for name in (row.name_a, row.name_b)]
    return build_styled_figure(lambda: _compose_figure(rows, metrics), names)


def _compose_figure(rows: Sequence[Difference], metrics: MetricLookup) -> Figure:
    panels_by_suite: dict[str, dict[str, list[Difference]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        panels_by_suite[row.suite][format_metric_name(row)].append(row)
    # Each line of the grid has the panels of one suite, which share its subjects.
    lines = []
    for suite, panels in panels_by_suite.items():
        subjects = list(dict.fromkeys(row.subject for row in rows if row.suite == suite))
        panel_rows = list(panels.values())
        for start in range(0, len(panels), _COLUMN_COUNT):
            lines.append((subjects, panel_rows[start : start + _COLUMN_COUNT]))
    heights = [0.9 + 0.34 * min(len(subjects), _MAX_SUBJECT_COUNT) for subjects, _ in lines]
    column_count = max(len(panel_rows) for _, panel_rows in lines)
    figure = Figure(figsize=(2.4 + 2.3 * column_count, 0.4 + sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(lines), column_count, height_ratios=heights)
    marked_subjects = {row.subject for row in rows if row.warning}
    for line_index, (subjects, panel_rows) in enumerate(lines):
        for column_index, panel in enumerate(panel_rows):
            axes = figure.add_subplot(grid[line_index, column_index])
            _draw_panel(axes, panel, subjects, metrics[panel[0].suite, panel[0].metric])
            if column_index == 0:
                labels = [_format_label(item, item in marked_subjects) for item in subjects]
                font_size = 8 * min(1, _MAX_SUBJECT_COUNT / len(subjects))
                axes.set_yticks(range(len(subjects)), labels, fontsize=font_size)
    _draw_legend(figure, rows, column_count)
    return figure


def _format_label(subject: Subject, has_warning: bool) -> str:
    text = f"{'* ' if has_warning else ''}{subject.suite}: {format_subject(subject)}"
    return textwrap.fill(" ".join(text.split()), _LABEL_WIDTH, max_lines=2, placeholder="…")


def _draw_panel(
    axes: Axes, rows: Sequence[Difference], subjects: list[Subject], metric: Metric
) -> None:
    axes.axvline(0, color="black", linewidth=0.6)
    for row in rows:
        y = subjects.index(row.subject)
        if row.difference is None or row.low is None or row.high is None:
            is_exceeded = row.budget_outcome == EXCEEDED
            axes.text(
                0.5,
                y,
                "budget exceeded" if is_exceeded else row.outcome,
                color=_STYLES[WORSE if is_exceeded else NOT_SIGNIFICANT][0],
                transform=axes.get_yaxis_transform(),
                backgroundcolor="white",
                fontsize=8,
                ha="center",
                va="center",
            )
            continue
        color, marker = _STYLES[row.outcome]
        axes.plot([row.low, row.high], [y, y], color=color, linewidth=1.4)
        axes.plot(row.difference, y, color=color, marker=marker, markersize=4.5)
        if row.budget is not None:
            for sign in (metric.worse_direction,) if metric.worse_direction else (-1, 1):
                style = _BUDGET_STYLES[_label_budget(row)]
                axes.plot([sign * row.budget] * 2, [y - 0.4, y + 0.4], zorder=1, **style)
    axes.set_title(format_metric_name(rows[0]), fontsize=9)
    axes.set_xlabel(_AXIS_LABELS[metric.worse_direction], fontsize=8)
    axes.set(ylim=(len(subjects) - 0.5, -0.5), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(4))
    if all(row.difference is None for row in rows):
        axes.set_xticks([])
    axes.tick_params(axis="x", labelsize=8)
    axes.spines["left"].set_visible(False)


def _label_budget(row: Difference) -> str:
    return "exceeded budget" if row.budget_outcome == EXCEEDED else "budget"


def _draw_legend(figure: Figure, rows: Sequence[Difference], column_count: int) -> None:
    outcomes = {row.outcome for row in rows}
    handles = [
        Line2D([], [], color=color, marker=marker, markersize=4.5, label=outcome)
        for outcome, (color, marker) in _STYLES.items()
        if outcome in outcomes
    ]
    labels = {_label_budget(row) for row in rows if row.budget is not None}
    handles += [Line2D([], [], label=label, **_BUDGET_STYLES[label]) for label in sorted(labels)]
    if any(row.warning for row in rows):
        handles.append(Line2D([], [], linestyle="", label="* see the table's warning"))
    if handles:
        figure.legend(
            handles=handles,
            loc="outside lower center",
            ncols=math.ceil(1.5 * column_count) + 1,
            frameon=False,
            title="Bars are simultaneous 95% intervals",
        )
