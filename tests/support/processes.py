"""Run the command in the background, and poll for a condition."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from tests.support.helpers import ENVIRONMENT


@contextmanager
def start_ttsgauge(directory, *arguments, environment=None):
    """Yield the command's process, and kill its process group on exit."""
    with subprocess.Popen(
        [sys.executable, "-m", "ttsgauge", *arguments],
        cwd=directory,
        env=ENVIRONMENT | (environment or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"{condition} is still false after {timeout} s"
        time.sleep(0.01)
