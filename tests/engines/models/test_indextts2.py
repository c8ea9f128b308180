"""The IndexTTS2 engine, against a fake checkout."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.fakes.models import (
    build_system_settings,
    indextts2,
    open_system_engine,
    read_recorded_calls,
    write_reference,
)
from tests.support.helpers import synthesize_audio
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.base import Request
from ttsgauge.engines.models.indextts2 import IndexTts2Engine

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    directory = tmp_path_factory.mktemp("indextts2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(directory / "cache"))
        yield indextts2.install_fake(directory)


@pytest.fixture(scope="module")
def engine(settings):
    with open_system_engine(settings) as engine:
        yield engine


@pytest.fixture
def angry_request(tmp_path):
    voice, angry_reference = (
        write_reference(tmp_path, "voice"),
        write_reference(tmp_path, "angry", 220),
    )
    return Request("Hello.", "angry", 0.5, seed=7, voice=voice, emotion_clip=angry_reference)


def read_last_call(settings):
    return read_recorded_calls(settings["checkout"], "infer")[-1]


@pytest.mark.parametrize(
    ("emotion", "emotion_index"),
    [("happy", 0), ("angry", 1), ("sad", 2), ("fear", 3), ("disgust", 4), ("surprise", 6)],
)
def test_knob_sets_the_emotions_vector_entry(
    engine, settings, angry_request, emotion, emotion_index
):
    synthesize_audio(engine, replace(angry_request, emotion=emotion, knob=0.3))
    call = read_last_call(settings)
    assert call["weights"] == [0.3 if index == emotion_index else 0 for index in range(8)]
    assert (call["text"], call["voice"]) == ("Hello.", angry_request.voice.file)


def test_knob_sets_the_weight_of_the_emotion_clip(settings, angry_request):
    with open_system_engine(settings | {"emotion_from": "clip"}) as engine:
        synthesize_audio(engine, replace(angry_request, knob=0.3))
        with pytest.raises(ClipError, match="reference clip of angry speech"):
            synthesize_audio(engine, replace(angry_request, emotion_clip=None))
    call = read_last_call(settings)
    assert call["clip"] == angry_request.emotion_clip.file
    assert (call["strength"], call["weights"]) == (0.3, None)


def test_neutral_request_has_no_emotion_conditioning(engine, settings, angry_request):
    synthesize_audio(engine, Request("Hello.", voice=angry_request.voice))
    call = read_last_call(settings)
    assert (call["weights"], call["clip"]) == (None, None)


def test_streams_a_pause_only_between_segments(engine, angry_request):
    chunks = list(engine.stream_audio(replace(angry_request, text="One. Two.")))
    assert [len(chunk.samples) / chunk.rate for chunk in chunks] == [0.5, 0.2, 0.5]
    assert chunks[0].rate == 22050
    assert 0.2 < np.abs(chunks[0].samples).max() < 0.35


def test_reports_a_missing_auxiliary_model(tmp_path):
    settings = build_system_settings(indextts2.install_fake(tmp_path))
    Path(settings.weights, "hf_cache/campplus_cn_common.bin").unlink()
    [problem] = IndexTts2Engine.find_missing_requirements(settings)
    assert "lacks hf_cache/campplus_cn_common.bin" in problem
    assert "https://huggingface.co/funasr/campplus" in problem
