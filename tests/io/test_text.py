"""Text files are decoded correctly or rejected, and the `encoding` setting reaches every reader."""

import bs4.dammit
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.helpers import (
    StudyDirectory,
    parse_started_jobs,
    read_rows,
    run_ttsgauge,
    write_clip,
)
from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import parse_emotion, parse_tier, resolve_language
from ttsgauge.io.text import ENCODING, read_text
from ttsgauge.workflow.study import Study

CHINESE = ["愤怒", "高兴", "悲伤", "小王", "It’s late.", "我用iPhone和iPad。", "马克·吐温——作家"]
WESTERN = ["It’s late.", "“Émile’s café…”", "A naïve résumé", "£5 at 20°C", "Grüße", "«Oui»"]
WESTERN += ["•Bye", "Acme™s"]
UNICODE_ONLY = ["α", "Łukasz", "Иван", "Dvořák", "½", "ʃiː"]


def write_row(directory, cell, encoding):
    """Return the path and the content of a file whose only non-ASCII text is on line 2."""
    content = f"file,text\na.wav,{cell}\n"
    (path := directory / "clips.csv").write_bytes(content.encode(encoding))
    return path, content


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("gbk", CHINESE),
        ("cp1252", WESTERN),
        *((name, CHINESE + WESTERN + UNICODE_ONLY) for name in ("utf-8", "utf-8-sig", "utf-16")),
    ],
)
def test_detects_common_encodings(tmp_path, encoding, cells):
    for cell in cells:
        path, expected = write_row(tmp_path, cell, encoding)
        assert read_text(path) == expected


@pytest.mark.parametrize(
    ("encoding", "cell"),
    [
        *(("gbk", cell) for cell in ("憤怒", "開心", "王玥", "玥", "喆", "昇", "镕", "别啰嗦了。")),
        *(("big5", cell) for cell in ("生氣", "快樂")),
        ("cp1252", "Conceição"),
        ("utf-16-le", "Hello."),
        ("utf-16-be", "你好。"),
    ],
)
def test_other_encodings_require_the_setting(tmp_path, encoding, cell):
    path, expected = write_row(tmp_path, cell, encoding)
    line_number = "[12]" if encoding.startswith("utf-16") else 2
    with pytest.raises(UserError, match=rf"clips\.csv, line {line_number}: .*`encoding` setting"):
        read_text(path)
    with ENCODING.set(encoding):
        assert read_text(path) == expected


@pytest.mark.parametrize("character", ["镕", "玥", "丂"])
def test_reports_line_of_rare_gbk_character(tmp_path, character):
    content = "今天天气很好。\n" * 300 + f"我叫王{character}。\n"
    (path := tmp_path / "a.txt").write_bytes(content.encode("gbk"))
    with pytest.raises(UserError, match=rf"line 301: .*'{character}'.*`encoding: gbk`"):
        read_text(path)


def test_rejects_gbk_that_is_valid_utf8(tmp_path):
    path, _ = write_row(tmp_path, "谢谢", "gbk")
    with pytest.raises(UserError, match=r"line 2: 'лл' looks garbled: it is '谢谢' in GBK"):
        read_text(path)
    assert read_text(path, "UTF8").endswith("лл\n")


def test_every_gb2312_character_is_read_as_in_gbk(tmp_path):
    rows = [*range(0xA1, 0xA4), 0xA6, *range(0xB0, 0xF8)]
    pairs = [bytes([row, cell]) for row in rows for cell in range(0xA1, 0xFF)]
    content = b"".join(pair for pair in pairs if len(pair.decode("gb2312", "ignore")) == 1)
    (path := tmp_path / "all.txt").write_bytes(content)
    assert read_text(path) == content.decode("gbk")


@pytest.mark.slow
@given(st.text(st.characters(codec="gbk", min_codepoint=0x4E00, max_codepoint=0x9FA5), max_size=4))
def test_gbk_is_decoded_correctly_or_rejected(tmp_path_factory, suffix):
    path, expected = write_row(tmp_path_factory.getbasetemp(), f"王{suffix}", "gbk")
    try:
        is_correct = read_text(path) == expected
    except UserError:
        is_correct = read_text(path, "gbk") == expected
    assert is_correct


