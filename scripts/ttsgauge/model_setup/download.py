"""Download one file, resume it with range requests, and verify its size and checksum.

huggingface_hub discards a partial file when its process ends, so hub files go through here too.
"""

import hashlib
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path

from ttsgauge.core import progress
from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_digest
from ttsgauge.core.logging import get_logger
from ttsgauge.model_setup.http import HttpStatusError, RetryableError, open_url
from ttsgauge.model_setup.task import format_size

# The pause before each retry. An attempt that extends the file starts this sequence again.
RETRY_DELAYS_SECONDS: tuple[float, ...] = (1, 4, 15, 30)
_READ_BYTES = 2**20

logger = get_logger(__name__)


@dataclass(frozen=True)
class RemoteFile:
    """A file and what its source publishes about it. The digests are in lower-case hexadecimal."""

    name: str  # its path in the repository
    url: str
    size: int | None = None
    sha256: str | None = None  # or a prefix of it
    git_blob_id: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def get_staging_path(self, directory: Path) -> Path:
        """Return a path that no other file, or other version of this file, is downloaded to."""
        identity = self.sha256 or self.git_blob_id or self.url
        return directory / f"{compute_digest(self.name, self.size, identity)[:16]}.download"

    def count_remaining_bytes(self, directory: Path) -> int | None:
        if self.size is None:
            return None
        return max(0, self.size - _get_file_size(self.get_staging_path(directory)))

    def has_same_size(self, path: Path) -> bool:
        return path.is_file() and self.size in (None, path.stat().st_size)

    def has_same_content(self, path: Path) -> bool:
        """Return whether `path` has the size and the checksum, as far as they are published."""
        if not self.has_same_size(path):
            return False
        if self.sha256:
            hasher, expected_digest = hashlib.sha256(), self.sha256
        elif self.git_blob_id:
            header = f"blob {path.stat().st_size}\0".encode()
            hasher, expected_digest = hashlib.sha1(header, usedforsecurity=False), self.git_blob_id
        else:
            return True
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hasher).hexdigest().startswith(expected_digest)


def download_file(remote_file: RemoteFile, directory: Path) -> Path:
    """Return the verified file in `directory`, where an unfinished one is kept for a later call."""
    directory.mkdir(parents=True, exist_ok=True)
    path = remote_file.get_staging_path(directory)
    is_resumed = _get_file_size(path) > 0
    try:
        _transfer_with_retry(remote_file, path)
    except UserError as error:
        raise UserError(f"cannot download {remote_file.name}: {error}.") from None
    if remote_file.has_same_content(path):
        return path
    path.unlink()
    if is_resumed:  # A crash may have corrupted the part that was kept.
        return download_file(remote_file, directory)
    raise UserError(
        f"the download of {remote_file.name} differs from its published size or checksum, so it "
        "was discarded. A proxy or mirror may have altered it."
    )


def _transfer_with_retry(remote_file: RemoteFile, path: Path) -> None:
    largest_size, delays = _get_file_size(path), iter(RETRY_DELAYS_SECONDS)
    while not (path.exists() and path.stat().st_size == remote_file.size):
        try:
            return _append_remaining_bytes(remote_file, path)
        except RetryableError as error:
            if _get_file_size(path) > largest_size:
                largest_size, delays = _get_file_size(path), iter(RETRY_DELAYS_SECONDS)
            if (delay := next(delays, None)) is None:
                raise
            logger.info(f"  {remote_file.name}: {error}. Retrying in {delay:g} s.")
            time.sleep(delay)


def _append_remaining_bytes(remote_file: RemoteFile, path: Path) -> None:
    offset, expected_size = _get_file_size(path), remote_file.size
    range_header = {"Range": f"bytes={offset}-"} if offset else {}
    try:
        with open_url(remote_file.url, {**remote_file.headers, **range_header}) as response:
            # A server that ignores the range sends the whole file, and some servers send a
            # range with status 200. So the offset is read from Content-Range, whatever the status.
            range_match = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
            start = int(range_match[1]) if range_match else 0
            if start not in (0, offset):
                path.unlink(missing_ok=True)
                raise RetryableError(f"the server sent bytes from {start}, not from {offset}")
            reporter = _ProgressReporter(remote_file, start)
            with path.open("ab" if start else "wb") as file:
                while chunk := response.read1(_READ_BYTES):
                    file.write(chunk)
                    reporter.report_position(file.tell())
                    if expected_size is not None and file.tell() > expected_size:
                        return  # The verification discards it.
    except HttpStatusError as error:
        if not (offset and error.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            raise
        path.unlink()
        raise RetryableError(str(error)) from None
    if expected_size is not None and _get_file_size(path) < expected_size:
        raise RetryableError(f"the server sent {_get_file_size(path)} of {expected_size} bytes")


class _ProgressReporter:
    def __init__(self, remote_file: RemoteFile, start_position: int) -> None:
        self._file, self._start_position = remote_file, start_position
        self._start_time = self._last_log_time = time.monotonic()

    def report_position(self, position: int) -> None:
        now = time.monotonic()
        if now - self._last_log_time < progress.PROGRESS_INTERVAL_SECONDS:
            return
        self._last_log_time = now
        message = f"  {self._file.name}: {format_size(position)}"
        if self._file.size:
            time_remaining = progress.format_time_remaining(
                self._start_time,
                position - self._start_position,
                self._file.size - self._start_position,
            )
            message += f" of {format_size(self._file.size)}, {time_remaining}"
        logger.info(message)


def _get_file_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
