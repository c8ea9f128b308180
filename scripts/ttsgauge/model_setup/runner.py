"""Prepare and run the tasks of a set-up. A task's failure does not stop the others."""

import errno
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from ttsgauge.core.errors import UserError, format_user_error
from ttsgauge.core.filesystem import raise_if_disk_full
from ttsgauge.core.logging import get_logger
from ttsgauge.model_setup.checkouts import CheckoutTask
from ttsgauge.model_setup.task import STATE_DIRECTORY, Task, find_existing_ancestor, format_size

_QUERY_THREADS = 16  # An unreachable host then costs about one timeout, not one for each task.

logger = get_logger(__name__)


@dataclass
class FileSystemUsage:
    directory: Path  # an existing one on that file system
    free_bytes: int | None  # None where the file system does not report its size
    tasks: list[Task] = field(default_factory=list)

    @property
    def required_bytes(self) -> int:
        """The sum of the sizes that are known."""
        return sum(task.size or 0 for task in self.tasks)


def prepare_tasks(tasks: Sequence[Task]) -> None:
    """Set the `size` of each task, or its `error`."""

    def prepare_task(task: Task) -> None:
        try:
            task.prepare_installation()
        except (UserError, OSError) as error:
            task.error = error

    with ThreadPoolExecutor(_QUERY_THREADS) as executor:
        list(executor.map(prepare_task, [task for task in tasks if not task.error]))


def measure_file_systems(tasks: Sequence[Task]) -> list[FileSystemUsage]:
    """Group those of `tasks` that can run by the file system that they write to."""
    usage_by_device: dict[int, FileSystemUsage] = {}
    for task in tasks:
        if not task.error:
            directory = find_existing_ancestor(task.path)
            disk_usage = shutil.disk_usage(directory)
            usage = FileSystemUsage(directory, disk_usage.free if disk_usage.total else None)
            usage_by_device.setdefault(directory.stat().st_dev, usage).tasks.append(task)
    return list(usage_by_device.values())


def check_free_space(file_systems: Sequence[FileSystemUsage]) -> None:
    for usage in file_systems:
        if usage.free_bytes is not None and usage.required_bytes > usage.free_bytes:
            raise UserError(
                f"The set-up needs {format_size(usage.required_bytes)} at {usage.directory}, which "
                f"has {format_size(usage.free_bytes)} free. Free some space, or name fewer systems."
            )


@contextmanager
def lock_setup() -> Iterator[None]:
    """Keep two set-ups in the working directory from writing to the same partial files."""
    STATE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    lock = FileLock(STATE_DIRECTORY / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UserError("Another `ttsgauge setup` runs in this directory. Wait for it.") from None
    try:
        yield
    finally:
        lock.release()


def run_tasks(tasks: Sequence[Task]) -> None:
    """Run each task that has no `error`, and set the `error` of one that fails.

    Raise DiskFullError or OSError if the disk is full.
    """
    runnable_tasks = [task for task in tasks if not task.error]
    for number, task in enumerate(runnable_tasks, start=1):
        size_text = "" if task.size is None else f" ({format_size(task.size)})"
        logger.info(f"[{number}/{len(runnable_tasks)}] {task.target}{size_text}")
        try:
            _check_enclosing_checkouts(task, tasks)
            task.install_files()
        except (UserError, OSError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise_if_disk_full(task.path, str(error))
            task.error = error
            logger.info(f"  Failed: {format_user_error(error)}")


def _check_enclosing_checkouts(task: Task, tasks: Sequence[Task]) -> None:
    """Raise UserError if `task` would write into the path of a failed clone, and so block it."""
    for checkout in tasks:
        is_failed_clone = isinstance(checkout, CheckoutTask) and checkout.error
        if is_failed_clone and task.path.is_relative_to(checkout.path):
            raise UserError(f"it is inside {checkout.target}, which must be cloned first.")
