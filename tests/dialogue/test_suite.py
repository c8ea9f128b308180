"""Test which of the dialogue suite's declared outputs are outdated."""

from pathlib import Path

import pytest

from tests.support.dialogue import load_suite, make_case_files, write_files
from ttsgauge.dialogue.evaluation.metrics import summarize_turns
from ttsgauge.dialogue.evaluation.records import (
    CaseResult,
    CaseRunResult,
    Evaluation,
    EvaluationMetadata,
)
from ttsgauge.suite import RuleOutputs

DIRECTORY = Path("results", "dialogue")
OUTPUTS = RuleOutputs(
    {
        ("play_cases", "played"): [DIRECTORY / "logs" / "played.json"],
        ("evaluate_cases", "evaluation"): [DIRECTORY / "eval.json"],
        ("report_dialogue", "turns"): [DIRECTORY / "turns.csv"],
    }
)
RUN_FILES = ("a.mp3", "logs/a.asr.json", "recordings/a.wav", "timelines/a.png", "timelines/a.pdf")


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return load_suite(make_case_files("set/a", "0"), test_set="set")


def write_results(status="passed", ran_to_end=True):
    """Write eval.json and the files of one run of the case "a"."""
    metadata = EvaluationMetadata(
        ttsgauge="0",
        started="",
        machine={},
        agent="",
        resumed=0,
        study="s",
        skipped_folders=[],
        left_out=[],
        protocols=["A"],
        concurrency=1,
        with_vad=False,
        vad_redemption_ms=500,
    )
    run = CaseRunResult("a", repeat=1, status=status, reasons=[], ran_to_end=ran_to_end, turns=[])
    summary = summarize_turns([])
    evaluation = Evaluation(metadata, {"a": CaseResult(status, [], [run], summary)}, summary)
    write_files(DIRECTORY, dict.fromkeys(RUN_FILES, "") | {"eval.json": evaluation.to_dict()})


def find_outdated_names(suite):
    return {path.name for path in suite.find_outdated_files(OUTPUTS)}


@pytest.mark.parametrize(
    ("deleted_files", "expected_names"),
    [
        ([], set()),
        (["timelines/a.pdf"], {"turns.csv"}),
        (["logs/a.asr.json"], {"eval.json"}),
        (["timelines/a.pdf", "a.mp3"], {"turns.csv", "eval.json"}),
        (["recordings/a.wav", "a.mp3"], set()),
    ],
)
def test_deleted_file_is_rebuilt_while_recording_exists(suite, deleted_files, expected_names):
    write_results()
    for name in deleted_files:
        (DIRECTORY / name).unlink()
    assert find_outdated_names(suite) == expected_names


@pytest.mark.parametrize(
    ("ran_to_end", "expected_names"), [(True, {"eval.json"}), (False, {"eval.json", "played.json"})]
)
def test_failed_case_is_replayed_only_if_run_was_aborted(suite, ran_to_end, expected_names):
    write_results("failed", ran_to_end)
    assert find_outdated_names(suite) == expected_names


@pytest.mark.parametrize("content", ["", "[]", '{"cases": {"a": {}}}'])
def test_unparsable_evaluation_is_outdated(suite, content):
    write_files(DIRECTORY, {"eval.json": content})
    assert find_outdated_names(suite) == {"eval.json"}
