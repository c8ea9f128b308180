"""Pair the requests of two vendors, and report the differences between those of one run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import median
from typing import TYPE_CHECKING

from ttsgauge.core.labels import LANGUAGE_NAMES, normalize_typography
from ttsgauge.latency.plan import parse_stream_count, rank_condition
from ttsgauge.latency.records import RequestRecord, SuccessfulRequest
from ttsgauge.latency.statistics import group_by_key, select_valid_requests
from ttsgauge.paired.estimation import estimate_differences
from ttsgauge.paired.formatting import describe_intervals, format_difference
from ttsgauge.paired.matching import Observation, build_sample
from ttsgauge.paired.model import (
    BETTER,
    TOO_LITTLE_DATA,
    WORSE,
    Difference,
    Metric,
    Sample,
    Subject,
    index_metrics,
)
from ttsgauge.rendering.document import Inline, Section, Strong, Table
from ttsgauge.rendering.formatting import MISSING
from ttsgauge.stats.paired import MIN_UNIT_COUNT

if TYPE_CHECKING:
    from ttsgauge.latency.summary import BenchmarkSetup

SUITE = "latency"
SUCCESS_RATE, GATE_PASS_RATE = "success_rate", "gate_pass_rate"
METRICS = index_metrics(
    Metric("connect_ms", "timing", 1, 1),
    Metric("first_chunk_ms", "timing", 1, 1),
    Metric("wait_ms", "timing", 1, 1, is_default=False),
    Metric("first_audible_ms", "timing", 1, 1),
    Metric("total_ms", "timing", 1, 1),
    Metric("rtf", "timing", 1, 3),
    Metric("max_gap_ms", "timing", 1, 1, is_default=False),
    # Most requests never stall, so a median would hide those that do.
    Metric("underruns", "mean", 1, 2),
    Metric("stall_ms", "mean", 1, 1, pseudo_difference=50, is_default=False),
    Metric("audio_s", "mean", 0, 2, pseudo_difference=0.1, is_default=False),
    Metric("speech_s", "mean", 0, 2, pseudo_difference=0.1, is_default=False),
    Metric("chunks", "mean", 0, 1, is_default=False),
    Metric(SUCCESS_RATE, "rate", -1, 3, counts_successes=True),
    Metric(GATE_PASS_RATE, "rate", -1, 3, counts_successes=True),
)
# The columns of the report's table.
_REPORT_TITLES = {
    "first_chunk_ms": "First chunk, ms",
    "first_audible_ms": "First audible, ms",
    "total_ms": "Total, ms",
    "rtf": "RTF",
    SUCCESS_RATE: "Success",
    GATE_PASS_RATE: "Intelligible",
}


def compare_vendors(
    records: Sequence[RequestRecord], setup: BenchmarkSetup, rate_labels: Mapping[str, str]
) -> list[Difference]:
    """Return the differences between each two vendors, from `apply_gate`'s `records`.

    `rate_labels` has the label of each vendor whose sample rate is implausible.
    """
    records_by_vendor = group_by_key(records, lambda record: record.vendor)
    vendors = [vendor for vendor in setup.vendors if vendor in records_by_vendor]
    samples: list[Sample] = []
    for name_a, name_b in combinations(vendors, 2):
        records_a, records_b = records_by_vendor[name_a], records_by_vendor[name_b]
        metric_names = set(_REPORT_TITLES)
        if describe_gate_problem((setup, records_a), (setup, records_b)):
            metric_names.remove(GATE_PASS_RATE)
        warning = join_warnings(rate_labels.get(name_a), rate_labels.get(name_b))
        samples += build_vendor_samples(
            records_a, records_b, metric_names, is_one_run=True, warning=warning
        )
    return estimate_differences(samples)


def join_warnings(warning_a: str | None, warning_b: str | None) -> str:
    sides = (("A", warning_a), ("B", warning_b))
    return " ".join(f"{side}: {warning.rstrip('.')}." for side, warning in sides if warning)


def describe_gate_problem(*sides: tuple[BenchmarkSetup, Sequence[RequestRecord]]) -> str:
    """Return why two vendors' GATE_PASS_RATE is not compared, or "". A side is one's requests."""
    gate_a, gate_b = (
        (setup.recognisers, setup.max_cer)
        if setup.recognisers and setup.vendors[records[0].vendor].speaks
        else None
        for setup, records in sides
    )
    if gate_a != gate_b:
        return "the gates differ. Each side's times are of the audio that passed its own"
    has_silent_audio = any(
        isinstance(record, SuccessfulRequest) and record.rejection_reason
        for _, records in sides
        for record in records
    )
    return "" if gate_a or has_silent_audio else "no audio was transcribed"


def build_vendor_samples(
    records_a: Sequence[RequestRecord],
    records_b: Sequence[RequestRecord],
    metric_names: Collection[str],
    is_one_run: bool,
    warning: str = "",
) -> Iterator[Sample]:
    """Pair two vendors' requests by text, in each language and condition that both have."""
    groups_a, groups_b = (
        group_by_key(records, lambda record: (record.language, record.condition))
        for records in (records_a, records_b)
    )
    texts = {
        text: normalize_typography(text) for text in {r.text for r in (*records_a, *records_b)}
    }
    keys = sorted(groups_a.keys() & groups_b, key=lambda key: (key[0], rank_condition(key[1])))
    for language, condition in keys:
        group_a, group_b = groups_a[language, condition], groups_b[language, condition]
        if {texts[record.text] for record in group_a}.isdisjoint(
            texts[record.text] for record in group_b
        ):
            continue
        subject = Subject(SUITE, group_a[0].vendor, group_b[0].vendor, language, condition)
        valid_requests = select_valid_requests([*group_a, *group_b])
        valid_ids = set(map(id, valid_requests))
        for metric in (metric for name, metric in METRICS.items() if name in metric_names):
            is_rtf = metric.base_name == "rtf"
            sample = build_sample(
                subject,
                metric,
                *(
                    [
                        _observe_request(
                            record, texts[record.text], metric, id(record) in valid_ids
                        )
                        for record in group
                    ]
                    for group in (group_a, group_b)
                ),
                cluster_noun="text",
                warning=warning,
                # Concurrent streams are timed one vendor after the other.
                has_drift=not is_one_run or parse_stream_count(condition) is not None,
                unit_per_ms=_compute_rtf_per_ms(valid_requests) if is_rtf else 1,
                notes=_describe_missing_rtf(valid_requests) if is_rtf else (),
            )
            if sample.is_applicable or sample.notes:
                yield sample


