"""Track the agent's replies: the turn that each one answers, and when it ends."""

import math

from ttsgauge.dialogue.client.case_run import CaseRun, Reply
from ttsgauge.dialogue.client.events import (
    CaseError,
    ClientEvent,
    ClientEventType,
    ServerEvent,
    ServerEventType,
)
from ttsgauge.dialogue.client.player import Player

MAX_REPLY_SECONDS = 300
MAX_REPLIES = 5000
_IN_FLIGHT_SECONDS = 0.3  # Audio that arrives this soon after a stop was already in flight.


class ReplyTracker:
    def __init__(self, run: CaseRun, sample_rate: int, outbox: list[ClientEvent]) -> None:
        self._run, self._sample_rate, self._outbox = run, sample_rate, outbox
        self.player = Player(sample_rate, outbox)
        self.active_replies: list[Reply] = []
        self._replies_by_id: dict[str, Reply] = {}
        self._cancelled_replies: list[Reply] = []
        self._has_seen_reply_start = False
        self._last_stop_time = -math.inf
        self._reply_byte_count = 0

    @property
    def is_speaking(self) -> bool:
        return self.player.is_playing

    def handle_event(self, event: ServerEvent, now: float) -> None:
        """Apply `event`. Raise CaseError above `MAX_REPLIES` or `MAX_REPLY_SECONDS`."""
        known_reply = self._replies_by_id.get(event.reply_id or "")
        # An event without a reply ID applies to every active reply.
        target_replies = [
            reply for reply in self.active_replies if not event.reply_id or reply is known_reply
        ]
        match event.type:
            case ServerEventType.REPLY_START if not known_reply:
                self._handle_reply_start(event.reply_id, now)
            case ServerEventType.AUDIO:
                reply = known_reply or self._get_or_create_reply(event.reply_id, now)
                self._queue_audio(reply, event.audio, now)
            case ServerEventType.REPLY_SENT:
                for reply in target_replies:
                    if reply.sent_at is None:
                        reply.sent_at = now
            case ServerEventType.REPLY_CANCELLED:
                self._cancelled_replies += target_replies
            case ServerEventType.STOP:
                if not event.reply_id:
                    target_replies = self._run.replies[-1:] + target_replies
                self._stop_replies(target_replies, event.reply_id, now)
            case ServerEventType.PAUSE if target_replies and not self.player.is_paused:
                self.player.pause_playback(now)
                for reply in target_replies:
                    reply.paused_at = now
            case ServerEventType.RESUME:
                self._resume_playback(now)
            case ServerEventType.REPLY_TEXT:
                if target_reply := known_reply or self._find_last_played_reply():
                    target_reply.text = event.text
        self.advance_clock(now)

    def advance_clock(self, now: float) -> None:
        """Play up to `now`, and end the replies that have no further audio."""
        self.player.advance_clock(now)
        for reply in self.active_replies:
            if reply.has_ended or self.player.has_queued_audio(reply):
                continue
            if reply.is_backchannel:
                reply.finished_at = now
            elif any(cancelled_reply is reply for cancelled_reply in self._cancelled_replies):
                reply.stopped_at = now
            elif reply.sent_at is not None:
                reply.finished_at = max(
                    [reply.sent_at, *(end_time for _, end_time in reply.played_spans)]
                )
                self._outbox.append(ClientEvent(ClientEventType.REPLY_PLAYED, reply.id))
        self.active_replies = [reply for reply in self.active_replies if not reply.has_ended]

    def find_pending_turn(self) -> int | None:
        """Return the index of the first earlier turn that the agent accepted and may still answer.

        Only the consecutive unanswered turns directly before the last turn are candidates.
        """
        run, pending_index = self._run, None
        for turn_index in reversed(range(len(run.turns) - 1)):
            turn = run.turns[turn_index]
            was_stopped = self._last_stop_time > turn.speech_end
            if run.get_replies_to(turn_index) or not turn.expects_reply or was_stopped:
                break
            if not self._is_turn_accepted(turn_index):
                break
            pending_index = turn_index
        return pending_index

    def _is_turn_accepted(self, turn_index: int) -> bool:
        """Return whether the agent processed turn `turn_index` separately from the next turn."""
        run = self._run
        turn, next_turn = run.turns[turn_index : turn_index + 2]
        if not any(transcript.is_final for transcript in run.transcripts):
            return bool(turn.detected_ends and next_turn.detected_ends)
        # A turn that the agent merges with the next one gets no separate transcript.
        if run.count_final_transcripts(turn.speech_end, next_turn.speech_end):
            return True
        return run.count_final_transcripts(turn.speech_end, math.inf) >= len(run.turns) - turn_index

    def _find_last_played_reply(self) -> Reply | None:
        for reply in reversed(self._run.replies):
            if reply.played_spans and not reply.is_backchannel:
                return reply
        return None

    def _handle_reply_start(self, reply_id: str | None, now: float) -> None:
        for reply in self.active_replies:
            if reply.sent_at is not None or reply.id:
                continue
            if not self._has_seen_reply_start:
                reply.is_backchannel, reply.turn_index = True, None
            elif not reply.is_backchannel:
                if reply.turn_index == self._infer_turn_index(now):
                    return  # The agent repeats REPLY_START for each sentence of this reply.
                self._cancelled_replies.append(reply)
        self._has_seen_reply_start = True
        self._create_reply(reply_id, now)

    def _infer_turn_index(self, now: float) -> int | None:
        """Return the index of the turn that a reply starting at `now` answers."""
        run = self._run
        turn_index = run.infer_answered_turn(now, lambda index: bool(run.get_replies_to(index)))
        if turn_index is None or (pending_index := self.find_pending_turn()) is None:
            return turn_index
        last_turn = run.turns[-1]
        if last_turn.detected_ends or run.count_final_transcripts(last_turn.speech_end, math.inf):
            return turn_index
        return pending_index

    def _create_reply(
        self, reply_id: str | None, now: float, is_backchannel: bool = False
    ) -> Reply:
        run = self._run
        if len(run.replies) == MAX_REPLIES:
            raise CaseError(f"the agent began over {MAX_REPLIES} replies")
        turn_index = None if is_backchannel else self._infer_turn_index(now)
        # A second reply to one turn shows that the first was a delayed reply to a pending turn.
        previous_replies = run.get_replies_to(turn_index) if turn_index else []
        if previous_replies and (pending_index := self.find_pending_turn()) is not None:
            previous_replies[0].turn_index = pending_index
        reply = Reply(now, turn_index, reply_id, is_backchannel=is_backchannel)
        run.replies.append(reply)
        self.active_replies.append(reply)
        self._reply_byte_count = 0
        if reply_id:
            self._replies_by_id[reply_id] = reply
        return reply

    def _get_or_create_reply(self, reply_id: str | None, now: float) -> Reply:
        """Return the reply for audio whose `reply_id` is absent or was never announced."""
        if not reply_id and self._run.replies:
            reply = self._run.replies[-1]
            if reply.sent_at is None and not reply.has_ended:
                return reply
            if reply.stopped_at is not None:
                last_activity_time = reply.stopped_at
                if reply.played_spans:
                    last_activity_time = max(last_activity_time, reply.playback_end)
                if now - last_activity_time <= _IN_FLIGHT_SECONDS:
                    return reply
        is_backchannel = self._has_seen_reply_start and not reply_id
        return self._create_reply(reply_id, now, is_backchannel)

    def _queue_audio(self, reply: Reply, pcm: bytes, now: float) -> None:
        self._reply_byte_count += len(pcm)
        # Without reply events, one stream can last for the whole session. Only its backlog counts.
        elapsed_seconds = now - reply.announced_at if self._run.audio_only else 0
        if self._reply_byte_count > (MAX_REPLY_SECONDS + elapsed_seconds) * self._sample_rate * 2:
            raise CaseError(f"a reply went on for over {MAX_REPLY_SECONDS} s")
        # A client can identify stale audio only if replies have IDs.
        if not (reply.id and reply.has_ended):
            self.player.queue_audio(reply, pcm, now)

    def _stop_replies(self, replies: list[Reply], reply_id: str | None, now: float) -> None:
        """Discard the queued audio of `replies`. Acknowledge the stop if it has a `reply_id`."""
        self._last_stop_time = now
        unacknowledged_seconds = 0.0
        for reply in replies:
            unacknowledged_seconds += self.player.discard_reply(reply, now)
            if not reply.has_ended:
                reply.stopped_at = now
        if replies:
            self._resume_playback(now)
        if reply_id:
            unacknowledged_ms = round(unacknowledged_seconds * 1000, 3)
            self._outbox.append(
                ClientEvent(
                    ClientEventType.REPLY_STOPPED, reply_id, unacknowledged_ms=unacknowledged_ms
                )
            )

    def _resume_playback(self, now: float) -> None:
        self.player.resume_playback(now)
        for reply in self.active_replies:
            if not reply.has_ended:
                reply.paused_at = None
