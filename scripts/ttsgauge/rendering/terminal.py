"""Render a table or a document as aligned plain text, for a terminal or a log."""

import io
import textwrap

from ttsgauge.rendering.document import (
    Block,
    BulletList,
    Document,
    Paragraph,
    Section,
    Table,
    render_plain_text,
)


def render_document_lines(content: Document | Block, width: int) -> list[str]:
    """Return `content`, without its images, in lines of about `width` cells."""
    match content:
        case Document(_, blocks):
            return [line for block in blocks for line in render_document_lines(block, width)]
        case Section(title, blocks):
            title_lines = textwrap.wrap(render_plain_text(title), width)
            return ["", *title_lines, *render_document_lines(Document(None, blocks), width)]
        case Paragraph(text):
            return textwrap.wrap(render_plain_text(text), width)
        case BulletList(items):
            wrapper = textwrap.TextWrapper(width, "- ", "  ", break_on_hyphens=False)
            return [line for item in items for line in wrapper.wrap(render_plain_text(item))]
        case Table():
            return _render_unwrapped_table(content, width)
    return []


def _render_unwrapped_table(table: Table, width: int) -> list[str]:
    """Return aligned columns whose cells are never broken, or a list if they do not fit."""
    from rich.cells import cell_len, set_cell_size

    rows = [
        list(map(render_plain_text, row)) for row in (table.flatten_header(), *table.flatten_rows())
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for gap in ("  ", " "):
        if sum(widths) + len(gap) * (len(widths) - 1) <= width:
            lines = [gap.join(map(set_cell_size, row, widths, strict=True)) for row in rows]
            lines.insert(1, "─" * cell_len(lines[0]))
            notes = textwrap.wrap(" ".join(map(render_plain_text, table.notes)), width)
            return [line.rstrip() for line in lines] + notes
    return render_table_lines(table, width, min_column_width=width)


def render_table_lines(table: Table, width: int, min_column_width: int = 12) -> list[str]:
    """Return `table` and its notes in lines of at most `width` cells.

    If its columns do not fit, each row becomes a list of its cells with their titles.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    header = list(map(render_plain_text, table.flatten_header()))
    rows = [list(map(render_plain_text, row)) for row in table.flatten_rows()]
    buffer = io.StringIO()
    console = Console(file=buffer, width=width, color_system=None, force_jupyter=False)
    if len(header) * (min_column_width + 1) <= width:
        rich_table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        for title in header:
            rich_table.add_column(Text(title), overflow="fold")
        for row in rows:
            rich_table.add_row(*map(Text, row))
        console.print(rich_table)
    else:
        for name, *cells in rows:
            console.print(Text(name))
            for title, cell in zip(header[1:], cells, strict=True):
                if cell:
                    console.print(Text(f"  {title}: {cell}"))
    if table.notes:
        console.print(Text(" ".join(map(render_plain_text, table.notes))))
    return [line.rstrip() for line in buffer.getvalue().splitlines()]
