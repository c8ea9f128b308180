"""The texts to time, and their incremental delivery at the pace of an LLM."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import resolve_language, validate_name, validate_text
from ttsgauge.io.input_tables import Cells
from ttsgauge.io.text_lists import read_text_list

MAX_TEXT_COUNT = 10_000
# Approximates an LLM token: a word, two Chinese characters, three digits or a punctuation mark.
_TOKEN = re.compile(r"\s*(?:[\u3400-\u9fff]{1,2}|[A-Za-z]+|\d{1,3}|\S)")


@dataclass(frozen=True)
class LatencyText:
    id: str
    text: str
    language: str
    kind: str = ""  # the user's category, such as "numbers"


WARM_UP_TEXTS = {
    "en": LatencyText(id="", text="One moment, please.", language="en"),
    "zh": LatencyText(id="", text="请稍等片刻。", language="zh"),
}


def read_texts(path: Path, default_language: str) -> list[LatencyText]:
    """Read a text list in any supported format. A missing ID is the line or item number.

    Raise UserError for an invalid entry, a duplicate ID, no texts, or more than MAX_TEXT_COUNT.
    """
    parse_cells = partial(_parse_text, default_language)
    text_list = read_text_list(path, ["id", "language", "kind"], parse_cells)
    if len(text_list.rows) > MAX_TEXT_COUNT:
        raise UserError(f"{path} has over {MAX_TEXT_COUNT} texts. Split it.")
    text_list.rows = [
        (row_number, replace(text, id=text.id or str(row_number)))
        for row_number, text in text_list.rows
    ]
    row_number_by_id: dict[str, int] = {}
    for row_number, text in text_list.rows:
        first_row_number = row_number_by_id.setdefault(text.id.casefold(), row_number)
        if first_row_number != row_number:
            problem = f"the id '{text.id}' duplicates that of {text_list.unit} {first_row_number}."
            text_list.add_problem(row_number, problem)
    if not (texts := text_list.get_values()):
        raise UserError(f"{path} has no texts. Add one text per line.")
    return texts


def _parse_text(default_language: str, cells: Cells) -> LatencyText:
    text = validate_text(cells["text"])
    if not any(map(str.isalnum, text)):
        raise ValueError(f"the text {text[:40]!r} has no letters or digits. Remove it.")
    return LatencyText(
        id=validate_name(cells["id"]),
        text=text,
        language=resolve_language(cells["language"], text, default_language),
        kind=validate_name(cells["kind"]),
    )


def split_tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def pace_tokens(tokens: list[str], start_time: float, tokens_per_second: float) -> Iterator[str]:
    """Yield `tokens` on a fixed schedule from `start_time`, a `time.perf_counter` value.

    A slow consumer accumulates a backlog and does not delay later tokens, as with an LLM.
    """
    for index, token in enumerate(tokens):
        time.sleep(max(0, start_time + index / tokens_per_second - time.perf_counter()))
        yield token
