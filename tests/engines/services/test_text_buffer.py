"""The regrouping of incremental text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttsgauge.engines.services.text_buffer import TextBuffer
from ttsgauge.latency.texts import split_tokens


def regroup_text(unit, text_chunks):
    """Return the parts that each chunk releases, with | for a flush, and then the remainder."""
    buffer = TextBuffer(unit)
    releases = [
        "".join(text + "|" * flush for text, flush in buffer.append_text(chunk))
        for chunk in text_chunks
    ]
    return [*releases, buffer.get_remainder()]


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("token", ["Dr", ".", " Li", ",", " 3", ".", "5", "!", "| Go", ""]),
        ("word", ["", "", "Dr. ", "", "Li, ", "", "", "", "3.5! |", "Go"]),
        ("sentence", [*[""] * 8, "Dr. Li, 3.5! |", "Go"]),
        ("text", [*[""] * 9, "Dr. Li, 3.5! Go"]),
    ],
)
def test_releases_each_unit_once_it_is_complete(unit, expected):
    assert regroup_text(unit, split_tokens("Dr. Li, 3.5! Go")) == expected


def test_releases_chinese_without_waiting_for_a_space():
    chunks = ["你好", "，", "共", "3", ".", "5", "元", "。", "再见", "！"]
    expected = ["你好", "", "，共", "", "", "", "3.5元", "", "。|再见", "", "！"]
    assert regroup_text("word", chunks) == expected


@given(
    st.sampled_from(["token", "word", "sentence", "text"]),
    st.lists(st.text('aB1 .,!"($\n好。“', max_size=4), max_size=20),
)
def test_preserves_text_and_sends_no_blank_message(unit, text_chunks):
    buffer = TextBuffer(unit)
    parts = [part for chunk in text_chunks for part in buffer.append_text(chunk)]
    assert "".join(part.text for part in parts) + buffer.get_remainder() == "".join(text_chunks)
    assert all(text.strip() or flush for text, flush in parts)
    # To ElevenLabs, an empty text is the end of the input.
    assert unit == "token" or all(part.text for part in parts)
