"""Read our JUnit XML with junitparser."""

from hypothesis import given, settings
from hypothesis import strategies as st
from junitparser import Error, Failure, JUnitXml

from ttsgauge.dialogue.condition import AudioCondition
from ttsgauge.dialogue.evaluation.metrics import summarize_turns
from ttsgauge.dialogue.evaluation.records import (
    CaseResult,
    CaseRunResult,
    Evaluation,
    EvaluationMetadata,
    TurnMetrics,
)
from ttsgauge.dialogue.junit import render_junit


def parse_suite(*runs):
    """Render `runs`, each as a case of its own, and return the parsed test suite."""
    metadata = EvaluationMetadata(
        "1", "2027-01-01T00:00:00+00:00", {}, "an agent", 0, "s", [], [], ["A"], 1, False, 500
    )
    cases = {
        run.name: CaseResult(run.status, run.reasons, [run], summarize_turns(run.turns))
        for run in runs
    }
    summary = summarize_turns([turn for run in runs for turn in run.turns])
    [suite] = JUnitXml.fromstring(render_junit(Evaluation(metadata, cases, summary)))
    return suite


def test_results_counts_durations_and_measurements():
    turns = [
        TurnMetrics(1, "0", "Hello.", "answered", latency_ms=12345.25),
        TurnMetrics(2, "9", "Hm.", "no reply"),
    ]
    condition = AudioCondition(telephone=True)
    suite = parse_suite(
        CaseRunResult("good", 1, "passed", [], True, turns, ["turn 2: why"], 4.5, condition),
        CaseRunResult("slow", 1, "failed", ["too slow", "wrong"], True, [], duration_s=2),
        CaseRunResult("mute", 1, "failed", ["timed out"], False, [], duration_s=20),
        CaseRunResult("unjudged", 1, "error", ["no verdict"], True, [], duration_s=1),
        CaseRunResult("unreachable", 1, "failed", ["refused"], False, []),
    )
    assert (suite.tests, suite.failures, suite.errors, suite.time) == (5, 2, 2, 27.5)
    assert {
        case.name: (case.time, [(type(result), result.message) for result in case.result])
        for case in suite
    } == {
        "good": (4.5, []),
        "slow": (2, [(Failure, "too slow; wrong")]),
        "mute": (20, [(Failure, "timed out")]),
        "unjudged": (1, [(Error, "no verdict")]),
        "unreachable": (0, [(Error, "refused")]),
    }
    output_lines = next(iter(suite)).system_out.splitlines()
    assert output_lines[:3] == ["1 of 2 turns answered", "turn 2: why", "condition: telephone band"]
    assert "turn 1: answered, latency_ms=12345.25" in output_lines
    properties = {entry.name: entry.value for entry in suite.properties()}
    assert properties["good.latency_ms"] == "12345.25"
    assert "slow.latency_ms" not in properties


def make_run_with_text(text):
    turn = TurnMetrics(1, "0", text, transcript=text, reply=text)
    return CaseRunResult(text, 1, "failed", [text], True, [turn], duration_s=1)


def test_markup_control_characters_and_directives_stay_text():
    [case] = parse_suite(make_run_with_text('</failure>]]>&amp;"好\0\x1b[1m\r\n[[ATTACHMENT|a]]'))
    expected = r'</failure>]]>&amp;"好\x00\x1b[1m\r\n[\x5bATTACHMENT|a]]'
    assert (case.name, case.result[0].message, case.result[0].text) == (expected,) * 3
    assert f"reply: {expected}" in case.system_out


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(st.characters() | st.sampled_from("\ud800\udfff\ufffe\uffff\x0b<&")))
def test_any_text_gives_well_formed_xml(text):
    [case] = parse_suite(make_run_with_text(text))
    assert [type(result) for result in case.result] == [Failure]
