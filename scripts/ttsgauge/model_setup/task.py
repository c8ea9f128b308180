"""The interface of one item of a set-up."""

from abc import ABC, abstractmethod
from pathlib import Path

from ttsgauge.core.errors import UserError

STATE_DIRECTORY = Path(".snakemake", "ttsgauge", "setup")  # for the lock and the logs


class ManualStepError(UserError):
    """The user must act, as by accepting a licence. The set-up does not count it as a failure."""


class Task(ABC):
    """Fills one `target` path from `source`, and can be run again after any interruption."""

    def __init__(self, target: str, source: str) -> None:
        self.target = target  # as the config spells it
        self.path = Path(target).expanduser().resolve()
        self.source = source
        self.size: int | None = None  # the bytes that remain to be written, if known
        self.licenses: list[str] = []  # as the source declares them
        self.problems: set[str] = set()  # the preflight's messages that this task resolves
        self.error: UserError | OSError | None = None

    @abstractmethod
    def prepare_installation(self) -> None:
        """Set `size`, without writing anything. Raise UserError if the task cannot succeed."""

    @abstractmethod
    def install_files(self) -> None:
        """Fill `path`, or raise UserError. Files that exist there are never replaced."""


def find_existing_ancestor(path: Path) -> Path:
    return next(ancestor for ancestor in (path, *path.parents) if ancestor.exists())


def format_size(byte_count: float | None) -> str:
    """Format `byte_count` in decimal units."""
    if byte_count is None:
        return "unknown"
    for unit, unit_bytes in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if byte_count >= unit_bytes:
            return f"{byte_count / unit_bytes:.1f} {unit}"
    return f"{byte_count:.0f} B"
