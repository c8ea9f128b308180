"""Trim a clip to its speech, so that room tone or noise at its edges does not affect a score."""

import numpy as np

from ttsgauge.asr.voice_activity import (
    FRAME_SAMPLES,
    FRAME_SECONDS,
    SPEECH_THRESHOLD,
    compute_speech_probabilities,
)
from ttsgauge.core.audio import MIN_SECONDS, Samples
from ttsgauge.judges.features.level import WINDOW_SAMPLES, sum_windows, trim_silence

SPEECH_BELOW_PEAK_DB = 25
# The VAD depends on the level, so it gets every clip with this RMS in the loudest window.
VAD_PEAK_RMS = 0.15
ONSET_FRAMES = 2  # The VAD's probability rises this long after speech starts.


def trim_to_speech(clip: Samples) -> Samples:
    """Keep the VAD's first to last speech frame, and of that, the span within 25 dB of the peak.

    Where the VAD finds less than MIN_SECONDS of speech, as in a whisper, only the level decides.
    """
    clip = np.trim_zeros(clip)
    if len(clip) > WINDOW_SAMPLES:
        clip = clip - clip.mean()
        peak_rms = np.sqrt(sum_windows(clip.astype(np.float64) ** 2).max() / WINDOW_SAMPLES)
        probabilities = compute_speech_probabilities(clip * (VAD_PEAK_RMS / (peak_rms or 1)))
        speech_frames = np.flatnonzero(probabilities >= SPEECH_THRESHOLD)
        if len(speech_frames) * FRAME_SECONDS >= MIN_SECONDS:
            first_frame = max(speech_frames[0] - ONSET_FRAMES, 0)
            clip = clip[first_frame * FRAME_SAMPLES : (speech_frames[-1] + 1) * FRAME_SAMPLES]
    return trim_silence(clip, SPEECH_BELOW_PEAK_DB)
