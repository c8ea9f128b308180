"""A linear map of the features under which the regularizer of every linear model is |v|² / 2.

Over standardized features, each multiplied by its gain, that regularizer is

    |w|² / 2 + λ · mean over channel changes of (w·(changed − original))²

The second term is the similar-pair term of Relative Attributes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from ttsgauge.judges.base import Features


@dataclass(frozen=True)
class Regularizer:
    gains: Features | float = 1.0  # A larger gain penalizes a feature's weight less.
    channel_shifts: Features | None = None  # a row for each changed clip, minus its original
    channel_weight: float = 0  # λ


class Preconditioner:
    def __init__(self, features: Features, regularizer: Regularizer) -> None:
        """Standardize by the rows of `features`. A constant feature gets no weight."""
        self._mean = features.mean(axis=0)
        is_varying = np.ptp(features, axis=0) > 0
        self._divisors = np.where(is_varying, features.std(axis=0), np.inf) / regularizer.gains
        hessian = np.eye(features.shape[1])
        if regularizer.channel_shifts is not None and len(regularizer.channel_shifts):
            shifts = regularizer.channel_shifts / self._divisors
            hessian += 2 * regularizer.channel_weight / len(shifts) * (shifts.T @ shifts)
        self._factor = cholesky(hessian, lower=True)

    def transform_differences(self, differences: Features) -> Features:
        standardized = differences / self._divisors
        return np.ascontiguousarray(solve_triangular(self._factor, standardized.T, lower=True).T)

    def transform_features(self, features: Features) -> Features:
        return self.transform_differences(features - self._mean)

    def restore_weights(self, coefficients: Features) -> tuple[Features, float]:
        """Return the weights and offset for raw features that score as `coefficients` do."""
        weights = solve_triangular(self._factor.T, coefficients) / self._divisors
        return weights, float(-weights @ self._mean)


def minimize_convex_loss(
    compute_loss_and_gradient: Callable[[Features], tuple[float, Features]],
    coefficient_count: int,
    loss_weight: float,
) -> Features:
    """Return the minimizer, or raise ArithmeticError. `loss_weight` scales the tolerance."""
    solution = minimize(
        compute_loss_and_gradient,
        np.zeros(coefficient_count),
        jac=True,
        method="L-BFGS-B",
        options={"ftol": 0, "gtol": 1e-9, "maxiter": 5000},
    )
    if np.abs(solution.jac).max() > 1e-5 * max(1, loss_weight):
        raise ArithmeticError(f"the solver did not converge: {solution.message}")
    return np.asarray(solution.x)
