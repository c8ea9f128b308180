"""Percentiles of the timed requests, by vendor, language and condition."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ttsgauge.core.progress import format_count
from ttsgauge.latency.plan import BASELINE, REUSED
from ttsgauge.latency.records import METRIC_NAMES, FailedRequest, RequestRecord, SuccessfulRequest
from ttsgauge.stats.percentiles import summarize_percentiles

type Percentiles = dict[str, Any]  # as summarize_percentiles returns them


@dataclass(frozen=True, kw_only=True)
class GroupSummary:
    """One vendor in one language and condition. The field names are keys of summary.json."""

    vendor: str
    language: str
    condition: str
    requests: int
    succeeded: int
    success_rate: float
    gated: int  # successful requests that the gate rejected
    reconnected: int  # successful requests of the reused condition that opened a connection
    in_flight: float  # the mean
    n: int  # valid requests, see select_valid_requests
    texts: int
    texts_timed: int  # texts with at least one valid request
    with_underruns: int
    measures: dict[str, Percentiles]  # by metric name
    measures_with_gated: dict[str, Percentiles]
    first_audible_ms_on_shared_texts: Percentiles
    errors: dict[str, int]  # request counts by message, most frequent first
    rtf_problems: dict[str, int]  # the same for the valid requests without an RTF


def group_by_key[T, K](items: Iterable[T], get_key: Callable[[T], K]) -> dict[K, list[T]]:
    """Group `items` by key, preserving the order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[get_key(item)].append(item)
    return dict(groups)


def select_valid_requests(
    records: Iterable[RequestRecord], include_rejected: bool = False
) -> list[SuccessfulRequest]:
    """Return the successful requests that passed the gate and met their condition.

    With `include_rejected`, the gate is ignored.
    """
    return [
        record
        for record in records
        if isinstance(record, SuccessfulRequest)
        and (include_rejected or not record.rejection_reason)
        and not _has_reconnected(record)
    ]


def select_valid_baseline(records: Iterable[RequestRecord]) -> list[SuccessfulRequest]:
    return select_valid_requests(record for record in records if record.condition == BASELINE)


def summarize_groups(records: Sequence[RequestRecord]) -> list[GroupSummary]:
    """Summarize each combination of vendor, language and condition, in the order of `records`."""
    shared_text_ids = _find_shared_text_ids(records)
    groups = group_by_key(
        records, lambda record: (record.vendor, record.language, record.condition)
    )
    return [
        _summarize_group(group, shared_text_ids.get(language, set()))
        for (_, language, _), group in groups.items()
    ]


def format_rtf_problem(problem: str, request_count: int) -> str:
    """Describe an item of `GroupSummary.rtf_problems`."""
    return f"RTF is empty for {format_count(request_count, 'request')}: {problem}."


def _has_reconnected(record: SuccessfulRequest) -> bool:
    return record.condition == REUSED and record.metrics.connect_ms is not None


def _find_shared_text_ids(records: Iterable[RequestRecord]) -> dict[str, set[str]]:
    """Return, by language, the texts with a valid baseline request from every vendor that has any.

    Vendors whose valid requests cover different texts are comparable on these.
    """
    shared_text_ids: dict[str, set[str]] = {}
    groups = group_by_key(
        select_valid_baseline(records), lambda record: (record.vendor, record.language)
    )
    for (_, language), group in groups.items():
        text_ids = {record.text_id for record in group}
        shared_text_ids[language] = shared_text_ids.get(language, text_ids) & text_ids
    return shared_text_ids


def _summarize_group(records: list[RequestRecord], shared_text_ids: set[str]) -> GroupSummary:
    successful_requests = [record for record in records if isinstance(record, SuccessfulRequest)]
    error_counts = Counter(record.error for record in records if isinstance(record, FailedRequest))
    valid_requests = select_valid_requests(records)
    rtf_problems = (record.metrics.rtf_problem for record in valid_requests)
    rtf_problem_counts = Counter(filter(None, rtf_problems))
    return GroupSummary(
        vendor=records[0].vendor,
        language=records[0].language,
        condition=records[0].condition,
        requests=len(records),
        succeeded=len(successful_requests),
        success_rate=len(successful_requests) / len(records),
        gated=sum(bool(record.rejection_reason) for record in successful_requests),
        reconnected=sum(map(_has_reconnected, successful_requests)),
        in_flight=fmean(record.in_flight for record in records),
        n=len(valid_requests),
        texts=len({record.text_id for record in records}),
        texts_timed=len({record.text_id for record in valid_requests}),
        with_underruns=sum(record.metrics.underruns > 0 for record in valid_requests),
        measures=_summarize_metrics(valid_requests),
        measures_with_gated=_summarize_metrics(
            select_valid_requests(records, include_rejected=True)
        ),
        first_audible_ms_on_shared_texts=summarize_percentiles(
            record.metrics.first_audible_ms
            for record in valid_requests
            if record.text_id in shared_text_ids
        ),
        errors=dict(error_counts.most_common()),
        rtf_problems=dict(rtf_problem_counts.most_common()),
    )


def _summarize_metrics(records: list[SuccessfulRequest]) -> dict[str, Percentiles]:
    return {
        metric_name: summarize_percentiles(
            getattr(record.metrics, metric_name) for record in records
        )
        for metric_name in (*METRIC_NAMES, "wait_ms")
    }
