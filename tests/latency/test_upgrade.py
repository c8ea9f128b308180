"""Which version 1 runs are kept, and which are timed again."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from tests.support.legacy_results import extract_results
from ttsgauge.core.file_record import FileRecord
from ttsgauge.core.filesystem import track_files
from ttsgauge.latency.gate import restore_missing_clips
from ttsgauge.latency.suite import LatencySuite
from ttsgauge.suite import JobInfo, JobSet
from ttsgauge.workflow.study_config import load_study_config

JOB = JobInfo("time_vendors", {}, {}, {}, [])
COMMAND = "sh tts.sh {text_file} {output}"


@pytest.fixture
def old_run(tmp_path, monkeypatch):
    extract_results(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "results" / "run"


def is_kept(old_run, job=JOB, text="Hi.", **latency_config):
    texts_path = old_run.parent / "texts.jsonl"
    texts_path.write_text(json.dumps({"id": "a", "text": text}))
    defaults = {"vendors": {"mock": {}}, "texts": str(texts_path), "repeats": 1, "folder": "."}
    config = load_study_config({"study": "run", "latency": defaults | latency_config})
    with track_files(FileRecord(old_run)):
        LatencySuite(config, config.latency, old_run).prepare_run(JobSet([job]))
    return (old_run / ".keep-timings").exists()


def test_keeps_the_same_run_after_an_interruption_unless_it_is_forced(old_run):
    old_summary = (old_run / "summary.json").read_bytes()
    assert is_kept(old_run)
    (old_run / "summary.json").unlink()
    (old_run / "run.json").unlink()
    assert is_kept(old_run)
    assert (old_run / "version1/summary.json").read_bytes() == old_summary
    assert not is_kept(old_run, replace(JOB, is_forced=True))


@pytest.mark.parametrize(
    "changes",
    [
        {"text": "Bye."},
        {"repeats": 2},
        {"warmups": 0},
        {"vendors": {"mock": {"first_chunk_ms": 50}}},
        {"vendors": {"mock": {"requests_per_minute": 60}}},
        {"vendors": {"mock": {}, "other": {"engine": "mock"}}},
    ],
    ids=str,
)
def test_times_again_after_a_change(old_run, changes):
    assert not is_kept(old_run, **changes)


@pytest.mark.parametrize(
    ("previous_command", "modified_at", "expected"),
    [(COMMAND, 0, True), ("other", 0, False), (None, 0, False), (COMMAND, 2**32, False)],
    ids=["unchanged", "another command", "an unknown command", "a newer script"],
)
def test_checks_what_the_summary_omits(old_run, previous_command, modified_at, expected):
    Path("tts.sh").touch()
    os.utime("tts.sh", (modified_at, modified_at))
    summary = json.loads((old_run / "summary.json").read_bytes())
    settings = {"engine": "command", "emotions": ["neutral"], "optional": False}
    summary["vendors"]["mock"]["settings"] = settings | {"command": "(not shown)"}
    (old_run / "summary.json").write_text(json.dumps(summary))
    params = ["0", repr({"command": previous_command})] if previous_command else []
    vendors = {"mock": {"engine": "command", "command": COMMAND}}
    job = replace(JOB, read_previous_params=lambda: params)
    assert is_kept(old_run, job, vendors=vendors) == expected


@pytest.mark.parametrize(("previous_seed", "expected"), [("0", True), ("7", False)])
def test_times_again_with_another_seed(old_run, previous_seed, expected):
    assert is_kept(old_run, replace(JOB, read_previous_params=lambda: [previous_seed])) == expected


def test_clip_that_is_gone_keeps_its_stored_transcript(old_run):
    files = ["audio/gone.wav", "audio/mock_a_r1.wav"]
    table = pd.DataFrame({"file": files, "transcript": ["", "new"], "ends_early": [1, 0]})
    stored_table = pd.DataFrame({"file": files, "transcript": "old", "ends_early": 0.0})
    merged_table = restore_missing_clips(table, stored_table, old_run)
    assert merged_table.to_numpy().tolist() == [[files[0], "old", 0], [files[1], "new", 0]]
