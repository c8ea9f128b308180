"""The protocol that the aliyun and dashscope engines share, each against its fake server."""

import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.fakes.models import timed
from tests.fakes.servers import (
    aliyun,
    dashscope,
    encode_text_as_pcm,
    join_chunks_as_pcm,
    serve_websocket,
)
from ttsgauge.core.errors import ClipError, EngineUnavailableError
from ttsgauge.engines.base import Request
from ttsgauge.engines.services import base

TEXT = "你好。Is it 3 days? Bye"
SERVICES = {
    "aliyun": (aliyun.AliyunServer, "token", aliyun.TOKEN),
    "dashscope": (dashscope.DashScopeServer, "api_key", dashscope.API_KEY),
}


@pytest.fixture(params=SERVICES)
def service(request, monkeypatch):
    """Yield the server, and a function that opens an engine for it with setting overrides."""
    server_class, credential_key, secret = SERVICES[request.param]
    monkeypatch.setenv("SERVICE_KEY", secret)
    monkeypatch.setenv("ALIYUN_NLS_APPKEY", aliyun.APPKEY)
    server = server_class()
    with serve_websocket(server) as address, ExitStack() as exit_stack:
        settings = {"engine": request.param, "timeout": 10}
        settings |= {"url": address + server.path, credential_key: "env:SERVICE_KEY"}
        if request.param == "aliyun":
            settings["token_url"] = address.replace("ws:", "http:")
        yield (
            server,
            lambda **overrides: exit_stack.enter_context(
                timed.open_vendor_engine(settings | overrides)
            ),
        )


def returns_expected_audio(engine, text=TEXT):
    return join_chunks_as_pcm(engine.stream_audio(Request(text))) == encode_text_as_pcm(text)


def test_reuses_connection_until_disconnect(service):
    server, open_engine = service
    engine = open_engine()
    assert engine.ensure_connection()
    assert not server.task_ids
    assert returns_expected_audio(engine)
    assert not engine.ensure_connection()
    assert returns_expected_audio(engine, "Another.")
    assert (len(server.connections), server.texts) == (1, [TEXT, "Another."])
    engine.close_connection()
    assert returns_expected_audio(engine)
    assert len(server.connections) == 2


@pytest.mark.parametrize(("overrides", "rate"), [({}, 16000), ({"sample_rate": 24000}, 24000)])
def test_audio_has_requested_sample_rate(service, overrides, rate):
    server, open_engine = service
    assert {chunk.rate for chunk in open_engine(**overrides).stream_audio(Request(TEXT))} == {rate}
    assert server.starts[0]["sample_rate"] == rate


def test_yields_audio_before_paced_text_ends(service):
    server, open_engine = service
    audio_received = threading.Event()

    def iter_text_chunks():
        yield from ["你", "好", "。"]
        if audio_received.wait(5):
            yield from ["Is", " ", "it", "", " 3 days", "?", " ", "Bye", " "]

    stream = open_engine().stream_audio_incrementally(Request(TEXT + " "), iter_text_chunks())
    first_chunk = next(stream)
    audio_received.set()
    assert join_chunks_as_pcm([first_chunk, *stream]) == encode_text_as_pcm(TEXT)
    assert server.texts == ["你", "好", "。", "Is", " it", " 3 days", "?", " Bye"]


def test_splits_text_over_message_limit(service):
    server, open_engine = service
    text = "长" + " " * 9998 + "文本。"
    assert returns_expected_audio(open_engine(), text)
    assert server.texts == [text[:10_000], "本。"]


@pytest.mark.parametrize("fault", ["split", "unknown"])
def test_tolerates_fragmented_frames_and_unknown_events(service, fault):
    server, open_engine = service
    server.fault = fault
    assert returns_expected_audio(open_engine())


def test_reconnects_after_server_closes_idle_connection(service):
    server, open_engine = service
    engine = open_engine()
    assert returns_expected_audio(engine)
    server.close_idle_connection()
    assert engine.ensure_connection()
    assert returns_expected_audio(engine)


