"""Run a script in a fork of the server, as `python SCRIPT` would run it."""

import atexit
import ctypes
import gc
import json
import os
import runpy
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any, NoReturn

from threadpoolctl import threadpool_limits

_BLOCK_BYTES = 512  # in Linux's resource usage


def supervise_job(request: dict[str, Any], descriptors: list[int]) -> None:
    """Fork the job, and send its exit status and resource usage to the scheduler.

    This is a process of its own, so that no import in the server delays the reply. It kills the
    job if the scheduler closes its socket or exits.
    """
    reply_descriptor, *standard_streams = descriptors
    connection = socket.socket(fileno=reply_descriptor)
    if (pid := os.fork()) == 0:
        with connection:  # If the scheduler no longer waits, this fails before the script starts.
            connection.send(json.dumps({"pid": os.getpid()}).encode())
        _adopt_job_state(request, standard_streams)
        _run_script(request["script"])
    for signal_number in (signal.SIGINT, signal.SIGTERM):  # Report their effect on the job.
        signal.signal(signal_number, signal.SIG_IGN)
    threading.Thread(target=_kill_after_close, args=[pid, connection], daemon=True).start()
    _, wait_status, usage = os.wait4(pid, 0)
    outcome = {
        "exit_status": os.waitstatus_to_exitcode(wait_status),
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "max_rss_bytes": usage.ru_maxrss * 1024,
        "read_bytes": usage.ru_inblock * _BLOCK_BYTES,
        "written_bytes": usage.ru_oublock * _BLOCK_BYTES,
    }
    connection.send(json.dumps(outcome).encode())


def _kill_after_close(pid: int, connection: socket.socket) -> None:
    with suppress(OSError):
        connection.recv(1)  # The scheduler sends nothing.
    with suppress(ChildProcessError):  # The job has been reaped, so its PID may be another's.
        if not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            os.kill(pid, signal.SIGKILL)


def _adopt_job_state(request: dict[str, Any], standard_streams: list[int]) -> None:
    """Replace the server's state, including what libraries have derived from its environment."""
    sys.stdout.flush()  # The output of imports is not the job's.
    for target_descriptor, descriptor in enumerate(standard_streams):
        os.dup2(descriptor, target_descriptor)
        os.close(descriptor)
    os.chdir(request["directory"])
    for name, value in request["variables"].items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    os.environ["PWD"] = request["directory"]
    tempfile.tempdir = None
    # OpenBLAS and PyTorch cap the variable at the CPU count, but not the value of a call.
    thread_count = min(int(os.environ["OMP_NUM_THREADS"]), os.process_cpu_count() or 1)
    if thread_count > 1:
        threadpool_limits(thread_count)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
        torch.set_num_threads(max(thread_count, 1))
    sys.modules.pop("ttsgauge.workflow.job_startup", None)  # Importing it prepares the job.
    gc.enable()


def _run_script(script: str) -> NoReturn:
    """Run `script`, and exit as the interpreter does, except for the slow teardown of modules."""
    sys.argv = [script]
    exit_code: object = 0
    try:
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit:
            raise
        except BaseException as error:
            exit_code = 1
            sys.excepthook(type(error), error, error.__traceback__)
    except SystemExit as system_exit:
        exit_code = system_exit.code or 0
    if not isinstance(exit_code, int):
        print(exit_code, file=sys.stderr)
        exit_code = 1
    threading._shutdown()  # type: ignore[attr-defined]
    ctypes.CDLL(None).fflush(None)  # the buffers of native libraries
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_code)
