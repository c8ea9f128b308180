"""Add background noise and the telephone band to the microphone's frames.

The constructor filters and scales the lines and the noise. Which noise a line meets depends on
when the line starts, so each frame is mixed when it is sent. No step delays the signal.
"""

import math
from functools import cache

import numpy as np
from scipy.signal import firwin, kaiserord, oaconvolve

from ttsgauge.asr.voice_activity import FRAME_SAMPLES
from ttsgauge.core.audio import Audio, Samples, convert_to_pcm16, decode_pcm16, resample_audio
from ttsgauge.core.hashing import compute_digest
from ttsgauge.core.speech_level import measure_active_level
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.clips import UserClip
from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.noise import generate_noise, make_loop
from ttsgauge.dialogue.client.protocols.audio_formats import MULAW
from ttsgauge.dialogue.client.recording import RECORDING_RATE
from ttsgauge.dialogue.client.vad import SileroVad
from ttsgauge.dialogue.condition import ChannelLevels

TELEPHONE_BAND_HZ = (300, 3400)
NOMINAL_SPEECH_DBFS = -26  # the reference of the SNR for a case without speech
_TRANSITION_HZ, _STOPBAND_DB = 100, 60
_MAX_PEAK = 0.9  # leaves room for G.711's quantization error
_LINE_GAP_SECONDS = 0.5  # longer than the hangover of the active speech level
_MIN_BAND_POWER_RATIO = 1e-5
_RESAMPLING_PASSBAND = 0.9  # as a proportion of the lower Nyquist frequency


class Channel:
    """The signal path of `run`, whose condition is not clean, to an agent at `output_rate`.

    `noise_audio` is the condition's noise file, if it has one. The constructor raises CaseError if
    none of that file's spectrum would reach the agent.
    """

    def __init__(
        self,
        run: CaseRun,
        clips: list[UserClip],
        noise_audio: Audio | None,
        output_rate: int,
        frame_seconds: float,
        with_vad: bool = False,
    ) -> None:
        self._run, self._frame_seconds = run, frame_seconds
        self._rate = MULAW.rate if run.condition.telephone else output_rate
        self._frame_size = round(self._rate * frame_seconds)
        self._output_size = round(output_rate * frame_seconds)
        self.filtered_lines = lines = [self._filter_audio(clip.audio) for clip in clips]
        self._speech_dbfs = self._measure_speech_level(
            [line for line, clip in zip(lines, clips, strict=True) if clip.audible_span]
        )
        noise = self._create_noise(noise_audio)
        peak = max(map(_measure_true_peak, lines)) + _measure_true_peak(Audio(noise, self._rate))
        self._gain = _MAX_PEAK / max(peak, _MAX_PEAK)
        self._noise = noise * self._gain
        # Each line as frames of 16-bit PCM, which are the arguments of `transmit_frame`.
        self.line_frames = [
            UserClip(Audio(line.samples * self._gain, self._rate), None, []).encode_frames(
                self._rate, frame_seconds
            )
            for line in lines
        ]
        self._previous_frame = np.zeros(self._frame_size, np.float32)
        self._sent_frames: list[bytes] = []
        self._vad = SileroVad() if with_vad else None
        if self._vad:  # The first inference is slow.
            self._vad.is_speech(np.zeros(FRAME_SAMPLES, np.float32))
        self.is_speech = False  # the client VAD's decision on the last frame

    def transmit_frame(self, line_frame: bytes | None, next_line_frame: bytes | None) -> bytes:
        """Return the next frame as the agent receives it. An argument is None between lines.

        `next_line_frame` is the resampler's lookahead, which spares it a delay.
        """
        frame_index = len(self._sent_frames)
        frame = self._mix_frame(line_frame, frame_index)
        output_frame = frame
        if self._vad or self._output_size != self._frame_size:
            next_frame = self._mix_frame(next_line_frame, frame_index + 1)
            window = np.concatenate([self._previous_frame, frame, next_frame])
            self._previous_frame = frame
            output_frame = _resample_middle_frame(window, self._output_size)
            if self._vad:
                self.is_speech = self._vad.is_speech(_resample_middle_frame(window, FRAME_SAMPLES))
        self._sent_frames.append(convert_to_pcm16(output_frame).tobytes())
        return self._sent_frames[-1]

    def get_sent_audio(self) -> Audio:
        """Return every transmitted frame, from the start of the session."""
        sample_rate = round(self._output_size / self._frame_seconds)
        return Audio(decode_pcm16(b"".join(self._sent_frames)), sample_rate)

    def measure_levels(self) -> ChannelLevels:
        """Return the levels of the run, after it has been played."""
        gain_db = 20 * math.log10(self._gain)
        if self._speech_dbfs is None:
            return ChannelLevels(round(gain_db, 2), None, None)
        speech_dbfs, snr_db = self._speech_dbfs + gain_db, None
        samples_per_second = self._frame_size / self._frame_seconds
        segments = [
            self._get_noise(
                round(turn.speech_start * samples_per_second),
                round(turn.speech_end * samples_per_second),
            )
            for turn in self._run.turns
            if not turn.is_silent
        ]
        if segments and (noise_power := _measure_power(np.concatenate(segments))):
            snr_db = round(speech_dbfs - 10 * math.log10(noise_power), 2)
        return ChannelLevels(round(gain_db, 2), round(speech_dbfs, 2), snr_db)

    def _filter_audio(self, audio: Audio) -> Audio:
        """Resample `audio` to the channel's rate, and apply the telephone band if it has one."""
        samples = resample_audio(audio, self._rate)
        if self._run.condition.telephone and len(samples):
            # The filter is symmetric, so the centered convolution has no delay.
            samples = oaconvolve(samples, _design_telephone_filter(), mode="same")
        return Audio(samples, self._rate)

    def _measure_speech_level(self, lines: list[Audio]) -> float | None:
        """Return the active level of all `lines` together, since the noise has only one level."""
        if not lines:
            return None
        gap_size = round(_LINE_GAP_SECONDS * self._rate)
        samples = np.concatenate([np.pad(line.samples, (0, gap_size)) for line in lines])
        return measure_active_level(Audio(samples, self._rate))

    def _create_noise(self, noise_audio: Audio | None) -> Samples:
        """Return a loop at the condition's SNR, starting at a seeded offset."""
        run, condition = self._run, self._run.condition
        if condition.noise is None or condition.snr_db is None:
            return np.zeros(self._frame_size, np.float32)
        seed = int(compute_digest(condition.noise_seed, run.case_name, run.repeat), 16)
        random = np.random.default_rng(seed)
        noise_audio = noise_audio or generate_noise(condition.noise, self._rate, random)
        loop = make_loop(self._filter_audio(noise_audio))
        noise_power = _measure_power(loop)
        if noise_power < _MIN_BAND_POWER_RATIO * _measure_power(noise_audio.samples):
            raise CaseError(
                f"{condition.noise} has no sound in the band that the agent receives. Use "
                "another noise file"
            )
        speech_dbfs = NOMINAL_SPEECH_DBFS if self._speech_dbfs is None else self._speech_dbfs
        gain = math.sqrt(10 ** ((speech_dbfs - condition.snr_db) / 10) / noise_power)
        return np.roll(loop, random.integers(len(loop))) * gain

    def _get_noise(self, start_index: int, end_index: int) -> Samples:
        return self._noise[np.arange(start_index, end_index) % len(self._noise)]

    def _mix_frame(self, line_frame: bytes | None, frame_index: int) -> Samples:
        start_index = frame_index * self._frame_size
        frame = self._get_noise(start_index, start_index + self._frame_size)
        if line_frame:
            frame += decode_pcm16(line_frame)
        if not self._run.condition.telephone:
            return frame
        encoded_frame = MULAW.encode_pcm(convert_to_pcm16(frame).tobytes())
        return decode_pcm16(MULAW.decode_to_pcm(encoded_frame))


