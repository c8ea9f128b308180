"""Calls to wetext, which spells out numbers, units, money and times."""

import re
from functools import lru_cache

from ttsgauge.core.labels import HAN_CHARACTER

_WORD = re.compile(rf"{HAN_CHARACTER.pattern}|[a-z]+")
# These are the same numerals: 两个 and 二个, 幺幺零 and 一一零.
CHINESE_NUMERAL_VARIANTS = str.maketrans("两〇幺", "二零一")


@lru_cache(maxsize=16384)
def verbalize(written: str, language: str) -> str:
    """Return wetext's best reading of the short expression `written`, as normalized words."""
    import wetext

    return split_words(wetext.normalize(written, lang=language))


@lru_cache(maxsize=4096)
def list_unit_names(unit: str, language: str) -> tuple[str, ...]:
    """Return wetext's names for the symbol `unit` after a plural number, the likeliest first."""
    import wetext

    number = {"en": "seven ", "zh": "七 "}[language]
    letters = split_words(unit)
    names = []
    for spelling in dict.fromkeys((unit, unit.lower())):
        for reading in wetext.normalize(f"7{spelling}", lang=language, nbest=6):
            # The n-best list also has readings that leave some of the expression as written.
            name = split_words(reading).removeprefix(number)
            unread_pattern = r"[^A-Za-z ]" if language == "en" else r"[^一-鿿]"
            if not re.search(unread_pattern, reading) and name not in (letters, number.strip()):
                names.append(name)
    return tuple(name for name in dict.fromkeys(names) if len(name) > 2 or language == "zh")


def parse_name_table(table: str) -> dict[str, list[str]]:
    """Parse entries such as `kph=kilometers_per_hour/kilometers_an_hour`."""
    entries = (entry.split("=") for entry in table.split())
    return {symbol: names.replace("_", " ").split("/") for symbol, names in entries}


def remove_erhua(text: str) -> str:
    """Return Chinese `text` without each 儿 that is not part of a word such as 女儿."""
    import wetext

    return str(wetext.normalize(text, lang="zh", remove_erhua=True))


def split_words(text: str) -> str:
    """Return the Chinese characters and lower-cased ASCII words of `text`, separated by spaces."""
    text = text.lower().replace("'", "").translate(CHINESE_NUMERAL_VARIANTS)
    return " ".join(_WORD.findall(text))
