"""The CosyVoice3 engine, against a fake checkout."""

import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.fakes.models import (
    build_system_settings,
    cosyvoice3,
    open_system_engine,
    read_recorded_calls,
    write_reference,
)
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.engines.base import Reference, Request
from ttsgauge.engines.models.cosyvoice3 import CosyVoice3Engine
from ttsgauge.intensity.plan import plan_clips

SENTENCE = {"sentence": "1", "text": "你好。", "speaker": "", "emotion": ""}


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    return write_reference(tmp_path_factory.mktemp("voice"), "neutral")


@pytest.fixture(scope="module")
def settings(tmp_path_factory, voice):
    paths = cosyvoice3.install_fake(tmp_path_factory.mktemp("cosyvoice3"))
    return paths | {"timeout": 20, "references": {"neutral": voice.file}}


@pytest.fixture(scope="module")
def engine(settings):
    with open_system_engine(settings) as engine:
        yield engine


@pytest.fixture(scope="module")
def streaming_engine(settings, tmp_path_factory):
    wetext = cosyvoice3.install_wetext(tmp_path_factory.mktemp("wetext"))
    with open_system_engine(settings | {"stream": True, "wetext": wetext}) as engine:
        yield engine


def measure_chunk_seconds(engine, text, voice, **request_fields):
    chunks = engine.stream_audio(Request(text, language="zh", voice=voice, **request_fields))
    return [len(chunk.samples) / 24000 for chunk in chunks]


def plan_prompts(**overrides):
    settings = build_system_settings({"engine": "cosyvoice3"} | overrides)
    return [request.prompt for _, request in plan_clips("s", settings, [SENTENCE], 0)]


@pytest.mark.parametrize("version", ["4.53.0", "4.53.0.dev0", "4.100.1", "5.0.0rc1"])
def test_rejects_transformers_from_4_53(tmp_path, version):
    settings = build_system_settings(cosyvoice3.install_fake(tmp_path) | {"python": sys.executable})
    cosyvoice3.set_transformers_version(Path(settings.checkout), version)
    [problem] = CosyVoice3Engine.get_environment(settings).find_missing_requirements()
    assert f"has transformers {version}, and from 4.53 on CosyVoice3 ignores its text" in problem
    assert "-m pip install transformers==4.51.3" in problem
    with pytest.raises(EngineUnavailableError, match="ignores its text"):
        CosyVoice3Engine(settings, None)


@pytest.mark.slow
def test_accepts_the_last_supported_and_the_pinned_transformers(tmp_path):
    settings = build_system_settings(cosyvoice3.install_fake(tmp_path))
    cosyvoice3.set_transformers_version(Path(settings.checkout), "4.52.4")
    environment = CosyVoice3Engine.get_environment(settings)
    assert not list(environment.find_missing_requirements())
    [limit] = environment.version_limits
    assert f"- transformers=={limit.pinned_version}\n" in environment.pinned_file.read_text()
    # The version is in the cache key, so clips from a rejected release are never reused.
    assert CosyVoice3Engine.get_versions(settings)["transformers"] == "4.52.4"


def test_reports_a_missing_submodule(tmp_path):
    settings = build_system_settings(cosyvoice3.install_fake(tmp_path))
    Path(settings.checkout, "third_party/Matcha-TTS/matcha/__init__.py").unlink()
    [problem] = CosyVoice3Engine.find_missing_requirements(settings)
    assert "lacks third_party/Matcha-TTS/matcha/**/*.py" in problem
    assert "`ttsgauge setup` gets it" in problem


def test_default_prompts_follow_the_upstream_instructions():
    assert plan_prompts(emotions=["happy"]) == [
        "请有点开心地说一句话。",
        "请比较开心地说一句话。",
        "请非常开心地说一句话。",
    ]
    english_prompts = plan_prompts(emotions=["surprise"], language="en")
    assert english_prompts[0] == "Please say a sentence in a slightly surprised voice."


@pytest.mark.slow
def test_passes_the_wrapped_instruction_and_the_voice(settings, engine, voice):
    prompt = "请非常生气地说一句话。"
    durations = measure_chunk_seconds(engine, "你好。再见。", voice, emotion="angry", prompt=prompt)
    assert durations == [1, 1]
    assert read_recorded_calls(settings["checkout"], "instruct2")[-1] == {
        "text": "你好。再见。",
        "instruction": "You are a helpful assistant. 请非常生气地说一句话。<|endofprompt|>",
        "voice": voice.file,
    }


@pytest.mark.slow
def test_neutral_request_has_an_empty_instruction(settings, engine, voice):
    measure_chunk_seconds(engine, "你好。", voice)
    instruction = read_recorded_calls(settings["checkout"], "instruct2")[-1]["instruction"]
    assert instruction == "You are a helpful assistant.<|endofprompt|>"


@pytest.mark.slow
def test_rejects_an_emotional_request_without_a_prompt(engine, voice):
    with pytest.raises(ClipError, match="prompt, which is empty"):
        measure_chunk_seconds(engine, "你好。", voice, emotion="angry")


@pytest.mark.slow
@pytest.mark.parametrize("fixture_name", ["engine", "streaming_engine"])
@pytest.mark.parametrize("text", ["坏了。", "说到一半坏了。"])
def test_token_thread_error_fails_only_its_clip(request, fixture_name, text, voice):
    engine = request.getfixturevalue(fixture_name)
    with pytest.raises(ClipError, match="no token for that"):
        next(engine.stream_audio(Request(text, voice=voice)))
    assert measure_chunk_seconds(engine, "你好。", voice)


@pytest.mark.slow
def test_resets_the_hop_length_for_each_streamed_clip(streaming_engine, voice):
    for _ in range(2):
        assert measure_chunk_seconds(streaming_engine, "你好。", voice) == [1, 2]


@pytest.mark.slow
def test_digits_require_wetext(engine, streaming_engine, voice):
    with pytest.raises(ClipError, match="set wetext"):
        measure_chunk_seconds(engine, "有3个。", voice)
    assert measure_chunk_seconds(streaming_engine, "有3个。", voice)


@pytest.mark.slow
def test_corrupt_wetext_rules_fail_the_load(settings, tmp_path):
    wetext = cosyvoice3.install_wetext(tmp_path)
    (tmp_path / "zh/tn/tagger.fst").write_text("corrupt")
    with pytest.raises(EngineUnavailableError, match="wetext could not read its rules"):
        open_system_engine(settings | {"wetext": wetext})


@pytest.mark.slow
def test_rejects_a_narrowband_reference(engine, tmp_path):
    soundfile.write(tmp_path / "phone.wav", np.zeros(8000), 8000)
    with pytest.raises(ClipError, match=r"phone\.wav is at 8000 Hz"):
        measure_chunk_seconds(engine, "你好。", Reference(str(tmp_path / "phone.wav"), "", ()))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tiers": [0.1, 0.5, 0.9]}, "no numeric knob"),
        ({"prompt": "请{degree}生气地说。"}, "same prompt"),
        ({"prompt": "{degree}{emotion}<|endofprompt|>"}, "only the instruction"),
        ({"emotions": ["contempt"]}, "has no 'contempt'"),
    ],
)
def test_rejects_settings_that_give_an_invalid_instruction(overrides, message):
    with pytest.raises(UserError, match=message):
        build_system_settings({"engine": "cosyvoice3"} | overrides)


def test_prompt_needs_no_placeholder_for_a_single_emotion():
    prompts = plan_prompts(emotions=["contempt"], prompt="请{degree}轻蔑地说一句话。")
    assert prompts[0] == "请有点轻蔑地说一句话。"
