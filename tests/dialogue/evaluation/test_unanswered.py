"""Test the explanation of each turn that has no reply and is no failure."""

import pytest

from tests.support.dialogue import (
    Simulation,
    make_event,
    make_reply_events,
    make_tone_audio,
    make_transcript_events,
)
from ttsgauge.dialogue.evaluation.records import CaseRunResult, TurnMetrics
from ttsgauge.dialogue.evaluation.unanswered import (
    build_case_notes,
    build_run_notes,
    explain_unanswered_turns,
)
from ttsgauge.dialogue.evaluation.verdict import describe_unchecked_criteria

TONE = make_tone_audio(1)
SHORT_PAUSE = [("0", TONE, "Please tell me,"), ("1.28", TONE, "where is it?")]
LONG_PAUSE = [("0", TONE), ("4", TONE)]
BACKCHANNEL = [("0", TONE), ("ai_start+0.5", TONE)]
MERGED_TRANSCRIPT = make_transcript_events({2.7: "Please tell me where is it"})
# (lines, events, criteria, turn number, cause, part of the explanation)
SCENARIOS = [
    (SHORT_PAUSE, make_reply_events(3) + MERGED_TRANSCRIPT, {}, 1, "merged", "with turn 2"),
    (SHORT_PAUSE, make_reply_events(3), {}, 1, "the user spoke first", "turn 2, 280 ms later"),
    (LONG_PAUSE, make_reply_events(5.5), {}, 1, "no reply required", "3000 ms until turn 2"),
    (
        LONG_PAUSE,
        make_event(3.9, "REPLY_START") + make_event(4.3, "STOP") + make_reply_events(5.5),
        {},
        1,
        "the user spoke first",
        "barged in with turn 2",
    ),
    (BACKCHANNEL, make_reply_events(1.5, 3), {"no_stop_on": [2]}, 2, "backchannel", "no_stop_on"),
    (BACKCHANNEL, make_reply_events(1.5, 3), {}, 2, "backchannel", "continued its previous"),
    (
        [("0", TONE)],
        make_event(0.6, "SPEECH_END") + make_reply_events(0.7),
        {},
        1,
        "early reply",
        "before the line ended",
    ),
]


def simulate_case(lines, events, **criteria):
    simulation = Simulation(lines, events, **criteria)
    explain_unanswered_turns(simulation.run, simulation.turns, simulation.criteria)
    return simulation


@pytest.mark.parametrize(("lines", "events", "criteria", "number", "cause", "text"), SCENARIOS)
def test_names_turn_cause_and_criterion_that_would_fail(
    lines, events, criteria, number, cause, text
):
    simulation = simulate_case(lines, events, **criteria)
    assert not simulation.violations
    assert not simulation.run.error
    assert simulation.turns[number - 1].unanswered_cause.startswith(cause)
    [note] = build_run_notes(simulation.turns)
    assert note.startswith(f"turn {number}: ")
    assert text in note
    assert note.endswith("reply_to_every_turn would")

    strict_simulation = simulate_case(lines, events, **criteria, reply_to_every_turn=True)
    assert strict_simulation.violations[0].reason.startswith(f"turn {number}: ")
    assert not build_run_notes(strict_simulation.turns)


def test_no_reply_to_explains_turn_despite_reply_to_every_turn():
    simulation = simulate_case(
        SHORT_PAUSE, make_reply_events(3), no_reply_to=[1], reply_to_every_turn=True
    )
    assert build_run_notes(simulation.turns) == ["turn 1: no reply, as no_reply_to expects"]


@pytest.mark.parametrize(
    ("events", "criteria"),
    [
        (make_reply_events(5.5), {"max_latency_ms": 1000}),
        (make_reply_events(5.5), {"reply_contains": {"1": "yes"}}),
        ([], {"no_reply_to": [2]}),
        ([], {}),
    ],
)
def test_missing_reply_that_fails_case_is_not_excused(events, criteria):
    simulation = simulate_case(LONG_PAUSE, events, **criteria)
    assert simulation.violations
    assert not simulation.turns[0].explanation


def test_case_has_one_note_for_each_turn_and_cause():
    def make_run(repeat, *explanations):
        turns = [
            TurnMetrics(number, "", "", unanswered_cause=text[:1], explanation=text)
            for number, text in enumerate(explanations, 1)
        ]
        return CaseRunResult("a", repeat, "passed", [], True, turns)

    runs = [make_run(1, "a", ""), make_run(2, "a", "b, 5 ms"), make_run(3, "a", "b, 6 ms")]
    assert build_case_notes(runs) == [
        "turn 1: a",
        "repeat 2: turn 2: b, 5 ms (likewise in 2 of 3 repeats)",
    ]


@pytest.mark.parametrize(
    ("transcripts", "violation_count", "note_count"),
    [({}, 0, 1), ({1.4: "one cat"}, 0, 0), ({1.4: "a dog"}, 1, 0)],
)
def test_optional_cer_limit_is_checked_or_noted(transcripts, violation_count, note_count):
    events = make_reply_events(1.5) + make_transcript_events(transcripts)
    simulation = Simulation([("0", TONE, "One cat.")], events, max_cer_if_transcribed=0.15)
    assert len(simulation.violations) == violation_count
    assert len(describe_unchecked_criteria(simulation.turns, simulation.criteria)) == note_count
