"""`ttsgauge compare` on latency runs: pairing, budgets, exit codes and files."""

import csv
import json
import re
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np
import pytest

import ttsgauge
from tests.comparison.conftest import create_requests, create_times, write_latency_run
from tests.support.legacy_results import extract_results
from ttsgauge.latency.rate_warnings import RateWarning


def write_runs(times_a, times_b, **options):
    write_latency_run(Path("a"), create_requests(times_a, **options))
    write_latency_run(Path("b"), create_requests(times_b, **options))


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_texts_pair_by_content_and_lone_vendors_by_any_name(run_compare):
    times_b = dict(reversed(create_times(30).items())) | {"Only here.": 5000}
    write_latency_run(Path("a"), create_requests(create_times(), "old"))
    write_latency_run(Path("b/latency"), create_requests(times_b, "new", repeat_count=2), cores=8)
    outcome = run_compare("a b")
    row = outcome.rows["first_chunk_ms"]
    assert (row["a"], row["b"], row["difference"], row["outcome"]) == (190, 220, 30, "worse")
    assert (row["low"], row["high"]) == (25, 35)  # the least allowance for drift
    assert (row["n_a"], row["n_b"], row["clusters"]) == (30, 20, 10)
    assert "1 text only in B, so not compared: 'Only here.'" in outcome.notes
    assert "machine.cores is 2 in A and 8 in B" in outcome.notes
    assert not {"connect_ms", "gate_pass_rate"} & outcome.rows.keys()  # not measured
    assert outcome.exit_code == 0
    assert run_compare("b a").rows["first_chunk_ms"]["outcome"] == "better"


@pytest.mark.parametrize(
    ("arguments", "expected_outcome", "exit_code"),
    [
        ("a b --budget first_chunk_ms=20", "exceeded", 1),
        ("a b --budget first_chunk_ms=10%", "exceeded", 1),
        ("a b --budget first_chunk_ms=40ms", "within", 0),
        ("a b --budget first_chunk_ms=20%", "within", 0),
        ("a b --budget first_chunk_ms=32", "undecided", 0),
        ("a b --budget first_chunk_ms=32 --strict", "undecided", 1),
        ("a b --budget first_chunk_ms=20 --drift 30", "undecided", 0),
        ("a b --budget first_chunk_ms=32 --drift 0", "within", 0),
        ("b a --budget first_chunk_ms=0", "within", 0),
    ],
)
def test_budget_decides_exit_code(run_compare, arguments, expected_outcome, exit_code):
    write_runs(create_times(), create_times(30))
    outcome = run_compare(arguments)
    assert outcome.rows["first_chunk_ms"]["budget_outcome"] == expected_outcome
    assert outcome.exit_code == exit_code


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a b --budget frist_chunk_ms=20", "Did you mean 'first_chunk_ms'?"),
        ("a b --budget first_chunk_ms", "Write METRIC=X"),
        ("a b --budget first_chunk_ms=nan", "Give a number"),
        ("a b --budget first_chunk_ms=-1", "Give a number"),
        ("a b --budget audio_s=20ms", "Give a number"),
        ("a b --budget rtf=1,rtf=2", "two values"),
        ("a b --budget success_rate=5", "could never be exceeded"),
        ("a b --budget success_rate=1", "could never be exceeded"),
        ("a b --budget total_p90_ms=5", "append .p90"),
        ("a b --budget connect_ms=5", "connect_ms is not measured"),
        ("a b --pair server other", "B has: server"),
        ("a b --suite dialogue", "Name two runs of dialogue"),
        ("a missing", "is not a directory"),
        ("a .", "has none of"),
        ("a other_texts", "nothing to compare"),
        ("a", "Name a second run"),
    ],
)
def test_invalid_input_exits_with_2(run_compare, arguments, message):
    write_runs(create_times(), create_times())
    write_latency_run(Path("other_texts"), create_requests({"Other.": 100}))
    outcome = run_compare(arguments)
    assert (outcome.exit_code, outcome.output) == (2, "")
    assert message in outcome.error


