"""The fork server, which imports modules ahead of time and runs no job code itself.

Its stdin is a socket to the scheduler. That socket has no address, so no other process can
connect, and the server exits when it closes. Each message is a JSON object with a `kind`:

| Kind | Effect | Attached descriptors |
|---|---|---|
| preload | Replace the queue of `modules` to import while no message is waiting | |
| pause | Clear that queue | a socket, closed to acknowledge |
| server | Import `modules`, and fork another server | its socket |
| job | Import `modules`, and fork `script` with `variables` | a socket for replies; 0, 1 and 2 |

The server exits after an import that fails or starts a thread, since a fork would inherit broken
modules or held locks. Running jobs continue, and the scheduler starts later ones as usual.
"""

import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

from ttsgauge.workflow.forking.forked_job import supervise_job

MAX_MESSAGE_BYTES = 2**16
_MAX_DESCRIPTOR_COUNT = 4
# For a thread that is exiting, such as matplotlib's timer for the building of its font cache.
_THREAD_EXIT_TIMEOUT_SECONDS = 0.2


class ForkUnsafeError(RuntimeError):
    """An import has started a thread."""


def serve_requests(connection: socket.socket) -> None:
    """Handle the messages on `connection` until the scheduler closes it."""
    queued_modules: deque[str] = deque()
    while True:
        if queued_modules and not select.select([connection], [], [], 0)[0]:
            import_modules([queued_modules.popleft()])
            continue
        data, descriptors, _, _ = socket.recv_fds(
            connection, MAX_MESSAGE_BYTES, _MAX_DESCRIPTOR_COUNT
        )
        if not data:
            return
        try:
            match request := json.loads(data):
                case {"kind": "preload", "modules": modules}:
                    queued_modules = deque(modules)
                case {"kind": "pause"}:
                    queued_modules.clear()
                case {"kind": "server", "modules": modules}:
                    import_modules(modules)
                    _fork_process(partial(_run_server, descriptors[0]), connection)
                case {"kind": "job", "modules": modules}:
                    import_modules(modules)
                    _fork_process(partial(supervise_job, request, descriptors), connection)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        _reap_children(os.WNOHANG)


def import_modules(names: Iterable[str]) -> None:
    """Import each module, or a script's imports. For "module:function", call that function.

    Raise ForkUnsafeError if this process then has several threads.
    """
    for name in names:
        _import_module(name)


@cache
def _import_module(name: str) -> None:
    if name.endswith(".py"):
        runpy.run_path(name)  # Its `main` runs only under the name `__main__`.
    elif ":" in name:
        resolve_name(name)()
    else:
        import_module(name)
    deadline = time.monotonic() + _THREAD_EXIT_TIMEOUT_SECONDS
    while len(list(Path("/proc/self/task").iterdir())) > 1:
        if time.monotonic() > deadline:
            raise ForkUnsafeError(f"Importing {name} started a thread.")
        time.sleep(0.01)


def _fork_process(main: Callable[[], None], connection: socket.socket) -> None:
    gc.freeze()  # A collection in the fork would copy every page that holds an object.
    if os.fork() == 0:
        try:
            connection.close()
            main()
        finally:
            os._exit(1)


def _reap_children(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _run_server(descriptor: int) -> NoReturn:
    try:
        with socket.socket(fileno=descriptor) as connection:
            serve_requests(connection)
    finally:
        _reap_children(0)  # Each ends with the scheduler. This adds its CPU time to the command's.
        os._exit(0)


def main() -> NoReturn:
    for signal_number in (signal.SIGINT, signal.SIGCHLD):  # The scheduler may ignore them.
        signal.signal(signal_number, signal.SIG_DFL)
    gc.disable()
    descriptor = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open() as null_file:
        os.dup2(null_file.fileno(), sys.stdin.fileno())
    _run_server(descriptor)


if __name__ == "__main__":
    main()
