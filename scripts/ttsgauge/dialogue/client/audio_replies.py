"""Track the agent's replies from the played audio alone, for the audio-only mode."""

from dataclasses import dataclass, replace

from ttsgauge.asr.voice_activity import FRAME_SECONDS
from ttsgauge.core.audio import Samples, decode_pcm16
from ttsgauge.dialogue.client.audibility import SpeechSpan
from ttsgauge.dialogue.client.case_run import CaseRun, Reply, Turn
from ttsgauge.dialogue.client.events import ClientEvent, ServerEvent, ServerEventType
from ttsgauge.dialogue.client.replies import ReplyTracker
from ttsgauge.dialogue.client.speech_detection import SpeechDetector
from ttsgauge.dialogue.config import DEFAULT_REPLY_GAP_MS

# Speech after the user's line may continue the previous reply if its pause is at most this long.
_MAX_SENTENCE_PAUSE_SECONDS = 1.5
_MIN_RESPONSE_SECONDS = 0.15  # Speech that starts sooner after a line is not a response to it.
_MAX_BACKCHANNEL_SECONDS = 0.7
_MAX_LEADING_SILENCE_SECONDS = 0.4
_GREETING_SECONDS = 2  # A reply that starts this early, during the first line, is a greeting.
# How long a reply can end before and after the loudspeaker's stop, and still be ended by it.
_MAX_STOP_LAG_SECONDS, _MAX_IN_FLIGHT_SECONDS = 0.1, 0.5
_MAX_LATE_STOP_SECONDS = 1  # An agent may stop only when it has transcribed the whole line.
# A stream is not continuous if it has a longer underrun before it has been idle for this long.
_MAX_UNDERRUN_SECONDS, _MIN_IDLE_SECONDS = 0.5, 1.5


@dataclass(frozen=True)
class AudioOnlySettings:
    reply_gap_seconds: float = DEFAULT_REPLY_GAP_MS / 1000  # the silence that ends a reply
    uses_agent_text: bool = False  # whether transcripts and reply texts are recorded


@dataclass(frozen=True)
class _PlaybackStop:
    time: float
    withheld_audio: bool  # whether queued audio of the reply was discarded or paused


