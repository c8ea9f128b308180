"""The F0 level, F0 range and loudness of 16 kHz speech."""

import math

import numpy as np

from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.judges.features.level import compute_envelope, compute_level_db
from ttsgauge.stats.intervals import FloatArray

F0_FLOOR_HZ, F0_CEILING_HZ = 60, 800
F0_RANGE_PERCENTILES = (10, 90)
_FRAME_SECONDS = 0.01
_MIN_VOICED_FRAMES = 10
# A quieter frame is probably hum, reverberation or creak.
_VOICED_BELOW_PEAK_DB = 25
# No voice moves this far in one frame, so such a jump splits the contour into segments.
_MAX_JUMP_SEMITONES = 4
# A segment that never comes this close to the clip's median is taken for an octave error.
_MAX_SEGMENT_OFFSET_SEMITONES = 9
_LOUDNESS_BLOCK_SECONDS = 0.4  # of ITU-R BS.1770


def measure_f0(speech: Samples) -> tuple[float, float]:
    """Return the median F0 in hertz, and the range between F0_RANGE_PERCENTILES in semitones.

    Both are NaN if under 0.1 s of `speech` is voiced.
    """
    semitones = _track_f0(speech)
    if len(semitones) < _MIN_VOICED_FRAMES:
        return math.nan, math.nan
    low, high = np.percentile(semitones, F0_RANGE_PERCENTILES)
    return float(2 ** (np.median(semitones) / 12)), float(high - low)


def _track_f0(speech: Samples) -> FloatArray:
    """Return the F0 of the voiced frames without octave errors, in semitones above 1 Hz."""
    import parselmouth

    if len(speech) < _MIN_VOICED_FRAMES * _FRAME_SECONDS * ANALYSIS_RATE:
        return np.empty(0)
    sound = parselmouth.Sound(speech.astype(np.float64), ANALYSIS_RATE)
    track = sound.to_pitch(_FRAME_SECONDS, F0_FLOOR_HZ, F0_CEILING_HZ)
    frequencies = track.selected_array["frequency"]
    amplitudes = compute_envelope(speech)[(track.xs() * ANALYSIS_RATE).astype(int)]
    is_audible = amplitudes >= amplitudes.max() / 10 ** (_VOICED_BELOW_PEAK_DB / 20)
    frame_indices = np.flatnonzero((frequencies > 0) & is_audible)
    if not len(frame_indices):
        return np.empty(0)
    semitones = 12 * np.log2(frequencies[frame_indices])
    is_boundary = (np.abs(np.diff(semitones)) > _MAX_JUMP_SEMITONES) | (np.diff(frame_indices) > 1)
    median = np.quantile(semitones, 0.5, weights=amplitudes[frame_indices], method="inverted_cdf")
    segments = [
        segment
        for segment in np.split(semitones, np.flatnonzero(is_boundary) + 1)
        if np.abs(segment - median).min() <= _MAX_SEGMENT_OFFSET_SEMITONES
    ]
    return np.concatenate(segments)


def measure_loudness(speech: Samples) -> float:
    """Return the integrated loudness of ITU-R BS.1770 in LUFS. Short `speech` is repeated."""
    import pyloudnorm

    # The standard's absolute gate, at -70 LUFS, would discard parts of a quiet clip.
    level_db = compute_level_db(speech)
    samples = speech.astype(np.float64) / 10 ** (level_db / 20)
    samples = np.resize(samples, max(len(samples), round(_LOUDNESS_BLOCK_SECONDS * ANALYSIS_RATE)))
    return float(pyloudnorm.Meter(ANALYSIS_RATE).integrated_loudness(samples)) + level_db