def _observe_request(
    record: RequestRecord, text: str, metric: Metric, is_valid: bool
) -> Observation:
    if metric.name == SUCCESS_RATE:
        return Observation(text, float(isinstance(record, SuccessfulRequest)))
    if not isinstance(record, SuccessfulRequest):
        return Observation(text, None, is_lost=True)
    if metric.name == GATE_PASS_RATE:
        return Observation(text, float(not record.rejection_reason))
    value = getattr(record.metrics, metric.base_name) if is_valid else None
    return Observation(text, value, is_lost=bool(record.rejection_reason))


def _compute_rtf_per_ms(requests: Sequence[SuccessfulRequest]) -> float:
    """Return the change in RTF that one more millisecond makes to the median request."""
    durations = [request.metrics.speech_s for request in requests if request.metrics.speech_s]
    return 0.001 / median(durations) if durations else 0.001


def _describe_missing_rtf(requests: Sequence[SuccessfulRequest]) -> list[str]:
    problems = [request.metrics.rtf_problem for request in requests if request.metrics.rtf_problem]
    if not problems:
        return []
    reasons = "; ".join(dict.fromkeys(problems))
    return [f"No RTF for {len(problems)} of the {len(requests)} requests: {reasons}."]


def build_difference_section(differences: Sequence[Difference]) -> list[Section]:
    """Build the report's section from the result of `compare_vendors`, unless that is empty."""
    if not differences:
        return []
    rows = []
    for subject, group in group_by_key(differences, lambda row: row.subject).items():
        cells = {row.metric: _format_difference_cell(row) for row in group}
        if group[0].warning and "rtf" in cells:
            cells["rtf"] = t"{cells['rtf']} ({group[0].warning})"
        key_cells = [subject.name_a, subject.name_b, LANGUAGE_NAMES[subject.language]]
        metric_cells = [cells.get(name, MISSING) for name in _REPORT_TITLES]
        rows.append([*key_cells, subject.condition, *metric_cells])
    notes = [
        describe_intervals(differences),
        "Bold ones exclude 0. A time's difference is a trimmed mean over the texts that both "
        f"vendors timed. An interval needs {MIN_UNIT_COUNT} pairs of requests.",
    ]
    header = ["A", "B", "Language", "Condition", *_REPORT_TITLES.values()]
    return [Section("Differences between vendors", [Table(header, rows, notes=notes)])]


def _format_difference_cell(row: Difference) -> Inline:
    if row.outcome == TOO_LITTLE_DATA:
        return TOO_LITTLE_DATA
    cell = format_difference(row, METRICS[row.metric])
    return Strong(cell) if row.outcome in (WORSE, BETTER) else cell
