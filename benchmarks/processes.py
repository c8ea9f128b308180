"""Measure the wall time and the memory of whole commands."""

import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

REPEAT_COUNT, SAMPLING_INTERVAL_SECONDS = 5, 0.5


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float  # of the process and its children together


def measure_command(
    command: Sequence[object],
    directory: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Measurement:
    """Run `command` in `directory` with `environment` added to ours. Raise on failure."""
    start_time, peak_bytes = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=directory,
            env={**os.environ, **(environment or {})},
            stdout=output,
            stderr=output,
        )
        wait_thread = threading.Thread(target=process.wait)  # It detects the exit without polling.
        wait_thread.start()
        wait_thread.join(SAMPLING_INTERVAL_SECONDS)
        while wait_thread.is_alive():
            with suppress(psutil.Error):
                root_process = psutil.Process(process.pid)
                process_tree = [root_process, *root_process.children(recursive=True)]
                peak_bytes = max(
                    peak_bytes, sum(member.memory_info().rss for member in process_tree)
                )
            wait_thread.join(SAMPLING_INTERVAL_SECONDS)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(
                f"{command} exited with status {process.returncode}:\n{output.read()[-3000:]}"
            )
    return Measurement(time.perf_counter() - start_time, peak_bytes / 2**20)


def measure_median_seconds(
    command: Sequence[object],
    directory: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> float:
    measurements = (measure_command(command, directory, environment) for _ in range(REPEAT_COUNT))
    return statistics.median(measurement.seconds for measurement in measurements)
