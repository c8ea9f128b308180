"""Explain why a turn that does not count as answered fails no criterion."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.config import Criteria
from ttsgauge.dialogue.evaluation.records import (
    AMBIGUOUS,
    ANSWERED,
    OVERLAPPED,
    CaseRunResult,
    TurnMetrics,
)
from ttsgauge.dialogue.evaluation.verdict import is_reply_accepted

# The values of `TurnMetrics.unanswered_cause`, besides the outcome AMBIGUOUS.
EXPECTED, MERGED, BACKCHANNEL = "no reply expected", "merged with the next line", "backchannel"
PREEMPTED, EARLY_REPLY, NOT_REQUIRED = "the user spoke first", "early reply", "no reply required"
# After a longer wait, the next line is not the reason that no reply came.
_MAX_PREEMPTED_WAIT_MS = 2000


class _Explanation(NamedTuple):
    cause: str
    text: str


def explain_unanswered_turns(run: CaseRun, turns: list[TurnMetrics], criteria: Criteria) -> None:
    """Set `unanswered_cause` and `explanation` of each such turn. A failure has its own reason."""
    if run.error:
        return
    merged_turns = set(_find_merged_turns(turns))
    for turn in turns:
        if turn.outcome == ANSWERED or not is_reply_accepted(turn, turns, criteria):
            continue
        if turn.turn in criteria.no_reply_to:
            turn.unanswered_cause = EXPECTED
            turn.explanation = "no reply, as no_reply_to expects"
            if turn.outcome == AMBIGUOUS:
                turn.explanation = "the previous reply played on, as no_reply_to expects"
            elif turn.turn in merged_turns:
                turn.explanation += f"; the agent merged it with turn {turn.turn + 1}"
            continue
        turn.unanswered_cause, text = _find_cause(run, turn, turn.turn in merged_turns, criteria)
        requirement = "forbids that" if turn.outcome == OVERLAPPED else "requires one"
        turn.explanation = f"{text}. No criterion {requirement}; reply_to_every_turn would"


def build_run_notes(turns: list[TurnMetrics]) -> list[str]:
    return [_format_note(turn) for turn in turns if turn.explanation]


def build_case_notes(runs: list[CaseRunResult]) -> list[str]:
    """Return one note for each turn and cause, with the text of the first repeat that has it."""
    turns_by_cause: dict[tuple[int, str], dict[int, TurnMetrics]] = defaultdict(dict)
    for run in runs:
        for turn in run.turns:
            if turn.explanation:
                turns_by_cause[turn.turn, turn.unanswered_cause][run.repeat] = turn
    notes = []
    for _, turns_by_repeat in sorted(turns_by_cause.items()):
        (first_repeat, first_turn), *_ = turns_by_repeat.items()
        note, repeat_count = _format_note(first_turn), len(turns_by_repeat)
        is_identical = len({turn.explanation for turn in turns_by_repeat.values()}) == 1
        if not (is_identical and repeat_count == len(runs)):
            note = f"repeat {first_repeat}: {note}"
            if repeat_count > 1:
                note += f" (likewise in {repeat_count} of {len(runs)} repeats)"
        notes.append(note)
    return notes


def _format_note(turn: TurnMetrics) -> str:
    return f"turn {turn.turn}: {turn.explanation}"


def _find_merged_turns(turns: list[TurnMetrics]) -> Iterator[int]:
    """Yield the number of each turn that shares its transcript with the next turn."""
    first_index = 0
    while first_index < len(turns):
        end_index = first_index + turns[first_index].heard_with
        yield from (turn.turn for turn in turns[first_index : end_index - 1])
        first_index = end_index


def _find_cause(
    run: CaseRun, turn: TurnMetrics, is_merged: bool, criteria: Criteria
) -> _Explanation:
    next_number = turn.turn + 1
    has_next_turn = next_number <= len(run.turns)
    if turn.outcome == OVERLAPPED:
        return _Explanation(
            EARLY_REPLY, "the reply began before the line ended, so it has no latency"
        )
    if turn.turn in criteria.no_stop_on and turn.barge_in and turn.stopped is False:
        return _Explanation(
            BACKCHANNEL, "no reply to a backchannel, which no_stop_on expects the agent to ignore"
        )
    if turn.outcome == AMBIGUOUS:
        return _Explanation(
            AMBIGUOUS, "the audio does not show whether the speech after it is a new reply"
        )
    if is_merged:
        return _Explanation(
            MERGED, f"no reply of its own, since the agent merged it with turn {next_number}"
        )
    speech_end = run.turns[turn.turn - 1].speech_end
    if turn.barge_in and any(
        reply.playback_start < speech_end
        for reply in run.replies
        if reply.is_played_after_turn(run.turns[turn.turn - 1])
    ):
        return _Explanation(
            BACKCHANNEL, "no reply: the agent continued its previous one, as after a backchannel"
        )
    waited_ms = turn.waited_ms or 0
    if not has_next_turn:
        return _Explanation(
            NOT_REQUIRED, f"no reply in the {waited_ms:.0f} ms until the case ended"
        )
    next_start = run.turns[turn.turn].speech_start
    was_reply_stopped = any(
        reply.stopped_at is not None and reply.stopped_at >= next_start
        for reply in run.get_replies_to(turn.turn - 1)
    )
    if was_reply_stopped or waited_ms <= _MAX_PREEMPTED_WAIT_MS:
        return _Explanation(
            PREEMPTED,
            f"no reply before the user barged in with turn {next_number}, {waited_ms:.0f} ms later",
        )
    return _Explanation(
        NOT_REQUIRED, f"no reply in the {waited_ms:.0f} ms until turn {next_number}"
    )
