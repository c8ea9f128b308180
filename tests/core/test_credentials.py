"""Which values count as credentials, and their masking in messages and published settings."""

import pytest

from ttsgauge.core.credentials import (
    get_non_secret_environment,
    get_public_config,
    mask_free_form_values,
    mask_settings,
    redact_secrets,
)

KEY = "Hc5Mz2Pk9Fa6Ry3Ld8Ni"


@pytest.mark.parametrize(
    ("settings", "value", "expected"),
    [
        ({"options": {"gain": "env:X"}}, "0.5", {"env:X": "0.5"}),
        ({"options": {"a": {"b": "env:X"}}}, "exp/checkpoint5000", {"env:X": "exp/checkpoint5000"}),
        ({"options": {"voice_id": "env:X"}}, KEY, {"env:X": KEY}),
        ({"options": {"key": "env:X"}}, "C", {"env:X": "C"}),
        ({"command": "./tts --style=env:X"}, "calm-and-slow", {"env:X": "calm-and-slow"}),
        (
            {"env": {"A": "env:X", "MAX_TOKENS": 1}},
            "large-v3",
            {"A": "large-v3", "MAX_TOKENS": "1"},
        ),
        ({"env": {"USE_AUTH_TOKEN": True}}, "", {"USE_AUTH_TOKEN": "true"}),
        ({"options": {"api_key": "env:X"}}, "short", {}),
        ({"options": {"whatever": "env:X"}}, KEY, {"env:X": KEY}),
        ({"command": "./tts -k env:X"}, KEY, {"env:X": KEY}),
        ({"env": {"EXPERIMENT": "env:X"}}, "3f9a2c71d0b4e8", {"EXPERIMENT": "3f9a2c71d0b4e8"}),
        ({"env": {"REF_KEY": "env:X"}}, "a1", {"REF_KEY": "a1"}),
        ({"options": {"whatever": "env:X"}}, f"sk-{KEY}", {}),
        ({"options": {"token": "env:X"}}, KEY, {}),
        ({"command": "./tts -H 'Authorization: Bearer env:X'"}, "rotated-phrase", {}),
        ({"env": {"ACME_TOKEN": "env:X"}}, "rotated_phrase", {}),
        ({"env": {"DATABASE": "env:X"}}, "redis://me:rotated-phrase@localhost", {}),
    ],
)
def test_non_secret_environment_omits_credentials(monkeypatch, settings, value, expected):
    monkeypatch.setenv("X", value)
    assert get_non_secret_environment(settings) == expected


def test_generated_value_is_both_hashed_and_masked(monkeypatch):
    monkeypatch.setenv("LORA", value := "77b1e05c9a3d21")
    assert get_non_secret_environment({"options": {"lora": "env:LORA"}}) == {"env:LORA": value}
    assert redact_secrets(f"no {value}") == "no ***"


def test_model_parameters_are_not_masked():
    options = {"voice": "en_US-lessac", "checkpoint": "FunAudioLLM/CosyVoice2-0.5B"}
    reason = "no en_US-lessac in FunAudioLLM/CosyVoice2-0.5B"
    assert mask_free_form_values(reason, {"options": options}) == reason


def test_public_config_hides_free_form_settings():
    free_form_settings = {
        "command": "./tts -k x",
        "options": {"sk": "x"},
        "env": {"A": "x"},
        "tiers": [1, 2],
    }
    vendor = {"url": "http://localhost/tts?k=x", "extra_body": {"k": "x"}, "additions": {}}
    public_config = get_public_config(
        {"systems": {"a": free_form_settings}, "latency": {"vendors": {"b": vendor}}}
    )
    hidden_settings = dict.fromkeys(("command", "options", "env"), "(not shown)")
    assert public_config["systems"] == {"a": hidden_settings | {"tiers": [1, 2]}}
    assert public_config["latency"]["vendors"]["b"] == vendor | {
        "url": "http://localhost/tts?(not shown)",
        "extra_body": "(not shown)",
    }
    assert free_form_settings["command"] == "./tts -k x"


@pytest.mark.parametrize(
    "settings",
    [
        {"options": {"api_key": "hunter2"}},
        {"options": {"headers": {"Authorization": "Bearer hunter2"}}},
        {"options": {"url": "http://me:hunter2@localhost/tts"}},
        {"command": "tts --api-key hunter2 {output}"},
        {"command": "env HF_TOKEN=hunter2 tts {output}"},
        {"command": "curl -H 'Authorization: Bearer hunter2' 'localhost/?key=hunter2&a=1'"},
        {"command": ["tts", "--token", "hunter2"]},
    ],
)
def test_mask_settings_hides_credentials(settings):
    assert "hunter2" not in str(mask_settings(settings))


def test_mask_settings_preserves_non_secret_values():
    settings = {"command": "tts --max-tokens 50 --tokenizer t.json", "options": {"max_tokens": 5}}
    assert mask_settings(settings) == settings
