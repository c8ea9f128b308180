"""Reading the texts, and pacing their tokens."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttsgauge import bundled
from ttsgauge.core.errors import UserError
from ttsgauge.latency.texts import LatencyText, pace_tokens, read_texts, split_tokens


@given(st.text("ab 1,.你好。", min_size=1).map(str.strip))
def test_tokens_concatenate_to_text(text):
    assert "".join(split_tokens(text)) == text


def test_splits_words_digits_and_chinese_characters():
    expected_tokens = ["Pay", " 123", "45", " now", ",", " 你好", "吗"]
    assert split_tokens("Pay 12345 now, 你好吗") == expected_tokens


def test_paced_tokens_are_never_early():
    start_time = time.perf_counter()
    for index, _ in enumerate(pace_tokens(list("abcde"), start_time, 200)):
        assert time.perf_counter() - start_time >= index / 200


@pytest.mark.parametrize("language", ["en", "zh"])
def test_bundled_texts_cover_every_kind_and_many_lengths(language):
    texts = [text for text in read_texts(bundled.LATENCY_TEXTS, "en") if text.language == language]
    assert all(text.id.startswith(f"{language}_") for text in texts)
    kinds = {"short", "long", "numbers", "mixed", "ambiguous", "punctuation"}
    assert {text.kind for text in texts} == kinds
    lengths = {len(text.text) for text in texts}
    assert len(lengths) == len(texts) == 10
    assert max(lengths) > 20 * min(lengths)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_reads_any_encoding_and_normalizes_fields(tmp_path, encoding):
    line = json.dumps({"ID": 7, "Text": " 您好，请问有什么可以帮您？ "}, ensure_ascii=False)
    (tmp_path / "t.jsonl").write_bytes(f"\r\n{line}\r\n\r\n".encode(encoding))
    assert read_texts(tmp_path / "t.jsonl", "en") == [
        LatencyText(id="7", text="您好，请问有什么可以帮您？", language="zh", kind="")
    ]


def test_reports_every_invalid_line(tmp_path):
    lines = ['{"id": "a", "text": "Hi."}', "Hi.", '{"id": "A", "text": "Ho."}', '{"id": "b"}']
    (tmp_path / "t.jsonl").write_text("\n".join([*lines, '{"id": "c", "text": "..."}']))
    pattern = "(?s)line 2: this is not JSON.*3: the id 'A' duplicates that of line 1"
    pattern += ".*4: .*a string.*5: .*no letters"
    with pytest.raises(UserError, match=pattern):
        read_texts(tmp_path / "t.jsonl", "en")
