"""Estimate the differences of a family of samples, with intervals that hold simultaneously."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ttsgauge.core.progress import format_count
from ttsgauge.paired.model import (
    BETTER,
    HIGHER,
    LOWER,
    NOT_SIGNIFICANT,
    WORSE,
    Amount,
    Difference,
    Metric,
    Sample,
)
from ttsgauge.stats.paired import (
    MIN_UNIT_COUNT,
    estimate_mean_difference,
    estimate_typical_difference,
)
from ttsgauge.stats.paired_tail import bootstrap_percentile_difference
from ttsgauge.stats.percentiles import compute_min_sample_count

# The default bound on the drift between runs is the larger of a time and a proportion.
DRIFT_MS, DRIFT_PROPORTION, CPU_BOUND_DRIFT_PROPORTION = 5, 0.01, 0.05
# Interleaved vendors have no drift, but their sockets and threads differ by up to about this.
CLOCK_RESOLUTION_MS = 1


class _Interval(NamedTuple):
    value: float
    low: float
    high: float


def estimate_differences(
    samples: Sequence[Sample], drift: Amount | None = None
) -> list[Difference]:
    """Return a row for each sample. `drift`, in ms or percent, replaces the default allowance."""
    problems = [_describe_missing_data(sample) for sample in samples]
    comparison_count = problems.count("")
    return [
        _estimate_difference(sample, problem, max(comparison_count, 1), drift)
        for sample, problem in zip(samples, problems, strict=True)
    ]


def _estimate_difference(
    sample: Sample, problem: str, comparison_count: int, drift: Amount | None
) -> Difference:
    metric, pairs = sample.metric, sample.pairs
    interval = allowance = None
    if metric.kind == "timing" and pairs.count_units() >= MIN_UNIT_COUNT:
        # Even a tail without an interval needs its allowance, to check a budget.
        interval, allowance = _estimate_timing(sample, comparison_count, drift)
    if problem:
        return replace(_create_difference(sample, problem), drift=_round_value(allowance))
    if metric.tail_percentile:
        interval = _estimate_tail(sample, metric.tail_percentile, comparison_count, allowance or 0)
    value, low, high = interval or _estimate_mean(sample, comparison_count)
    notes = []
    if pairs.count_clusters() < MIN_UNIT_COUNT:
        clusters = format_count(pairs.count_clusters(), sample.cluster_noun)
        notes.append(f"The interval rests on repeats of {clusters}, and may not hold for others.")
    if not low <= sample.unpaired_difference <= high:
        notes.append(
            f"Column B minus column A is {sample.unpaired_difference:+.{metric.decimals}f}, "
            "outside the interval, since the pairs differ unevenly."
        )
    return replace(
        _create_difference(sample, *notes),
        difference=_round_value(value),
        low=_round_value(low),
        high=_round_value(high),
        outcome=_decide_outcome(metric, low, high),
        drift=_round_value(allowance),
    )


def _estimate_mean(sample: Sample, comparison_count: int) -> _Interval:
    metric = sample.metric
    estimate = estimate_mean_difference(sample.pairs, metric.pseudo_difference, comparison_count)
    low, high = estimate.value - estimate.margin, estimate.value + estimate.margin
    if metric.kind == "rate":
        low, high = max(low, -1), min(high, 1)
    return _Interval(estimate.value, low, high)


def _estimate_timing(
    sample: Sample, comparison_count: int, drift: Amount | None
) -> tuple[_Interval, float]:
    """Return the interval of the typical difference, and the metric's allowance for drift.

    The interval covers two cases. The drift is random, and as large as the pairs show; or it
    leaves no trace in them and is at its bound, where it acts as a bias and adds in full.
    """
    pairs, bound = sample.pairs, _compute_drift_bound(sample, drift)
    estimate, uncorrected = (
        estimate_typical_difference(pairs, count, sample.has_drift)
        for count in (comparison_count, 1)
    )
    if drift is not None and sample.has_drift:
        estimate = estimate._replace(drift_margin=0)
    margin = max(estimate.margin, bound + uncorrected.sampling_margin)
    scale = 1.0
    if percentile := sample.metric.tail_percentile:  # Longer times drift by more.
        sides = [side for side in (pairs.a, pairs.b) if np.median(side) > 0]
        scale = min(
            (np.percentile(side, percentile) / np.median(side) for side in sides), default=1
        )
    interval = _Interval(estimate.value, estimate.value - margin, estimate.value + margin)
    return interval, max(bound, float(scale * estimate.drift_margin))


def _estimate_tail(
    sample: Sample, percentile: int, comparison_count: int, allowance: float
) -> _Interval:
    value = sample.unpaired_difference
    low, high = bootstrap_percentile_difference(sample.pairs, percentile, comparison_count)
    return _Interval(value, min(low, value) - allowance, max(high, value) + allowance)


def _compute_drift_bound(sample: Sample, drift: Amount | None) -> float:
    """Return the largest shift between equal systems that is assumed, in the metric's unit."""
    level, bound = min(sample.value_a or 0, sample.value_b or 0), 0.0
    if sample.has_drift and drift is None:
        proportion = CPU_BOUND_DRIFT_PROPORTION if sample.is_cpu_bound else DRIFT_PROPORTION
        bound = max(DRIFT_MS * sample.unit_per_ms, proportion * level)
    elif sample.has_drift and drift:
        bound = drift.convert_to_unit(sample.metric, sample.value_a or 0)
        bound *= 1 if drift.is_percentage else sample.unit_per_ms
    return max(bound, CLOCK_RESOLUTION_MS * sample.unit_per_ms)


