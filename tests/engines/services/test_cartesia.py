"""Cartesia's emotions, settings and SDK. test_context_protocol covers the shared protocol."""

import importlib
from typing import get_args

import pytest

from tests.fakes import models as fake_models
from tests.fakes.models import timed
from tests.fakes.servers import encode_text_as_pcm
from tests.fakes.servers.cartesia import API_KEY, VOICES
from tests.support.context_services import TEXT, serve_engine, synthesize_pcm, validate_sdk_message
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.services import cartesia_emotions
from ttsgauge.engines.services.cartesia import CartesiaEngine
from ttsgauge.intensity.plan import plan_clips, plan_neutral_clips
from ttsgauge.latency.texts import split_tokens

SENTENCES = [{"speaker": "", "sentence": "1", "text": "Go.", "emotion": ""}]


@pytest.fixture
def server(monkeypatch):
    with serve_engine("cartesia", monkeypatch) as server:
        yield server


@pytest.mark.parametrize(
    ("settings", "expected_names"),
    [
        ({"emotions": ["angry", "fear", "bored"]}, "angry scared bored"),
        (
            {"emotions": ["angry", "sad"], "tiers": [1, 2, 3]},
            "frustrated angry outraged disappointed sad dejected",
        ),
        ({"emotions": ["happy"], "tiers": ["calm", "elated"]}, "calm elated"),
        (
            {
                "emotions": ["angry"],
                "tiers": [1, 2],
                "emotion_names": {"anger": ["agitated", "mad"]},
            },
            "agitated mad",
        ),
    ],
)
def test_tiers_select_emotion_names(server, settings, expected_names):
    engine = server.open_system(**settings)
    for plan in (plan_clips, plan_neutral_clips):
        for _, request in plan("s", engine.settings, SENTENCES, 0):
            assert synthesize_pcm(engine, request) == encode_text_as_pcm("Go.")
    names = [request["generation_config"]["emotion"] for request in server.requests]
    assert names == [*expected_names.split(), "neutral"]
    assert len(server.connections) == 1


def test_caveat_lists_names_of_grades():
    settings = {"engine": "cartesia", "emotions": ["angry", "fear"], "tiers": [1, 3]}
    caveat = CartesiaEngine.get_caveat(fake_models.build_system_settings(settings))
    assert caveat.endswith("frustrated, angry, outraged; anxious, scared, panicked.")


def test_older_model_and_chinese_can_be_timed(server):
    engine = server.open_vendor(model="sonic-2", voice=VOICES[1])
    synthesize_pcm(engine, Request("你好。", language="zh"))
    [request] = server.requests
    assert (request["language"], request["voice"]["id"]) == ("zh", VOICES[1])
    assert "generation_config" not in request


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["Hi", " there", ".", "", " Go", ""]),
        ({"max_buffer_delay_ms": 200}, ["Hi", " there", ".", "", " Go", ""]),
        ({"max_buffer_delay_ms": 0}, ["Hi there. ", "Go"]),
    ],
)
def test_sends_tokens_only_if_service_buffers_them(server, settings, expected):
    text = "Hi there. Go"
    synthesize_pcm(server.open_vendor(**settings), Request(text), split_tokens(text))
    assert [message["transcript"] for message in server.received] == expected
    assert server.requests[0].get("max_buffer_delay_ms") == settings.get("max_buffer_delay_ms")
    assert len(server.contexts[0].generations) == 2


