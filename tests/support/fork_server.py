"""A fork server for the tests' commands, which mostly import libraries.

It imports third-party libraries only, so each fork imports ttsgauge as a new interpreter does.
A fork is not a child of its caller, so tests of signals and process trees must not use it.
"""

import atexit
import gc
import marshal
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib import import_module
from itertools import cycle
from pathlib import Path

PRELOADED_MODULES = (
    *("av", "onnxruntime", "parselmouth", "scipy.signal", "soundfile", "soxr"),
    *("bs4", "filelock", "jinja2", "psutil", "pydantic.main", "pydantic.type_adapter", "rapidfuzz"),
    *("fontTools.subset", "matplotlib.backends.backend_pdf", "matplotlib.figure"),
    *("numpy.random", "pandas", "scipy.io", "scipy.optimize", "scipy.sparse.csgraph"),
    *("nbformat", "smart_open", "snakemake.cli"),
    *("snakemake.notebook", "snakemake.report.html_reporter"),
)
# Python or a preloaded library reads these variables once, so a fork would ignore a new value.
STARTUP_VARIABLE_PREFIXES = ("PYTHON", "LANG", "LC_", "LD_", "HOME", "XDG_", "MPL")
# Forking is safe only while no library has started a thread.
_SINGLE_THREAD_VARIABLES = {
    "OPENBLAS_NUM_THREADS": "1",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}
_POLL_SECONDS = 0.01


def iter_client_commands(environment):
    """Yield commands that replace `python`, from servers that end with this process.

    Forks of one server share its hash seed. Consecutive commands alternate between two servers,
    so that a digest which depends on the order of a set still shows as a rerun.
    """
    socket_paths = [_start_server(environment) for _ in range(2)]
    yield from cycle(map(_build_client_command, socket_paths))


def _start_server(environment):
    """Return the socket path of a new server, which imports nothing until its first client."""
    directory = tempfile.mkdtemp(prefix="fork-server-")
    socket_path = f"{directory}/socket"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(socket_path)
        listener.listen()
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(listener.fileno())],
            cwd=directory,
            env=environment | _SINGLE_THREAD_VARIABLES,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
    atexit.register(shutil.rmtree, directory)
    atexit.register(process.communicate)
    return socket_path


def _build_client_command(socket_path):
    return [sys.executable, "-IS", str(Path(__file__).with_name("fork_client.py")), socket_path]


def _redirect_job_server(socket_path):
    """Make the workflow's own fork server a fork of this one, which has most of its imports."""
    launcher = import_module("ttsgauge.workflow.forking.launcher")
    launcher.SERVER_COMMAND = (*_build_client_command(socket_path), *launcher.SERVER_COMMAND[-2:])


def _serve_clients(listener):
    """Fork for each client, and return its request in the fork. Exit when stdin is closed."""
    connections = {}  # by the PID of the fork
    while True:
        timeout = _POLL_SECONDS if connections else None
        readable, _, _ = select.select(
            [sys.stdin, listener, *connections.values()], [], [], timeout
        )
        for pid, connection in list(connections.items()):
            is_abandoned = connection in readable or sys.stdin in readable
            if is_abandoned:
                os.kill(pid, signal.SIGKILL)
            exited_pid, status = os.waitpid(pid, 0 if is_abandoned else os.WNOHANG)
            if exited_pid:
                with connections.pop(pid), suppress(OSError):
                    connection.sendall(marshal.dumps(os.waitstatus_to_exitcode(status)))
        if sys.stdin in readable:
            os._exit(0)
        if listener in readable:
            connection, _ = listener.accept()
            _, descriptors, _, _ = socket.recv_fds(connection, 1, 3)
            with connection.makefile("rb") as stream:
                request = marshal.load(stream)
            pid = os.fork()
            connections[pid] = connection
            if pid == 0:
                for inherited_socket in (listener, *connections.values()):
                    inherited_socket.close()
                return descriptors, *request
            for descriptor in descriptors:
                os.close(descriptor)


def _adopt_client_state(descriptors, working_directory, environment):
    for target, descriptor in enumerate(descriptors):
        os.dup2(descriptor, target)
        os.close(descriptor)
    os.chdir(working_directory)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.modules["numpy.random"].seed()


def _run_program(arguments):
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        sys.path.insert(0, str(Path.cwd()))
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        sys.path.insert(0, str(Path(arguments[0]).absolute().parent))
        runpy.run_path(arguments[0], run_name="__main__")


def _exit_after_handlers(function, *arguments):
    """Call `function`, and exit as Python does, except for the slow teardown of every module."""
    exit_code = 0
    try:
        try:
            function(*arguments)
        except Exception:
            exit_code = 1
            sys.excepthook(*sys.exc_info())
    except SystemExit as system_exit:
        exit_code = system_exit.code or 0
    if not isinstance(exit_code, int):
        print(exit_code, file=sys.stderr)
        exit_code = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_code)


def main():
    """Usage: fork_server.py LISTENER_FD"""
    listener = socket.socket(fileno=int(sys.argv[1]))
    socket_path = listener.getsockname()
    if sys.stdin in select.select([sys.stdin, listener], [], [])[0]:
        return
    gc.disable()
    for module in PRELOADED_MODULES:
        import_module(module)
    gc.freeze()
    gc.enable()
    descriptors, arguments, working_directory, environment = _serve_clients(listener)
    _adopt_client_state(descriptors, working_directory, environment)
    _redirect_job_server(socket_path)
    _exit_after_handlers(_run_program, arguments)


if __name__ == "__main__":
    main()