@pytest.mark.parametrize("content", [b"ok\n\x81\xff", b"\xef\xbb\xbfok\ncaf\xe9."])
def test_undecodable_bytes_never_reach_a_statistical_detector(tmp_path, monkeypatch, content):
    monkeypatch.setattr(bs4.dammit, "_chardet_dammit", lambda _: "cp437")
    (path := tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(UserError, match=r"a\.txt, line 2: this is not utf-8 text"):
        read_text(path)


@pytest.mark.parametrize("setting", ["gbk", "cp1252"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_setting_does_not_affect_unicode_files(tmp_path, setting, encoding):
    path, expected = write_row(tmp_path, "生气", encoding)
    assert read_text(path, setting) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<speak>好的<break time="1s"/></speak>', "zh"),
        ("[long deep breath]走吧", "zh"),
        ("[叹气]Fine.", "en"),
        ("[你好]", "zh"),
        ("[1] 42", "default"),
    ],
)
def test_language_is_that_of_the_text_outside_tags(text, expected):
    assert resolve_language("", text, "default") == expected


@pytest.mark.parametrize(
    "parse_label", [parse_emotion, parse_tier, lambda label: resolve_language(label, "", "en")]
)
def test_rejects_garbled_label_before_normalization(parse_label):
    with pytest.raises(ValueError, match=r"garbled.*`encoding` setting"):
        parse_label("愤怒".encode("gbk").decode("cp1252"))


@pytest.mark.slow
def test_study_applies_setting_to_every_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.txt").write_bytes("别啰嗦了。\n".encode("gbk"))
    (tmp_path / "corpus.csv").write_bytes("file,emotion\na.wav,憤怒\n".encode("gbk"))
    (tmp_path / "cases" / "a").mkdir(parents=True)
    (tmp_path / "cases" / "a" / "timestamp.txt").write_bytes("0:别啰嗦了。\n".encode("gbk"))
    (tmp_path / "cases" / "tts_config.json").write_text('{"type": "mock"}')
    config = {
        "study": "s",
        "language": "zh",
        "sentences": "list.txt",
        "systems": {"a": {"engine": "mock"}},
        "latency": {"vendors": {"mock": {}}, "texts": "list.txt"},
        "corpus": {"type": "table", "path": "corpus.csv"},
        "dialogue": {"templates": "cases"},
    }
    study = Study(config | {"encoding": "GBK"})
    texts = study.intensity.systems["a"].sentences[0]["text"], study.latency.texts[0].text
    assert {*texts, study.dialogue.templates.cases[0].lines[0].text} == {"别啰嗦了。"}
    assert list(study.intensity.corpus_index["emotion"]) == ["angry"]
    with pytest.raises(UserError, match=r"list\.txt, line 1: .*`encoding` setting"):
        Study(config)
    with pytest.raises(UserError, match="encoding: the encoding 'ansi1' is unknown"):
        Study(config | {"encoding": "ansi1"})


@pytest.mark.slow
def test_jobs_use_setting_and_rerun_when_it_changes(tmp_path):
    write_clip(tmp_path / "a.wav")
    content = "file,system,emotion,speaker\na.wav,ours,sad,王玥\n".encode("gbk")
    (tmp_path / "clips.csv").write_bytes(content)
    study = StudyDirectory(tmp_path, systems={"ours": {"manifest": "clips.csv"}})
    study.write_config()
    target = "results/systems/ours/audio.csv"
    run_ttsgauge("study", target, "--encoding", "gbk", cwd=tmp_path)
    assert read_rows(tmp_path / target)[0]["speaker"] == "王玥"
    study.config["encoding"] = "cp1251"
    assert ("import_clips", "ours") in parse_started_jobs(
        study.run_snakemake(target, "--cores", "1")
    )
    assert read_rows(tmp_path / target)[0]["speaker"] == "王玥".encode("gbk").decode("cp1251")
