"""What the elevenlabs and cartesia engines share, on each endpoint of their fake servers."""

import threading
import time
from types import SimpleNamespace

import pytest

from tests.fakes.servers import encode_text_as_pcm, join_chunks_as_pcm, serve_websocket
from tests.support.context_services import TEXT, serve_engine, synthesize_pcm
from ttsgauge.core.errors import NOT_TRIED_PREFIX, ClipError, EngineUnavailableError
from ttsgauge.engines.base import Request
from ttsgauge.engines.services import base
from ttsgauge.engines.services.base import FatalServiceError
from ttsgauge.latency.clock import time_request
from ttsgauge.latency.texts import split_tokens

ENDPOINTS = {
    "cartesia": ("cartesia", {}),
    "speech": ("elevenlabs", {"path": "/v1/text-to-speech/{voice}/multi-stream-input"}),
    "dialogue": (
        "elevenlabs",
        {"model": "eleven_v3", "path": "/v1/text-to-dialogue/multi-stream-input"},
    ),
    "single speech": ("elevenlabs", {}),
    "single dialogue": ("elevenlabs", {"model": "eleven_v4_turbo"}),
}
for_multi_context = pytest.mark.parametrize("server", list(ENDPOINTS)[:3], indirect=True)
for_each_vendor = pytest.mark.parametrize("server", list(ENDPOINTS)[:2], indirect=True)


@pytest.fixture(params=ENDPOINTS)
def server(request, monkeypatch):
    name, settings = ENDPOINTS[request.param]
    with serve_engine(name, monkeypatch, **settings) as server:
        yield server


def returns_expected_audio(engine, text=TEXT):
    return synthesize_pcm(engine, Request(text)) == encode_text_as_pcm(text)


def test_whole_text_is_one_generation_at_requested_rate(server):
    chunks = list(server.open_vendor(sample_rate=24000).stream_audio(Request(TEXT)))
    assert join_chunks_as_pcm(chunks) == encode_text_as_pcm(TEXT)
    assert {chunk.rate for chunk in chunks} == {24000}
    assert "24000" in str(server.requests[0]["output_format"])
    assert [text.rstrip() for text in server.contexts[0].generations] == [TEXT]


@pytest.mark.parametrize("text", [TEXT, "没有标点", '"Go." He left  (twice)... OK'])
def test_paced_text_arrives_unchanged(server, text):
    pcm = synthesize_pcm(server.open_vendor(), Request(text), split_tokens(text))
    assert pcm == encode_text_as_pcm(text)
    assert server.requests[0]["text"].removesuffix(" ") == text


@pytest.mark.parametrize("tokens", [["Hi", ".", " Is", " it"], ["你好", "。", "请问", "是"]])
def test_first_sentence_is_synthesized_before_paced_text_ends(server, tokens):
    audio_received = threading.Event()

    def iter_tokens():
        yield from tokens[:-1]
        if audio_received.wait(5):
            yield tokens[-1]

    text = "".join(tokens)
    stream = server.open_vendor().stream_audio_incrementally(Request(text), iter_tokens())
    first_chunk = next(stream)
    audio_received.set()
    assert join_chunks_as_pcm([first_chunk, *stream]) == encode_text_as_pcm(text)


def test_timed_requests_connect_before_the_clock_starts(server):
    """Seeds and languages differ between the requests that share a connection."""
    engine = server.open_vendor()
    is_reusable = engine.has_context_ids
    for index, language in enumerate(["en", "zh", "en"]):
        timing = time_request(engine, Request(TEXT, seed=index, language=language), None)
        assert join_chunks_as_pcm(timing.chunks) == encode_text_as_pcm(TEXT)
        assert (timing.connect_seconds is None) == (is_reusable and index > 0)
        assert len(server.connections) == (1 if is_reusable else index + 1)


@for_multi_context
def test_ignores_audio_errors_and_end_of_another_context(server):
    server.fault = "stale"
    assert returns_expected_audio(server.open_vendor(), "Hello.")


@for_multi_context
def test_replaces_connection_before_idle_timeout_of_service(server, monkeypatch):
    clock = SimpleNamespace(now=time.monotonic(), monotonic=lambda: clock.now)
    monkeypatch.setattr(base, "time", clock)
    engine = server.open_vendor()
    timeout = {"sonic-3.5": 300, "eleven_flash_v2_5": 180, "eleven_v3": 20}[engine.settings.model]
    assert returns_expected_audio(engine)
    clock.now += timeout / 2
    assert not engine.ensure_connection()
    assert returns_expected_audio(engine)
    clock.now += timeout - 1
    assert engine.ensure_connection()
    server.connections[0].close()
    assert returns_expected_audio(engine)


