"""Stop a job whose files are modified while it runs, before it stores results under stale keys."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_file_digest, compute_stat_digest


class InputModifiedError(UserError):
    def __init__(self, input_name: object, additional_remedy: str = "") -> None:
        message = f"{input_name} changed during the run. Run again once nothing writes to it."
        super().__init__(f"{message} {additional_remedy}".strip())


@dataclass
class _WatchedFiles:
    input_name: str
    paths: list[Path]
    stat_digest: str
    is_content_unchanged: Callable[[], bool]

    def check_unmodified(self) -> None:
        stat_digest = compute_stat_digest(self.paths)
        if stat_digest != self.stat_digest and not self.is_content_unchanged():
            raise InputModifiedError(self.input_name)
        self.stat_digest = stat_digest


# One entry for each active `detect_input_changes` block, innermost last.
_watch_stack: list[dict[str, _WatchedFiles]] = []


@contextmanager
def detect_input_changes() -> Iterator[None]:
    """Enable watching within the block, and check the watched files at its end.

    Outside such a block, no file is watched or checked.
    """
    _watch_stack.append({})
    try:
        yield
        check_watched_files()
    finally:
        _watch_stack.pop()


def watch_files(
    input_name: str, paths: list[Path], stat_digest: str, is_content_unchanged: Callable[[], bool]
) -> None:
    """Check `paths` now and at each `check_watched_files`. Errors name them as `input_name`.

    `is_content_unchanged` may be slow, and is called only if the stat digest of `paths` differs
    from `stat_digest`.
    """
    if _watch_stack:
        watched_files = _WatchedFiles(input_name, paths, stat_digest, is_content_unchanged)
        _watch_stack[-1][input_name] = watched_files
        watched_files.check_unmodified()


def watch_file(path: Path, sha256: str, stat_digest: str) -> None:
    """Require `path` to keep the checksum `sha256`. Compute `stat_digest` before `sha256`."""
    watch_files(str(path), [path], stat_digest, lambda: has_checksum(path, sha256))


def hash_and_watch_file(path: Path) -> str:
    """Return the SHA-256 of `path`, and require it to stay the same until the job ends."""
    stat_digest = compute_stat_digest([path])
    sha256 = compute_file_digest(path)
    watch_file(path, sha256, stat_digest)
    return sha256


def has_checksum(path: Path, sha256: str) -> bool:
    return path.is_file() and compute_file_digest(path) == sha256


def check_watched_files() -> None:
    """Raise InputModifiedError if a watched file changed. Call it before storing a result."""
    if _watch_stack:
        for watched_files in _watch_stack[-1].values():
            watched_files.check_unmodified()
