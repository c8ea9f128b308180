"""Keep a run from overwriting another study's results, a concurrent run's, or the user's files."""

import os
from collections.abc import Iterable
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ttsgauge.common_config import STUDY_MARKER
from ttsgauge.core.errors import UserError, raise_problems
from ttsgauge.core.file_record import FileRecord
from ttsgauge.workflow.record_migration import infer_entries

LAST_RUN, _LOCK = ".last-run", ".lock"
_REMEDY = "Move it away, or choose another directory with `results:` in the config or with --out."

_locks: dict[Path, BaseFileLock] = {}


def check_owner(results: Path, study_name: str) -> None:
    """Raise UserError unless `results` is unused, or belongs to the study `study_name`."""
    if results.exists() and not results.is_dir():
        raise UserError(f"{results} is a file, not a directory. Choose another for the results.")
    marker, lock = results / STUDY_MARKER, results / _LOCK
    if marker.is_file():
        owner = marker.read_bytes().decode(errors="replace").strip()
        if owner != study_name.strip():
            raise UserError(
                f"{results.absolute()} holds the study '{owner}', which '{study_name}' would "
                f"overwrite. {_REMEDY} If you only renamed the study, rename it in {marker} too."
            )
    # Our lock file is empty, and locking truncates it.
    if lock.is_file() and lock.stat().st_size:
        raise UserError(_describe_unrecorded(lock))


def load_record(results: Path) -> FileRecord:
    """Return the record of `results`. Infer it, in memory, for a study that has none."""
    record = FileRecord(results)
    if record.is_stored or not (results / STUDY_MARKER).is_file():
        return record
    return FileRecord(results, infer_entries(results))


def check_conflicts(record: FileRecord, outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise UserError if writing `outputs` would replace one of `inputs` or an unrecorded file."""
    outputs = sorted(set(outputs))
    existing = list(filter(os.path.lexists, outputs))
    overwritten_inputs = find_same_files(existing, inputs)
    problems = [
        f"{path.absolute()} is an input of this run, and would be overwritten by its results. Use "
        "a copy from outside the results, or choose another directory with `results:` or --out."
        for path in overwritten_inputs
    ]
    parents = sorted({parent for path in outputs for parent in path.parents})
    unrecorded = [path for path in existing if not (path.is_file() and record.has_entry(path))]
    unrecorded += filter(Path.is_file, parents)
    problems += [
        _describe_unrecorded(path) for path in unrecorded if path not in overwritten_inputs
    ]
    raise_problems(problems)


def find_same_files(paths: list[Path], others: Iterable[Path]) -> list[Path]:
    """Return those of `paths` that are also in `others`, under any spelling or link."""

    def get_identity(path: Path) -> tuple[int, int] | None:
        try:
            status = path.stat()
        except OSError, ValueError:
            return None
        return status.st_dev, status.st_ino

    identities = set(map(get_identity, others)) - {None} if paths else set()
    return [path for path in paths if get_identity(path) in identities]


def _describe_unrecorded(path: Path) -> str:
    return (
        f"{path.absolute()} would be overwritten, and ttsgauge has no record of writing it. "
        f"{_REMEDY}"
    )


def is_locked(results: Path) -> bool:
    return results in _locks


def check_unlocked(results: Path) -> None:
    """Raise UserError if another run holds the lock of `results`."""
    if (results / _LOCK).is_file():
        lock_results(results)
        _locks.pop(results).release()


def lock_results(results: Path) -> None:
    """Lock `results` until this process ends, or raise UserError if another run holds the lock."""
    results.mkdir(parents=True, exist_ok=True)
    lock = FileLock(results / _LOCK, thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another run is writing to {results.absolute()}. Wait for it.") from None
    _locks[results] = lock
