"""The record of the files that ttsgauge wrote in a results directory, with their checksums.

It is the union of append-only journals, one per process, so jobs on several hosts need no lock. A
checksum is appended before its file is written, so a killed process leaves no file unrecorded.
Paths are relative and files are compared by content, so the record is valid for a copy too.
"""

import json
import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_file_digest

RECORD_DIRECTORY = ".ttsgauge-files"
FORMAT_VERSION = 1
# In place of a checksum. The first two match any content: PENDING until the next compaction, as
# for a log, and MUTABLE permanently, as for a database. UNVERIFIED matches none.
PENDING, MUTABLE, UNVERIFIED = "pending", "mutable", "unverified"
_HEADER = json.dumps({"format_version": FORMAT_VERSION})


class FileStatus(Enum):
    ABSENT = auto()
    UNMODIFIED = auto()
    MODIFIED = auto()  # The path is recorded, with another content.
    UNRECORDED = auto()


class FileRecord:
    def __init__(self, root: Path, initial_entries: Iterable[tuple[Path, str]] = ()) -> None:
        """`initial_entries` holds (path, checksum) entries, which only compaction stores."""
        self.root = Path(os.path.abspath(root))  # noqa: PTH100 (it also normalizes "..")
        self._directory = self.root / RECORD_DIRECTORY
        self._journal = self._create_journal_path()
        self._read_sizes: dict[Path, int] = {}
        self._checksums: dict[str, set[str]] = {}
        for path, checksum in initial_entries:
            if key := self._get_entry_key(path):
                self._checksums.setdefault(key, set()).add(checksum)

    @property
    def is_stored(self) -> bool:
        return any(self._directory.glob("*.jsonl"))

    def covers_path(self, path: Path) -> bool:
        return bool(self._get_entry_key(path))

    def has_entry(self, path: Path) -> bool:
        """Return whether `path` is recorded, without reading the file."""
        if (key := self._get_entry_key(path)) not in self._checksums:
            self._read_journals()
        return key in self._checksums

    def get_status(self, path: Path) -> FileStatus:
        if not os.path.lexists(path):
            return FileStatus.ABSENT
        if not (self.has_entry(path) and path.is_file()):
            return FileStatus.UNRECORDED
        checksums = self._checksums[self._get_entry_key(path)]
        if checksums & {PENDING, MUTABLE}:
            return FileStatus.UNMODIFIED
        if (checksum := compute_file_digest(path)) not in checksums:
            self._read_journals()  # Another job may have rewritten it.
        return FileStatus.UNMODIFIED if checksum in checksums else FileStatus.MODIFIED

    def list_files(self, directory: Path) -> list[Path]:
        """List the recorded files that exist under `directory`, at any depth."""
        self._read_journals()
        prefix = os.path.join(os.path.abspath(directory), "")  # noqa: PTH100, PTH118
        paths = (f"{self.root}/{key}" for key in sorted(self._checksums))
        return [Path(path) for path in paths if path.startswith(prefix) and os.path.isfile(path)]  # noqa: PTH113

    def add_entry(self, path: Path, checksum: str, sync: bool = True) -> None:
        if not (key := self._get_entry_key(path)):
            return
        self._directory.mkdir(parents=True, exist_ok=True)
        _append_entries(self._journal, [(key, checksum)], sync)
        self._checksums.setdefault(key, set()).add(checksum)

    def copy_entry(self, source: Path, target: Path) -> None:
        for checksum in tuple(self._checksums[self._get_entry_key(source)]):
            self.add_entry(target, checksum, sync=False)

    def compact_journals(self, released: Iterable[Path] = ()) -> None:
        """Merge the journals, resolve each PENDING checksum, and drop the entries of `released`.

        The caller must hold the lock of the results directory.
        """
        self._read_journals()
        for path in released:
            self._checksums.pop(self._get_entry_key(path), None)
        reduced_checksums = {key: self._reduce_checksums(key) for key in self._checksums}
        self._checksums = {
            key: checksums for key, checksums in reduced_checksums.items() if checksums
        }
        self._directory.mkdir(parents=True, exist_ok=True)
        temporary_path = self._directory / "draft"
        temporary_path.unlink(missing_ok=True)
        entries = (
            (key, checksum)
            for key in reduced_checksums
            for checksum in sorted(reduced_checksums[key])
        )
        _append_entries(temporary_path, entries, sync=True)
        merged_journal = temporary_path.replace(self._create_journal_path())
        for journal in self._read_sizes:
            journal.unlink(missing_ok=True)
        self._read_sizes = {merged_journal: merged_journal.stat().st_size}

    def _reduce_checksums(self, key: str) -> set[str]:
        """Return the checksums to keep: only that of the current content, if it is recorded."""
        checksums, path = self._checksums[key], self.root / key
        if MUTABLE in checksums:
            return {MUTABLE} if path.is_file() else set()
        if (len(checksums) > 1 or PENDING in checksums) and path.is_file():
            checksum = compute_file_digest(path)
            if PENDING in checksums or checksum in checksums:
                return {checksum}
        return checksums - {PENDING}

    def _get_entry_key(self, path: Path) -> str:
        """Return the key of `path`: empty outside the root and in Snakemake's own directory."""
        absolute_path = Path(os.path.abspath(path))  # noqa: PTH100
        if absolute_path == self.root or not absolute_path.is_relative_to(self.root):
            return ""
        relative_path = absolute_path.relative_to(self.root)
        return "" if relative_path.parts[0] == ".snakemake" else str(relative_path)

    def _create_journal_path(self) -> Path:
        return self._directory / f"{uuid.uuid4().hex}.jsonl"

    def _read_journals(self) -> None:
        for journal in self._directory.glob("*.jsonl"):
            with suppress(FileNotFoundError):  # Another run is compacting.
                if journal.stat().st_size != self._read_sizes.get(journal):
                    content = journal.read_bytes()
                    self._parse_journal(content, journal)
                    self._read_sizes[journal] = len(content)

    def _parse_journal(self, content: bytes, journal: Path) -> None:
        for line in content.splitlines():
            try:
                entry = json.loads(line)
            except ValueError:
                continue  # Truncated by a signal or a full disk, before its file was written.
            match entry:
                case {"format_version": int(version)} if version > FORMAT_VERSION:
                    raise UserError(f"{journal} was written by a newer ttsgauge. Upgrade.")
                case [str(key), str(checksum)] if ".." not in key.split("/"):
                    self._checksums.setdefault(key, set()).add(checksum)


def _append_entries(journal: Path, entries: Iterable[tuple[str, str]], sync: bool) -> None:
    with journal.open("ab") as file:
        # Each line starts with its separator, so that it never continues a truncated one.
        lines = "".join(f"\n{json.dumps(entry)}" for entry in entries)
        file.write((lines if file.tell() else _HEADER + lines).encode())
        if sync:
            file.flush()
            os.fsync(file.fileno())
