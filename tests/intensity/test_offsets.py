"""Offsets from a voice's baseline clips, against hand calculations and simulated coverage."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ttsgauge.intensity.offsets import estimate_offset


def build_values(values, speaker="a", first_sentence=0, **columns):
    sentences = [str(first_sentence + index) for index in range(len(values))]
    labels = {"system": "s", "emotion": "sad", "language": "en", "status": "ok", "sha256": ""}
    return pd.DataFrame(
        labels | {"speaker": speaker, "sentence": sentences, "value": values} | columns
    )


def test_matched_sentences_give_paired_t_interval():
    values, baselines = [3.0, 9.5, 4.0, 20.0], [1.0, 7.0, 3.5, 16.0]
    estimate = estimate_offset(build_values(values), build_values(baselines))
    expected = stats.ttest_rel(values, baselines).confidence_interval()
    assert estimate == pytest.approx((2.25, *expected, 4, 4))


def test_other_sentences_give_two_sample_interval():
    values, baselines = [3.0, 5.0, 4.0, 8.0], [1.0, 3.0, 2.0, 6.0]
    estimate = estimate_offset(build_values(values), build_values(baselines, first_sentence=9))
    expected = stats.ttest_ind(values, baselines).confidence_interval()
    assert estimate == pytest.approx((2, *expected, 4, 4))


def test_baseline_is_of_same_speaker_and_then_of_same_sentence():
    clips = [build_values([11, 25, 30]), build_values([103], "b"), build_values([9999], "c")]
    baselines = [build_values([10, 20, math.nan]), build_values([100], "b")]
    estimate = estimate_offset(pd.concat(clips), pd.concat(baselines))
    assert (estimate.value, estimate.n) == ((1 + 5 + 15 + 3) / 4, 4)


@pytest.mark.parametrize("baselines", [build_values([0]), build_values([0] * 3, sha256="same")])
def test_one_baseline_recording_gives_no_interval(baselines):
    estimate = estimate_offset(build_values([1, 2, 3]), baselines)
    assert estimate == pytest.approx((2, math.nan, math.nan, 3, 1), nan_ok=True)


def test_is_empty_without_baseline():
    assert estimate_offset(build_values([1, 2]), build_values([])).n == 0


@pytest.mark.slow
@pytest.mark.parametrize(("baseline_count", "first_sentence"), [(3, 0), (4, 50), (16, 0)])
def test_interval_covers_true_offset(baseline_count, first_sentence):
    generator = np.random.default_rng(0)
    covered_count = 0
    for _ in range(100):
        baselines = build_values(generator.normal(5, 1, baseline_count), "a", first_sentence)
        estimate = estimate_offset(build_values(generator.normal(6, 1, 20)), baselines)
        covered_count += estimate.low <= 1 <= estimate.high
    assert covered_count >= 89
