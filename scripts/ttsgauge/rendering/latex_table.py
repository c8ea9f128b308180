"""A table as a float that fits its page or column unscaled, with no package but booktabs.

The first column holds names, which wrap in the width that the other columns leave. Widths are
estimated for Times, in ems of the table's font, and the gaps between columns absorb the error.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ttsgauge.rendering.document import (
    Annotated,
    Inline,
    MergedCell,
    Row,
    Table,
    Wrapped,
    join_inline,
)
from ttsgauge.rendering.latex import (
    estimate_line_count,
    estimate_width,
    list_macro_definitions,
    render_latex_inline,
)

MAX_NOTE_LINES = 3
# IEEEtran's sizes in points, of tables and of their notes.
_FONT_SIZES = {r"\footnotesize": 8, r"\scriptsize": 7}
_NOTE_FONT = r"\scriptsize"
_GAP, _MIN_GAP = 0.65, 0.45  # between columns
_NAME_MARGIN, _VALUE_MARGIN = 1.08, 1.03  # for the error of an estimated width
_MIN_NAME_WIDTH = 7  # of a column whose names wrap
_MAX_LINES = 59  # of rows in one float, which cannot break across pages
_ROW_SPACING, _HEADING_SPACING = 0.2, 0.7  # in lines
_NAME_FILL = 0.7  # the proportion of a line that a wrapped name is assumed to fill
_COMMENT = r"% Written by ttsgauge. It needs \usepackage{booktabs}, and cites eit_table.bib."


class FloatLayout(NamedTuple):
    environment: str
    width: int  # in points, in IEEEtran


ONE_COLUMN, TWO_COLUMNS = FloatLayout("table", 252), FloatLayout("table*", 516)


@dataclass(frozen=True)
class _Geometry:
    font: str
    line_width: float
    natural_name_width: float
    value_width: float  # of all the other columns, without gaps
    gap_count: int

    @property
    def name_width(self) -> float:
        free_width = self.line_width - self.value_width - _GAP * self.gap_count
        return min(self.natural_name_width, free_width)

    @property
    def fits(self) -> bool:
        return self.name_width >= min(self.natural_name_width, _MIN_NAME_WIDTH)


def fits_layout(table: Table, layout: FloatLayout) -> bool:
    """Return whether the columns of `table` fit, in the smaller font if need be."""
    return _choose_geometry(table, layout).fits


def fits_notes(notes: Sequence[Inline], layout: FloatLayout) -> bool:
    line_width = layout.width / _FONT_SIZES[_NOTE_FONT]
    return estimate_line_count(join_inline(" ", notes), line_width) <= MAX_NOTE_LINES


def render_latex_table(table: Table, layout: FloatLayout, label: str) -> str:
    """Render `table` for `\\ref{label}`, as several floats if it is taller than a page.

    The columns of `table.header` are left-aligned, and those of its column groups are centered.
    A row of one merged cell is a heading. Any other merged cell must follow the name and end its
    row.
    """
    geometry = _choose_geometry(table, layout)
    caption = render_latex_inline(join_inline(" ", table.caption))
    floats = [_COMMENT]
    for index, rows in enumerate(_paginate_rows([*table.rows, *table.footer_rows], geometry)):
        title = rf"\caption{{{caption}}}\label{{{label}}}"
        if index:
            title = rf"\caption{{Table~\ref{{{label}}}, continued.}}"
        body = "\n".join([title, *_render_body(table, rows, geometry)])
        floats += [
            rf"\begin{{{layout.environment}}}[tp]",
            *list_macro_definitions(body),
            body,
            rf"\end{{{layout.environment}}}",
        ]
    return "\n".join(floats) + "\n"


def _choose_geometry(table: Table, layout: FloatLayout) -> _Geometry:
    """Return the geometry in the largest font that fits, or else in the smallest."""
    rows = [_list_titles(table), *table.rows, *table.footer_rows]
    widths = [0.0] * len(rows[0])
    for row in rows:
        for index, cell in enumerate(row):
            if not isinstance(cell, MergedCell):
                widths[index] = max(widths[index], estimate_width(cell))
    value_width, start = sum(widths[1 : len(table.header)]), len(table.header)
    for group in table.column_groups:
        group_widths = widths[start : start + len(group.header)]
        title_width = estimate_width(group.title) - _MIN_GAP * (len(group_widths) - 1)
        value_width += max(sum(group_widths), title_width)
        start += len(group.header)
    value_width *= _VALUE_MARGIN
    geometries = [
        _Geometry(font, layout.width / size, _NAME_MARGIN * widths[0], value_width, len(widths) - 1)
        for font, size in _FONT_SIZES.items()
    ]
    return next((geometry for geometry in geometries if geometry.fits), geometries[-1])


def _list_titles(table: Table) -> list[Inline]:
    return [*table.header, *(title for group in table.column_groups for title in group.header)]


def _paginate_rows(rows: Sequence[Row], geometry: _Geometry) -> Iterator[list[Row]]:
    """Yield the rows of each float. A float repeats the heading that its first row is under."""
    page: list[Row] = []
    heading: list[Row] = []
    line_count = 0.0
    for row in rows:
        if _is_heading(row):
            heading = [row]
        row_line_count = _estimate_row_lines(row, geometry)
        if page and line_count + row_line_count > _MAX_LINES and not _is_heading(page[-1]):
            yield page
            page, line_count = [] if _is_heading(row) else list(heading), 0
        page.append(row)
        line_count += row_line_count
    yield page


def _is_heading(row: Row) -> bool:
    return len(row) == 1 and isinstance(row[0], MergedCell)


def _estimate_row_lines(row: Row, geometry: _Geometry) -> float:
    def estimate_cell_lines(index: int, cell: Inline | MergedCell) -> int:
        match cell:
            case MergedCell(content):
                return estimate_line_count(content, geometry.line_width - geometry.name_width)
            case Wrapped(text, width):
                return estimate_line_count(text, width)
            case Annotated():
                return 2
            case _ if not index and (name_width := estimate_width(cell)) > geometry.name_width:
                return math.ceil(name_width / (_NAME_FILL * geometry.name_width))
            case _:
                return 1

    if _is_heading(row):
        return 1 + _HEADING_SPACING
    return _ROW_SPACING + max(estimate_cell_lines(index, cell) for index, cell in enumerate(row))


def _render_body(table: Table, rows: Sequence[Row], geometry: _Geometry) -> Iterator[str]:
    # A narrower column than IEEE's first narrows the gaps, and then the names.
    reserved_width = geometry.value_width + _MIN_GAP * geometry.gap_count
    yield rf"{geometry.font}\setlength{{\tabcolsep}}{{0pt}}\frenchspacing"
    yield (
        rf"\edef\eitname{{\the\dimexpr\ifdim\linewidth>{reserved_width + geometry.name_width:.1f}em"
        rf" {geometry.name_width:.1f}em\else\linewidth-{reserved_width:.1f}em\fi\relax}}%"
    )
    yield rf"\def\eitrest{{\dimexpr\linewidth-\eitname-{_GAP}em\relax}}%"
    value_alignments = "l" * (len(table.header) - 2)
    value_alignments += "c" * sum(len(group.header) for group in table.column_groups)
    gap = rf"\extracolsep{{{_GAP}em plus 1fill minus {_MIN_GAP}em}}"
    yield (
        rf"\noindent\begin{{tabular*}}{{\linewidth}}"
        rf"{{l@{{\hspace{{{_GAP}em}}}}l@{{{gap}}}{value_alignments}}}"
    )
    yield r"\toprule"
    yield from _render_header(table)
    for index, row in enumerate(rows):
        if not index or _is_heading(row) or any(row is first for first in table.footer_rows[:1]):
            yield r"\midrule"
        else:
            yield r"\addlinespace[1.5pt]"
        yield _render_row(row, geometry)
    yield r"\bottomrule"
    yield r"\end{tabular*}\par\smallskip"
    notes = render_latex_inline(join_inline(" ", table.notes))
    yield rf"{{{_NOTE_FONT}\raggedright {notes}\par}}"


def _render_header(table: Table) -> Iterator[str]:
    """Yield the row of group titles, the rules below them, and the row of column titles."""
    group_cells, rules = ["" for _ in table.header], ""
    last_column = len(table.header)
    for group in table.column_groups:
        first_column, last_column = last_column + 1, last_column + len(group.header)
        title = render_latex_inline(group.title)
        group_cells.append(rf"\multicolumn{{{len(group.header)}}}{{c}}{{{title}}}")
        if title:
            rules += rf"\cmidrule{{{first_column}-{last_column}}}"
    yield _join_cells(group_cells)
    yield rules
    yield _join_cells([render_latex_inline(title) for title in _list_titles(table)])


def _render_row(row: Row, geometry: _Geometry) -> str:
    cells = []
    for index, cell in enumerate(row):
        if isinstance(cell, MergedCell):
            # With no width of its own, a merged cell cannot widen the columns that it spans.
            width = r"\eitrest" if index else r"\linewidth"
            paragraph = rf"\eitwrap{{{width}}}{{{render_latex_inline(cell.content)}}}"
            cells.append(rf"\multicolumn{{{cell.column_count}}}{{l}}{{\rlap{{{paragraph}}}}}")
        elif index:
            # Marks take no width, so that the digits of a column align.
            cells.append(re.sub(r"\\eitmark\{.*?\}", r"\\rlap{\g<0>}", render_latex_inline(cell)))
        else:
            name = render_latex_inline(cell, geometry.name_width / _NAME_MARGIN + 0.01)
            cells.append(rf"\eitwrap{{\eitname}}{{{name}}}")
    return _join_cells(cells)


def _join_cells(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
