"""Spectral tests that distinguish tones from speech, and a resumed sound from a new one."""

import numpy as np

from ttsgauge.core.audio import Samples

_MIN_TONAL_ENERGY_PROPORTION = 0.97
_BAND_COUNT, _MIN_BAND_PROPORTION, _MAX_BAND_DEVIATION_DB = 8, 1e-3, 2.5
_MAIN_LOBE_BINS = 2  # on each side of a frequency, for the Hann window


def is_tonal(samples: Samples, frequency_count: int) -> bool:
    """Return whether `samples` consist of at most `frequency_count` steady frequencies."""
    power = _compute_magnitudes(samples) ** 2
    total_power = power.sum()
    for _ in range(frequency_count):
        peak_bin = int(power.argmax())
        power[max(peak_bin - _MAIN_LOBE_BINS, 0) : peak_bin + _MAIN_LOBE_BINS + 1] = 0
    return bool(power.sum() <= (1 - _MIN_TONAL_ENERGY_PROPORTION) * total_power)


def has_constant_spectrum(frames: Samples) -> bool:
    """Return whether the 16 kHz `frames` differ only in level and pitch, as speech never does."""
    powers = _compute_magnitudes(frames)[:, : frames.shape[1] // 4] ** 2  # up to 4 kHz
    band_powers = powers.reshape(len(frames), _BAND_COUNT, -1).sum(axis=2) + 1e-12
    proportions = band_powers / band_powers.sum(axis=1, keepdims=True)
    levels_db = 10 * np.log10(proportions + _MIN_BAND_PROPORTION)
    return bool(levels_db.std(axis=0).max() <= _MAX_BAND_DEVIATION_DB)


def compute_spectral_similarity(first: Samples, second: Samples) -> float:
    """Return 1 for equal magnitude spectra. Unlike the cosine, it also compares their levels."""
    left, right = _compute_magnitudes(first), _compute_magnitudes(second)
    return float(2 * (left @ right) / (left @ left + right @ right))


def _compute_magnitudes(samples: Samples) -> Samples:
    magnitudes: Samples = np.abs(np.fft.rfft(samples * np.hanning(samples.shape[-1])))
    return magnitudes