@cache
def _design_telephone_filter() -> Samples:
    """Return the taps of a linear-phase filter that is flat within TELEPHONE_BAND_HZ."""
    tap_count, beta = kaiserord(_STOPBAND_DB, _TRANSITION_HZ / (MULAW.rate / 2))
    low_hz, high_hz = TELEPHONE_BAND_HZ
    cutoffs_hz = (low_hz - _TRANSITION_HZ / 2, high_hz + _TRANSITION_HZ / 2)
    odd_tap_count = tap_count | 1
    taps = firwin(
        odd_tap_count, cutoffs_hz, window=("kaiser", beta), pass_zero=False, fs=MULAW.rate
    )
    return np.asarray(taps, np.float32)


def _resample_middle_frame(window: Samples, output_size: int) -> Samples:
    """Return the second of the three frames in `window`, resampled to `output_size` samples.

    A streaming resampler would hold samples back. Here the outer frames absorb the edge effects.
    """
    input_size = len(window) // 3
    if input_size == output_size:
        return window[input_size : 2 * input_size]
    taper = _design_spectral_taper(3 * min(input_size, output_size) // 2 + 1)
    spectrum = np.fft.rfft(window, norm="forward")[: len(taper)] * taper
    samples = np.fft.irfft(spectrum, 3 * output_size, norm="forward")
    return samples[output_size : 2 * output_size].astype(np.float32)


@cache
def _design_spectral_taper(bin_count: int) -> Samples:
    """Return a raised-cosine low-pass response, whose impulse response is shorter than a frame."""
    positions = (np.linspace(0, 1, bin_count) - _RESAMPLING_PASSBAND) / (1 - _RESAMPLING_PASSBAND)
    return np.asarray((1 + np.cos(np.pi * positions.clip(0, 1))) / 2, np.float32)


def _measure_power(samples: Samples) -> float:
    return float(np.square(samples).mean(dtype=np.float64))


def _measure_true_peak(audio: Audio) -> float:
    """Return the peak amplitude, including the overshoot between samples that resampling shows."""
    signals = (audio.samples, resample_audio(audio, RECORDING_RATE))
    return max(float(np.abs(samples).max(initial=0)) for samples in signals)
