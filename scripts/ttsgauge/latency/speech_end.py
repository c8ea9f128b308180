"""Find where a clip's speech ends, by level. Levels are relative, so that a gain has no effect."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ttsgauge.core.audio import SILENCE_THRESHOLD, Samples

FRAME_SECONDS = 0.01
# The peak is the highest smoothed level. Speech is at most this far below it.
_SPEECH_RANGE_DB = 40
# The median over this many frames removes clicks, which are sounds of up to 70 ms.
_SOUND_FILTER_SIZE = 15
# Within 200 ms of the speech, 30 ms of sound is part of it, such as a final plosive's release.
_RELEASE_FRAME_COUNT, _RELEASE_FILTER_SIZE = 20, 5
# Background noise stays within this range, and speech exceeds the background by as much.
_STATIONARY_RANGE_DB = 6
# Smoothing hides the dips between soft syllables. With the shorter filter, they exceed this range.
_SYLLABLE_RANGE_DB = 10
# Stationary sound is background if it lasts this many frames, and is this many dB below the peak.
_BACKGROUND_CRITERIA = ((60, 22), (200, 10))
# So is fluctuating sound, if it has this many frames after the last one within this many dB of the
# peak. Its level is this percentile, which leaves out the soft ending of the speech.
_FLUCTUATING_FRAME_COUNT, _FLUCTUATING_BELOW_PEAK_DB, _FLUCTUATING_PERCENTILE = 400, 25, 75
# A clip that is stationary throughout is a test signal above this level, and noise below it.
_MAX_NOISE_DBFS = -50
_MIN_RMS = 1e-10

type Levels = NDArray[np.floating]  # in dBFS, one for each frame


def find_speech_end(samples: Samples, sample_rate: int) -> float | None:
    """Return the offset in seconds at which the trailing silence starts, or None if all is silent.

    Silence is digital silence, a DC offset, dither, background noise and isolated clicks.
    """
    frame_size = round(FRAME_SECONDS * sample_rate)
    if len(samples) < frame_size:
        return None
    # The last frame overlaps the previous one, so that it is complete.
    frame_starts = np.minimum(np.arange(0, len(samples), frame_size), len(samples) - frame_size)
    frames = sliding_window_view(samples, frame_size)[frame_starts]
    # The standard deviation is the RMS without the DC offset.
    levels = 20 * np.log10(np.maximum(frames.std(axis=1), _MIN_RMS))
    smoothed_levels = _apply_median_filter(levels, _SOUND_FILTER_SIZE)
    if _is_silent(smoothed_levels):
        return None
    speech_threshold = float(smoothed_levels.max()) - _SPEECH_RANGE_DB
    background_indices, background_level = _find_background(levels, smoothed_levels)
    fluctuating_level = _measure_fluctuating_background(smoothed_levels, speech_threshold)
    noise_level = max(background_level, fluctuating_level)
    threshold = max(speech_threshold, noise_level + _STATIONARY_RANGE_DB)
    last_index = _find_last_sound(levels, threshold)
    # Until a stationary background starts, a soft ending may be below its level.
    end_index = background_indices[background_indices > last_index].min(initial=len(levels))
    if end_index < len(levels) and fluctuating_level <= background_level:
        last_index = max(last_index, _find_last_sound(levels[:end_index], speech_threshold))
    if last_index == len(frames) - 1:
        return len(samples) / sample_rate
    # The last loud sample of that frame. Noise stays under twice the threshold, which is an RMS.
    amplitudes = np.abs(frames[last_index] - np.median(frames[last_index + 1]))
    is_loud = amplitudes >= min(2 * 10 ** (threshold / 20), amplitudes.max())
    return int(frame_starts[last_index] + np.flatnonzero(is_loud)[-1] + 1) / sample_rate


def _apply_median_filter(levels: Levels, size: int) -> Levels:
    """Filter `levels`, with silence beyond both ends of the clip."""
    radius = min(size, len(levels)) // 2
    padded_levels = np.pad(levels, radius, constant_values=20 * np.log10(_MIN_RMS))
    return np.sort(sliding_window_view(padded_levels, 2 * radius + 1), axis=1)[:, radius]


def _is_silent(levels: Levels) -> bool:
    is_noise = np.ptp(levels) < _STATIONARY_RANGE_DB and levels.max() < _MAX_NOISE_DBFS
    return bool(is_noise or levels.max() < 20 * np.log10(SILENCE_THRESHOLD))


def _find_last_sound(levels: Levels, threshold: float) -> int:
    """Return the index of the last frame above `threshold`, ignoring clicks, or -1 if none is."""
    is_sound = _apply_median_filter(levels, _SOUND_FILTER_SIZE) > threshold
    end_index = _find_last_index(is_sound) + _RELEASE_FRAME_COUNT + 1
    is_sound[:end_index] |= (
        _apply_median_filter(levels, _RELEASE_FILTER_SIZE)[:end_index] > threshold
    )
    return _find_last_index(levels[: _find_last_index(is_sound) + 1] > threshold)


def _find_last_index(mask: NDArray[np.bool]) -> int:
    return int(np.flatnonzero(mask).max(initial=-1))


def _find_tail_index(levels: Levels, below_peak_db: float) -> int:
    """Return the index from which all `levels` are at least `below_peak_db` below their peak."""
    return _find_last_index(levels > levels.max() - below_peak_db) + 1


def _measure_fluctuating_background(levels: Levels, threshold: float) -> float:
    """Return the level of the faint sound above `threshold` at the end, or -inf if it is short."""
    tail_levels = levels[_find_tail_index(levels, _FLUCTUATING_BELOW_PEAK_DB) :]
    sound_levels = tail_levels[tail_levels > threshold]
    if len(sound_levels) < _FLUCTUATING_FRAME_COUNT:
        return -np.inf
    return float(np.percentile(sound_levels, _FLUCTUATING_PERCENTILE))


def _find_background(levels: Levels, smoothed_levels: Levels) -> tuple[NDArray[np.intp], float]:
    """Return where stationary windows start after the last loud frame, and their highest level."""
    start_indices, max_level = np.array([], np.intp), -np.inf
    fine_levels = _apply_median_filter(levels, _RELEASE_FILTER_SIZE)
    for frame_count, below_peak_db in _BACKGROUND_CRITERIA:
        tail_index = _find_tail_index(smoothed_levels, below_peak_db)
        if len(levels) - tail_index >= frame_count:
            windows = sliding_window_view(smoothed_levels[tail_index:], frame_count)
            fine_windows = sliding_window_view(fine_levels[tail_index:], frame_count)
            indices = np.flatnonzero(
                (np.ptp(windows, axis=1) < _STATIONARY_RANGE_DB)
                & (np.ptp(fine_windows, axis=1) < _SYLLABLE_RANGE_DB)
            )
            start_indices = np.concatenate([start_indices, tail_index + indices])
            max_level = float(windows.max(axis=1)[indices].max(initial=max_level))
    return start_indices, max_level
