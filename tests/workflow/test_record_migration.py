"""The file record of results directories that 989e649 wrote."""

import json
import os
import shutil

import pytest

from tests.fakes.servers.agent import Agent, serve_agent
from tests.support.dialogue import write_files
from tests.support.files import find_unrecorded_files, read_files
from tests.support.helpers import run_ttsgauge
from tests.support.legacy_results import (
    COMMANDS,
    extract_results,
    get_command_arguments,
    write_inputs,
)
from ttsgauge.core.file_record import FileStatus
from ttsgauge.workflow.output_directory import load_record


@pytest.fixture
def results(tmp_path):
    extract_results(tmp_path)
    return tmp_path / "results"


def get_file_statuses(directory):
    record = load_record(directory)
    return {
        str(path): record.get_status(directory / path)
        for path in read_files(directory)
        if path.parts[0] not in ("trial", "study.txt", ".lock")
    }


@pytest.mark.parametrize("command", COMMANDS)
def test_records_exactly_the_files_of_the_old_release(results, command):
    directory = results / command
    old_files = list(get_file_statuses(directory))
    assert len(old_files) >= 8
    foreign_names = [
        "samples/step2/a.wav",
        "samples/a/b.wav",
        "report_files/009_a.csv",
        "figures/a.png",
    ]
    foreign_names += ["systems/a/ra_scores.csv", "systems/a/audio/a.wav", "audio/a.wav", "a.mp3"]
    foreign_names += ["listening/audio/0123456789abcdef.wav", "logs/a.log", "models/a.json"]
    write_files(directory, dict.fromkeys(foreign_names, "foreign"))
    expected = dict.fromkeys(old_files, FileStatus.UNMODIFIED)
    assert get_file_statuses(directory) == expected | dict.fromkeys(
        foreign_names, FileStatus.UNRECORDED
    )


@pytest.mark.parametrize(
    ("command", "name", "mtime_offset"),
    [
        ("study", "eit_table.md", 60),
        ("study", "methods.md", -60),
        ("study", "samples/a/angry_weak.wav", 0),
        ("study", "logs/table.log", 60),
        ("run", "audio/mock_a_r1.wav", 60),
        ("dialogue", "c.mp3", 60),
    ],
)
def test_file_replaced_before_the_upgrade_has_status_modified(results, command, name, mtime_offset):
    file = results / command / name
    mtime = file.stat().st_mtime + mtime_offset
    file.write_text("edited")
    os.utime(file, (mtime, mtime))
    assert get_file_statuses(results / command)[name] is FileStatus.MODIFIED


@pytest.mark.parametrize("removed_directories", [["benchmarks"], ["benchmarks", "logs"]])
def test_missing_benchmarks_leave_no_file_unrecorded(results, removed_directories):
    for name in removed_directories:
        shutil.rmtree(results / "study" / name)
    statuses = get_file_statuses(results / "study")
    assert FileStatus.UNRECORDED not in statuses.values()
    assert statuses["eit_table.md"] is FileStatus.MODIFIED


def test_records_nothing_without_a_study_marker(results):
    (results / "score" / "study.txt").unlink()
    assert set(get_file_statuses(results / "score").values()) == {FileStatus.UNRECORDED}


@pytest.mark.slow
@pytest.mark.parametrize("command", ["study", "run", "dialogue"])
def test_rerun_in_an_old_directory_keeps_measurements_and_foreign_files(results, command):
    write_inputs(results.parent)
    names = ["samples/step2/a.wav", "audio/a.wav", "logs/a.take.json", ".server_recordings/a.wav"]
    directory = write_files(results / command, dict.fromkeys(names, "foreign"))
    shutil.rmtree(directory / "trial", ignore_errors=True)
    old_files = read_files(directory)
    with serve_agent(Agent()) as url:
        run_ttsgauge(*get_command_arguments(command, url), cwd=results.parent)
    assert find_unrecorded_files(directory) == {directory / name for name in names}
    archived_contents = read_files(directory / "earlier").values()
    measurements = {"raw_results.jsonl", "mock_a_r1.wav", "c.wav", "c.mp3"}
    assert all(
        content in archived_contents
        for path, content in old_files.items()
        if path.name in measurements
    )


@pytest.mark.slow
def test_old_timings_are_reused_once_and_a_later_change_times_again(results):
    write_inputs(results.parent)
    directory, arguments = results / "run", [*get_command_arguments("run"), "--reuse-timings"]
    old_files = {str(path): content for path, content in read_files(directory).items()}
    assert "RTF was recomputed" in run_ttsgauge(*arguments, cwd=results.parent)
    for name in ("raw_results.jsonl", "run.json", "audio/mock_a_r1.wav"):
        assert (directory / name).read_bytes() == old_files[name]
    summary = json.loads((directory / "summary.json").read_bytes())
    assert summary["format_version"] == 2
    assert summary["groups"][0]["measures"]["rtf"]["p50"] == pytest.approx(0.11014 / 0.3, abs=1e-6)
    assert not find_unrecorded_files(directory)

    write_files(results.parent, {"vendors.json": {"mock": {"first_chunk_ms": 1}}})
    run_ttsgauge(*arguments, cwd=results.parent)
    [archive] = (directory / "earlier").iterdir()
    assert (archive / "version1/summary.json").read_bytes() == old_files["summary.json"]
