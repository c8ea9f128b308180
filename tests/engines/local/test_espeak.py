"""The `espeak` engine, against the installed espeak-ng."""

import shutil
import subprocess

import numpy as np
import psutil
import pytest
import soundfile

from tests.fakes.models import open_system_engine
from tests.support.engines import build_settings
from tests.support.helpers import synthesize_audio
from ttsgauge.engines.base import Request
from ttsgauge.engines.local.espeak import EspeakEngine

pytestmark = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")


def synthesize_samples(engine, text):
    return synthesize_audio(engine, Request(text))[0]


@pytest.mark.parametrize(
    ("language", "voice", "text"),
    [("en", "en-us", "Welcome to the café. " * 5), ("zh", "cmn-latn-pinyin", "您好，请讲。" * 5)],
)
def test_streamed_audio_equals_file_output(tmp_path, language, voice, text):
    subprocess.run(["espeak-ng", "-v", voice, "-w", tmp_path / "a.wav", text], check=True)
    expected, rate = soundfile.read(tmp_path / "a.wav", dtype="float32")
    with open_system_engine({"engine": "espeak"}) as engine:
        chunks = list(engine.stream_audio(Request(text, language=language)))
    assert len(chunks) > 1
    assert {chunk.rate for chunk in chunks} == {rate}
    assert np.array_equal(np.concatenate([chunk.samples for chunk in chunks]), expected)


@pytest.mark.parametrize(
    ("text", "sanitized_text"),
    [
        ("say [[h@loU]] now", "say ((h@loU)) now"),
        ("say [\u00ad[h@loU]] now", "say (\u00ad(h@loU)) now"),
        ("one \x01450S two", "one 450S two"),
        ("one\x00two", "one two"),
    ],
)
def test_ignores_commands_embedded_in_text(text, sanitized_text):
    with open_system_engine({"engine": "espeak"}) as engine:
        assert np.array_equal(
            synthesize_samples(engine, text), synthesize_samples(engine, sanitized_text)
        )


def test_options_and_markup_are_synthesized_as_text():
    with open_system_engine({"engine": "espeak"}) as engine:
        assert synthesize_samples(engine, "--version").any()
        assert len(synthesize_samples(engine, "<speak>a</speak>")) > 2 * len(
            synthesize_samples(engine, "a")
        )


def test_rejects_unknown_voice():
    default_settings = build_settings(engine="espeak")
    assert not list(EspeakEngine.find_missing_requirements(default_settings))
    settings = build_settings(engine="espeak", voices={"en": "en-nowhere"})
    [problem] = EspeakEngine.find_missing_requirements(settings)
    assert "no English voice 'en-nowhere'" in problem
    assert "en-us" in problem
    assert EspeakEngine.get_versions(default_settings)["espeak-ng"][0].isdigit()


def test_closing_stream_kills_process():
    initial_children = psutil.Process().children()
    with open_system_engine({"engine": "espeak"}) as engine:
        stream = engine.stream_audio(Request("This goes on and on. " * 50))
        next(stream)
        [process] = set(psutil.Process().children()).difference(initial_children)
        stream.close()
        assert not process.is_running()
