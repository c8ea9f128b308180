"""The user's files in a results directory, in end-to-end runs."""

import shutil

import pytest

from tests.support.dialogue import make_case_files, write_files
from tests.support.files import find_unrecorded_files, read_files
from tests.support.helpers import StudyDirectory, create_toy_system, read_rows, run_ttsgauge
from tests.support.legacy_results import get_command_arguments, write_inputs, write_manifest
from tests.support.processes import start_ttsgauge, wait_until
from ttsgauge.cli.main import main
from ttsgauge.workflow.study import Study

pytestmark = pytest.mark.slow

SCORE_ARGUMENTS = ["score", "clips.csv", "--out", ".", "--no-gate", "--judges", "loudness"]
AUDIO_TABLE = "results/systems/a/audio.csv"


def test_first_run_reports_every_conflict_and_writes_nothing(tmp_path):
    write_manifest(tmp_path / "clips.csv", tmp_path / "clips")
    names = ["figures/eit.png", "logs/table.log", "benchmarks/table.tsv", "samples/index.csv"]
    names += ["systems/a/loudness_scores.sqlite", ".last-run"]
    initial_contents = read_files(
        write_files(tmp_path, dict.fromkeys([*names, "logs/other.log"], "foreign"))
    )
    output = run_ttsgauge(*SCORE_ARGUMENTS, cwd=tmp_path, succeeds=False)
    assert all(f"{tmp_path / name} would be overwritten" in output for name in names)
    assert output.count("Move it away") == len(names)
    assert read_files(tmp_path) == initial_contents


def test_rescoring_into_one_directory_keeps_inputs_and_backs_up_edits(tmp_path):
    # These have exactly the names that the samples of system `a` would get.
    original_clips = write_manifest(tmp_path / "clips.csv", tmp_path / "samples" / "a")
    run_ttsgauge(*SCORE_ARGUMENTS, cwd=tmp_path)
    assert find_unrecorded_files(tmp_path) == {tmp_path / "clips.csv", *original_clips}
    samples = [
        tmp_path / "samples" / row["file"] for row in read_rows(tmp_path / "samples/index.csv")
    ]
    assert [file.read_bytes() for file in samples] == [file.read_bytes() for file in original_clips]

    new_clips = write_manifest(tmp_path / "clips.csv", tmp_path / "samples" / "step2", "b", seed=1)
    with (tmp_path / "clips.csv").open("a") as manifest:
        manifest.write(f"c,sad,1,weak,{samples[0]}\n")
    notes = dict.fromkeys(["report_files/notes.txt", "systems/a/notes.csv"], "foreign")
    write_files(tmp_path, notes | {"eit_table.md": "edited", "logs/table.log": "edited"})
    user_files = [*original_clips, *new_clips, samples[0], *(tmp_path / name for name in notes)]
    initial_contents = [file.read_bytes() for file in user_files]
    output = run_ttsgauge(*SCORE_ARGUMENTS, cwd=tmp_path)

    assert [file.read_bytes() for file in user_files] == initial_contents
    assert [file.exists() for file in samples] == [True, False, False]
    assert {row["status"] for row in read_rows(tmp_path / "eit_clips.csv")} == {"ok"}
    backups = {path.name: content for path, content in read_files(tmp_path / "backups").items()}
    assert backups == {"eit_table.md": b"edited", "table.log": b"edited"}
    assert str(next(tmp_path.glob("backups/*/eit_table.md"))) in output

    initial_contents = read_files(tmp_path)
    output = run_ttsgauge(
        "score", "samples/index.csv", *SCORE_ARGUMENTS[2:], cwd=tmp_path, succeeds=False
    )
    assert "samples/index.csv is an input of this run" in output
    assert read_files(tmp_path) == initial_contents

    shutil.rmtree(tmp_path / "report_files")
    run_ttsgauge(*SCORE_ARGUMENTS, cwd=tmp_path)
    assert (tmp_path / "report_files" / "figures" / "eit.png").exists()


def test_backs_up_files_edited_during_a_run_or_before_delete_all_output(tmp_path):
    study = StudyDirectory(tmp_path, sentences=["Hello."], systems={"a": create_toy_system("a")})
    scale = study.results / "scales" / "loudness_en.json"
    study.run_snakemake(AUDIO_TABLE, "results/scales/loudness_en.json")
    study.config["systems"]["a"] = create_toy_system("a", delay=1)
    study.write_config()
    (tmp_path / "calls.log").unlink()
    with start_ttsgauge(tmp_path, "study", "results/systems/a/loudness_scores.csv") as process:
        wait_until((tmp_path / "calls.log").exists)
        write_files(study.results, {"systems/a/loudness_scores.csv": "written during the run"})
        output = process.communicate()[0]
    assert process.returncode == 0, output

    write_files(study.results, {"systems/a/engine.json": "edited", "eit_table.md": "foreign"})
    output = study.run_snakemake("--delete-all-output", succeeds=False)
    assert "eit_table.md would be overwritten" in output
    assert scale.exists()
    (study.results / "eit_table.md").unlink()
    study.run_snakemake("--delete-all-output")
    assert not scale.exists()
    backups = sorted(read_files(study.results / "backups").values())
    assert backups == [b"edited", b"written during the run"]


def test_rejects_no_hooks_option(tmp_path):
    study = StudyDirectory(tmp_path, systems={"a": create_toy_system("a")})
    assert "Run without --no-hooks" in study.run_snakemake("--no-hooks", succeeds=False)


def test_latency_run_conflicts_only_with_the_files_that_it_would_write(tmp_path):
    write_inputs(tmp_path)
    conflicting_names = ["audio/x2/mock_a_r8.wav", "raw_results.jsonl"]
    unrelated_names = ["audio/x2/mock_a_r9.wav", "audio/voice.wav", "figures/plot.png"]
    results = write_files(
        tmp_path / "results/run", dict.fromkeys(conflicting_names + unrelated_names, "foreign")
    )
    initial_contents = read_files(results)
    output = run_ttsgauge(
        *get_command_arguments("run"), "--concurrency", 2, cwd=tmp_path, succeeds=False
    )
    assert [
        name
        for name in conflicting_names + unrelated_names
        if f"{name} would be overwritten" in output
    ] == conflicting_names
    assert read_files(results) == initial_contents


def test_dialogue_rejects_a_directory_with_xtalk_results(tmp_path, monkeypatch, capsys):
    names = ["eval.json", "service_config.json", "test_config.json", "c.mp3", "logs/c.asr.json"]
    write_files(tmp_path / "out", dict.fromkeys(names, "{}"))
    monkeypatch.chdir(write_files(tmp_path, make_case_files("cases/c", "0")))
    initial_contents = read_files(tmp_path)
    assert main(["dialogue", "--input", "cases", "--out", "out"]) == 2
    message = capsys.readouterr().err
    assert all(f"out/{name} would be overwritten" in message for name in names)
    assert read_files(tmp_path) == initial_contents


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"corpus": {"type": "table", "path": "corpus.csv"}}, "corpus/0weak.wav"),
        ({"validation": {"path": "corpus.csv"}}, "corpus/0weak.wav"),
        ({"dialogue": {"test_set": "cases"}}, "cases/c/said.wav"),
        ({"latency": {"vendors": {"mock": {}}, "texts": "texts.jsonl"}}, "texts.jsonl"),
    ],
)
def test_study_lists_the_input_files_of_each_suite(tmp_path, monkeypatch, settings, expected):
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    inputs = Study({"study": "s", "systems": {}} | settings).list_input_files()
    assert tmp_path / expected in {path.absolute() for path in inputs}
