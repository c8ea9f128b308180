"""The mean offset of clips from baseline clips of the same voice, such as its neutral clips."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ttsgauge.intensity.array_table import ArrayTable, Table
from ttsgauge.intensity.clips import GROUP_COLUMNS
from ttsgauge.intensity.clusters import assign_clusters, identify_rows, merge_linked_groups
from ttsgauge.stats.intervals import Estimate, FloatArray

# Scores are comparable only on one emotion's ranker, and within one speaker's voice.
VOICE_COLUMNS = ["emotion", "language", "speaker"]
_INPUT_COLUMNS = ["system", "emotion", *GROUP_COLUMNS, "status", "sha256", "value"]


def estimate_offset(clips: Table, baseline_clips: Table) -> Estimate:
    """Estimate the mean of each clip's `value` minus its baseline, with a 95% t interval.

    A clip's baseline is the mean of the `baseline_clips` of its voice and sentence or, without any,
    of its voice. Clips whose voice has no baseline clip, and NaN values, are omitted. The variance
    is cluster-robust, and includes the sampling error of each voice's mean that is used.
    """
    rows = ArrayTable.concat(
        ArrayTable.from_table(table).select_columns(*_INPUT_COLUMNS)
        for table in (clips, baseline_clips)
    )
    has_value = pd.notna(rows["value"])
    is_baseline = (np.arange(len(rows)) >= len(clips))[has_value]
    if is_baseline.all() or not is_baseline.any():
        return Estimate()
    rows = assign_clusters(rows[has_value])
    values, voices = rows["value"], identify_rows(rows, VOICE_COLUMNS)
    sentences = identify_rows(rows, [*VOICE_COLUMNS, "sentence"])
    sentence_means = _compute_group_means(values, sentences, is_baseline)
    voice_means = _compute_group_means(values, voices, is_baseline)
    is_unmatched = np.isnan(sentence_means)
    is_used = ~is_baseline & ~np.isnan(voice_means)
    offsets = (values - np.where(is_unmatched, voice_means, sentence_means))[is_used]
    if not len(offsets):
        return Estimate()

    # Unmatched clips share their voice's mean, so its error does not average out over them.
    clusters = rows["cluster"]
    sample_sizes = _count_distinct(clusters, voices, is_baseline)
    shared_weights = _sum_groups(is_unmatched, voices) / _sum_groups(is_baseline, voices).clip(1)
    # One baseline clip gives no estimate of that error, so its voice forms one cluster.
    shares_one_clip = (sample_sizes == 1) & (shared_weights > 0)
    clusters = merge_linked_groups(clusters, np.where(shares_one_clip, -1 - voices, clusters))
    mean, cluster_count = float(offsets.mean()), len(np.unique(clusters[is_used]))
    if cluster_count < 2:
        return Estimate(mean, n=len(offsets), clusters=cluster_count)

    is_shared = is_baseline & (shared_weights > 0) & (sample_sizes > 1)
    weights, sizes = shared_weights[is_shared], sample_sizes[is_shared]
    residuals = np.zeros(len(rows))
    residuals[is_used] = (offsets - mean) * math.sqrt(cluster_count / (cluster_count - 1))
    residuals[is_shared] = (
        weights * (voice_means - values)[is_shared] * (sizes / (sizes - 1)) ** 0.5
    )
    standard_error = np.linalg.norm(np.bincount(clusters, residuals)) / len(offsets)
    # A neutral clip has a row for each emotion, and counts once in the degrees of freedom.
    speakers = identify_rows(rows, ["language", "speaker"])[is_shared]
    shared_degrees = len(set(zip(speakers, clusters[is_shared], strict=True))) - len(set(speakers))
    quantile = _compute_t_quantile(
        variances=(len(offsets), float(weights @ weights)),
        degrees=(cluster_count - 1, shared_degrees),
    )
    half_width = float(quantile * standard_error)
    return Estimate(mean, mean - half_width, mean + half_width, len(offsets), cluster_count)


def _sum_groups(values: NDArray[Any], groups: NDArray[np.int64]) -> FloatArray:
    """Return, for each row, the sum of `values` over its group."""
    return np.asarray(np.bincount(groups, values)[groups], float)


def _compute_group_means(
    values: FloatArray, groups: NDArray[np.int64], mask: NDArray[np.bool]
) -> FloatArray:
    """Return, for each row, the mean of its group's `values` in `mask`, or NaN without any."""
    counts = _sum_groups(mask, groups)
    return _sum_groups(values * mask, groups) / np.where(counts, counts, np.nan)


def _count_distinct(
    ids: NDArray[np.int64], groups: NDArray[np.int64], mask: NDArray[np.bool]
) -> NDArray[np.intp]:
    """Return, for each row, the number of its group's distinct `ids` in `mask`."""
    distinct_groups, _ = np.unique([groups[mask], ids[mask]], axis=1)
    return np.bincount(distinct_groups, minlength=groups.max() + 1)[groups]


def _compute_t_quantile(variances: tuple[float, float], degrees: tuple[int, int]) -> float:
    """Return Student's 97.5th percentile for a sum of two `variances`, by Satterthwaite's rule."""
    from scipy.special import stdtrit

    proportions = np.divide(variances, sum(variances))
    return float(stdtrit(1 / np.sum(proportions**2 / np.maximum(degrees, 1)), 0.975))
