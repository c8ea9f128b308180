"""Name, atomically write and remove ttsgauge's files, and detect a full disk.

Inside `track_files`, as in every job, each write is recorded, and only recorded, unmodified files
are deleted or overwritten. Outside it, nothing is recorded, moved or removed.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain, count, filterfalse
from pathlib import Path
from typing import Any

from ttsgauge.core.errors import DiskFullError
from ttsgauge.core.file_record import PENDING, FileRecord, FileStatus
from ttsgauge.core.logging import get_logger

BACKUP_DIRECTORY = "backups"
# More than a long clip needs, since a program that ran out of space may have deleted its file.
MIN_FREE_BYTES = 16 * 2**20
_DISK_FULL_MESSAGE = re.compile(
    "No space left on device|Disk quota exceeded|database or disk is full", re.IGNORECASE
)
_PARTIAL_FILE_NAME = re.compile(r"\..+\.[0-9a-f]{12}\.partial")

logger = get_logger(__name__)

# A stack, whose top is active. A job's threads would not inherit a context variable.
_records: list[FileRecord | None] = [None]


@contextmanager
def track_files(record: FileRecord | None) -> Iterator[None]:
    """Apply `record` to the files under its root. None suspends an enclosing call."""
    _records.append(record)
    try:
        yield
    finally:
        _records.pop()


def _get_record(path: Path) -> FileRecord | None:
    record = _records[-1]
    return record if record and record.covers_path(path) else None


def write_atomically(path: Path, content: bytes | str, sync: bool = True) -> None:
    """Write and record `path`. With `sync=False`, skip the fsync."""
    content = content.encode() if isinstance(content, str) else content
    if record := _get_record(path):
        status = record.get_status(path)
        if status in (FileStatus.MODIFIED, FileStatus.UNRECORDED):
            if not (path.is_file() and path.read_bytes() == content):
                _move_to_backup(path, record)
            elif status is FileStatus.UNRECORDED:
                return  # Recording it would let a later run delete it.
        record.add_entry(path, hashlib.sha256(content).hexdigest(), sync)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.partial")
    try:
        with partial_path.open("wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def claim_file(path: Path, checksum: str = PENDING) -> None:
    """Record `path` before other code writes it. `checksum` may also be MUTABLE."""
    if record := _get_record(path):
        protect_file(path)
        record.add_entry(path, checksum)


def protect_file(path: Path) -> None:
    """Move `path` to BACKUP_DIRECTORY, unless it is absent or is recorded and unmodified."""
    record = _get_record(path)
    if record and record.get_status(path) in (FileStatus.MODIFIED, FileStatus.UNRECORDED):
        _move_to_backup(path, record)


def is_recorded(path: Path) -> bool:
    """Return whether `path` exists and is recorded, whether or not it was modified since."""
    record = _get_record(path)
    return record is not None and path.is_file() and record.has_entry(path)


def remove_file(path: Path) -> None:
    """Delete `path`, or back it up if it is modified. Do nothing if it is not recorded."""
    if is_recorded(path):
        protect_file(path)
        path.unlink(missing_ok=True)


def list_recorded_files(directory: Path) -> list[Path]:
    return record.list_files(directory) if (record := _get_record(directory)) else []


def clear_directory(directory: Path) -> None:
    """Delete the recorded, unmodified files under `directory`, and subdirectories left empty."""
    if not (record := _get_record(directory)):
        return
    for file in record.list_files(directory):
        if record.get_status(file) is FileStatus.UNMODIFIED:
            file.unlink()
            if not file.parent.samefile(directory):
                with suppress(OSError):
                    file.parent.rmdir()


def move_file(source: Path, target: Path) -> None:
    """Move `source` to `target`, preserving its status. Do nothing if it is not recorded."""
    record = _get_record(source)
    if not (record and is_recorded(source)):
        return
    protect_file(target)
    record.copy_entry(source, target)
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def find_unused_path(path: Path) -> Path:
    """Return `path` or, if that exists, the first absent one of STEM.2.EXT, STEM.3.EXT, ..."""
    numbered_paths = (path.with_stem(f"{path.stem}.{suffix_number}") for suffix_number in count(2))
    return next(filterfalse(os.path.lexists, chain([path], numbered_paths)))


def _move_to_backup(path: Path, record: FileRecord) -> None:
    directory = record.root / BACKUP_DIRECTORY / datetime.now().strftime("%Y%m%d-%H%M%S")
    backup_path = find_unused_path(directory / os.path.relpath(path, record.root))
    backup_path.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(path, backup_path)
    logger.warning(f"{path} differs from what ttsgauge recorded, so it was moved to {backup_path}.")


def remove_partial_files(directory: Path, marker_name: str) -> None:
    """Delete the temporary files that killed processes left under `directory`.

    The caller must hold the lock of `directory`. A subdirectory that contains a file named
    `marker_name` belongs to another run, and is skipped.
    """
    for parent, subdirectories, file_names in os.walk(directory):
        if marker_name in file_names and Path(parent) != directory:
            subdirectories.clear()
            continue
        for name in filter(_PARTIAL_FILE_NAME.fullmatch, file_names):
            Path(parent, name).unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def sanitize_file_name(name: str) -> str:
    """Return `name` if it is a safe file name, or else a simplified form with a hash suffix."""
    safe_name = re.sub(r"[^\w+.-]+", "_", name)[:60]
    # A file name is limited to 255 bytes, and may contain two sanitized names.
    safe_name = safe_name.encode()[:80].decode(errors="ignore").strip(".-")
    if safe_name == name:
        return name
    return f"{safe_name.strip('_')}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def is_disk_full_message(message: str) -> bool:
    return bool(_DISK_FULL_MESSAGE.search(message))


def detect_disk_full(message: str, directory: Path) -> DiskFullError | None:
    """Return an error if a full disk may explain a failure, whose text is `message`.

    `directory` is the output directory of the failed work, and need not exist.
    """
    existing_directory = next(
        path for path in (directory, *directory.absolute().parents) if path.exists()
    )
    if error := _detect_low_space(existing_directory) or _detect_full_temp_directory():
        return error
    # A quota, or a third file system, which only `message` can identify.
    return DiskFullError(message) if is_disk_full_message(message) else None


def raise_if_disk_full(directory: Path, message: str = "") -> None:
    """Raise the error of `detect_disk_full`, if any.

    Omit `message` if it may come from a server, whose full disk is a failure of that server.
    """
    if error := detect_disk_full(message, directory):
        raise error


def check_temp_space() -> None:
    """Raise DiskFullError if the temporary directory is full: some models truncate clips there."""
    if error := _detect_full_temp_directory():
        raise error


def _detect_full_temp_directory() -> DiskFullError | None:
    try:
        return _detect_low_space(Path(tempfile.gettempdir()))
    except FileNotFoundError:  # `gettempdir` found no writable directory.
        return DiskFullError("the temporary directory")


def _detect_low_space(directory: Path) -> DiskFullError | None:
    usage = shutil.disk_usage(directory)
    # Some network file systems report a size of 0.
    is_full = usage.total > 0 and usage.free < MIN_FREE_BYTES
    return DiskFullError(str(directory.absolute())) if is_full else None
