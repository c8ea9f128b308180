"""Find the agent's speech in the played audio while the case runs.

Silero's VAD decides what is speech, and the amplitude gives its boundaries to a millisecond.
"""

from array import array
from dataclasses import dataclass

import numpy as np

from ttsgauge.asr.voice_activity import FRAME_SAMPLES
from ttsgauge.core.audio import ANALYSIS_RATE, Samples, convert_to_pcm16, decode_pcm16
from ttsgauge.dialogue.client import echo
from ttsgauge.dialogue.client.audibility import (
    FRAME_MS,
    GAP_FRAMES,
    MIN_AMPLITUDE,
    MIN_PEAK_RATIO,
    MIN_SEGMENT_SECONDS,
    SpeechSpan,
    estimate_max_noise_amplitude,
)
from ttsgauge.dialogue.client.background import (
    ONSET_CONTEXT_MS,
    BackgroundLevel,
    measure_covered_onset_ms,
)
from ttsgauge.dialogue.client.spectrum import (
    compute_spectral_similarity,
    has_constant_spectrum,
    is_tonal,
)
from ttsgauge.dialogue.client.tone_detection import LOUD_AMPLITUDE, ToneDetector
from ttsgauge.dialogue.client.vad import SileroVad, split_frames

_SAMPLES_PER_MS = ANALYSIS_RATE // 1000
_SILENCE_AMPLITUDE = MIN_AMPLITUDE / 20  # A frame below this is not analyzed.
_MAX_THRESHOLD_RATIO = 0.03  # of the peak, so that a quiet voice's onset is not measured late
# Above these proportions of the speech's peak, a background often delays the onset by over 20 ms.
_MAX_BACKGROUND_RATIO, _MAX_STEADY_BACKGROUND_RATIO = 0.06, 0.1
_MIN_SPEECH_FRAMES = 5  # Silero reports up to four frames at the onset of a tone or a note.
_ECHO_ONSET_FRAMES = 2
_MAX_MISSED_FRAMES = 25  # Silero can miss this much at either end of an utterance.
# A burst is audible sound without a longer gap than the first value. One that is not speech
# belongs to an utterance if it is this near and this long, like the s of "stop" and unlike a click.
_BURST_GAP_MS, _MAX_BURST_DISTANCE_MS, _MIN_BURST_MS = 40, 150, 20
_MIN_BEEP_MS = 40
# Quiet sound is background, such as distant voices, unless it has the dips between syllables.
_MAX_BACKGROUND_AMPLITUDE, _MAX_DIP_RATIO = 0.1, 0.08
# The proportions of the peak that a natural decay stays below in its last 10, 30 and 60 ms.
_MAX_DECAY_RATIOS = {10: 0.08, 30: 0.35, 60: 0.4}
_SPLICE_MS, _MIN_SPLICE_SIMILARITY = 16, 0.9
_ATTACK_MS, _MAX_ATTACK_RATIO = 6, 0.2  # A new sentence rarely rises this fast.


@dataclass
class _Candidate:
    """Sound that may become a span. The indices count frames."""

    first_index: int
    last_audible_index: int
    threshold: float
    speech_count: int = 0
    last_speech_index: int = 0
    span: SpeechSpan | None = None


