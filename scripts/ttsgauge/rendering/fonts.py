"""Find an installed font for Chinese text."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from matplotlib import font_manager
from matplotlib.font_manager import FontEntry

# Prefixes of family names, in order of preference. Any other font with the glyphs comes last.
_PREFERRED_FAMILIES = (
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "Source Han Sans CN",
    "PingFang SC",
    "Microsoft YaHei",
    "Hiragino Sans GB",
    "Noto Sans CJK",
    "Source Han Sans",
    "WenQuanYi",
    "Heiti",
    "SimHei",
)
# These map every character to a placeholder box.
_PLACEHOLDER_FAMILIES = ("Last Resort", "LastResort", ".LastResort", "Adobe Blank")


class FontMatch(NamedTuple):
    family: str | None  # None if no font has any of the characters
    missing_characters: set[str]


def find_font(characters: set[str]) -> FontMatch:
    """Return the most preferred of the installed fonts that have the most of `characters`."""
    best_match = FontMatch(None, characters)
    if not characters:
        return best_match
    _register_uncached_fonts()
    for entry in _iter_candidate_fonts():
        try:
            font = font_manager.get_font(entry.fname)
        except OSError, RuntimeError:
            continue  # The cache may list a file that has been uninstalled.
        missing_characters = {
            character for character in characters if not font.get_char_index(ord(character))
        }
        if len(missing_characters) < len(best_match.missing_characters):
            best_match = FontMatch(entry.name, missing_characters)
        if not missing_characters:
            break
    return best_match


@cache
def _register_uncached_fonts() -> None:
    """Register the fonts that were installed after matplotlib built its font cache."""
    cached_paths = {entry.fname for entry in font_manager.fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - cached_paths):
        # FreeType cannot load some system fonts, such as bitmap emoji.
        with suppress(OSError, RuntimeError):
            font_manager.fontManager.addfont(path)


def _iter_candidate_fonts() -> Iterator[FontEntry]:
    entries = sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.name)
    for prefix in _PREFERRED_FAMILIES:
        yield from (entry for entry in entries if entry.name.startswith(prefix))
    excluded_prefixes = (*_PREFERRED_FAMILIES, *_PLACEHOLDER_FAMILIES)
    yield from (entry for entry in entries if not entry.name.startswith(excluded_prefixes))
