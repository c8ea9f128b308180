"""Measure the background of the agent's audio, and find the start of speech that it covers."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.dialogue.client.audibility import GAP_FRAMES

ONSET_CONTEXT_MS = 1500
_LEVEL_FRAMES = 94
_WINDOW_SAMPLES, _HOP_MS = 256, 2
_MAX_LEAD_HOPS, _MAX_GAP_HOPS = 125, 8
_POWER_MARGIN = 2
_MAX_OUTLIER_PROPORTION = 0.15
_CREST_FACTOR = 2.5  # of speech, in one window


class BackgroundLevel:
    """The amplitude of noise or of a background track, from the peaks of recent frames."""

    def __init__(self) -> None:
        self.peaks: deque[float] = deque(maxlen=_LEVEL_FRAMES)

    def estimate_amplitude(self) -> float:
        if len(self.peaks) < GAP_FRAMES:
            return 0
        peaks = np.sort(self.peaks)
        # Clicks and beeps are outliers.
        return 1.25 * float(peaks[peaks <= 4 * peaks[len(peaks) // 2]][-1])


def measure_covered_onset_ms(context: Samples, min_amplitude: float) -> int | None:
    """Return for how long speech above `min_amplitude` has lasted at the end of `context`.

    `context` is 16 kHz background, up to where the speech exceeds its amplitude. The speech exceeds
    it sooner at some frequencies. Return None if the background's spectrum is not steady.
    """
    hop_size = _HOP_MS * ANALYSIS_RATE // 1000
    if len(context) < 3 * _MAX_LEAD_HOPS * hop_size:
        return None
    # The window is largest at its end, so that it responds to an onset without delay.
    taper = np.minimum(np.arange(_WINDOW_SAMPLES)[::-1] / hop_size, 1)
    window = np.hanning(2 * _WINDOW_SAMPLES)[:_WINDOW_SAMPLES] * taper
    frames = np.lib.stride_tricks.sliding_window_view(context, _WINDOW_SAMPLES)[::-hop_size]
    powers = np.abs(np.fft.rfft(frames * window)) ** 2  # The latest frame is first.
    lead, background = powers[:_MAX_LEAD_HOPS], powers[_MAX_LEAD_HOPS:]
    recent, earlier = np.array_split(background, 2)
    if _find_outliers(recent, earlier).mean() > _MAX_OUTLIER_PROPORTION:
        return None
    excess_powers = np.maximum(lead - background.mean(axis=0), 0).sum(axis=1)
    excess_levels = np.sqrt(2 * excess_powers / _WINDOW_SAMPLES / (window @ window))
    is_speech = _find_outliers(lead, background) & (_CREST_FACTOR * excess_levels > min_amplitude)
    hop_count = 0
    for index in np.flatnonzero(is_speech):
        if index - hop_count > _MAX_GAP_HOPS:
            break
        hop_count = int(index) + 1
    return hop_count * _HOP_MS


def _find_outliers(
    powers: NDArray[np.float64], reference: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Return whether each frame of `powers` exceeds all frames of `reference` at some frequency."""
    return np.asarray((powers > _POWER_MARGIN * reference.max(axis=0)).any(axis=1))
