import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kendalltau

from tests.support.intensity import RISING, build_clips, compute_statistics
from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.statistics import summarize_distance
from ttsgauge.judges.scales.scale import Anchor, EmotionScale, Scale, ScoreCalibration


def build_metric_getter(*tables, **options):
    """Return a function from a metric's name to its estimate over all emotions."""
    return partial(compute_statistics(*tables, **options).get_estimate, "s", "all", "ra")


def test_matches_precomputed_metrics():
    triples = [(11, 12, 13), (14, 12, 19), (11, 11.05, None), (None, 15, 14)]
    get_metric = build_metric_getter(build_clips(triples))
    assert (get_metric("weak_lt_medium").value, get_metric("weak_lt_medium").n) == (0.5, 3)
    assert get_metric("medium_lt_strong").value == pytest.approx(2 / 3)
    assert (get_metric("weak_lt_strong").value, get_metric("weak_lt_strong").n) == (1, 2)
    assert get_metric("accuracy").value == pytest.approx((0.5 + 2 / 3 + 1) / 3)
    assert (get_metric("accuracy").n, get_metric("accuracy").clusters) == (8, 4)
    assert get_metric("span").value == pytest.approx((0.2 + 0.5) / 2)
    assert [get_metric(f"pass_rate_{tier}").value for tier in TIERS] == [0.75, 1, 0.75]


def test_unmeasurable_metrics_are_nan():
    get_metric = build_metric_getter(
        build_clips([(1, 2)] * 3), calibration=ScoreCalibration(1, 0.01)
    )
    assert get_metric("weak_lt_medium").value == get_metric("accuracy").value == 1
    for name in ("medium_lt_strong", "weak_lt_strong", "span"):
        assert math.isnan(get_metric(name).value)


def test_lower_score_is_stronger_with_negative_anchor_distance():
    anchors = EmotionScale(Anchor(0.5, 0.05, 0.44, 0.56, 100), Anchor(0.3, 0.05, 0.24, 0.36, 100))
    scale = Scale("arousal", "en", {}, {"language": "en"}, emotions={"sad": anchors})
    clips = build_clips([(0.45, 0.4, 0.35)], "sad")
    get_metric = build_metric_getter(clips, calibration=scale.get_calibration("sad"))
    assert get_metric("accuracy").value == 1
    assert get_metric("span").value == pytest.approx(0.5)


def test_pairs_within_speaker_and_clusters_across_emotions():
    accuracy = build_metric_getter(
        build_clips([RISING], "angry", "low voice"),
        build_clips([RISING], "happy", "low voice"),
        build_clips([(1, 2, 3)], "angry", "high voice"),
    )("accuracy")
    assert (accuracy.value, accuracy.n, accuracy.clusters) == (1, 9, 2)


def test_accuracy_with_gated_counts_gated_pairs_as_incorrect():
    get_metric = build_metric_getter(build_clips([RISING, RISING, (11, 12, None), (None,) * 3]))
    assert (get_metric("accuracy").value, get_metric("accuracy").n) == (1, 7)
    strict_accuracy = get_metric("accuracy_with_gated")
    assert (strict_accuracy.value, strict_accuracy.n) == (pytest.approx(7 / 12), 12)


@pytest.mark.slow
@given(st.permutations(range(6)), st.sampled_from([1, -1]))
def test_rank_correlation_equals_kendall_tau_for_either_knob_direction(scores, sign):
    tiers = ["", "weak", "medium", "", "strong", ""]
    clips = build_clips([(0,)] * 6).assign(sentence="s", tier=tiers, ra=scores, knob=np.arange(6.0))
    get_metric = build_metric_getter(clips, clips.assign(emotion="sad", knob=sign * clips["knob"]))
    assert get_metric("rank_correlation").value == pytest.approx(kendalltau(range(6), scores)[0])
    assert get_metric("rank_correlation").n == 30


def test_omits_rank_correlation_for_three_knob_values():
    angry_clips = build_clips([RISING]).assign(knob=[1, 2, 3])
    sad_clips = build_clips([RISING], "sad").assign(knob=[4, 5, 6])
    assert not build_metric_getter(angry_clips, sad_clips)("rank_correlation").n


def test_summarizes_only_accuracies_of_distance_from_neutral():
    clips = build_clips([RISING, RISING]).assign(vad_distance=[0.1, 0.3, 0.2, 0.1, 0.2, 0.3])
    summary = summarize_distance(clips, 0).query("emotion == 'all'")
    assert dict(zip(summary["metric"], summary["value"], strict=True)) == pytest.approx(
        {"weak_lt_medium": 1, "medium_lt_strong": 0.5, "weak_lt_strong": 1, "accuracy": 2.5 / 3}
    )


def generate_triples(scores):
    optional_scores = st.one_of(st.none(), scores)
    triples = st.tuples(optional_scores, optional_scores, optional_scores)
    return st.lists(triples, min_size=1, max_size=8)


@pytest.mark.slow
@given(generate_triples(st.floats(0, 30)), st.randoms())
def test_ignores_row_order_and_complements_accuracy_for_reversed_tiers(triples, random):
    clips = build_clips(triples)
    shuffled_clips = clips.iloc[random.sample(range(len(clips)), len(clips))]
    statistics = compute_statistics(clips)
    shuffled_summary = compute_statistics(shuffled_clips).summary
    pd.testing.assert_frame_equal(statistics.summary, shuffled_summary, atol=1e-9)
    accuracy = statistics.get_estimate("s", "all", "ra", "accuracy")
    if accuracy.n:
        assert 0 <= accuracy.low <= accuracy.value <= accuracy.high <= 1
        reversed_clips = build_clips([triple[::-1] for triple in triples])
        reversed_accuracy = build_metric_getter(reversed_clips)("accuracy")
        assert (reversed_accuracy.value, reversed_accuracy.low) == pytest.approx(
            (1 - accuracy.value, 1 - accuracy.high)
        )


@pytest.mark.slow
@settings(max_examples=25)
@given(generate_triples(st.integers(10, 14)))
def test_accuracies_and_span_match_direct_count(triples):
    get_metric = build_metric_getter(build_clips(triples))
    for lower_index, higher_index in ((0, 1), (1, 2), (0, 2)):
        steps = [
            row[higher_index] - row[lower_index]
            for row in triples
            if None not in (row[lower_index], row[higher_index])
        ]
        expected = np.mean((np.sign(steps) + 1) / 2) if steps else math.nan
        accuracy = get_metric(f"{TIERS[lower_index]}_lt_{TIERS[higher_index]}")
        assert (accuracy.value, accuracy.n) == pytest.approx((expected, len(steps)), nan_ok=True)
    expected_span = np.mean(steps) / 10 if steps else math.nan
    assert get_metric("span").value == pytest.approx(expected_span, nan_ok=True)
