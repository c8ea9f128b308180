"""Paired differences B - A with simultaneous 95% intervals. docs/compare.md gives the method."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttsgauge.stats.intervals import (
    FloatArray,
    compute_bonferroni_quantile,
    compute_cluster_variance,
    compute_pseudo_cluster_variance,
    encode_labels,
)

type IndexArray = NDArray[np.intp]

MIN_UNIT_COUNT = 5
TRIM_PROPORTION = 0.25  # of each tail
# With fewer clusters than this, each is split into units of consecutive repeats.
_TARGET_UNIT_COUNT = 10
_CORRELATION_LENGTH = 30  # the number of pairs for which a disturbance is taken to persist


class Pairs(NamedTuple):
    """Paired values in time order. Pairs in one cluster, such as a text, may be correlated."""

    a: FloatArray
    b: FloatArray
    clusters: IndexArray
    repeats: IndexArray  # from 0; two pairs that share an observation have the same index
    weights: FloatArray

    def assign_units(self) -> IndexArray:
        """Return each pair's unit: its cluster, or a part of that if the clusters are few."""
        clusters = encode_labels(self.clusters)
        if not len(clusters):
            return clusters
        repeat_counts = np.zeros(clusters.max() + 1, dtype=np.intp)
        np.maximum.at(repeat_counts, clusters, self.repeats + 1)
        part_count = math.ceil(_TARGET_UNIT_COUNT / len(repeat_counts))
        parts = self.repeats * part_count // repeat_counts[clusters]
        return encode_labels(clusters * part_count + parts)

    def count_clusters(self) -> int:
        return len(np.unique(self.clusters))

    def count_units(self) -> int:
        return int(self.assign_units().max(initial=-1)) + 1


class PairedEstimate(NamedTuple):
    """A difference, and the two parts of its interval's half-width."""

    value: float
    sampling_margin: float  # shrinks with more data
    drift_margin: float = 0  # does not

    @property
    def margin(self) -> float:
        return math.hypot(self.sampling_margin, self.drift_margin)


