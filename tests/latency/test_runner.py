"""The execution of requests in this process, with the mock engine."""

import threading
import time
from collections import Counter
from datetime import datetime

import pytest

from tests.fakes.toy_tts import generate_harmonic_tone
from ttsgauge.core.audio import Audio
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.local.mock import MockEngine
from ttsgauge.latency import recorder, runner
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.records import FailedRequest, SuccessfulRequest, read_request_records
from ttsgauge.latency.suite import LatencySuite
from ttsgauge.latency.vendor import VendorClient
from ttsgauge.workflow.study_config import load_study_config

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def unchanged_interpreter(monkeypatch):
    monkeypatch.setattr(runner, "reduce_interpreter_jitter", lambda: None)


def time_mock_vendor(directory, settings, text_count, **plan):
    """Time the first `text_count` bundled texts, and return the request records."""
    config = load_study_config({"study": "s", "latency": {"vendors": {"mock": settings}, **plan}})
    suite, layout = LatencySuite(config, config.latency, directory), LatencyLayout(directory)
    texts = suite.texts[:text_count]
    client = VendorClient("mock", suite.vendors[0].settings, None, texts, 0, directory)
    runner.run_benchmark([client], suite.plan, layout, directory / "table.md")
    return read_request_records(layout.raw_results)


def test_rejected_stream_fails_only_its_assigned_requests(tmp_path, monkeypatch):
    quota = threading.Semaphore(3)

    def stream_within_quota(self, request):
        if not hasattr(self, "is_admitted"):
            self.is_admitted = quota.acquire(blocking=False)
        if not self.is_admitted:
            raise ClipError("quota exceeded")
        time.sleep(0.02)
        yield Audio(generate_harmonic_tone(150, 0.3, 0), 16000)

    monkeypatch.setattr(MockEngine, "stream_audio", stream_within_quota)
    records = time_mock_vendor(tmp_path, {"connect_ms": 0}, text_count=2, concurrency=[4])
    counts_by_type = Counter(type(record) for record in records if record.condition == "x4")
    assert counts_by_type == {SuccessfulRequest: 12, FailedRequest: 4}


@pytest.mark.parametrize(("max_bytes", "is_deferred"), [(2**30, True), (50_000, False)])
def test_concurrent_streams_write_nothing_until_they_end_or_exceed_the_memory_limit(
    tmp_path, monkeypatch, max_bytes, is_deferred
):
    monkeypatch.setattr(recorder, "MAX_DEFERRED_BYTES", max_bytes)
    file_contents = []

    def stream_and_read_results(self, request):
        file_contents.append(LatencyLayout(tmp_path).raw_results.read_text())
        time.sleep(0.01)
        yield Audio(generate_harmonic_tone(150, 0.3, 0), 16000)

    monkeypatch.setattr(MockEngine, "stream_audio", stream_and_read_results)
    records = time_mock_vendor(tmp_path, {"connect_ms": 0}, text_count=2, concurrency=[2])
    assert any('"x2"' in content for content in file_contents) != is_deferred
    assert Counter(record.condition for record in records) == {"baseline": 6, "x2": 8}


def test_rate_limit_delays_the_start_of_requests(tmp_path):
    settings = {"first_chunk_ms": 0, "interval_ms": 0, "connect_ms": 0, "requests_per_minute": 200}
    records = time_mock_vendor(tmp_path, settings, text_count=3, repeats=1)
    start_times = [datetime.fromisoformat(record.started) for record in records]
    assert (start_times[-1] - start_times[0]).total_seconds() > 0.3
