"""Execute the planned requests, sequentially or on concurrent streams."""

import itertools
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ttsgauge.core.logging import get_logger
from ttsgauge.core.runtime import reduce_interpreter_jitter
from ttsgauge.latency.clock import RequestTiming
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.plan import PACED, REUSED, LatencyPlan, PlannedRequest, plan_batches
from ttsgauge.latency.recorder import RequestRecorder
from ttsgauge.latency.texts import LatencyText
from ttsgauge.latency.vendor import VendorClient

logger = get_logger(__name__)

# Streams that start simultaneously would contend for the client's CPU, and stay synchronized.
STREAM_START_INTERVAL_SECONDS = 0.01


def run_benchmark(
    clients: Sequence[VendorClient], plan: LatencyPlan, layout: LatencyLayout, table_path: Path
) -> None:
    """Warm up `clients`, and time every request of `plan`.

    Each request is written to `layout` as soon as it ends, or with concurrent streams when they
    all have, so that a killed run keeps it. A previous run is archived first, with its table at
    `table_path`. This function changes the garbage collection and thread switching of the whole
    process.
    """
    batches = plan_batches([client.workload for client in clients], plan)
    recorder = RequestRecorder(layout, table_path, sum(len(batch.requests) for batch in batches))
    for client in clients:
        logger.info(f"[{client.name}] starting")
        client.open_engines(1)
        client.send_warm_up_requests(plan.warmups)
        client.close_connections()
    reduce_interpreter_jitter()
    recorder.reset_progress_timer()
    client_by_name = {client.name: client for client in clients}
    for batch in batches:
        client = client_by_name[batch.vendor]
        if batch.stream_count is None:
            _run_sequential_requests(client, batch.requests, plan.tokens_per_second, recorder)
        else:
            _run_concurrent_requests(
                client, batch.requests, batch.stream_count, plan.warmups, recorder
            )
        client.close_connections()


def _run_sequential_requests(
    client: VendorClient,
    requests: list[PlannedRequest],
    tokens_per_second: float,
    recorder: RequestRecorder,
) -> None:
    for request in requests:
        timing = client.time_text_request(
            request.text,
            reuse_connection=request.condition == REUSED,
            tokens_per_second=tokens_per_second if request.condition == PACED else None,
        )
        recorder.record_request(request, timing)


def _run_concurrent_requests(
    client: VendorClient,
    requests: list[PlannedRequest],
    stream_count: int,
    warm_up_count: int,
    recorder: RequestRecorder,
) -> None:
    """Time `requests` on `stream_count` threads.

    A stream that finishes early sends unrecorded requests, so that the load stays constant.
    """
    client.open_engines(stream_count)
    completion_counter, stop_event = itertools.count(1), threading.Event()

    def send_request(text: LatencyText, stream_index: int) -> RequestTiming:
        start_time = time.monotonic()
        timing = client.time_text_request(text, stream_index, cancel_event=stop_event)
        if timing.error:
            # A rejection returns quickly, and must not raise this stream's request rate.
            stop_event.wait(start_time + client.median_response_seconds - time.monotonic())
        return timing

    def run_stream(stream_index: int) -> None:
        try:
            stop_event.wait(stream_index * STREAM_START_INTERVAL_SECONDS)
            for text in client.warm_up_texts * warm_up_count:
                send_request(text, stream_index)
            # With a shared queue, a stream that is being rejected would consume most requests.
            for request in requests[stream_index::stream_count]:
                timing = send_request(request.text, stream_index)
                if stop_event.is_set():
                    return
                recorder.defer_request(request, timing)
                if next(completion_counter) == len(requests):
                    return
            for text in itertools.cycle(client.workload.texts):
                if stop_event.is_set() or not client.is_available:
                    break
                send_request(text, stream_index)
            stop_event.wait()
        finally:
            stop_event.set()

    with ThreadPoolExecutor(stream_count) as pool:
        try:
            list(pool.map(run_stream, range(stream_count)))
        finally:
            stop_event.set()
    recorder.record_deferred_requests()
