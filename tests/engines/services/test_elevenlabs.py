"""ElevenLabs' knobs, endpoints and SDK. test_context_protocol covers the shared protocol."""

import ssl

import pytest

from tests.fakes import models as fake_models
from tests.fakes.models import timed
from tests.fakes.servers import encode_text_as_pcm
from tests.fakes.servers.elevenlabs import API_KEY, VOICES
from tests.support.context_services import TEXT, serve_engine, synthesize_pcm, validate_sdk_message
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.services.base import get_tls_context
from ttsgauge.engines.services.elevenlabs import ElevenLabsEngine
from ttsgauge.engines.services.elevenlabs_endpoints import resolve_endpoint
from ttsgauge.intensity.plan import plan_clips, plan_neutral_clips
from ttsgauge.latency.texts import split_tokens

SENTENCES = [{"speaker": "", "sentence": "1", "text": "Go.", "emotion": ""}]
STYLE = {"model": "eleven_multilingual_v2", "tiers": [0.2, 0.6, 1]}
V3 = {"model": "eleven_v3"}
FLASH = {"model": "eleven_flash_v2_5"}
MULTI_CONTEXT_PATH = "/v1/text-to-speech/{voice}/multi-stream-input"
HOST = "wss://example.invalid"


@pytest.fixture
def server(monkeypatch):
    with serve_engine("elevenlabs", monkeypatch) as server:
        yield server


def synthesize_study(server, settings):
    """Request the angry clips and then the neutral one, and return their seeds."""
    engine, seeds = server.open_system(emotions=["angry"], **settings), []
    for plan in (plan_clips, plan_neutral_clips):
        for _, request in plan("s", engine.settings, SENTENCES, 0):
            assert synthesize_pcm(engine, request) == encode_text_as_pcm("Go.")
            seeds.append(request.seed)
    return seeds


@pytest.mark.parametrize(
    ("settings", "key", "expected"),
    [
        (STYLE, "style", [0.2, 0.6, 1, 0]),
        (STYLE | {"stability": 0}, "stability", [0, 0, 0, 0]),
        ({"knob": "stability", "tiers": [0.9, 0.5, 0]}, "stability", [0.9, 0.5, 0, 1]),
        (V3 | {"knob": "stability", "tiers": [1, 0]}, "stability", [1, 0, 1]),
    ],
)
def test_numeric_tiers_set_voice_setting(server, settings, key, expected):
    synthesize_study(server, settings)
    assert [request["voice_settings"][key] for request in server.requests] == expected


@pytest.mark.parametrize(
    ("settings", "tags"),
    [
        ({}, ["[angry] "]),
        ({"tiers": "prompts"}, ["[slightly angry] ", "[moderately angry] ", "[very angry] "]),
        ({"tiers": ["a bit", "very"], "language": "zh"}, ["[a bit angry] ", "[very angry] "]),
        ({"tiers": ["annoyed", "furious"], "prompt": "[{degree}]"}, ["[annoyed] ", "[furious] "]),
        ({"knob": "stability", "tiers": [1, 0]}, ["[angry] ", "[angry] "]),
    ],
)
def test_audio_tag_precedes_text_except_for_neutral(server, settings, tags):
    synthesize_study(server, V3 | settings)
    assert [request["text"] for request in server.requests] == [f"{tag}Go. " for tag in [*tags, ""]]


@pytest.mark.parametrize(
    ("settings", "expected_model"),
    [
        ({"tiers": [0, 0.5, 1]}, "eleven_multilingual_v2"),
        ({"tiers": {"weak": 0, "strong": 1}, "knob": "style"}, "eleven_multilingual_v2"),
        ({"tiers": [1, 0], "knob": "stability"}, "eleven_flash_v2_5"),
        ({"tiers": "prompts"}, "eleven_v3"),
        ({"tiers": ["a bit", "very"]}, "eleven_v3"),
    ],
)
def test_default_model_has_the_knob(server, settings, expected_model):
    synthesize_study(server, settings)
    assert {request["model_id"] for request in server.requests} == {expected_model}


def test_paced_text_has_one_audio_tag(server):
    request = Request("Go now. Go.", "sad", prompt="sad")
    synthesize_pcm(server.open_system(**V3), request, split_tokens(request.text))
    assert server.requests[0]["text"] == "[sad] Go now. Go. "


