"""The requests of a run: their conditions, their number and their order."""

import itertools
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from ttsgauge.latency.texts import LatencyText

# The other conditions are "x" and a number of concurrent streams, such as "x8".
BASELINE, REUSED, PACED = "baseline", "reused", "paced"
MIN_REQUESTS_PER_STREAM = 4
_SEQUENTIAL_CONDITIONS = (BASELINE, REUSED, PACED)


@dataclass(frozen=True)
class LatencyPlan:
    """The settings that determine the requests. The field names are keys of summary.json."""

    repeats: int
    warmups: int
    reused: bool
    paced: bool
    tokens_per_second: int | float  # An int stays an int in summary.json.
    concurrency: list[int]


@dataclass(frozen=True)
class VendorWorkload:
    """A vendor's texts, and the engine properties that decide which conditions apply to it."""

    name: str
    texts: Sequence[LatencyText]
    uses_network: bool = True
    supports_concurrency: bool = True


@dataclass(frozen=True)
class PlannedRequest:
    vendor: str
    text: LatencyText
    repeat: int  # from 1
    condition: str = BASELINE


@dataclass(frozen=True)
class RequestBatch:
    """Requests to one vendor, after which its connections are closed."""

    vendor: str
    requests: list[PlannedRequest]
    stream_count: int | None = None  # None for sequential requests


def plan_batches(workloads: Sequence[VendorWorkload], plan: LatencyPlan) -> list[RequestBatch]:
    """Return every batch in execution order: sequential ones first, then by stream count."""
    concurrent_batches = [
        _plan_concurrent_batch(workload, stream_count, plan.repeats)
        for stream_count in sorted(plan.concurrency)
        for workload in workloads
        if workload.supports_concurrency
    ]
    return _plan_sequential_batches(workloads, plan) + concurrent_batches


def parse_stream_count(condition: str) -> int | None:
    """Return the number of concurrent streams of `condition`, or None if it is sequential."""
    return None if condition in _SEQUENTIAL_CONDITIONS else int(condition.removeprefix("x"))


def rank_condition(condition: str) -> int:
    """Return a sort key for the order baseline, reused, paced, then by stream count."""
    if stream_count := parse_stream_count(condition):
        return len(_SEQUENTIAL_CONDITIONS) + stream_count
    return _SEQUENTIAL_CONDITIONS.index(condition)


def _plan_sequential_batches(
    workloads: Sequence[VendorWorkload], plan: LatencyPlan
) -> list[RequestBatch]:
    """Interleave the vendors in rotating order, so that load variation affects all equally."""
    batches = []
    max_text_count = max(len(workload.texts) for workload in workloads)
    rounds = itertools.product(range(1, plan.repeats + 1), range(max_text_count))
    for round_index, (repeat, text_index) in enumerate(rounds):
        rotation_offset = round_index % len(workloads)
        for workload in (*workloads[rotation_offset:], *workloads[:rotation_offset]):
            texts = workload.texts
            if text_index >= len(texts):
                continue
            # Each condition gets a different text, so that a server's cache cannot favor one.
            requests = [
                PlannedRequest(workload.name, texts[index % len(texts)], repeat, condition)
                for index, condition in enumerate(_list_conditions(workload, plan), text_index)
            ]
            batches.append(RequestBatch(workload.name, requests))
    return batches


def _list_conditions(workload: VendorWorkload, plan: LatencyPlan) -> list[str]:
    conditions = [BASELINE]
    if plan.reused and workload.uses_network:
        conditions.append(REUSED)
    if plan.paced:
        conditions.append(PACED)
    return conditions


def _plan_concurrent_batch(
    workload: VendorWorkload, stream_count: int, min_repeats: int
) -> RequestBatch:
    min_request_count = MIN_REQUESTS_PER_STREAM * stream_count
    repeat_count = max(min_repeats, math.ceil(min_request_count / len(workload.texts)))
    requests = [
        PlannedRequest(workload.name, text, repeat, f"x{stream_count}")
        for repeat in range(1, repeat_count + 1)
        for text in workload.texts
    ]
    random.Random(stream_count).shuffle(requests)  # Otherwise a stream could get one text only.
    return RequestBatch(workload.name, requests, stream_count)
