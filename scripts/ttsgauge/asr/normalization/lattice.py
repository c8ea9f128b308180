"""The valid readings of a text, and the choice among them that best fits another text."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from rapidfuzz.distance import Indel

# A text this many times as long as the other fails under any reading, so none is searched.
_MAX_SEARCHED_LENGTH_RATIO = 10
_MAX_SEARCH_ROUNDS = 2

# A string is normalized words, separated by spaces. A tuple is a concatenation.
type Lattice = str | Choice | tuple[Lattice, ...]


@dataclass(frozen=True, init=False)
class Choice:
    """Alternative readings. The first is the default."""

    options: tuple[Lattice, ...]

    def __init__(self, *options: Lattice) -> None:
        object.__setattr__(self, "options", options)


@dataclass(frozen=True)
class Token:
    written: str
    lattice: Lattice


class Grammar:
    """An ordered list of rules, each a pattern and a function from its match to a lattice."""

    type Reader = Callable[[re.Match[str]], Lattice]

    def __init__(self) -> None:
        self._rules: list[tuple[re.Pattern[str], Grammar.Reader]] = []

    def add_rule(self, pattern: str) -> Callable[[Reader], Reader]:
        """Return a decorator that adds its function as the reader of `pattern`."""

        def register(reader: Grammar.Reader) -> Grammar.Reader:
            self._rules.append((re.compile(pattern, re.ASCII), reader))
            return reader

        return register

    def parse(self, text: str) -> tuple[Token, ...]:
        """Apply the first matching rule at each position. Skip a character that matches none."""
        tokens, position = [], 0
        while position < len(text):
            for pattern, reader in self._rules:
                if match := pattern.match(text, position):
                    tokens.append(Token(match[0].strip(), reader(match)))
                    position = match.end()
                    break
            else:
                position += 1
        return tuple(tokens)

    def parse_lattice(self, text: str) -> Lattice:
        return tuple(token.lattice for token in self.parse(text))


class Reading:
    """One reading of a text, searchable regardless of the spaces between its words."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self.words = " ".join(phrases).split()
        self.characters = "".join(self.words)
        offsets = accumulate(map(len, self.words), initial=0)
        self._word_index_by_offset = {offset: index for index, offset in enumerate(offsets)}

    def find_words(self, phrase: str) -> list[str] | None:
        """Return the first consecutive words that spell `phrase`, or None."""
        characters = phrase.replace(" ", "")
        start = self.characters.find(characters)
        while start >= 0:
            first_index = self._word_index_by_offset.get(start)
            end_index = self._word_index_by_offset.get(start + len(characters))
            if first_index is not None and end_index is not None:
                return self.words[first_index:end_index]
            start = self.characters.find(characters, start + 1)
        return None


# Given the words of one text, it returns a function from a written word to those that sound alike.
type HomophoneIndexer = Callable[[list[str]], Callable[[str], Iterable[str]]]


def make_optional(lattice: Lattice) -> Choice:
    """Return a choice whose default is silence."""
    return Choice("", lattice)


@lru_cache(maxsize=16384)
def get_default_reading(lattice: Lattice) -> str:
    if isinstance(lattice, str):
        return lattice
    if isinstance(lattice, Choice):
        return get_default_reading(lattice.options[0])
    return " ".join(filter(None, map(get_default_reading, lattice)))


def choose_readings(
    reference: Sequence[Token], transcript: Sequence[Token], index_homophones: HomophoneIndexer
) -> tuple[Reading, Reading]:
    """Return the readings of the two texts that agree best.

    A token leaves its default reading only for one that the other text has exactly, so a wrong
    reading is never compared with whichever alternative happens to be the nearest.
    """
    expected = [get_default_reading(token.lattice) for token in reference]
    actual = [get_default_reading(token.lattice) for token in transcript]
    if len(transcript) <= _MAX_SEARCHED_LENGTH_RATIO * (len("".join(expected)) + 1):
        for _ in range(_MAX_SEARCH_ROUNDS):
            previous_phrases = (expected, actual)
            actual = _fit_phrases(transcript, actual, Reading(expected), index_homophones)
            expected = _fit_phrases(reference, expected, Reading(actual), index_homophones)
            if (expected, actual) == previous_phrases:
                break
    return Reading(expected), Reading(actual)


def _fit_phrases(
    tokens: Sequence[Token], phrases: list[str], target: Reading, index_homophones: HomophoneIndexer
) -> list[str]:
    """Return `phrases`, one for each token, with each replaced in turn by its best alternative."""
    phrases = phrases.copy()

    def compute_distance(index: int, phrase: str) -> int:
        characters = "".join([*phrases[:index], phrase, *phrases[index + 1 :]]).replace(" ", "")
        # Unlike Levenshtein's, this distance does not reward a phrase for merely filling a gap.
        return Indel.distance(characters, target.characters)

    if Reading(phrases).characters == target.characters:
        return phrases
    find_homophones = index_homophones(target.words)
    candidates_by_token: dict[Token, list[str]] = {}
    for index, token in enumerate(tokens):
        if token not in candidates_by_token:
            matches = _extend_matches({""}, token.lattice, target.characters)
            candidates_by_token[token] = sorted(
                {phrase for phrase in matches if target.find_words(phrase) is not None}.union(
                    find_homophones(token.written)
                )
            )
        candidates = [phrase for phrase in candidates_by_token[token] if phrase != phrases[index]]
        if not candidates:
            continue
        distances = {phrase: compute_distance(index, phrase) for phrase in candidates}
        best_phrase = min(distances, key=distances.__getitem__)
        # A phrase that fits worse than silence matches only elsewhere in the target.
        limit = min(compute_distance(index, phrases[index]) - 1, compute_distance(index, ""))
        if distances[best_phrase] <= limit:
            phrases[index] = best_phrase
    return phrases


def _extend_matches(prefixes: set[str], lattice: Lattice, characters: str) -> set[str]:
    """Return each prefix followed by each reading of `lattice`, if `characters` contains it."""
    if not prefixes:
        return prefixes
    if isinstance(lattice, str):
        phrases = (f"{prefix} {lattice}".strip() for prefix in prefixes)
        return {phrase for phrase in phrases if phrase.replace(" ", "") in characters}
    if isinstance(lattice, Choice):
        return {
            phrase
            for option in lattice.options
            for phrase in _extend_matches(prefixes, option, characters)
        }
    for part in lattice:
        prefixes = _extend_matches(prefixes, part, characters)
    return prefixes
