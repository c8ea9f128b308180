import numpy as np
import pytest
from scipy.stats import chisquare, ttest_1samp

from ttsgauge.stats.intervals import estimate_clustered_proportion, estimate_student_mean
from ttsgauge.stats.significance import compute_proportion_p_value, select_holm_rejections


@pytest.mark.parametrize("success_count", [0, 4, 10, 15, 20])
def test_p_value_of_independent_outcomes_is_that_of_pearsons_test(success_count):
    outcomes = (np.arange(20) < success_count).astype(float)
    estimate = estimate_clustered_proportion(outcomes, np.arange(20))
    expected = chisquare([success_count, 20 - success_count]).pvalue
    assert compute_proportion_p_value(estimate, 0.5) == pytest.approx(expected)


def test_p_value_is_under_five_percent_exactly_when_clustered_interval_excludes_null():
    generator = np.random.default_rng(0)
    for proportion in generator.uniform(0.2, 0.8, 200):
        outcomes = (generator.random(60) < proportion).astype(float)
        estimate = estimate_clustered_proportion(outcomes, generator.integers(15, size=60))
        is_excluded = not estimate.low <= 0.5 <= estimate.high
        assert (compute_proportion_p_value(estimate, 0.5) < 0.05) == is_excluded


def test_holm_steps_down_and_stops_at_first_retained_hypothesis():
    p_values = {"a": 0.04, "b": 0.012, "c": 0.03, "d": 0.016}
    assert select_holm_rejections(p_values, 0.05) == {"b", "d"}
    assert select_holm_rejections({}, 0.05) == set()


def test_student_interval_of_singleton_clusters_is_that_of_t_test():
    values = np.random.default_rng(0).normal(size=12)
    estimate = estimate_student_mean(values, np.arange(12), confidence=0.99)
    expected = ttest_1samp(values, 0).confidence_interval(0.99)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected))
