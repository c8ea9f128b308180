"""After kills, Ctrl-C or a full disk, the next run gives the same results from the same clips."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from tests.support.engines import build_settings
from tests.support.files import find_unrecorded_files
from tests.support.helpers import SENTENCES, StudyDirectory, create_toy_system
from tests.support.processes import start_ttsgauge, wait_until
from ttsgauge.core.errors import ClipError, DiskFullError
from ttsgauge.engines.base import Request
from ttsgauge.engines.batch_synthesis import synthesize_files
from ttsgauge.engines.cache_key import SynthesisCacheKey
from ttsgauge.latency.clock import RequestTiming
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.plan import PlannedRequest
from ttsgauge.latency.recorder import RequestRecorder
from ttsgauge.latency.records import read_request_records
from ttsgauge.latency.texts import LatencyText

pytestmark = pytest.mark.slow

TARGET = "results/systems/a/clips.csv"


def create_toy_study(directory):
    study = StudyDirectory(directory, systems={"a": create_toy_system("a", delay=0.1)})
    study.write_config()
    return study


def list_stored_clips(study):
    """Identify each clip by name, inode and mtime, which change if it is synthesized again."""
    files = study.results.glob("systems/*/audio/*.wav")
    return {(file.name, file.stat().st_ino, file.stat().st_mtime_ns) for file in files}


@pytest.fixture(scope="module")
def expected_table(tmp_path_factory):
    study = create_toy_study(tmp_path_factory.mktemp("whole"))
    study.run_snakemake(TARGET)
    return (study.path / TARGET).read_bytes()


def test_kills_at_random_times_lose_no_clip_and_leave_no_temporary_file(tmp_path, expected_table):
    study, generator, stored_clips = create_toy_study(tmp_path / "study"), random.Random(7), set()
    temp_directory = tmp_path / "tmp"
    temp_directory.mkdir()
    interruptions = [
        (os.killpg, signal.SIGINT),
        (os.killpg, signal.SIGKILL),
        (os.kill, signal.SIGKILL),
    ]
    for send_signal, signal_number in interruptions:
        with start_ttsgauge(
            study.path, "study", TARGET, environment={"TMPDIR": str(temp_directory)}
        ) as process:
            wait_until(
                lambda stored_clips=stored_clips: (
                    len(list_stored_clips(study)) > len(stored_clips) or len(stored_clips) == 9
                )
            )
            time.sleep(generator.uniform(0, 0.25))
            send_signal(process.pid, signal_number)
            output = process.communicate()[0]
        assert "Traceback" not in output
        assert ("Stopped. Finished work is kept" in output) == (signal_number == signal.SIGINT)
        assert stored_clips <= list_stored_clips(study)
        stored_clips = list_stored_clips(study)
    # A kill during a write leaves such a file.
    (study.results / "systems/a/audio/.angry_weak.wav.0123456789ab.partial").write_bytes(b"RIFF")
    study.run_snakemake(TARGET)
    assert stored_clips <= list_stored_clips(study)
    # The killed run's worker can log its last request late, which then appears twice.
    requested_clips = {(call["text"], call["knob"]) for call in study.read_calls()}
    assert len(requested_clips) == 9 - len(stored_clips)
    assert (study.path / TARGET).read_bytes() == expected_table
    assert not [*study.results.rglob("*.partial"), *temp_directory.glob("ttsgauge-*")]
    assert not find_unrecorded_files(study.results)


@contextmanager
def mount_small_tmpfs(directory):
    directory.mkdir()
    mount_command = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", directory]
    if not shutil.which("mount") or subprocess.run(mount_command, capture_output=True).returncode:
        pytest.skip("needs permission to mount a tmpfs")
    try:
        yield directory
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


def fill_disk(directory):
    with (directory / "filler").open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(2**20))


def test_full_disk_during_synthesis_gives_one_error_and_resumes(tmp_path, expected_table):
    with mount_small_tmpfs(tmp_path / "disk") as directory:
        study = create_toy_study(directory / "study")
        with start_ttsgauge(study.path, "study", TARGET) as process:
            wait_until(lambda: len(list_stored_clips(study)) >= 2)
            fill_disk(directory)
            output = process.communicate()[0]
        assert process.returncode == 1
        assert output.count("Error") == output.count("Error: The disk is full") == 1
        assert not any(word in output for word in ("Traceback", "Errno", "Exception"))
        stored_clips = list_stored_clips(study)
        (directory / "filler").unlink()
        study.run_snakemake(TARGET)
        assert stored_clips <= list_stored_clips(study)
        assert (study.path / TARGET).read_bytes() == expected_table


def patch_free_space(monkeypatch, root, free_bytes):
    """Report `free_bytes` for the directories under `root`, and 1 GiB for all others."""
    usage = shutil.disk_usage(root)

    def get_disk_usage(directory):
        return usage._replace(free=free_bytes if directory.is_relative_to(root) else 2**30)

    monkeypatch.setattr(shutil, "disk_usage", get_disk_usage)


@pytest.mark.parametrize(
    ("stderr", "free_bytes", "is_disk_full"),
    [("System error", 0, True), ("Disk quota exceeded", 2**30, True), ("No", 2**30, False)],
)
def test_full_disk_raises_instead_of_failing_the_clip(
    tmp_path, monkeypatch, stderr, free_bytes, is_disk_full
):
    patch_free_space(monkeypatch, tmp_path, free_bytes)
    command = ["sh", "-c", f"echo {stderr} >&2; exit 1", "{output}"]
    cache_key = SynthesisCacheKey(build_settings(engine="command", command=command), None)
    path = tmp_path / "audio" / "1.wav"
    requests = {path: Request(SENTENCES[0])}
    if is_disk_full:
        with pytest.raises(DiskFullError):
            synthesize_files(requests, cache_key, "a")
    else:
        assert synthesize_files(requests, cache_key, "a")[path].endswith(stderr)


@pytest.mark.parametrize(
    ("message", "free_bytes"), [("System error", 0), ("Disk quota exceeded", 2**30), ("No", 2**30)]
)
def test_timed_request_raises_only_if_the_local_disk_is_full(
    tmp_path, monkeypatch, message, free_bytes
):
    """A vendor's error message may describe its server's disk."""
    patch_free_space(monkeypatch, tmp_path, free_bytes)
    recorder = RequestRecorder(LatencyLayout(tmp_path), tmp_path / "table.md", 1)
    request = PlannedRequest("a", LatencyText("1", SENTENCES[0], "en"), 1)
    timing = RequestTiming(started_at=0, error=ClipError(message))
    if free_bytes:
        recorder.record_request(request, timing)
        [record] = read_request_records(tmp_path / "raw_results.jsonl")
        assert record.error.endswith(message)
    else:
        with pytest.raises(DiskFullError):
            recorder.record_request(request, timing)
