"""The Chatterbox engine, against a fake checkout."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.fakes.models import (
    build_system_settings,
    chatterbox,
    open_system_engine,
    read_recorded_calls,
    write_reference,
)
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.engines.base import Request


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return chatterbox.install_fake(tmp_path_factory.mktemp("chatterbox"))


@pytest.fixture(scope="module")
def engine(settings):
    with open_system_engine(settings | {"cfg_weight": 0.3, "temperature": 0.6}) as engine:
        yield engine


def test_defaults_to_english_group_a_with_three_tiers():
    defaults = build_system_settings({"engine": "chatterbox"})
    assert (defaults.group, defaults.language, defaults.tiers) == ("A", "en", [0.25, 0.5, 1])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tiers": [0.1, 0.5, 0.9]}, "from 0.25 to 2"),
        ({"extra_knobs": [2.5]}, "from 0.25 to 2"),
        ({"tiers": "prompts"}, "from 0.25 to 2"),
        ({"prompt": "very {emotion}"}, "Remove prompt"),
        ({"language": "zh"}, "only English"),
        ({"cfg_weight": 0}, "cfg_weight"),
    ],
)
def test_rejects_unsupported_settings(overrides, message):
    with pytest.raises(UserError, match=message):
        build_system_settings({"engine": "chatterbox"} | overrides)


@pytest.mark.slow
def test_passes_the_reference_and_knob_of_each_request(engine, settings, tmp_path):
    angry_reference, sad_reference = (
        write_reference(tmp_path, "angry"),
        write_reference(tmp_path, "sad"),
    )
    list(engine.stream_audio(Request("One.", "angry", 1.0, emotion_clip=angry_reference)))
    list(engine.stream_audio(Request("Two.", "sad", 0.25, emotion_clip=sad_reference)))
    assert read_recorded_calls(Path(settings["checkout"], "src"), "generate")[-2:] == [
        {
            "text": "One.",
            "reference": angry_reference.file,
            "exaggeration": 1.0,
            "sampling": [0.3, 0.6],
        },
        {
            "text": "Two.",
            "reference": sad_reference.file,
            "exaggeration": 0.25,
            "sampling": [0.3, 0.6],
        },
    ]


@pytest.mark.slow
def test_does_not_reuse_the_previous_reference(engine, tmp_path):
    reference = write_reference(tmp_path, "angry")
    list(engine.stream_audio(Request("One.", "angry", 0.5, emotion_clip=reference)))
    with pytest.raises(ClipError, match="needs a reference clip"):
        list(engine.stream_audio(Request("Two.", "sad", 0.5)))


@pytest.mark.slow
def test_seed_determines_the_audio(engine, tmp_path):
    request = Request("Hello.", "sad", emotion_clip=write_reference(tmp_path, "sad"))
    [first_audio], [other_seed_audio], [repeated_audio] = (
        list(engine.stream_audio(replace(request, seed=seed))) for seed in (1, 2, 1)
    )
    assert (first_audio.rate, first_audio.samples.shape) == (24000, (12000,))
    assert np.array_equal(first_audio.samples, repeated_audio.samples)
    assert not np.array_equal(first_audio.samples, other_seed_audio.samples)


@pytest.mark.slow
def test_rejects_incomplete_decoder_weights(tmp_path):
    settings = chatterbox.install_fake(tmp_path)
    Path(settings["weights"], "s3gen.safetensors").write_text("flow.weight")
    with pytest.raises(
        EngineUnavailableError, match=r"weights .*no weights for flow\.bias \(1 in total\)"
    ):
        open_system_engine(settings)


@pytest.mark.slow
def test_watermarker_import_error_includes_the_remedy(tmp_path):
    settings = chatterbox.install_fake(tmp_path)
    Path(settings["checkout"], "src", "no_pkg_resources").touch()
    with pytest.raises(EngineUnavailableError, match="setuptools<81"):
        open_system_engine(settings)
