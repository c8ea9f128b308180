"""Lay out groups of panels in one column of a two-column paper.

Lengths are in points, from the top left corner. Text is measured in the current matplotlib font.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched, pairwise
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ttsgauge.rendering.axis_ticks import Axis, FittedAxis, fit_x_axis, fit_y_axis
from ttsgauge.rendering.plotting import LineStyle
from ttsgauge.rendering.text_fitting import measure_width, wrap_distinct_texts, wrap_text

POINTS_PER_INCH = 72
COLUMN_WIDTH = 3.5 * POINTS_PER_INCH
MAX_HEIGHT = 8 * POINTS_PER_INCH  # leaves room for a caption on an IEEE page
FONT_SIZE, LINE_HEIGHT = 7.5, 9.5
TICK_LENGTH, TICK_PAD, TITLE_PAD = 2, 1.5, 3
HANDLE_LENGTH, HANDLE_PAD, LEGEND_COLUMN_GAP = 15, 3, 7
_MARGIN = 1.5
_TEXT_WIDTH = COLUMN_WIDTH - 2 * _MARGIN
_PANEL_GAP, _ROW_GAP, _GROUP_GAP = 6, 3, 4
_HEADING_GAP = 12  # before a legend on the same line
_MAX_COLUMN_COUNT = 4
_MAX_NOTE_LINE_COUNT = 3
# Panels shrink to keep the figure within _PREFERRED_HEIGHT, and then further within MAX_HEIGHT.
_PREFERRED_HEIGHT = 3.5 * POINTS_PER_INCH
_PANEL_HEIGHTS = (88, 76, 64, 54)
_REDUCED_PANEL_HEIGHTS = (48, 42)
_LAST_RESORT_PANEL_HEIGHTS = (54, 48, 42, 36, 30)


class LegendEntry(NamedTuple):
    label: str
    style: LineStyle
    suffix: str = ""  # short; it is kept whole if `label` is shortened


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[[Axes], None]  # called after the limits are set
    x_axis: Axis
    y_axis: Axis  # A panel has no tick labels if this equals that of the panel to its left.


@dataclass(frozen=True)
class PanelGroup:
    """A heading and a legend above rows of panels. Any part may be empty."""

    panels: Sequence[Panel] = ()
    x_label: str = ""
    y_label: str = ""
    heading: str = ""
    legend: Sequence[LegendEntry] = ()

    def iter_texts(self) -> Iterator[str]:
        yield from (self.x_label, self.y_label, self.heading)
        yield from (entry.label for entry in self.legend)
        for panel in self.panels:
            yield from (panel.title, *(panel.x_axis.ticks or {}).values())


class PlacedText(NamedTuple):
    text: str
    x: float
    y: float
    role: Literal["heading", "x_label", "y_label"]


class PlacedLegend(NamedTuple):
    entries: list[LegendEntry]
    column_count: int
    left: float
    top: float


class PlacedPanel(NamedTuple):
    title: str
    draw: Callable[[Axes], None]
    x_axis: FittedAxis
    y_axis: FittedAxis
    left: float
    top: float
    width: float


@dataclass
class ColumnLayout:
    panel_height: float
    height: float = _MARGIN
    texts: list[PlacedText] = field(default_factory=list)
    legends: list[PlacedLegend] = field(default_factory=list)
    panels: list[PlacedPanel] = field(default_factory=list)


def select_layout(arrangements: Sequence[Sequence[PanelGroup]]) -> ColumnLayout:
    """Lay out the first of `arrangements` that fits in MAX_HEIGHT with legible panels.

    If none does, the last one gets shorter legend labels and lower panels, and may be higher.
    """
    for groups in arrangements:
        for panel_height in (*_PANEL_HEIGHTS, *_REDUCED_PANEL_HEIGHTS):
            layout = _lay_out_groups(groups, panel_height, is_compact=False)
            can_grow = panel_height <= _PANEL_HEIGHTS[-1]
            if layout.height <= (MAX_HEIGHT if can_grow else _PREFERRED_HEIGHT):
                return layout
    for panel_height in _LAST_RESORT_PANEL_HEIGHTS:
        layout = _lay_out_groups(arrangements[-1], panel_height, is_compact=True)
        if layout.height <= MAX_HEIGHT:
            break
    return layout


def _lay_out_groups(
    groups: Sequence[PanelGroup], panel_height: float, is_compact: bool
) -> ColumnLayout:
    layout, groups = ColumnLayout(panel_height), _remove_repeated_labels(groups)
    y_labels = [
        wrap_text(group.y_label, len(_split_rows(group.panels)) * panel_height + LINE_HEIGHT, 3)
        for group in groups
    ]
    y_label_width = max(map(_measure_height, y_labels), default=0)
    tick_label_widths = (
        _measure_tick_labels(fit_y_axis(row[0].y_axis, panel_height))
        for group in groups
        for row in _split_rows(group.panels)
    )
    left = _MARGIN + y_label_width + 2 + max(tick_label_widths, default=0)
    for index, (group, y_label) in enumerate(zip(groups, y_labels, strict=True)):
        if index and (group.heading or group.legend):
            layout.height += _GROUP_GAP
        _add_header(layout, group, is_compact)
        if not group.panels:
            continue
        rows, first_index = _split_rows(group.panels), len(layout.panels)
        for row in rows:
            _add_row(layout, row, len(rows[0]), left)
        center = (layout.panels[first_index].top + layout.panels[-1].top + panel_height) / 2
        layout.texts.append(PlacedText(y_label, _MARGIN + y_label_width / 2, center, "y_label"))
        x_label = wrap_text(group.x_label, COLUMN_WIDTH - _MARGIN - left, 2)
        _add_text(layout, x_label, (left + COLUMN_WIDTH - _MARGIN) / 2, "x_label")
    layout.height += _MARGIN
    return layout


def _remove_repeated_labels(groups: Sequence[PanelGroup]) -> list[PanelGroup]:
    """Keep the first of adjacent rows' equal titles, and the last of equal x labels."""
    result = list(groups)
    for index, (upper, lower) in enumerate(pairwise(groups)):
        titles = [panel.title for panel in lower.panels]
        if len(titles) <= _MAX_COLUMN_COUNT and titles == [panel.title for panel in upper.panels]:
            panels = [replace(panel, title="") for panel in lower.panels]
            result[index + 1] = replace(lower, panels=panels)
        if upper.x_label == lower.x_label:
            result[index] = replace(result[index], x_label="")
    return result


