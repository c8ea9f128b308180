"""95% confidence intervals for means of clustered observations.

Observations in one cluster, such as the clips of one sentence, may be correlated, and clusters are
assumed independent. Below, G is the number of clusters, and weights w are normalized to sum to 1.
The cluster-robust variance of the weighted mean m of values x is

    V = G / (G - 1) * sum over clusters of (sum of w * (x - m) in the cluster) ** 2
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Z_95 = 1.959963984540054  # the 97.5th percentile of the standard normal distribution
BOOTSTRAP_RESAMPLES = 2000
_BOOTSTRAP_BATCH_SIZE = 100  # bounds the memory of the resampled indices

FloatArray = NDArray[np.float64]


class Estimate(NamedTuple):
    """A mean, its confidence limits, and its counts of observations and clusters."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    n: int = 0
    clusters: int = 0


def compute_wilson_interval(proportion: float, sample_size: float) -> tuple[float, float]:
    """Return the 95% Wilson score interval, without continuity correction.

    For `proportion` p and `sample_size` n, which may be fractional, the limits are
    (p + z²/2n ± z * sqrt(p(1 - p)/n + z²/4n²)) / (1 + z²/n). They are clamped to contain p and to
    lie in [0, 1], which rounding could violate.
    """
    center = proportion + Z_95**2 / (2 * sample_size)
    half_width = Z_95 * math.sqrt(
        proportion * (1 - proportion) / sample_size + Z_95**2 / (4 * sample_size**2)
    )
    denominator = 1 + Z_95**2 / sample_size
    lower_bound, upper_bound = (
        (center - half_width) / denominator,
        (center + half_width) / denominator,
    )
    return max(0.0, min(lower_bound, proportion)), min(1.0, max(upper_bound, proportion))


def estimate_clustered_proportion(
    outcomes: FloatArray,
    clusters: NDArray[Any],
    weights: FloatArray | None = None,
    observation_ids: NDArray[Any] | None = None,
) -> Estimate:
    """Estimate the weighted mean p of `outcomes` in [0, 1], with a Wilson interval.

    The interval uses the effective sample size p(1 - p) / V * (z / t)², where t is Student's 97.5th
    percentile at G - 1 degrees of freedom. That size is clamped between the Kish counts, 1 / sum of
    w², of the clusters and of the observations. It is the former if G is 1 or all outcomes are
    equal, as at a perfect score, since V then carries no information.

    `clusters` holds each outcome's cluster label. Outcomes with equal `observation_ids` are copies
    of one observation. Without outcomes, the estimate is NaN.
    """
    if not len(outcomes):
        return Estimate()
    weights = np.ones(len(outcomes)) if weights is None else weights
    weights = weights / weights.sum()
    # Rounding keeps a proportion of exactly 0.65 or 0.5 on the correct side of a verdict threshold.
    proportion = round(float(weights @ outcomes), 12)
    cluster_indices = encode_labels(clusters)
    cluster_count = int(cluster_indices.max()) + 1
    effective_size = float(1 / np.sum(np.bincount(cluster_indices, weights) ** 2))
    if cluster_count > 1 and np.ptp(outcomes) > 0:
        residuals = weights * (outcomes - proportion)
        variance = max(compute_cluster_variance(residuals, cluster_indices), 1e-300)
        correction = _compute_small_sample_correction(cluster_count)
        adjusted_size = proportion * (1 - proportion) / variance * correction
        if observation_ids is not None:
            weights = np.bincount(encode_labels(observation_ids), weights)
        effective_size = max(effective_size, min(adjusted_size, float(1 / np.sum(weights**2))))
    lower_bound, upper_bound = compute_wilson_interval(proportion, effective_size)
    return Estimate(proportion, lower_bound, upper_bound, n=len(outcomes), clusters=cluster_count)


