"""The openai engine, against a fake server in each response format."""

import threading

import pytest

from tests.fakes.models import build_system_settings, open_system_engine
from tests.fakes.servers import encode_text_as_pcm, join_chunks_as_pcm
from tests.fakes.servers.chunked import encode_sse_event, split_bytes
from tests.fakes.servers.openai import FIELD_TYPES, MP3, build_wav_header, serve_openai
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.engines.base import Request

KEY = "sk-test-key-1234"
REQUEST = Request("您好, hello.")
PCM = encode_text_as_pcm(REQUEST.text)
SSE, WAV = {"stream_format": "sse"}, {"response_format": "wav"}
ALL_FORMATS = pytest.mark.parametrize("format_settings", [{}, WAV, SSE, SSE | WAV], ids=str)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with serve_openai(key=KEY) as server:
        yield server


def build_settings(server, **overrides):
    settings = {"engine": "openai", "url": server.url, "model": "kokoro", "voice": "af_heart"}
    settings |= {"sample_rate": 24000, "api_key": "env:MY_KEY"} | overrides
    return {key: value for key, value in settings.items() if value is not None}


def synthesize_pcm(server, request=REQUEST, **overrides):
    with open_system_engine(build_settings(server, **overrides)) as engine:
        chunks = list(engine.stream_audio(request))
    [rate] = {chunk.rate for chunk in chunks}
    return join_chunks_as_pcm(chunks), rate


def assert_fails_then_recovers(server, error_type, reason, **overrides):
    with open_system_engine(build_settings(server, **overrides)) as engine:
        with pytest.raises(ClipError, match=reason) as exc_info:
            list(engine.stream_audio(REQUEST))
        assert exc_info.type is error_type
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM
    assert len(server.received) == 2


@ALL_FORMATS
@pytest.mark.parametrize("chunk_bytes", [4800, 33])
def test_returns_exact_audio_and_reuses_connection(server, format_settings, chunk_bytes):
    server.chunk_bytes = chunk_bytes
    with open_system_engine(build_settings(server, **format_settings)) as engine:
        assert engine.ensure_connection()
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM
        assert not engine.ensure_connection()
        assert (
            join_chunks_as_pcm(engine.stream_audio_incrementally(REQUEST, iter(REQUEST.text)))
            == PCM
        )
    assert len(server.connections) == 1


@pytest.mark.parametrize(
    "header", [b"", build_wav_header(24000), build_wav_header(24000, len(PCM))], ids=len
)
def test_yields_audio_before_body_ends(server, header):
    audio_received = threading.Event()

    def generate_body():
        yield from (*split_bytes(header, 1), PCM[:100])
        if audio_received.wait(5):
            yield PCM[100:]

    server.next_response = 200, "application/octet-stream", generate_body()
    with open_system_engine(build_settings(server)) as engine:
        stream = engine.stream_audio(REQUEST)
        assert join_chunks_as_pcm([next(stream)]) == PCM[:100]
        audio_received.set()
        assert join_chunks_as_pcm(stream) == PCM[100:]


def test_reconnects_after_server_closes_connection(server):
    with open_system_engine(build_settings(server)) as engine:
        list(engine.stream_audio(REQUEST))
        server.connections[0].close()
        assert engine.ensure_connection()
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM


@pytest.mark.slow
def test_request_ends_at_done_event_while_body_is_open(server):
    server.fault = "stall after done"
    with open_system_engine(build_settings(server, **SSE)) as engine:
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM
        assert engine.ensure_connection()
        assert join_chunks_as_pcm(engine.stream_audio(REQUEST)) == PCM


def test_sends_instructions_only_for_non_neutral_emotion(server):
    overrides = {"model": "qwen3-tts", "extra_body": {"speed": 1.5}}
    angry_request = Request(REQUEST.text, "angry", "very", "very angry")
    synthesize_pcm(server, Request(REQUEST.text, prompt="neutral"), **overrides)
    synthesize_pcm(server, angry_request, **overrides)
    neutral_body = {"model": "qwen3-tts", "voice": "af_heart", "input": REQUEST.text, "speed": 1.5}
    neutral_body |= {"response_format": "pcm", "stream_format": "audio"}
    assert server.received == [neutral_body, neutral_body | {"instructions": "very angry"}]


def test_resolves_placeholder_in_extra_body(server, monkeypatch):
    monkeypatch.setenv("STYLE", "Speak slowly.")
    monkeypatch.setitem(FIELD_TYPES, "style", str)
    synthesize_pcm(server, extra_body={"style": "env:STYLE"})
    assert server.received[0]["style"] == "Speak slowly."


def test_url_is_the_only_required_setting(server):
    server.key, server.rate = None, 22050
    assert synthesize_pcm(server, model=None, voice=None, sample_rate=None, api_key=None) == (
        PCM,
        22050,
    )
    assert "Authorization" not in server.connections[0].headers


@pytest.mark.parametrize(
    ("content_type", "chunks", "headers"),
    [
        ("audio/pcm; rate=16000; channels=1", [PCM], {}),
        ("audio/pcm", [PCM], {"X-Sample-Rate": "16000"}),
        ("audio/pcm", [build_wav_header(16000, 0), PCM], {}),
        ("audio/wav", [build_wav_header(16000, len(PCM)) + PCM + b"LIST\4\0\0\0INFO"], {}),
        (
            "audio/wav",
            [build_wav_header(16000, 1600) + part for part in split_bytes(PCM, 1600)],
            {},
        ),
        ("audio/wav", [build_wav_header(16000) + part for part in split_bytes(PCM, 1600)], {}),
    ],
)
def test_declared_rate_overrides_setting_and_headers_are_skipped(
    server, content_type, chunks, headers
):
    server.next_response = 200, content_type, chunks, headers
    assert synthesize_pcm(server) == (PCM, 16000)