@pytest.mark.parametrize(("share_seeds", "connection_count"), [(False, 4), (True, 2)])
def test_each_clip_has_its_seed(server, share_seeds, connection_count):
    url = server.address + MULTI_CONTEXT_PATH
    seeds = synthesize_study(server, STYLE | {"share_seeds": share_seeds, "url": url})
    assert [int(request["seed"]) for request in server.requests] == seeds
    assert len(server.connections) == connection_count


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"language": "zh"}, "zh"),
        (V3 | {"language": "en"}, "en"),
        ({"model": "eleven_multilingual_v2", "language": "zh"}, None),
        ({}, None),
    ],
)
def test_sends_language_if_it_is_set_and_model_takes_it(server, settings, expected):
    synthesize_pcm(server.open_vendor(**settings), Request(TEXT))
    assert server.requests[0].get("language_code") == expected


@pytest.mark.parametrize(
    ("settings", "word_counts"),
    [({}, [10, 10, 5]), ({"chunk_length_schedule": [100]}, [20, 5]), ({"auto_mode": True}, [25])],
)
def test_long_sentence_is_buffered_as_briefly_as_settings_allow(server, settings, word_counts):
    text = " ".join(["word"] * 25)
    synthesize_pcm(server.open_vendor(**settings), Request(text), split_tokens(text))
    assert [len(text.split()) for text in server.contexts[0].generations] == word_counts
    texts = [message["text"] for message in server.received]
    assert all(text.endswith(" ") for text in texts if text)  # An empty one ends the input.


@pytest.mark.parametrize(
    ("path", "model", "expected_path"),
    [
        ("", "eleven_flash_v2_5", "/v1/text-to-speech/a%2Fb/stream-input"),
        ("/gateway/v1/", "eleven_v4", "/gateway/v1/text-to-dialogue/stream-input"),
        (
            "/v1/text-to-speech/{voice_id}/multi-stream-input",
            "m",
            "/v1/text-to-speech/a%2Fb/multi-stream-input",
        ),
    ],
)
def test_resolves_base_url_and_full_endpoint(path, model, expected_path):
    assert resolve_endpoint(HOST + path, model, "a/b").url == HOST + expected_path


def test_uses_voice_and_parameters_of_url(server):
    path = f"/v1/text-to-speech/{VOICES[1]}/stream-input?enable_logging=false"
    engine = server.open_vendor(url=server.address + path)
    synthesize_pcm(engine, Request(TEXT))
    assert engine.settings.voice == server.requests[0]["voice"] == VOICES[1]
    assert server.requests[0]["enable_logging"] == "false"


@pytest.mark.parametrize(
    ("overrides", "remedy"),
    [
        ({}, "takes no emotion. Set model to eleven_v3"),
        (FLASH | {"tiers": [0, 0.5, 1]}, "eleven_flash_v2_5 ignores style"),
        (V3 | {"tiers": [0, 0.5, 1], "knob": "style"}, "eleven_v3 ignores style"),
        (V3 | {"style": 0.5}, "ignores style. Remove it"),
        (V3 | {"speed": 1.1}, "ignores speed"),
        (V3 | {"auto_mode": True}, "ignores auto_mode"),
        (V3 | {"knob": "stability", "tiers": "prompts"}, "needs tiers that are numbers"),
        (V3 | {"tiers": "prompts", "language": "zh"}, "not in English"),
        (V3 | {"tiers": ["[shouts]", "[yells]"]}, "would be read aloud"),
        (V3 | {"prompt": "loud"}, "every emotion would get the same prompt"),
        (FLASH | {"tiers": "prompts"}, "would read a prompt aloud"),
        ({"knob": "stability", "tiers": [0, 0.5, 1]}, r"Write \[1, 0.5, 0\]"),
        (STYLE | {"tiers": [1, 2, 3]}, "numbers from 0 to 1"),
        (STYLE | {"style": 0.3}, "Remove the key style"),
        (STYLE | {"auto_mode": True, "chunk_length_schedule": [50]}, "Remove one of them"),
        (STYLE | {"chunk_length_schedule": [10]}, "chunk_length_schedule"),
        ({"model": "eleven_flash_v2", "language": "zh"}, "supports only English"),
        (V3 | {"url": f"{HOST}/v1/text-to-speech/x/stream-input"}, "/v1/text-to-dialogue/"),
        (STYLE | {"url": f"{HOST}/v1/text-to-dialogue/stream-input"}, "/v1/text-to-speech/"),
        (STYLE | {"url": f"{HOST}/v1/text-to-speech/x/stream"}, "not a WebSocket endpoint"),
        (STYLE | {"url": f"{HOST}/v1/text-to-speech/x/stream-input", "voice": "y"}, "Remove voice"),
        (STYLE | {"url": f"{HOST}?output_format=mp3_44100_128"}, "which sample_rate sets"),
        (STYLE | {"url": f"{HOST}?xi-api-key=abc"}, "credential in url"),
        (STYLE | {"api_key": "sk_written_out"}, "api_key: env:NAME"),
    ],
)
def test_rejects_controls_that_would_be_ignored(overrides, remedy):
    with pytest.raises(UserError, match=remedy):
        fake_models.build_system_settings({"engine": "elevenlabs"} | overrides)


