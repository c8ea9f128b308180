"""The cost fit and the predicted gain from segmentation, on engines with known costs."""

import numpy as np
import pytest
from scipy.stats import theilslopes

from ttsgauge.latency.cost import CostFit, TextTiming, fit_cost
from ttsgauge.latency.summary import VendorCost

# The first clause of each has 10 characters: "Yes I can,".
TEXTS = {
    str(repeat_count): "Yes I can," + " and so on" * repeat_count + "."
    for repeat_count in (1, 3, 5, 7, 9)
}


def simulate_timings(first_chunk_cost, total_cost, first_chunk_fraction=1):
    """Return the timings of TEXTS. Each cost is (fixed ms, ms per character)."""
    return {
        text_id: TextTiming(
            text=text,
            first_chunk_ms=first_chunk_cost[0] + first_chunk_cost[1] * len(text),
            total_ms=total_cost[0] + total_cost[1] * len(text),
            first_chunk_fraction=first_chunk_fraction,
        )
        for text_id, text in TEXTS.items()
    }


def test_segmentation_reduces_latency_when_per_character_cost_dominates():
    fit = fit_cost(simulate_timings((20, 4), (20, 4)), simulate_timings((70, 0), (0, 0)))
    assert (fit.fixed_ms, fit.per_character_ms) == (20, 4)
    gain = fit.segmentation
    # The mean text has 61 characters. The first clause may include the space after its comma.
    assert (gain.first_chunk_ms, gain.measured_gain_ms) == (264, 194)
    assert gain.predicted_gain_ms == pytest.approx(4 * 51, abs=4)
    assert (gain.added_total_ms, gain.helps) == (20, True)


@pytest.mark.parametrize(
    (
        "first_chunk_cost",
        "total_cost",
        "first_chunk_fraction",
        "expected_gain_ms",
        "is_gain_useful",
    ),
    [
        pytest.param((970, 1.5), (970, 1.5), 1, 76, False, id="mostly fixed cost"),
        pytest.param((150, 0), (150, 40), 0.01, 0, False, id="streaming"),
        pytest.param((150, 1), (150, 40), 0.01, 51, True, id="streaming after encoding all text"),
        pytest.param((100, 2.5), (100, 5), 0.5, 5 * 20.5, True, id="one chunk per sentence"),
    ],
)
def test_predicts_gain_for_each_engine_type(
    first_chunk_cost, total_cost, first_chunk_fraction, expected_gain_ms, is_gain_useful
):
    timings = simulate_timings(first_chunk_cost, total_cost, first_chunk_fraction)
    gain = fit_cost(timings, {}).segmentation
    assert gain.predicted_gain_ms == pytest.approx(expected_gain_ms, abs=5)
    assert (gain.helps, gain.measured_gain_ms) == (is_gain_useful, None)


def test_fit_ignores_outlier_and_needs_three_lengths():
    timings = simulate_timings((20, 4), (20, 4)) | {"9": TextTiming(TEXTS["9"], 5000, 5000)}
    assert fit_cost(timings, {}).per_character_ms == 4
    assert fit_cost({text_id: timings[text_id] for text_id in ("1", "3")}, {}) is None


def test_single_clause_texts_are_stored_without_gain():
    timings = {str(length): TextTiming("a" * length, length, length) for length in (2, 4, 6)}
    cost = VendorCost(vendor="a", language="en", measured_with=None, fit=fit_cost(timings, {}))
    assert cost.fit == CostFit(fixed_ms=0, per_character_ms=1, segmentation=None)
    assert list(cost.to_dict().items())[2:] == [
        ("measured_with", None),
        ("fixed_ms", 0),
        ("per_character_ms", 1),
        ("texts_cut", 0),
    ]
    assert VendorCost.from_dict(cost.to_dict()) == cost


@pytest.mark.parametrize("seed", range(5))
def test_slope_equals_that_of_scipy(seed):
    generator = np.random.default_rng(seed)
    lengths = generator.integers(1, 9, size=12)
    times_ms = 40 * lengths + generator.exponential(30, size=12)
    timings = {
        str(index): TextTiming("a" * length, time_ms, time_ms, 1)
        for index, (length, time_ms) in enumerate(zip(lengths, times_ms, strict=True))
    }
    expected = theilslopes(times_ms, lengths).slope
    assert fit_cost(timings, {}).per_character_ms == pytest.approx(expected, rel=1e-12)
