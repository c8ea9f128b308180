"""Schedule a case run: when each line starts, which event is awaited, and when the run ends.

The state machine does no I/O and reads no clock, so all protocols share it.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ttsgauge.asr.voice_activity import FRAME_SECONDS
from ttsgauge.core.audio import Samples
from ttsgauge.dialogue.cases.criteria import find_missing_phrases
from ttsgauge.dialogue.cases.script import (
    AI_END,
    AI_START,
    MAX_CASE_SECONDS,
    USER_END,
    USER_START,
    Cue,
)
from ttsgauge.dialogue.client.audio_replies import AudioOnlySettings, AudioReplyTracker
from ttsgauge.dialogue.client.case_run import CaseRun, Reply, Transcript, Turn
from ttsgauge.dialogue.client.clips import UserClip
from ttsgauge.dialogue.client.echo import create_echo_reference
from ttsgauge.dialogue.client.events import CaseError, ClientEvent, ServerEvent, ServerEventType
from ttsgauge.dialogue.client.fragments import Fragment, assign_reply_texts, build_transcripts
from ttsgauge.dialogue.client.microphone import Microphone
from ttsgauge.dialogue.client.player import TimedPcm
from ttsgauge.dialogue.client.replies import MAX_REPLY_SECONDS, ReplyTracker
from ttsgauge.dialogue.client.vad import TurnDetector
from ttsgauge.dialogue.config import Criteria

if TYPE_CHECKING:
    from ttsgauge.dialogue.client.channel import Channel

END_IDLE_SECONDS = 1.5  # The run ends after this long without activity following the last reply.
NO_REPLY_WAIT_SECONDS = 5  # The observation period after a turn that is listed in no_reply_to.
# Without the reply's text, this is how long the run waits for an answer that follows a filler.
FILLER_WAIT_SECONDS = 8
_MAX_REPLIES_IN_NOISE = 2  # to one turn: a filler and an answer
_TEXT_EVENT_TYPES = (
    ServerEventType.TRANSCRIPT,
    ServerEventType.PARTIAL_TRANSCRIPT,
    ServerEventType.TRANSCRIPT_DELTA,
    ServerEventType.REPLY_TEXT,
    ServerEventType.REPLY_TEXT_DELTA,
)
_MEASUREMENT_EVENT_TYPES = (ServerEventType.SPEECH_END, ServerEventType.STAGES)


@dataclass(frozen=True)
class PreparedLine:
    """A script line with its audio encoded as microphone frames."""

    cue: Cue
    clip: UserClip
    frames: list[bytes]


class DialogueStateMachine:
    """Records a session into `run`, and appends the events to be sent to `outbox`.

    `timeout` is the number of seconds that the agent may be silent while a reply is awaited. With
    `audio_only`, replies are detected in the played audio.
    """

    def __init__(
        self,
        run: CaseRun,
        lines: list[PreparedLine],
        criteria: Criteria,
        *,
        input_rate: int,
        output_rate: int,
        client_vad: TurnDetector | None,
        timeout: float,
        audio_only: AudioOnlySettings | None = None,
        frame_seconds: float = FRAME_SECONDS,
        channel: Channel | None = None,
    ) -> None:
        self._run, self._lines, self._criteria = run, lines, criteria
        self._timeout = timeout
        self._client_vad = client_vad
        self.outbox: list[ClientEvent] = []
        self._microphone = Microphone(
            run, input_rate, client_vad, self.outbox, frame_seconds, channel
        )
        self._tracker: ReplyTracker | AudioReplyTracker
        self._ignored_event_types: set[ServerEventType] = set()
        self._echo_references: list[Samples] = []
        run.audio_only = audio_only is not None
        if audio_only:
            self._tracker = AudioReplyTracker(run, output_rate, self.outbox, audio_only)
            self._echo_references = [create_echo_reference(line.clip.audio) for line in lines]
            self._ignored_event_types.update(_MEASUREMENT_EVENT_TYPES)
            if not audio_only.uses_agent_text:
                self._ignored_event_types.update(_TEXT_EVENT_TYPES)
        else:
            self._tracker = ReplyTracker(run, output_rate, self.outbox)
        self._player = self._tracker.player
        self._now = self._last_event_time = self._last_playback_time = 0.0
        self._has_server_detected_speech = False
        self._user_fragments: list[Fragment] = []
        self._agent_fragments: list[Fragment] = []
        self.is_finished = False

    @property
    def next_wakeup_time(self) -> float:
        """The latest time at which `advance_clock` must be called again."""
        frame_time, chunk_end_time = self._microphone.next_frame_time, self._player.chunk_end_time
        return frame_time if chunk_end_time is None else min(frame_time, chunk_end_time)

    def handle_event(self, event: ServerEvent, now: float) -> None:
        """Apply an event that arrived at `now`. Raise CaseError if the run cannot continue."""
        now = self._advance_playback(now)
        if event.type in self._ignored_event_types:
            return
        if not self._run.audio_only:
            self._last_event_time = now
        match event.type:
            case ServerEventType.SPEECH_START if self._client_vad:
                raise CaseError(
                    "the server has a VAD of its own, so each turn would be detected twice. Use "
                    "--without-vad, or remove the server's"
                )
            case ServerEventType.SPEECH_START:
                self._has_server_detected_speech = True
            case ServerEventType.SPEECH_END:
                self._run.record_detected_end(now)
            case ServerEventType.TRANSCRIPT | ServerEventType.PARTIAL_TRANSCRIPT:
                is_final = event.type is ServerEventType.TRANSCRIPT
                self._run.transcripts.append(Transcript(now, event.text, is_final))
            case ServerEventType.TRANSCRIPT_DELTA:
                self._user_fragments.append((now, event.text))
            case ServerEventType.REPLY_TEXT_DELTA:
                self._agent_fragments.append((now, event.text))
            case ServerEventType.STAGES:
                self._run.stage_timings.append((now, event.stages))
            case _:
                self._tracker.handle_event(event, now)

    def advance_clock(self, now: float) -> None:
        """Send all frames scheduled up to `now`. Raise CaseError if a time limit is exceeded."""
        now = self._advance_playback(now)
        while (frame_time := self._microphone.next_frame_time) <= now:
            if self._microphone.is_idle and self._has_remaining_lines:
                scheduled_start = self._get_scheduled_start()
                if (
                    scheduled_start is not None
                    and scheduled_start <= frame_time + self._microphone.frame_seconds / 2
                ):
                    self._start_turn(scheduled_start, frame_time)
            self._microphone.send_frame(now)
        if self._microphone.is_idle:
            self._check_end_conditions()
        if now > MAX_CASE_SECONDS and not self.is_finished:
            raise CaseError(f"the case is over {MAX_CASE_SECONDS} s long. Split it")

    def finish_run(self, now: float) -> list[TimedPcm]:
        """Stop playback, set the run's duration, and return the agent's audio as it was played."""
        self._run.duration = now = self._advance_playback(now)
        if isinstance(self._tracker, AudioReplyTracker):
            self._tracker.finish_replies()
        self._run.transcripts += build_transcripts(self._run, self._user_fragments)
        assign_reply_texts(self._run, self._agent_fragments)
        self._player.pause_playback(now)
        return self._player.played_audio

    @property
    def needs_connection(self) -> bool:
        """Whether the run needs further server events in order to finish."""
        if self._has_remaining_lines or not self._microphone.is_idle or self._player.is_paused:
            return True
        if self._run.audio_only:
            # An agent may close the connection as soon as it has sent its last reply.
            has_reply = bool(self._get_last_turn_replies()) or self._player.is_playing
            return not (has_reply or self._expects_no_reply)
        if any(reply.sent_at is None for reply in self._tracker.active_replies):
            return True
        return self._resolve_anchor(AI_END, predict_end=True) is None and not self._expects_no_reply

    def describe_awaited_event(self) -> str:
        turn_count = len(self._run.turns)
        if not self._microphone.is_idle:
            return f"the end of turn {turn_count}"
        reply_label = f"the reply to turn {turn_count}" if turn_count else "the agent's greeting"
        if not self._has_remaining_lines:
            return f"the end of {reply_label}" if self._tracker.active_replies else reply_label
        cue = self._lines[turn_count].cue
        if self._get_scheduled_start() is not None:
            return f"the time of turn {turn_count + 1} ({cue.text})"
        return f"{cue.anchor} of {reply_label}, which starts turn {turn_count + 1}"

    def _advance_playback(self, now: float) -> float:
        """Play up to `now`, and return the current time, which never decreases."""
        self._now = max(self._now, now)
        if self._tracker.is_speaking:
            self._last_playback_time = self._now
        self._tracker.advance_clock(self._now)
        return self._now

    def _start_turn(self, scheduled_start: float, start_time: float) -> None:
        turn_index = len(self._run.turns)
        clip = self._lines[turn_index].clip
        speech_start, speech_end = clip.audible_span or (0, clip.duration)
        turn = Turn(
            scheduled_start=scheduled_start,
            start=start_time,
            end=start_time + clip.duration,
            speech_start=start_time + speech_start,
            speech_end=start_time + speech_end,
            is_silent=clip.audible_span is None,
            expects_reply=turn_index + 1 not in self._criteria.no_reply_to,
        )
        self._run.turns.append(turn)
        if isinstance(self._tracker, AudioReplyTracker):
            self._tracker.add_user_speech(start_time, self._echo_references[turn_index])
        self._microphone.queue_clip(self._lines[turn_index].frames, clip.speech_flags)

    def _get_scheduled_start(self) -> float | None:
        """Return the next line's start time, or None while its anchor is unresolved."""
        cue = self._lines[len(self._run.turns)].cue
        if cue.anchor == USER_START:
            return self._run.turns[-1].start + cue.seconds
        if cue.anchor == USER_END:
            return self._run.turns[-1].end + cue.seconds
        anchor_time = (
            self._resolve_anchor(cue.anchor, predict_end=cue.seconds < 0) if cue.anchor else 0
        )
        return None if anchor_time is None else max(anchor_time + cue.seconds, 0)

    def _resolve_anchor(self, anchor: str, predict_end: bool = False) -> float | None:
        """Return the start or end time of the reply to the last turn, or None if not yet known.

        With `predict_end`, the end time is known as soon as an event says that all of the reply's
        audio has arrived.
        """
        predict_end &= not self._run.audio_only
        for reply in self._get_last_turn_replies():
            if anchor == AI_START:
                return reply.playback_start
            if reply.finished_at is not None:
                return reply.finished_at
            if predict_end and reply.sent_at is not None and not reply.has_ended:
                return self._player.predict_end_time(reply)
        if self._expects_no_reply:
            deadline = self._run.turns[-1].end + min(NO_REPLY_WAIT_SECONDS, self._timeout)
            if self._now < deadline or not self._is_agent_idle:
                return None
            return max(deadline, self._get_overlapping_reply_end() or 0)
        # A turn such as "uh-huh" may correctly get no reply while the previous reply continues.
        if anchor == AI_END and self._run.turns and self._has_timed_out:
            return self._get_overlapping_reply_end()
        return None

    def _get_last_turn_replies(self) -> list[Reply]:
        """Return the played replies to the last turn or, before the first turn, the greetings."""
        turns = self._run.turns
        turn_index = len(turns) - 1 if turns else None
        replies = [reply for reply in self._run.get_replies_to(turn_index) if reply.played_spans]
        if not turns:
            return replies
        if replies and self._tracker.find_pending_turn() is not None and not self._has_timed_out:
            return []  # The reply may still be reassigned to the pending turn.
        # A reply that started during a pause in the line counts only if it was not stopped.
        return [
            reply
            for reply in replies
            if reply.playback_start >= turns[-1].speech_end or reply.is_played_after_turn(turns[-1])
        ]

    def _get_overlapping_reply_end(self) -> float | None:
        """Return the end of an earlier reply that continued past the last, unanswered turn."""
        run = self._run
        if any(reply.played_spans for reply in run.get_replies_to(len(run.turns) - 1)):
            return None
        end_times = (
            reply.finished_at or 0
            for reply in run.replies
            if reply.played_spans and not reply.is_backchannel
        )
        return max(
            (end_time for end_time in end_times if end_time > run.turns[-1].speech_end),
            default=None,
        )

    @property
    def _has_remaining_lines(self) -> bool:
        return len(self._run.turns) < len(self._lines)

    @property
    def _expects_no_reply(self) -> bool:
        return bool(self._run.turns) and not self._run.turns[-1].expects_reply

    @property
    def _is_agent_idle(self) -> bool:
        return not (self._tracker.active_replies or self._tracker.is_speaking)

    @property
    def _last_turn_end(self) -> float:
        return self._run.turns[-1].end if self._run.turns else 0

    @property
    def _has_timed_out(self) -> bool:
        if self._run.audio_only and self._tracker.active_replies and not self._player.is_paused:
            return False  # The reply gap, which may exceed the timeout, will end the reply.
        return self._now - max(self._last_turn_end, self._last_playback_time) > self._timeout

    @property
    def _is_answering_noise(self) -> bool:
        """Whether replies keep starting past the timeout. Each one would otherwise restart it."""
        if not (self._run.condition.noise and self._run.turns):
            return False
        replies = self._run.get_replies_to(len(self._run.turns) - 1)
        return (
            len(replies) > _MAX_REPLIES_IN_NOISE
            and replies[-1].announced_at - self._last_turn_end > self._timeout
        )

    @property
    def _noise_hint(self) -> str:
        condition = self._run.condition
        if not condition.noise:
            return ""
        return f". The noise may trigger the VAD ({condition.label}); try a higher snr_db"

    def _check_end_conditions(self) -> None:
        """Set `is_finished` after the last reply. Raise CaseError if a wait has timed out."""
        if self._has_remaining_lines and self._get_scheduled_start() is not None:
            return
        if self._is_answering_noise:
            raise CaseError(
                f"the agent still began replies {self._timeout:g} s after turn "
                f"{len(self._run.turns)}{self._noise_hint}"
            )
        if (
            not self._has_remaining_lines
            and self._is_agent_idle
            and self._resolve_anchor(AI_END) is not None
        ):
            last_activity_time = max(
                self._last_event_time, self._last_playback_time, self._last_turn_end
            )
            idle_seconds = self._now - last_activity_time
            # A required phrase may come in a second reply, after a filler such as "let me check".
            turn_count = len(self._run.turns)
            assign_reply_texts(self._run, self._agent_fragments)
            reply_text = " ".join(reply.text for reply in self._run.get_replies_to(turn_count - 1))
            required_idle_seconds = END_IDLE_SECONDS
            if find_missing_phrases(self._criteria, turn_count, reply_text):
                required_idle_seconds = math.inf if reply_text.strip() else FILLER_WAIT_SECONDS
            # The timeout also ends the run if the agent keeps sending events but no audio.
            self.is_finished = idle_seconds >= required_idle_seconds or self._has_timed_out
            return
        if self._has_timed_out:
            raise CaseError(
                f"timed out after {self._timeout:g} s, waiting for "
                f"{self.describe_awaited_event()}: {self._diagnose_timeout()}{self._noise_hint}"
            )
        if self._now - self._last_turn_end > self._timeout + MAX_REPLY_SECONDS:
            raise CaseError(
                f"the agent spoke for over {MAX_REPLY_SECONDS} s without a rest{self._noise_hint}"
            )

    def _diagnose_timeout(self) -> str:
        """Describe the last stage that the agent reached for the current turn."""
        run = self._run
        if self._player.is_paused:
            return "the agent paused its reply and never resumed it"
        if self._tracker.active_replies:
            if self._tracker.active_replies[0].played_spans:
                return "its audio stalled"
            return "a reply was announced, but no audio came"
        if not run.turns:
            return "the agent did not speak first"
        turn, replies = run.turns[-1], run.get_replies_to(len(run.turns) - 1)
        if any(reply.played_spans and reply.playback_start < turn.speech_end for reply in replies):
            return "the agent answered before the line was over, and not again"
        if replies:
            return "the reply was stopped" if replies[-1].stopped_at else "the reply had no audio"
        if run.audio_only:
            if self._player.is_playing or self._player.last_played_time > turn.speech_end:
                return "the agent sent audio after the line, but no new reply was audible in it"
            return "the agent sent no audio after the line"
        if run.count_final_transcripts(turn.start, self._now):
            return "the line was transcribed, but not answered"
        if turn.detected_ends:
            return "the end of the line was detected, but no transcript came"
        if self._client_vad and self._client_vad.is_speaking:
            return "the client's VAD still hears speech"
        if self._client_vad:
            return "the client's VAD heard no speech in the line"
        if self._has_server_detected_speech:
            return "the server's VAD reported no end of speech for the line"
        return "the server never reported speech (if it has no VAD, use --with-vad)"
