"""The `macos_say` engine, against a fake `say` program."""

import os
import sys

import numpy as np
import pytest

from tests.fakes.models import FAKES_DIRECTORY, open_system_engine
from tests.support.engines import build_settings
from tests.support.helpers import synthesize_audio
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.local.macos_say import MacosSayEngine


@pytest.fixture(autouse=True)
def fake_say(tmp_path, monkeypatch):
    (tmp_path / "say").write_text(
        f"#!{sys.executable} -S\n{(FAKES_DIRECTORY / 'say.py').read_text()}"
    )
    (tmp_path / "say").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


def open_say_engine(**values):
    return open_system_engine({"engine": "macos_say"} | values)


def get_received_input(engine, text, language="en"):
    """Return "voice|text" as `say` received them, which the fake encodes in its samples."""
    samples, _ = synthesize_audio(engine, Request(text, language=language))
    return bytes((samples * 32768).astype(np.uint8)).decode()


def test_passes_sanitized_text_and_voice_of_language():
    with open_say_engine() as engine:
        assert (
            get_received_input(engine, "-5 [[slnc 1800]] degrees")
            == "Samantha|-5 ((slnc 1800)) degrees"
        )
        assert (
            get_received_input(engine, "您好", "zh") == "Tingting (Chinese (China mainland))|您好"
        )


def test_supports_only_languages_with_voice():
    voices = {"en": "Bad News"}
    settings = build_settings(engine="macos_say", voices=voices)
    assert MacosSayEngine.get_supported_languages(settings) == ("en",)
    with open_say_engine(voices=voices) as engine:
        assert get_received_input(engine, "Hi") == "Bad News|Hi"
        with pytest.raises(ClipError, match="no voice for zh"):
            get_received_input(engine, "您好", "zh")


@pytest.mark.parametrize(
    ("voices", "message"),
    [
        ({"en": "Nobody"}, "no English voice 'Nobody'.*Samantha"),
        ({"zh": "Samantha"}, "no Chinese voice 'Samantha'.*Tingting"),
        ({"en": "Eddy"}, "more than one English voice"),
    ],
)
def test_rejects_unknown_or_ambiguous_voice(voices, message):
    [language] = voices
    settings = build_settings(engine="macos_say", voices=voices, language=language)
    assert list(MacosSayEngine.find_missing_requirements(settings))
    with pytest.raises(UserError, match=message):
        open_say_engine(voices=voices, language=language)


@pytest.mark.parametrize(
    ("text", "message"),
    [("fail", "status 1: Speaking failed"), ("no file", "no readable"), ("no audio", "is empty")],
)
def test_failure_affects_only_one_request(text, message):
    with open_say_engine() as engine:
        with pytest.raises(ClipError, match=message):
            get_received_input(engine, text)
        assert get_received_input(engine, "Hi") == "Samantha|Hi"


@pytest.mark.slow
@pytest.mark.parametrize("text", ["hang", "hang with stdout closed"])
def test_kills_program_at_timeout(tmp_path, text):
    with (
        open_say_engine(timeout=1) as engine,
        pytest.raises(EngineUnavailableError, match="timed out after 1 s"),
    ):
        get_received_input(engine, text)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
