"""The `piper` engine and its knobs."""

import json

import numpy as np
import parselmouth
import pytest

from tests.support.engines import TEXT
from tests.support.helpers import synthesize_audio
from ttsgauge.core.audio import Audio
from ttsgauge.engines.base import Request
from ttsgauge.engines.local.piper import PiperEngine, PiperSettings, boost_treble
from ttsgauge.engines.local.prosody import change_vocal_effort


@pytest.mark.slow
def test_audio_depends_on_seed_and_not_on_previous_request(piper):
    engine, request = piper("prosody"), Request(TEXT, "sad", 1.0, seed=1)
    first_samples, _ = synthesize_audio(engine, request)
    other_samples, _ = synthesize_audio(engine, Request(TEXT, "sad", 1.0, seed=2))
    assert np.array_equal(synthesize_audio(engine, request)[0], first_samples)
    assert not np.array_equal(other_samples[:20000], first_samples[:20000])


@pytest.mark.slow
def test_reuses_speech_of_same_text_and_seed_only_with_caching(piper, monkeypatch):
    from ttsgauge.engines.local.seeded_onnx import SeededSession

    calls, run_session = [], SeededSession.run
    monkeypatch.setattr(SeededSession, "run", lambda *args: calls.append(1) or run_session(*args))
    engine = piper("eq")
    requests = [
        Request("Hi. Go.", knob=knob, seed=seed) for knob, seed in ((0.2, 1), (0.2, 2), (0.6, 1))
    ]
    expected = [synthesize_audio(engine, request)[0].tobytes() for request in requests]
    assert len(calls) == 6  # A request has two sentences.
    engine.enable_caching()
    assert [synthesize_audio(engine, request)[0].tobytes() for request in requests] == expected
    assert len(calls) == 6 + 4

    monkeypatch.setattr("ttsgauge.engines.local.piper.MAX_CACHE_BYTES", 1)
    engine = piper("eq")
    engine.enable_caching()
    calls.clear()
    assert [synthesize_audio(engine, request)[0].tobytes() for request in requests] == expected
    synthesize_audio(engine, requests[1])
    assert len(calls) == 6  # Only the first request was stored.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("emotion", "semitones", "duration_ratio"), [("angry", 7, 1), ("sad", 0, 1.35)]
)
def test_prosody_knob_shifts_pitch_and_duration(piper, emotion, semitones, duration_ratio):
    engine = piper("prosody")
    baseline_sound, modified_sound = (
        parselmouth.Sound(*synthesize_audio(engine, Request(TEXT, emotion, knob)))
        for knob in (0, 1)
    )
    pitches = (
        sound.to_pitch().selected_array["frequency"] for sound in (baseline_sound, modified_sound)
    )
    baseline_hz, modified_hz = (np.median(pitch[pitch > 0]) for pitch in pitches)
    assert 12 * np.log2(modified_hz / baseline_hz) == pytest.approx(semitones, abs=1.5)
    assert modified_sound.duration / baseline_sound.duration == pytest.approx(
        duration_ratio, abs=0.02
    )


@pytest.mark.slow
def test_volume_and_eq_knobs_only_filter_and_none_knob_is_ignored(piper):
    volume_engine, knobless_engine = piper("volume"), piper("none")
    full_gain_samples, half_gain_samples = (
        synthesize_audio(volume_engine, Request(TEXT, knob=knob))[0] for knob in (1.0, 0.5)
    )
    assert np.abs(half_gain_samples - full_gain_samples / 2).max() <= 1 / 32768
    assert np.array_equal(
        synthesize_audio(knobless_engine, Request(TEXT, "sad", 0.1))[0], full_gain_samples
    )
    assert np.array_equal(synthesize_audio(volume_engine, Request(TEXT))[0], full_gain_samples)
    boosted_samples, _ = synthesize_audio(piper("eq"), Request(TEXT, "sad", 0.6))
    assert np.corrcoef(boosted_samples, boost_treble(full_gain_samples, 0.6))[0, 1] > 0.9999


@pytest.mark.slow
def test_vocal_effort_raises_upper_band_only_in_loud_vowels():
    times = np.arange(16000) / 16000
    vowel, overtone = np.sin(2 * np.pi * 250 * times), 0.01 * np.sin(2 * np.pi * 2500 * times)
    samples = np.concatenate([vowel + overtone, overtone]).astype(np.float32)
    expected = np.concatenate([vowel + 10 * overtone, overtone])
    actual = change_vocal_effort(Audio(samples, 16000), gain_db=20)
    for interior in (slice(2000, 14000), slice(18000, 30000)):
        assert actual[interior] == pytest.approx(expected[interior], abs=0.005)


def test_only_prosody_knob_has_output_version_2():
    versions = {
        knob: PiperEngine.get_output_version(
            PiperSettings(engine="piper").replace_fields(knob=knob)
        )
        for knob in ("prosody", "volume", "none", None)
    }
    assert versions == {"prosody": 2, "volume": 1, "none": 1, None: 1}


def test_treble_boost_has_gain_of_first_order_filter():
    assert boost_treble(np.ones(4, np.float32), 0.5).tolist() == [1, 0.5, 0.5, 0.5]
    assert boost_treble(np.array([1, -1, 1], np.float32), 0.5).tolist() == [1, -1.5, 1.5]


def test_language_is_read_from_voice_name_or_config(tmp_path):
    def get_languages(voice):
        return PiperEngine.get_supported_languages(PiperSettings(engine="piper", voice=str(voice)))

    assert get_languages("zh_CN-huayan-medium") == ("zh",)
    assert get_languages("de_DE-thorsten-low") == ()
    (tmp_path / "a.onnx").touch()
    for config, languages in [({"language": {"family": "en"}}, ("en",)), ({}, ("en", "zh"))]:
        (tmp_path / "a.onnx.json").write_text(json.dumps(config))
        assert get_languages(tmp_path / "a.onnx") == languages