@cache
def align_repeats(count_a: int, count_b: int) -> Sequence[tuple[int, int, int, float]]:
    """Pair two series by relative position, and return (index in A, index in B, repeat, weight).

    Each observation of a series has the same total weight, which is 1 in the longer series.
    """
    length = count_a * count_b
    if not length:
        return ()
    bounds = sorted({*range(0, length + 1, count_a), *range(0, length + 1, count_b)})
    shorter_count, longer_count = sorted((count_a, count_b))
    return tuple(
        (start // count_b, start // count_a, start // longer_count, (end - start) / shorter_count)
        for start, end in pairwise(bounds)
    )


def estimate_mean_difference(
    pairs: Pairs, pseudo_difference: float, comparison_count: int
) -> PairedEstimate:
    """Estimate the weighted mean of B - A, for rates, counts and scores.

    The variance includes two pseudo-units with differences of ±`pseudo_difference`, so that equal
    differences do not give an interval of zero width. For a rate without repeats, this is
    `intervals.estimate_clustered_difference`.
    """
    weights, differences = pairs.weights / pairs.weights.sum(), pairs.b - pairs.a
    mean = round(float(weights @ differences), 12)
    added_variance = compute_pseudo_cluster_variance(pseudo_difference, pairs.count_units())
    residuals = weights * (differences - mean)
    return PairedEstimate(
        mean, _compute_sampling_margin(pairs, residuals, comparison_count, added_variance)
    )


def estimate_typical_difference(
    pairs: Pairs, comparison_count: int, allows_for_drift: bool
) -> PairedEstimate:
    """Estimate the trimmed mean of B - A, for timings with outliers.

    A change may add a time or multiply it. If all values are positive, the trimmed mean of
    log(B / A) is also estimated, and converted at the medians. The narrower one is returned.
    """
    estimate = _estimate_trimmed_mean(pairs, pairs.b - pairs.a, comparison_count, allows_for_drift)
    if min(pairs.a.min(), pairs.b.min()) <= 0:
        return estimate
    log_a, log_b = np.log(pairs.a), np.log(pairs.b)
    log_ratio = _estimate_trimmed_mean(pairs, log_b - log_a, comparison_count, allows_for_drift)
    median_a, median_b = float(np.median(pairs.a)), float(np.median(pairs.b))
    # B - A is 2 * sqrt(A * B) * sinh(log_ratio / 2). An error in the ratio scales with the larger.
    value = 2 * math.sqrt(median_a * median_b) * math.sinh(log_ratio.value / 2)
    slope = max(median_a, median_b)
    converted = PairedEstimate(
        value, slope * log_ratio.sampling_margin, slope * log_ratio.drift_margin
    )
    return converted if converted.margin < estimate.margin else estimate


def _estimate_trimmed_mean(
    pairs: Pairs, values: FloatArray, comparison_count: int, allows_for_drift: bool
) -> PairedEstimate:
    """Use Tukey and McLaughlin's winsorized variance, made cluster-robust."""
    kept_count = len(values) - 2 * _count_trimmed(values)
    residuals = _winsorize_residuals(values) / kept_count
    sampling_margin = _compute_sampling_margin(
        pairs, residuals, comparison_count, max_degrees_of_freedom=kept_count - 1
    )
    deviation = _estimate_persistent_deviation(residuals * len(values), pairs.clusters)
    drift_margin = compute_bonferroni_quantile(math.inf, comparison_count) * deviation
    mean = _compute_trimmed_mean(values)
    if allows_for_drift:  # A whole run may be displaced as far as a part of it is.
        return PairedEstimate(mean, sampling_margin, drift_margin)
    correlation_margin = drift_margin * math.sqrt(min(1, _CORRELATION_LENGTH / len(values)))
    return PairedEstimate(mean, math.hypot(sampling_margin, correlation_margin))


def _compute_sampling_margin(
    pairs: Pairs,
    weighted_residuals: FloatArray,
    comparison_count: int,
    added_variance: float = 0,
    max_degrees_of_freedom: float = math.inf,
) -> float:
    """Return Student's half-width over the units, or that over the clusters if it is larger."""

    def compute_margin(groups: IndexArray, extra_variance: float) -> float:
        if not groups.any():
            return 0
        group_count = max(int(groups.max()) + 1, MIN_UNIT_COUNT)
        quantile = compute_bonferroni_quantile(
            min(group_count - 1, max_degrees_of_freedom), comparison_count
        )
        variance = compute_cluster_variance(weighted_residuals, groups)
        return quantile * math.sqrt(variance + extra_variance)

    return max(
        compute_margin(pairs.assign_units(), added_variance),
        compute_margin(encode_labels(pairs.clusters), 0),
    )


def _estimate_persistent_deviation(residuals: FloatArray, clusters: IndexArray) -> float:
    """Return the SD of the part of `residuals` that persists from one pair to the next.

    That is the root of their lag-1 autocovariance, apart from the means of repeated clusters.
    """
    sizes = np.bincount(clusters)[clusters]
    means = np.bincount(clusters, residuals)[clusters] / sizes
    centered = np.where(
        sizes > 1, (residuals - means) * np.sqrt(sizes / np.maximum(sizes - 1, 1)), residuals
    )
    return math.sqrt(max(0, np.mean(centered[1:] * centered[:-1])))


def _count_trimmed(values: FloatArray) -> int:
    """Return the number of values that are trimmed from each tail."""
    return int(TRIM_PROPORTION * len(values))


def _compute_trimmed_mean(values: FloatArray) -> float:
    trimmed_count = _count_trimmed(values)
    return float(np.sort(values)[trimmed_count : len(values) - trimmed_count].mean())


def _winsorize_residuals(values: FloatArray) -> FloatArray:
    trimmed_count, sorted_values = _count_trimmed(values), np.sort(values)
    winsorized = values.clip(sorted_values[trimmed_count], sorted_values[-1 - trimmed_count])
    return np.asarray(winsorized - winsorized.mean())
