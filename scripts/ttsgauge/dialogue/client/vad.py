"""Voice activity detection on a stream, and turn detection from its per-frame output."""

from collections import deque

import numpy as np

from ttsgauge.asr.voice_activity import (
    CONTEXT_SAMPLES,
    FRAME_SAMPLES,
    FRAME_SECONDS,
    SPEECH_THRESHOLD,
    STATE_SIZE,
    compute_speech_probabilities,
    load_silero_session,
)
from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.dialogue.client.events import ClientEvent, ClientEventType

TURN_START_FRAMES = 8
# The audio before SPEECH_START that belongs to the turn. X-Talk's server keeps the same duration.
PRE_ROLL_SECONDS = 1.0


class SileroVad:
    """The recurrent state of the Silero model for one audio stream."""

    def __init__(self) -> None:
        self._session = load_silero_session("silero_vad.onnx")
        self._state = np.zeros((2, 1, STATE_SIZE), np.float32)
        self._window = np.zeros(CONTEXT_SAMPLES, np.float32)

    def is_speech(self, frame: Samples) -> bool:
        """Classify the stream's next frame of `FRAME_SAMPLES` samples at 16 kHz."""
        self._window = np.concatenate([self._window[-CONTEXT_SAMPLES:], frame])
        inputs = {"input": self._window[None], "state": self._state, "sr": np.array(ANALYSIS_RATE)}
        probability, self._state = self._session.run(None, inputs)
        return bool(probability.item() >= SPEECH_THRESHOLD)


def split_frames(samples: Samples, frame_size: int = FRAME_SAMPLES) -> Samples:
    """Reshape `samples` into one row per frame, zero-padding the last frame."""
    return np.pad(samples, (0, -len(samples) % frame_size)).reshape(-1, frame_size)


def detect_speech_frames(samples: Samples) -> list[bool]:
    """Return a speech flag per frame of 16 kHz audio, starting from a fresh model state."""
    if not len(samples):
        return []
    return list(map(bool, compute_speech_probabilities(samples) >= SPEECH_THRESHOLD))


class TurnDetector:
    """Debounces per-frame speech flags. A turn ends after `redemption_ms` without speech."""

    def __init__(self, redemption_ms: float) -> None:
        self._turn_end_frames = max(1, round(redemption_ms / 1000 / FRAME_SECONDS))
        self._mismatch_count = 0  # consecutive frames whose flag differs from is_speaking
        self.is_speaking = False

    def process_frame(self, is_speech: bool) -> bool:
        """Consume the next frame's flag, and return whether `is_speaking` changed."""
        self._mismatch_count = self._mismatch_count + 1 if is_speech != self.is_speaking else 0
        required_count = self._turn_end_frames if self.is_speaking else TURN_START_FRAMES
        if self._mismatch_count < required_count:
            return False
        self.is_speaking, self._mismatch_count = is_speech, 0
        return True


class SpeechGate:
    """Drops the audio between turns, for a server that treats all uncommitted audio as one turn.

    It depends only on the client's VAD events, so it also drops background noise.
    """

    def __init__(self) -> None:
        self._pre_roll: deque[ClientEvent] = deque(maxlen=int(PRE_ROLL_SECONDS / FRAME_SECONDS))
        self._is_open = False

    def filter_event(self, event: ClientEvent) -> list[ClientEvent]:
        """Return the events to send for `event`. The pre-roll directly follows SPEECH_START."""
        match event.type:
            case ClientEventType.AUDIO if not self._is_open:
                self._pre_roll.append(event)
                return []
            case ClientEventType.SPEECH_START:
                events = [event, *self._pre_roll]
                self._pre_roll.clear()
                self._is_open = True
                return events
            case ClientEventType.SPEECH_END:
                self._is_open = False
            case ClientEventType.LONG_SILENCE:
                return []  # The server has no idle audio to discard.
        return [event]
