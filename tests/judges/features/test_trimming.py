import numpy as np
import pytest

from tests.fakes.toy_tts import generate_harmonic_tone
from ttsgauge import bundled
from ttsgauge.core.audio import read_speech
from ttsgauge.judges.features.trimming import trim_to_speech

SPEECH = read_speech(bundled.PROBE_SPEECH / "john_00.flac")


@pytest.mark.parametrize("gain", [0.01, 1])
def test_removes_edge_noise_that_is_too_loud_for_trimming_by_level(gain):
    noise = np.random.default_rng(0).normal(0, SPEECH.std() / 4, (2, 16000))
    padded_speech = (gain * np.concatenate([noise[0], SPEECH, noise[1]])).astype(np.float32)
    expected_length = len(trim_to_speech(SPEECH))
    assert 0.75 * len(SPEECH) < expected_length < len(SPEECH)
    assert len(trim_to_speech(padded_speech)) == pytest.approx(expected_length, abs=2400)


def test_keeps_a_pause_within_speech():
    two_sentences = np.concatenate([SPEECH, np.zeros(32000, np.float32), SPEECH])
    expected_length = len(trim_to_speech(SPEECH)) + 32000 + len(SPEECH)
    assert len(trim_to_speech(two_sentences)) == pytest.approx(expected_length, abs=1600)


def test_trims_by_level_where_the_vad_finds_no_speech():
    tone = generate_harmonic_tone(3000, 0.1, 0, seconds=1)
    assert len(trim_to_speech(np.pad(tone, 8000))) == pytest.approx(16000, abs=800)
