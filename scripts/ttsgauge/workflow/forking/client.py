"""The scheduler's end of a connection to a fork server. `server.py` lists the messages."""

import json
import os
import selectors
import signal
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

# For a reply that may follow the import of torch from a slow disk.
REPLY_TIMEOUT_SECONDS = 300
_MIN_SAMPLE_INTERVAL_SECONDS, _MAX_SAMPLE_INTERVAL_SECONDS = 1, 30
_MAX_REPLY_BYTES = 2**10


class JobOutcome(NamedTuple):
    """The resource usage covers the children that the job waited for."""

    exit_status: int  # negative for a signal
    cpu_seconds: float = 0.0
    max_rss_bytes: int = 0  # of the largest process
    read_bytes: int = 0
    written_bytes: int = 0


class ForkedJob:
    """A running job, which is killed if this object's connection closes first."""

    def __init__(self, pid: int, connection: socket.socket) -> None:
        self.pid, self._connection = pid, connection

    def wait_for_exit(self, sample_usage: Callable[[], None]) -> JobOutcome:
        """Call `sample_usage` at growing intervals until the job exits."""
        with self._connection, selectors.PollSelector() as selector:
            selector.register(self._connection, selectors.EVENT_READ)
            interval_seconds = _MIN_SAMPLE_INTERVAL_SECONDS
            while not selector.select(interval_seconds):
                sample_usage()
                interval_seconds = min(2 * interval_seconds, _MAX_SAMPLE_INTERVAL_SECONDS)
            if reply := _receive_reply(self._connection):
                return JobOutcome(**reply)
        # Its supervisor was killed. The job must not outlive the resources that it holds.
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
        return JobOutcome(-signal.SIGKILL)


class ServerConnection:
    """No method raises if the server has exited. Threads may share an instance."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def preload_modules(self, modules: Sequence[str]) -> None:
        self._send_request({"kind": "preload", "modules": modules})

    def pause_imports(self) -> None:
        """Cancel the queued imports, and wait for the end of the current one."""
        with self._open_channel({"kind": "pause"}) as channel:
            _receive_reply(channel)

    def fork_server(self, modules: Sequence[str]) -> ServerConnection:
        return ServerConnection(self._open_channel({"kind": "server", "modules": modules}))

    def fork_job(
        self, script: str, modules: Sequence[str], variables: Mapping[str, str | None]
    ) -> ForkedJob | None:
        """Run `script` with this process's directory and streams. Return None if it did not start.

        `variables` are its differences from the server's environment, with None for an unset one.
        """
        request = {"kind": "job", "script": script, "modules": modules, "variables": variables}
        channel = self._open_channel(request | {"directory": str(Path.cwd())}, [0, 1, 2])
        if reply := _receive_reply(channel):
            return ForkedJob(reply["pid"], channel)
        channel.close()
        self.close()  # Later jobs must not wait for it again.
        return None

    def close(self) -> None:
        with suppress(OSError):  # Unlike `close`, this is safe while another thread is sending.
            self._connection.shutdown(socket.SHUT_RDWR)

    def _open_channel(
        self, request: Mapping[str, object], descriptors: Sequence[int] = ()
    ) -> socket.socket:
        """Send `request` with one end of a new socket pair, and return the other end."""
        local_end, remote_end = create_socket_pair()
        with remote_end:
            self._send_request(request, [remote_end.fileno(), *descriptors])
        return local_end

    def _send_request(self, request: Mapping[str, object], descriptors: Sequence[int] = ()) -> None:
        with suppress(OSError):
            socket.send_fds(self._connection, [json.dumps(request).encode()], descriptors)


def create_socket_pair() -> tuple[socket.socket, socket.socket]:
    """Return the scheduler's end and the server's end of a socket that preserves messages."""
    local_end, remote_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    local_end.settimeout(REPLY_TIMEOUT_SECONDS)
    return local_end, remote_end


def _receive_reply(connection: socket.socket) -> dict[str, Any] | None:
    """Return the next message, or None at the end of the stream or after the timeout."""
    try:
        data = connection.recv(_MAX_REPLY_BYTES)
    except OSError:
        return None
    return json.loads(data) if data else None
