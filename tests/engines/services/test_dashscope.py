"""DashScope's emotions, settings and SDK. test_task_protocol covers the shared protocol."""

import threading

import pytest

from tests.fakes import models as fake_models
from tests.fakes.models import timed
from tests.fakes.servers import encode_text_as_pcm, join_chunks_as_pcm, serve_websocket
from tests.fakes.servers.dashscope import API_KEY, DashScopeServer
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.engines.base import Request

TEXT = "您好。Is it 3 days? Bye"


@pytest.fixture
def server():
    return DashScopeServer()


@pytest.fixture
def settings(server, monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_KEY", API_KEY)
    with serve_websocket(server) as address:
        yield {"engine": "dashscope", "url": address + server.path, "timeout": 10}


def test_sends_emotion_instruction_except_for_neutral(settings, server):
    emotions = ["angry", "happy", "sad", "surprise", "fear", "disgust"]
    with fake_models.open_system_engine(settings | {"emotions": emotions}) as engine:
        for emotion in [*emotions, "neutral"]:
            assert join_chunks_as_pcm(
                engine.stream_audio(Request("好", emotion))
            ) == encode_text_as_pcm("好")
    labels = ["angry", "happy", "sad", "surprised", "fearful", "disgusted"]
    instructions = [f"你说话的情感是{label}。" for label in labels]
    assert [start.get("instruction") for start in server.starts] == [*instructions, None]


def test_sends_seed_voice_and_workspace(settings, server):
    with fake_models.open_system_engine(
        settings | {"voice": "longanhuan", "workspace": "ws-1"}
    ) as engine:
        list(engine.stream_audio(Request("好", seed=2**30 + 7)))
    assert (server.starts[0]["seed"], server.starts[0]["voice"]) == (7, "longanhuan")
    assert server.handshakes[0]["X-DashScope-WorkSpace"] == "ws-1"


def test_detects_rate_limit_from_message(settings, server):
    server.fault, server.rate_limit_error = "rate limit", ("Other", server.rate_limit_error[1])
    with (
        fake_models.open_system_engine(settings) as engine,
        pytest.raises(ClipError, match=r"^rate limit"),
    ):
        list(engine.stream_audio(Request(TEXT)))


@pytest.mark.parametrize(
    ("overrides", "remedy"),
    [
        ({"tiers": [1, 2, 3]}, "Remove tiers"),
        ({"tiers": "prompts"}, "Remove tiers"),
        ({"prompt": "Sound {emotion}."}, "Remove prompt"),
        ({"emotions": ["bored"]}, "has no 'bored'"),
        ({"voice": "longxiaochun_v3"}, "Set voice to longanyang or longanhuan"),
        ({"model": "cosyvoice-v2"}, "Set model to cosyvoice-v3-flash"),
        ({"api_key": "sk-written-out"}, "api_key: env:NAME"),
        ({"sample_rate": 32000}, "sample_rate"),
    ],
)
def test_rejects_unsupported_settings(settings, overrides, remedy):
    with pytest.raises(UserError, match=remedy):
        fake_models.build_system_settings(settings | overrides)


def test_voice_without_emotions_can_be_timed(settings, server):
    neutral_settings = settings | {"model": "cosyvoice-v2", "voice": "longxiaochun_v2"}
    with timed.open_vendor_engine(neutral_settings) as engine:
        assert join_chunks_as_pcm(engine.stream_audio(Request(TEXT))) == encode_text_as_pcm(TEXT)
    assert server.starts[0]["model"] == "cosyvoice-v2"


@pytest.fixture
def sdk(monkeypatch):
    reason = "needs Alibaba's SDK, which checks our DashScope server: pip install dashscope"
    monkeypatch.setattr(pytest.importorskip("dashscope", reason=reason), "api_key", API_KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    from dashscope.audio import tts_v2

    return tts_v2


def create_synthesizer(sdk, url, **options):
    audio_format = sdk.AudioFormat.PCM_16000HZ_MONO_16BIT
    return sdk.SpeechSynthesizer(
        "cosyvoice-v3-flash", "longanyang", audio_format, url=url, **options
    )


@pytest.mark.slow
def test_fake_server_serves_complete_text_to_official_sdk(sdk, settings, server):
    instruction = "你说话的情感是happy。"
    synthesizer = create_synthesizer(sdk, settings["url"], instruction=instruction, seed=7)
    assert synthesizer.call(TEXT, 10_000) == encode_text_as_pcm(TEXT)
    with fake_models.open_system_engine(settings) as engine:
        list(engine.stream_audio(Request(TEXT, "happy", seed=7)))
    assert server.starts[1].items() <= server.starts[0].items()
    assert not server.violations


@pytest.mark.slow
def test_fake_server_serves_streamed_text_to_official_sdk(sdk, settings, server):
    audio_received, received_chunks, errors = threading.Event(), [], []

    class Listener(sdk.ResultCallback):
        def on_data(self, data):
            received_chunks.append(data)
            audio_received.set()

        def on_error(self, message):
            errors.append(message)

    synthesizer = create_synthesizer(sdk, settings["url"], callback=Listener())
    synthesizer.streaming_call(TEXT[:3])
    assert audio_received.wait(5)
    synthesizer.streaming_call(TEXT[3:8])
    synthesizer.streaming_call(TEXT[8:])
    synthesizer.streaming_complete(10_000)
    assert b"".join(received_chunks) == encode_text_as_pcm(TEXT)
    assert (errors, server.violations) == ([], [])
