import tracemalloc
from itertools import combinations

import numpy as np
import pytest

from ttsgauge.judges.scales.preconditioner import Regularizer
from ttsgauge.judges.scales.ranker import fit_ranker


def fit_reference_ranker(emotional_features, neutral_features, loss_weight, shifts, shift_weight):
    """Run Newton's method on explicit matrices of pair differences."""
    std = np.vstack([emotional_features, neutral_features]).std(axis=0)
    positives, negatives = emotional_features / std, neutral_features / std
    ordered_differences = np.array(
        [positive - negative for positive in positives for negative in negatives]
    )
    hessian = np.eye(len(std))
    for shift in shifts / std:
        hessian += 2 * shift_weight / len(shifts) * np.outer(shift, shift)
    for rows in (positives, negatives):
        similar_differences = np.array(
            [row - other_row for row, other_row in combinations(rows, 2)]
        )
        hessian += (
            loss_weight * similar_differences.T @ similar_differences / len(similar_differences)
        )
    weights, pair_weight = np.zeros(len(std)), 2 * loss_weight / len(ordered_differences)
    for _ in range(50):
        margin_violations = ordered_differences[ordered_differences @ weights < 1]
        weights = np.linalg.solve(
            hessian + pair_weight * margin_violations.T @ margin_violations,
            pair_weight * margin_violations.sum(axis=0),
        )
    return weights / std


@pytest.mark.parametrize("loss_weight", [0.003, 1, 30])
@pytest.mark.parametrize("channel_weight", [0, 10])
@pytest.mark.parametrize("seed", range(4))
def test_solver_matches_explicit_pair_solver(seed, channel_weight, loss_weight):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-3, 4, 6)
    emotional_features, neutral_features = (
        rng.normal(1, 1, (13, 6)) * units,
        rng.normal(0, 1, (9, 6)) * units,
    )
    shifts = rng.normal(0.3, 0.2, (4, 6)) * units
    regularizer = Regularizer(channel_shifts=shifts, channel_weight=channel_weight)
    weights, _ = fit_ranker(emotional_features, neutral_features, regularizer, loss_weight)
    expected = fit_reference_ranker(
        emotional_features, neutral_features, loss_weight, shifts, channel_weight
    )
    assert weights * units == pytest.approx(expected * units, abs=1e-6)


@pytest.mark.slow
def test_fits_nine_million_pairs_under_100_mb_and_ignores_constant_feature():
    rng = np.random.default_rng(0)
    emotional_features, neutral_features = (
        rng.normal(0.2, 1, (3000, 384)),
        rng.normal(0, 1, (3000, 384)),
    )
    emotional_features[:, 0] = neutral_features[:, 0] = 0.1
    tracemalloc.start()
    weights, _ = fit_ranker(emotional_features, neutral_features, Regularizer())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 100e6
    assert weights[0] == 0
    assert (weights[1:] > 0).all()
