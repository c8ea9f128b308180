"""The record of the files that models wrote into paths that their settings name.

It is stored in the working directory, not in the results: a trial, the study and every later study
there run the same models, and the files outlive a results directory.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import read_json, track_files, write_json
from ttsgauge.core.hashing import compute_file_digest

RECORD_PATH = Path(".ttsgauge", "model_outputs.json")
FORMAT_VERSION = 1
LOCK_TIMEOUT = 60


@dataclass
class ModelOutputs:
    """The content of RECORD_PATH. `file in outputs` is True if a model wrote `file`."""

    # Files that a model keeps writing to, such as logs. Their content is never an input.
    rewritten: list[str] = field(default_factory=list)
    # [size, mtime_ns, sha256] of other files. One that the user edits becomes an input.
    written_once: dict[str, list[int | str]] = field(default_factory=dict)
    # While a job runs, and after it is killed: each `directory/*.suffix` in which its model
    # creates files, with the names there that the model did not create.
    open_patterns: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def read_record(cls) -> ModelOutputs:
        """Read the record, which is empty if absent. Raise UserError if it is invalid."""
        if not RECORD_PATH.exists():
            return cls()
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            values = read_json(RECORD_PATH)
            if values.pop("format_version") == FORMAT_VERSION:
                return cls(**values)
        raise UserError(
            f"{RECORD_PATH.absolute()} is corrupt or from a newer ttsgauge. Restore it, or "
            "remove it; files that models wrote then count as inputs, and their clips may be "
            "synthesized again."
        )

    def __contains__(self, file: Path) -> bool:
        key = _get_record_key(file)
        if key in self.rewritten:
            return True
        if key not in self.written_once:
            return self.matches_open_pattern(file)
        byte_count, mtime_ns, sha256 = self.written_once[key]
        try:
            stat_result = file.stat()
            # A log that the user truncated is still not an input.
            if not stat_result.st_size or (stat_result.st_size, stat_result.st_mtime_ns) == (
                byte_count,
                mtime_ns,
            ):
                return True
            return stat_result.st_size == byte_count and compute_file_digest(file) == sha256
        except FileNotFoundError:
            return True

    def matches_open_pattern(self, file: Path) -> bool:
        excluded_names = self.open_patterns.get(get_glob_pattern(file))
        return excluded_names is not None and file.name not in excluded_names

    def add_rewritten_file(self, file: Path) -> None:
        self.written_once.pop(_get_record_key(file), None)
        self.rewritten = sorted({*self.rewritten, _get_record_key(file)})

    def add_written_once_file(self, file: Path) -> None:
        with suppress(FileNotFoundError):
            stat_result = file.stat()
            if _get_record_key(file) not in self.rewritten:
                file_state: list[int | str] = [
                    stat_result.st_size,
                    stat_result.st_mtime_ns,
                    compute_file_digest(file),
                ]
                self.written_once[_get_record_key(file)] = file_state


@contextmanager
def update_model_outputs() -> Iterator[ModelOutputs]:
    """Yield the record under a lock, since jobs run in parallel, and save it on exit."""
    from filelock import FileLock

    RECORD_PATH.parent.mkdir(exist_ok=True)
    with FileLock(RECORD_PATH.with_suffix(".lock"), timeout=LOCK_TIMEOUT):
        outputs = ModelOutputs.read_record()
        yield outputs
        # Other studies write it too, even if it is under this study's results directory.
        with track_files(None):
            write_json(RECORD_PATH, {"format_version": FORMAT_VERSION} | asdict(outputs))


def get_glob_pattern(file: Path) -> str:
    """Return the `directory/*.suffix` pattern that matches `file`."""
    return f"{_get_record_key(file.parent)}/*{file.suffix}"


def _get_record_key(path: Path) -> str:
    """Return a path that stays valid when the study moves, with or without the model."""
    relative_path = os.path.relpath(path)
    return os.path.normpath(path.absolute()) if relative_path.startswith("../") else relative_path
