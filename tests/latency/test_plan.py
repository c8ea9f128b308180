"""The order and the number of planned requests."""

import json
from collections import Counter

from tests.support.paths import DATA_DIRECTORY
from ttsgauge.latency.layout import get_audio_file
from ttsgauge.latency.plan import LatencyPlan, VendorWorkload, plan_batches
from ttsgauge.latency.texts import read_texts

INPUT_DIRECTORY = DATA_DIRECTORY / "golden" / "latency" / "input"
PLAN = LatencyPlan(
    repeats=2, warmups=1, reused=True, paced=True, tokens_per_second=80, concurrency=[2]
)


def test_plan_matches_golden_run():
    texts = read_texts(INPUT_DIRECTORY / "texts.jsonl", "en")
    workloads = [
        VendorWorkload("whole", texts),
        VendorWorkload("split", texts[:3]),
        VendorWorkload("piper", texts[:3], uses_network=False),
        VendorWorkload("flaky_api", texts[3:]),
    ]
    requests = [request for batch in plan_batches(workloads, PLAN) for request in batch.requests]
    planned_keys = [
        (request.vendor, request.text.id, request.repeat, request.condition) for request in requests
    ]
    rows = map(json.loads, (INPUT_DIRECTORY / "raw_results.jsonl").read_bytes().splitlines())
    recorded_keys = [
        (row["vendor"], row["text_id"], row["repeat"], row["condition"]) for row in rows
    ]
    assert Counter(planned_keys) == Counter(recorded_keys)
    # Concurrent requests are recorded in the order of completion.
    sequential_count = sum(request.condition != "x2" for request in requests)
    assert planned_keys[:sequential_count] == recorded_keys[:sequential_count]
    assert len(set(map(get_audio_file, requests))) == len(requests)


def test_engine_without_concurrency_gets_only_sequential_batches():
    texts = read_texts(INPUT_DIRECTORY / "texts.jsonl", "en")
    batches = plan_batches([VendorWorkload("a", texts, supports_concurrency=False)], PLAN)
    assert {batch.stream_count for batch in batches} == {None}