def estimate_clustered_mean(values: FloatArray, clusters: NDArray[Any], seed: int) -> Estimate:
    """Estimate the mean of `values`, with a percentile interval from a cluster bootstrap.

    Each of BOOTSTRAP_RESAMPLES resamples draws G clusters with replacement, and takes the mean of
    their values. The limits are the 2.5th and 97.5th percentiles of those means, or NaN if G is 1.
    """
    if not len(values):
        return Estimate()
    cluster_indices = encode_labels(clusters)
    cluster_sums, cluster_sizes = np.bincount(cluster_indices, values), np.bincount(cluster_indices)
    cluster_count = len(cluster_sizes)
    lower_bound = upper_bound = math.nan
    if cluster_count > 1:
        generator = np.random.default_rng(seed)
        resample_means = []
        for _ in range(BOOTSTRAP_RESAMPLES // _BOOTSTRAP_BATCH_SIZE):
            indices = generator.integers(cluster_count, size=(_BOOTSTRAP_BATCH_SIZE, cluster_count))
            resample_means.append(
                cluster_sums[indices].sum(axis=1) / cluster_sizes[indices].sum(axis=1)
            )
        lower_bound, upper_bound = np.percentile(resample_means, [2.5, 97.5])
    return Estimate(
        float(values.mean()),
        float(lower_bound),
        float(upper_bound),
        n=len(values),
        clusters=cluster_count,
    )


def estimate_student_mean(
    values: FloatArray, clusters: NDArray[Any], confidence: float = 0.95
) -> Estimate:
    """Estimate the mean m of `values`, with the interval m ± t * sqrt(V), or NaN if G is 1.

    Here t is Student's quantile for `confidence`, at G - 1 degrees of freedom.
    """
    from scipy.special import stdtrit

    if not len(values):
        return Estimate()
    mean, half_width = float(values.mean()), math.nan
    cluster_indices = encode_labels(clusters)
    cluster_count = int(cluster_indices.max()) + 1
    if cluster_count > 1:
        variance = compute_cluster_variance((values - mean) / len(values), cluster_indices)
        half_width = float(stdtrit(cluster_count - 1, (1 + confidence) / 2) * math.sqrt(variance))
    return Estimate(mean, mean - half_width, mean + half_width, len(values), cluster_count)


def estimate_known_mean(
    values: FloatArray, clusters: NDArray[Any], confidence: float = 0.95
) -> Estimate:
    """Return Student's estimate of the mean of the `values` that are not NaN."""
    is_known = ~np.isnan(values)
    return estimate_student_mean(values[is_known], clusters[is_known], confidence)


def estimate_clustered_difference(
    differences: FloatArray, clusters: NDArray[Any], weights: FloatArray, comparison_count: int
) -> Estimate:
    """Estimate the weighted mean m of paired `differences` of proportions. G must be at least 2.

    The interval is m ± t * sqrt(V + 2 * (0.5 / G)²), clamped to [-1, 1]. Here t is Student's
    quantile at G - 1 degrees of freedom and the Bonferroni level 1 - 0.025 / `comparison_count`, so
    that many intervals hold simultaneously. The added variance is that of two pseudo-clusters with
    differences of ±0.5, which keeps two perfect systems from having an interval of zero width.
    """
    weights = weights / weights.sum()
    mean = round(float(weights @ differences), 12)
    cluster_indices = encode_labels(clusters)
    cluster_count = int(cluster_indices.max()) + 1
    variance = compute_cluster_variance(weights * (differences - mean), cluster_indices)
    variance += compute_pseudo_cluster_variance(0.5, cluster_count)
    quantile = compute_bonferroni_quantile(cluster_count - 1, comparison_count)
    half_width = quantile * math.sqrt(variance)
    lower_bound, upper_bound = max(mean - half_width, -1), min(mean + half_width, 1)
    return Estimate(mean, lower_bound, upper_bound, n=len(differences), clusters=cluster_count)


def compute_pseudo_cluster_variance(size: float, cluster_count: int) -> float:
    """Return the variance that two clusters with differences of ±`size` add to a mean."""
    return 2 * (size / cluster_count) ** 2


def compute_bonferroni_quantile(degrees_of_freedom: float, comparison_count: int) -> float:
    """Return Student's quantile for `comparison_count` simultaneous, two-sided 95% intervals."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 1 - 0.025 / comparison_count))


def encode_labels(labels: NDArray[Any]) -> NDArray[np.intp]:
    """Replace each label by its index among the sorted distinct labels."""
    return np.unique(labels, return_inverse=True)[1]


def compute_cluster_variance(
    weighted_residuals: FloatArray, cluster_indices: NDArray[np.intp]
) -> float:
    """Return V, given w * (x - m) for each observation."""
    cluster_sums = np.bincount(cluster_indices, weighted_residuals)
    return float(len(cluster_sums) / (len(cluster_sums) - 1) * np.sum(cluster_sums**2))


def _compute_small_sample_correction(cluster_count: int) -> float:
    """Return (z / t)², which allows for the uncertainty of a variance from few clusters."""
    from scipy.special import stdtrit

    return float(Z_95 / stdtrit(cluster_count - 1, 0.975)) ** 2
