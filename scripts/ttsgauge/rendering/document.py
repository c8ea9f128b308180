"""The document and table model that the Markdown, HTML and LaTeX renderers share.

Report code builds a `Document` and never escapes text or writes markup. Inline content is one of:

- A `str`. It may hold any text, including a user's. A renderer escapes it, collapses its
  whitespace and strips both ends.
- A t-string, such as `t"{Strong(name)} was not run: {reason}"`. Each interpolation is itself inline
  content, or a number with an optional format spec. The literal parts are the program's own prose
  and punctuation. They keep their spaces and are written to Markdown verbatim, so they must not
  contain markup.
- One of the inline classes below.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from string.templatelib import Interpolation, Template
from typing import Literal

type Tone = Literal["good", "bad", "plain", "unknown"]


@dataclass(frozen=True)
class Strong:
    content: Inline


@dataclass(frozen=True)
class Emphasis:
    content: Inline


@dataclass(frozen=True)
class Code:
    """A command or config key. `text` is the program's own, and has no backtick."""

    text: str


@dataclass(frozen=True)
class Math:
    """An expression that LaTeX sets in math mode. `text` is the program's own, such as "n=12"."""

    text: str


@dataclass(frozen=True)
class Annotated:
    """A value with a smaller annotation, such as an estimate with its confidence interval."""

    value: Inline
    annotation: Inline


@dataclass(frozen=True)
class Wrapped:
    """Text that LaTeX sets in a paragraph of `width` ems, since its cells do not wrap."""

    text: str
    width: int


@dataclass(frozen=True)
class Badge:
    """A status. HTML colours it by `tone`, and shows only `symbol` where `content` does not fit."""

    content: Inline
    symbol: str
    tone: Tone


@dataclass(frozen=True)
class Citation:
    """A citation of the BibTeX entry `key`. Formats without a bibliography show `text`."""

    key: str
    text: str


type Inline = (
    str | Template | Strong | Emphasis | Code | Math | Annotated | Wrapped | Citation | Badge
)


@dataclass(frozen=True)
class MergedCell:
    """A table cell that spans `column_count` columns."""

    content: Inline
    column_count: int


type Row = Sequence[Inline | MergedCell]


@dataclass(frozen=True)
class ColumnGroup:
    """Adjacent columns of values under a common title, which may be empty."""

    title: Inline
    header: Sequence[Inline]


@dataclass(frozen=True)
class Table:
    """A table whose columns are those of `header`, followed by those of `column_groups`.

    `footer_rows` follow `rows`, below a rule in LaTeX. `caption` and `notes` are sentences that go
    above and below the table. `style` is its class in HTML.
    """

    header: Sequence[Inline]
    rows: Sequence[Row]
    column_groups: Sequence[ColumnGroup] = ()
    footer_rows: Sequence[Row] = ()
    caption: Sequence[Inline] = ()
    notes: Sequence[Inline] = ()
    style: str = ""

    def flatten_header(self) -> list[Inline]:
        """Return one title per column, prefixed with its group's title."""
        titles = list(self.header)
        for group in self.column_groups:
            titles += [t"{group.title} {title}" if group.title else title for title in group.header]
        return titles

    def flatten_rows(self) -> list[list[Inline]]:
        """Return `rows` and `footer_rows`, with empty cells in a merged cell's other columns."""
        flat_rows = []
        for row in (*self.rows, *self.footer_rows):
            cells: list[Inline] = []
            for cell in row:
                if isinstance(cell, MergedCell):
                    cells.append(cell.content)
                    cells.extend("" for _ in range(cell.column_count - 1))
                else:
                    cells.append(cell)
            flat_rows.append(cells)
        return flat_rows


@dataclass(frozen=True)
class Paragraph:
    content: Inline


@dataclass(frozen=True)
class BulletList:
    items: Sequence[Inline]


@dataclass(frozen=True)
class Image:
    """An image file. `path` has forward slashes, and is relative to the document's directory."""

    path: str
    alt_text: str


@dataclass(frozen=True)
class Section:
    """A heading and its blocks. The heading's level is the section's depth of nesting."""

    title: Inline
    blocks: Sequence[Block]


type Block = Paragraph | BulletList | Table | Image | Section


@dataclass(frozen=True)
class Document:
    title: Inline | None
    blocks: Sequence[Block]


def join_inline(separator: str, parts: Iterable[Inline]) -> Template:
    """Join `parts` with `separator`, which is treated as a literal part of a t-string."""
    segments: list[str | Interpolation[Inline]] = []
    for part in parts:
        if segments:
            segments.append(separator)
        segments.append(Interpolation(part))
    return Template(*segments)


def render_template(
    template: Template,
    render_literal: Callable[[str], str],
    render_inline: Callable[[Inline], str],
    render_number: Callable[[str], str] = str,
) -> str:
    """Concatenate the rendered parts of `template`.

    `render_number` receives a number that has been formatted with its format spec. An interpolation
    that is neither inline content nor a number raises TypeError.
    """
    rendered_parts = []
    for part in template:
        if isinstance(part, str):
            rendered_parts.append(render_literal(part))
        elif isinstance(part.value, _INLINE_TYPES):
            rendered_parts.append(render_inline(part.value))
        elif hasattr(part.value, "__float__"):
            rendered_parts.append(render_number(format(part.value, part.format_spec)))
        else:
            raise TypeError(f"{{{part.expression}}} is {part.value!r}, not inline content")
    return "".join(rendered_parts)


_INLINE_TYPES = (str, Template, Strong, Emphasis, Code, Math, Annotated, Wrapped, Citation, Badge)


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def render_plain_text(inline: Inline, with_annotations: bool = True) -> str:
    """Return the text of `inline`, without markup or escaping."""

    def convert_part(part: Inline) -> str:
        return render_plain_text(part, with_annotations)

    match inline:
        case str():
            return collapse_whitespace(inline)
        case Template():
            return render_template(inline, str, convert_part)
        case Strong(content) | Emphasis(content) | Badge(content):
            return convert_part(content)
        case Code(text) | Math(text) | Wrapped(text) | Citation(text=text):
            return collapse_whitespace(text)
        case Annotated(value, annotation):
            return convert_part(t"{value} {annotation}" if with_annotations else value)
