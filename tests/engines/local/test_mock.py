"""The chunk timing and the audio of the `mock` engine."""

import numpy as np
import pytest

from tests.fakes.models import open_system_engine
from ttsgauge.engines.base import Request
from ttsgauge.engines.local import mock


class FakeClock:
    """A replacement for the `time` module, in which every sleep overshoots by 1 ms."""

    now = 0.0

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 0.001


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(mock, "time", FakeClock())
    return mock.time


def measure_arrival_times_ms(clock, engine, request):
    start_time = clock.now
    return [round(1000 * (clock.now - start_time), 6) for _ in engine.stream_audio(request)]


def test_chunk_times_follow_settings_without_accumulating_oversleep(clock):
    timing = {"first_chunk_ms": 50, "per_character_ms": 2, "interval_ms": 20, "connect_ms": 300}
    with open_system_engine({"engine": "mock", "chunk_ms": 100} | timing) as engine:
        assert measure_arrival_times_ms(clock, engine, Request("abcd")) == [360, 380, 400, 420]
        assert measure_arrival_times_ms(clock, engine, Request("abcd")) == [59, 79, 99, 119]
        assert not engine.ensure_connection()
        engine.close_connection()
        assert engine.ensure_connection()


def test_jitter_is_bounded_and_seeded(clock):
    with open_system_engine({"engine": "mock", "jitter_ms": 5}) as engine:
        engine.ensure_connection()
        first_times_ms, repeated_times_ms, other_seed_times_ms = (
            measure_arrival_times_ms(clock, engine, Request("a" * 40, seed=seed))
            for seed in (1, 1, 2)
        )
    assert first_times_ms == repeated_times_ms != other_seed_times_ms
    assert all(
        0 <= time_ms - (101 + 10 * index) <= 5 for index, time_ms in enumerate(first_times_ms)
    )


def test_audio_is_leading_silence_then_continuous_tone(clock):
    with open_system_engine(
        {"engine": "mock", "leading_silence_ms": 250, "chunk_ms": 210}
    ) as engine:
        chunks = [chunk.samples for chunk in engine.stream_audio(Request("abc"))]
    assert list(map(len, chunks)) == [3360, 3360, 2080]
    tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(4800) / 16000)
    assert np.allclose(np.concatenate(chunks), [*[0] * 4000, *tone], atol=1e-6)
