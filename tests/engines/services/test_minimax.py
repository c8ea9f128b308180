"""The minimax engine, against a fake server on each of its three interfaces."""

import re
import threading
from contextlib import closing

import pytest

from tests.fakes.models import build_system_settings, open_system_engine
from tests.fakes.servers import encode_text_as_pcm, join_chunks_as_pcm
from tests.fakes.servers.minimax import PATHS, TRACE_ID, serve_minimax
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.factory import open_engine
from ttsgauge.latency.clock import time_request

KEY = "test-key-1234"
REQUEST = Request("您好。 Hello there. Thank you")
PCM = encode_text_as_pcm(REQUEST.text)
TOKENS = re.findall(r"\w+|\W", REQUEST.text)


def parametrize_variants(*variants):
    return pytest.mark.parametrize("server", variants, indirect=True)


@pytest.fixture(params=PATHS)
def server(request, monkeypatch):
    monkeypatch.setenv("MINIMAX_API_KEY", KEY)
    with serve_minimax(request.param, KEY) as server:
        yield server


def build_settings(server, **overrides):
    return {"engine": "minimax", "url": server.url} | overrides


def test_returns_exact_audio_and_reuses_connection(server):
    with open_system_engine(build_settings(server)) as engine:
        assert engine.ensure_connection()
        chunks = list(engine.stream_audio(REQUEST))
        assert (join_chunks_as_pcm(chunks), chunks[0].rate, server.texts) == (
            PCM,
            16000,
            [REQUEST.text],
        )
        assert not engine.ensure_connection()
        assert join_chunks_as_pcm(engine.stream_audio_incrementally(REQUEST, iter(TOKENS))) == PCM
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM
    assert "".join(server.texts) == REQUEST.text * 3
    assert len(server.connections) == 1


@parametrize_variants("plain")
@pytest.mark.parametrize("split_sentences", [False, True])
def test_timed_emotion_does_not_reconnect(server, split_sentences):
    settings = build_system_settings(build_settings(server, split_sentences=split_sentences))
    with closing(open_engine(settings, None)) as engine:
        assert not time_request(engine, Request("Hi.", "angry"), None).error
    assert [task["voice_setting"]["emotion"] for task in server.tasks] == ["angry"]


@pytest.mark.parametrize(
    ("server", "expected_texts"),
    [
        ("plain", ["您好。 ", "Hello there. ", "Thank you"]),
        ("bidi", ["您好", "。", " Hello", " there", ".", " Thank", " you"]),
    ],
    indirect=["server"],
)
def test_yields_audio_before_paced_text_ends(server, expected_texts):
    audio_received = threading.Event()

    def iter_tokens():
        yield from TOKENS[:4]
        if audio_received.wait(5):
            yield from TOKENS[4:]

    with open_system_engine(build_settings(server)) as engine:
        stream = engine.stream_audio_incrementally(REQUEST, iter_tokens())
        first_chunk = next(stream)
        audio_received.set()
        assert join_chunks_as_pcm([first_chunk, *stream]) == PCM
    assert server.texts == expected_texts


def test_reconnects_after_server_closes_connection(server):
    with open_system_engine(build_settings(server)) as engine:
        list(engine.stream_audio(REQUEST))
        server.connections[0].close()
        assert engine.ensure_connection()
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM


def test_abandoned_response_does_not_affect_next_request(server):
    with open_system_engine(build_settings(server)) as engine:
        with closing(engine.stream_audio(Request("Other words."))) as stream:
            next(stream)
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM


def test_sends_emotion_of_each_request_and_settings(server):
    with open_system_engine(
        build_settings(server, sample_rate=24000, voice="v", language_boost="auto")
    ) as engine:
        for emotion in ("surprise", "sad", "neutral"):
            assert {chunk.rate for chunk in engine.stream_audio(Request("Hi.", emotion))} == {24000}
    voice = {"voice_id": "v", "speed": 1}
    expected = [voice | {"emotion": "surprised"}, voice | {"emotion": "sad"}, voice]
    assert [task["voice_setting"] for task in server.tasks] == expected
    assert server.tasks[0]["language_boost"] == "auto"


@parametrize_variants("http")
@pytest.mark.parametrize("fault", ["repeat", "final event only"])
def test_final_event_audio_is_used_only_if_no_audio_preceded_it(server, fault):
    server.fault = fault
    with open_system_engine(build_settings(server)) as engine:
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM
    assert server.tasks[0]["stream_options"] == {"exclude_aggregated_audio": True}


@pytest.mark.parametrize(
    ("fault", "error_type", "reason"),
    [
        ("rate limit", ClipError, rf"rate limit \(code 1002, trace {TRACE_ID}: .*RPM"),
        ("error", ClipError, "code 1039.*TPM"),
        ("empty", ClipError, "no audio"),
        ("mp3", ClipError, "format is mp3"),
        pytest.param("stall", EngineUnavailableError, "timed out", marks=pytest.mark.slow),
        ("cut", EngineUnavailableError, "was cut"),
        ("early end", EngineUnavailableError, "code 1000.* before|before its last event"),
    ],
)
def test_failure_is_reported_and_next_request_succeeds(server, fault, error_type, reason):
    server.fault = fault
    with open_system_engine(
        build_settings(server, timeout=0.4 if fault == "stall" else 10)
    ) as engine:
        with pytest.raises(ClipError, match=reason) as exc_info:
            list(engine.stream_audio(Request("Hello.")))
        assert exc_info.type is error_type
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM
    assert len(server.connections) == 2


@parametrize_variants("plain", "bidi")
def test_failure_during_paced_text_stops_sending(server):
    request_failed = threading.Event()

    def iter_tokens():
        yield from TOKENS[:4]
        request_failed.wait(5)
        yield "Stale. Text."

    server.fault = "error"
    with open_system_engine(build_settings(server)) as engine:
        with pytest.raises(ClipError, match="code 1039"):
            list(engine.stream_audio_incrementally(REQUEST, iter_tokens()))
        engine.ensure_connection()
        request_failed.set()
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM
    assert "Stale" not in "".join(server.texts)


def test_rejected_api_key_is_redacted(server):
    server.key = "another"
    with (
        open_system_engine(build_settings(server)) as engine,
        pytest.raises(ClipError, match=r"1004.*login") as exc_info,
    ):
        list(engine.stream_audio(REQUEST))
    assert KEY not in str(exc_info.value)


def test_rejected_parameter_is_named(server):
    reason = "parameter.*2013.*model"
    with (
        open_system_engine(build_settings(server, model="none")) as engine,
        pytest.raises(ClipError, match=reason),
    ):
        list(engine.stream_audio(REQUEST))


@parametrize_variants("http")
@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ({"tiers": [1, 2, 3]}, "no strength"),
        ({"tiers": "prompts"}, "no strength"),
        ({"emotions": ["whisper"]}, "has no 'whisper'"),
        ({"sample_rate": 48000}, "sample_rate"),
        ({"api_key": KEY}, "env:NAME"),
    ],
)
def test_rejects_unsupported_settings(server, overrides, reason):
    with pytest.raises(UserError, match=reason):
        build_system_settings(build_settings(server, **overrides))