def test_too_little_data_is_never_within_budget(run_compare):
    write_runs(create_times(0, 2), create_times(0, 2), repeat_count=1)
    outcome = run_compare("a b --budget first_chunk_ms=1000")
    row = outcome.rows["first_chunk_ms"]
    assert (row["outcome"], row["budget_outcome"], row["low"]) == (
        "too little data",
        "undecided",
        None,
    )
    assert "needs 5 texts" in row["note"]
    assert outcome.exit_code == 0


def test_suggested_text_count_decides_the_budget(run_compare):
    write_runs(create_times(), create_times())
    row = run_compare("a b --budget success_rate=10%").rows["success_rate"]
    assert (row["budget"], row["budget_outcome"]) == (0.1, "undecided")
    text_count = int(re.search(r"about (\d+) texts", row["note"])[1])
    assert text_count < 40
    write_runs(create_times(0, text_count), create_times(0, text_count))
    row = run_compare("a b --budget success_rate=10%").rows["success_rate"]
    assert row["budget_outcome"] == "within"


@pytest.mark.parametrize("budget", ["first_chunk_ms=1000", "rtf=50%", "success_rate=0.5"])
@pytest.mark.parametrize("text_count", [1, 10])
def test_run_without_any_success_exceeds_budget(run_compare, budget, text_count):
    times = create_times(0, text_count)
    write_runs(times, dict.fromkeys(times))
    assert run_compare(f"a b --budget {budget}").exit_code == 1
    assert run_compare(f"b a --budget {budget}").exit_code == 0
    assert run_compare("a b").exit_code == 0


def write_uneven_runs(times_b, time_a=100):
    """Write 10 texts in 3 rounds. `times_b` has the time of each of B's requests."""
    texts = list(create_times())
    write_latency_run(Path("a"), create_requests(dict.fromkeys(texts, time_a)))
    rounds = [dict(zip(texts, times, strict=True)) for times in batched(times_b, 10, strict=True)]
    records = [
        replace(record, repeat=repeat)
        for repeat, times in enumerate(rounds, 1)
        for record in create_requests(times, repeat_count=1)
    ]
    write_latency_run(Path("b"), records)


@pytest.mark.parametrize("slow_indices", [(3, 9, 15, 21, 27), (8, 9, 18, 19, 28, 29)])
def test_slower_tail_is_never_within_budget(run_compare, slow_indices):
    write_uneven_runs([400 if index in slow_indices else 100 for index in range(30)])
    row = run_compare("a b --budget total_ms=20").rows["total_ms"]
    assert (row["difference"], row["budget_outcome"]) == (0, "undecided")
    assert "p90 rose from 100.0 to 400.0" in row["note"]
    outcome = run_compare("a b --budget total_ms=20,total_ms.p90=50ms")
    row = outcome.rows["total_ms.p90"]
    assert (row["a"], row["b"], row["difference"], outcome.exit_code) == (100, 400, 300, 1)
    assert run_compare("b a --budget total_ms=20,total_ms.p90=50 --strict").exit_code == 0


def test_slowdown_of_half_the_texts_exceeds_budget(run_compare):
    write_uneven_runs(([80] * 5 + [350] * 5) * 3)
    outcome = run_compare("a b --budget total_ms=20")
    assert outcome.rows["total_ms"]["low"] < 0  # Other texts might not be affected.
    assert "worse in 15 pairs and A in 0" in outcome.rows["total_ms"]["note"]
    assert outcome.exit_code == 1
    assert run_compare("a b --budget total_ms=150").exit_code == 0


def test_one_stall_exceeds_no_budget(run_compare):
    write_uneven_runs([5000] + [100] * 29)
    outcome = run_compare("a b --budget total_ms=20,total_ms.p90=20,total_ms.p99=20")
    assert outcome.rows["total_ms"]["budget_outcome"] == "within"
    assert "needs 299 values" in outcome.rows["total_ms.p99"]["note"]
    assert outcome.exit_code == 0


