"""Tune the Python interpreter for a workload, and describe the machine that it runs on."""

import atexit
import gc
import os
import platform
import sys
from datetime import datetime

from ttsgauge import __version__


def raise_gc_threshold() -> None:
    """Make garbage collection infrequent in a process that spends most of its time on imports.

    By default the collector traverses every module's objects repeatedly.
    """
    gc.set_threshold(200_000)
    gc.freeze()


def skip_gc_at_exit() -> None:
    """Skip the final garbage collections, which take a quarter of a short job's CPU time.

    Objects in reference cycles are then not finalized, so the process must close its own files.
    """
    atexit.register(gc.freeze)


def reduce_interpreter_jitter() -> None:
    """Reduce timestamp jitter by shortening garbage collections and the thread switch interval."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(700)  # A low threshold keeps each collection brief.
    sys.setswitchinterval(0.0005)


def build_run_metadata(start_time: datetime) -> dict[str, object]:
    """Return the version, start time and machine of a timed run, as written to its JSON file."""
    return {
        "ttsgauge": __version__,
        "started": start_time.isoformat(timespec="seconds"),
        "machine": {
            "platform": platform.platform(),
            "python": platform.python_version(),
            "cores": os.cpu_count(),
        },
    }
