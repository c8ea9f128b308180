"""The simulated microphone: one frame after another without gaps, and the client's VAD events."""

from collections import deque
from typing import TYPE_CHECKING

from ttsgauge.asr.voice_activity import FRAME_SECONDS
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.events import ClientEvent, ClientEventType
from ttsgauge.dialogue.client.vad import TurnDetector

if TYPE_CHECKING:
    from ttsgauge.dialogue.client.channel import Channel

LATE_FRAME_SECONDS = 0.01
LONG_SILENCE_SECONDS = 30


class Microphone:
    """Appends its events to `outbox`. `detector` is None unless the client's VAD is enabled.

    `channel` is None unless the case has noise or the telephone band.
    """

    def __init__(
        self,
        run: CaseRun,
        sample_rate: int,
        detector: TurnDetector | None,
        outbox: list[ClientEvent],
        frame_seconds: float = FRAME_SECONDS,
        channel: Channel | None = None,
    ) -> None:
        self._channel = channel
        self._run, self._detector, self._outbox = run, detector, outbox
        self.frame_seconds = frame_seconds  # The client's VAD requires the default.
        self._silent_frame = bytes(2 * round(sample_rate * frame_seconds))
        self._frames: deque[bytes] = deque()
        self._speech_flags: deque[bool] = deque()
        self._sent_count = 0
        self._last_long_silence_time = 0.0

    @property
    def next_frame_time(self) -> float:
        """Derived from the frame count, so that one late frame does not delay the others."""
        return self._sent_count * self.frame_seconds

    @property
    def is_idle(self) -> bool:
        return not self._frames

    def queue_clip(self, frames: list[bytes], speech_flags: list[bool]) -> None:
        self._frames, self._speech_flags = deque(frames), deque(speech_flags)

    def send_frame(self, now: float) -> None:
        """Send the next frame at its start time, as X-Talk's script does.

        A physical microphone would send it at its end time.
        """
        if now - self.next_frame_time > LATE_FRAME_SECONDS:
            self._run.late_frames.append((self.next_frame_time, now))
        self._sent_count += 1
        frame = self._frames.popleft() if self._frames else None
        if self._channel:
            frame = self._channel.transmit_frame(frame, self._frames[0] if self._frames else None)
        self._outbox.append(ClientEvent(ClientEventType.AUDIO, audio=frame or self._silent_frame))
        if now - self._silence_start >= LONG_SILENCE_SECONDS:
            self._last_long_silence_time = now
            self._outbox.append(ClientEvent(ClientEventType.LONG_SILENCE))
        if self._detector:
            self._update_vad(self._detector, now)

    def _update_vad(self, detector: TurnDetector, now: float) -> None:
        if self._channel:
            is_speech = self._channel.is_speech
        else:
            is_speech = self._speech_flags.popleft() if self._speech_flags else False
        if not detector.process_frame(is_speech):
            return
        if detector.is_speaking:
            self._outbox.append(ClientEvent(ClientEventType.SPEECH_START))
        else:
            self._outbox.append(ClientEvent(ClientEventType.SPEECH_END))
            self._run.record_detected_end(now)

    @property
    def _silence_start(self) -> float:
        """The last end of speech or the last LONG_SILENCE event, whichever is later."""
        speech_ends = (turn.speech_end for turn in reversed(self._run.turns) if not turn.is_silent)
        return max(self._last_long_silence_time, next(speech_ends, 0))
