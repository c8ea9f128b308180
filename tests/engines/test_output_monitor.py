"""Files that a model writes are distinguished from inputs that change while it runs."""

import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.support.engines import SYSTEM_DIRECTORY
from tests.support.helpers import StudyDirectory
from tests.support.logging_model import GAINS_FILE, TEXTS, run_job, write_logging_model
from tests.support.paths import REPOSITORY_ROOT
from ttsgauge.cache import change_detection

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


WRITERS = {
    "appends to a log": ("", 'print(text, file=open(data / "run.csv", "a"), flush=True)'),
    "logs its loading": ('print(time.time(), file=open(data / "run.csv", "a"), flush=True)', ""),
    "buffers a log": ('log = open(data / "run.csv", "a")', "log.write(text * 20000)"),
    "dumps each clip": ("", '(data / f"{time.time_ns()}.csv").write_text(text)'),
    "fills a cache": ('(data / "spk.npy").exists() or (data / "spk.npy").write_text("1")', ""),
    "caches weights": ('(data / "spk.pt").exists() or (data / "spk.pt").write_text("1")', ""),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_files_written_by_model_do_not_invalidate_clips(writer):
    settings = write_logging_model(*WRITERS[writer])
    run_job(settings, TEXTS[:2])
    assert run_job(settings, TEXTS[:2]) == (0, {0.5})
    run_job(settings)
    assert run_job(settings) == (0, {0.5})
    assert len(list((SYSTEM_DIRECTORY / "audio").iterdir())) == 4
    GAINS_FILE.write_text("0.25")
    assert run_job(settings)[1] == {0.25}


@pytest.mark.parametrize("writer", ["appends to a log", "logs its loading", "buffers a log"])
def test_preexisting_log_is_classified_as_output(writer):
    settings = write_logging_model(*WRITERS[writer])
    Path("data/run.csv").write_text("from a manual run\n")
    call_count, _ = run_job(settings)
    assert call_count == (5 if writer == "logs its loading" else 4)
    assert run_job(settings) == (0, {0.5})
    Path("data/run.csv").write_text("cleared\n")
    assert run_job(settings) == (0, {0.5})


def test_reuses_stored_clips_once_changed_file_is_classified_as_output():
    settings = write_logging_model(*WRITERS["logs its loading"])
    texts = [f"Sentence {number}." for number in range(12)]
    run_job(settings, texts)
    subprocess.run([sys.executable, "model.py"], check=True)
    assert run_job(settings, texts)[0] <= 3
    assert len(list((SYSTEM_DIRECTORY / "audio").iterdir())) == 12


def test_model_output_becomes_input_when_edited():
    settings = write_logging_model(
        '(data / "gains.csv").exists() or (data / "gains.csv").write_text("0.5")'
    )
    GAINS_FILE.unlink()
    assert run_job(settings) == (4, {0.5})
    assert run_job(settings) == (0, {0.5})
    GAINS_FILE.write_text("0.25")
    assert run_job(settings) == (4, {0.25})


def schedule_change_during_second_call(modify_files):
    """Return model code that blocks its second call until this process runs `modify_files`."""

    def modify_files_when_blocked():
        deadline = time.monotonic() + 30
        while not Path("waiting").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        modify_files()
        Path("changed").touch()

    threading.Thread(target=modify_files_when_blocked, daemon=True).start()
    return (
        'while len(open("calls").readlines()) == 2 and not os.path.exists("changed"): '
        'open("waiting", "w"); time.sleep(0.01)'
    )


def test_edit_during_job_stops_it_although_model_logs_in_same_directory():
    wait_statement = schedule_change_during_second_call(lambda: GAINS_FILE.write_text("0.25"))
    settings = write_logging_model(
        on_call=f"{WRITERS['appends to a log'][1]}\n    {wait_statement}"
    )
    with pytest.raises(change_detection.InputModifiedError, match=r"gains\.csv"):
        run_job(settings)
    assert run_job(settings) == (4, {0.25})
    GAINS_FILE.write_text("0.5")
    assert run_job(settings) == (3, {0.5})


def test_checkpoint_saved_by_another_process_is_input():
    wait_statement = schedule_change_during_second_call(
        lambda: Path("data/step_2.pt").write_text("0.25")
    )
    on_load = 'latest = [float(f.read_text()) for f in data.glob("*.pt")]'
    settings = write_logging_model(on_load, f"gain = (latest or [gain])[0]\n    {wait_statement}")
    assert run_job(settings)[1] == {0.5}
    assert run_job(settings) == (4, {0.25})


def test_killed_job_keeps_clips_despite_unrecorded_output_file():
    kill_statement = (
        'os.path.exists("kill") and len([*open("calls")]) == 3 and os.kill(os.getppid(), 9)'
    )
    settings = write_logging_model(on_call=f"{WRITERS['dumps each clip'][1]}\n    {kill_statement}")
    Path("kill").touch()
    script = (
        "from tests.support.logging_model import run_job;"
        "from ttsgauge.engines.registry import parse_engine_settings;"
        f"run_job(parse_engine_settings({settings.to_dict()!r}))"
    )
    python_path = os.pathsep.join(filter(None, [str(REPOSITORY_ROOT), os.getenv("PYTHONPATH")]))
    killed_job = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": python_path}
    )
    assert killed_job.returncode == -9
    Path("kill").unlink()
    assert run_job(settings) == (2, {0.5})
    Path("data/added_by_the_user.csv").write_text("1")
    assert run_job(settings)[0] == 4


def test_output_record_is_valid_for_trial_and_copied_study(tmp_path, tmp_path_factory):
    settings = write_logging_model(*WRITERS["dumps each clip"])
    run_job(settings)
    run_job(settings, TEXTS[:1], directory=Path("results/trial/systems/s"))
    copied_directory = tmp_path_factory.mktemp("copy") / "study"
    shutil.copytree(tmp_path, copied_directory, copy_function=shutil.copyfile)
    os.chdir(copied_directory)
    assert run_job(settings) == (0, {0.5})


def test_unwatched_files_and_console_log_do_not_invalidate_clips():
    wait_statement = schedule_change_during_second_call(
        lambda: Path("data/console.log").write_text("running")
    )
    settings = write_logging_model(on_call=wait_statement, unwatched=["data/*.md"])
    Path("data/console.log").write_text("started")
    assert run_job(settings) == (4, {0.5})
    Path("data/notes.md").write_text("A note.")
    assert run_job(settings) == (0, {0.5})


def test_vendor_log_does_not_rerun_latency_job(tmp_path):
    settings = write_logging_model(*WRITERS["appends to a log"])
    vendor = {
        "engine": "python",
        "function": settings.function,
        "options": settings.options,
        "gpu": False,
    }
    Path("texts.jsonl").write_text('{"id": "a", "text": "Hello."}')
    latency = {"vendors": {"v": vendor}, "texts": "texts.jsonl", "repeats": 1}
    study, target = StudyDirectory(tmp_path, latency=latency), "results/latency/run.json"
    study.run_snakemake(target)
    assert "Nothing to be done" in study.run_snakemake(target)
    GAINS_FILE.write_text("0.25")
    assert "time_vendors" in study.run_snakemake(target, "--dry-run")
