"""P-values that agree with the intervals of `intervals`, and Holm's correction."""

import math
from collections.abc import Mapping

from ttsgauge.stats.intervals import Z_95, Estimate


def compute_proportion_p_value(estimate: Estimate, null_proportion: float) -> float:
    """Return the two-sided p-value of the score test that the Wilson interval inverts.

    It is under 0.05 exactly when the interval of `estimate` excludes `null_proportion`.
    """
    if estimate.value == null_proportion:
        return 1
    # A Wilson limit L satisfies (p - L)² = z² L(1 - L) / n, which gives the effective size n.
    limit = estimate.low if estimate.value > null_proportion else estimate.high
    effective_size = Z_95**2 * limit * (1 - limit) / (estimate.value - limit) ** 2
    standard_error = math.sqrt(null_proportion * (1 - null_proportion) / effective_size)
    return math.erfc(abs(estimate.value - null_proportion) / standard_error / math.sqrt(2))


def select_holm_rejections[K](p_values: Mapping[K, float], family_level: float) -> set[K]:
    """Return the keys of the hypotheses that Holm's step-down procedure rejects."""
    rejected_keys: set[K] = set()
    for key in sorted(p_values, key=p_values.__getitem__):
        if p_values[key] > family_level / (len(p_values) - len(rejected_keys)):
            break
        rejected_keys.add(key)
    return rejected_keys
