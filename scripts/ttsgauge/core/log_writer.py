"""The process that writes a job's log, with secrets masked and the size capped.

Usage: python -S -m ttsgauge.core.log_writer CONTROL_FD, with the job's output on stdin and the log
file on stdout. Each line of the control pipe is a secret, as a JSON string. Closing that pipe ends
the process. Every job starts one, so it imports only the standard library.
"""

import json
import os
import select
import signal
import sys
import time
from collections import deque
from contextlib import suppress

from ttsgauge.core.masking import MIN_FRAGMENT_LENGTH, SecretMasker

HEAD_BYTES, TAIL_BYTES = 2**20, 2**18
PIPE_BYTES = 2**20
TAIL_INTERVAL_SECONDS = 5


class CappedLog:
    """Appends the first HEAD_BYTES line by line, and keeps the last TAIL_BYTES in memory."""

    def __init__(self, descriptor: int, masker: SecretMasker) -> None:
        self._descriptor, self._masker = descriptor, masker
        self._head_size = 0
        self._tail_offset: int | None = None  # in the file, once the head is complete
        self._chunks: deque[bytes] = deque()  # received, and not part of the head
        self._buffered_size = self._dropped_size = 0
        self._is_tail_outdated = False

    def write_chunk(self, data: bytes) -> None:
        self._chunks.append(data)
        self._buffered_size += len(data)
        self._is_tail_outdated = True
        is_full = self._head_size + self._buffered_size > HEAD_BYTES
        if self._tail_offset is None and (is_full or find_line_end(data)):
            self._write_head(is_full)
        while self._tail_offset is not None and (
            self._buffered_size - len(self._chunks[0]) > TAIL_BYTES
        ):
            chunk_size = len(self._chunks.popleft())
            self._buffered_size -= chunk_size
            self._dropped_size += chunk_size

    def write_tail(self) -> None:
        """Replace the tail in the file, so that a running job's log shows its latest lines."""
        if self._tail_offset is None or not self._is_tail_outdated:
            return
        self._is_tail_outdated = False
        text = self._decode_and_mask(b"".join(self._chunks)[-TAIL_BYTES:])
        if omitted_size := self._dropped_size + max(self._buffered_size - TAIL_BYTES, 0):
            # Truncation may leave the end of a secret, too short to be recognized.
            text = f"\n[{omitted_size:,} bytes of output omitted]\n{text[MIN_FRAGMENT_LENGTH:]}"
        with suppress(OSError):
            os.ftruncate(self._descriptor, self._tail_offset)
        self._append_text(text)

    def close(self) -> None:
        if self._tail_offset is None:
            self._append_text(self._decode_and_mask(b"".join(self._chunks)))
        self.write_tail()

    def _write_head(self, is_full: bool) -> None:
        """Write complete lines only, since the next read may continue a secret."""
        data = b"".join(self._chunks)
        remaining_size = HEAD_BYTES - self._head_size
        end_offset = find_line_end(data[:remaining_size])
        text = self._decode_and_mask(data[:end_offset])
        if is_full and remaining_size - end_offset > TAIL_BYTES:
            # One long line is truncated, without the characters that may be the start of a secret.
            text, end_offset = (
                self._decode_and_mask(data[:remaining_size])[:-MIN_FRAGMENT_LENGTH],
                remaining_size,
            )
            end_offset += MIN_FRAGMENT_LENGTH
            self._dropped_size += MIN_FRAGMENT_LENGTH
        self._append_text(text)
        self._head_size += end_offset
        self._chunks = deque([data[end_offset:]])
        self._buffered_size = len(self._chunks[0])
        if is_full:
            self._tail_offset = os.fstat(self._descriptor).st_size

    def _decode_and_mask(self, data: bytes) -> str:
        return self._masker.mask_text(data.decode(errors="surrogateescape"))

    def _append_text(self, text: str) -> None:
        with suppress(OSError):  # A full disk must not block the job.
            os.write(self._descriptor, text.encode(errors="surrogateescape"))


def find_line_end(data: bytes) -> int:
    """Return the index after the last LF or CR in `data`, or 0 if it has neither."""
    return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # It ends with the job, after the last lines.
    control_descriptor, output_descriptor = int(sys.argv[1]), sys.stdin.fileno()
    masker = SecretMasker()
    log = CappedLog(sys.stdout.fileno(), masker)
    os.set_blocking(control_descriptor, False)
    os.set_blocking(output_descriptor, False)
    incomplete_line, is_job_running, last_tail_time = b"", True, time.monotonic()
    with open(control_descriptor, "rb", buffering=0) as control_pipe:
        while is_job_running:
            select.select([control_descriptor, output_descriptor], [], [], TAIL_INTERVAL_SECONDS)
            data = _read_available_bytes(output_descriptor)
            # Read after the output: a secret is registered before anything can print it.
            while control_data := control_pipe.read(PIPE_BYTES):
                *lines, incomplete_line = (incomplete_line + control_data).split(b"\n")
                for line in lines:
                    masker.add_secret(json.loads(line))
            is_job_running = control_data is None  # An open pipe gives None, and a closed one b"".
            if not is_job_running:
                data += _read_available_bytes(output_descriptor)
            if data:
                log.write_chunk(data)
            if time.monotonic() - last_tail_time >= TAIL_INTERVAL_SECONDS:
                log.write_tail()
                last_tail_time = time.monotonic()
    log.close()


def _read_available_bytes(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, PIPE_BYTES)
    except BlockingIOError:
        return b""


if __name__ == "__main__":
    main()
