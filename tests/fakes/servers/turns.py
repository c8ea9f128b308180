"""Turn detection by level, for the fake agents that have a known delay."""

import asyncio
import time

import numpy as np


class LevelVad:
    """Treats any loud audio as speech. A turn ends after `silence_seconds` without it."""

    def __init__(self, sample_rate, silence_seconds):
        self.sample_rate, self.silence_seconds = sample_rate, silence_seconds
        self.is_speaking, self._silent_count = False, 0
        self.speech_end = 0  # on the monotonic clock, for a frame that arrives at its start

    def process_frame(self, samples):
        """Return whether `is_speaking` changed."""
        was_speaking = self.is_speaking
        loud_indices = np.flatnonzero(np.abs(samples.astype(int)) > 1000)
        if len(loud_indices):
            self.speech_end = time.monotonic() + (loud_indices[-1] + 1) / self.sample_rate
            self.is_speaking, self._silent_count = True, 0
        else:
            self._silent_count += len(samples)
            self.is_speaking &= self._silent_count < self.silence_seconds * self.sample_rate
        return self.is_speaking != was_speaking


async def sleep_until(deadline):
    await asyncio.sleep(deadline - time.monotonic())
