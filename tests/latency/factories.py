"""Synthetic audio and request records for the latency tests."""

import numpy as np

from ttsgauge.core.audio import Audio
from ttsgauge.latency.clock import RequestTiming
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.plan import PlannedRequest
from ttsgauge.latency.recorder import RequestRecorder
from ttsgauge.latency.records import (
    METRIC_NAMES,
    FailedRequest,
    RequestMetrics,
    SuccessfulRequest,
    read_request_records,
)
from ttsgauge.latency.texts import LatencyText

SAMPLE_RATE = 8000


def create_samples(silence_seconds, tone_seconds, amplitude=0.3):
    """Return silence followed by a tone, at SAMPLE_RATE."""
    silence = np.zeros(round(silence_seconds * SAMPLE_RATE))
    tone = amplitude * np.cos(np.arange(round(tone_seconds * SAMPLE_RATE)) / 3)
    return np.concatenate([silence, tone]).astype(np.float32)


def create_successful_request(
    vendor, text_id, first_chunk_ms=100, condition="baseline", rejection_reason="", **metrics
):
    """Return the record of a successful request. `metrics` override those of RequestMetrics."""
    defaults = dict.fromkeys(METRIC_NAMES, 0) | {
        "connect_ms": None,
        "rtf_problem": None,
        "sample_rate": SAMPLE_RATE,
        "first_chunk_ms": first_chunk_ms,
        "first_audible_ms": first_chunk_ms,
    }
    return SuccessfulRequest(
        **_build_request_info(vendor, text_id, condition),
        file=f"audio/{vendor}_{text_id}_r1.wav",
        metrics=RequestMetrics(**defaults | metrics, text_ms=0, arrivals_ms=[], durations_ms=[]),
        rejection_reason=rejection_reason,
    )


def create_recorded_request(directory, timed_chunks, rate=16000, text="Hello."):
    """Record one request in `directory`. `timed_chunks` has each arrival time and its samples."""
    timing = RequestTiming(
        0,
        arrival_times=[arrival_time for arrival_time, _ in timed_chunks],
        chunks=[Audio(samples.astype(np.float32), rate) for _, samples in timed_chunks],
    )
    layout = LatencyLayout(directory)
    recorder = RequestRecorder(layout, directory / "latency_table.md", request_count=1)
    recorder.record_request(PlannedRequest("acme", LatencyText("a", text, "en"), 1), timing)
    [record] = read_request_records(layout.raw_results)
    return record


def create_failed_request(vendor, text_id, error):
    return FailedRequest(**_build_request_info(vendor, text_id, "baseline"), error=error)


def _build_request_info(vendor, text_id, condition):
    return {
        "vendor": vendor,
        "text_id": text_id,
        "repeat": 1,
        "condition": condition,
        "in_flight": 1,
        "language": "en",
        "kind": "",
        "text": "Hello.",
        "started": "2026-01-01T00:00:00.000+00:00",
    }