@pytest.mark.parametrize(
    ("overrides", "remedy"),
    [
        ({"model": "sonic-2"}, "ignores emotion.*sonic-3 or later"),
        ({"model": "sonic-turbo", "tiers": [1, 2, 3]}, "ignores emotion"),
        ({"language": "zh"}, "only in English"),
        ({"tiers": "prompts"}, "'slightly' is not an emotion name"),
        ({"tiers": ["low", "high"]}, "takes no wording or level"),
        ({"tiers": ["angry", "outraged"]}, "every emotion would get the names"),
        ({"tiers": [0.5, 1]}, "integers from 1 to 3"),
        ({"tiers": [0, 1, 2]}, "integers from 1 to 3"),
        ({"tiers": [1, 2], "extra_knobs": [4]}, "integers from 1 to 3"),
        ({"tiers": [1, 2], "emotions": ["disgust"]}, "under emotion_names.disgust"),
        ({"tiers": [1, 2], "emotion_names": {"sad": ["sad", "blue"]}}, "has no 'blue'"),
        ({"tiers": [1, 2], "emotion_names": {"sad": ["sad", "sad"]}}, "repeats a name"),
        ({"emotion_names": {"sad": ["sad"]}}, "needs numeric tiers"),
        ({"emotions": ["sleepy"]}, "has no 'sleepy'"),
        ({"prompt": "Sound {emotion}."}, "Remove prompt"),
        ({"api_key": "sk_car_written_out"}, "api_key: env:NAME"),
        ({"url": "wss://example.invalid/tts/websocket?api_key=abc"}, "credential in url"),
        ({"sample_rate": 32000}, "sample_rate"),
    ],
)
def test_rejects_controls_that_would_be_ignored(overrides, remedy):
    with pytest.raises(UserError, match=remedy):
        fake_models.build_system_settings({"engine": "cartesia"} | overrides)


def test_rejects_speed_of_older_model_for_timing():
    with pytest.raises(UserError, match="ignores emotion, speed and volume"):
        timed.build_vendor_settings({"engine": "cartesia", "model": "sonic-2", "speed": 1.2})


@pytest.fixture
def sdk():
    reason = "needs Cartesia's SDK, which checks our server: pip install cartesia"
    return pytest.importorskip("cartesia", reason=reason)


@pytest.mark.slow
@pytest.mark.parametrize("text_chunks", [[TEXT], split_tokens(TEXT)])
def test_official_sdk_and_engine_get_same_audio(sdk, server, text_chunks):
    client = sdk.Cartesia(
        api_key=API_KEY,
        base_url=server.address.replace("ws:", "http:"),
        websocket_base_url=server.address,
    )
    with client, client.tts.websocket_connect() as connection:
        context = connection.context(
            timeout=10,
            model_id="sonic-3.5",
            voice={"mode": "id", "id": VOICES[0]},
            language="en",
            output_format={"container": "raw", "encoding": "pcm_s16le", "sample_rate": 16000},
            generation_config={"emotion": "outraged"},
        )
        for text_chunk in text_chunks:
            context.push(text_chunk)
        context.no_more_inputs()
        pcm = b"".join(event.audio for event in context.receive() if event.type == "chunk")
    assert pcm == encode_text_as_pcm(TEXT)
    engine = server.open_system(tiers=[1, 2, 3])
    assert synthesize_pcm(engine, Request(TEXT, "angry", 3), text_chunks) == pcm
    assert server.requests[1] == server.requests[0]
    for header in ("Authorization", "Cartesia-Version"):
        assert len({connection.request.headers[header] for connection in server.connections}) == 1


@pytest.mark.slow
def test_messages_have_types_of_official_sdk(sdk, server):
    engine = server.open_system(tiers=[1, 2, 3], speed=1.1, volume=2, max_buffer_delay_ms=500)
    synthesize_pcm(engine, Request(TEXT, "sad", 1))
    synthesize_pcm(engine, Request(TEXT, "happy", 3), split_tokens(TEXT))
    server.fault = "rate limit"
    with pytest.raises(ClipError):
        synthesize_pcm(engine, Request(TEXT))
    responses = importlib.import_module("cartesia.types.websocket_response")
    response_types = [responses.Chunk, responses.FlushDone, responses.Done, responses.Error]
    for message in server.received:
        validate_sdk_message(message, [sdk.types.GenerationRequest])
    sent_types = {type(validate_sdk_message(message, response_types)) for message in server.sent}
    assert sent_types == set(response_types)
    assert set(cartesia_emotions.NAMES) == set(get_args(get_args(sdk.types.Emotion)[0]))
