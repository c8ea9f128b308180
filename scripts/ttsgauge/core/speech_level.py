"""The active speech level of ITU-T P.56, method B, which leaves out the pauses."""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import lfilter

from ttsgauge.core.audio import Audio

# The constants of the recommendation.
_ENVELOPE_SECONDS, _HANGOVER_SECONDS, _MARGIN_DB = 0.03, 0.2, 15.9
_THRESHOLDS = 2.0 ** np.arange(-15, 1)


def measure_active_level(audio: Audio) -> float | None:
    """Return the level of mono `audio` in dB relative to full scale, or None if it has no speech.

    It is the energy divided by the time for which the envelope is within `_MARGIN_DB` of the level.
    """
    samples = audio.samples.astype(np.float64)
    decay = math.exp(-1 / (_ENVELOPE_SECONDS * audio.rate))
    envelope = lfilter([(1 - decay) ** 2], [1, -2 * decay, decay**2], np.abs(samples))
    window_size = round(_HANGOVER_SECONDS * audio.rate) + 1
    # This origin makes the window end at the current sample.
    envelope = maximum_filter1d(
        envelope, window_size, mode="constant", origin=(window_size - 1) // 2
    )
    active_counts = np.array([np.count_nonzero(envelope >= threshold) for threshold in _THRESHOLDS])
    active_counts = active_counts[active_counts > 0]
    levels_db = 10 * np.log10(np.square(samples).sum() / active_counts)
    margins_db = levels_db - 20 * np.log10(_THRESHOLDS[: len(levels_db)])
    crossing_indices = np.flatnonzero(margins_db <= _MARGIN_DB)
    if not len(crossing_indices) or crossing_indices[0] == 0:
        return None
    bracket = [crossing_indices[0], crossing_indices[0] - 1]
    return float(np.interp(_MARGIN_DB, margins_db[bracket], levels_db[bracket]))
