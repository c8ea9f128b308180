"""Test the conversion of X-Talk's TTS configs to engine settings."""

import json
from pathlib import Path

import pytest
import soundfile

from tests.fakes.models import indextts2_http, xtalk
from tests.support.dialogue import (
    create_test_set_from_templates,
    load_suite,
    make_tone_audio,
    read_test_set,
    write_files,
)
from ttsgauge.core.errors import UserError
from ttsgauge.dialogue.cases.voice import read_voice_config


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"type": "pipr"}, "the nearest is 'piper'.*lacks xtalk"),
        ({"type": "piper", "voice": "x"}, "must be in the object params"),
        ({"type": "piper", "params": {"voise": "x"}}, r"params\.voise: .*Did you mean 'voice'"),
        ({"type": "piper", "params": {"voice": "en_US-john-medium"}}, "line 1 is Chinese"),
        ({"tts": {"type": "IndexTTS", "params": {"hots": "x"}}}, r"tts\.params\.hots: .*'host'"),
        ({"type": "IndexTTS"}, "IndexTTS requires params.voices"),
        ({"concurrency": 1}, "key 'type' is missing"),
    ],
)
def test_rejects_invalid_voice_config(config, message):
    with pytest.raises(UserError, match=message):
        create_test_set_from_templates({"tts_config.json": config, "a/timestamp.txt": "0:你好"})


def test_selects_piper_voice_by_language():
    files = {"t/tts_config.json": {"tts": "piper"}, "t/a/timestamp.txt": "0:你好\n1:Hello"}
    voices = load_suite(files, templates="t").voices
    assert {language: voice.settings.voice[:2] for language, voice in voices.items()} == {
        "en": "en",
        "zh": "zh",
    }


@pytest.mark.parametrize(
    ("tts_type", "params", "url", "version"),
    [
        ("IndexTTS", {}, "http://localhost:11996", "1.5"),
        ("IndexTTS", {"host": "h"}, "http://h:11996", "1.5"),
        ("IndexTTS", {"host": "h", "model": "2"}, "http://h:6006", "2"),
        ("IndexTTS", {"base_url": "b:1/tts_url/", "host": "h", "port": 2}, "http://b:1", "1.5"),
        ("IndexTTS2", {}, "http://localhost:6006", "2"),
        ("IndexTTS2", {"host": "h", "port": 7}, "http://h:7", "2"),
    ],
)
def test_converts_both_indextts_param_formats(tts_type, params, url, version):
    voices = [{"name": "man", "path": "man"}, {"name": "woman", "path": "/served/woman.wav"}]
    config = {
        "type": tts_type,
        "params": params | {"voices_map" if version == "2" else "voices": voices},
    }
    write_files(Path(), {"c.json": config, "man/a.wav": b"", "man/man.wav": b""})
    engine_settings = read_voice_config(Path("c.json"), None).settings
    assert (engine_settings["url"], engine_settings["version"]) == (f"{url}/tts_url", version)
    expected_voices = ["man/man.wav"] if version == "2" else ["man/man.wav", "/served/woman.wav"]
    assert engine_settings["voices"] == expected_voices


@pytest.mark.slow
def test_indextts_request_matches_xtalk_and_clip_is_resampled():
    voice_path = str(write_files(Path.cwd(), {"v.wav": make_tone_audio(1)}) / "v.wav")
    with indextts2_http.serve_indextts() as server:
        params = {"base_url": server.url, "voices": [{"name": "v", "path": voice_path}]}

        def make_config_files(**extra_params):
            return {"tts_config.json": {"type": "IndexTTS", "params": params | extra_params}}

        create_test_set_from_templates(
            make_config_files(model="2", sample_rate=16000) | {"a/timestamp.txt": "0:你好"}
        )
        with pytest.raises(UserError, match="runs IndexTTS 2, but was asked as version 1"):
            create_test_set_from_templates(make_config_files())
    emotion_defaults = {"emo_control_method": 0, "emo_vec": [0] * 8, "emo_text": None}
    assert server.received == [
        {"text": "你好", "spk_audio_path": voice_path} | emotion_defaults,
        {"text": "你好", "audio_paths": [voice_path]},
    ]
    clip_info, response_path = soundfile.info("set/a/audio_000.wav"), Path("served.wav")
    response_path.write_bytes(indextts2_http.build_wav())
    assert clip_info.samplerate == 16000
    assert clip_info.duration == soundfile.info(response_path).duration


@pytest.mark.slow
def test_other_types_use_installed_xtalk():
    xtalk.install_fake(Path())
    tts_config = {
        "type": "ToneTTS",
        "params": {"api_key": "key-of-the-voice", "sample_rate": 24000},
    }
    create_test_set_from_templates(
        {"server.json": {"tts": tts_config, "concurrency": 2}, "a/timestamp.txt": "0:Ten chars."}
    )
    clip_info = soundfile.info("set/a/audio_000.wav")
    assert (clip_info.samplerate, clip_info.duration) == (24000, 1)
    assert json.loads(read_test_set()["test_config.json"]) == {"concurrency": 2}
    assert not any(b"key-of-the-voice" in content for content in read_test_set().values())
