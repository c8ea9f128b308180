"""Find sustained sounds in the played audio, for a mock agent that replies with tones."""

from array import array
from dataclasses import dataclass

from ttsgauge.core.audio import Samples
from ttsgauge.dialogue.client.audibility import FRAME_MS, GAP_FRAMES, MIN_AMPLITUDE, SpeechSpan
from ttsgauge.dialogue.client.background import BackgroundLevel
from ttsgauge.dialogue.client.spectrum import is_tonal

LOUD_AMPLITUDE = 0.06  # A sound below this counts only if it is a pure tone.
_MIN_AUDIBLE_FRAMES = 9
_STREAM_START_FRAMES = 16


@dataclass
class _Sound:
    first_index: int
    last_index: int
    threshold: float
    audible_count: int = 0
    has_pure_tone: bool = False
    span: SpeechSpan | None = None

    @property
    def starts_with_stream(self) -> bool:
        return self.first_index < _STREAM_START_FRAMES


class ToneDetector:
    """`envelope` is the peak of each millisecond, which the caller extends with each frame."""

    def __init__(self, envelope: array[float]) -> None:
        self._envelope = envelope
        self._background = BackgroundLevel()
        self._sound: _Sound | None = None
        self.spans: list[SpeechSpan] = []

    def process_frame(self, index: int, peak: float, samples: Samples) -> None:
        is_pure_tone = peak >= MIN_AMPLITUDE and is_tonal(samples, 1)
        sound = self._sound
        if (is_pure_tone or peak >= LOUD_AMPLITUDE) and (not sound or sound.starts_with_stream):
            level = self._background.estimate_amplitude()
            if peak >= 3 * level and (not sound or level):
                threshold = max(level, min(peak, LOUD_AMPLITUDE) / 2)
                sound = self._sound = _Sound(index, index, threshold)
        if not sound or sound.starts_with_stream:
            self._background.peaks.append(peak)
        if not sound:
            return
        if peak >= sound.threshold:
            sound.last_index = index
            sound.audible_count += 1
            sound.has_pure_tone |= is_pure_tone
        is_open = index - sound.last_index < GAP_FRAMES
        if sound.audible_count >= _MIN_AUDIBLE_FRAMES:
            # Sound that is there from the start of the stream is background unless it ends.
            if not (is_open and sound.starts_with_stream):
                self._update_span(sound, is_open)
        # An underrun may interrupt a tone, but a series of clicks is not one sound.
        elif sound.last_index < index and not (is_open and sound.has_pure_tone):
            self._sound = None

    def _update_span(self, sound: _Sound, is_open: bool) -> None:
        if not sound.span:
            start_time = self._find_audible_times(sound.first_index, sound.threshold)[0]
            sound.span = SpeechSpan(start_time, start_time)
            self.spans.append(sound.span)
        end_time = self._find_audible_times(sound.last_index, sound.threshold)[-1]
        sound.span.end, sound.span.is_open = end_time + 0.001, is_open
        if not is_open:
            self._sound = None
            if sound.starts_with_stream:
                self._background.peaks.clear()

    def _find_audible_times(self, index: int, threshold: float) -> list[float]:
        """Return the audible milliseconds of frame `index` and the one before, in seconds."""
        return [
            time_ms / 1000
            for time_ms in range(max(index - 1, 0) * FRAME_MS, (index + 1) * FRAME_MS)
            if self._envelope[time_ms] >= threshold
        ]
