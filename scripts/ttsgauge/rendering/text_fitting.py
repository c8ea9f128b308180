"""Measure, wrap and shorten text in the current matplotlib font. Widths are in points."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

_ELLIPSIS = "…"
_HINTING_ALLOWANCE = 1.02  # Hinted glyphs in a PNG can be wider than their outlines.
_LINE_BREAK = re.compile(r"[ /_-]")


def measure_width(text: str) -> float:
    """Return the width of the longest line of `text`."""
    families, size = tuple(matplotlib.rcParams["font.family"]), matplotlib.rcParams["font.size"]
    return max((_measure_line(line, families, size) for line in text.splitlines()), default=0)


@lru_cache(maxsize=4096)
def _measure_line(line: str, families: tuple[str, ...], size: float) -> float:
    font = FontProperties(family=list(families), size=size)
    width, _, _ = text_to_path.get_text_width_height_descent(line, font, ismath=False)
    return float(width) * _HINTING_ALLOWANCE


def shorten_text(text: str, max_width: float) -> str:
    """Replace the middle of `text` with an ellipsis, if it is wider than `max_width`."""
    if measure_width(text) <= max_width:
        return text

    def elide(kept_count: int) -> str:
        head_count = kept_count // 2
        return text[:head_count] + _ELLIPSIS + text[len(text) - kept_count + head_count :]

    fitting_count = bisect_right(range(len(text)), max_width, key=lambda n: measure_width(elide(n)))
    return elide(max(fitting_count - 1, 0))


def wrap_text(text: str, max_width: float, max_line_count: int) -> str:
    """Wrap `text`, within a word if necessary. The last line is shortened if it is too wide."""
    lines: list[str] = []
    rest = " ".join(text.split())
    while len(lines) < max_line_count - 1 and measure_width(rest) > max_width:
        prefixes = [rest[:length] for length in range(1, len(rest))]
        length = max(bisect_right(prefixes, max_width, key=measure_width), 1)
        breaks = [match.end() for match in _LINE_BREAK.finditer(rest, 1, length)]
        if breaks and rest[length : length + 1] != " ":
            length = breaks[-1]
        lines.append(rest[:length].rstrip())
        rest = rest[length:].lstrip()
    return "\n".join([*lines, shorten_text(rest, max_width)])


def wrap_distinct_texts(texts: Sequence[str], max_width: float, max_line_count: int) -> list[str]:
    """Apply `wrap_text`. Texts that it would make equal lose their common prefix instead."""
    wrapped_texts = [wrap_text(text, max_width, max_line_count) for text in texts]
    indices_by_result = defaultdict(list)
    for index, wrapped_text in enumerate(wrapped_texts):
        indices_by_result[wrapped_text].append(index)
    for indices in indices_by_result.values():
        originals = [texts[index] for index in indices]
        characters = map(set, zip(*originals, strict=False))
        prefix_length = len(list(takewhile(lambda distinct: len(distinct) == 1, characters)))
        if len(set(originals)) > 1 and prefix_length > len(_ELLIPSIS):
            suffixes = [_ELLIPSIS + text[prefix_length:] for text in originals]
            results = wrap_distinct_texts(suffixes, max_width, max_line_count)
            for index, result in zip(indices, results, strict=True):
                wrapped_texts[index] = result
    return wrapped_texts
