"""The openai engine's numeric knob and emotion fields, as the strict fake server receives them."""

import re

import pytest

from tests.fakes.models import build_system_settings
from tests.fakes.servers.openai import serve_openai
from tests.support.engines import synthesize_rows
from ttsgauge.core.errors import UserError
from ttsgauge.engines.cache_key import SynthesisCacheKey
from ttsgauge.engines.registry import get_engine_class

BASE_BODY = {"response_format": "wav", "stream_format": "audio", "input": "One.", "model": "m"}
FIELD_TYPES = {"emotion": str, "vector": list, "style": dict}
SETTINGS = {"engine": "openai", "model": "m", "emotions": ["angry", "sad"], "tiers": [0.0, 1.5]}
URL = {"url": "http://127.0.0.1:1/v1/audio/speech"}  # for settings that send no request


@pytest.mark.parametrize(
    ("settings", "expected_fields"),
    [
        (
            {"knob": "speed", "emotions": ["angry"], "tiers": [0.5, 1.5]},
            [{"speed": 0.5, "instructions": "angry"}, {"speed": 1.5, "instructions": "angry"}, {}],
        ),
        (
            {"knob": "extra_body.style.alpha", "emotion_field": "emotion", "emotions": ["sad"]}
            | {"extra_body": {"style": {"top_k": 5}}},
            [
                {"emotion": "sad", "style": {"top_k": 5, "alpha": 0.0}},
                {"emotion": "sad", "style": {"top_k": 5, "alpha": 1.5}},
                {"emotion": "neutral", "style": {"top_k": 5}},
            ],
        ),
        (
            {"knob": "vector.{emotion}", "emotion_values": {"生气": 2, "Sad": 0}}
            | {"extra_body": {"vector": [0, 0, 0]}, "tiers": [0.5, 1.5]},
            [
                {"vector": vector}
                for vector in ([0, 0, 0.5], [0, 0, 1.5], [0.5, 0, 0], [1.5, 0, 0], [0, 0, 0])
            ],
        ),
        (
            {"knob": "style.{emotion}", "emotions": ["sad"], "prompt": "Be {emotion}."},
            [
                {"style": {"sad": 0.0}, "instructions": "Be sad."},
                {"style": {"sad": 1.5}, "instructions": "Be sad."},
                {},
            ],
        ),
        (
            {"emotion_field": "voice", "emotion_values": {"sad": "blue"}, "voice": "plain"}
            | {"emotions": ["sad"], "tiers": ["a bit", "very"]},
            [
                {"voice": "blue", "instructions": "a bit sad"},
                {"voice": "blue", "instructions": "very sad"},
                {"voice": "plain"},
            ],
        ),
    ],
)
def test_sends_knob_and_emotion_in_their_fields(tmp_path, monkeypatch, settings, expected_fields):
    monkeypatch.chdir(tmp_path)
    with serve_openai(extra_field_types=FIELD_TYPES) as server:
        synthesize_rows(build_system_settings(SETTINGS | {"url": server.url} | settings), ["One."])
    assert len(server.received) == len(expected_fields)
    for fields in expected_fields:
        assert BASE_BODY | fields in server.received


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "would reach no field"),
        ({"extra_body": {"speed": "{knob}"}}, "Name the field, as in knob: speed"),
        ({"emotion_field": "emotion"}, "would reach no field"),
        ({"knob": "speed", "tiers": "prompts"}, "needs tiers that are numbers"),
        ({"knob": "input"}, "ttsgauge sets input itself"),
        ({"knob": "voice.0"}, "ttsgauge sets voice itself"),
        ({"knob": "style", "emotion_field": "extra_body.style.name"}, "overlap"),
        ({"knob": "vector.1"}, "the list 'vector', which is not set"),
        ({"knob": "vector[1]"}, "has a bracket"),
        ({"knob": "vector.2", "extra_body": {"vector": [0, 0]}}, "'vector' has no '2'"),
        ({"knob": "vector.{emotion}", "extra_body": {"vector": [0]}}, "'vector' has no 'angry'"),
        ({"knob": "v.{emotion}", "emotion_values": {"angry": "a"}}, "a different value for each"),
        ({"knob": "v.{emotion}", "emotion_values": {"angry": "a", "sad": "a"}}, "different value"),
        ({"knob": "speed", "emotion_values": {"angry": 1}}, "emotion_values would reach no field"),
        ({"knob": "speed", "extra_body": {"mood": "Angry"}}, "its field, mood, in emotion_field"),
    ],
)
def test_rejects_fields_that_would_not_carry_the_request(settings, message):
    with pytest.raises((UserError, ValueError), match=re.escape(message)):
        build_system_settings(SETTINGS | URL | settings)


def test_key_changes_with_each_setting_that_changes_the_body():
    variants = [
        {"knob": "speed"},
        {"knob": "alpha"},
        {"knob": "alpha", "emotion_field": "emotion"},
        {"knob": "alpha", "emotion_field": "emotion", "prompt": "{emotion}"},
        {"knob": "alpha", "emotion_field": "emotion", "emotion_values": {"angry": 1, "sad": 2}},
    ]
    digests = {
        SynthesisCacheKey(build_system_settings(SETTINGS | URL | variant), None).digest
        for variant in variants
    }
    assert len(digests) == len(variants)


def test_caveat_says_that_a_model_without_instructions_gets_no_emotion():
    settings = build_system_settings(SETTINGS | URL | {"model": "kokoro", "knob": "speed"})
    caveat = get_engine_class("openai").get_caveat(settings)
    assert caveat.startswith("The knob was sent as speed, which a server may ignore")
    assert caveat.endswith("every emotion got the same request.")