class AudioReplyTracker:
    """Records replies whose `played_spans` are the audible speech, and offers `ReplyTracker`'s API.

    The server's events only control playback and its acknowledgements.
    """

    def __init__(
        self, run: CaseRun, sample_rate: int, outbox: list[ClientEvent], settings: AudioOnlySettings
    ) -> None:
        self._run, self._sample_rate, self._settings = run, sample_rate, settings
        self._transport = ReplyTracker(
            CaseRun("", turns=run.turns, audio_only=True), sample_rate, outbox
        )
        self.player = self._transport.player
        self._detector = SpeechDetector()
        self._frame_count = self._span_count = 0
        self._spans = self._detector.spans
        self._stop: _PlaybackStop | None = None
        self._is_stream_continuous = True
        self._has_streamed_idle_audio = False
        self._excess_seconds = 0.0

    @property
    def active_replies(self) -> list[Reply]:
        return [reply for reply in self._run.replies[-1:] if not reply.has_ended]

    @property
    def is_speaking(self) -> bool:
        return bool(self._spans) and self._spans[-1].is_open

    def add_user_speech(self, start_time: float, samples: Samples) -> None:
        """Register the 16 kHz `samples` of a line, so that their echo is not taken for a reply."""
        self._detector.echo_estimator.add_user_speech(start_time, samples)

    def find_pending_turn(self) -> int | None:
        """Return None: audio does not show whether the agent accepted an earlier turn."""
        return None

    def handle_event(self, event: ServerEvent, now: float) -> None:
        match event.type:
            case ServerEventType.AUDIO:
                event = replace(event, audio=self._trim_excess_silence(event.audio, now))
            case ServerEventType.REPLY_TEXT:
                if self._settings.uses_agent_text and self._run.replies:
                    self._run.replies[-1].text = event.text
                return
            case ServerEventType.STOP | ServerEventType.PAUSE:
                self._stop_playback(event, now)
                return
            case ServerEventType.RESUME if self.player.is_paused:
                self._stop = None
        self._transport.handle_event(event, now)

    def advance_clock(self, now: float) -> None:
        """Play up to `now`, and analyze each frame that has been played completely."""
        self._transport.advance_clock(now)
        while (frame_end := (self._frame_count + 1) * FRAME_SECONDS) <= now + 1e-9:
            frame_start = self._frame_count * FRAME_SECONDS
            self._detector.process_frame(self.player.read_played_audio(frame_start, frame_end))
            self._frame_count += 1
            self._update_replies()
            for reply in self.active_replies:
                if self._has_reply_ended(reply, frame_end):
                    self._end_reply(reply)

    def finish_replies(self) -> None:
        """End the last reply, unless the session ended while it was audible."""
        was_speaking = self.is_speaking
        self._detector.close_spans()
        self._update_replies()
        if not was_speaking:
            for reply in self.active_replies:
                self._end_reply(reply)

    def _stop_playback(self, event: ServerEvent, now: float) -> None:
        was_paused = self.player.is_paused
        had_audio = self._is_playing_reply_pause(now) or self._has_audible_queue(now)
        self._transport.handle_event(event, now)
        self._excess_seconds = 0
        if was_paused or self.player.is_playing:
            return  # Playback had stopped before, or the event was for another reply.
        if had_audio or not self._find_stop_time():
            self._stop = _PlaybackStop(now, had_audio)

    def _is_playing_reply_pause(self, now: float) -> bool:
        """Return whether audio plays soon after speech, from an agent that sends only replies."""
        if not (self.player.is_playing and self.active_replies) or self._is_stream_continuous:
            return False
        reply = self._run.replies[-1]
        idle_time = reply.playback_start - _MAX_LEADING_SILENCE_SECONDS
        was_idle = self.player.get_last_played_time(idle_time) < idle_time
        return was_idle and now - reply.playback_end <= _MAX_SENTENCE_PAUSE_SECONDS

    def _trim_excess_silence(self, pcm: bytes, now: float) -> bytes:
        """Drop the backlog that an underrun leaves in a continuous stream, as a jitter buffer does.

        Otherwise one delayed packet would add its delay to every later latency.
        """
        player = self.player
        speech_end = self._spans[-1].end if self._spans else 0
        if self._is_stream_continuous and player.last_played_time > speech_end + _MIN_IDLE_SECONDS:
            self._has_streamed_idle_audio = True
        if not (player.is_playing or player.is_paused):
            underrun_seconds = now - player.last_played_time
            if underrun_seconds > _MAX_UNDERRUN_SECONDS and not self._has_streamed_idle_audio:
                self._is_stream_continuous = False
            # A chunk that ends exactly as the next arrives is no underrun.
            if underrun_seconds > 1e-6:
                self._excess_seconds = underrun_seconds if self._is_stream_continuous else 0
            return pcm
        if self._excess_seconds < 0.002 or len(pcm) % 2 or self.is_speaking:
            return pcm
        if self._detector.is_audible(decode_pcm16(pcm)) or self._has_audible_queue(now):
            return pcm
        seconds = min(self._excess_seconds, player.get_queued_seconds(now))
        sample_count = min(round(seconds * self._sample_rate), len(pcm) // 2)
        self._excess_seconds -= sample_count / self._sample_rate
        return pcm[2 * sample_count :]

    def _has_audible_queue(self, now: float) -> bool:
        return any(map(self._detector.is_audible, self.player.iter_queued_audio(now)))

    def _update_replies(self) -> None:
        """Copy the last span's boundaries to its reply, and assign each new span to a reply."""
        # The sounds before the first speech were tones.
        if self._detector.spans is not self._spans:
            self._spans, self._span_count = self._detector.spans, 0
            self._run.replies.clear()
        if self._span_count:
            self._copy_span(self._spans[self._span_count - 1], self._run.replies[-1])
        while self._span_count < len(self._spans):
            span = self._spans[self._span_count]
            reply = self._assign_reply(span)
            reply.played_spans.append([])
            self._copy_span(span, reply)
            self._span_count += 1

    def _copy_span(self, span: SpeechSpan, reply: Reply) -> None:
        reply.played_spans[-1] = [span.start, span.end]
        if len(reply.played_spans) == 1:
            reply.is_onset_masked = span.is_onset_masked
        reply.sent_at = self.player.get_arrival_time(span.end - 0.001)

    def _assign_reply(self, span: SpeechSpan) -> Reply:
        """Return the previous reply if `span` continues it, and otherwise a new reply."""
        run, is_ambiguous = self._run, False
        if run.replies:
            previous_reply = run.replies[-1]
            is_continuation = self._is_continuation(previous_reply, span)
            if is_continuation:
                previous_reply.finished_at = previous_reply.stopped_at = None
                return previous_reply
            is_ambiguous = is_continuation is None
            if not previous_reply.has_ended:
                self._end_reply(previous_reply)
        turn_index = run.infer_answered_turn(span.start, lambda i: bool(run.get_replies_to(i)))
        if turn_index is None and span.start > _GREETING_SECONDS:
            turn_index = run.get_turn_index_at(span.start)
        run.replies.append(Reply(span.start, turn_index, is_ambiguous=is_ambiguous))
        return run.replies[-1]

    def _is_continuation(self, reply: Reply, span: SpeechSpan) -> bool | None:
        """Return whether `span` continues `reply`, or None if the audio cannot show that."""
        if self._find_stop_time() is not None:
            return False
        if span.resumes_previous:
            return True
        pause_seconds = span.start - reply.playback_end
        arrival_time = self.player.get_arrival_time(span.start + 0.001)
        was_sent_ahead = arrival_time <= reply.playback_end
        is_connected = was_sent_ahead or pause_seconds < self._settings.reply_gap_seconds
        turn = self._find_turn_ended_between(reply.playback_start, span.start)
        if not turn or (was_sent_ahead and arrival_time < turn.speech_end):
            return is_connected
        if self._find_truncation_time(reply) is not None:
            return False
        if reply.playback_end <= turn.speech_start:
            return is_connected and arrival_time < turn.speech_end
        duration = reply.playback_end - reply.playback_start
        if reply.playback_start > turn.speech_start and duration <= _MAX_BACKCHANNEL_SECONDS:
            return False
        if arrival_time < turn.speech_end + _MIN_RESPONSE_SECONDS:
            return is_connected
        return None if is_connected and pause_seconds <= _MAX_SENTENCE_PAUSE_SECONDS else False

    def _find_turn_ended_between(self, start_time: float, end_time: float) -> Turn | None:
        for turn in reversed(self._run.turns):
            if turn.speech_end <= end_time:
                return turn if turn.speech_end > start_time else None
        return None

    def _has_reply_ended(self, reply: Reply, now: float) -> bool:
        if self.is_speaking or self._detector.is_undecided or self.player.is_paused:
            return False
        if now - reply.playback_end < self._settings.reply_gap_seconds:
            return False
        # The rest of a burst may follow a longer pause.
        was_sent_ahead = self.player.get_arrival_time(now) <= reply.playback_end
        return not (was_sent_ahead and self._has_audible_queue(now))

    def _end_reply(self, reply: Reply) -> None:
        stop_time = self._find_stop_time() or self._find_truncation_time(reply)
        # A frame is sent at its start time, so a stop can precede the speech by one frame.
        if stop_time and self._find_overlapping_turn(
            reply.playback_start, stop_time + FRAME_SECONDS
        ):
            reply.stopped_at = stop_time
        else:
            reply.finished_at = reply.playback_end

    def _find_overlapping_turn(self, start_time: float, end_time: float) -> Turn | None:
        """Return the last turn whose speech overlaps the interval."""
        turn_index = self._run.get_turn_index_at(end_time)
        if turn_index is None or self._run.turns[turn_index].speech_end <= start_time:
            return None
        return self._run.turns[turn_index]

    def _find_stop_time(self) -> float | None:
        """Return when the last reply became silent, if the loudspeaker's last stop caused that."""
        if not (self._stop and self._run.replies):
            return None
        stop, reply = self._stop, self._run.replies[-1]
        max_lag = self._settings.reply_gap_seconds if stop.withheld_audio else _MAX_STOP_LAG_SECONDS
        lag = stop.time - reply.playback_end
        if stop.time < reply.playback_start or not -_MAX_IN_FLIGHT_SECONDS <= lag <= max_lag:
            return None
        return max(stop.time, reply.playback_end)

    def _find_truncation_time(self, reply: Reply) -> float | None:
        """Return the end of `reply`, the last one, if the agent cut it off during a barge-in."""
        end_time = reply.playback_end
        turn = self._find_overlapping_turn(reply.playback_start, end_time)
        if not turn or turn.speech_start <= reply.playback_start:
            return None
        if reply.was_received_before(turn.speech_start):
            return None
        if not self._detector.has_speech:  # A tone has no natural decay to compare with.
            return end_time if end_time <= turn.barge_in_end else None
        is_in_time = end_time <= turn.speech_end + _MAX_LATE_STOP_SECONDS
        if not (is_in_time and self._spans[self._span_count - 1].ends_abruptly):
            return None
        # A cut in a consonant's closure is silent sooner than the stream ends.
        deadline = end_time + _MAX_STOP_LAG_SECONDS
        stream_end = self.player.get_last_played_time(deadline)
        return stream_end if end_time < stream_end < deadline else end_time
