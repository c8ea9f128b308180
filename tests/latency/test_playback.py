"""The playback simulation and the onset detection."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.latency.factories import SAMPLE_RATE, create_samples
from ttsgauge.latency.playback import Playback, find_onset


def test_onset_ignores_quiet_signal_and_dc_offset():
    assert find_onset(create_samples(0.1, 0.3, amplitude=0.01) + 0.2, SAMPLE_RATE) is None
    onset = find_onset(create_samples(0.1234, 0.3) + 0.2, SAMPLE_RATE)
    assert onset == pytest.approx(0.1234, abs=1 / SAMPLE_RATE)


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 50), st.integers(1, 30)), min_size=1, max_size=12))
def test_playback_matches_discrete_time_simulation(chunks):
    gaps, durations = zip(*chunks, strict=True)
    arrival_times = np.cumsum(gaps).tolist()
    tick, play_times, stall_count, was_stalled = arrival_times[0], [], 0, False
    while len(play_times) < sum(durations):
        received_duration = sum(
            duration
            for arrival_time, duration in zip(arrival_times, durations, strict=True)
            if arrival_time <= tick
        )
        is_stalled = received_duration == len(play_times)
        if not is_stalled:
            play_times.append(tick)
        elif not was_stalled:
            stall_count += 1
        tick, was_stalled = tick + 1, is_stalled
    playback = Playback.from_arrivals(arrival_times, durations)
    assert len(playback.stall_durations) == stall_count
    assert [playback.compute_play_time(offset) for offset in range(sum(durations))] == play_times
