"""End a run's jobs when its Snakemake process is interrupted or killed."""

import logging
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from ttsgauge.core.errors import STOP_MESSAGE

_SCHEDULER_VARIABLE = "TTSGAUGE_SCHEDULER"
# For the rules whose work a repeated command does not continue by default.
_STOP_NOTES = {
    "time_vendors": "An unfinished timing run starts over.",
    "play_cases": "Dialogue takes are reused with --resume, or with `resume: true` in a config.",
}


def build_stop_message(rule_names: Collection[str]) -> str:
    """Describe the effect of interrupting a run that has jobs of the rules in `rule_names`."""
    notes = [note for rule, note in _STOP_NOTES.items() if rule in rule_names]
    return " ".join([STOP_MESSAGE, *notes])


def register_scheduler() -> None:
    """Mark this process as the scheduler, for `exit_with_scheduler` in the jobs that it starts."""
    os.environ[_SCHEDULER_VARIABLE] = f"{os.getpid()}@{socket.gethostname()}"


def exit_on_signal(stop_message: str, stop_display: Callable[[], None]) -> None:
    """Exit immediately on SIGINT or SIGTERM. Snakemake would wait for jobs that take hours."""
    if threading.current_thread() is threading.main_thread():
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, partial(_handle_signal, stop_message, stop_display))


def _handle_signal(
    stop_message: str, stop_display: Callable[[], None], signal_number: int, frame: object
) -> None:
    signal.signal(signal_number, signal.SIG_DFL)
    logging.disable()  # Ctrl-C ends the jobs too, which is not an error to report.
    stop_display()
    with suppress(OSError):
        os.write(2, f"{stop_message}\n".encode())
    signal.raise_signal(signal_number)


def exit_with_scheduler() -> None:
    """Exit this job when the scheduler does, since that releases the GPU and results locks."""
    pid, _, hostname = os.environ.get(_SCHEDULER_VARIABLE, "").partition("@")
    if hostname == socket.gethostname():  # A cluster's scheduler cancels its own jobs.
        threading.Thread(target=_exit_after_process, args=[int(pid)], daemon=True).start()


def _exit_after_process(pid: int) -> None:
    import psutil

    with suppress(AttributeError, OSError):  # Linux notifies us. Other systems are polled.
        select.select([os.pidfd_open(pid)], [], [])
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(1)
