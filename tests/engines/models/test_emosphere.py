"""The EmoSphere-TTS and EmoSphere++ engines, against fake checkouts."""

import json
from math import cos, pi, sin
from pathlib import Path

import numpy as np
import pytest

from tests.fakes.models import (
    build_system_settings,
    emosphere_tts,
    emospherepp,
    open_system_engine,
    read_recorded_calls,
    write_reference,
)
from tests.support.helpers import synthesize_audio
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.models.emosphere import OCTANTS, EmoSpherePPEngine
from ttsgauge.engines.registry import get_engine_class


def measure_pitch(samples):
    return np.abs(np.fft.rfft(samples, 16000)).argmax()


def read_last_call(engine):
    call_name = "plus_plus" if isinstance(engine, EmoSpherePPEngine) else "tts"
    return read_recorded_calls(engine.settings.checkout, call_name)[-1]


@pytest.fixture(scope="module")
def tts_engine(tmp_path_factory):
    settings = emosphere_tts.install_fake(tmp_path_factory.mktemp("emosphere_tts"))
    with open_system_engine(settings | {"styles": {"sad": "III"}}) as engine:
        yield engine


@pytest.fixture(scope="module")
def plus_plus_engine(tmp_path_factory):
    settings = emospherepp.install_fake(tmp_path_factory.mktemp("emospherepp"))
    phones = [*"ZYXWVUTSRQPONMLKJIHGFEDCB", "<EOS>", "<BOS>", "|"]
    Path(settings["weights"], "phone_set.json").write_text(json.dumps(phones))
    with open_system_engine(settings) as engine:
        yield engine


@pytest.mark.slow
@pytest.mark.parametrize(("radius", "pitch"), [(0, 120), (0.1, 130), (0.9, 210), (1, 220)])
def test_passes_the_radius_to_both_models(tts_engine, plus_plus_engine, tmp_path, radius, pitch):
    request = Request("Go.", "angry", radius, emotion_clip=write_reference(tmp_path, "angry"))
    for engine in (tts_engine, plus_plus_engine):
        samples, rate = synthesize_audio(engine, request)
        assert (measure_pitch(samples), rate, np.abs(samples).max()) == (pitch, 16000, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("emotion", "emotion_id", "angles"),
    [
        ("angry", 0, [3 * pi / 4, pi / 4]),
        ("happy", 1, [pi / 4, pi / 4]),
        ("neutral", 2, [0, 0]),
        ("sad", 3, [pi / 4, -3 * pi / 4]),
        ("surprise", 4, [3 * pi / 4, pi / 4]),
    ],
)
def test_passes_the_id_and_style_of_each_emotion(tts_engine, emotion, emotion_id, angles):
    synthesize_audio(tts_engine, Request("Go.", emotion, 0.5))
    call = read_last_call(tts_engine)
    assert call["emotion"] == [emotion_id]
    assert call["style"][0] == pytest.approx(angles)


def test_octants_follow_the_standard_numbering():
    signs = [
        "".join("-" if value < 0 else "+" for value in (cos(azimuth), sin(azimuth), cos(polar)))
        for polar, azimuth in OCTANTS.values()
    ]
    assert signs == ["+++", "-++", "--+", "+-+", "++-", "-+-", "---", "+--"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("speaker", "speaker_id"), [("0013", 2), ("0020", 9), ("1001", 0), ("", 0)]
)
def test_speaker_id_follows_the_requests_speaker(tts_engine, speaker, speaker_id):
    synthesize_audio(tts_engine, Request("Go.", "sad", 0.5, speaker=speaker))
    assert read_last_call(tts_engine)["speaker"] == [speaker_id]


@pytest.mark.slow
def test_configured_speaker_overrides_the_requests_speaker(tmp_path):
    with open_system_engine(emosphere_tts.install_fake(tmp_path) | {"speaker": "0017"}) as engine:
        synthesize_audio(engine, Request("Go.", "sad", 0.5, speaker="0013"))
    assert read_last_call(engine)["speaker"] == [6]