def _decide_outcome(metric: Metric, low: float, high: float) -> str:
    if low <= 0 <= high:
        return NOT_SIGNIFICANT
    if not metric.worse_direction:
        return HIGHER if low > 0 else LOWER
    return WORSE if low * metric.worse_direction > 0 else BETTER


def _describe_missing_data(sample: Sample) -> str:
    """Return why `sample` gets no interval, or an empty string."""
    if empty_sides := [
        side for side, count in (("A", sample.count_a), ("B", sample.count_b)) if not count
    ]:
        return f"There is no value in {' or '.join(empty_sides)}."
    unit_count, required_count = sample.pairs.count_units(), sample.min_unit_count or MIN_UNIT_COUNT
    if unit_count < required_count:
        alternative = "" if sample.min_unit_count else ", or as many pairs from --repeats"
        return (
            f"An interval needs {required_count} {sample.cluster_noun}s with a value on both "
            f"sides{alternative}, and there are {unit_count}."
        )
    if percentile := sample.metric.tail_percentile:
        count = min(sample.count_a, sample.count_b)
        if count < (required_count := compute_min_sample_count(percentile)):
            return f"An interval needs {required_count} values a side, and there are {count}."
    return ""


def _create_difference(sample: Sample, *notes: str) -> Difference:
    """Return the row of `sample`, without an estimate."""
    loss_notes = []
    if sample.loss_a or sample.loss_b:
        loss_notes.append(
            f"Failed or rejected, and so left out: {100 * sample.loss_a:.3g}% of A and "
            f"{100 * sample.loss_b:.3g}% of B."
        )
    subject_fields: dict[str, Any] = sample.subject._asdict()
    return Difference(
        **subject_fields,
        judge=sample.judge,
        metric=sample.metric.name,
        a=_round_value(sample.value_a),
        b=_round_value(sample.value_b),
        n_a=sample.count_a,
        n_b=sample.count_b,
        clusters=sample.pairs.count_clusters(),
        lost_a=round(sample.loss_a, 6),
        lost_b=round(sample.loss_b, 6),
        warning=sample.warning,
        note=" ".join([*sample.notes, *loss_notes, *notes]),
    )


def _round_value(value: float | None) -> float | None:
    return None if value is None else round(value, 6) + 0.0  # The sum turns -0.0 into 0.0.
