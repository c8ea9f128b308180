"""The volcengine engine, against a fake server."""

import json
import threading

import pytest

from tests.fakes import models as fake_models
from tests.fakes.servers import encode_text_as_pcm, join_chunks_as_pcm, serve_websocket
from tests.fakes.servers import volcengine as fake_volcengine
from tests.fakes.servers.volcengine import LOG_ID, encode_audio, encode_error, encode_event
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.services.volcengine import VolcengineEngine
from ttsgauge.intensity.plan import plan_clips

TEXT = "您好，订单已发出。It arrives today"
VERSION_2_VOICE = "zh_female_vv_uranus_bigtts"
NEUTRAL_VOICE = "zh_female_cancan_mars_bigtts"
OFFLINE_SETTINGS = {"engine": "volcengine", "url": "ws://127.0.0.1:1/"}  # never contacted


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("VOLC_TTS_APPID", fake_volcengine.APP_ID)
    monkeypatch.setenv("VOLC_TTS_TOKEN", fake_volcengine.TOKEN)


@pytest.fixture
def server():
    protocol = fake_volcengine.VolcengineServer()
    with serve_websocket(protocol) as address:
        protocol.settings = {
            "engine": "volcengine",
            "url": address + fake_volcengine.PATH,
            "timeout": 10,
        }
        yield protocol


@pytest.fixture
def engine(server):
    with fake_models.open_system_engine(server.settings) as engine:
        yield engine


def returns_expected_audio(engine):
    return join_chunks_as_pcm(engine.stream_audio(Request(TEXT))) == encode_text_as_pcm(TEXT)


def build_frame_sender(build_frame):
    return lambda connection, identifier: connection.send(build_frame(identifier))


def test_default_settings_return_exact_audio(server, engine):
    chunks = list(engine.stream_audio(Request(TEXT)))
    assert join_chunks_as_pcm(chunks) == encode_text_as_pcm(TEXT)
    assert [chunk.rate for chunk in chunks] == [16000, 16000]
    [parameters] = server.sessions.values()
    assert parameters["audio_params"] == {"format": "pcm", "sample_rate": 16000}
    assert server.headers[0]["X-Api-Resource-Id"] == "seed-tts-1.0"


def test_yields_audio_before_paced_text_ends(server, engine):
    tokens = ["您好", "，", "订单已发出", "。", "It", " ", "arrives today"]
    audio_received = threading.Event()

    def iter_text_chunks():
        yield from tokens[:4]
        if audio_received.wait(5):
            yield from ["", *tokens[4:]]

    stream = engine.stream_audio_incrementally(Request(TEXT), iter_text_chunks())
    first_chunk = next(stream)
    audio_received.set()
    assert join_chunks_as_pcm([first_chunk, *stream]) == encode_text_as_pcm(TEXT)
    assert server.texts == tokens


def test_reuses_connection_and_finishes_it_on_disconnect(server, engine):
    assert engine.ensure_connection()
    assert not server.sessions
    assert all(returns_expected_audio(engine) for _ in range(3))
    assert not engine.ensure_connection()
    engine.close_connection()
    assert (len(server.connections), len(server.sessions), server.shutdown_count) == (1, 3, 1)
    assert engine.ensure_connection()


def test_ignores_error_during_disconnect(server, engine):
    server.overrides["disconnect"] = build_frame_sender(lambda _: b"\x11")
    assert returns_expected_audio(engine)
    engine.close_connection()
    assert returns_expected_audio(engine)


def test_reconnects_after_server_closes_idle_connection(server, engine):
    assert returns_expected_audio(engine)
    server.connections[0].close()
    assert engine.ensure_connection()
    assert returns_expected_audio(engine)


def test_abandoned_response_does_not_affect_next_request(server, engine):
    stream = engine.stream_audio(Request("一。二。三。"))
    next(stream)
    stream.close()
    assert returns_expected_audio(engine)
    assert len(server.connections) == 2


