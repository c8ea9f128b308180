"""Progress messages for loops over clips and other items."""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta

from ttsgauge.core.logging import PROGRESS_EXTRA, get_logger, send_status

PROGRESS_INTERVAL_SECONDS = 10
_STATUS_INTERVAL_SECONDS = 0.25

logger = get_logger(__name__)


def format_count(item_count: int, noun: str) -> str:
    """Format `item_count` with the singular or the regular plural of `noun`."""
    return f"{item_count} {noun}" if item_count == 1 else f"{item_count} {noun}s"


def format_time_remaining(start_time: float, completed_count: int, total_count: int) -> str:
    """Extrapolate the mean time per item since `start_time`, a value of `time.monotonic`."""
    seconds_per_item = (time.monotonic() - start_time) / completed_count
    return f"{timedelta(seconds=round(seconds_per_item * (total_count - completed_count)))} left"


def send_progress(start_time: float, completed_count: int, total_count: int, unit: str) -> str:
    """Show the counts and the time remaining in the progress display, and return that text."""
    status = f"{completed_count}/{total_count} {unit}"
    if completed_count:
        status += f", {format_time_remaining(start_time, completed_count, total_count)}"
    send_status(status, completed_count, total_count)
    return status


def iter_batches[T](
    items: Sequence[T],
    batch_size: int,
    label: str,
    unit: str = "clips",
    *,
    only_if_slow: bool = False,
) -> Iterator[Sequence[T]]:
    """Yield slices of `items`, and log the progress periodically and after the last one.

    With `only_if_slow`, log nothing for a loop that ends within PROGRESS_INTERVAL_SECONDS. The
    progress display, if there is one, is updated more often.
    """
    start_time = last_log_time = last_status_time = time.monotonic()
    total_count, logs_completion = len(items), not only_if_slow
    if items:
        send_progress(start_time, 0, total_count, unit)
    for offset in range(0, total_count, batch_size):
        yield items[offset : offset + batch_size]
        completed_count, now = min(offset + batch_size, total_count), time.monotonic()
        has_interval_elapsed = now - last_log_time >= PROGRESS_INTERVAL_SECONDS
        is_log_due = has_interval_elapsed or (logs_completion and completed_count == total_count)
        if is_log_due or now - last_status_time >= _STATUS_INTERVAL_SECONDS:
            status = send_progress(start_time, completed_count, total_count, unit)
            last_status_time = now
            if is_log_due:
                logger.info(f"{label}: {status}", extra=PROGRESS_EXTRA)
                last_log_time, logs_completion = now, True


def track_progress[T](items: Sequence[T], label: str, unit: str = "clips") -> Iterator[T]:
    """Yield each of `items`, and log the progress only if the loop is slow."""
    return (item for [item] in iter_batches(items, 1, label, unit, only_if_slow=True))
