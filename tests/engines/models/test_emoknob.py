"""The EmoKnob engine, against a fake checkout."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.fakes.models import (
    build_system_settings,
    emoknob,
    open_system_engine,
    read_recorded_calls,
)
from tests.fakes.models.checkpoints import write_checkpoint
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.engines.base import Reference, Request
from ttsgauge.engines.models.emoknob import EmoKnobEngine


def write_embedded_reference(directory, name, joined_embedding, *clip_embeddings):
    """Write a reference whose files have the given embeddings in the fake, up to scale."""
    paths = []
    for index, embedding in enumerate((joined_embedding, *clip_embeddings)):
        paths.append(str(directory / f"{name}_{index}.wav"))
        soundfile.write(paths[-1], np.pad(np.array(embedding, float), (0, 256)), 16000, "FLOAT")
    return Reference(paths[0], "", tuple(paths[1:]))


def read_last_call(settings, call_name):
    return read_recorded_calls(Path(settings["checkout"], emoknob.METAVOICE_DIRECTORY), call_name)[
        -1
    ]


def capture_embedding(engine, settings, request):
    """Synthesize `request`, and return the first five values of the embedding of both stages."""
    list(engine.stream_audio(request))
    embedding = read_last_call(settings, "first_stage")["embedding"]
    assert read_last_call(settings, "second_stage")["embedding"] == embedding
    return pytest.approx(embedding[:5], abs=1e-3)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return emoknob.install_fake(tmp_path_factory.mktemp("emoknob")) | {"pairs": 2}


@pytest.fixture(scope="module")
def engine(settings):
    with open_system_engine(settings) as engine:
        yield engine


@pytest.fixture
def happy_request(tmp_path):
    # The first pair differs by 1.2 along axis 1, the second by 2 along axis 2. The third is unused.
    voice = write_embedded_reference(tmp_path, "voice", [1], [4, -3], [0, 0, -1], [1])
    happy_reference = write_embedded_reference(
        tmp_path, "happy", [0, 1], [4, 3], [0, 0, 1], [0, 0, 0, 1]
    )
    return Request("We won.", "happy", 0.5, seed=3, voice=voice, emotion_clip=happy_reference)


@pytest.mark.slow
def test_weights_pairs_equally_and_scales_the_direction_by_the_knob(
    engine, settings, happy_request
):
    for knob in (0, 0.2, 0.5):
        offset, request = knob / 2**0.5, replace(happy_request, knob=knob)
        assert capture_embedding(engine, settings, request) == [1, offset, offset, 0, 0]


@pytest.mark.slow
def test_neutral_request_uses_the_current_content_of_the_voice_file(engine, settings, tmp_path):
    for embedding in ([1, 0, 0, 0, 0], [0.6, 0.8, 0, 0, 0]):
        request = Request("Hello.", voice=write_embedded_reference(tmp_path, "voice", embedding))
        assert capture_embedding(engine, settings, request) == embedding


@pytest.mark.slow
def test_shipped_directions_are_selected_by_emotion_without_a_clip(tmp_path, happy_request):
    settings = emoknob.install_fake(tmp_path) | {"directions": "shipped", "compile": False}
    requirements = EmoKnobEngine.get_reference_requirements(build_system_settings(settings))
    assert (requirements.voice, requirements.emotion_clip, requirements.min_seconds) == (
        True,
        False,
        30,
    )
    request = replace(happy_request, emotion_clip=None)
    sad_request = replace(request, emotion="sad")
    with open_system_engine(settings) as engine:
        assert capture_embedding(engine, settings, request) == [1, 0, 0.5, 0, 0]
        assert capture_embedding(engine, settings, sad_request) == [1, 0, 0, 0.5, 0]
    assert read_last_call(settings, "build_model") == {"compile": False, "compile_prefill": False}


@pytest.mark.slow
def test_output_is_enhanced_and_seeded_and_leaves_no_file(engine, settings, happy_request):
    [first_audio], [other_seed_audio], [repeated_audio] = (
        list(engine.stream_audio(replace(happy_request, seed=seed))) for seed in (1, 2, 1)
    )
    assert first_audio.rate == 48000
    assert np.array_equal(first_audio.samples, repeated_audio.samples)
    assert not np.array_equal(first_audio.samples, other_seed_audio.samples)
    sampling = read_last_call(settings, "first_stage")["sampling"]
    assert sampling == pytest.approx([0.95, 3, 1], abs=1e-3)
    assert not Path(read_last_call(settings, "second_stage")["file"]).exists()


@pytest.mark.slow
def test_converts_full_width_punctuation(engine, settings, happy_request):
    list(engine.stream_audio(replace(happy_request, text="Well， we won！")))
    assert read_last_call(settings, "first_stage")["text"] == "Well, we won!"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"text": "a" * 221}, "at most 220 characters"),
        ({"text": "Oh."}, "no audio: under 400 ms"),
        ({"knob": None}, "needs a strength"),
        ({"voice": None}, "needs a voice"),
        ({"emotion_clip": None}, "hold 0 pairs"),
    ],
)
def test_invalid_request_raises_clip_error(engine, happy_request, overrides, message):
    with pytest.raises(ClipError, match=message):
        list(engine.stream_audio(replace(happy_request, **overrides)))


@pytest.mark.slow
def test_rejects_identical_references_and_too_few_pairs(engine, happy_request):
    with pytest.raises(ClipError, match="give no direction"):
        list(engine.stream_audio(replace(happy_request, emotion_clip=happy_request.voice)))
    single_clip = replace(happy_request.emotion_clip, clips=happy_request.emotion_clip.clips[:1])
    with pytest.raises(ClipError, match="hold 1 pairs"):
        list(engine.stream_audio(replace(happy_request, emotion_clip=single_clip)))


@pytest.mark.slow
def test_rejects_incomplete_speaker_encoder_weights(tmp_path):
    settings = emoknob.install_fake(tmp_path)
    write_checkpoint(Path(settings["weights"], "speaker_encoder.pt"), {"weight": (1, 1)})
    with pytest.raises(EngineUnavailableError, match=r"speaker_encoder\.pt.*no weights for bias"):
        open_system_engine(settings)


def test_defaults_to_thirds_of_the_highest_strength_and_corpus_directions():
    defaults = build_system_settings({"engine": "emoknob"})
    assert defaults.tiers == pytest.approx([0.5 / 3, 1 / 3, 0.5], abs=1e-3)
    assert EmoKnobEngine.get_reference_requirements(defaults).emotion_clip


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tiers": [0.5, 1, 1.5]}, "numbers from 0 to 1"),
        ({"tiers": "prompts"}, "numbers from 0 to 1"),
        ({"gpu": False}, "only on an NVIDIA GPU"),
        ({"language": "zh"}, "only English"),
        ({"directions": "shipped", "pairs": 2}, "use no pairs"),
        ({"directions": "shipped", "emotions": ["bored"]}, "has no 'bored'"),
    ],
)
def test_rejects_unsupported_settings(overrides, message):
    with pytest.raises(UserError, match=message):
        build_system_settings({"engine": "emoknob"} | overrides)
