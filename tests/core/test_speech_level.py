"""Test the active speech level against signals whose level is known."""

import numpy as np
import pytest

from ttsgauge.core.audio import Audio
from ttsgauge.core.speech_level import measure_active_level


@pytest.mark.parametrize("rate", [8000, 22050])
@pytest.mark.parametrize("amplitude", [0.003, 0.1, 0.9])
@pytest.mark.parametrize("silent_seconds", [0, 20])
def test_level_of_tone_is_its_power_whatever_silence_precedes_it(rate, amplitude, silent_seconds):
    tone = amplitude * np.sin(2 * np.pi * 440 * np.arange(5 * rate) / rate)
    audio = Audio(np.pad(tone, (silent_seconds * rate, 0)).astype(np.float32), rate)
    assert measure_active_level(audio) == pytest.approx(10 * np.log10(amplitude**2 / 2), abs=0.05)


def test_pause_within_hangover_counts_as_speech():
    burst = np.pad(0.1 * np.sin(2 * np.pi * 440 * np.arange(1200) / 8000), (0, 1200))
    audio = Audio(np.tile(burst, 30).astype(np.float32), 8000)
    assert measure_active_level(audio) == pytest.approx(10 * np.log10(0.1**2 / 4), abs=0.05)


def test_silence_has_no_level():
    assert measure_active_level(Audio(np.zeros(8000, np.float32), 8000)) is None
