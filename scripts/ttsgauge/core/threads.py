"""Apply a function to many items, on as many threads as the process may use."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def get_thread_count() -> int:
    """Return OMP_NUM_THREADS, which Snakemake sets to a job's `threads`, or the CPU count."""
    # OpenMP allows a list, with a value for each nesting level.
    value = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (int(value) if value.isdecimal() else 0) or os.process_cpu_count() or 1


def map_concurrently[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    thread_count: int | None = None,
    initializer: Callable[[], None] | None = None,
) -> list[R]:
    """Return the results in the order of `items`. An exception cancels the pending items.

    This saves time only if `function` releases the GIL. Each thread first calls `initializer`.
    """
    executor = ThreadPoolExecutor(thread_count or get_thread_count(), initializer=initializer)
    try:
        return list(executor.map(function, items))
    finally:
        executor.shutdown(cancel_futures=True)