def test_api_key_replaces_other_credentials(server, monkeypatch):
    monkeypatch.delenv("VOLC_TTS_TOKEN")
    monkeypatch.setenv("MY_KEY", fake_volcengine.API_KEY)
    [problem] = VolcengineEngine.find_missing_requirements(
        fake_models.build_system_settings(server.settings)
    )
    assert "VOLC_TTS_TOKEN" in problem
    with fake_models.open_system_engine(server.settings | {"api_key": "env:MY_KEY"}) as engine:
        assert not list(engine.find_missing_requirements(engine.settings))
        assert returns_expected_audio(engine)


def test_rejected_token_is_redacted(server, monkeypatch):
    monkeypatch.setenv("VOLC_TTS_TOKEN", "expired-token-51")
    with (
        fake_models.open_system_engine(server.settings) as engine,
        pytest.raises(ClipError, match=f"^bad credentials.*401.*no grant.*{LOG_ID}") as exc_info,
    ):
        engine.ensure_connection()
    assert "expired-token-51" not in str(exc_info.value)
    assert fake_volcengine.APP_ID not in str(exc_info.value)


def test_throttled_handshake_is_rate_limit_and_not_retried(server, engine):
    server.handshake_error = 429, "slow down"
    with pytest.raises(ClipError, match=r"^rate limit.*slow down"):
        engine.ensure_connection()
    assert len(server.headers) == 1
    assert returns_expected_audio(engine)


def build_status_encoder(event_number, code, message):
    return lambda identifier: encode_event(
        event_number, identifier, status_code=code, message=message
    )


@pytest.mark.parametrize(
    ("step", "build_frame", "reason"),
    [
        (
            "connect",
            build_status_encoder(51, 45000000, f"no {fake_volcengine.TOKEN}"),
            r"CONNECTION_FAILED.*no \*\*\*",
        ),
        (
            "start",
            lambda _: encode_error(45000000, "quota exceeded for types: concurrency"),
            "^rate limit",
        ),
        ("start", build_status_encoder(153, 45000292, "busy"), "^rate limit.*45000292.*busy"),
        (
            "start",
            build_status_encoder(153, 45000001, "no such speaker"),
            "^bad parameter.*no such speaker",
        ),
        ("start", build_status_encoder(150, 55000001, "not started"), "55000001.*not started"),
        ("start", lambda _: encode_error(55000000, "resource ID is mismatched"), "^bad parameter"),
        ("start", lambda session_id: encode_audio(session_id, b"\1\1"), "outside a session"),
        (
            "synthesize",
            lambda _: encode_error(45002001, "nothing readable"),
            "^bad parameter.*45002001",
        ),
        (
            "finish",
            build_status_encoder(152, 55000000, "timeout"),
            "^the service.*55000000.*timeout",
        ),
        ("finish", build_status_encoder(153, 55000001, "lost"), "SESSION_FAILED.*lost"),
        ("finish", lambda session_id: encode_event(151, session_id), "SESSION_CANCELED"),
        ("finish", lambda _: encode_event(52, b"c1"), "CONNECTION_FINISHED"),
        ("finish", lambda _: "overloaded", "an error: overloaded"),
        ("finish", lambda _: encode_audio(b"other", b"\1\1"), "another session"),
        ("finish", lambda _: encode_event(152, b"other"), "another session"),
    ],
)
def test_service_error_is_reported_and_not_retried(server, engine, step, build_frame, reason):
    server.overrides[step] = build_frame_sender(build_frame)
    chunks = []
    with pytest.raises(ClipError, match=f"{reason}.*{LOG_ID}") as exc_info:
        chunks.extend(engine.stream_audio(Request(TEXT)))
    assert not isinstance(exc_info.value, EngineUnavailableError)
    assert join_chunks_as_pcm(chunks) == (encode_text_as_pcm(TEXT) if step == "finish" else b"")
    assert len(server.connections) == 1
    assert returns_expected_audio(engine)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "awaited_event"),
    [
        ("connect", "CONNECTION_STARTED"),
        ("start", "SESSION_STARTED"),
        ("finish", "SESSION_FINISHED"),
    ],
)
def test_stalled_step_times_out(server, engine, step, awaited_event):
    server.overrides[step] = lambda *_: None
    engine.settings = engine.settings.replace_fields(timeout=0.3)
    with pytest.raises(EngineUnavailableError, match=f"timed out.*{awaited_event}.*{LOG_ID}"):
        returns_expected_audio(engine)
    engine.settings = engine.settings.replace_fields(timeout=10)
    assert returns_expected_audio(engine)


