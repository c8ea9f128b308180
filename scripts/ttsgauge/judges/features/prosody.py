"""Pitch and duration features, which are comparable across voices and recording conditions."""

import numpy as np

from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.core.psola import PITCH_CEILING_HZ, PITCH_FLOOR_HZ
from ttsgauge.judges.base import Features
from ttsgauge.judges.features.level import compute_envelope

PROSODY_FEATURES = (
    *("pitch_mean", "pitch_p25", "pitch_p50", "pitch_p75", "log_pitch_sd"),
    *("log_duration", "log_voiced_span", "log_time_sd", "log_energy_span"),
)
PITCH_STEP_SECONDS = 0.01
UNVOICED_HZ = 150  # The pitch assigned to a clip without voiced frames.
# Frames are weighted by their amplitude in this band, which hum, hiss and most filters spare.
SPEECH_BAND_HZ = (400, 2500)
# A frame further from the median pitch is probably an octave error, and is clamped.
MAX_DEVIATION_OCTAVES = 0.7
ENERGY_QUANTILES = (0.03, 0.97)
# These keep the logarithms finite, and insensitive to differences near zero.
MIN_PITCH_SD_OCTAVES, MIN_SPAN_SECONDS = 0.02, 0.01


def track_pitch(speech: Samples) -> tuple[Features, Features, Features]:
    """Return each frame's time, pitch in hertz (0 if unvoiced) and periodicity from 0 to 1."""
    import parselmouth

    track = parselmouth.Sound(speech.astype(np.float64), ANALYSIS_RATE).to_pitch(
        PITCH_STEP_SECONDS, PITCH_FLOOR_HZ, PITCH_CEILING_HZ
    )
    return track.xs(), track.selected_array["frequency"], track.selected_array["strength"]


def extract_prosody_features(speech: Samples) -> Features:
    """Return PROSODY_FEATURES. Pitch is in octaves, and the logarithms are natural."""
    from scipy import signal

    times, frequencies, periodicities = track_pitch(speech)
    sample_indices = (times * ANALYSIS_RATE).astype(int)
    sections = signal.butter(2, SPEECH_BAND_HZ, "bandpass", fs=ANALYSIS_RATE, output="sos")
    band_amplitudes = compute_envelope(signal.sosfiltfilt(sections, speech))[sample_indices]
    if not frequencies.any():
        frequencies, periodicities = np.full_like(times, UNVOICED_HZ), np.ones_like(times)
    is_voiced = frequencies > 0
    pitch_features = _compute_pitch_features(
        np.log2(frequencies[is_voiced]), (band_amplitudes * periodicities**2)[is_voiced]
    )
    spans = [
        len(speech) / ANALYSIS_RATE,
        np.ptp(times[is_voiced]),
        _compute_weighted_sd(times, compute_envelope(speech)[sample_indices]),
        np.ptp(_compute_weighted_quantiles(times, band_amplitudes, ENERGY_QUANTILES)),
    ]
    return np.append(pitch_features, np.log(np.add(spans, MIN_SPAN_SECONDS)))


def _compute_pitch_features(octaves: Features, weights: Features) -> list[float]:
    lower_quartile, median, upper_quartile = _compute_weighted_quantiles(
        octaves, weights, (0.25, 0.5, 0.75)
    )
    clamped_octaves = octaves.clip(median - MAX_DEVIATION_OCTAVES, median + MAX_DEVIATION_OCTAVES)
    mean = np.average(clamped_octaves, weights=weights)
    log_sd = np.log(_compute_weighted_sd(clamped_octaves, weights) + MIN_PITCH_SD_OCTAVES)
    return [mean, lower_quartile, median, upper_quartile, log_sd]


def _compute_weighted_sd(values: Features, weights: Features) -> float:
    return float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))


def _compute_weighted_quantiles(
    values: Features, weights: Features, quantiles: tuple[float, ...]
) -> Features:
    order = np.argsort(values)
    return np.interp(quantiles, np.cumsum(weights[order]) / weights.sum(), values[order])
