"""Plain text in LaTeX: escaping it, breaking its long words, and estimating its printed width."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from pylatexenc.latexencode import UnicodeToLatexEncoder  # type: ignore[import-untyped]

# pdfLaTeX stops at a Chinese character unless CJKutf8 is loaded, so it then gets the pinyin.
CHINESE_MACRO = (
    r"\protected\def\eitzh#1#2{\ifdefined\CJK\begin{CJK}{UTF8}{gbsn}#1\end{CJK}\else"
    r"\ifdefined\xeCJKsetup#1\else\ifdefined\ltjsetparameter#1\else#2\fi\fi\fi}"
)
MAX_WORD_WIDTH = 12.0  # ems, in running text

_CHINESE_TEXT = re.compile(r"([\u3000-\u303f\u3400-\u9fff\uff00-\uffef]+)")
_CHINESE_PUNCTUATION = str.maketrans("、。「」『』《》【】", ",.“”“”“”[]")
_ENCODER = UnicodeToLatexEncoder(
    replacement_latex_protection="braces-all", unknown_char_warning=False
)
_SYMBOLS = {
    "<": "$<$",
    ">": "$>$",
    "≤": r"$\leq$",
    "−": "$-$",
    "–": "–",  # It becomes a ligature after the others have been suppressed.
    "%": r"\%",
    "_": r"\_",
    "&": r"\&",
}
# LaTeX's default font encoding has these symbols, Greek, and letters with these accents.
_SUPPORTED_SYMBOLS = frozenset("°±×—‘’“”…≥ßæÆøØłŁœŒΔ†‡§·→")
_SUPPORTED_LETTER = re.compile(
    "[ -~]|[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]|[α-ξπ-ω]"
)
_LIGATURE_START = re.compile(r"([-–,`'!?])(?=[-–,`'])")
# TeX breaks a line only at a space, after a hyphen, and within the words of its dictionary.
_UNBROKEN_TEXT = re.compile(r"[^ -]*[ -]|[^ -]+")
_SEPARATORS = frozenset("_/.,:;=+@")
# The widths of Times, IEEE's font, in ems. Other capitals have 0.72, and other characters 0.5.
_WIDTHS = {
    character: width
    for characters, width in {
        " .,": 0.25,
        "ijlt:;/": 0.28,
        "frI()[]-": 0.33,
        "sJ": 0.39,
        "acez": 0.44,
        "FPS+": 0.56,
        "ELTZ": 0.61,
        "mw<>=−≤≥&#": 0.8,
        "MW%@—…→Δ": 0.95,
    }.items()
    for character in characters
}


def escape_latex(text: str, max_word_width: float = MAX_WORD_WIDTH) -> str:
    """Escape any text. A character that the default fonts lack becomes its code point.

    A word wider than `max_word_width` ems gets break points.
    """
    latex_parts, previous_segment = [], ""
    for segment, pinyin in _split_chinese(re.sub(r"\s+", " ", text)):
        words = _UNBROKEN_TEXT.findall(pinyin or segment)
        latex = "".join(_encode_word(word, max_word_width) for word in words)
        latex = _LIGATURE_START.sub(r"\1{}", latex).replace("–", "--")
        if previous_segment[-1:] not in " (“" and segment[0] not in " )”,.;:":
            latex_parts.append(r"\allowbreak{}")
        latex_parts.append(rf"\eitzh{{{segment}}}{{{latex}}}" if pinyin else latex)
        previous_segment = segment
    return "".join(latex_parts)


def estimate_text_width(text: str) -> float:
    """Return the width of `text` in Times, in ems. Chinese counts as its pinyin, which is wider."""
    return sum(
        _get_character_width(character)
        for segment, pinyin in _split_chinese(text)
        for character in pinyin or segment
    )


def _split_chinese(text: str) -> Iterator[tuple[str, str]]:
    """Yield each segment of `text`, with its pinyin if it is Chinese."""
    # The capture group puts the Chinese segments at the odd indices.
    for index, segment in enumerate(_CHINESE_TEXT.split(text)):
        if segment:
            yield segment, _convert_to_pinyin(segment) if index % 2 else ""


def _convert_to_pinyin(text: str) -> str:
    from pypinyin import lazy_pinyin

    text = unicodedata.normalize("NFKC", text).translate(_CHINESE_PUNCTUATION)
    return " ".join(lazy_pinyin(text, v_to_u=True))


def _encode_word(word: str, max_width: float) -> str:
    is_long = estimate_text_width(word.rstrip()) > max_width
    latex, unbroken_width = "", 0.0
    for character, next_character in zip(word, [*word[1:], ""], strict=True):
        unbroken_width += _get_character_width(character)
        latex += _encode_character(character)
        next_width = unbroken_width + _get_character_width(next_character or " ")
        # The margin is for fonts that are wider than Times.
        if (
            is_long
            and next_character
            and (character in _SEPARATORS or next_width > 0.9 * max_width)
        ):
            latex, unbroken_width = latex + r"\allowbreak{}", 0
    return latex


@cache
def _encode_character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    is_supported = character in _SUPPORTED_SYMBOLS or _SUPPORTED_LETTER.fullmatch(
        unicodedata.normalize("NFD", character)
    )
    latex_code: str = _ENCODER.unicode_to_latex(character)
    return latex_code if is_supported and latex_code.isascii() else f"(U+{ord(character):04X})"


@cache
def _get_character_width(character: str) -> float:
    if (latex := _encode_character(character)).startswith("(U+"):
        return sum(map(_get_character_width, latex))
    return _WIDTHS.get(character, 0.72 if character.isupper() else 0.5)
