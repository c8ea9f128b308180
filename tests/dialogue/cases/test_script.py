"""Test the parsing of timestamp.txt, in templates and in runnable cases."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.audio import encode_audio
from tests.support.dialogue import (
    MOCK_VOICE,
    create_test_set_from_templates,
    make_tone_audio,
    read_test_set,
    write_files,
)
from ttsgauge.core.errors import UserError
from ttsgauge.dialogue.cases.discovery import CaseDirectory
from ttsgauge.dialogue.cases.script import ANCHORS, Cue, read_script
from ttsgauge.dialogue.client.clips import read_line_audio

TEMPLATE = "# 问候\n0:你好，今天天气怎么样？\n\nai_end+2.5:时间是 10:30 # 不是注释\n"
LINE_TEXTS = st.text("a1好:：#+ ", max_size=8).map(lambda text: " ".join(f"Say{text}".split()))
SCRIPT_FRAGMENTS = st.sampled_from([*ANCHORS, *":：+-#\n\r .19e_好\0\u2028", "nan", "a.wav", "../"])


@pytest.mark.parametrize(
    "content",
    [
        TEMPLATE.encode(),
        TEMPLATE.encode("utf-8-sig"),
        TEMPLATE.replace("\n", "\r\n").encode("gbk"),
        TEMPLATE.encode("utf-16"),
        TEMPLATE.replace("2.5", "2,5").replace("0:你", "\u200b0:你").encode(),
        TEMPLATE.replace("0:你", "０ ： 你").replace("ai_end+2.5:", "AI_End＋2.5：").encode(),
    ],
)
def test_template_is_independent_of_encoding_and_notation(content):
    create_test_set_from_templates(
        {"tts_config.json": json.dumps(MOCK_VOICE).encode("utf-8-sig"), "一/Timestamp.TXT": content}
    )
    assert read_test_set()["一/timestamp.txt"].decode() == (
        "0:audio_000.wav:你好，今天天气怎么样？\nai_end+2.5:audio_001.wav:时间是 10:30 # 不是注释\n"
    )
    assert json.loads(read_test_set()["tts_config.json"].decode()) == MOCK_VOICE


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("nan:Hi", "is out of range"),
        ("ai_end+inf:Hi", "is out of range"),
        ("86400:Hi", "limit is 3600 s"),
        ("ai_ned:Hi", "as in ai_end+0.5"),
        ("ai_end+:Hi", "is not a number"),
        ("ai_end+2,500:Hi", "can be read two ways"),
        ("ai_end-0.5:Hi", "ai_end+-0.2"),
        ("user_end+-1:Hi", "cannot start before"),
        ("user_end:Hi", "requires a previous line"),
        ("Hello there", "no colon"),
        ("0:", "no text"),
        ("0:05:Next.", "Write seconds only"),
        ("0:" + "a" * 2001, "Split it"),
    ],
)
def test_invalid_line_is_reported_with_location_and_cause(row, expected_message):
    with pytest.raises(UserError, match=r"t/b/timestamp\.txt, line 2: ") as error_info:
        create_test_set_from_templates(
            {
                "tts_config.json": MOCK_VOICE,
                "a/timestamp.txt": "0:Hi",
                "b/timestamp.txt": f"\n{row}",
            }
        )
    assert expected_message in str(error_info.value)
    assert not Path("set").exists()


@pytest.mark.slow
@given(
    st.sampled_from([None, *ANCHORS]),
    st.sampled_from(["", "last_"]),
    st.floats(0, 3600),
    st.sampled_from(["+", " + ", "＋"]),
)
def test_cue_round_trips_through_normalized_text(anchor, prefix, seconds, plus_sign):
    cue = Cue.from_text(f" {prefix}{anchor}{plus_sign}{seconds}" if anchor else str(seconds))
    assert (cue.anchor, cue.seconds) == (anchor, seconds)
    assert Cue.from_text(cue.text) == cue
    assert cue.text.isascii()


@pytest.mark.slow
@given(
    st.lists(st.tuples(st.sampled_from(ANCHORS[:2]), st.integers(0, 999), LINE_TEXTS), min_size=1),
    st.sampled_from([":", "：", " : "]),
    st.sampled_from(["\n", "\r\n", "\n\n# 0:aside\n"]),
)
def test_template_round_trips_cues_and_texts(tmp_path_factory, lines, colon, line_separator):
    path = tmp_path_factory.getbasetemp() / "template.txt"
    path.write_bytes(
        line_separator.join(
            f"{anchor}+{deciseconds / 10}{colon}{text}" for anchor, deciseconds, text in lines
        ).encode()
    )
    parsed_lines = [
        (line.cue.anchor, line.cue.seconds, line.text)
        for line in read_script(path, is_runnable=False)
    ]
    assert parsed_lines == [(anchor, deciseconds / 10, text) for anchor, deciseconds, text in lines]


@given(st.lists(SCRIPT_FRAGMENTS, max_size=12), st.booleans())
def test_arbitrary_script_parses_or_raises_user_error(tmp_path_factory, fragments, is_runnable):
    files = {"s": "".join(fragments), "a.wav": b""}
    script_path = write_files(tmp_path_factory.mktemp("script"), files) / "s"
    try:
        reported_paths = {
            line.location.split(",")[0] for line in read_script(script_path, is_runnable)
        }
    except UserError as error:
        reported_paths = {str(error)[: len(str(script_path))]}
    assert reported_paths == {str(script_path)}


def test_runnable_line_allows_empty_text_and_relative_audio_path():
    rows = "0:../shared/a.wav\n1：..\\shared\\a.wav：At 10:30"
    write_files(
        Path(), {"shared/a.wav": make_tone_audio(0.05), "c/timestamp.txt": rows, ".git/x": ""}
    )
    test_set = CaseDirectory(Path(), runnable=True)
    assert [(line.audio_path.name, line.text) for line in test_set.cases[0].lines] == [
        ("a.wav", ""),
        ("a.wav", "At 10:30"),
    ]
    assert test_set.skipped_names == ["shared"]
    assert len(read_line_audio(Path("shared/a.wav")).samples) == 800


def test_reads_m4a_line_without_ffmpeg_executable(monkeypatch):
    monkeypatch.setenv("PATH", "")
    Path("-a.m4a").write_bytes(encode_audio(make_tone_audio(1).samples, "m4a"))
    assert len(read_line_audio(Path("-a.m4a")).samples) == pytest.approx(16000, abs=1024)
