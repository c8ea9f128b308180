"""Draw a figure for one column of a two-column paper."""

from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from ttsgauge.rendering import column_layout
from ttsgauge.rendering.column_layout import (
    COLUMN_WIDTH,
    FONT_SIZE,
    POINTS_PER_INCH,
    ColumnLayout,
    PanelGroup,
    PlacedPanel,
    select_layout,
)
from ttsgauge.rendering.plotting import build_styled_figure

_DPI = 300
_LINE_SPACING = 1.15  # With the legend's label spacing, a line is within LINE_HEIGHT.
_STYLE: dict[str, Any] = {
    # Matplotlib ships STIX, which matches the Times of a paper's text.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": FONT_SIZE,
    "axes.linewidth": 0.5,
    "axes.titlesize": FONT_SIZE,
    "axes.titlepad": column_layout.TITLE_PAD,
    "axes.titley": 1,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.labelspacing": 0.1,
    "legend.handlelength": column_layout.HANDLE_LENGTH / FONT_SIZE,
    "legend.handletextpad": column_layout.HANDLE_PAD / FONT_SIZE,
    "legend.columnspacing": column_layout.LEGEND_COLUMN_GAP / FONT_SIZE,
    **{f"{axis}tick.major.size": column_layout.TICK_LENGTH for axis in "xy"},
    **{f"{axis}tick.major.pad": column_layout.TICK_PAD for axis in "xy"},
    **{f"{axis}tick.major.width": 0.5 for axis in "xy"},
}
_TEXT_OPTIONS: dict[str, dict[str, Any]] = {
    "heading": {"ha": "left", "va": "top"},
    "x_label": {"ha": "center", "va": "top"},
    "y_label": {"ha": "center", "va": "center", "rotation": 90, "multialignment": "center"},
}


class ColumnFigure(Figure):
    """A figure that is saved without Type 3 fonts, whatever the caller's rcParams are."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*args, **kwargs)


def draw_column_figure(
    groups: Sequence[PanelGroup], *fallback_arrangements: Sequence[PanelGroup]
) -> Figure:
    """Draw `groups` from top to bottom or, if they are too high, the first fallback that fits."""
    arrangements = [groups, *fallback_arrangements]
    texts = (text for groups in arrangements for group in groups for text in group.iter_texts())
    return build_styled_figure(lambda: _draw_layout(select_layout(arrangements)), texts, _STYLE)


def _draw_layout(layout: ColumnLayout) -> Figure:
    size = (COLUMN_WIDTH / POINTS_PER_INCH, layout.height / POINTS_PER_INCH)
    figure = ColumnFigure(figsize=size, dpi=_DPI)
    for text, x, y, role in layout.texts:
        figure.text(*_to_figure_fraction(layout, x, y), text, **_TEXT_OPTIONS[role])
    for entries, column_count, left, top in layout.legends:
        figure.legend(
            [Line2D([], [], **entry.style) for entry in entries],
            [entry.label + entry.suffix for entry in entries],
            loc="upper left",
            bbox_to_anchor=_to_figure_fraction(layout, left, top),
            ncols=column_count,
        )
    for panel in layout.panels:
        _draw_panel(figure, layout, panel)
    for label in figure.findobj(Text):
        if "\n" in label.get_text():  # A fixed spacing would shift the baseline of a single line.
            label.set_linespacing(_LINE_SPACING)
    return figure


def _draw_panel(figure: Figure, layout: ColumnLayout, panel: PlacedPanel) -> None:
    corner = _to_figure_fraction(layout, panel.left, panel.top + layout.panel_height)
    axes = figure.add_axes(
        (*corner, panel.width / COLUMN_WIDTH, layout.panel_height / layout.height)
    )
    axes.set_title(panel.title)
    axes.set_xticks(list(panel.x_axis.ticks), list(panel.x_axis.ticks.values()))
    axes.set_yticks(list(panel.y_axis.ticks), list(panel.y_axis.ticks.values()))
    axes.set(xlim=panel.x_axis.limits, ylim=panel.y_axis.limits)
    panel.draw(axes)


def _to_figure_fraction(layout: ColumnLayout, x: float, y: float) -> tuple[float, float]:
    return x / COLUMN_WIDTH, 1 - y / layout.height
