"""Aliyun's tokens, statuses and settings. test_task_protocol covers the shared protocol."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import pytest

from tests.fakes import models as fake_models
from tests.fakes.models import timed
from tests.fakes.servers import (
    aliyun,
    encode_text_as_pcm,
    join_chunks_as_pcm,
    serve_http,
    serve_websocket,
)
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.services import aliyun_token
from ttsgauge.engines.services.aliyun import AliyunEngine

TEXT = "您好。Bye"


@pytest.fixture
def gateway():
    return aliyun.AliyunServer()


@pytest.fixture
def token_service(gateway):
    return aliyun.TokenService(gateway)


@pytest.fixture
def settings(gateway, token_service, monkeypatch):
    monkeypatch.setenv("ALIYUN_NLS_APPKEY", aliyun.APPKEY)
    monkeypatch.setenv("ALIYUN_ACCESS_KEY_ID", aliyun.KEY_ID)
    monkeypatch.setenv("ALIYUN_ACCESS_KEY_SECRET", aliyun.KEY_SECRET)
    monkeypatch.setenv("EXISTING_TOKEN", aliyun.TOKEN)
    monkeypatch.setattr(aliyun_token, "_tokens", {})  # An earlier test may have used this port.
    with (
        serve_websocket(gateway) as url,
        serve_http(aliyun.TokenHandler, token_service) as token_url,
    ):
        urls = {"url": url + gateway.path, "token_url": token_url}
        yield timed.build_vendor_settings({"engine": "aliyun", "timeout": 10} | urls)


def returns_expected_audio(settings):
    with closing(AliyunEngine(settings, None)) as engine:
        return join_chunks_as_pcm(engine.stream_audio(Request(TEXT))) == encode_text_as_pcm(TEXT)


def test_signature_matches_published_vector():
    query = aliyun_token.build_signed_query(
        "my_access_key_id",
        "my_access_key_secret",
        "b924c8c3-6d03-4c5d-ad36-d984d3116788",
        datetime.fromisoformat("2019-04-18T08:32:31Z").timestamp(),
    )
    assert query.endswith("&Signature=hHq4yNsPitlfDJ2L0nQPdugdEzM%3D")


def test_streams_share_one_token_fetched_on_load(settings, gateway, token_service):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(AliyunEngine, [settings] * 4, [None] * 4))
        assert (len(token_service.issued_tokens), gateway.handshakes) == (1, [])
        assert all(pool.map(returns_expected_audio, [settings] * 4))
    assert [
        headers["X-NLS-Token"] for headers in gateway.handshakes
    ] == token_service.issued_tokens * 4


def test_token_is_renewed_early_on_load_and_late_on_connect(
    settings, gateway, token_service, monkeypatch
):
    get_real_time = time.time

    def advance_clock(lifetime_fraction):
        monkeypatch.setattr(
            time,
            "time",
            lambda: get_real_time() + lifetime_fraction * token_service.lifetime_seconds,
        )

    with closing(AliyunEngine(settings, None)) as engine:
        for lifetime_fraction, token_count in [(0.9, 1), (0.96, 2), (1.5, 2)]:
            advance_clock(lifetime_fraction)
            engine.close_connection()
            assert join_chunks_as_pcm(engine.stream_audio(Request(TEXT))) == encode_text_as_pcm(
                TEXT
            )
            assert gateway.handshakes[-1]["X-NLS-Token"] == token_service.issued_tokens[-1]
            assert len(token_service.issued_tokens) == token_count
    AliyunEngine(settings, None)
    assert len(token_service.issued_tokens) == 3


def test_configured_token_needs_no_access_key(settings, token_service, monkeypatch):
    monkeypatch.delenv("ALIYUN_ACCESS_KEY_SECRET")
    [problem] = AliyunEngine.find_missing_requirements(settings)
    assert "ALIYUN_ACCESS_KEY_SECRET" in problem
    assert "token: env:NAME" in problem
    settings = settings.replace_fields(token="env:EXISTING_TOKEN")
    assert not list(AliyunEngine.find_missing_requirements(settings))
    assert returns_expected_audio(settings)
    assert not token_service.nonces


@pytest.mark.parametrize(
    ("variable_name", "reason"),
    [
        ("ALIYUN_ACCESS_KEY_ID", r"bad credentials \(HTTP 404, code InvalidAccessKeyId.*R-1"),
        ("ALIYUN_ACCESS_KEY_SECRET", r"bad credentials \(HTTP 400, code SignatureDoesNotMatch"),
        ("ALIYUN_NLS_APPKEY", r"bad parameter \(code 40000003"),
    ],
)
def test_invalid_credential_is_reported_and_redacted(settings, monkeypatch, variable_name, reason):
    monkeypatch.setenv(variable_name, "WrongValue123")
    with pytest.raises(ClipError, match=reason) as exc_info:
        returns_expected_audio(settings)
    assert "***" in str(exc_info.value)
    assert "WrongValue123" not in str(exc_info.value)
    assert aliyun.KEY_ID not in str(exc_info.value)


@pytest.mark.parametrize("reason_key", ["status_text", "status_message"])
def test_rejected_fetched_token_is_redacted(settings, gateway, reason_key):
    AliyunEngine(settings, None)
    gateway.tokens, gateway.checks_at_handshake, gateway.reason_key = set(), False, reason_key
    with pytest.raises(ClipError, match=r"^bad credentials \(code 40000001.*token '\*\*\*'"):
        returns_expected_audio(settings)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (
            aliyun.TokenService.build_error(400, "Throttling.User", "Slow down."),
            "rate limit.*Slow down",
        ),
        ((200, '{"ErrCode": 40020503, "ErrMsg": "No permission!"}'), "40020503.*No permission"),
        ((200, '{"Token": {"Id": "stray-token"}}'), "lacks Token.Id or Token.ExpireTime"),
        ((200, '{"Token": {"Id": "stray-token", "ExpireTime": 5}}'), "already expired"),
        ((200, ""), "lacks Token.Id"),
        ((502, "<p>Bad gateway</p>"), "HTTP 502: <p>Bad gateway"),
        ((0, ""), "failed before a response"),
    ],
)
def test_failed_token_request_is_not_retried_or_cached(settings, token_service, reply, reason):
    token_service.next_reply = reply
    with pytest.raises(ClipError, match=f"^no token from .*{reason}") as exc_info:
        AliyunEngine(settings, None)
    assert "stray-token" not in str(exc_info.value)
    assert len(token_service.nonces) == 1
    assert returns_expected_audio(settings)


def test_completion_event_with_error_status_fails(settings, gateway):
    gateway.final_status = 50000000
    with pytest.raises(ClipError, match="code 50000000"):
        returns_expected_audio(settings)


@pytest.mark.parametrize(
    ("overrides", "knobs", "emotions", "remedy"),
    [
        ({}, [None], ["happy"], "timing only"),
        ({}, [1, 2], ["neutral"], "timing only"),
        ({"token": "written-out"}, [None], ["neutral"], "token: env:NAME"),
        ({"token_url": "127.0.0.1"}, [None], ["neutral"], "token_url must be a full endpoint"),
        ({"token_url": "http://127.0.0.1/?a=b"}, [None], ["neutral"], "signed query"),
    ],
)
def test_rejects_invalid_settings(settings, overrides, knobs, emotions, remedy):
    AliyunEngine.check_settings(settings, [None], ["neutral"])
    with pytest.raises(ValueError, match=remedy):
        AliyunEngine.check_settings(settings.replace_fields(**overrides), knobs, emotions)


def test_rejects_use_in_intensity_study(settings):
    with pytest.raises(UserError, match="timing only"):
        fake_models.build_system_settings(
            {key: getattr(settings, key) for key in ("engine", "url", "token_url")}
        )
