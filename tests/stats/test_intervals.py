"""The interval estimators, on outcomes that are clustered as the intensity test's are."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, bootstrap, ttest_1samp

from ttsgauge.stats.intervals import (
    estimate_clustered_difference,
    estimate_clustered_mean,
    estimate_clustered_proportion,
)


@pytest.mark.slow
@given(st.integers(1, 60), st.data(), st.integers(1, 5))
def test_duplicates_within_cluster_give_plain_wilson_interval(trial_count, data, copy_count):
    success_count = data.draw(st.integers(0, trial_count))
    outcomes = np.repeat(np.arange(trial_count) < success_count, copy_count).astype(float)
    estimate = estimate_clustered_proportion(
        outcomes, np.repeat(np.arange(trial_count), copy_count)
    )
    expected = binomtest(success_count, trial_count).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("true_mean", "concentration"), [(0.5, 1000), (0.8, 5), (0.95, 5)])
def test_proportion_interval_has_nominal_coverage(true_mean, concentration):
    rng, is_covered = np.random.default_rng(1), []
    for _ in range(1000):
        rates = rng.beta(true_mean * concentration, (1 - true_mean) * concentration, 30).repeat(4)
        outcomes = (rng.random(120) < rates).astype(float)
        estimate = estimate_clustered_proportion(outcomes, np.arange(30).repeat(4))
        is_covered.append(estimate.low <= true_mean <= estimate.high)
    assert 0.92 <= np.mean(is_covered) <= 0.99


def test_cluster_bootstrap_matches_scipy_on_cluster_means():
    means = np.random.default_rng(0).normal(size=40)
    estimate = estimate_clustered_mean(means.repeat(4), np.arange(40).repeat(4), seed=0)
    expected = bootstrap([means], np.mean, method="percentile", rng=0).confidence_interval
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=0.03)


def test_difference_interval_is_student_t_with_bonferroni_correction():
    values = np.random.default_rng(0).uniform(-1, 1, 4000)
    estimate = estimate_clustered_difference(values, np.arange(4000), np.ones(4000), 5)
    expected = ttest_1samp(values, 0).confidence_interval(0.99)
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=1e-4)


def test_difference_interval_has_width_without_variance():
    estimate = estimate_clustered_difference(np.zeros(30), np.arange(30), np.ones(30), 1)
    assert estimate.low < -0.04 < 0.04 < estimate.high


def test_difference_intervals_control_familywise_error_rate():
    rng, clusters = np.random.default_rng(0), np.repeat(np.arange(12), 9)

    def has_false_positive():
        outcomes = (rng.random((5, 12, 9)) < rng.beta(4, 2, (5, 12, 1))).astype(float)
        estimates = (
            estimate_clustered_difference(
                (second_outcomes - first_outcomes).ravel(), clusters, np.ones(108), 10
            )
            for first_outcomes, second_outcomes in combinations(outcomes, 2)
        )
        return any(estimate.low > 0 or estimate.high < 0 for estimate in estimates)

    assert np.mean([has_false_positive() for _ in range(300)]) <= 0.05