@pytest.mark.parametrize(
    ("close_connection", "reason"),
    [
        (fake_volcengine.abort_connection, "was cut"),
        (lambda connection: connection.close(1000, "non-exist session"), "1000.*non-exist"),
    ],
)
def test_connection_closed_during_session_fails(server, engine, close_connection, reason):
    server.overrides["finish"] = lambda connection, _: close_connection(connection)
    with pytest.raises(EngineUnavailableError, match=reason):
        returns_expected_audio(engine)
    assert returns_expected_audio(engine)


def test_session_finished_before_end_of_text_fails(server, engine):
    request_failed = threading.Event()

    def iter_text_chunks():
        yield "一。二。"
        request_failed.wait(5)
        yield "三。"

    def finish_session_early(connection, session_id):
        connection.send(encode_audio(session_id, encode_text_as_pcm("一。")))
        connection.send(encode_event(152, session_id, status_code=20000000))

    server.overrides["synthesize"] = finish_session_early
    with pytest.raises(ClipError, match="before the text ended"):
        list(engine.stream_audio_incrementally(Request("一。二。三。"), iter_text_chunks()))
    engine.ensure_connection()
    request_failed.set()
    assert returns_expected_audio(engine)


@pytest.mark.parametrize(
    ("encode_frames", "reason"),
    [
        (lambda session_id, pcm: [encode_audio(session_id, b"")], "no audio"),
        (lambda session_id, pcm: [encode_audio(session_id, pcm[:-1])], "middle of a sample"),
        (
            lambda session_id, pcm: [encode_audio(session_id, pcm)[:-2]],
            "violates its protocol.*is truncated",
        ),
    ],
)
def test_missing_or_truncated_audio_fails(server, engine, encode_frames, reason):
    default_encoder, server.encode_audio_frames = server.encode_audio_frames, encode_frames
    with pytest.raises(ClipError, match=reason):
        list(engine.stream_audio(Request("好")))
    server.encode_audio_frames = default_encoder
    assert returns_expected_audio(engine)


def test_tolerates_split_samples_fragmented_frames_and_unknown_events(server, engine):
    def encode_frames(session_id, pcm):
        fragmented_frame = encode_audio(session_id, pcm[1:334])
        return [
            encode_audio(session_id, pcm[:1]),
            encode_event(364, session_id, words=[]),
            [fragmented_frame[:3], fragmented_frame[3:21], fragmented_frame[21:]],
            encode_event(352, session_id, note="JSON is never audio"),
            encode_audio(session_id, pcm[334:501], b"\x11\xb4\x10\x00"),
            encode_audio(session_id, pcm[501:600], b"\x11\x94\x00\x00"),
            encode_audio(session_id, pcm[600:], b"\x11\xb4\x01\x00"),
            encode_event(359, session_id),
        ]

    server.encode_audio_frames = encode_frames
    assert returns_expected_audio(engine)


def synthesize_planned_clips(server, settings):
    """Synthesize every clip that `settings` plan, and return the parameters of each session."""
    sentences = [{"emotion": "", "speaker": "", "sentence": "1", "text": TEXT}]
    with fake_models.open_system_engine(server.settings | settings) as engine:
        for _, request in plan_clips("s", engine.settings, sentences, 0):
            assert join_chunks_as_pcm(engine.stream_audio(request)) == encode_text_as_pcm(TEXT)
    return list(server.sessions.values())


