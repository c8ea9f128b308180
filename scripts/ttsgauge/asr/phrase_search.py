"""Find a phrase in a text that may write it differently, as "twelve" for "12"."""

import re

from ttsgauge.asr.normalization.lattice import choose_readings
from ttsgauge.asr.normalization.markup import parse_marked_up_text
from ttsgauge.core.labels import HAN_CHARACTER

# A Han character, a number, a word or a symbol. A match starts and ends at these units.
_UNIT = re.compile(
    rf"{HAN_CHARACTER.pattern}|\d+(?:[.,:]\d+)*(?:st|nd|rd|th)?|[A-Za-z]+(?:['’][A-Za-z]+)?|\S"
)
_MAX_EXTRA_UNITS = 3


def contains_spoken_phrase(text: str, phrase: str) -> bool:
    """Return whether consecutive words of `text` can be read aloud exactly as `phrase` can.

    Unlike the CER, this accepts no homophones, or any "to" would match "2".
    """
    # Each module compiles its grammar on import.
    if HAN_CHARACTER.search(text + phrase):
        from ttsgauge.asr.normalization.chinese import GRAMMAR, simplify_characters

        text, phrase = simplify_characters(text), simplify_characters(phrase)
    else:
        from ttsgauge.asr.normalization.english import GRAMMAR

    phrase_tokens = parse_marked_up_text(phrase, GRAMMAR)
    # A digit is read as up to two words or characters.
    max_unit_count = len(_UNIT.findall(phrase)) + 2 * sum(map(str.isdigit, phrase))
    units = list(_UNIT.finditer(text))
    excerpts = dict.fromkeys(
        text[first_unit.start() : last_unit.end()]
        for index, first_unit in enumerate(units)
        for last_unit in units[index : index + max_unit_count + _MAX_EXTRA_UNITS]
    )
    for excerpt in excerpts:
        expected, actual = choose_readings(
            phrase_tokens, parse_marked_up_text(excerpt, GRAMMAR), lambda _words: lambda _word: ()
        )
        if expected.characters and expected.characters == actual.characters:
            return True
    return False
