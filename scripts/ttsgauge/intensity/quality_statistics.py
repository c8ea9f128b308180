"""The rows of the summary for the quality measures: each tier's mean, and strong minus weak."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ttsgauge.core.labels import SINGLE_TIER, TIERS
from ttsgauge.intensity.array_table import ArrayTable, Table
from ttsgauge.intensity.statistics import (
    WIDEST_PAIR,
    build_summary_table,
    find_tier_pairs,
    group_by_emotion,
    select_tested_clips,
)
from ttsgauge.quality.measures import MEASURES, MOS
from ttsgauge.stats.intervals import Estimate, estimate_known_mean

DIFFERENCE_METRIC = "strong_minus_weak"


def get_mean_metric(tier: str) -> str:
    return f"mean_{tier}"


def summarize_quality(clips: Table) -> pd.DataFrame:
    """Return rows whose `judge` is a measure, or none if `clips` have no quality columns.

    Rejected clips count too: a mean of the passing ones would hide the damage that rejects them.
    """
    if MOS not in clips:
        return build_summary_table([])
    tested_clips = select_tested_clips(ArrayTable.from_table(clips))
    rows = [
        (system, emotion, measure, metric, *estimate)
        for system, system_clips in tested_clips.iter_groups("system")
        for emotion, emotion_clips in group_by_emotion(system_clips)
        for measure, metric, estimate in _estimate_metrics(emotion_clips)
    ]
    return build_summary_table(rows)


def estimate_measure_mean(clips: Table, measure: str) -> Estimate:
    """Estimate the mean over the `clips` that have a value. They need a `cluster` column."""
    values, clusters = np.asarray(clips[measure], float), np.asarray(clips["cluster"])
    return clip_to_bounds(estimate_known_mean(values, clusters), measure)


def clip_to_bounds(estimate: Estimate, measure: str) -> Estimate:
    """Limit the interval of a mean to the values that `measure` can have."""
    low, high = np.clip([estimate.low, estimate.high], *MEASURES[measure].bounds).tolist()
    return estimate._replace(low=low, high=high)


def _estimate_metrics(clips: ArrayTable) -> Iterator[tuple[str, str, Estimate]]:
    clips_by_tier = {tier: clips[clips["tier"] == tier] for tier in (*TIERS, SINGLE_TIER)}
    *indices, kinds = find_tier_pairs(clips)
    weak_clips, strong_clips = (clips[side[kinds == WIDEST_PAIR]] for side in indices)
    for measure in MEASURES:
        for tier, tier_clips in clips_by_tier.items():
            if len(tier_clips):
                yield measure, get_mean_metric(tier), estimate_measure_mean(tier_clips, measure)
        if len(weak_clips):
            differences = np.asarray(strong_clips[measure] - weak_clips[measure], float)
            yield (
                measure,
                DIFFERENCE_METRIC,
                estimate_known_mean(differences, weak_clips["cluster"]),
            )
