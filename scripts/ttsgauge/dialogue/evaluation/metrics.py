"""Compute each turn's metrics from a case run and its recording, and aggregate them."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ttsgauge.asr.voice_activity import FRAME_SECONDS
from ttsgauge.core.audio import Audio
from ttsgauge.dialogue.cases.script import ScriptLine
from ttsgauge.dialogue.client.audibility import find_audible_span
from ttsgauge.dialogue.client.case_run import CaseRun, Reply
from ttsgauge.dialogue.client.recording import AGENT_CHANNEL
from ttsgauge.dialogue.config import Criteria
from ttsgauge.dialogue.evaluation.records import (
    AMBIGUOUS,
    ANSWERED,
    FROM_AGENT,
    INAUDIBLE,
    MAX_CLIENT_LAG_MS,
    OVERLAPPED,
    UNANSWERED,
    MetricSummary,
    TurnMetrics,
)
from ttsgauge.dialogue.evaluation.transcript_alignment import align_transcripts
from ttsgauge.stats.percentiles import summarize_percentiles

# An agent whose speech continues after a pause this short has not stopped for a barge-in.
_MAX_SHORT_PAUSE_SECONDS = 0.6


@dataclass(frozen=True)
class _AudibleReply:
    reply: Reply
    onset: float  # the time of its first audible sample


def measure_turns(
    run: CaseRun, lines: list[ScriptLine], criteria: Criteria, recording: Audio | None
) -> list[TurnMetrics]:
    """Return the metrics of every line. `recording` is None if the session never opened."""
    turn_metrics = [
        TurnMetrics(turn_number, line.cue.text, line.text)
        for turn_number, line in enumerate(lines, 1)
    ]
    if not recording:
        return turn_metrics
    audible_replies = _find_audible_replies(run, recording)
    stages_by_reply = _group_stages_by_reply(run)
    transcripts = align_transcripts(run, [line.text for line in lines])
    for turn_index, (turn, metrics) in enumerate(zip(run.turns, turn_metrics, strict=False)):
        metrics.speech_start_s = round(turn.speech_start, 4)
        metrics.speech_end_s = round(turn.speech_end, 4)
        metrics.late_ms = _convert_to_milliseconds(turn.start - turn.scheduled_start)
        transcript = transcripts[turn_index]
        # An "uh-huh" needs no transcript, and an aborted run may have ended before one arrived.
        was_aborted = bool(run.error) and turn is run.turns[-1]
        is_optional = was_aborted or run.lacks_transcripts or metrics.turn in criteria.no_stop_on
        if transcript.text or not is_optional:
            metrics.transcript, metrics.cer = transcript.text, transcript.cer
            metrics.characters = transcript.character_count / transcript.turn_count
            metrics.heard_with = transcript.turn_count
        if turn_reply := _measure_turn_reply(run, turn_index, audible_replies, metrics):
            metrics.stages = stages_by_reply.get(turn_reply.announced_at, {})
        if not turn.is_silent:
            metrics.interrupted = any(
                turn.speech_start <= audible_reply.onset < turn.speech_end
                for audible_reply in audible_replies
            )
            _measure_barge_in(run, turn_index, audible_replies, metrics)
    return turn_metrics


def summarize_turns(turns: list[TurnMetrics]) -> MetricSummary:
    """Aggregate `turns`. The CER is weighted by each turn's character count."""
    latencies = [turn.latency_ms for turn in turns if turn.latency_ms is not None]
    cers = [turn.cer for turn in turns if turn.cer is not None]
    character_counts = [turn.characters for turn in turns if turn.cer is not None]
    stage_names = dict.fromkeys(stage_name for turn in turns for stage_name in turn.stages)
    return MetricSummary(
        latency_ms=round(fmean(latencies), 2) if latencies else None,
        turn_latency_ms=summarize_percentiles(latencies),
        stop_ms=summarize_percentiles(turn.stop_ms for turn in turns),
        cer=fmean(cers, weights=character_counts) if cers else None,
        stages={
            stage_name: summarize_percentiles(turn.stages.get(stage_name) for turn in turns)
            for stage_name in stage_names
        },
    )


def _find_audible_replies(run: CaseRun, recording: Audio) -> list[_AudibleReply]:
    if run.audio_only:
        return [_AudibleReply(reply, reply.playback_start) for reply in run.replies]
    audible_replies = []
    for reply in run.replies:
        if not reply.played_spans:
            continue
        start_index = round(reply.playback_start * recording.rate)
        end_index = round(reply.playback_end * recording.rate)
        audio = Audio(recording.samples[start_index:end_index, AGENT_CHANNEL], recording.rate)
        if audible_span := find_audible_span(audio):
            audible_replies.append(
                _AudibleReply(reply, start_index / recording.rate + audible_span[0])
            )
    return audible_replies


