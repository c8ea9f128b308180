"""Regroup incremental text into messages without changing it, and flush at each sentence's end."""

import re
from typing import Literal, NamedTuple

from ttsgauge.core.labels import HAN_CHARACTER
from ttsgauge.engines.text_segmentation import split_clauses

# The smallest part of a text that a service accepts in one message. "text" is all of it.
type TextUnit = Literal["token", "word", "sentence", "text"]

_SENTENCE_PUNCTUATION = re.compile(r"[.!?。！？]")
_SENTENCE_END = re.compile(rf"{_SENTENCE_PUNCTUATION.pattern}[^\w,;:]*\Z")
# Up to the space before the last word, which may be incomplete, or up to the last Han character.
_COMPLETE_WORDS = re.compile(rf".*(?:\s(?=\S*?[^\W_])|{HAN_CHARACTER.pattern})", re.DOTALL)


class TextPart(NamedTuple):
    text: str  # Only the part that ends a sentence may be blank.
    flush: bool  # whether it ends a sentence, which the service is to synthesize immediately


class TextBuffer:
    """Releases text as soon as `unit` allows. The parts and `get_remainder` concatenate to it."""

    def __init__(self, unit: TextUnit) -> None:
        self._unit = unit
        self._sentence = ""  # the text since the last flush
        self._released_length = 0  # of `_sentence`

    def append_text(self, text_chunk: str) -> list[TextPart]:
        """Append `text_chunk`, and return the parts that can now be sent."""
        self._sentence += text_chunk
        if self._unit == "text":
            return []
        parts = []
        if sentence_end := self._find_sentence_end():
            # Punctuation that opens the next sentence may already have been sent as a token.
            sentence_end = max(sentence_end, self._released_length)
            parts.append(TextPart(self._sentence[self._released_length : sentence_end], True))
            self._sentence, self._released_length = self._sentence[sentence_end:], 0
        text = self._sentence[self._released_length : self._find_unit_end()]
        if text.strip():
            parts.append(TextPart(text, False))
            self._released_length += len(text)
        return parts

    def get_remainder(self) -> str:
        """Return the text that no part has had."""
        return self._sentence[self._released_length :]

    def _find_sentence_end(self) -> int:
        """Return the index after the last sentence that is certainly complete, or 0."""
        if not _SENTENCE_PUNCTUATION.search(self._sentence):
            return 0
        *complete_clauses, _ = split_clauses([self._sentence])
        while complete_clauses and not _SENTENCE_END.search(complete_clauses[-1]):
            complete_clauses.pop()
        text = "".join(complete_clauses)
        return len(text.rstrip() if self._unit == "token" else text)

    def _find_unit_end(self) -> int:
        if self._unit == "token":
            return len(self._sentence)
        match = _COMPLETE_WORDS.match(self._sentence) if self._unit == "word" else None
        return match.end() if match else 0
