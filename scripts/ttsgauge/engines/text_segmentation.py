"""Split Chinese and English text into clauses, and synthesize them one at a time."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ttsgauge.core.audio import Audio
from ttsgauge.core.labels import HAN_CHARACTER
from ttsgauge.engines.base import Engine, Knob, Request
from ttsgauge.engines.settings import EngineSettings

# Part of the key of each clip whose text is split. Increment it when the boundaries change.
OUTPUT_VERSION = 1

_DELIMITER = re.compile(r"[。！？；，：…]|——|[.!?;,:]+")
_URL = re.compile(r"(://|www\.|\w\.[a-z]+/)[^\s。！？；，]*\Z", re.IGNORECASE)
_ABBREVIATION = re.compile(
    r"(?<![a-z0-9'\u2019])([a-z]|ph\.d|mr|mrs|ms|dr|prof|sr|jr|st|mt|rev|gen|capt|lt|sgt|inc|ltd"
    r"|co|corp|dept|ave|blvd|rd|apt|vs|etc|cf|al|approx|est|ext|tel|ref|acct)\Z",
    re.IGNORECASE,
)
# Some of these are also words, so they count only before a number.
_NUMBER_LABEL = re.compile(
    r"(?<![a-z])(nos?|fig|vol|ch|sec|art|pp|rs|min|max"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\Z",
    re.IGNORECASE,
)
_APOSTROPHE = re.compile(r"(?<=[A-Za-z])'(?=[A-Za-z])")
_SIGNS = "+-\u2212±#@"


def split_clauses(text_chunks: Iterable[str]) -> Iterator[str]:
    """Yield the clauses of the concatenated `text_chunks`, regardless of the chunk boundaries.

    The clauses concatenate to the text. A boundary is certain only at the first letter or digit
    after it: until then, what follows may be a closing quote, the rest of a number, or no word at
    all. Each clause has a word, unless the whole text has none.
    """
    text = ""
    clause_start = word_end = 0
    for text_chunk in text_chunks:
        for character in text_chunk:
            text += character
            if not character.isalnum():
                continue
            if clause_start < word_end < len(text) - 1:
                boundary = _find_boundary(text, clause_start, word_end)
                if boundary:
                    yield text[clause_start:boundary]
                    clause_start = boundary
            word_end = len(text)
    if text:
        yield text[clause_start:]


def _find_boundary(text: str, clause_start: int, word_end: int) -> int | None:
    """Return the index at which a new clause starts, if any, between the last two words.

    The last character of `text` starts a word, and all from `word_end` up to it are spaces or
    punctuation.
    """
    word_start = len(text) - 1
    for delimiter in _DELIMITER.finditer(text, word_end, word_start):
        if _is_opening_punctuation(text, delimiter.start() - 1):
            break
        left_context, right_context = (
            text[clause_start : delimiter.start()],
            text[delimiter.end() :],
        )
        if _is_clause_end(left_context, delimiter[0], right_context):
            boundary = delimiter.end()
            while boundary < word_start and not _is_word_prefix(text, boundary):
                boundary += 1
            return boundary
    return None


def _is_clause_end(left_context: str, delimiter: str, right_context: str) -> bool:
    """Return whether `delimiter` ends a clause. `right_context` ends at a word's start."""
    if left_context[-1].isdigit() and right_context.lstrip(" ").isdigit() and delimiter in ",:，：":
        return False  # 1,200 or 10:30 or May 3, 2026
    if not delimiter.isascii():
        return True
    if not any(map(str.isspace, right_context)):
        # Chinese is often typed with ASCII punctuation, without a space after it.
        is_chinese = HAN_CHARACTER.match(left_context[-1]) or HAN_CHARACTER.match(right_context[-1])
        return (
            bool(is_chinese)
            and delimiter != "."
            and not _URL.search(left_context + delimiter + right_context)
        )
    if delimiter != ".":
        return True
    return not (
        right_context[-1].islower()
        or left_context.strip().isdigit()  # the number of an item in a list
        or _ABBREVIATION.search(left_context)
        or (_NUMBER_LABEL.search(left_context) and right_context[-1].isdigit())
    )


def _is_opening_punctuation(text: str, index: int) -> bool:
    """Return whether `text[index]` is an opening quote or bracket."""
    character = text[index]
    if character not in "\"'":
        return unicodedata.category(character) in ("Ps", "Pi")
    if text[index + 1].isspace():
        return False
    return text[index - 1].isspace() or _APOSTROPHE.sub("", text[:index]).count(character) % 2 == 0


def _is_word_prefix(text: str, index: int) -> bool:
    """Return whether `text[index]` belongs to the next word, as in $5, -3 or .5."""
    character, next_character = text[index], text[index + 1]
    return (
        _is_opening_punctuation(text, index)
        or unicodedata.category(character) == "Sc"
        or (character in _SIGNS and not next_character.isspace())
        or (character == "." and next_character.isdigit())
    )


class ClauseStart(Audio):
    """The first chunk of a clause's audio."""


class ClauseSplittingEngine(Engine[EngineSettings]):
    """Sends `wrapped_engine` one clause at a time, which reduces its first-chunk latency."""

    def __init__(self, wrapped_engine: Engine) -> None:
        self._wrapped_engine = wrapped_engine

    def stream_audio(self, request: Request) -> Iterator[Audio]:
        return self.stream_audio_incrementally(request, [request.text])

    def stream_audio_incrementally(
        self, request: Request, text_chunks: Iterable[str]
    ) -> Iterator[Audio]:
        for clause in split_clauses(text_chunks):
            has_started = False
            for chunk in self._wrapped_engine.stream_audio(replace(request, text=clause.strip())):
                yield chunk if has_started else ClauseStart(chunk.samples, chunk.rate)
                has_started = has_started or len(chunk.samples) > 0

    def prepare_connection(self, request: Request) -> None:
        self._wrapped_engine.prepare_connection(request)

    def ensure_connection(self) -> bool:
        return self._wrapped_engine.ensure_connection()

    def close_connection(self) -> None:
        self._wrapped_engine.close_connection()

    def close(self) -> None:
        self._wrapped_engine.close()

    @classmethod
    def check_settings(
        cls, settings: EngineSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        """Do nothing: the class of the wrapped engine checks the settings."""
