"""Count the syllables of a text as it is spoken."""

import re
from functools import lru_cache

from ttsgauge.asr.normalization.lattice import Token, get_default_reading
from ttsgauge.asr.normalization.markup import parse_marked_up_text
from ttsgauge.asr.normalization.pronunciation import get_pronunciations

_VOWEL_PHONEME = re.compile(r"\b[AEIOU]")
_VOWEL_LETTERS = re.compile(r"[aeiouy]+")
_SILENT_ENDING = re.compile(r"(?<=[^aeiouyl])es?$|(?<=[^aeiouytd])ed$")


@lru_cache(maxsize=4096)
def count_syllables(text: str, language: str) -> int:
    """Count CMUdict's vowels in English words, and Chinese characters, with numbers spelled out."""
    # Each module compiles its grammar on import.
    if language == "zh":
        from ttsgauge.asr.normalization.chinese import GRAMMAR
    else:
        from ttsgauge.asr.normalization.english import GRAMMAR

    tokens = parse_marked_up_text(text, GRAMMAR)
    return sum(_count_word_syllables(word) for token in tokens for word in _list_words(token))


def _list_words(token: Token) -> list[str]:
    # The default reading expands "don't" and "gonna", which adds syllables. CMUdict in turn
    # misreads capitalized abbreviations, such as "Dr".
    word = token.written.lower()
    if ("'" in word or word == token.written) and get_pronunciations(word):
        return [word]
    return get_default_reading(token.lattice).split()


def _count_word_syllables(word: str) -> int:
    if not word.isascii():
        return len(word)
    if pronunciations := get_pronunciations(word):
        return len(_VOWEL_PHONEME.findall(pronunciations[0]))
    return max(len(_VOWEL_LETTERS.findall(_SILENT_ENDING.sub("", word))), 1)
