"""Detect the echo of the user's voice in the agent's audio, by cross-correlation."""

import numpy as np

from ttsgauge.asr.voice_activity import FRAME_SAMPLES
from ttsgauge.core.audio import ANALYSIS_RATE, Audio, Samples, resample_audio
from ttsgauge.dialogue.client.spectrum import is_tonal
from ttsgauge.dialogue.client.vad import split_frames

WINDOW_SAMPLES = 8 * FRAME_SAMPLES
# A microphone frame is sent at its start time, so an echo can lead by up to one frame.
_MAX_LEAD = FRAME_SAMPLES
_MAX_DELAY = round(0.6 * ANALYSIS_RATE)
_FFT_SIZE = 2**14
_MIN_CORRELATION = 0.8
# One voice correlates with itself briefly by chance. An echo keeps its delay for this many frames.
_MIN_MATCH_COUNT = 6
_MIN_TONE_PROPORTION = 0.7
_LEVEL_MARGIN = 1.5
_DELAY_MARGIN = FRAME_SAMPLES


class EchoEstimator:
    """Estimates the echo's amplitude in each frame. Indices count 16 kHz samples of the session."""

    def __init__(self) -> None:
        self._clips: list[tuple[int, Samples]] = []  # start index and samples
        self._echo_path: tuple[int, float] | None = None  # delay and gain, once confirmed
        self._last_delay = self._match_count = 0

    def add_user_speech(self, start_time: float, samples: Samples) -> None:
        self._clips.append((round(start_time * ANALYSIS_RATE), samples))

    def may_have_echo(self, time: float) -> bool:
        """Return whether the user spoke recently enough for an echo to play at `time`."""
        return any(
            time * ANALYSIS_RATE < start_index + len(clip) + _MAX_DELAY
            for start_index, clip in self._clips[-1:]
        )

    def estimate_level(self, window: Samples, end_index: int) -> float:
        """Return an upper bound of the echo's amplitude in the last frame of `window`.

        `window` is the agent's last `WINDOW_SAMPLES` samples before `end_index`.
        """
        reference = self._read_user_speech(
            end_index - WINDOW_SAMPLES - _MAX_DELAY, end_index + _MAX_LEAD
        )
        if not reference.any():
            return 0
        match = _find_echo_path(window, reference)
        if match:
            self._match_count = self._match_count + 1 if match[0] == self._last_delay else 1
            self._last_delay = match[0]
            if self._match_count >= _MIN_MATCH_COUNT:
                self._echo_path = match
        else:
            self._match_count = 0
        # While both sides speak, the correlation is low and the confirmed path applies.
        if not (echo_path := match or self._echo_path):
            return 0
        delay, gain = echo_path
        source = self._read_user_speech(
            end_index - delay - FRAME_SAMPLES - _DELAY_MARGIN, end_index - delay + _DELAY_MARGIN
        )
        return _LEVEL_MARGIN * gain * float(np.abs(source).max())

    def _read_user_speech(self, start_index: int, end_index: int) -> Samples:
        samples = np.zeros(end_index - start_index, np.float32)
        for clip_index, clip in reversed(self._clips):
            if clip_index + len(clip) <= start_index:
                break
            offset = clip_index - start_index
            part = clip[max(-offset, 0) : max(end_index - clip_index, 0)]
            samples[max(offset, 0) :][: len(part)] = part
        return samples


def create_echo_reference(audio: Audio) -> Samples:
    """Return a line at 16 kHz, or no samples if it is a test tone, which a reply may repeat."""
    samples = resample_audio(audio, ANALYSIS_RATE)
    frames = split_frames(samples)
    peaks = np.abs(frames).max(axis=1, initial=0)
    tonal_flags = [is_tonal(frame, 1) for frame in frames[peaks >= peaks.max(initial=0) / 4]]
    return samples[:0] if sum(tonal_flags) > _MIN_TONE_PROPORTION * len(tonal_flags) else samples


def _find_echo_path(window: Samples, reference: Samples) -> tuple[int, float] | None:
    """Return the delay in samples and the gain, or None if `window` is not part of `reference`."""
    cumulative_energy = np.cumsum(np.square(np.append(0, reference), dtype=np.float64))
    energies = cumulative_energy[len(window) :] - cumulative_energy[: -len(window)] + 1e-6
    spectrum = np.fft.rfft(reference, _FFT_SIZE) * np.fft.rfft(window, _FFT_SIZE).conj()
    projections = np.fft.irfft(spectrum)[: len(energies)] ** 2 / energies
    offset, window_energy = int(projections.argmax()), float(window @ window)
    if projections[offset] <= _MIN_CORRELATION**2 * window_energy:
        return None
    return _MAX_DELAY - offset, float(np.sqrt(window_energy / energies[offset]))
