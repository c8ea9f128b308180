"""The metrics of one request, against known values."""

import numpy as np
import pytest

from tests.latency.factories import SAMPLE_RATE, create_samples
from ttsgauge.core.audio import ANALYSIS_RATE, Audio, resample_audio
from ttsgauge.latency.clock import RequestTiming
from ttsgauge.latency.records import METRIC_NAMES, compute_metrics


def compute_stream_metrics(arrival_times, chunks):
    audio_chunks = [Audio(chunk, SAMPLE_RATE) for chunk in chunks]
    timing = RequestTiming(0, arrival_times=arrival_times, chunks=audio_chunks)
    audio = Audio(np.concatenate(chunks), SAMPLE_RATE)
    return compute_metrics(timing, audio, resample_audio(audio, ANALYSIS_RATE))


def test_computes_metrics_of_stream_with_two_stalls():
    # Playback stalls from 0.3 s to 0.5 s, and from 0.9 s to 1.0 s.
    chunks = [create_samples(0.05, 0.15), *[create_samples(0, 0.2)] * 3]
    metrics = compute_stream_metrics([0.1, 0.5, 0.55, 1.0], chunks)
    assert {name: getattr(metrics, name) for name in METRIC_NAMES} == {
        "connect_ms": None,
        "first_chunk_ms": 100,
        "first_audible_ms": 150,
        "total_ms": 1000,
        "audio_s": 0.8,
        "speech_s": 0.8,
        "last_speech_ms": 1000,
        "rtf": 1.25,
        "chunks": 4,
        "max_gap_ms": 450,
        "underruns": 2,
        "stall_ms": 300,
    }


@pytest.mark.parametrize(("second_arrival_time", "expected_ms"), [(0.02, 240), (0.7, 730)])
def test_silent_first_chunk_does_not_reduce_first_audible_time(second_arrival_time, expected_ms):
    chunks = [create_samples(0.2, 0), create_samples(0.03, 0.2)]
    metrics = compute_stream_metrics([0.01, second_arrival_time], chunks)
    assert (metrics.first_chunk_ms, metrics.first_audible_ms) == (10, expected_ms)


def test_silent_audio_has_no_first_audible_time():
    assert compute_stream_metrics([0.1], [create_samples(0.5, 0)]).first_audible_ms is None


def test_short_stalls_accumulate_to_underruns():
    arrival_times = [0.028 * index for index in range(121)]
    metrics = compute_stream_metrics(arrival_times, [create_samples(0, 0.02)] * 121)
    assert (metrics.underruns, metrics.stall_ms) == (60, pytest.approx(960))
