"""Check turn metrics against a case's criteria. A criterion that was never exercised fails."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ttsgauge.asr.phrase_search import contains_spoken_phrase
from ttsgauge.dialogue.cases.criteria import find_missing_phrases
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.config import Criteria
from ttsgauge.dialogue.evaluation.records import (
    AMBIGUOUS,
    ANSWERED,
    ERROR,
    FAILED,
    FROM_ASR,
    INAUDIBLE,
    MAX_CLIENT_LAG_MS,
    OVERLAPPED,
    PASSED,
    TurnMetrics,
)

_CLIENT_LAG_REASON = "could not be timed, since this machine was too busy. Lower the concurrency"
NO_TRANSCRIPT_REASON = "it requires the agent's transcripts, and this run has none"
_UNKNOWN_STOP_REASON = (
    "the reply fell silent during the barge-in, but the audio does not show whether it was "
    "stopped, paused or complete. Barge in at another time"
)
_MASKED_ONSET_REASON = (
    "a background in the agent's audio may cover the start of the reply, so it has no latency. "
    "Turn the background down or off"
)
_AMBIGUOUS_REASON = (
    "the audio does not show whether the speech after it is a new reply or the previous one"
)


class Violation(NamedTuple):
    reason: str
    status: str = FAILED  # ERROR if the criterion could not be checked


def check_criteria(turns: list[TurnMetrics], criteria: Criteria) -> Iterator[Violation]:
    """Yield the violations of every criterion except judge_asr."""
    expects_reply = any(turn.turn not in criteria.no_reply_to for turn in turns)
    if expects_reply and not _has_audible_reply(turns):
        yield Violation("no turn got an audible reply")
    for turn in turns:
        for check_function in (_check_reply, _check_cer, _check_latency, _check_barge_in):
            for reason, status in check_function(turn, criteria):
                yield Violation(f"turn {turn.turn}: {reason}", status)
    if criteria.max_latency_ms is not None and not any(turn.outcome == ANSWERED for turn in turns):
        yield Violation("max_latency_ms is set, but no turn was answered after it ended")
    if criteria.max_cer is not None and all(turn.cer is None for turn in turns):
        yield Violation(f"max_cer: {NO_TRANSCRIPT_REASON}", ERROR)
    has_barge_in = any(turn.barge_in and turn.turn not in criteria.no_stop_on for turn in turns)
    if criteria.max_stop_ms is not None and not has_barge_in:
        yield Violation("max_stop_ms is set, but no line began during a reply. Use ai_start+0.5")


def is_reply_accepted(turn: TurnMetrics, turns: list[TurnMetrics], criteria: Criteria) -> bool:
    """Return whether the reply to `turn`, or its absence, violates no criterion of its case run."""
    if turn.turn not in criteria.no_reply_to and not _has_audible_reply(turns):
        return False
    return not any([*_check_reply(turn, criteria), *_check_latency(turn, criteria)])


def describe_unchecked_criteria(turns: list[TurnMetrics], criteria: Criteria) -> list[str]:
    """Return a note for each criterion that may go unchecked, and did."""
    if criteria.max_cer_if_transcribed is None or any(turn.cer is not None for turn in turns):
        return []
    return ["max_cer_if_transcribed was not checked, since this run has no transcripts"]


def describe_client_stops(run: CaseRun, turns: list[TurnMetrics]) -> list[str]:
    if not (run.client_stops_playback and any(turn.stopped for turn in turns)):
        return []
    return [
        "the client's VAD stopped playback without the agent, so stop_ms is empty and max_stop_ms "
        "tests only that VAD. Use --without-vad to measure the agent"
    ]


def describe_unmeasured_times(turns: list[TurnMetrics], criteria: Criteria) -> Iterator[str]:
    """Yield a note for each time that the audio does not show, unless a violation reports it."""
    for turn in turns:
        if turn.onset_masked and criteria.max_latency_ms is None:
            yield f"turn {turn.turn}: {_MASKED_ONSET_REASON}"
        if turn.stopped is None and not any(_check_barge_in(turn, criteria)):
            yield (
                f"turn {turn.turn}: the reply fell silent during the barge-in. It may have ended "
                "by itself, so the time is in talked_over_ms and not in stop_ms"
            )


def _has_audible_reply(turns: list[TurnMetrics]) -> bool:
    return any(turn.outcome in (ANSWERED, OVERLAPPED) for turn in turns)


def combine_statuses(violations: Iterable[Violation]) -> str:
    """Return PASSED if there is no violation. FAILED takes precedence over ERROR."""
    statuses = {violation.status for violation in violations}
    if FAILED in statuses:
        return FAILED
    return ERROR if statuses else PASSED


def _check_reply(turn: TurnMetrics, criteria: Criteria) -> Iterator[Violation]:
    if turn.outcome == AMBIGUOUS:
        # A reply that plays through the turn and then continues is what no_reply_to expects.
        has_played_through = turn.barge_in and turn.stopped is False
        if turn.turn in criteria.no_reply_to:
            is_unchecked = not has_played_through
        else:
            is_unchecked = (
                criteria.reply_to_every_turn
                or criteria.max_latency_ms is not None
                or str(turn.turn) in criteria.reply_contains
            )
        if is_unchecked:
            yield Violation(_AMBIGUOUS_REASON, ERROR)
    elif turn.turn in criteria.no_reply_to:
        if turn.outcome in (ANSWERED, OVERLAPPED):
            yield Violation("it got a reply, but is listed under no_reply_to")
    elif turn.outcome == INAUDIBLE:
        yield Violation("its reply was inaudible")
    elif criteria.reply_to_every_turn and turn.outcome != ANSWERED:
        yield Violation(f"{turn.outcome}, but reply_to_every_turn is set")
    if criteria.no_interruptions and turn.interrupted:
        yield Violation("the agent began to speak while the user was speaking")
    if turn.outcome == AMBIGUOUS:
        return
    for phrase in find_missing_phrases(criteria, turn.turn, turn.reply):
        if turn.reply and contains_spoken_phrase(turn.reply, phrase):
            continue
        excerpt = f"'{turn.reply[:200]}'" if turn.reply else "(no text)"
        if turn.reply_source == FROM_ASR:
            excerpt += ", as our ASR transcribed it,"
        yield Violation(f"the reply {excerpt} lacks '{phrase}'")


def _check_cer(turn: TurnMetrics, criteria: Criteria) -> Iterator[Violation]:
    limits = (criteria.max_cer, criteria.max_cer_if_transcribed)
    max_cer = min((limit for limit in limits if limit is not None), default=None)
    if max_cer is not None and turn.cer is not None and turn.cer > max_cer:
        excerpt = f"'{turn.transcript[:200]}'" if turn.transcript else "nothing"
        yield Violation(f"CER {turn.cer:.3f} is over {max_cer:g}; the agent heard {excerpt}")


def _check_latency(turn: TurnMetrics, criteria: Criteria) -> Iterator[Violation]:
    if (max_latency_ms := criteria.max_latency_ms) is None:
        return
    if turn.outcome != ANSWERED:
        if (waited_ms := turn.waited_ms or 0) > max_latency_ms:
            yield Violation(
                f"it waited {waited_ms:.0f} ms in vain, and max_latency_ms is {max_latency_ms:g}"
            )
    elif turn.onset_masked:
        yield Violation(_MASKED_ONSET_REASON, ERROR)
    elif turn.latency_ms is None:
        reason = f"its reply {_CLIENT_LAG_REASON}" if turn.client_lag_ms else "its clip is silent"
        yield Violation(reason, ERROR)
    elif turn.latency_ms > max_latency_ms:
        yield Violation(f"the latency, {turn.latency_ms:.1f} ms, is over {max_latency_ms:g} ms")


def _check_barge_in(turn: TurnMetrics, criteria: Criteria) -> Iterator[Violation]:
    if turn.turn in criteria.no_stop_on:
        if turn.stopped is None:
            yield Violation(_UNKNOWN_STOP_REASON, ERROR)
        elif turn.stopped:
            yield Violation("it stopped the reply, but is listed under no_stop_on")
        elif not turn.barge_in:
            yield Violation("it is listed under no_stop_on, but did not begin during a reply")
    elif criteria.max_stop_ms is not None and turn.barge_in:
        # Without client lag, a stop lacks stop_ms only if the client made it.
        has_stop_time = turn.stopped and (
            turn.stop_ms is not None or turn.client_lag_ms > MAX_CLIENT_LAG_MS
        )
        elapsed_ms = turn.stop_ms if has_stop_time else turn.talked_over_ms
        if elapsed_ms is None:
            yield Violation(f"the barge-in {_CLIENT_LAG_REASON}", ERROR)
        elif elapsed_ms > criteria.max_stop_ms:
            outcome = "stopped" if turn.stopped else "played on until"
            if turn.stopped is False:
                outcome = f"did not stop, and {outcome}"
            yield Violation(f"the reply {outcome} {elapsed_ms:.1f} ms after the barge-in")
        elif turn.stopped is None and turn.interrupted:
            yield Violation(_UNKNOWN_STOP_REASON, ERROR)
        elif turn.stopped is False:
            yield Violation("the reply ended by itself before it could be stopped. Barge in sooner")
