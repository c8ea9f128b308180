"""A 95% interval for answers that vary with both the listener and the sentence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ttsgauge.stats.intervals import (
    Z_95,
    Estimate,
    FloatArray,
    compute_cluster_variance,
    compute_wilson_interval,
    encode_labels,
)


def estimate_crossed_proportion(
    outcomes: FloatArray,
    listeners: NDArray[Any],
    sentences: NDArray[Any],
    weights: FloatArray | None = None,
) -> Estimate:
    """Estimate the mean of `outcomes`, which lie from 0 to 1, with a Wilson interval.

    `listeners` and `sentences` label each outcome, and the interval uses an effective sample size
    for both factors. The two-way cluster-robust variance is the listener variance plus the sentence
    variance minus their intersection's, and at least either component. The effective size ranges
    from the smaller level count, which applies at zero variance, to the number of outcomes.
    """
    if not len(outcomes):
        return Estimate()
    weights = np.ones(len(outcomes)) if weights is None else weights
    weights = weights / weights.sum()
    proportion = round(float(weights @ outcomes), 12)
    factors = [encode_labels(labels) for labels in (listeners, sentences)]
    level_counts = np.array([factor.max() + 1 for factor in factors])
    effective_size = min(1 / np.sum(np.bincount(factor, weights) ** 2) for factor in factors)
    if level_counts.min() > 1 and np.ptp(outcomes) > 0:
        cells = encode_labels(factors[0] * level_counts[1] + factors[1])
        deviations = weights * (outcomes - proportion)
        components = np.array([compute_cluster_variance(deviations, factor) for factor in factors])
        shared_variance = compute_cluster_variance(deviations, cells)
        variance = max(components.sum() - shared_variance, *components, 1e-100)
        # Satterthwaite's approximation: few levels of either factor make the variance uncertain.
        degrees_of_freedom = variance**2 / max(np.sum(components**2 / (level_counts - 1)), 1e-200)
        correction = (Z_95 / stdtrit(max(degrees_of_freedom, level_counts.min() - 1), 0.975)) ** 2
        design_size = proportion * (1 - proportion) / variance * correction
        effective_size = max(effective_size, min(design_size, 1 / np.sum(weights**2)))
    lower_bound, upper_bound = compute_wilson_interval(proportion, float(effective_size))
    return Estimate(proportion, lower_bound, upper_bound, len(outcomes), int(level_counts[1]))
