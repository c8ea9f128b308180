"""Paired inference on changes that affect few observations, which a trimmed mean ignores."""

import numpy as np

from ttsgauge.stats.intervals import FloatArray, compute_bonferroni_quantile, encode_labels
from ttsgauge.stats.paired import IndexArray, Pairs

_RESAMPLE_COUNT = 2000


def bootstrap_percentile_difference(
    pairs: Pairs, percentile: float, comparison_count: int
) -> tuple[float, float]:
    """Return a simultaneous 95% interval for B's `percentile` minus A's, by resampling units.

    The confidence level is raised by Student's correction, since a plain percentile bootstrap of
    few units is too narrow.
    """
    from scipy.special import ndtr

    units, unit_count = pairs.assign_units(), pairs.count_units()
    probabilities = np.full(unit_count, 1 / unit_count)
    counts = np.random.default_rng(0).multinomial(unit_count, probabilities, _RESAMPLE_COUNT)
    percentiles_a, percentiles_b = (
        _compute_resampled_percentiles(values, pairs.weights, units, counts, percentile)
        for values in (pairs.a, pairs.b)
    )
    quantile = compute_bonferroni_quantile(unit_count - 1, comparison_count)
    tail = ndtr(-quantile * np.sqrt(unit_count / (unit_count - 1)))
    low, high = np.quantile(percentiles_b - percentiles_a, [tail, 1 - tail])
    return float(low), float(high)


def _compute_resampled_percentiles(
    values: FloatArray,
    weights: FloatArray,
    units: IndexArray,
    counts: IndexArray,
    percentile: float,
) -> FloatArray:
    """Return the interpolated percentile for each row of `counts`, the units' multiplicities."""
    order = np.argsort(values)
    values, weights, units = values[order], weights[order], units[order]
    percentiles = np.empty(len(counts))
    for index, unit_counts in enumerate(counts):
        ranks = (unit_counts[units] * weights).cumsum()
        rank, fraction = divmod((ranks[-1] - 1) * percentile / 100, 1)
        # The half keeps rounding errors in `ranks` from selecting a neighbor.
        lower, upper = values.take(ranks.searchsorted((rank + 0.5, rank + 1.5)), mode="clip")
        percentiles[index] = lower + fraction * (upper - lower)
    return percentiles


def count_changed_repeats(pairs: Pairs, low: float, high: float) -> tuple[int, int]:
    """Return how many repeats of a cluster have a mean B - A over `high`, and under `low`.

    A repeat is a request, a case run or a sentence, whose observations may fail together.
    """
    keys = pairs.clusters * (pairs.repeats.max(initial=0) + 1) + pairs.repeats
    indices = encode_labels(keys)
    sums = np.bincount(indices, pairs.weights * (pairs.b - pairs.a))
    means = (sums / np.bincount(indices, pairs.weights)).round(9)
    return int(np.sum(means > high)), int(np.sum(means < low))


def compute_sign_p_value(positive_count: int, negative_count: int) -> float:
    """Return the one-sided p-value of the exact sign test."""
    from scipy.special import bdtr

    return float(bdtr(negative_count, positive_count + negative_count, 0.5))
