"""Which jobs Snakemake reruns after each kind of change."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from itertools import combinations

import psutil
import pytest

from tests.support.engines import wait_for_exit
from tests.support.helpers import (
    ENVIRONMENT,
    SENTENCES,
    StudyDirectory,
    create_toy_system,
    parse_started_jobs,
    read_rows,
    run_ttsgauge,
)
from tests.support.processes import wait_until
from ttsgauge.bundled import SNAKEFILE

pytestmark = pytest.mark.slow

REPORT_RULES = {"summarise", "write_table", "draw_figure", "copy_samples", "record_provenance"}
REPORT_RULES |= {"write_for_paper", "publish", "all"}


def list_system_jobs(system):
    return {(rule, system) for rule in ("synthesize", "judge_clips", "gate_clips")}


def count_stored_clips(study):
    return len(list(study.results.glob("systems/a/audio/*.wav")))


def test_rerun_starts_only_the_affected_jobs(tmp_path):
    study = StudyDirectory(
        tmp_path / "my study",
        systems={"a": create_toy_system("a"), "b": create_toy_system("b")},
        judges=["ra", "loudness"],
    )
    report_jobs = {(rule, "") for rule in REPORT_RULES}
    study.run_snakemake()
    initial_clips = study.read_clips()
    assert len(initial_clips) == len(study.read_calls()) == 18
    assert len({call["pid"] for call in study.read_calls()}) == 2
    for name in ("eit_table.md", "figures/eit.png", "figures/eit.pdf", "samples/a/angry_weak.wav"):
        assert (study.results / name).stat().st_size > 1000
    provenance = json.loads((study.results / "provenance.json").read_text())
    assert provenance["config"]["gate"]["max_cer"] == 0.15
    assert provenance["versions"]["packages"]["opensmile"]

    assert "Nothing to be done" in study.run_snakemake()

    study.config["systems"]["b"]["tiers"][2] = 0.9
    assert parse_started_jobs(study.run_snakemake()) == list_system_jobs("b") | report_jobs
    assert [(call["name"], call["knob"]) for call in study.read_calls()] == [("b", 0.9)] * 3

    shutil.rmtree(study.results / "systems" / "a")
    started_jobs = parse_started_jobs(study.run_snakemake("results/eit_table.md"))
    assert started_jobs == list_system_jobs("a") | {("summarise", ""), ("write_table", "")}
    assert study.read_clips()[:9] == initial_clips[:9]
    assert "Nothing to be done" in study.run_snakemake("results/eit_table.md")

    next(study.results.glob("systems/b/audio/angry_weak*")).unlink()
    assert parse_started_jobs(
        study.run_snakemake("results/systems/b/clips.csv")
    ) == list_system_jobs("b")
    assert len(study.read_calls()) == 1

    with (study.path / "toy_tts.py").open("a") as source:
        source.write("# edited\n")
    assert parse_started_jobs(
        study.run_snakemake("results/systems/a/clips.csv")
    ) == list_system_jobs("a")
    assert len(study.read_calls()) == 9

    study.config["study"] = "another"
    assert "holds the study 'test'" in study.run_snakemake(succeeds=False)
    assert study.read_table().startswith("# Emotion intensity test: test\n")


def test_real_models_score_only_new_clips_and_max_cer_loads_no_model(tmp_path):
    study = StudyDirectory(
        tmp_path,
        sentences=["This is the house we saw last summer."],
        gate={"model": "tiny"},
        judges=["ra"],
        systems={
            "piper": {
                "engine": "piper",
                "knob": "prosody",
                "tiers": [0.2, 0.6],
                "neutral_clips": False,
            }
        },
    )
    assert study.run_snakemake().count("loading the model") == 3
    initial_clips = study.read_clips()
    assert [clip["status"] for clip in initial_clips] == ["ok", "ok"]
    models = json.loads((study.results / "provenance.json").read_text())["models"]
    assert {model["name"] for model in models} == {"openai/whisper-tiny", "rhasspy/piper-voices"}
    assert all(re.fullmatch("[0-9a-f]{40}", model["revision"]) for model in models)

    # Whisper cannot guess the spelling of an invented name, so its CER is above zero.
    study.config["sentences"].insert(0, "It was a long and cold night in Phlaughn.")
    study.config["gate"]["max_cer"] = 0.5
    study.run_snakemake(environment={"HF_HUB_OFFLINE": "1"})
    for step in ("synthesize", "transcribe", "ra"):
        assert "2 stored, 2 new" in (study.results / f"logs/systems/piper/{step}.log").read_text()
    assert study.read_clips()[2:] == initial_clips
    assert [clip["status"] for clip in study.read_clips()] == ["ok"] * 4

    study.config["gate"]["max_cer"] = 0
    output = study.run_snakemake()
    assert {rule for rule, _ in parse_started_jobs(output)} == REPORT_RULES | {"gate_clips"}
    assert "loading the model" not in output
    assert [(clip["status"], clip["ra"]) for clip in study.read_clips()[:2]] == [("gated", "")] * 2


def test_killed_run_resumes_with_the_same_results(tmp_path):
    uninterrupted_study, killed_study = (
        StudyDirectory(tmp_path / name, systems={"a": create_toy_system("a", delay=0.2)})
        for name in ("whole", "killed")
    )
    uninterrupted_study.run_snakemake("results/eit_table.md")
    killed_study.write_config()
    command = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEFILE]
    process = subprocess.Popen(
        command, cwd=killed_study.path, env=ENVIRONMENT, start_new_session=True
    )
    try:
        wait_until(lambda: count_stored_clips(killed_study) >= 3)
        os.killpg(process.pid, signal.SIGSTOP)
        assert "Another run is writing" in run_ttsgauge(
            "study", cwd=killed_study.path, succeeds=False
        )
        children = psutil.Process(process.pid).children(recursive=True)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert len(children) >= 2
    stored_count = count_stored_clips(killed_study)
    assert 3 <= stored_count < 9

    killed_study.run_snakemake("results/eit_table.md")
    assert len(killed_study.read_calls()) == 9 - stored_count
    for name in ("eit_clips.csv", "eit_summary.csv", "eit_table.md"):
        assert (killed_study.results / name).read_bytes() == (
            uninterrupted_study.results / name
        ).read_bytes()


@pytest.mark.parametrize(
    ("resources", "environment", "expected_gpu"),
    [([], {}, "0"), (["--resources", "mem_mb=8000"], {"CUDA_VISIBLE_DEVICES": "2,3"}, "2")],
)
def test_gpu_jobs_never_overlap_and_see_one_device(tmp_path, resources, environment, expected_gpu):
    systems = {
        name: create_toy_system(name, delay=0.3) | {"gpu": name != "cpu"}
        for name in ("a", "b", "cpu")
    }
    # With one thread per job, only the GPU lock can serialize them.
    options = ["--cores", "8", "--set-threads", "synthesize=1", *resources]
    study = StudyDirectory(tmp_path, systems=systems)
    targets = [f"results/systems/{name}/audio.csv" for name in systems]
    study.run_snakemake(*targets, *options, environment=environment)
    calls = study.read_calls()
    overlaps = {
        frozenset((first_call["name"], second_call["name"]))
        for first_call, second_call in combinations(calls, 2)
        if first_call["start"] < second_call["end"] and second_call["start"] < first_call["end"]
    }
    assert overlaps
    assert frozenset("ab") not in overlaps
    assert {call["name"]: call["gpus"] for call in calls} == {
        "a": expected_gpu,
        "b": expected_gpu,
        "cpu": "",
    }


def test_failed_clips_get_rows_and_retry_failed_synthesizes_only_them(tmp_path):
    study = StudyDirectory(
        tmp_path, systems={name: create_toy_system(name) for name in ("flaky", "broken")}
    )
    (tmp_path / "flaky.refuses").write_text("kettle")
    (tmp_path / "broken.refuses").write_text("")
    assert "broken: every clip failed" in study.run_snakemake(
        "results/eit_table.md", succeeds=False
    )
    assert (
        "| broken | **every clip failed** (RuntimeError: cannot say that) |" in study.read_table()
    )
    failed_clips = [
        clip
        for clip in study.read_clips()
        if clip["system"] == "flaky" and clip["status"] == "failed"
    ]
    assert [(clip["text"], clip["reason"]) for clip in failed_clips] == [
        (SENTENCES[0], "RuntimeError: cannot say that")
    ] * 3

    assert "broken: every clip failed" in study.run_snakemake(succeeds=False)
    study.run_snakemake("results/eit_table.md", succeeds=False)
    assert not study.read_calls()
    assert (study.results / "figures/eit.png").exists()
    assert {row["system"] for row in read_rows(study.results / "samples/index.csv")} == {"flaky"}

    for flag_file in tmp_path.glob("*.refuses"):
        flag_file.unlink()
    run_ttsgauge("study", "--retry-failed", cwd=tmp_path)
    assert sorted(call["name"] for call in study.read_calls()) == ["broken"] * 9 + ["flaky"] * 3
    assert {clip["status"] for clip in study.read_clips()} == {"ok"}


def test_system_is_unfinished_after_repeated_crashes_until_the_next_run(tmp_path):
    sentences = [f"Line {number}." for number in range(10)]
    study = StudyDirectory(tmp_path, sentences=sentences, systems={"a": create_toy_system("a")})
    (tmp_path / "a.memory").write_text("12")
    assert "a: unfinished" in study.run_snakemake("results/eit_table.md", succeeds=False)
    assert "| a | **unfinished** (13 of 30 clips were not tried) |" in study.read_table()
    (tmp_path / "a.memory").unlink()
    assert "a: controls intensity" in study.run_snakemake("results/eit_table.md")
    assert len(study.read_calls()) == 18


def test_worker_exits_when_only_snakemake_is_killed(tmp_path):
    study = StudyDirectory(tmp_path, systems={"a": create_toy_system("a", delay=1.5)})
    study.write_config()
    command = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEFILE]
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT) as process:
        wait_until(lambda: count_stored_clips(study))
        process.kill()
    assert wait_for_exit(study.read_calls()[0]["pid"])
    assert len(study.read_calls()) < 9


def test_results_follow_the_config_without_snakemake_metadata(tmp_path):
    study = StudyDirectory(
        tmp_path, systems={"a": create_toy_system("a"), "b": create_toy_system("b")}
    )
    study.run_snakemake("results/eit_table.md")
    shutil.rmtree(tmp_path / ".snakemake")
    assert "Nothing is missing" in study.run_snakemake("preflight")
    assert len(study.read_clips()) == 18
    study.config["systems"]["b"]["tiers"][2] = 0.8
    study.run_snakemake("results/systems/a/clips.csv")
    assert not study.read_calls()
    study.run_snakemake("results/eit_table.md")
    assert len(study.read_calls()) == 3
    assert "knob 0.5 / 0.75 / 0.8" in study.read_table()
    assert "Nothing to be done" in study.run_snakemake("results/eit_table.md")


def test_failed_job_runs_again_in_the_next_run(tmp_path):
    study = StudyDirectory(tmp_path, systems={"a": create_toy_system("a")}, judges=["ra"])
    study.run_snakemake("results/eit_table.md")
    (tmp_path / "empty").mkdir()
    study.config["scales"] = "empty"
    for _ in range(2):
        assert "has no ra scale" in study.run_snakemake("results/eit_table.md", succeeds=False)


def test_configfile_replaces_the_default_config(tmp_path):
    study = StudyDirectory(tmp_path, systems={"demo": create_toy_system("demo")})
    other_config = {"study": "other", "systems": {"mine": create_toy_system("mine")}}
    (tmp_path / "other.yaml").write_text(json.dumps(other_config))
    jobs = parse_started_jobs(study.run_snakemake("--dry-run", "--configfile", "other.yaml"))
    assert {system for _, system in jobs} == {"", "mine"}
    assert ("transcribe", "mine") in jobs
    assert not study.results.exists()


def test_misspelled_key_stops_snakemake_before_any_job(tmp_path):
    study = StudyDirectory(tmp_path, systems={"a": create_toy_system("a")}, gate={"max_cre": 0.2})
    output = study.run_snakemake(succeeds=False)
    assert "the key 'max_cre' is unknown. Did you mean 'max_cer'?" in output
    assert not study.results.exists()
