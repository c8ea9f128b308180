"""The HTML renderer. It writes fragments, whose classes the page's style sheet defines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from string.templatelib import Template

from ttsgauge.rendering.document import (
    Annotated,
    Badge,
    Block,
    BulletList,
    Citation,
    Code,
    Emphasis,
    Image,
    Inline,
    Math,
    MergedCell,
    Paragraph,
    Row,
    Section,
    Strong,
    Table,
    Wrapped,
    collapse_whitespace,
    join_inline,
    render_plain_text,
    render_template,
)

_MAX_UNWRAPPED_CELL_LENGTH, _MAX_UNBROKEN_WORD_LENGTH = 28, 16  # characters
_MAX_LABEL_COUNT = 3


@dataclass(frozen=True)
class RowLimit:
    """The maximum row count of a table, and the name of the file that has all of them."""

    max_row_count: int
    source_name: str


def render_html(
    blocks: Sequence[Block],
    resolve_image: Callable[[str], str] = str,
    row_limit: RowLimit | None = None,
) -> str:
    """Render `blocks`, with the title of each section as an h4 heading.

    `resolve_image` maps an image's path to its URL. If it returns "", the alt text is shown.
    """
    fragments = []
    for block in blocks:
        match block:
            case Section(title, children):
                fragments.append(f"<h4>{_render_inline(title)}</h4>\n")
                fragments.append(render_html(children, resolve_image, row_limit))
            case Paragraph(content):
                fragments.append(_render_paragraph(content))
            case BulletList(items):
                list_items = "".join(f"<li>{_render_inline(item)}</li>\n" for item in items)
                fragments.append(f"<ul>\n{list_items}</ul>\n")
            case Image(path, alt_text):
                fragments.append(_render_image(resolve_image(path), alt_text))
            case Table():
                fragments.append(_render_table(block, row_limit))
    return "".join(fragments)


def _render_paragraph(content: Inline) -> str:
    return f"<p>{_render_inline(content)}</p>\n"


def _render_image(url: str, alt_text: str) -> str:
    if not url:
        return _render_paragraph(alt_text)
    url = escape(url)
    return f'<p><a href="{url}"><img src="{url}" alt="{_render_inline(alt_text)}"></a></p>\n'


def _render_table(table: Table, row_limit: RowLimit | None) -> str:
    rows = [*table.rows, *table.footer_rows]
    truncation_note = ""
    if row_limit and len(rows) > row_limit.max_row_count:
        truncation_note = (
            f'<p class="aside">The first {row_limit.max_row_count} of {len(rows)} rows; '
            f"{escape(row_limit.source_name)} has them all.</p>\n"
        )
        rows = rows[: row_limit.max_row_count]
    titles, label_count = table.flatten_header(), _count_label_columns(table)
    body = "".join(_render_row(row, "td", label_count) for row in rows)
    classes = " ".join(filter(None, ["wide", table.style]))
    fragments = [
        _render_sentences(table.caption, "caption"),
        f'<div class="{classes}" tabindex="0" style="--columns: {len(titles)}"><table>\n',
        f"<thead>\n{_render_row(titles, 'th', label_count)}</thead>\n",
        f"<tbody>\n{body}</tbody>\n" if rows else "",
        f"</table></div>\n{truncation_note}",
        _render_sentences(table.notes, "notes"),
    ]
    return "".join(fragments)


def _render_sentences(sentences: Sequence[Inline], class_name: str) -> str:
    if not sentences:
        return ""
    return f'<p class="{class_name}">{_render_inline(join_inline(" ", sentences))}</p>\n'


def _count_label_columns(table: Table) -> int:
    """Return how many leading columns identify a row, or 1 if _MAX_LABEL_COUNT do not."""
    labels = [tuple(map(render_plain_text, row[:_MAX_LABEL_COUNT])) for row in table.flatten_rows()]
    measured_labels = labels[: len(table.rows)]
    for count in range(1, _MAX_LABEL_COUNT + 1):
        if len({label[:count] for label in measured_labels}) == len(measured_labels):
            return count
    return 1


def _render_row(row: Row, tag: str, label_count: int) -> str:
    """Render `row`. Its first cell has the other labels as data, for narrow screens to show."""
    other_labels = [cell for cell in row[1:label_count] if not isinstance(cell, MergedCell)]
    cells = []
    for index, cell in enumerate(row):
        content = cell.content if isinstance(cell, MergedCell) else cell
        classes = ["prose"] if _is_prose(content, is_title=tag == "th") else []
        attributes = ""
        if isinstance(cell, MergedCell):
            attributes = f' colspan="{cell.column_count}"'
        elif 0 < index < label_count:
            classes.append("label")
        elif index == 0 and other_labels:
            labels = ", ".join(map(render_plain_text, other_labels))
            attributes = f' data-labels="{escape(labels)}"'
        if classes:
            attributes += f' class="{" ".join(classes)}"'
        html = _render_inline(content)
        if "prose" in classes and isinstance(content, str):
            html = html.replace("_", "_<wbr>")  # A long name then breaks between its parts.
        cells.append(f"<{tag}{attributes}>{html}</{tag}>\n")
    return f"<tr>\n{''.join(cells)}</tr>\n"


def _is_prose(cell: Inline, is_title: bool) -> bool:
    """Return whether `cell` may break anywhere, which a number must not."""
    text = render_plain_text(cell, with_annotations=False)
    has_long_word = any(len(word) > _MAX_UNBROKEN_WORD_LENGTH for word in text.split())
    return has_long_word or (len(text) > _MAX_UNWRAPPED_CELL_LENGTH and not is_title)


def _render_inline(inline: Inline) -> str:
    match inline:
        case str(text) | Math(text) | Wrapped(text) | Citation(text=text):
            return escape(collapse_whitespace(text))
        case Template():
            return render_template(inline, escape, _render_inline)
        case Strong(content):
            return f"<strong>{_render_inline(content)}</strong>"
        case Emphasis(content):
            return f"<em>{_render_inline(content)}</em>"
        case Badge(content, symbol, tone):
            return (
                f'<span class="badge {tone}" data-symbol="{escape(symbol)}">'
                f"<span>{_render_inline(content)}</span></span>"
            )
        case Code(text):
            return f"<code>{escape(text)}</code>"
        case Annotated(value, annotation):
            span = f'<span class="interval">{_render_inline(annotation)}</span>'
            return f"{_render_inline(value)} {span}"
