"""Level means that are adjusted for missing clusters."""

import math

import numpy as np
import pytest

from ttsgauge.stats.incomplete_blocks import adjust_level_means, find_linked_levels
from ttsgauge.stats.intervals import estimate_student_mean

NAN = math.nan


def estimate_plain_means(values):
    observed_columns = (column[~np.isnan(column)] for column in values.T)
    return [estimate_student_mean(column, np.arange(len(column))) for column in observed_columns]


def adjust_table(rows, reference_index=None):
    values = np.array(rows, float)
    return adjust_level_means(values, estimate_plain_means(values), reference_index)


def test_complete_table_keeps_its_estimates():
    values = np.random.default_rng(0).normal(size=(5, 4))
    assert adjust_table(values) == estimate_plain_means(values)


def test_two_levels_differ_by_their_mean_paired_difference():
    first, second = adjust_table([[0, NAN], [10, 11], [20, 23]])
    assert (first.value, second.value) == pytest.approx((10, 12))
    assert (first.n, second.n) == (3, 2)


def test_reference_level_keeps_its_estimate():
    first, second = adjust_table([[0, NAN], [10, 11], [20, 23]], reference_index=1)
    assert (first.value, second.value) == pytest.approx((15, 17))


@pytest.mark.parametrize("seed", range(5))
def test_differences_equal_those_of_a_regression_on_indicators(seed):
    generator = np.random.default_rng(seed)
    values = generator.normal(size=(8, 4)) + 10 * generator.normal(size=(8, 1))
    values[1:][generator.random((7, 4)) < 0.4] = NAN
    rows, columns = np.nonzero(~np.isnan(values))
    design = np.hstack([np.eye(4)[columns], np.eye(8)[rows]])
    effects = np.linalg.lstsq(design, values[rows, columns])[0][:4]
    means = [estimate.value for estimate in adjust_table(values)]
    assert np.diff(means) == pytest.approx(np.diff(effects))


def test_levels_are_linked_through_other_levels():
    rows = [[1, 2, NAN, NAN, NAN], [NAN, 12, 14, NAN, NAN], [NAN, NAN, NAN, 7, NAN]]
    assert find_linked_levels(np.array(rows)).tolist() == [0, 0, 0, 3, 4]
    means = [estimate.value for estimate in adjust_table(rows)]
    assert means == pytest.approx([6, 7, 9, 7, NAN], nan_ok=True)


def test_link_of_one_cluster_gives_no_interval():
    first, second = adjust_table([[1, NAN], [2, NAN], [3, 5], [NAN, 9]])
    assert first.low < first.value
    assert math.isnan(second.low)


@pytest.mark.slow
@pytest.mark.parametrize("cluster_deviation", [0, 1])
def test_interval_covers_mean_of_level_that_most_clusters_lack(cluster_deviation):
    generator, hit_count, trial_count = np.random.default_rng(0), 0, 400
    for _ in range(trial_count):
        values = generator.normal(size=(30, 2)) + cluster_deviation * generator.normal(size=(30, 1))
        values[10:, 1] = NAN
        _, estimate = adjust_table(values)
        hit_count += estimate.low <= 0 <= estimate.high
    assert 0.93 <= hit_count / trial_count < 1
