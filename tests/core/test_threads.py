import os
import threading

import pytest

from ttsgauge.core.threads import get_thread_count, map_concurrently


@pytest.mark.parametrize(
    ("value", "expected"), [("3", 3), (" 4,2", 4), ("", 7), ("0", 7), ("-1", 7), ("many", 7)]
)
def test_thread_count_is_omp_num_threads_or_cpu_count(monkeypatch, value, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 7)
    assert get_thread_count() == expected


def test_map_concurrently_overlaps_calls_and_keeps_order(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    barrier = threading.Barrier(3, timeout=30)

    def square_after_barrier(item):
        barrier.wait()
        return item**2

    assert map_concurrently(square_after_barrier, range(6)) == [0, 1, 4, 9, 16, 25]


def test_map_concurrently_raises_error_of_function():
    with pytest.raises(ZeroDivisionError):
        map_concurrently(lambda item: 1 / item, range(3))