def test_sends_tiers_as_emotion_scale(server):
    voice = "zh_female_gaolengyujie_emo_v2_mars_bigtts"
    settings = {"voice": voice, "emotions": ["surprise", "disgust"], "tiers": [1, 2.5, 5]}
    audio_parameters = [
        parameters["audio_params"] for parameters in synthesize_planned_clips(server, settings)
    ]
    assert [
        (audio_settings["emotion"], audio_settings["emotion_scale"])
        for audio_settings in audio_parameters
    ] == [(emotion, scale) for emotion in ("surprised", "hate") for scale in (1, 2.5, 5)]


def test_sends_prompts_to_version_2_voice(server):
    settings = {
        "voice": VERSION_2_VOICE,
        "language": "zh",
        "emotions": ["angry"],
        "tiers": "prompts",
    }
    low_tier_parameters, _, high_tier_parameters = synthesize_planned_clips(server, settings)
    assert json.loads(low_tier_parameters["additions"]) == {
        "context_texts": ["请用有点生气的语气说。"]
    }
    assert json.loads(high_tier_parameters["additions"]) == {
        "context_texts": ["请用非常生气的语气说。"]
    }
    assert "emotion" not in low_tier_parameters["audio_params"]


def test_sends_every_setting(server):
    audio_settings = {"sample_rate": 24000, "speech_rate": -10, "loudness_rate": 20}
    additions = {"mute_cut_threshold": "400", "mute_cut_remain_ms": "50"}
    voice_settings = {"voice": "S_cloned", "resource_id": "seed-icl-1.0", "model": "seed-tts-1.1"}
    with fake_models.open_system_engine(
        server.settings | audio_settings | voice_settings | {"additions": additions}
    ) as engine:
        assert {chunk.rate for chunk in engine.stream_audio(Request(TEXT, "sad"))} == {24000}
        assert "not known" in engine.get_caveat(engine.settings)
    assert server.headers[0]["X-Api-Resource-Id"] == "seed-icl-1.0"
    assert list(server.sessions.values()) == [
        {
            "speaker": "S_cloned",
            "model": "seed-tts-1.1",
            "audio_params": audio_settings | {"format": "pcm", "emotion": "sad"},
            "additions": json.dumps(additions),
        }
    ]


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"tiers": [0.5, 3, 5]}, "from 1 to 5"),
        ({"tiers": "prompts"}, "from 1 to 5"),
        ({"prompt": "{emotion}"}, "only a 2.0 voice"),
        ({"emotions": ["fear"]}, "no 'fear'. Choose among angry"),
        ({"voice": NEUTRAL_VOICE}, "takes no emotion"),
        ({"voice": VERSION_2_VOICE, "tiers": [1, 3, 5]}, "Set tiers to prompts"),
        ({"voice": VERSION_2_VOICE, "prompt": "Shout."}, "same prompt"),
        (
            {"voice": VERSION_2_VOICE, "resource_id": "volc.service_type.10029"},
            "resource_id: seed-tts-2.0",
        ),
        (
            {"voice": VERSION_2_VOICE, "additions": {"mute_cut_threshold": "400"}},
            "does not support",
        ),
        ({"voice": "S_cloned"}, "Set resource_id"),
        ({"additions": {"cache_config": {"use_cache": True}}}, "replays"),
        ({"additions": {"silence_duration": 500}}, "pads"),
        ({"sample_rate": 11025}, "The choices are: 8000"),
        ({"access_token": "in-the-clear"}, "env:NAME"),
    ],
)
def test_rejects_unsupported_settings(settings, remedy):
    with pytest.raises(UserError, match=remedy):
        fake_models.build_system_settings(OFFLINE_SETTINGS | settings)


def test_voice_without_emotions_can_be_timed(server):
    settings = fake_models.build_system_settings(server.settings).replace_fields(
        voice=NEUTRAL_VOICE
    )
    VolcengineEngine.check_settings(settings, [None], ["neutral"])
    engine = VolcengineEngine(settings, None)
    assert returns_expected_audio(engine)
    engine.close()