@pytest.mark.parametrize(("failed_count", "exit_code"), [(2, 0), (9, 1)])
@pytest.mark.parametrize("is_by_text", [False, True])
def test_falling_success_rate_exceeds_budget(run_compare, failed_count, exit_code, is_by_text):
    order = sorted(range(30), key=lambda index: index % 10) if is_by_text else range(30)
    write_uneven_runs([None if index in order[:failed_count] else 100 for index in range(30)])
    assert run_compare("a b --budget success_rate=5%").exit_code == exit_code
    assert run_compare("a b --budget success_rate=40%").exit_code == 0
    assert run_compare("b a --budget success_rate=0").exit_code == 0


def test_drift_at_its_bound_adds_to_the_sampling_error(run_compare):
    write_uneven_runs(np.random.default_rng(0).normal(105.4, 1.5, 30))
    row = run_compare("a b").rows["total_ms"]
    assert row["difference"] > row["drift"] == 5
    assert row["outcome"] == "not significant"


@pytest.mark.parametrize(
    ("engine", "expected"), [("openai", "worse"), ("piper", "not significant")]
)
def test_local_engines_may_drift_by_a_proportion(run_compare, engine, expected):
    for name, shift in (("a", 900), ("b", 930)):
        write_latency_run(Path(name), create_requests(create_times(shift)), engine=engine)
    assert run_compare("a b").rows["total_ms"]["outcome"] == expected
    assert run_compare("a b --drift 1%").rows["total_ms"]["outcome"] == "worse"


def test_proportional_change_equals_the_difference_of_the_columns(run_compare):
    times = dict(zip(create_times(), [100] * 6 + [3000] * 4, strict=True))
    write_runs(times, {text: 1.15 * time for text, time in times.items()})
    row = run_compare("a b --budget total_ms=25%").rows["total_ms"]
    assert (row["a"], row["b"], row["difference"]) == (100, 115, 15)


def test_uneven_change_explains_the_difference_of_the_columns(run_compare):
    times = dict(zip(create_times(), [100] * 6 + [900] * 4, strict=True))
    write_runs(times, times | {"Text 0.": 900})
    row = run_compare("a b").rows["total_ms"]
    assert row["difference"] == 0
    assert "Column B minus column A is +400.0" in row["note"]


def test_table_keeps_each_row_on_one_line_of_80_columns(run_compare, monkeypatch):
    monkeypatch.setattr("ttsgauge.cli.compare._LOG_WIDTH", 80)
    write_runs(create_times(1000), create_times(2000))
    lines = run_compare("a b --budget first_audible_ms=20 --format text").output.splitlines()
    expected = "first_audible_ms 1190.0 2190.0 +1000.0 [+988.1, +1011.9] 30 worse"
    assert expected in [" ".join(line.split()) for line in lines]
    assert max(map(len, lines)) <= 80


def test_budget_on_a_vendor_that_b_lacks_is_undecided(run_compare):
    records = create_requests(create_times(), "x")
    write_latency_run(Path("a"), records + create_requests(create_times(), "y"))
    write_latency_run(Path("b"), records)
    outcome = run_compare("a b --budget total_ms=20 --strict --format text")
    assert "Budget undecided: total_ms of y" in outcome.output
    assert outcome.exit_code == 1
    for arguments in ("a b", "b a --strict", "a b --strict --pair x x"):
        assert run_compare(f"{arguments} --budget total_ms=20").exit_code == 0


def test_losing_slow_texts_does_not_look_faster(run_compare):
    times = create_times()
    write_runs(times, {text: time if time < 220 else None for text, time in times.items()})
    rows = run_compare("a b --budget first_chunk_ms=50").rows
    row = rows["first_chunk_ms"]
    assert (row["a"], row["b"], row["difference"], row["lost_b"]) == (150, 150, 0, 0.4)
    assert row["budget_outcome"] == "undecided"
    assert rows["success_rate"]["difference"] == -0.4