def _measure_turn_reply(
    run: CaseRun, turn_index: int, audible_replies: list[_AudibleReply], metrics: TurnMetrics
) -> Reply | None:
    """Set the outcome and latency of turn `turn_index`, and return its reply, if any."""
    turn = run.turns[turn_index]
    turn_replies = [
        audible_reply
        for audible_reply in audible_replies
        if audible_reply.reply.turn_index == turn_index
    ]
    metrics.reply = " ".join(
        turn_reply.reply.text for turn_reply in turn_replies if turn_reply.reply.text
    )
    metrics.reply_source = FROM_AGENT if metrics.reply else ""
    turn_replies = [turn_reply for turn_reply in turn_replies if not turn_reply.reply.is_ambiguous]
    if not turn_replies and _may_have_reply(run, turn_index):
        metrics.outcome = AMBIGUOUS
        return None
    if not turn_replies:
        was_played = any(
            reply.played_spans and reply.finished_at is not None
            for reply in run.get_replies_to(turn_index)
        )
        metrics.outcome = INAUDIBLE if was_played else UNANSWERED
        if turn.expects_reply:
            is_last_turn = turn_index + 1 == len(run.turns)
            wait_end_time = run.duration if is_last_turn else run.turns[turn_index + 1].speech_start
            metrics.waited_ms = _convert_to_milliseconds(max(wait_end_time - turn.speech_end, 0))
        return None
    replies_after_end = [
        turn_reply for turn_reply in turn_replies if turn_reply.onset >= turn.speech_end
    ]
    # If one reply spans the end of the line, the onset of a later one is not the latency.
    has_overlap = any(
        turn_reply.onset < turn.speech_end and turn_reply.reply.is_played_after_turn(turn)
        for turn_reply in turn_replies
    )
    if replies_after_end and not has_overlap:
        metrics.outcome = ANSWERED
        metrics.onset_masked = replies_after_end[0].reply.is_onset_masked
        if not (turn.is_silent or metrics.onset_masked):
            onset = replies_after_end[0].onset
            metrics.latency_ms = _measure_interval(run, turn.speech_end, onset, metrics)
    else:
        metrics.outcome = OVERLAPPED
    return (replies_after_end or turn_replies)[0].reply


def _may_have_reply(run: CaseRun, turn_index: int) -> bool:
    """Return whether speech that cannot be separated from an earlier reply may answer the turn."""
    if not run.audio_only:
        return False
    speech_end = run.turns[turn_index].speech_end
    return bool(run.get_replies_to(turn_index)) or any(
        reply.playback_start < speech_end < (reply.sent_at or 0) and reply.stopped_at is None
        for reply in run.replies
    )


def _group_stages_by_reply(run: CaseRun) -> dict[float, dict[str, float]]:
    """Assign each stage timing to the reply with the nearest playback start.

    The result is keyed by `Reply.announced_at`. The first value of a repeated stage is kept.
    """
    stages_by_reply: dict[float, dict[str, float]] = {}
    if not run.replies:
        return stages_by_reply
    start_times = np.array(
        [
            reply.playback_start if reply.played_spans else reply.announced_at
            for reply in run.replies
        ]
    )
    for arrival_time, stage_timings in run.stage_timings:
        announced_at = run.replies[np.abs(start_times - arrival_time).argmin()].announced_at
        stages_by_reply[announced_at] = stage_timings | stages_by_reply.get(announced_at, {})
    return stages_by_reply


def _measure_barge_in(
    run: CaseRun, turn_index: int, audible_replies: list[_AudibleReply], metrics: TurnMetrics
) -> None:
    """Set the barge-in metrics, if turn `turn_index` started during a reply."""
    speech_start = run.turns[turn_index].speech_start
    # A reply also counts as active during the pauses between its sentences.
    started_replies = (
        audible_reply.reply
        for audible_reply in audible_replies
        if audible_reply.onset < speech_start and not audible_reply.reply.is_backchannel
    )
    # A frame is sent at its start time, so an agent can react up to one frame before the speech.
    earliest_stop = max(speech_start - FRAME_SECONDS, run.turns[turn_index].start)
    active_replies = (
        reply
        for reply in started_replies
        if _get_reply_end_time(reply) > speech_start or (reply.stopped_at or 0) > earliest_stop
    )
    reply = next(active_replies, None)
    if reply is None:
        return
    playback_end = max(reply.playback_end, speech_start)
    if run.audio_only and reply.stopped_at is None:
        turn = run.turns[turn_index]
        continuations = [other for other in run.get_replies_to(turn_index) if other.is_ambiguous]
        pause_seconds = continuations[0].playback_start - playback_end if continuations else np.inf
        if playback_end > turn.barge_in_end or pause_seconds <= _MAX_SHORT_PAUSE_SECONDS:
            playback_end = max(other.playback_end for other in (reply, *continuations))
        elif continuations or not reply.was_received_before(speech_start):
            # Only a reply that had arrived in full before the barge-in surely ended by itself.
            metrics.stopped = None
    metrics.barge_in = True
    metrics.talked_over_ms = _measure_interval(run, speech_start, playback_end, metrics)
    if reply.stopped_at is None:
        return
    if (
        turn_index + 1 < len(run.turns)
        and run.turns[turn_index + 1].speech_start <= reply.stopped_at
    ):
        return  # The stop is attributed to the next turn.
    stop_time = reply.stopped_at if reply.paused_at is None else reply.paused_at
    metrics.stopped = True
    if run.client_stops_playback:
        return  # The interval would measure only the client's VAD.
    metrics.stop_ms = _measure_interval(run, speech_start, max(stop_time, playback_end), metrics)


def _get_reply_end_time(reply: Reply) -> float:
    return max(reply.playback_end, reply.finished_at or 0, reply.stopped_at or 0)


def _measure_interval(
    run: CaseRun, start_time: float, end_time: float, metrics: TurnMetrics
) -> float | None:
    """Return the interval in milliseconds, and update `metrics.client_lag_ms`.

    Return None if the client lagged by more than `MAX_CLIENT_LAG_MS` during the interval.
    """
    lags = (
        sent_time - scheduled_time
        for scheduled_time, sent_time in run.late_frames
        if scheduled_time <= end_time and sent_time >= start_time
    )
    lag_ms = _convert_to_milliseconds(max(lags, default=0))
    metrics.client_lag_ms = max(metrics.client_lag_ms, lag_ms)
    return _convert_to_milliseconds(end_time - start_time) if lag_ms <= MAX_CLIENT_LAG_MS else None


def _convert_to_milliseconds(seconds: float) -> float:
    return round(seconds * 1000, 2)
