"""Which outputs are forced although Snakemake would treat them as up to date."""

from pathlib import Path

import pytest

from ttsgauge.cache.model_weights import WeightSource, resolve_weights
from ttsgauge.suite import RuleOutputs, Suite
from ttsgauge.workflow import invalidation

RESULTS = Path("results")
FIRST_OUTPUT, SECOND_OUTPUT = RESULTS / "first.csv", RESULTS / "second.csv"
OUTPUTS = RuleOutputs({}, intermediates=[FIRST_OUTPUT, SECOND_OUTPUT])


@pytest.fixture(autouse=True)
def finished_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invalidation.begin_run(RESULTS, [], [])
    for path in OUTPUTS.intermediates:
        path.write_text("old")


def test_missing_intermediate_is_outdated():
    assert invalidation.find_outdated_files(RESULTS, OUTPUTS, []) == set()
    SECOND_OUTPUT.unlink()
    assert invalidation.find_outdated_files(RESULTS, OUTPUTS, []) == {SECOND_OUTPUT}


def test_all_intermediates_are_outdated_after_a_run_from_another_directory():
    (RESULTS / ".last-run").write_text("another run")
    assert invalidation.find_outdated_files(RESULTS, OUTPUTS, []) == {FIRST_OUTPUT, SECOND_OUTPUT}


def test_pending_output_of_a_killed_run_stays_outdated():
    invalidation.begin_run(RESULTS, OUTPUTS.intermediates, [FIRST_OUTPUT, SECOND_OUTPUT])
    FIRST_OUTPUT.write_text("newer")
    invalidation.begin_run(RESULTS, OUTPUTS.intermediates, [RESULTS / "other.csv"])
    (RESULTS / "other.csv").touch()
    invalidation.end_run(RESULTS)
    assert invalidation.find_outdated_files(RESULTS, OUTPUTS, []) == {SECOND_OUTPUT}


def test_weights_record_is_outdated_when_a_file_changes_or_it_is_malformed():
    Path("model.bin").write_text("old")
    record = RESULTS / "models" / "m.json"
    outputs = RuleOutputs({("fetch_weights", "record"): [record]})
    resolve_weights(WeightSource.from_name(".", {"model": ["model.bin"]})).write_record(record)
    assert invalidation.find_outdated_files(RESULTS, outputs, []) == set()
    Path("model.bin").write_text("newer")
    assert invalidation.find_outdated_files(RESULTS, outputs, []) == {record}
    record.write_text("[]")
    assert invalidation.find_outdated_files(RESULTS, outputs, []) == {record}


def test_includes_the_files_that_a_suite_finds():
    class OutdatedSuite(Suite):
        def find_outdated_files(self, outputs):
            return outputs.intermediates[:1]

    assert invalidation.find_outdated_files(RESULTS, OUTPUTS, [OutdatedSuite()]) == {FIRST_OUTPUT}
