"""The LaTeX renderer of inline content and paragraphs, and the printed size of inline content."""

import math
import re
from collections.abc import Iterable
from numbers import Real
from string.templatelib import Interpolation, Template
from typing import Any

from ttsgauge.rendering.document import (
    Annotated,
    Badge,
    Citation,
    Code,
    Emphasis,
    Inline,
    Math,
    Strong,
    Wrapped,
    collapse_whitespace,
    render_plain_text,
    render_template,
)
from ttsgauge.rendering.latex_text import (
    CHINESE_MACRO,
    MAX_WORD_WIDTH,
    escape_latex,
    estimate_text_width,
)

ANNOTATION_SCALE = 7 / 8  # \scriptsize over \footnotesize
BOLD_SCALE = 1.1
# The characters that are set as superscripts in the literal parts of a t-string.
_MARKS = {
    "*": "*",
    "†": r"\dagger",
    "‡": r"\ddagger",
    "§": r"\S",
    "↓": r"\downarrow",
    "ʳ": "r",
    "ˢ": "s",
}
_MARK_RUN = re.compile(f"([{''.join(_MARKS)}]+)")
# Each macro's name, and its definition.
_MACROS = {
    r"\eitzh": CHINESE_MACRO,
    r"\eitmark": r"\protected\def\eitmark#1{$^{#1}$}",
    r"\eitlines": r"\def\eitlines#1{\begin{tabular}[t]{@{}c@{}}#1\end{tabular}}",
    r"\eitwrap": r"\def\eitwrap#1#2{\parbox[t]{#1}{\raggedright\strut\hspace{0pt}#2\strut}}",
}


def render_latex_inline(inline: Inline, max_word_width: float = MAX_WORD_WIDTH) -> str:
    """Render `inline`, with break points in any word wider than `max_word_width` ems."""

    def render_part(part: Inline) -> str:
        return render_latex_inline(part, max_word_width)

    match inline:
        case str():
            return escape_latex(collapse_whitespace(inline), max_word_width)
        case Template():
            return render_template(inline, _render_literal, render_part, _render_number)
        case Strong(content):
            return rf"\textbf{{{render_latex_inline(content, max_word_width / BOLD_SCALE)}}}"
        case Emphasis(content):
            return rf"\textit{{{render_part(content)}}}"
        case Badge(content):
            return render_part(content)
        case Code(text):
            return rf"\texttt{{{render_part(text)}}}"
        case Math(text):
            return f"${text}$"
        case Citation(key):
            return rf"\cite{{{key}}}"
        case Annotated(value, annotation):
            # Braces keep a line that starts with [ or * from being read as an option of \\.
            return rf"\eitlines{{{render_part(value)}\\{{\scriptsize {render_part(annotation)}}}}}"
        case Wrapped(text, width):
            return rf"\eitwrap{{{width}em}}{{{render_latex_inline(text, width / BOLD_SCALE)}}}"


def render_latex_paragraphs(paragraphs: Iterable[Inline]) -> str:
    """Render `paragraphs` as a file that a paper can input."""
    latex = "\n\n".join(map(render_latex_inline, paragraphs)).replace(r" \cite{", r"~\cite{")
    # Lines with names that TeX cannot hyphenate need wider spaces.
    return "\n".join([*list_macro_definitions(latex), rf"{{\sloppy {latex}\par}}", ""])


def list_macro_definitions(latex: str) -> list[str]:
    """List the definition of each of our macros that `latex` uses."""
    return [f"{definition}%" for name, definition in _MACROS.items() if name in latex]


def list_cited_keys(latex: str) -> list[str]:
    """List the keys that rendered `latex` cites, in order. Escaped text cannot hold a command."""
    return list(dict.fromkeys(re.findall(r"\\cite\{(\w+)\}", latex)))


def estimate_width(inline: Inline) -> float:
    """Return the printed width of `inline` in Times, in ems."""
    match inline:
        case Template():
            return sum(map(_estimate_part_width, inline))
        case Strong(content):
            return BOLD_SCALE * estimate_width(content)
        case Citation():
            return estimate_text_width("[00]")
        case Annotated(value, annotation):
            return max(estimate_width(value), ANNOTATION_SCALE * estimate_width(annotation))
        case Wrapped(_, width):
            return width
        case _:
            return estimate_text_width(render_plain_text(inline))


def estimate_line_count(inline: Inline, line_width: float) -> int:
    """Return the number of lines that `inline` fills in a paragraph of `line_width` ems."""
    line_count, used_width = 1, 0.0
    for word in _replace_marks(render_plain_text(inline)).split():
        word_width = estimate_text_width(word)
        if used_width and used_width + word_width > line_width:
            line_count, used_width = line_count + 1, 0
        line_count += math.ceil(word_width / line_width) - 1
        used_width += word_width + estimate_text_width(" ")
    return line_count


def _estimate_part_width(part: str | Interpolation[Any]) -> float:
    if isinstance(part, str):
        return estimate_text_width(_replace_marks(part))
    if isinstance(part.value, Real):
        return estimate_text_width(format(part.value, part.format_spec))
    return estimate_width(part.value)


def _replace_marks(text: str) -> str:
    """Replace each mark with a letter that is as wide as a superscript."""
    return _MARK_RUN.sub(lambda match: "z" * len(match[0]), text)


def _render_literal(text: str) -> str:
    # The capture group puts the marks at the odd indices.
    return "".join(
        rf"\eitmark{{{' '.join(_MARKS[mark] for mark in segment)}}}"
        if index % 2
        else escape_latex(segment)
        for index, segment in enumerate(_MARK_RUN.split(text))
    )


def _render_number(number: str) -> str:
    return escape_latex(re.sub("^-", "−", number))
