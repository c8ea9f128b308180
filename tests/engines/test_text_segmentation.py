"""Splitting text into clauses, and the engine wrapper that synthesizes them in turn."""

import random
from itertools import accumulate, pairwise

import numpy as np
import pytest

from ttsgauge.core.audio import Audio
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.base import Engine, Request
from ttsgauge.engines.text_segmentation import ClauseSplittingEngine, split_clauses

UNSPLITTABLE_TOKENS = [
    *["3.5", "1,200", "1，200", "10:30", "10：30", "$1,299.50", "¥ 88.80", "-3.5", "2.0.1"],
    *["May 3, 2026", "Jan. 5", "No. 7", "Dr. Who", "e.g. This", "9 a.m. Monday", "U.S. Mail"],
    *["https://example.com/a,b?c=1;d:e!f", "www.example.com/查询?单号=1", "help@example.com"],
]
WORDS = ["Hello", "thanks", "您好", "请稍等", "it's"]
SEPARATORS = [
    ", ",
    ". ",
    "! ",
    "?! ",
    "，",
    "。",
    "……",
    "。”",
    "：“",
    " ",
    '." ',
    "; (",
    ")\n",
    "，😀",
]


@pytest.mark.parametrize(
    "marked_text",
    [
        "您好，|请问有什么可以帮您？|再见。",
        "Hello, |world. |How are you? |Fine; |thanks!  ",
        "他说：|“好的。”|然后走了。",
        '他说：|"好的。"|"再见！"|然后走了。',
        "他说：|'it's ok。'|然后走了。",
        'She said, |"Stop." |Then, |(quietly.) |She left.',
        '"Wait," |she said.',
        "他说“……好吧”。|走了",
        "你好,|请稍等!|3号窗口",
        "共3.5元，|10:30到，|1,200件。",
        "Pay $1,200.50, |$3 more, |-5 less, |.5 off.",
        "It costs 5. |Then 6.",
        "Ask Dr. Who, |e.g. on Jan. 5, 2026 at 9 a.m. Monday.",
        "I said no. |Order No. 5 is late.",
        "I can't. |We came 1st. |Good.",
        "1. Open it. |2. Close it.",
        "See https://example.com/a?b=1,2. |Thanks.",
        "请访问www.example.com/帮助?页=2，|谢谢。",
        "……喂？！|嗯……|好——|行。。。 😀",
        "Well... |maybe.",
        "苹果、香蕉和梨",
        "?!",
    ],
)
def test_splits_at_marked_boundaries(marked_text):
    clauses = marked_text.split("|")
    assert list(split_clauses(["".join(clauses)])) == clauses


def test_empty_text_has_no_clauses():
    assert list(split_clauses(["", ""])) == []


def split_text_randomly(text, rng):
    split_indices = sorted(rng.choices(range(len(text) + 1), k=rng.randrange(len(text) + 1)))
    return [text[start:end] for start, end in pairwise([0, *split_indices, len(text)])]


def test_clauses_concatenate_to_text_regardless_of_chunking():
    rng = random.Random(0)
    boundary_count = 0
    for _ in range(1000):
        characters = rng.choices("aB1好 \n.,:!?\"'“”()，。…—$-/", k=rng.randrange(40))
        characters.insert(rng.randint(0, len(characters)), "x")
        text = "".join(characters)
        clauses = list(split_clauses([text]))
        assert "".join(clauses) == text
        assert all(any(map(str.isalnum, clause)) for clause in clauses)
        assert (
            list(split_clauses(text))
            == list(split_clauses(split_text_randomly(text, rng)))
            == clauses
        )
        boundary_count += len(clauses) - 1
    assert boundary_count > 500


def test_never_splits_number_url_or_abbreviation_or_before_closing_quote():
    rng = random.Random(1)
    for _ in range(500):
        text, forbidden_indices = "", set()
        for word in rng.choices(UNSPLITTABLE_TOKENS + WORDS, k=6):
            forbidden_indices.update(range(len(text) + 1, len(text) + len(word)))
            text += word + rng.choice(SEPARATORS)
        clauses = list(split_clauses(split_text_randomly(text, rng)))
        assert forbidden_indices.isdisjoint(accumulate(map(len, clauses))), clauses
        assert not any(clause.startswith(("”", '"', ")")) for clause in clauses), clauses


def test_yields_clause_at_first_character_of_next():
    text_chunks = iter(["您好", "，", "请", "稍等"])
    assert next(split_clauses(text_chunks)) == "您好，"
    assert list(text_chunks) == ["稍等"]


class RecordingEngine(Engine):
    def __init__(self):
        self.calls = []

    def stream_audio(self, request):
        self.calls.append(request)
        if "Fail" in request.text:
            raise ClipError("refused")
        for _ in range(2):
            yield Audio(np.zeros(len(request.text), np.float32), 16000)

    def ensure_connection(self):
        self.calls.append("connect")
        return True

    def close_connection(self):
        self.calls.append("disconnect")

    def close(self):
        self.calls.append("close")

    @classmethod
    def check_settings(cls, settings, knobs, emotions):
        pass


def test_wrapper_sends_each_clause_with_other_request_fields():
    recording_engine = RecordingEngine()
    chunks = ClauseSplittingEngine(recording_engine).stream_audio(
        Request("Hi, there.", "sad", 0.5, seed=3)
    )
    assert [len(chunk.samples) for chunk in chunks] == [3, 3, 6, 6]
    assert recording_engine.calls == [
        Request(text, "sad", 0.5, seed=3) for text in ("Hi,", "there.")
    ]


def test_wrapper_yields_audio_before_text_ends():
    text_chunks = iter(["Hi", ", th", "ere."])
    next(
        ClauseSplittingEngine(RecordingEngine()).stream_audio_incrementally(
            Request("Hi, there."), text_chunks
        )
    )
    assert list(text_chunks) == ["ere."]


def test_failed_clause_fails_request():
    recording_engine = RecordingEngine()
    with pytest.raises(ClipError, match="refused"):
        list(ClauseSplittingEngine(recording_engine).stream_audio(Request("Hi. Fail. Bye.")))
    assert [request.text for request in recording_engine.calls] == ["Hi.", "Fail."]


def test_wrapper_delegates_connection_methods():
    recording_engine = RecordingEngine()
    wrapper = ClauseSplittingEngine(recording_engine)
    assert wrapper.ensure_connection()
    wrapper.close_connection()
    wrapper.close()
    assert recording_engine.calls == ["connect", "disconnect", "close"]
