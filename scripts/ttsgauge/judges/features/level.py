"""Remove a clip's edge silence and normalize its level, so that neither affects a score."""

import numpy as np
from numpy.typing import NDArray

from ttsgauge.core.audio import ANALYSIS_RATE, MIN_SECONDS, Samples
from ttsgauge.core.errors import ClipError

WINDOW_SAMPLES = 400  # 25 ms at 16 kHz
SILENCE_BELOW_PEAK_DB = 40
MATCHED_LEVEL_DB = -26
NOISE_BELOW_SPEECH_DB = 30


def trim_silence(clip: Samples, below_peak_db: float = SILENCE_BELOW_PEAK_DB) -> Samples:
    """Keep the first to the last window within `below_peak_db` of the loudest, and remove DC."""
    samples = np.trim_zeros(clip).astype(np.float64)
    if len(samples) > WINDOW_SAMPLES:
        energy = sum_windows(samples**2) - sum_windows(samples) ** 2 / WINDOW_SAMPLES
        threshold = max(energy.max(), 0) / 10 ** (below_peak_db / 10)
        audible_starts = np.flatnonzero(energy >= threshold)
        if len(audible_starts):
            samples = samples[audible_starts[0] : audible_starts[-1] + WINDOW_SAMPLES]
    return np.asarray(samples - samples.mean(), dtype=np.float32)


def check_duration(speech: Samples) -> ClipError | None:
    """Return an error if trimmed `speech` is too short to be scored."""
    if len(speech) < MIN_SECONDS * ANALYSIS_RATE:
        return ClipError(f"the clip is too short: under {MIN_SECONDS} s of it is not silence")
    return None


def sum_windows(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the sum of each sliding window of WINDOW_SAMPLES values."""
    cumulative_sums: NDArray[np.float64] = np.cumsum(np.append(0, values))
    return cumulative_sums[WINDOW_SAMPLES:] - cumulative_sums[:-WINDOW_SAMPLES]


def compute_envelope(clip: Samples) -> NDArray[np.float64]:
    """Return the RMS of the window around each sample. Every value is positive."""
    squares = np.pad(np.square(clip, dtype=np.float64), WINDOW_SAMPLES // 2)
    return np.sqrt(np.maximum(sum_windows(squares)[:-1] / WINDOW_SAMPLES, 1e-20))


def compute_level_db(clip: Samples) -> float:
    """Return the RMS level in dBFS."""
    return float(10 * np.log10(np.square(clip, dtype=np.float64).mean() + 1e-20))


def match_level(speech: Samples) -> Samples:
    """Scale trimmed `speech` to MATCHED_LEVEL_DB, and add a fixed noise floor.

    Amplifying a quiet clip amplifies its quantization noise too, by which a judge could still
    distinguish a volume knob's tiers. The same white noise in every clip masks it.
    """
    # NumPy never changes RandomState's stream.
    noise = np.random.RandomState(0).standard_normal(len(speech))
    normalized_speech = speech / 10 ** (compute_level_db(speech) / 20)
    noisy_speech = normalized_speech + noise / 10 ** (NOISE_BELOW_SPEECH_DB / 20)
    return np.asarray(noisy_speech * 10 ** (MATCHED_LEVEL_DB / 20), dtype=np.float32)
