"""Paired differences against SciPy and known answers, and their error rates in simulation."""

import numpy as np
import pytest
from scipy import stats

from tests.support.timing_simulation import SCENARIOS, Noise, measure_rates
from ttsgauge.stats.paired import (
    Pairs,
    align_repeats,
    estimate_mean_difference,
    estimate_typical_difference,
)
from ttsgauge.stats.paired_tail import (
    bootstrap_percentile_difference,
    compute_sign_p_value,
    count_changed_repeats,
)


def create_pairs(a, b, text_count=None):
    indices = np.arange(len(a))
    repeats, clusters = np.divmod(indices, text_count or len(a))
    return Pairs(np.asarray(a, float), np.asarray(b, float), clusters, repeats, np.ones(len(a)))


def test_trimmed_mean_has_tukey_mclaughlin_interval():
    differences = np.random.default_rng(0).standard_t(3, 32)
    estimate = estimate_typical_difference(create_pairs(np.zeros(32), differences), 4, True)
    winsorized = stats.mstats.winsorize(differences, (0.25, 0.25))
    standard_error = winsorized.std(ddof=1) / (0.5 * 32**0.5)
    assert estimate.value == pytest.approx(stats.trim_mean(differences, 0.25))
    assert estimate.sampling_margin == pytest.approx(stats.t.isf(0.025 / 4, 15) * standard_error)


@pytest.mark.parametrize(("count_a", "count_b"), [(1, 1), (3, 3), (1, 4), (5, 3), (2, 7)])
def test_aligned_repeats_weight_each_observation_equally(count_a, count_b):
    indices_a, indices_b, repeats, weights = np.array(align_repeats(count_a, count_b)).T
    for indices, count in ((indices_a, count_a), (indices_b, count_b)):
        expected = [max(count_a, count_b) / count] * count
        assert np.bincount(indices.astype(int), weights) == pytest.approx(expected)
    assert len(set(repeats)) == min(count_a, count_b)


@pytest.mark.parametrize("text_count", [1, 3, 10, 30])
@pytest.mark.parametrize("shift", [0, 10])
def test_stall_neither_hides_nor_makes_a_shift(text_count, shift):
    a, b = np.random.default_rng(1).normal(100, 0.5, (2, 30))
    b[7] += 5000
    for sign, pairs in ((1, (a, b + shift)), (-1, (b + shift, a))):
        estimate = estimate_typical_difference(create_pairs(*pairs, text_count), 8, True)
        assert abs(estimate.value - sign * shift) < estimate.margin < 3


def test_proportional_change_is_found_across_short_and_long_texts():
    a = np.tile([80, 100, 150, 200, 300, 500, 900, 1500, 2500, 4000], 3)
    b = 1.2 * a * np.random.default_rng(2).lognormal(0, 0.01, 30)
    estimate = estimate_typical_difference(create_pairs(a, b, 10), 8, True)
    assert estimate.value == pytest.approx(0.2 * np.median(a), rel=0.1)
    assert estimate.margin < estimate.value / 4
    assert estimate_typical_difference(create_pairs(b, a, 10), 8, True).value == pytest.approx(
        -estimate.value
    )


def test_interval_covers_a_difference_many_times_the_baseline():
    generator = np.random.default_rng(4)
    covered_count = 0
    for _ in range(100):
        a, b = np.array([[20], [820]]) * generator.lognormal(0, [[0.01], [0.1]], (2, 30))
        estimate = estimate_typical_difference(create_pairs(a, b), 1, True)
        covered_count += abs(estimate.value - 800) <= estimate.sampling_margin
    assert covered_count >= 90


def test_repeats_do_not_narrow_the_variation_between_texts():
    effects = np.array([-20, -5, 10, 15, 30, 40])
    few, many = (
        estimate_mean_difference(create_pairs(np.zeros(6 * n), np.tile(effects, n), 6), 0, 1)
        for n in (1, 50)
    )
    assert many.margin == pytest.approx(few.margin)
    assert few.margin == pytest.approx(stats.t.isf(0.025, 5) * stats.sem(effects))


def test_drift_margin_does_not_shrink_with_more_requests():
    margins = []
    for count in (30, 3000):
        rounds = np.repeat([0, 6, -6], count // 3)
        pairs = create_pairs(np.zeros(count), rounds, 10)
        margins.append(estimate_typical_difference(pairs, 1, True).margin)
    assert min(margins) > 10
    # Between interleaved vendors, it shrinks with the root of the count.
    assert estimate_typical_difference(pairs, 1, False).margin == pytest.approx(margins[1] / 10)


def test_percentile_interval_agrees_with_scipy():
    a, b = np.random.default_rng(3).lognormal(0, 0.5, (2, 200))
    expected = stats.bootstrap(
        (a, b),
        lambda a, b, axis: np.percentile(b, 90, axis) - np.percentile(a, 90, axis),
        n_resamples=2000,
        paired=True,
        method="percentile",
        rng=0,
    ).confidence_interval
    interval = bootstrap_percentile_difference(create_pairs(a, b), 90, 1)
    assert interval == pytest.approx(tuple(expected), abs=0.05)


def test_percentile_interval_is_paired():
    a = np.tile(np.geomspace(100, 4000, 10), 3)
    assert bootstrap_percentile_difference(create_pairs(a, a + 7, 10), 90, 8) == pytest.approx(
        (7, 7)
    )


def test_sign_test_counts_observations_that_fail_together_once():
    clusters, repeats = np.repeat([0, 1], 6), np.tile(np.repeat([0, 1], 3), 2)
    pairs = Pairs(np.ones(12), np.repeat([0.0, 1, 0, 3], 3), clusters, repeats, np.ones(12))
    assert count_changed_repeats(pairs, 0, 0) == (1, 2)
    assert count_changed_repeats(pairs, -1, 1) == (1, 0)
    expected = stats.binomtest(9, 11, alternative="greater").pvalue
    assert compute_sign_p_value(9, 2) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise", "design", "delay_ms"),
    [
        (SCENARIOS["all together"], (10, 3), 50),
        (SCENARIOS["all together"], (30, 1), 500),
        (Noise(jitter=2, stall_probability=0.05), (3, 10), 200),
    ],
)
def test_simulated_error_rates(noise, design, delay_ms):
    flagged_rate, found_rate = measure_rates(noise, design, delay_ms, trial_count=60)
    assert flagged_rate <= 0.05
    assert found_rate >= 0.9
