"""The style that all figures share, and their export to PNG and PDF."""

import io
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.markers import CARETDOWN, CARETLEFT, CARETRIGHT, CARETUP
from matplotlib.text import Text
from numpy.typing import ArrayLike

from ttsgauge.core.filesystem import write_atomically
from ttsgauge.core.labels import HAN_CHARACTER
from ttsgauge.core.logging import get_logger
from ttsgauge.rendering.fonts import find_font

logger = get_logger(__name__)

# Okabe and Ito's colorblind-safe palette.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F")
MISSING_FONT_NOTICE = (
    "Chinese text is drawn as boxes, because no installed font has its characters.\n"
    "Install Noto Sans CJK (on Debian or Ubuntu: apt-get install fonts-noto-cjk)."
)
# The lengths of the three cycles have no common factor, so 30 lines differ without color.
_MARKERS = "os^DvP<p>*"
_DASHES = ("-", (0, (4, 1.2)), (0, (5, 1, 1, 1)))
_TITLE_WIDTH = 28  # characters
_STYLE: dict[Any, Any] = {
    "font.family": ["DejaVu Sans"],
    "font.size": 9,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Publishers reject Type 3 fonts.
    "axes.spines.top": False,
    "axes.spines.right": False,
}

type LineStyle = dict[str, Any]  # keyword arguments of Line2D


def assign_line_styles(
    names: Iterable[str], highlighted: Sequence[str] = ()
) -> dict[str, LineStyle]:
    """Give each name a color, marker and dash pattern. The first of `highlighted` is black."""
    return {
        name: {
            "color": "black" if name in highlighted[:1] else COLORS[index % len(COLORS)],
            "linestyle": "-" if name in highlighted else _DASHES[index % len(_DASHES)],
            "linewidth": 1.5 if name in highlighted else 0.8,
            "marker": _MARKERS[index % len(_MARKERS)],
            "markersize": 3.2,
            "markeredgewidth": 0.6,
            "zorder": 4 if name in highlighted else 3,
        }
        for index, name in enumerate(names)
    }


def draw_intervals(
    axes: Axes,
    direction: Literal["x", "y"],
    positions: ArrayLike,
    lower_bounds: ArrayLike,
    upper_bounds: ArrayLike,
    color: str,
) -> None:
    """Draw bars along `direction`. A bar that exceeds the axis's limits ends in an arrowhead."""
    is_vertical = direction == "y"
    start, end = axes.get_ylim() if is_vertical else axes.get_xlim()
    is_below, is_above = np.less(lower_bounds, start), np.greater(upper_bounds, end)
    # Bars across the whole panel are fainter, so that they do not hide the points.
    colors = [(color, 0.25 if spans_axis else 0.65) for spans_axis in is_below & is_above]
    draw_lines = axes.vlines if is_vertical else axes.hlines
    draw_lines(positions, lower_bounds, upper_bounds, colors, linewidth=0.45, zorder=2)
    for limit, is_cut, marker in (
        (start, is_below, CARETDOWN if is_vertical else CARETLEFT),
        (end, is_above, CARETUP if is_vertical else CARETRIGHT),
    ):
        if len(cut_positions := np.asarray(positions)[is_cut]):
            limits = np.full(len(cut_positions), limit)
            x, y = (cut_positions, limits) if is_vertical else (limits, cut_positions)
            axes.plot(
                x,
                y,
                color=color,
                marker=marker,
                linestyle="",
                ms=2.5,
                fillstyle="none",
                mew=0.4,
                alpha=0.6,
            )


def wrap_panel_title(text: str) -> str:
    """Wrap `text`, so that a long name does not overlap the next panel's title."""
    return textwrap.fill(" ".join(text.split()), _TITLE_WIDTH, max_lines=3, placeholder="…")


def build_styled_figure(
    compose_figure: Callable[[], Figure],
    labels: Iterable[str],
    overrides: Mapping[str, Any] | None = None,
) -> Figure:
    """Call `compose_figure` under the shared style, and leave matplotlib's rcParams unchanged.

    `labels` is the user's text that the figure shows. If no installed font has its Chinese
    characters, a warning is logged and a notice is drawn on the figure. `overrides` are rcParams.
    """
    chinese_family, missing_characters = find_font(set(HAN_CHARACTER.findall("".join(labels))))
    style = {**_STYLE, **(overrides or {})}
    if chinese_family:
        style["font.family"] = [*style["font.family"], chinese_family]
    with matplotlib.style.context(["default", style]):
        figure = compose_figure()
        chinese_texts = [
            text for text in figure.findobj(Text) if HAN_CHARACTER.search(text.get_text())
        ]
        # Matplotlib would embed an OpenType font as TrueType, which makes an invalid PDF. With a
        # path effect, it draws outlines instead.
        for text in chinese_texts:
            text.set_path_effects([patheffects.Normal()])
        if any(missing_characters.intersection(text.get_text()) for text in chinese_texts):
            _warn_of_missing_font()
            figure.text(
                0.5, 1, MISSING_FONT_NOTICE, color="red", backgroundcolor="w", ha="center", va="top"
            )
    return figure


@cache  # A job that draws many figures warns once.
def _warn_of_missing_font() -> None:
    logger.warning(
        "Warning: %s Then delete the figure (for a timeline, dialogue_table.md) and run again.",
        MISSING_FONT_NOTICE.replace("\n", " "),
    )


def write_figure(figure: Figure, png_path: Path, pdf_path: Path, **options: Any) -> None:
    """Write `figure` in both formats. `options` are keyword arguments of `savefig`."""
    png_buffer, pdf_buffer = io.BytesIO(), io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]):
        figure.savefig(png_buffer, format="png", **options)
        figure.savefig(pdf_buffer, format="pdf", metadata={"CreationDate": None}, **options)
    write_atomically(png_path, png_buffer.getvalue())
    write_atomically(pdf_path, pdf_buffer.getvalue())


def save_figure(
    compose_figure: Callable[[], Figure], labels: Iterable[str], png_path: Path, pdf_path: Path
) -> None:
    """Build a figure as `build_styled_figure` does, and write it cropped to its contents."""
    figure = build_styled_figure(compose_figure, labels)
    write_figure(figure, png_path, pdf_path, dpi=200, bbox_inches="tight")
