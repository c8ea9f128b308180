"""The indextts2_http engine, against a fake index-tts-vllm service."""

import socket
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.fakes.models import build_system_settings, open_system_engine, write_reference
from tests.fakes.models.indextts2_http import build_error_body, build_wav, serve_indextts
from tests.support.helpers import synthesize_audio
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.cache_key import SynthesisCacheKey
from ttsgauge.engines.services import http
from ttsgauge.engines.services.indextts2_http import IndexTts2HttpEngine
from ttsgauge.engines.system import System


@pytest.fixture
def server():
    with serve_indextts() as server:
        yield server


@pytest.fixture
def closed_url():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound_socket.getsockname()[1]}/tts_url"


@pytest.fixture
def clip_request(tmp_path):
    voice, emotion_clip = (
        write_reference(tmp_path, "voice"),
        write_reference(tmp_path, "acted", 220),
    )
    return Request("今天天气很好。", "sad", 0.5, voice=voice, emotion_clip=emotion_clip)


def build_settings(url, **settings):
    return {"engine": "indextts2_http", "url": url} | settings


def synthesize_clip(url, request, **settings):
    with open_system_engine(build_settings(url, **settings)) as engine:
        return synthesize_audio(engine, request)


def find_connection_problems(url, **settings):
    return list(
        IndexTts2HttpEngine.find_connection_problems(
            build_system_settings(build_settings(url, **settings))
        )
    )


@pytest.mark.parametrize("emotion_from", ["vector", "clip"])
@pytest.mark.parametrize(("knob", "pitch"), [(0, 120), (0.2, 140), (0.8, 200), (1, 220)])
def test_knob_is_passed_to_the_model(server, clip_request, emotion_from, knob, pitch):
    samples, rate = synthesize_clip(
        server.url, replace(clip_request, knob=knob), emotion_from=emotion_from
    )
    assert rate == 22050
    assert np.abs(np.fft.rfft(samples, rate)).argmax() == pitch


def test_each_mode_sends_its_fields(server, clip_request):
    synthesize_clip(server.url, clip_request)
    synthesize_clip(server.url, clip_request, emotion_from="clip")
    synthesize_clip(server.url, Request(clip_request.text, voice=clip_request.voice))
    common_fields = {
        "text": "今天天气很好。",
        "spk_audio_path": clip_request.voice.file,
        "emo_weight": 1,
    }
    emotion_clip = clip_request.emotion_clip.file
    assert server.received == [
        common_fields | {"emo_control_method": 2, "emo_vec": [0, 0, 0.5, 0, 0, 0, 0, 0]},
        common_fields | {"emo_control_method": 1, "emo_ref_path": emotion_clip, "emo_weight": 0.5},
        common_fields | {"emo_control_method": 0},
    ]


def test_reports_reference_that_service_cannot_open(server, clip_request):
    Path(clip_request.voice.file).unlink()
    with pytest.raises(ClipError, match=r"at the same path.*voice\.wav"):
        synthesize_clip(server.url, clip_request)


