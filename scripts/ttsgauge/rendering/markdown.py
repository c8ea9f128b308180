"""The Markdown renderer."""

import re
from collections.abc import Iterator, Sequence
from string.templatelib import Template

from ttsgauge.rendering.document import (
    Annotated,
    Badge,
    Block,
    BulletList,
    Citation,
    Code,
    Document,
    Emphasis,
    Image,
    Inline,
    Math,
    Paragraph,
    Section,
    Strong,
    Table,
    Wrapped,
    collapse_whitespace,
    join_inline,
    render_template,
)

# An underscore between two letters or digits is not emphasis, so it stays unescaped and readable.
_SPECIAL_CHARACTER = re.compile(r"[\\`*|<>\[\]&$~#]|(?<![^\W_])_|_(?![^\W_])")
# A name such as "1. greeting" would start a list, and lose its number.
_LIST_MARKER = re.compile(r"^(\d+(?=[.)])|(?=[-+]))([-+.)])(?= )")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def render_markdown(content: Document | Block) -> str:
    """Render a document or a single block, with a final newline."""
    return "\n\n".join(_render_block(content, heading_level=1)) + "\n"


def _render_block(block: Document | Block, heading_level: int) -> Iterator[str]:
    """Yield the Markdown fragments of `block`, which the caller joins with blank lines."""
    match block:
        case Document(title, blocks) | Section(title, blocks):
            if title is not None:
                yield f"{'#' * heading_level} {_render_inline(title)}"
            for child in blocks:
                yield from _render_block(child, heading_level + 1)
        case Paragraph(content):
            yield _render_inline(content)
        case BulletList(items):
            yield "\n".join(f"- {_render_inline(item)}" for item in items)
        case Image(path, alt_text):
            yield f"![{_escape_text(alt_text)}]({path})"
        case Table():
            yield from _render_table(block)


def _render_table(table: Table) -> Iterator[str]:
    if table.caption:
        yield _render_inline(join_inline(" ", table.caption))
    header = table.flatten_header()
    rows: list[Sequence[Inline]] = [header, ["---" for _ in header], *table.flatten_rows()]
    yield "\n".join(f"| {' | '.join(map(_render_inline, row))} |" for row in rows)
    if table.notes:
        yield _render_inline(join_inline(" ", table.notes))


def _render_inline(inline: Inline) -> str:
    match inline:
        case str(text) | Math(text) | Wrapped(text) | Citation(text=text):
            return _escape_text(text)
        case Template():
            return render_template(inline, str, _render_inline)
        case Strong(content):
            return f"**{_render_inline(content)}**"
        case Emphasis(content):
            return f"*{_render_inline(content)}*"
        case Badge(content):
            return _render_inline(content)
        case Code(text):
            return f"`{text}`"
        case Annotated(value, annotation):
            return f"{_render_inline(value)} {_render_inline(annotation)}"


def _escape_text(text: str) -> str:
    escaped_text = _SPECIAL_CHARACTER.sub(
        lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), collapse_whitespace(text)
    )
    return _LIST_MARKER.sub(r"\1\\\2", escaped_text)
