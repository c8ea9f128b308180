"""Which requests enter the percentiles, and which percentiles have too few samples."""

from tests.latency.factories import create_failed_request, create_successful_request
from ttsgauge.latency.statistics import summarize_groups
from ttsgauge.stats.percentiles import compute_min_sample_count, summarize_percentiles


def test_percentiles_with_too_few_samples_are_flagged():
    assert summarize_percentiles([None, *range(41)]) == (
        {"n": 41, "p50": 20, "p90": 36, "p95": 38, "p99": 39.6, "too_few": ["p95", "p99"]}
    )
    assert summarize_percentiles([None])["p50"] is None
    for percentile in (50, 90, 95, 99):
        sample_count = compute_min_sample_count(percentile)
        # The probability that no sample exceeds the percentile.
        assert (percentile / 100) ** sample_count <= 0.05 < (percentile / 100) ** (sample_count - 1)


def test_failed_rejected_and_reconnected_requests_are_excluded_from_percentiles():
    records = [
        create_successful_request("a", "short", 100, connect_ms=30),
        create_successful_request("a", "long", 900, connect_ms=50),
        create_successful_request("b", "short", 200),
        create_successful_request("b", "long", 5, rejection_reason="CER 0.90 is over 0.15"),
        create_failed_request("b", "long", "HTTP 429"),
        create_failed_request("b", "long", "HTTP 429"),
        create_successful_request("a", "short", 90, condition="reused"),
        create_successful_request("a", "long", 1, condition="reused", connect_ms=40),
    ]
    group_a, group_b, reused_group = groups = summarize_groups(records)
    assert [group.measures["first_chunk_ms"]["p50"] for group in groups] == [500, 200, 90]
    assert group_a.first_audible_ms_on_shared_texts["p50"] == 100
    assert group_b.first_audible_ms_on_shared_texts["p50"] == 200
    assert group_a.measures["wait_ms"]["p50"] == 540
    assert (group_b.success_rate, group_b.gated, group_b.n) == (0.5, 1, 1)
    assert group_b.errors == {"HTTP 429": 2}
    assert group_b.measures_with_gated["first_chunk_ms"]["p50"] == 102.5
    assert reused_group.reconnected == 1