def test_replaces_idle_connection_only_before_a_request(service, monkeypatch):
    server, open_engine = service
    clock = SimpleNamespace(now=time.monotonic(), monotonic=lambda: clock.now)
    monkeypatch.setattr(base, "time", clock)
    engine = open_engine()
    assert returns_expected_audio(engine)
    clock.now += engine.max_idle_seconds - 0.1
    assert not engine.ensure_connection()
    clock.now += 0.2
    assert returns_expected_audio(engine)
    assert len(server.connections) == 1
    clock.now += engine.max_idle_seconds + 0.1
    assert engine.ensure_connection()
    assert returns_expected_audio(engine)
    assert len(server.connections) == 2


def test_rejected_credential_is_redacted(service, monkeypatch):
    _, open_engine = service
    monkeypatch.setenv("WRONG_KEY", "not-the-right-key")
    key = "token" if "token" in open_engine().secrets else "api_key"
    with pytest.raises(ClipError, match=r"^bad credentials.*HTTP 40[13].*\*\*\*") as exc_info:
        open_engine(**{key: "env:WRONG_KEY"}).ensure_connection()
    assert "not-the-right-key" not in str(exc_info.value)


def test_throttled_handshake_is_rate_limit_and_not_retried(service):
    server, open_engine = service
    engine, server.fault = open_engine(), "busy"
    with pytest.raises(ClipError, match=r"^rate limit.*HTTP 429"):
        engine.ensure_connection()
    assert returns_expected_audio(engine)


def test_unknown_voice_is_bad_parameter(service):
    with pytest.raises(ClipError, match=r"^bad parameter"):
        returns_expected_audio(service[1](voice="nobody"))


@pytest.mark.parametrize(
    ("fault", "error_type", "reason", "fails_after_audio"),
    [
        (
            "rate limit",
            ClipError,
            "rate limit (code {server.rate_limit_error[0]}, task {task}): ",
            False,
        ),
        (
            "error",
            ClipError,
            "(code {server.server_error[0]}, task {task}): {server.server_error[1]}",
            True,
        ),
        pytest.param(
            "never starts",
            EngineUnavailableError,
            "waiting for {server.started_event}",
            False,
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "stall",
            EngineUnavailableError,
            "waiting for {server.finished_event}",
            True,
            marks=pytest.mark.slow,
        ),
        ("cut", EngineUnavailableError, "was cut before {server.finished_event}", True),
        ("close", EngineUnavailableError, "closed with code 1000", True),
        ("no audio", ClipError, "sent no audio", False),
        ("early audio", ClipError, "audio before {server.started_event}", False),
        ("half a sample", ClipError, "middle of a sample", True),
        ("not JSON", ClipError, "violates its protocol", True),
    ],
)
def test_failure_is_reported_and_next_request_succeeds(
    service, fault, error_type, reason, fails_after_audio
):
    server, open_engine = service
    engine, chunks = open_engine(), []
    engine.ensure_connection()
    server.fault = fault
    engine.settings = engine.settings.replace_fields(timeout=0.3 if "waiting" in reason else 10)
    with pytest.raises(ClipError) as exc_info:
        chunks.extend(engine.stream_audio(Request(TEXT)))
    assert exc_info.type is error_type
    assert reason.format(server=server, task=server.task_ids[0]) in str(exc_info.value)
    assert (bool(chunks), len(server.task_ids)) == (fails_after_audio, 1)
    engine.settings = engine.settings.replace_fields(timeout=10)
    assert returns_expected_audio(engine, "Next.")
    assert len(server.connections) == 2


def test_finish_event_before_end_of_text_fails(service):
    server, open_engine = service
    engine, request_failed = open_engine(), threading.Event()

    def iter_text_chunks():
        yield "One."
        request_failed.wait(5)
        yield "Two."

    server.fault = "early end"
    with pytest.raises(ClipError, match="before the text had ended"):
        list(engine.stream_audio_incrementally(Request("One.Two."), iter_text_chunks()))
    request_failed.set()
    assert returns_expected_audio(engine)
    assert server.texts == ["One.", TEXT]


def test_abandoned_response_does_not_affect_next_request(service):
    engine = service[1]()
    stream = engine.stream_audio(Request("One. Two."))
    next(stream)
    stream.close()
    assert returns_expected_audio(engine)
