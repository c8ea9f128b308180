import numpy as np
import pytest

from ttsgauge.judges.features.prosody import PROSODY_FEATURES, extract_prosody_features


def generate_tone(pitch, seconds):
    """Return a tone whose power is mostly at 1 kHz, so that every `pitch` has the same weight."""
    phase = 2 * np.pi * np.arange(round(seconds * 16000)) / 16000
    return 0.1 * np.sin(1000 * phase) + 0.05 * np.sin(pitch * phase)


def extract_named_features(clip):
    return dict(zip(PROSODY_FEATURES, extract_prosody_features(clip), strict=True))


def test_measures_durations_of_a_tone_with_a_trailing_pause():
    features = extract_named_features(np.concatenate([generate_tone(125, 2), np.zeros(16000)]))
    durations = np.exp([features[name] for name in PROSODY_FEATURES[5:]])
    # A uniform distribution over 2 s has a standard deviation of 2 / √12.
    assert durations == pytest.approx([3, 2, 2 / 12**0.5, 0.94 * 2], abs=0.04)


def test_measures_pitch_statistics_of_two_tones():
    pitches = np.log2([1000 / 7, 1000 / 5])
    features = extract_named_features(
        np.concatenate([generate_tone(1000 / 7, 1.8), generate_tone(1000 / 5, 1.2)])
    )
    actual = [features[name] for name in PROSODY_FEATURES[:4]]
    assert actual == pytest.approx([pitches @ [0.6, 0.4], *pitches[[0, 0, 1]]], abs=0.02)
    expected_sd = np.ptp(pitches) * (0.6 * 0.4) ** 0.5
    assert np.exp(features["log_pitch_sd"]) == pytest.approx(expected_sd + 0.02, abs=0.01)


def test_unvoiced_clip_has_finite_features():
    assert np.isfinite(extract_prosody_features(np.random.default_rng(0).normal(size=3200))).all()
