"""Synthetic signals whose F0 and level are known."""

import math

import numpy as np
import pytest

from ttsgauge.quality.acoustics import measure_f0, measure_loudness

RATE = 16_000


def generate_voice(frequencies):
    """Return five harmonics of an F0 contour that has a value for each sample."""
    phases = 2 * np.pi * np.cumsum(frequencies) / RATE
    return (0.1 * sum(np.sin(k * phases) / k for k in range(1, 6))).astype(np.float32)


def generate_glide(center_hz, semitones, seconds=1.0):
    offsets = np.linspace(-semitones / 2, semitones / 2, round(seconds * RATE))
    return generate_voice(center_hz * 2 ** (offsets / 12))


def generate_sine(amplitude, seconds=1.0):
    return amplitude * np.sin(2 * np.pi * 997 * np.arange(round(seconds * RATE)) / RATE)


@pytest.mark.parametrize(
    ("center_hz", "semitones"), [(80, 0), (120, 5), (220, -10), (200, 24), (620, 4)]
)
def test_f0_of_a_glide(center_hz, semitones):
    level, f0_range = measure_f0(generate_glide(center_hz, semitones))
    assert level == pytest.approx(center_hz, rel=0.01)
    # The 10th to 90th percentile of a uniform distribution is 80% of its width.
    assert f0_range == pytest.approx(0.8 * abs(semitones), rel=0.06, abs=0.05)


def test_f0_range_keeps_lexical_tones():
    # Mandarin's four tones over one octave, as syllables between voiceless gaps.
    contours = [(12, 12), (6, 12), (3, 0), (12, 0)]
    semitones = [np.linspace(*contour, 4000) for contour in contours]
    syllables = [np.pad(generate_voice(140 * 2 ** (tone / 12)), 400) for tone in semitones]
    level, f0_range = measure_f0(np.concatenate(syllables))
    assert level == pytest.approx(140 * 2 ** (np.median(semitones) / 12), rel=0.03)
    assert f0_range == pytest.approx(np.ptp(np.percentile(semitones, [10, 90])), abs=0.5)


@pytest.mark.parametrize("factor", [0.5, 2])
def test_f0_ignores_an_octave_jump(factor):
    frequencies = np.full(RATE, 180.0)
    frequencies[6000:10_000] *= factor
    assert measure_f0(generate_voice(frequencies)) == pytest.approx((180, 0), abs=0.5)


def test_f0_ignores_gain_and_hum_in_pauses():
    voice = generate_glide(200, 5, 0.5)
    hum = 0.04 * generate_voice(np.full(RATE, 130.0))
    actual = measure_f0(0.01 * np.concatenate([voice, hum, voice]))
    assert actual == pytest.approx((200, 0.8 * 5), abs=0.2)


@pytest.mark.parametrize(
    "samples", [np.random.default_rng(0).normal(0, 0.1, RATE), generate_glide(200, 0, 0.03)]
)
def test_f0_without_voicing_is_nan(samples):
    assert all(map(math.isnan, measure_f0(samples)))


@pytest.mark.slow
@pytest.mark.parametrize(("level_db", "seconds"), [(0, 1), (-20, 0.2), (-75, 1)])
def test_loudness_of_a_sine(level_db, seconds):
    # BS.1770: a full-scale 997 Hz sine in one channel reads -3.01 LUFS.
    actual = measure_loudness(generate_sine(10 ** (level_db / 20), seconds))
    assert actual == pytest.approx(level_db - 3.01, abs=0.15)


@pytest.mark.slow
def test_loudness_ignores_a_pause():
    sine = generate_sine(0.1, 5)
    actual = measure_loudness(np.concatenate([sine, np.zeros(10 * RATE), sine]))
    assert actual == pytest.approx(-23.01, abs=0.3)