def test_silent_audio_counts_against_the_gate(run_compare):
    records = create_requests(create_times())
    write_latency_run(Path("a"), records)
    silent_records = [
        replace(record, metrics=replace(record.metrics, first_audible_ms=None))
        for record in records
    ]
    write_latency_run(Path("b"), records[:10] + silent_records[10:])
    outcome = run_compare("a b --budget total_ms=50")
    assert outcome.rows["gate_pass_rate"]["outcome"] == "worse"
    assert outcome.rows["success_rate"]["difference"] == 0
    assert outcome.exit_code == 1


def test_text_at_another_pace_is_not_compared(run_compare):
    records = create_requests(create_times()) + create_requests(create_times(), condition="paced")
    write_latency_run(Path("a"), records)
    write_latency_run(Path("b"), records, tokens_per_second=10)
    outcome = run_compare("a b")
    assert {row["condition"] for row in json.loads(outcome.output)["differences"]} == {"baseline"}
    assert "paced condition is not compared" in outcome.notes


@pytest.mark.parametrize(
    ("condition", "expected"), [("baseline", "worse"), ("x4", "not significant")]
)
def test_only_interleaved_vendors_have_no_drift(run_compare, condition, expected):
    records = create_requests(create_times(), "x", condition=condition)
    records += create_requests(create_times(3), "y", condition=condition)
    write_latency_run(Path("a"), records)
    for arguments in ("a", "a --pair x y", "a a --pair x y"):
        row = run_compare(arguments).rows["first_chunk_ms"]
        assert (row["difference"], row["outcome"]) == (3, expected)
    assert row in json.loads(Path("a/summary.json").read_text())["differences"]


def test_implausible_sample_rate_is_marked(run_compare):
    records = create_requests(create_times(), "x") + create_requests(create_times(), "y")
    warning = RateWarning(assumed_rate=16000, likely_rates=[24000], remedy="")
    write_latency_run(Path("a"), records, rate_warnings={"y": warning})
    assert f"B: {warning.label}" in run_compare("a --format text").output
    differences = json.loads(Path("a/summary.json").read_text())["differences"]
    assert differences[0]["warning"] == f"B: {warning.label}."


@pytest.mark.slow
def test_files_keep_names_as_text_and_leave_runs_unchanged(run_compare):
    write_runs(create_times(), create_times(30), vendor="=<b>|$x$")
    files_a = read_files(Path("a"))
    Path("out").mkdir()
    Path("out/comparison.md").write_text("mine")
    for _ in range(2):
        assert run_compare("a b --budget total_ms=5 --out out").exit_code == 1
    assert [path.read_text() for path in Path("out/backups").rglob("*.*")] == ["mine"]
    assert "=&lt;b&gt;\\|\\$x\\$" in Path("out/comparison.md").read_text()
    rows = list(csv.DictReader(Path("out/comparison.csv").read_text().splitlines()))
    assert (rows[0]["name_a"], rows[0]["difference"]) == ("'=<b>|$x$", "30.0")
    assert Path("out/comparison.png").read_bytes().startswith(b"\x89PNG")
    assert read_files(Path("a")) == files_a


@pytest.mark.slow
def test_python_api_draws_intervals_and_budgets(run_compare):
    write_runs(create_times(), create_times(30))
    comparison = ttsgauge.compare_runs("a", "b", budgets={"total_ms": 20}, metrics=["total_ms"])
    assert comparison.exceeds_budget
    assert comparison.differences["difference"].tolist() == [30]
    [axes] = comparison.draw_figure().axes
    assert [list(line.get_xdata()) for line in axes.lines] == [[0, 0], [25, 35], [30], [20, 20]]
    assert axes.lines[-1].get_linestyle() == "--"  # exceeded


@pytest.mark.slow
def test_release_989e649_opens_without_changes(run_compare, tmp_path):
    extract_results(tmp_path)
    files = read_files(tmp_path)
    for name, metric in [("run", "rtf"), ("dialogue", "pass_rate"), ("score", "accuracy")]:
        row = run_compare(f"results/{name} results/{name}").rows[metric]
        assert row["a"] == row["b"] is not None
        assert row["outcome"] == "too little data"
    outcome = run_compare("results/run results/dialogue")
    assert outcome.exit_code == 2
    assert "the same suite" in outcome.error
    assert read_files(tmp_path) == files
