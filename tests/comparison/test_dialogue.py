"""`ttsgauge compare` on dialogue runs."""

from pathlib import Path

import pytest

from ttsgauge.core.filesystem import write_json
from ttsgauge.dialogue.condition import AudioCondition
from ttsgauge.dialogue.evaluation.metrics import summarize_turns
from ttsgauge.dialogue.evaluation.records import (
    ANSWERED,
    UNANSWERED,
    CaseResult,
    CaseRunResult,
    Evaluation,
    EvaluationMetadata,
    TurnMetrics,
)


def write_dialogue_run(directory, cases, repeat_count=5, error="", reasons=(), **case_fields):
    """`cases` maps a name to its lines' latencies, by text. None is a line without a reply."""
    results = {}
    for name, latencies in cases.items():
        turns = [
            TurnMetrics(number, "0", text, UNANSWERED if latency is None else ANSWERED, latency)
            for number, (text, latency) in enumerate(latencies.items(), 1)
        ]
        status = "failed" if error or reasons else "passed"
        runs = [
            CaseRunResult(name, repeat, status, list(reasons), not error, turns, **case_fields)
            for repeat in range(1, repeat_count + 1)
        ]
        results[name] = CaseResult(status, [], runs, summarize_turns(turns))
    metadata = EvaluationMetadata("0.1.0", "", {}, "agent", 0, "s", [], [], ["A"], 1, False, 500)
    evaluation = Evaluation(metadata, results, summarize_turns([]))
    write_json(Path(directory, "eval.json"), evaluation.to_dict())


def test_turns_pair_only_if_their_lines_are_equal(run_compare):
    write_dialogue_run("a", {"c": {"Hi.": 500, "Bye.": 700}, "d": {"Yes.": 600}, "e": {"No.": 1}})
    write_dialogue_run("b/dialogue", {"d": {"Yes.": 700}, "c": {"Hi.": 600, "Ciao.": 100}})
    outcome = run_compare("a b --budget latency_ms=50")
    row = outcome.rows["latency_ms"]
    assert (row["a"], row["b"], row["difference"], row["clusters"]) == (550, 650, 100, 2)
    assert outcome.rows["pass_rate"]["clusters"] == 1
    assert "1 case only in A, so not compared: 'e'" in outcome.notes
    assert "1 turn only in B, so not compared: 'c, turn 2: Ciao.'" in outcome.notes
    assert "stop_ms" not in outcome.rows
    assert outcome.exit_code == 1


def test_budget_on_the_tail_catches_one_slow_turn(run_compare):
    latencies = {f"Line {index}.": 500 for index in range(5)}
    write_dialogue_run("a", {"c": latencies}, 6)
    write_dialogue_run("b", {"c": latencies | {"Line 2.": 1500}}, 6)
    outcome = run_compare("a b --budget latency_ms.p90=20%")
    assert (outcome.rows["latency_ms.p90"]["difference"], outcome.exit_code) == (1000, 1)
    assert outcome.rows["latency_ms"]["difference"] == 0


def test_unanswered_turns_are_compared(run_compare):
    write_dialogue_run("a", {"c": {"Hi.": 500, "Bye.": 900}}, 10)
    write_dialogue_run("b", {"c": {"Hi.": 500, "Bye.": None}}, 10)
    rows = run_compare("a b --budget latency_ms=50").rows
    assert (rows["answer_rate"]["difference"], rows["answer_rate"]["outcome"]) == (-0.5, "worse")
    assert (rows["latency_ms"]["a"], rows["latency_ms"]["budget_outcome"]) == (500, "undecided")


def test_silence_that_no_reply_to_requires_is_not_worse(run_compare):
    reasons = ["turn 2: it got a reply, but is listed under no_reply_to"]
    write_dialogue_run("a", {"c": {"Hi.": 500, "Uh-huh.": 900}}, reasons=reasons)
    write_dialogue_run("b", {"c": {"Hi.": 500, "Uh-huh.": None}})
    outcome = run_compare("a b --budget latency_ms=50")
    assert outcome.rows["answer_rate"]["difference"] == 0
    assert outcome.rows["latency_ms"]["budget_outcome"] == "within"
    assert outcome.rows["pass_rate"]["outcome"] == "better"
    assert """'c': status is "failed" in A and "passed" in B""" in outcome.notes


@pytest.mark.parametrize("budget", ["latency_ms=1000", "pass_rate=0"])
def test_aborted_runs_exceed_budget(run_compare, budget):
    write_dialogue_run("a", {"c": {"Hi.": 500}}, 1)
    write_dialogue_run("b", {"c": {"Hi.": 100}}, 1, error="the connection closed")
    assert run_compare(f"a b --budget {budget}").exit_code == 1


def test_clean_and_telephone_runs_pair_and_are_labelled(run_compare):
    write_dialogue_run("a", {"c": {"Hi.": 500}})
    write_dialogue_run("b", {"c": {"Hi.": 600}}, condition=AudioCondition(telephone=True))
    outcome = run_compare("a b")
    assert outcome.rows["latency_ms"]["difference"] == 100
    assert 'condition is "clean" in A and "telephone band" in B' in outcome.notes


def test_damaged_evaluation_is_named(run_compare):
    write_dialogue_run("a", {"c": {"Hi.": 500}})
    write_json(Path("b/eval.json"), {"cases": []})
    outcome = run_compare("a b")
    assert outcome.exit_code == 2
    assert "b/eval.json cannot be read" in outcome.error