@for_each_vendor
def test_reconnects_after_service_closes_connection(server):
    engine = server.open_vendor()
    assert returns_expected_audio(engine)
    server.connections[0].close()
    assert engine.ensure_connection()
    assert returns_expected_audio(engine)


@for_each_vendor
@pytest.mark.parametrize(
    ("fault", "error_type", "reason"),
    [
        ("rate limit", EngineUnavailableError, "^rate limit: .*concurren"),
        ("late error", EngineUnavailableError, "^the service failed: .*server error"),
        ("cut", EngineUnavailableError, "was cut before the final message"),
        ("close", EngineUnavailableError, "closed with code 1000.* before the final message"),
        pytest.param("stall", EngineUnavailableError, "timed out", marks=pytest.mark.slow),
        ("quota", FatalServiceError, "balance or plan is exhausted.*quota_exceeded"),
        ("unknown voice", FatalServiceError, "^the voice is not available"),
        ("bad parameter", ClipError, "^bad parameter"),
        ("no audio", ClipError, "sent no audio"),
        ("half a sample", ClipError, "middle of a sample"),
        ("not JSON", ClipError, "not JSON: <html>"),
        ("not Base64", ClipError, "violates its protocol"),
    ],
)
def test_failure_is_classified_and_next_request_succeeds(server, fault, error_type, reason):
    engine, server.fault = server.open_vendor(), fault
    engine.ensure_connection()
    engine.settings = engine.settings.replace_fields(timeout=0.3 if fault == "stall" else 10)
    with pytest.raises(ClipError, match=reason) as exc_info:
        returns_expected_audio(engine)
    assert (exc_info.type, len(server.requests)) == (error_type, 1)
    engine.settings = engine.settings.replace_fields(timeout=10)
    assert returns_expected_audio(engine, "Next.")
    assert len(server.connections) == 2


def test_normal_close_without_final_message_fails(server):
    server.fault = "close"
    with pytest.raises(EngineUnavailableError, match="before the final message"):
        returns_expected_audio(server.open_vendor())


def test_final_message_before_end_of_text_fails(server):
    engine, request_failed = server.open_vendor(), threading.Event()

    def iter_text_chunks():
        yield "One. Two"
        request_failed.wait(5)
        yield " three."

    server.fault = "early end"
    with pytest.raises(ClipError, match="before the text had ended"):
        synthesize_pcm(engine, Request("One. Two three."), iter_text_chunks())
    request_failed.set()
    assert returns_expected_audio(engine)


def test_abandoned_response_does_not_affect_next_request(server):
    engine = server.open_vendor()
    stream = engine.stream_audio(Request("One. Two."))
    next(stream)
    stream.close()
    assert returns_expected_audio(engine)


@for_each_vendor
def test_wrong_key_is_redacted_and_sent_only_five_times(server, monkeypatch):
    monkeypatch.setenv("WRONG_KEY", "not-the-right-key")
    engine = server.open_vendor(api_key="env:WRONG_KEY")
    reasons = [str(time_request(engine, Request(TEXT), None).error) for _ in range(7)]
    assert all("bad credentials" in reason and "***" in reason for reason in reasons)
    assert "not-the-right-key" not in str(reasons)
    assert [reason.startswith(NOT_TRIED_PREFIX) for reason in reasons] == [False] * 5 + [True] * 2


@for_each_vendor
def test_success_resets_count_of_fatal_errors(server):
    engine = server.open_vendor()
    for _ in range(6):
        server.fault = "quota"
        with pytest.raises(FatalServiceError):
            returns_expected_audio(engine, "A.")
        assert returns_expected_audio(engine, "A.")


@for_each_vendor
def test_redirect_to_another_origin_is_not_followed(server):
    def redirect_handshake(connection, request):
        response = connection.respond(307, "")
        response.headers["Location"] = server.address + request.path
        return response

    redirector = SimpleNamespace(
        process_handshake=redirect_handshake, handle_connection=None, violations=[]
    )
    with serve_websocket(redirector) as address, pytest.raises(ClipError, match="redirect"):
        server.open_vendor(url=address).ensure_connection()
    assert not server.connections
