"""The VALL-E X engine, against a fake checkout."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.fakes.models import (
    build_system_settings,
    open_system_engine,
    read_recorded_calls,
    vallex,
    write_reference,
)
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.knobs import list_knob_points


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return vallex.install_fake(tmp_path_factory.mktemp("vallex"))


@pytest.fixture(scope="module")
def engine(settings):
    with open_system_engine(settings) as engine:
        yield engine


def test_defaults_to_group_b_with_one_tier():
    defaults = build_system_settings({"engine": "vallex", "language": "zh"})
    assert defaults.group == "B"
    assert [knob for _, knob in list_knob_points(defaults)] == [None]


@pytest.mark.parametrize(
    ("key", "value"),
    [("tiers", [0.1, 0.5, 0.9]), ("tiers", "prompts"), ("prompt", "very {emotion}")],
)
def test_rejects_tiers_and_prompt(key, value):
    with pytest.raises(UserError, match=f"Remove {key}"):
        build_system_settings({"engine": "vallex", key: value})


@pytest.mark.slow
@pytest.mark.usefixtures("engine")
def test_loads_all_weights_from_the_configured_files(settings):
    [call] = read_recorded_calls(settings["checkout"], "preload_models")
    expected = ["model.pt", "codec.th", "vocos/config.yaml", "vocos/pytorch_model.bin"]
    assert call["contents"] == expected


@pytest.mark.slow
def test_enrolls_each_reference_in_the_language_of_its_request(engine, settings, tmp_path):
    angry_reference = write_reference(tmp_path, "angry", text="Get\nout!")
    sad_reference = write_reference(tmp_path, "sad", text="十二月三十一日。")
    list(engine.stream_audio(Request("Two\nlines.", "angry", emotion_clip=angry_reference)))
    list(engine.stream_audio(Request("你好。", "sad", language="zh", emotion_clip=sad_reference)))
    assert read_recorded_calls(settings["checkout"], "generate_audio")[-2:] == [
        {
            "text": "Two lines.",
            "language": "en",
            "enrolled": [angry_reference.file, "Get out!", "en"],
        },
        {
            "text": "你好。",
            "language": "zh",
            "enrolled": [sad_reference.file, sad_reference.text, "zh"],
        },
    ]
    checkout_entries = {path.name for path in Path(settings["checkout"]).iterdir()}
    assert not {"whisper", "customs", "checkpoints"} & checkout_entries


@pytest.mark.slow
def test_seed_determines_the_audio(engine, tmp_path):
    request = Request("Hello.", "sad", emotion_clip=write_reference(tmp_path, "sad"))
    [first_audio], [other_seed_audio], [repeated_audio] = (
        list(engine.stream_audio(replace(request, seed=seed))) for seed in (1, 2, 1)
    )
    assert first_audio.rate == 24000
    assert np.array_equal(first_audio.samples, repeated_audio.samples)
    assert not np.array_equal(first_audio.samples, other_seed_audio.samples)


@pytest.mark.slow
def test_missing_reference_or_transcript_raises_clip_error(engine, tmp_path):
    for reference in (None, write_reference(tmp_path, "sad", text=" ")):
        with pytest.raises(ClipError, match="needs a reference clip and its transcript"):
            list(engine.stream_audio(Request("Hello.", "sad", emotion_clip=reference)))


@pytest.mark.slow
def test_respects_torch_force_weights_only_load(settings, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_WEIGHTS_ONLY_LOAD", "1")
    with pytest.raises(EngineUnavailableError, match="Weights only load failed"):
        open_system_engine(settings)


@pytest.mark.slow
def test_load_error_names_the_corrupt_checkpoint(tmp_path):
    settings = vallex.install_fake(tmp_path)
    Path(settings["weights"]).write_text("corrupt")
    with pytest.raises(EngineUnavailableError, match=r"model\.pt.*download it again"):
        open_system_engine(settings)
