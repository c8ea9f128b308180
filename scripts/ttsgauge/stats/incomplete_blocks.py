"""Compare the means of levels that were not all observed in the same clusters.

The model is additive: a value is its cluster's effect, plus its level's effect, plus noise. Least
squares then compares levels within clusters, as in the analysis of an incomplete block design.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ttsgauge.stats.intervals import Estimate, FloatArray


def find_linked_levels(values: FloatArray) -> NDArray[np.int64]:
    """Return, for each level, the first level that a chain of common clusters links it to.

    `values` has a row per cluster and a column per level, and is NaN where unobserved.
    """
    is_observed = ~np.isnan(values)
    is_linked = (is_observed.T @ is_observed) | np.eye(values.shape[1], dtype=bool)
    for _ in range(values.shape[1].bit_length()):
        is_linked = is_linked @ is_linked
    return np.asarray(is_linked.argmax(axis=1), dtype=np.int64)


def adjust_level_means(
    values: FloatArray, means: Sequence[Estimate], reference_index: int | None = None
) -> list[Estimate]:
    """Remove from `means` the differences that are due to the levels' different clusters.

    `values` is as in `find_linked_levels`, and `means` has the estimate of each column. Of each set
    of linked levels, one keeps its estimate: `reference_index`, or else the most observed. The
    others get that value plus their fitted difference from it, and an interval that is widened by
    the error of the adjustment.
    """
    adjusted_means = list(means)
    links, counts = find_linked_levels(values), (~np.isnan(values)).sum(axis=0)
    for link in np.unique(links):
        indices = np.flatnonzero(links == link).tolist()
        table = values[:, indices]
        table = table[~np.isnan(table).all(axis=1)]
        if not np.isnan(table).any():
            continue
        if reference_index in indices:
            reference = indices.index(reference_index)
        else:
            reference = int(counts[indices].argmax())
        differences, added_errors = _fit_differences(table, reference)
        for index, difference, added_error in zip(indices, differences, added_errors, strict=True):
            mean, value = means[index], means[indices[reference]].value + difference
            adjusted_means[index] = mean._replace(
                value=value,
                low=value - math.hypot(mean.value - mean.low, added_error),
                high=value + math.hypot(mean.high - mean.value, added_error),
            )
    return adjusted_means


def _fit_differences(values: FloatArray, reference: int) -> tuple[list[float], list[float]]:
    """Return each level's difference from `reference`, and the 95% half-width that it adds."""
    from scipy.special import stdtrit

    is_observed = ~np.isnan(values)
    weights = is_observed / is_observed.sum(axis=1, keepdims=True)
    deviations = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    counts, identity = is_observed.sum(axis=0), np.eye(values.shape[1])
    information = np.diag(counts) - is_observed.T @ weights
    # The constant makes the matrix invertible, and changes no difference between levels.
    covariance = np.linalg.inv(information + 1)
    effects = covariance @ deviations.sum(axis=0)
    residuals = is_observed * (deviations - effects + (weights @ effects)[:, None])
    degrees_of_freedom = int(is_observed.sum()) - sum(values.shape) + 1
    half_width = math.nan
    if degrees_of_freedom > 0:
        deviation = math.sqrt((residuals**2).sum() / degrees_of_freedom)
        half_width = stdtrit(degrees_of_freedom, 0.975) * deviation
    # The variance of each fitted difference, less that of the difference of the two plain means.
    contrasts = identity - identity[reference]
    variances = np.diag(contrasts @ covariance @ contrasts.T) - 1 / counts - 1 / counts[reference]
    added_errors = np.where(variances > 1e-9, half_width * np.sqrt(variances.clip(0)), 0)
    return (effects - effects[reference]).tolist(), added_errors.tolist()
