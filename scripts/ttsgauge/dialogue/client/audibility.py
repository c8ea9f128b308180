"""Find the audible part of a clip or a reply."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ttsgauge.asr.voice_activity import FRAME_SECONDS
from ttsgauge.core.audio import ANALYSIS_RATE, PCM16_FULL_SCALE, Audio, Samples, resample_audio
from ttsgauge.dialogue.client.vad import detect_speech_frames, split_frames

# These three are X-Talk's thresholds, so that clean audio gives the latency that X-Talk reports.
MIN_AMPLITUDE = 300 / PCM16_FULL_SCALE
MIN_PEAK_RATIO = 0.02
MIN_SEGMENT_SECONDS = 0.08
MAX_GAP_SECONDS = 0.25  # Samples above the threshold and at most this far apart form one segment.
FRAME_MS = round(1000 * FRAME_SECONDS)
GAP_FRAMES = round(MAX_GAP_SECONDS / FRAME_SECONDS)
# Audio above this proportion of the peak is never background, even if it is a tone or music.
_MAX_BACKGROUND_RATIO = 0.25
_NOISE_MARGIN = 1.6  # Steady noise stays below this multiple of its median frame peak.
_MIN_NOISE_FRAMES = 6


@dataclass
class SpeechSpan:
    """Speech without a pause. Its boundaries, in seconds, are provisional while `is_open`."""

    start: float
    end: float
    is_open: bool = True
    ends_abruptly: bool = False
    resumes_previous: bool = False  # whether it continues the previous span's truncated waveform
    is_onset_masked: bool = False  # whether a loud background may have covered its start


def find_audible_span(
    audio: Audio, exclude_breaths: bool = False, speech_flags: list[bool] | None = None
) -> tuple[float, float] | None:
    """Return the seconds of the first and last audible sample, or None if there is none.

    Clicks and steady background noise are ignored. `exclude_breaths` also ignores quiet segments
    without speech. `speech_flags` is the result of `detect_speech_frames`, if already computed.
    """
    amplitudes = np.abs(audio.samples)
    peak_amplitude = amplitudes.max(initial=0)
    if peak_amplitude < MIN_AMPLITUDE:
        return None
    frame_size = round(audio.rate * FRAME_SECONDS)
    frame_peaks = split_frames(amplitudes, frame_size).max(axis=1)
    speech_flags = speech_flags or detect_speech_frames(resample_audio(audio, ANALYSIS_RATE))
    is_speech = np.resize(speech_flags or [False], len(frame_peaks))
    max_noise_amplitude = estimate_max_noise_amplitude(frame_peaks, is_speech)
    threshold = max(MIN_AMPLITUDE, MIN_PEAK_RATIO * peak_amplitude, max_noise_amplitude)
    audible_indices = np.flatnonzero(amplitudes >= threshold)
    gap_indices = np.flatnonzero(np.diff(audible_indices) > MAX_GAP_SECONDS * audio.rate)
    start_indices, end_indices = (
        audible_indices[np.append(0, gap_indices + 1)],
        audible_indices[np.append(gap_indices, -1)] + 1,
    )

    def is_segment_audible(start_index: int, end_index: int) -> bool:
        frame_slice = slice(start_index // frame_size, end_index // frame_size + 1)
        is_quiet = frame_peaks[frame_slice].max() < _MAX_BACKGROUND_RATIO * peak_amplitude
        is_breath = is_quiet and is_speech.any() and not is_speech[frame_slice].any()
        if exclude_breaths and is_breath:
            return False
        return end_index - start_index >= MIN_SEGMENT_SECONDS * audio.rate

    segments = [
        (start_index, end_index)
        for start_index, end_index in zip(start_indices, end_indices, strict=True)
        if is_segment_audible(start_index, end_index)
    ]
    if not segments:
        return None
    return float(segments[0][0] / audio.rate), float(segments[-1][1] / audio.rate)


def estimate_max_noise_amplitude(frame_peaks: Samples, is_speech: NDArray[np.bool_]) -> float:
    """Estimate the maximum noise amplitude from non-speech frames, excluding zero padding."""
    is_padding = frame_peaks <= 2 / PCM16_FULL_SCALE
    # Synthetic speech is adjacent to padding, and the frames near speech are onsets and decays.
    is_near_speech = np.convolve(is_speech, np.ones(7))[3:-3] > 0
    segment_ids = np.cumsum(is_padding)
    is_in_speech_segment = np.isin(segment_ids, segment_ids[is_speech & ~is_padding])
    noise_peaks = np.sort(frame_peaks[is_in_speech_segment & ~is_near_speech & ~is_padding])
    if not is_speech.any() or len(noise_peaks) < _MIN_NOISE_FRAMES:
        return 0
    # Use the lower half, because quiet speech that Silero missed is louder than the pauses.
    median_peak = float(np.median(noise_peaks[: max(len(noise_peaks) // 2, _MIN_NOISE_FRAMES)]))
    if median_peak >= _MAX_BACKGROUND_RATIO * frame_peaks.max():
        return 0
    return _NOISE_MARGIN * median_peak
