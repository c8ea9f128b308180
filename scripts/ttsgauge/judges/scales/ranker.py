"""The Relative Attributes ranker, solved without enumerating its pairs.

Over standardized features, with R the regularizer of preconditioner.py and C the loss weight,
it minimizes

    R(w) + C · (mean over ordered pairs of max(0, 1 − w·(emotional − neutral))²
                + mean over similar pairs of (w·(a − b))²)

Ordered pairs are all (emotional, neutral) pairs. Similar pairs are all pairs within a class, with
the two classes weighted equally. Means, unlike sums, let one C suit corpora of any size.
"""

import numpy as np

from ttsgauge.judges.base import Features
from ttsgauge.judges.scales.preconditioner import Preconditioner, Regularizer, minimize_convex_loss

LOSS_WEIGHT = 0.003


def fit_ranker(
    emotional_features: Features,
    neutral_features: Features,
    regularizer: Regularizer,
    loss_weight: float = LOSS_WEIGHT,
) -> tuple[Features, float]:
    """Return weights and an offset that apply to raw features. Each class needs two rows or more.

    Raise ArithmeticError if the solver does not converge.
    """
    preconditioner = Preconditioner(np.vstack([emotional_features, neutral_features]), regularizer)
    positives = preconditioner.transform_features(emotional_features)
    negatives = preconditioner.transform_features(neutral_features)
    pair_count = len(positives) * len(negatives)
    # The mean of (w·(a − b))² over a class's distinct pairs is twice the variance of its scores.
    covariance = np.atleast_2d(np.cov(positives, rowvar=False) + np.cov(negatives, rowvar=False))

    def compute_loss_and_gradient(coefficients: Features) -> tuple[float, Features]:
        positive_scores, negative_scores = positives @ coefficients, negatives @ coefficients
        positive_hinges = _sum_hinges(1 - positive_scores, -negative_scores)
        negative_hinges = _sum_hinges(negative_scores, positive_scores - 1)
        # A pair's squared hinge h² is h · (1 − positive score) + h · (negative score).
        ordered_loss = (
            positive_hinges @ (1 - positive_scores) + negative_hinges @ negative_scores
        ) / pair_count
        ordered_gradient = (
            2 * (negative_hinges @ negatives - positive_hinges @ positives) / pair_count
        )
        loss = coefficients @ coefficients / 2 + loss_weight * (
            ordered_loss + coefficients @ covariance @ coefficients
        )
        return float(loss), coefficients + loss_weight * (
            ordered_gradient + 2 * covariance @ coefficients
        )

    return preconditioner.restore_weights(
        minimize_convex_loss(compute_loss_and_gradient, positives.shape[1], loss_weight)
    )


def _sum_hinges(values: Features, thresholds: Features) -> Features:
    """Return, for each value, the sum over `thresholds` of max(0, value − threshold)."""
    sorted_thresholds = np.sort(thresholds)
    counts_below = np.searchsorted(sorted_thresholds, values)
    prefix_sums = np.append(0, np.cumsum(sorted_thresholds))
    sums: Features = counts_below * values - prefix_sums[counts_below]
    return sums
