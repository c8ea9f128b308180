"""Route the output of a job, and of the programs that it starts, into the job's log."""

import atexit
import fcntl
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from ttsgauge import bundled
from ttsgauge.core import credentials, log_writer

_CLOSE_TIMEOUT_SECONDS = 30
_READ_BYTES = 2**16
_MAX_LINE_BYTES = 2**20
_RELAY_TAIL_BYTES = 2**14

_is_redirected = False


def redirect_output(log_path: Path) -> None:
    """Connect file descriptors 1 and 2 to a `log_writer` process until this process exits.

    That covers native libraries and child processes, keeps the last lines of a job that is killed,
    and does the masking outside the interpreter that takes latency timestamps.
    """
    global _is_redirected
    output_reader, output_writer = os.pipe()
    control_reader, control_writer = os.pipe()
    with suppress(AttributeError, OSError):  # Linux only. It buffers output during masking.
        fcntl.fcntl(output_writer, fcntl.F_SETPIPE_SZ, log_writer.PIPE_BYTES)
    with log_path.open("ab") as file:
        process = subprocess.Popen(
            [sys.executable, "-S", "-m", log_writer.__name__, str(control_reader)],
            stdin=output_reader,
            stdout=file,
            pass_fds=[control_reader],
            cwd=bundled.PACKAGE.parent,
            process_group=0,
        )
    for descriptor in (1, 2):
        os.dup2(output_writer, descriptor)
    for descriptor in (output_reader, output_writer, control_reader):
        os.close(descriptor)
    control_pipe = os.fdopen(control_writer, "wb")

    def send_secret(secret: str) -> None:
        control_pipe.write(f"{json.dumps(secret)}\n".encode())
        control_pipe.flush()

    credentials.add_secret_listener(send_secret)
    atexit.register(_close_log, process, control_pipe)
    _is_redirected = True


def _close_log(process: subprocess.Popen[bytes], control_pipe: IO[bytes]) -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    control_pipe.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_CLOSE_TIMEOUT_SECONDS)


class OutputRelay(threading.Thread):
    """Copies a child's pipe to our stderr, and keeps its last bytes, unmasked, in `tail`."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__(daemon=True)
        self._pipe, self.tail = pipe, b""
        self.start()

    def run(self) -> None:
        buffered_data = b""
        with self._pipe:
            while data := os.read(self._pipe.fileno(), _READ_BYTES):
                self.tail = (self.tail + data)[-_RELAY_TAIL_BYTES:]
                buffered_data += data
                # Whole lines or words, so that other output cannot be interleaved within a secret.
                end_offset = log_writer.find_line_end(buffered_data)
                if not end_offset and len(buffered_data) > _MAX_LINE_BYTES:
                    end_offset = buffered_data.rfind(b" ") + 1 or len(buffered_data)
                _write_output(buffered_data[:end_offset])
                buffered_data = buffered_data[end_offset:]
        _write_output(buffered_data + b"\n" if buffered_data else b"")


def _write_output(data: bytes) -> None:
    with suppress(OSError, ValueError):  # A closed stream must not block the model.
        if _is_redirected:
            sys.stderr.buffer.write(data)
        else:
            sys.stderr.write(credentials.redact_secrets(data.decode(errors="replace")))
        sys.stderr.flush()