def _split_rows(panels: Sequence[Panel]) -> list[tuple[Panel, ...]]:
    """Split `panels` into the fewest rows, of nearly equal lengths."""
    if not panels:
        return []
    row_count = math.ceil(len(panels) / _MAX_COLUMN_COUNT)
    return list(batched(panels, math.ceil(len(panels) / row_count), strict=False))


def _measure_height(text: str) -> float:
    return LINE_HEIGHT * len(text.splitlines())


def _measure_tick_labels(y_axis: FittedAxis) -> float:
    return TICK_LENGTH + TICK_PAD + max(map(measure_width, y_axis.ticks.values()), default=0)


def _add_text(
    layout: ColumnLayout, text: str, x: float, role: Literal["heading", "x_label"]
) -> None:
    if text:
        layout.texts.append(PlacedText(text, x, layout.height, role))
        layout.height += _measure_height(text)


def _add_header(layout: ColumnLayout, group: PanelGroup, is_compact: bool) -> None:
    """Add the heading and the legend, on one line if they fit."""
    top = layout.height
    heading = wrap_text(group.heading, _TEXT_WIDTH, _MAX_NOTE_LINE_COUNT)
    _add_text(layout, heading, _MARGIN, "heading")
    if not group.legend:
        return
    legend_width = sum(map(_measure_entry, group.legend)) - LEGEND_COLUMN_GAP
    if heading and measure_width(group.heading) + _HEADING_GAP + legend_width <= _TEXT_WIDTH:
        left = COLUMN_WIDTH - _MARGIN - legend_width
        layout.legends.append(PlacedLegend(list(group.legend), len(group.legend), left, top))
    else:
        _add_legend(layout, group.legend, is_compact)


def _measure_entry(entry: LegendEntry) -> float:
    """Return the width of `entry`, with the gap after it."""
    label_width = measure_width(entry.label + entry.suffix)
    return HANDLE_LENGTH + HANDLE_PAD + label_width + LEGEND_COLUMN_GAP


def _add_legend(layout: ColumnLayout, entries: Sequence[LegendEntry], is_compact: bool) -> None:
    """Add a legend with the fewest rows. A compact one has at least two columns."""
    available_width = _TEXT_WIDTH + LEGEND_COLUMN_GAP
    fixed_width = max(_measure_entry(entry._replace(label="")) for entry in entries)
    labels = wrap_distinct_texts(
        [entry.label for entry in entries],
        (available_width / 2 if is_compact else available_width) - fixed_width - 1,
        1 if is_compact else 2,
    )
    entries = [entry._replace(label=label) for entry, label in zip(entries, labels, strict=True)]
    widths = list(map(_measure_entry, entries))
    # Matplotlib fills a legend's columns as `array_split` does.
    column_count = max(
        count
        for count in range(1, len(entries) + 1)
        if count == 1 or sum(map(max, np.array_split(widths, count))) <= available_width
    )
    layout.legends.append(PlacedLegend(entries, column_count, _MARGIN, layout.height))
    heights = [_measure_height(label) for label in labels]
    layout.height += max(map(sum, np.array_split(heights, column_count)))


def _add_row(layout: ColumnLayout, row: Sequence[Panel], column_count: int, left: float) -> None:
    y_axes, gaps = [], []
    for index, panel in enumerate(row):
        y_axis = fit_y_axis(panel.y_axis, layout.panel_height)
        is_shared = index > 0 and panel.y_axis == row[index - 1].y_axis
        y_axes.append(
            FittedAxis(y_axis.limits, dict.fromkeys(y_axis.ticks, "")) if is_shared else y_axis
        )
        label_width = 0 if is_shared else _measure_tick_labels(y_axis)
        gaps.append(_PANEL_GAP + label_width if index else 0)
    total_gap = sum(gaps) + _PANEL_GAP * (column_count - len(row))
    width = (COLUMN_WIDTH - _MARGIN - left - total_gap) / column_count
    titles = wrap_distinct_texts([panel.title for panel in row], width, 2)
    top = layout.height + _ROW_GAP + max(map(_measure_height, titles))
    for panel, title, y_axis, gap in zip(row, titles, y_axes, gaps, strict=True):
        left += gap
        x_axis = fit_x_axis(panel.x_axis, width, max_overhang=_MARGIN / 2)
        layout.panels.append(PlacedPanel(title, panel.draw, x_axis, y_axis, left, top, width))
        left += width
    layout.height = top + layout.panel_height + TICK_LENGTH + TICK_PAD + LINE_HEIGHT