def test_english_model_is_timed_only_on_english():
    settings = timed.build_vendor_settings({"engine": "elevenlabs", "model": "eleven_flash_v2"})
    assert ElevenLabsEngine.get_supported_languages(settings) == ("en",)


def test_caveat_says_that_style_selects_no_emotion():
    settings = fake_models.build_system_settings({"engine": "elevenlabs"} | STYLE)
    assert "takes no emotion: style changes" in ElevenLabsEngine.get_caveat(settings)


@pytest.fixture
def sdk():
    reason = "needs ElevenLabs' SDK, which checks our server: pip install elevenlabs"
    return pytest.importorskip("elevenlabs", reason=reason)


@pytest.fixture
def tls_server(monkeypatch, tmp_path):
    """A server with a trusted certificate, since the SDK connects only by wss://."""
    authority = pytest.importorskip("trustme").CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    tls_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls_context)
    get_tls_context.cache_clear()
    with serve_engine("elevenlabs", monkeypatch, tls_context) as server:
        yield server
    get_tls_context.cache_clear()


@pytest.mark.slow
def test_official_sdk_and_engine_get_same_audio(sdk, tls_server):
    text_chunks = ["It is a long sentence, ", "which exceeds the first chunk length. ", TEXT]
    text = "".join(text_chunks)
    client = sdk.ElevenLabs(api_key=API_KEY, base_url=tls_server.address.replace("wss:", "https:"))
    audio_chunks = client.text_to_speech.convert_realtime(
        VOICES[0],
        text=iter(text_chunks),
        model_id="eleven_multilingual_v2",
        output_format="pcm_16000",
        voice_settings=sdk.VoiceSettings(stability=0.5, similarity_boost=0.75, style=0.6, speed=1),
    )
    assert b"".join(audio_chunks) == encode_text_as_pcm(text)
    for path in ("", MULTI_CONTEXT_PATH):
        engine = tls_server.open_system(url=tls_server.address + path, **STYLE)
        pcm = synthesize_pcm(engine, Request(text, "angry", 0.6), text_chunks)
        assert pcm == encode_text_as_pcm(text)
        assert tls_server.requests[0].items() <= tls_server.requests[-1].items()
    sdk_path, default_path, other_path = (
        connection.request.path.split("?")[0] for connection in tls_server.connections
    )
    assert sdk_path == default_path != other_path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "request_types", "response_types"),
    [
        (
            "speech/{voice}/stream-input",
            "InitializeConnection SendText CloseConnection",
            "AudioOutput FinalOutput",
        ),
        (
            "speech/{voice}/multi-stream-input",
            "InitializeConnectionMulti SendTextMulti CloseContext",
            "AudioOutputMulti FinalOutputMulti",
        ),
        ("dialogue/stream-input", "*ClientMessage", "*AudioChunk *FinalAudioForTurn *Final"),
        (
            "dialogue/multi-stream-input",
            "*ClientMessageMulti",
            "*AudioChunkMulti *FinalAudioForTurnMulti *FinalMulti",
        ),
    ],
)
def test_messages_have_types_of_official_sdk(sdk, server, path, request_types, response_types):
    def get_types(names):
        return [
            getattr(sdk, name.replace("*", "TextToDialogueWebsocket")) for name in names.split()
        ]

    settings = V3 if "dialogue" in path else STYLE
    engine = server.open_system(url=f"{server.address}/v1/text-to-{path}", **settings)
    request = Request(TEXT, "angry", None if "dialogue" in path else 0.6, "angry")
    synthesize_pcm(engine, request)
    synthesize_pcm(engine, request, split_tokens(TEXT))
    server.fault = "rate limit"
    with pytest.raises(ClipError):
        synthesize_pcm(engine, request)
    for message in server.received:
        validate_sdk_message(message, get_types(request_types))
    expected_types = get_types(f"{response_types} *Error")
    sent_types = {type(validate_sdk_message(message, expected_types)) for message in server.sent}
    assert sent_types == set(expected_types)