class SpeechDetector:
    """Consumes consecutive 32 ms frames from the start of the session."""

    def __init__(self) -> None:
        self.echo_estimator = echo.EchoEstimator()
        self._vad = SileroVad()
        self._pcm = array("h", bytes(2 * echo.WINDOW_SAMPLES))  # 16 kHz, after leading zeros
        self._envelope = array("f")  # the peak of each millisecond, with the echo zeroed
        self._peaks: list[float] = []
        self._echo_levels: list[float] = []
        self._speech_flags: list[bool] = []
        self._silent_count = GAP_FRAMES
        self._background = BackgroundLevel()
        self._candidate: _Candidate | None = None
        self._next_free_index = 0  # the first frame after the last span
        self._speech_spans: list[SpeechSpan] = []
        self._tone_detector = ToneDetector(self._envelope)

    @property
    def has_speech(self) -> bool:
        return bool(self._speech_spans)

    @property
    def spans(self) -> list[SpeechSpan]:
        """The agent's speech or, until it has spoken, its sustained sounds such as test tones."""
        return self._speech_spans or self._tone_detector.spans

    @property
    def is_undecided(self) -> bool:
        """Whether the latest audio may be the start of a span."""
        return self._candidate is not None and self._candidate.span is None

    def is_audible(self, samples: Samples) -> bool:
        """Return whether `samples`, which have not been played, exceed the background level."""
        if not len(samples):
            return False
        peak = (float(samples.max()) - float(samples.min())) / 2
        return peak >= max(MIN_AMPLITUDE / 3, self._background.estimate_amplitude())

    def process_frame(self, samples: Samples) -> None:
        """Analyze the next frame, which may have any sample rate."""
        self._append_features(samples)
        index = len(self._peaks) - 1
        self._forget_stopped_background(index)
        self._update_candidate(index)
        # The delay keeps an onset that Silero has not yet reported out of the background.
        past_index = index - GAP_FRAMES
        is_background = not self._candidate and past_index >= self._next_free_index
        if is_background and not self._echo_levels[past_index]:
            self._background.peaks.append(self._peaks[past_index])
        if not self.has_speech:
            frame = self._read_samples(index * FRAME_MS, (index + 1) * FRAME_MS)
            self._tone_detector.process_frame(index, self._peaks[index], frame)

    def close_spans(self) -> None:
        """Finalize the open span at the end of the session."""
        if self._candidate:
            self._close_candidate(self._candidate)

    def _append_features(self, samples: Samples) -> None:
        envelope, frame = np.zeros(FRAME_MS, np.float32), np.zeros(FRAME_SAMPLES, np.float32)
        if np.ptp(samples) >= 2 * _SILENCE_AMPLITUDE:
            # The median removes DC. The mean would shift the silence before an onset.
            samples = samples - np.partition(samples, len(samples) // 2)[len(samples) // 2]
            millisecond_starts = np.arange(FRAME_MS) * len(samples) // FRAME_MS
            envelope = np.maximum.reduceat(np.abs(samples), millisecond_starts)
            # A band-limited resampler would delay the stream by up to 100 ms.
            positions = np.arange(FRAME_SAMPLES) * (len(samples) / FRAME_SAMPLES)
            frame = np.interp(positions, np.arange(len(samples)), samples).astype(np.float32)
        self._pcm.frombytes(convert_to_pcm16(frame).tobytes())
        echo_level = 0.0
        if envelope.any():
            if self._silent_count >= GAP_FRAMES:
                self._vad = SileroVad()
            self._silent_count = 0
            window = decode_pcm16(self._pcm[-echo.WINDOW_SAMPLES :].tobytes())
            end_index = len(self._pcm) - echo.WINDOW_SAMPLES
            echo_level = self.echo_estimator.estimate_level(window, end_index)
            envelope[envelope <= echo_level] = 0
        else:
            self._silent_count += 1
        self._speech_flags.append(self._silent_count < GAP_FRAMES and self._vad.is_speech(frame))
        self._envelope.frombytes(envelope.tobytes())
        self._peaks.append(float(envelope.max()))
        self._echo_levels.append(echo_level)

    def _forget_stopped_background(self, index: int) -> None:
        """Reset the level when a loud background, such as hold music, is no longer there."""
        level = self._background.estimate_amplitude()
        if level < LOUD_AMPLITUDE or self._echo_levels[index] or self._peaks[index] > level / 16:
            return
        self._background.peaks.clear()
        if self._candidate:
            self._candidate.threshold = _SILENCE_AMPLITUDE
        elif not self._speech_flags[index]:
            self._next_free_index = index

    def _update_candidate(self, index: int) -> None:
        peak, is_speech = self._peaks[index], self._speech_flags[index]
        if not self._candidate and is_speech:
            threshold = max(self._background.estimate_amplitude(), _SILENCE_AMPLITUDE)
            if peak > threshold:
                self._candidate = _Candidate(index, index, threshold)
        if not (candidate := self._candidate):
            return
        if is_speech and (peak or not self._echo_levels[index]):
            candidate.speech_count += 1
            candidate.last_speech_index = index
        if peak > candidate.threshold:
            candidate.last_audible_index = index
            if candidate.span:
                candidate.span.end = (index + 1) * FRAME_MS / 1000
        if (
            index - candidate.last_audible_index >= GAP_FRAMES
            or index - candidate.last_speech_index >= _MAX_MISSED_FRAMES
        ):
            self._close_candidate(candidate)
        elif not candidate.span:
            self._confirm_candidate(candidate)

    def _confirm_candidate(self, candidate: _Candidate) -> None:
        """Give `candidate` a span if it is speech, or add it to the background if time is up."""
        peaks = self._peaks[candidate.first_index :]
        echo_levels = self._echo_levels[candidate.first_index :]
        unmasked_peaks = [peak for peak, level in zip(peaks, echo_levels, strict=True) if not level]
        is_steady = (
            candidate.threshold == _SILENCE_AMPLITUDE
            and max(peaks) < _MAX_BACKGROUND_AMPLITUDE
            and min(unmasked_peaks[1:], default=1) > _MAX_DIP_RATIO * max(peaks)
        )
        # Over a background, an echo takes a few frames to correlate with the user's voice.
        may_be_echo = self.echo_estimator.may_have_echo(len(self._peaks) * FRAME_MS / 1000)
        min_count = _MIN_SPEECH_FRAMES + (_ECHO_ONSET_FRAMES if any(echo_levels) else 0)
        is_early = may_be_echo and len(peaks) < _MIN_SPEECH_FRAMES + _ECHO_ONSET_FRAMES
        if candidate.speech_count >= min_count and not (is_steady or is_early):
            span = self._measure_span(candidate)
            speech_ms = candidate.first_index * FRAME_MS, candidate.last_speech_index * FRAME_MS
            if span and not (self._is_tonal(*speech_ms, frequency_count=4) or self._is_buzz(span)):
                candidate.span = span
                self._speech_spans.append(span)
                return
        if len(peaks) >= _MAX_MISSED_FRAMES:
            self._background.peaks.extend(peaks[:-GAP_FRAMES])
            self._candidate = None

    def _close_candidate(self, candidate: _Candidate) -> None:
        self._candidate = None
        if not (span := candidate.span):
            return
        if final_span := self._measure_span(candidate):
            span.start, span.end = final_span.start, final_span.end
            span.ends_abruptly = final_span.ends_abruptly
        self._correct_onset(span, candidate)
        span.is_open = False
        self._next_free_index = round(span.end * 1000) // FRAME_MS + 1

    def _correct_onset(self, span: SpeechSpan, candidate: _Candidate) -> None:
        """Move the start of `span` to where it is without the background, or mark it as masked."""
        peak = max(self._peaks[candidate.first_index :])
        if candidate.threshold <= max(_MAX_THRESHOLD_RATIO * peak, _SILENCE_AMPLITUDE):
            return
        start_ms = round(span.start * 1000)
        context_start_ms = max(start_ms - ONSET_CONTEXT_MS, self._next_free_index * FRAME_MS)
        context = self._read_samples(context_start_ms, start_ms)
        covered_ms = measure_covered_onset_ms(context, MIN_PEAK_RATIO * peak)
        max_ratio = _MAX_BACKGROUND_RATIO if covered_ms is None else _MAX_STEADY_BACKGROUND_RATIO
        span.start -= (covered_ms or 0) / 1000
        span.is_onset_masked = candidate.threshold > max_ratio * peak

    def _measure_span(self, candidate: _Candidate) -> SpeechSpan | None:
        """Return the boundaries of `candidate`'s speech so far, or None if it has none."""
        first_index = max(candidate.first_index - _MAX_MISSED_FRAMES, self._next_free_index)
        peaks = np.array(self._peaks[first_index:], np.float32)
        is_speech = np.array(self._speech_flags[first_index:])
        peak = float(peaks[is_speech].max(initial=0))
        if peak < max(MIN_AMPLITUDE, 1.5 * candidate.threshold):
            return None
        threshold = max(
            candidate.threshold,
            estimate_max_noise_amplitude(peaks, is_speech),
            MIN_PEAK_RATIO * peak,
            min(MIN_AMPLITUDE, _MAX_THRESHOLD_RATIO * peak),
        )
        speech_indices = first_index + np.flatnonzero(is_speech & (peaks >= threshold))
        if not len(speech_indices):
            return None
        speech_start_ms = int(speech_indices[0]) * FRAME_MS
        speech_end_ms = (int(speech_indices[-1]) + 1) * FRAME_MS
        utterance = self._select_utterance(
            first_index * FRAME_MS, threshold, speech_start_ms, speech_end_ms
        )
        if not utterance:
            return None
        start_ms, end_ms = utterance
        # Sound that lasts longer than Silero can miss is music, and gives no boundary.
        max_missed_ms = (_MAX_MISSED_FRAMES - 1) * FRAME_MS
        if speech_start_ms - start_ms >= max_missed_ms:
            start_ms = speech_start_ms
        if end_ms - speech_end_ms >= max_missed_ms:
            return SpeechSpan(start_ms / 1000, speech_end_ms / 1000)
        return SpeechSpan(
            start_ms / 1000,
            end_ms / 1000,
            ends_abruptly=self._is_truncated_at(end_ms, peak, threshold, candidate.threshold),
            resumes_previous=not candidate.span and self._is_resumed_at(start_ms, peak),
        )

    def _find_bursts(self, start_ms: int, threshold: float) -> list[tuple[int, int]]:
        """Return the start and end, in milliseconds, of each burst that is longer than a click."""
        times = start_ms + np.flatnonzero(np.array(self._envelope[start_ms:]) >= threshold)
        return [
            (int(burst[0]), int(burst[-1]) + 1)
            for burst in np.split(times, np.flatnonzero(np.diff(times) > _BURST_GAP_MS) + 1)
            if len(burst) and burst[-1] - burst[0] >= _MIN_BURST_MS
        ]

    def _skip_leading_beep(self, start_ms: int, end_ms: int, threshold: float) -> int:
        """Return where the burst starts after a beep that precedes it with only a short gap."""
        envelope = np.array(self._envelope[start_ms:end_ms])
        levels = np.lib.stride_tricks.sliding_window_view(envelope, _MIN_BURST_MS // 4).max(axis=1)
        beep_ms = int(np.argmax(levels < threshold))
        if not self._is_tonal(start_ms, start_ms + beep_ms, 2):
            return start_ms
        return start_ms + beep_ms + int(np.argmax(envelope[beep_ms:] >= threshold))

    def _select_utterance(
        self, window_start_ms: int, threshold: float, speech_start_ms: int, speech_end_ms: int
    ) -> tuple[int, int] | None:
        """Return the extent of the bursts in and next to the speech frames, without beeps."""
        bursts = self._find_bursts(window_start_ms, threshold)
        indices = [
            index
            for index, (start_ms, end_ms) in enumerate(bursts)
            if end_ms > speech_start_ms and start_ms < speech_end_ms
        ]
        if not indices:
            return None
        first, last = indices[0], indices[-1]
        while first > 0 and bursts[first][0] - bursts[first - 1][1] <= _MAX_BURST_DISTANCE_MS:
            first -= 1
        while last + 1 < len(bursts) and (
            bursts[last + 1][0] - bursts[last][1] <= _MAX_BURST_DISTANCE_MS
        ):
            last += 1
        while first <= last:
            start_ms, end_ms = bursts[first]
            bursts[first] = self._skip_leading_beep(start_ms, end_ms, threshold), end_ms
            if not self._is_tonal(*bursts[first], 2):
                break
            first += 1
        while first <= last and self._is_tonal(*bursts[last], 2):
            last -= 1
        if first > last or bursts[last][1] - bursts[first][0] < 1000 * MIN_SEGMENT_SECONDS:
            return None
        return bursts[first][0], bursts[last][1]

    def _is_tonal(self, start_ms: int, end_ms: int, frequency_count: int) -> bool:
        """Return whether the interval consists of at most `frequency_count` steady frequencies."""
        if end_ms - start_ms < _MIN_BEEP_MS:
            return False
        return is_tonal(self._read_samples(start_ms, min(end_ms, start_ms + 2000)), frequency_count)

    def _is_buzz(self, span: SpeechSpan) -> bool:
        """Return whether `span` is a tone with harmonics, which Silero may report as speech."""
        samples = self._read_samples(round(span.start * 1000), round(span.end * 1000))
        if self.has_speech or samples.max() < LOUD_AMPLITUDE:
            return False
        frames = split_frames(samples)[:-1]
        return len(frames) > 2 and has_constant_spectrum(frames[frames.any(axis=1)])

    def _is_truncated_at(
        self, end_ms: int, peak: float, threshold: float, background_level: float
    ) -> bool:
        """Return whether the speech is cut off or faded out at `end_ms`, instead of decaying."""
        echo_levels = self._echo_levels[(end_ms - 1) // FRAME_MS :][:GAP_FRAMES]
        min_level = 3 * max(threshold, *echo_levels)

        def has_level(duration_ms: int) -> bool:
            level = max(self._envelope[end_ms - duration_ms : end_ms])
            return level >= max(_MAX_DECAY_RATIOS[duration_ms] * peak, min_level)

        # A final plosive is as abrupt as a cut, but has a quiet tail.
        has_tail = max(self._envelope[end_ms + 3 : end_ms + 30], default=0) > background_level
        if has_level(10) and not has_tail:
            return True
        # An echo may mask the speech that follows a consonant's closure.
        return not any(echo_levels) and (has_level(30) or has_level(60))

    def _is_resumed_at(self, start_ms: int, peak: float) -> bool:
        """Return whether the sound at `start_ms` is the one in which the last span was cut off."""
        if not (self._speech_spans and self._speech_spans[-1].ends_abruptly):
            return False
        if max(self._envelope[start_ms : start_ms + _ATTACK_MS]) < _MAX_ATTACK_RATIO * peak:
            return False
        end_ms = round(self._speech_spans[-1].end * 1000)
        before = self._read_samples(end_ms - _SPLICE_MS, end_ms)
        after = self._read_samples(start_ms, start_ms + _SPLICE_MS)
        return compute_spectral_similarity(before, after) >= _MIN_SPLICE_SIMILARITY

    def _read_samples(self, start_ms: int, end_ms: int) -> Samples:
        start_index, end_index = (
            echo.WINDOW_SAMPLES + time_ms * _SAMPLES_PER_MS for time_ms in (start_ms, end_ms)
        )
        return decode_pcm16(self._pcm[start_index:end_index].tobytes())