@pytest.mark.parametrize(
    ("status", "body", "error_type", "reason"),
    [
        (
            500,
            build_error_body("RuntimeError: no tokens"),
            ClipError,
            "HTTP 500: RuntimeError: no tokens",
        ),
        (500, build_error_body("KeyError: 'audio_paths'"), ClipError, "Start api_server_v2.py"),
        (500, b"[]", ClipError, r"HTTP 500: \[\]"),
        (401, b"\xff", ClipError, "HTTP 401"),
        (503, b"<p>\nStarting</p>", EngineUnavailableError, "HTTP 503: <p> Starting"),
        (200, b"", ClipError, "empty"),
        (200, b'{"status": "ok"}', ClipError, "not audio"),
        (200, build_wav()[:15000], ClipError, "ends before its header says"),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_error_response_fails_clip_with_reason(
    server, clip_request, status, body, error_type, reason
):
    server.fault = lambda handler: handler.send_reply(status, body)
    with pytest.raises(ClipError, match=reason) as exc_info:
        synthesize_clip(server.url, clip_request)
    assert exc_info.type is error_type


def test_does_not_follow_redirect(server, clip_request):
    server.fault = lambda handler: handler.send_reply(307, b"", Location=server.url)
    with pytest.raises(ClipError, match="HTTP 307"):
        synthesize_clip(server.url, clip_request)
    assert len(server.received) == 1


def test_rejects_oversized_response(server, clip_request, monkeypatch):
    monkeypatch.setattr(http, "MAX_MESSAGE_BYTES", 2**20)
    server.fault = lambda handler: handler.send_reply(200, bytes(2**21))
    with pytest.raises(ClipError, match="over 1 MiB"):
        synthesize_clip(server.url, clip_request)


@pytest.mark.parametrize(
    "fault",
    [
        lambda handler: None,
        lambda handler: handler.send_reply(200, build_wav()[:15000], length=len(build_wav())),
    ],
    ids=["before the reply", "within it"],
)
def test_dropped_connection_raises_engine_unavailable(server, clip_request, fault):
    server.fault = fault
    with pytest.raises(EngineUnavailableError, match=r"failed before a response|response was cut"):
        synthesize_clip(server.url, clip_request)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("initial_bytes", "repeated_bytes"),
    [(b"", b""), (b"HTTP/1.0 200 OK\r\nX-Slow: ", b"a"), (b"HTTP/1.0 200 OK\r\n\r\n", b"a")],
    ids=["silent", "slow headers", "slow body"],
)
def test_timeout_covers_entire_request(server, clip_request, initial_bytes, repeated_bytes):
    def send_slowly(handler):
        handler.wfile.write(initial_bytes)
        for _ in range(400):
            if not server.shutdown_event.wait(0.05):
                handler.wfile.write(repeated_bytes)

    server.fault = send_slowly
    start_time = time.monotonic()
    with pytest.raises(EngineUnavailableError, match=r"timed out after 0\.3 s"):
        synthesize_clip(server.url, clip_request, timeout=0.3)
    assert time.monotonic() - start_time < 10


def test_ignores_proxy_environment_variables(server, clip_request, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with serve_indextts() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/tts_url"))
        synthesize_clip(server.url, clip_request)
    assert (len(server.received), proxy.received) == (1, [])


def test_preflight_checks_endpoint_without_synthesizing(server, closed_url):
    assert find_connection_problems(server.url) == []
    assert server.received == []
    [problem] = find_connection_problems(server.url.replace("tts_url", "tts"))
    assert "HTTP 404" in problem
    [problem] = find_connection_problems(closed_url)
    assert closed_url in problem
    assert "Connection refused" in problem
    assert "api_server_v2.py" in problem


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("127.0.0.1:6006/tts_url", "full endpoint"),
        ("http://127.0.0.1:6006/", "full endpoint"),
        ("http://127.0.0.1:port/tts_url", "full endpoint"),
        ("http:///tts_url", "full endpoint"),
        ("http://me:secret@127.0.0.1/tts_url", "credential"),
    ],
)
def test_rejects_invalid_url(url, reason):
    with pytest.raises(UserError, match=reason):
        build_system_settings(build_settings(url))


def test_url_is_required():
    with pytest.raises(UserError, match="url"):
        build_system_settings({"engine": "indextts2_http"})


def test_uses_no_gpu(closed_url):
    assert not System("s", build_system_settings(build_settings(closed_url)), []).uses_gpu


def test_weights_label_affects_clip_key_and_caveat(closed_url):
    default_settings, timeout_settings, labeled_settings = (
        build_system_settings(build_settings(closed_url, **overrides))
        for overrides in ({}, {"timeout": 9}, {"weights_label": "tuned-3"})
    )
    keys = [
        SynthesisCacheKey(settings, None).compute_clip_key(Request("Hello."))
        for settings in (default_settings, timeout_settings, labeled_settings)
    ]
    assert keys[0] == keys[1] != keys[2]
    assert "tuned-3" in IndexTts2HttpEngine.get_caveat(labeled_settings)
