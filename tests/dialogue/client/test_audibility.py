"""Test the detection of the audible span in synthesized speech."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from ttsgauge.core.audio import Audio
from ttsgauge.dialogue.client.audibility import find_audible_span

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("noise_level", [0.01, 0.03])
def test_noise_and_clicks_do_not_shift_audible_span(speech, noise_level):
    padded_samples = np.pad(speech.samples, 16000)
    noisy_samples = padded_samples + np.random.default_rng(0).normal(
        0, noise_level, len(padded_samples)
    ).astype(np.float32)
    noisy_samples[-4000] = 0.8
    clean_span = find_audible_span(Audio(padded_samples, 16000))
    assert clean_span == approx((1, len(padded_samples) / 16000 - 1), abs=0.2)
    for padding in (0, 32000):
        assert find_audible_span(Audio(np.pad(noisy_samples, (0, padding)), 16000)) == approx(
            clean_span, abs=0.08
        )


def test_excludes_trailing_breath_on_request(speech):
    breath = np.random.default_rng(0).normal(0, 0.02, 2400).astype(np.float32)
    audio = Audio(np.concatenate([np.pad(speech.samples, (0, 9600)), breath]), 16000)
    assert find_audible_span(audio, exclude_breaths=True) == find_audible_span(speech)
    assert find_audible_span(audio)[1] == approx(len(audio.samples) / 16000, abs=0.01)