def test_unquoted_speaker_error_says_to_quote_it():
    with pytest.raises(UserError, match="in quotes"):
        build_system_settings({"engine": "emosphere_tts", "speaker": 9})  # YAML's value of 0011


@pytest.mark.slow
def test_default_phone_ids_are_the_sorted_phones_of_the_transcripts(tts_engine):
    synthesize_audio(tts_engine, Request("Cab.", "sad", 0.5))
    assert read_last_call(tts_engine)["tokens"] == [[3, 6, 4, 5, 1]]


@pytest.mark.slow
def test_uses_the_phone_set_file_and_intersperses_blanks(plus_plus_engine, tmp_path):
    request = Request("Zy.", "sad", 0.5, emotion_clip=write_reference(tmp_path, "sad"))
    synthesize_audio(plus_plus_engine, request)
    call = read_last_call(plus_plus_engine)
    assert call["tokens"] == [[30, 28, 30, 3, 30, 4, 30, 1, 30]]
    assert call["steps"] == 100
    assert call["style"][0][0] == pytest.approx([3 * pi / 4, -3 * pi / 4])


@pytest.mark.slow
@pytest.mark.parametrize(("text", "message"), [("Cab.", "phones .'A'"), ("你好", "no English")])
def test_unsupported_text_raises_clip_error(plus_plus_engine, tmp_path, text, message):
    request = Request(text, "sad", 0.5, emotion_clip=write_reference(tmp_path, "sad"))
    with pytest.raises(ClipError, match=message):
        synthesize_audio(plus_plus_engine, request)


@pytest.mark.slow
def test_encodes_each_reference_without_affecting_the_seeded_noise(plus_plus_engine, tmp_path):
    def synthesize_samples(reference_seconds, seed):
        reference = write_reference(tmp_path, "sad", seconds=reference_seconds)
        request = Request("Go.", "sad", 0.5, seed=seed, emotion_clip=reference)
        return synthesize_audio(plus_plus_engine, request)[0]

    expected = synthesize_samples(2, seed=1)
    assert read_last_call(plus_plus_engine)["heard"] == [32000, 32000]
    assert np.array_equal(synthesize_samples(0.5, seed=1), expected)
    assert read_last_call(plus_plus_engine)["heard"] == [16000, 8000]
    assert not np.array_equal(synthesize_samples(2, seed=2), expected)


@pytest.mark.slow
@pytest.mark.parametrize("fake", [emosphere_tts, emospherepp])
def test_missing_assets_are_reported_with_download_instructions(fake, tmp_path):
    settings = build_system_settings(fake.install_fake(tmp_path)).replace_fields(weights=None)
    Path(settings.nltk_data, "corpora/cmudict/cmudict").unlink()
    engine_class = get_engine_class(settings.engine)
    weights_problem, nltk_problem = engine_class.find_missing_requirements(settings)
    assert "manual download" in weights_problem
    assert "in a browser" in weights_problem
    assert "lacks corpora/cmudict/cmudict" in nltk_problem


@pytest.mark.parametrize("name", ["emosphere_tts", "emospherepp"])
def test_defaults_to_group_a_with_three_tiers(name):
    defaults = build_system_settings({"engine": name})
    assert (defaults.group, defaults.tiers) == ("A", [0.1, 0.5, 0.9])


@pytest.mark.parametrize("name", ["emosphere_tts", "emospherepp"])
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tiers": [0.5, 1.5]}, "from 0 to 1"),
        ({"tiers": "prompts"}, "from 0 to 1"),
        ({"emotions": ["fear"]}, "no 'fear'"),
        ({"styles": {"sad": "IX"}}, "styles.sad"),
        ({"language": "zh"}, "language|speak"),
    ],
)
def test_rejects_unsupported_settings(name, overrides, message):
    with pytest.raises(UserError, match=message):
        build_system_settings({"engine": name} | overrides)


def test_caveat_lists_the_effective_styles():
    settings = build_system_settings({"engine": "emospherepp", "styles": {"surprise": "I"}})
    assert "angry V, happy I, sad VII, surprise I" in EmoSpherePPEngine.get_caveat(settings)
