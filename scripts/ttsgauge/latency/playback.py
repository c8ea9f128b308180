"""Simulate the playback of audio chunks that arrive at known times. All times are in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ttsgauge.core.audio import Samples

AUDIBLE_RMS = 0.01  # -40 dBFS
WINDOW_SECONDS = 0.01
# A shorter stall is within the measurement error, and any real player's buffer would absorb it.
MIN_UNDERRUN_SECONDS = 0.01


@dataclass(frozen=True)
class Playback:
    """A player that starts on the first chunk, and stalls whenever its buffer is empty."""

    start_times: list[float]  # of each chunk
    chunk_durations: Sequence[float]
    stall_durations: list[float]

    @classmethod
    def from_arrivals(
        cls, arrival_times: Sequence[float], chunk_durations: Sequence[float]
    ) -> Playback:
        start_times, stall_durations, buffer_end_time = [], [], arrival_times[0]
        for arrival_time, duration in zip(arrival_times, chunk_durations, strict=True):
            if arrival_time > buffer_end_time:
                stall_durations.append(arrival_time - buffer_end_time)
            start_times.append(max(arrival_time, buffer_end_time))
            buffer_end_time = start_times[-1] + duration
        return cls(start_times, chunk_durations, stall_durations)

    def count_underruns(self) -> int:
        """Count the stalls of at least MIN_UNDERRUN_SECONDS.

        Shorter stalls accumulate. Otherwise a slow stream of small chunks would have no underrun.
        """
        underrun_count, accumulated_seconds = 0, 0.0
        for duration in self.stall_durations:
            accumulated_seconds += duration
            if accumulated_seconds >= MIN_UNDERRUN_SECONDS:
                underrun_count += 1
                accumulated_seconds = 0
        return underrun_count

    def compute_play_time(self, audio_offset: float) -> float:
        """Return the time at which the audio at `audio_offset` is played."""
        chunk_offsets = np.cumsum([0, *self.chunk_durations[:-1]])
        chunk_index = int(np.searchsorted(chunk_offsets, audio_offset + 1e-9)) - 1
        return float(self.start_times[chunk_index] + audio_offset - chunk_offsets[chunk_index])


def find_onset(samples: Samples, sample_rate: int) -> float | None:
    """Return the offset of the first sample above `AUDIBLE_RMS` in an audible window, or None."""
    window_size = round(WINDOW_SECONDS * sample_rate)
    windows = samples[: len(samples) // window_size * window_size].reshape(-1, window_size)
    # The standard deviation is the RMS without the DC offset, which is inaudible.
    audible_indices = np.flatnonzero(windows.std(axis=1) > AUDIBLE_RMS)
    if not len(audible_indices):
        return None
    window_index = int(audible_indices[0])
    dc_offset = windows[window_index - 1].mean() if window_index else 0
    sample_index = int(np.argmax(np.abs(windows[window_index] - dc_offset) > AUDIBLE_RMS))
    return (window_index * window_size + sample_index) / sample_rate
