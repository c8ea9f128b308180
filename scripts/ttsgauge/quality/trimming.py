"""Trim a clip to the speech whose duration the speaking rate divides by.

The judges' trimming relies on the VAD, which drops shouted syllables. A level threshold drops soft
ones. Either would make the rate depend on the vocal effort, so what either of them finds is kept.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from ttsgauge.asr.voice_activity import (
    FRAME_SAMPLES,
    SPEECH_THRESHOLD,
    compute_speech_probabilities,
)
from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.judges.features.level import WINDOW_SAMPLES, compute_envelope
from ttsgauge.judges.features.trimming import ONSET_FRAMES, VAD_PEAK_RMS

# The VAD's frames count only within this range of the peak, since it lags at the end of speech.
_VAD_BELOW_PEAK_DB = 30
# A loud sound is this far above the noise floor, with the threshold kept in this range of the peak.
_LOUD_ABOVE_FLOOR_DB, _LOUD_BELOW_PEAK_DB = 8, (10, 25)
_NOISE_FLOOR_PERCENTILE = 10
_SPEECH_BAND_HZ = (250, 4000)  # It excludes rumble, and much of the power of hiss.
_SPEECH_FILTER = signal.butter(2, _SPEECH_BAND_HZ, "bandpass", fs=ANALYSIS_RATE, output="sos")
_MIN_SOUND_SECONDS = 0.05  # A shorter sound is a click.


def trim_background(clip: Samples) -> Samples:
    """Remove what precedes and follows the speech of a 16 kHz `clip`. The result may be empty."""
    clip = np.trim_zeros(clip)
    if len(clip) < WINDOW_SAMPLES or not np.ptp(clip):
        return clip[:0]
    clip = clip - clip.mean()
    indices = np.flatnonzero(_detect_voice(clip) | _detect_loud_sounds(clip))
    return clip[indices[0] : indices[-1] + 1]


def _detect_voice(clip: Samples) -> NDArray[np.bool]:
    amplitudes = compute_envelope(clip)
    probabilities = compute_speech_probabilities(clip * float(VAD_PEAK_RMS / amplitudes.max()))
    is_speech = probabilities >= SPEECH_THRESHOLD
    is_speech[:-ONSET_FRAMES] |= is_speech[ONSET_FRAMES:]
    is_audible = amplitudes >= amplitudes.max() / 10 ** (_VAD_BELOW_PEAK_DB / 20)
    return np.asarray(is_speech.repeat(FRAME_SAMPLES)[: len(clip)] & is_audible)


def _detect_loud_sounds(clip: Samples) -> NDArray[np.bool]:
    """Return a mask of the samples that stand out from the background. At least one is set."""
    levels_db = 20 * np.log10(compute_envelope(signal.sosfiltfilt(_SPEECH_FILTER, clip)))
    # A minimum filter hides clicks, and a maximum filter then restores the other sounds' extent.
    levels_db = ndimage.grey_opening(levels_db, round(_MIN_SOUND_SECONDS * ANALYSIS_RATE))
    headroom_db = levels_db.max() - np.percentile(levels_db, _NOISE_FLOOR_PERCENTILE)
    below_peak_db = np.clip(headroom_db - _LOUD_ABOVE_FLOOR_DB, *_LOUD_BELOW_PEAK_DB)
    return np.asarray(levels_db >= levels_db.max() - below_peak_db)