@pytest.mark.parametrize("format_settings", [{}, SSE], ids=str)
def test_raw_pcm_requires_sample_rate(server, format_settings):
    assert synthesize_pcm(server, sample_rate=44100, **format_settings) == (PCM, 44100)
    with pytest.raises(ClipError, match="Set sample_rate"):
        synthesize_pcm(server, sample_rate=None, response_format="pcm", **format_settings)


@pytest.mark.parametrize("prefix", [b"\xff\xff" * 8, b"\xff\xff\x50\0", b"{\0", b"\xff\xfe\x20\0"])
def test_quiet_pcm_is_not_detected_as_another_format(server, prefix):
    server.next_response = 200, "audio/pcm", [prefix + PCM]
    assert synthesize_pcm(server)[0] == prefix + PCM


@pytest.mark.parametrize(
    ("content_type", "body", "error_type", "reason"),
    [
        ("audio/mpeg", PCM, ClipError, "audio/mpeg, not PCM"),
        ("audio/pcm", MP3, ClipError, "MP3"),
        ("audio/pcm", b"ID3\4" + MP3, ClipError, "MP3"),
        ("application/octet-stream", b"OggS" + PCM, ClipError, "Ogg"),
        ("application/json", b'{"error": "no voice"}', ClipError, "no voice"),
        ("audio/pcm", b'{\n  "error": "no voice"}', ClipError, "no voice"),
        ("audio/pcm", b"<html>Sign in</html>", ClipError, "Sign in"),
        ("text/event-stream", b'{"error": "no voice"}', ClipError, "no voice"),
        (
            "text/event-stream",
            encode_sse_event({"type": "speech.audio.delta", "audio": "?"}),
            ClipError,
            "violates its protocol",
        ),
        ("audio/pcm;channels=2", PCM, ClipError, "not mono"),
        ("audio/pcm", PCM[:101], ClipError, "middle of a sample"),
        ("audio/wav", PCM, ClipError, "audio/wav, not PCM"),
        ("audio/wav", build_wav_header(24000, channels=2) + PCM, ClipError, "2 channels"),
        ("audio/wav", build_wav_header(24000, bits=32) + PCM, ClipError, "32 bits"),
        ("audio/wav", build_wav_header(0) + PCM, ClipError, "0 Hz"),
        ("audio/wav", build_wav_header(24000, 100) + PCM, ClipError, "invalid or unexpected"),
        (
            "audio/wav",
            build_wav_header(24000, len(PCM)) + PCM[:100],
            EngineUnavailableError,
            "is truncated",
        ),
        ("audio/wav", build_wav_header(24000)[:30], EngineUnavailableError, "is truncated"),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_rejects_body_that_is_not_complete_pcm(server, content_type, body, error_type, reason):
    server.next_response = 200, content_type, [body[:1], body[1:]]
    assert_fails_then_recovers(server, error_type, reason)


@pytest.mark.parametrize(
    ("fault", "format_settings", "error_type", "reason"),
    [
        ("rate limit", {}, ClipError, "rate limit.*429, Retry-After 7, X-Request-Id req_1.*Slow"),
        *[("empty", format_settings, ClipError, "no audio") for format_settings in ({}, WAV, SSE)],
        *[
            ("cut", format_settings, EngineUnavailableError, "was cut")
            for format_settings in ({}, WAV, SSE)
        ],
        *[
            pytest.param(
                "stall",
                format_settings | {"timeout": 0.4},
                EngineUnavailableError,
                "timed out",
                marks=pytest.mark.slow,
            )
            for format_settings in ({}, SSE)
        ],
        ("error", SSE, ClipError, "Out of memory"),
        ("no done event", SSE, EngineUnavailableError, "before speech.audio.done"),
    ],
)
def test_failure_is_reported_and_next_request_succeeds(
    server, fault, format_settings, error_type, reason
):
    server.fault = fault
    assert_fails_then_recovers(server, error_type, reason, **format_settings)


def test_rejected_api_key_is_redacted(server):
    server.key = "another"
    with pytest.raises(ClipError, match=r"credentials.*401.*invalid_api_key") as exc_info:
        synthesize_pcm(server)
    assert KEY not in str(exc_info.value)


def test_rejected_parameter_is_named(server):
    with pytest.raises(ClipError, match=r"parameter.*400.*pitch"):
        synthesize_pcm(server, extra_body={"pitch": 2})


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ({"url": None}, "url"),
        ({"api_key": KEY}, "env:NAME"),
        ({"response_format": "mp3"}, "response_format"),
        ({"tiers": [1, 2, 3]}, "would reach no field"),
        ({"tiers": "prompts"}, "kokoro ignores instructions"),
        ({"model": "m", "prompt": "Sound {degree} upset"}, "same prompt"),
        ({"extra_body": {"response_format": "mp3"}}, "sets response_format"),
        ({"extra_body": {"instructions": "Calm."}}, "sets instructions"),
        ({"extra_body": {"api_key": KEY}}, "seems to hold a credential"),
        ({"extra_body": {"sample_rate": 8000}}, "differ"),
    ],
)
def test_rejects_unsupported_settings(server, overrides, reason):
    with pytest.raises(UserError, match=reason):
        build_system_settings(build_settings(server, **overrides))
