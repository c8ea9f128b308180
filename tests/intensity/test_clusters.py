"""Identical audio is one cluster, so listing it twice adds no evidence."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.intensity import (
    ANCHORED,
    FALLING,
    RISING,
    append_duplicates,
    build_hashed_clips,
    compute_comparisons,
    compute_statistics,
    compute_system_results,
)
from ttsgauge.intensity.clusters import assign_clusters
from ttsgauge.intensity.report.curves import compute_curve_points

SCORES = st.sampled_from([11, 12, 13, None])


@pytest.mark.slow
@settings(max_examples=8)
@given(
    st.lists(st.tuples(SCORES, SCORES, SCORES), min_size=3, max_size=8),
    st.sampled_from(["speaker", "sentence"]),
)
def test_duplicates_change_no_accuracy_span_or_interval(triples, column):
    clips = build_hashed_clips([RISING, *triples])
    expected = compute_statistics(clips).summary.drop(columns="n")
    actual = compute_statistics(append_duplicates(clips, column)).summary.drop(columns="n")
    # Gated audio under another sentence counts as a separate failure.
    is_compared = (column == "speaker") | ~expected["metric"].str.contains("pass_rate|gated")
    pd.testing.assert_frame_equal(actual[is_compared], expected[is_compared])


def test_duplicates_do_not_narrow_interval_without_between_cluster_variance():
    clips = build_hashed_clips([(11, 13, 12)] * 12)
    expected, actual = (
        compute_statistics(table).get_estimate("s", "all", "ra", "accuracy")
        for table in (clips, append_duplicates(clips, "speaker"))
    )
    assert actual[:3] == pytest.approx(expected[:3])


def test_duplicates_do_not_count_toward_minimum_clusters():
    results = compute_system_results(append_duplicates(build_hashed_clips([RISING] * 6), "speaker"))
    assert results.get_verdict("s") == (
        "insufficient data",
        "identical audio: its 12 sentence groups count as 6; "
        "a verdict needs 10 sentences with a pair, counted per speaker, and has 6",
    )


def test_merges_clusters_only_within_system_and_emotion():
    angry_clips, sad_clips = (build_hashed_clips([RISING] * 4, name) for name in ("angry", "sad"))
    # These link three sentences transitively.
    angry_clips.loc[[0, 3], "sha256"], angry_clips.loc[[5, 6], "sha256"] = "x", "y"
    statistics = compute_statistics(angry_clips, sad_clips)
    cluster_counts = [
        statistics.get_estimate("s", emotion, "ra", "accuracy").clusters
        for emotion in ("angry", "sad", "all")
    ]
    assert cluster_counts == [2, 4, 2]
    other_system = sad_clips.assign(system="t", sha256=sad_clips["sha256"].to_numpy()[::-1])
    assert assign_clusters(pd.concat([sad_clips, other_system]))["cluster"].nunique() == 4


def test_identical_gated_audio_does_not_merge_sentences():
    clips = build_hashed_clips([(11, 12, None)] * 12)
    clips.loc[clips["status"] == "gated", "sha256"] = "beep"
    assert compute_statistics(clips).get_estimate("s", "all", "ra", "accuracy").clusters == 12


def test_comparison_merges_duplicates_of_either_system():
    duplicated_clips = append_duplicates(
        build_hashed_clips([RISING] * 6 + [FALLING] * 5), "speaker"
    )
    reversed_scores = duplicated_clips["ra"].to_numpy()[::-1]
    distinct_clips = duplicated_clips.assign(
        sha256=duplicated_clips.index.astype(str), ra=reversed_scores
    )
    rows = compute_comparisons(a=distinct_clips, b=duplicated_clips, c=distinct_clips)
    assert [rows[pair].clusters for pair in ("ab", "bc", "ac")] == [11, 11, 22]


@pytest.mark.parametrize(
    "summarize",
    [
        lambda clips: compute_curve_points(clips, "ra", lambda *_: ANCHORED, seed=0),
        lambda clips: compute_statistics(clips).summary.query("metric == 'rank_correlation'"),
    ],
    ids=["curve", "rank correlation"],
)
def test_duplicates_change_no_derived_statistic(summarize):
    clips = build_hashed_clips([RISING, FALLING, RISING, (11, 12, 19)])
    clips = clips.assign(knob=[1.0, 2.0, 3.0] * 4)
    extra_points = clips[clips["tier"] == "strong"].assign(tier="", knob=4.0, sha256=list("wxyz"))
    clips = pd.concat([clips, extra_points], ignore_index=True)
    expected = summarize(clips).drop(columns="n")
    actual = summarize(append_duplicates(clips, "speaker")).drop(columns="n")
    assert set(expected["clusters"]) == {4}
    pd.testing.assert_frame_equal(actual, expected)
