"""The summary of a table of clips: pairwise accuracies, effect, span and pass rates."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ttsgauge.core.labels import ALL_EMOTIONS, MEDIUM, NEUTRAL, SINGLE_TIER, STRONG, TIERS, WEAK
from ttsgauge.intensity.array_table import ArrayTable, Table, join_rows
from ttsgauge.intensity.clips import OK, VAD_DISTANCE
from ttsgauge.intensity.clusters import assign_clusters, identify_rows
from ttsgauge.judges.arousal import ArousalJudge
from ttsgauge.judges.scales.scale import ScoreCalibration
from ttsgauge.stats.intervals import (
    Estimate,
    FloatArray,
    estimate_clustered_mean,
    estimate_clustered_proportion,
    estimate_student_mean,
)

PAIRS = {
    "weak_lt_medium": (WEAK, MEDIUM),
    "medium_lt_strong": (MEDIUM, STRONG),
    "weak_lt_strong": (WEAK, STRONG),
}
WIDEST_PAIR = "weak_lt_strong"
PAIRING_KEYS = ["emotion", "group_id"]
PAIR_AUDIO_COLUMNS = ["audio_id", "higher_audio_id"]
KEY_COLUMNS = ["system", "emotion", "judge", "metric"]
ESTIMATE_COLUMNS = list(Estimate._fields)

CalibrationLookup = Callable[[str, str, str], ScoreCalibration]  # by judge, language and emotion


def select_tested_clips[T: (pd.DataFrame, ArrayTable)](clips: T) -> T:
    """Drop extra knob points, which have no tier, and neutral speech, which has no intensity."""
    is_tested: NDArray[np.bool] = np.asarray((clips["tier"] != "") & (clips["emotion"] != NEUTRAL))
    return clips[is_tested]


def drop_neutral_clips[T: (pd.DataFrame, ArrayTable)](clips: T) -> T:
    """Drop one system's neutral speech, which is only a reference, unless it has no other."""
    is_neutral = clips["emotion"] == NEUTRAL
    return clips if is_neutral.all() else clips[~is_neutral]


def summarize_clips(
    clips: Table, judges: Sequence[str], get_calibration: CalibrationLookup, seed: int
) -> pd.DataFrame:
    """Return a row for each system, emotion, judge and metric. `seed` is for the bootstrap."""
    rows = []
    for system, system_clips in ArrayTable.from_table(clips).iter_groups("system"):
        tested_clips = select_tested_clips(system_clips)
        emotional_clips = system_clips[system_clips["emotion"] != NEUTRAL]
        has_extra_knobs = "knob" in clips and count_knobs(emotional_clips) > len(TIERS)
        for judge in judges:
            calibrated_clips = calibrate_scores(tested_clips, judge, get_calibration)
            # Clips that the judge cannot score must not inflate the pooled pass rate.
            pooled_clips = (
                calibrated_clips[calibrated_clips["scored"]]
                if calibrated_clips["scored"].any()
                else calibrated_clips
            )
            for emotion, emotion_clips in group_by_emotion(calibrated_clips, pooled_clips):
                for metric, estimate in _estimate_metrics(emotion_clips, seed):
                    rows.append((system, emotion, judge, metric, *estimate))
            if not has_extra_knobs:
                continue
            knob_points = calibrate_scores(emotional_clips, judge, get_calibration)
            for emotion, emotion_points in group_by_emotion(knob_points):
                pairs = _build_knob_pairs(emotion_points)
                if len(pairs) or emotion == ALL_EMOTIONS:
                    kendall_tau = _estimate_kendall_tau(pairs)
                    rows.append((system, emotion, judge, "rank_correlation", *kendall_tau))
    return build_summary_table(rows)


def summarize_distance(clips: Table, seed: int) -> pd.DataFrame:
    """Return the accuracies of the distance from neutral, with VAD_DISTANCE as the judge."""
    if VAD_DISTANCE not in clips:
        return build_summary_table([])
    calibration = ScoreCalibration(1, ArousalJudge.resolution)
    summary = summarize_clips(clips, [VAD_DISTANCE], lambda *_: calibration, seed)
    return summary[summary["metric"].isin(["accuracy", *PAIRS])]


def build_summary_table(rows: Sequence[Sequence[object]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=[*KEY_COLUMNS, *ESTIMATE_COLUMNS])


def group_by_emotion(
    clips: ArrayTable, pooled_clips: ArrayTable | None = None
) -> Iterator[tuple[str, ArrayTable]]:
    """Yield `pooled_clips` (by default, `clips`) and then each emotion's, clustered separately."""
    yield ALL_EMOTIONS, assign_clusters(clips if pooled_clips is None else pooled_clips)
    for emotion, emotion_clips in clips.iter_groups("emotion"):
        yield emotion, assign_clusters(emotion_clips)


def calibrate_scores[T: (pd.DataFrame, ArrayTable)](
    clips: T, judge: str, get_calibration: CalibrationLookup
) -> T:
    """Add the columns that interpret the scores of `judge`. A rejected clip's score is NaN.

    `strength` increases with intensity, and `tie_margin`, `step` and `channel_response` are in its
    units. `scaled` is 0 at real neutral and 1 at real emotion.
    """
    keys = list(zip(clips["language"], clips["emotion"], strict=True))
    calibrations = {key: get_calibration(judge, *key) for key in set(keys)}

    def build_column(get_value: Callable[[ScoreCalibration], float]) -> FloatArray:
        return np.array([get_value(calibrations[key]) for key in keys], dtype=float)

    scores = get_passing_scores(clips, judge)
    origins = build_column(lambda calibration: calibration.neutral)
    return clips.assign(
        strength=scores * build_column(lambda calibration: calibration.direction),
        scored=build_column(lambda calibration: calibration.is_scored).astype(bool),
        tie_margin=build_column(lambda calibration: calibration.tie_margin),
        step=build_column(lambda calibration: calibration.step),
        channel_response=build_column(lambda calibration: calibration.channel_response),
        scaled=(scores - origins) / build_column(lambda calibration: calibration.distance),
    )


def get_passing_scores(clips: Table, judge: str) -> FloatArray:
    """Return the scores of `judge`, with NaN for each rejected clip."""
    return np.where(clips["status"] == OK, np.asarray(clips[judge], float), np.nan)


def build_tier_pairs(clips: ArrayTable) -> ArrayTable:
    """Return each planned pair of tiers with its `kind`, as `_build_pairs` describes a pair.

    `clips` must have the columns of `assign_clusters` and `calibrate_scores`.
    """
    lower_indices, higher_indices, kinds = find_tier_pairs(clips)
    return _build_pairs(clips[lower_indices], clips[higher_indices]).assign(kind=kinds)


def find_tier_pairs(clips: ArrayTable) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[Any]]:
    """Return the lower clip's index, the higher clip's index and the key of PAIRS of each pair."""
    sentence_ids = identify_rows(clips, PAIRING_KEYS)
    if len(set(zip(sentence_ids, clips["tier"], strict=True))) < len(clips):
        raise ValueError(f"two clips have the same tier and {PAIRING_KEYS}")
    indices = join_rows(sentence_ids, sentence_ids)
    lower_tiers, higher_tiers = (clips["tier"][side] for side in indices)
    kind_indices, positions = np.nonzero(
        [(lower_tiers == lower) & (higher_tiers == higher) for lower, higher in PAIRS.values()]
    )
    lower_indices, higher_indices = (side[positions] for side in indices)
    order = np.argsort(lower_indices, kind="stable")
    kinds = np.array(list(PAIRS), dtype=object)[kind_indices]
    return lower_indices[order], higher_indices[order], kinds[order]


def count_knobs(clips: ArrayTable) -> int:
    """Return the number of distinct knob values, apart from NaN."""
    return len(set(clips["knob"][pd.notna(clips["knob"])]))


def compute_kind_weights(kinds: ArrayLike) -> FloatArray:
    """Return weights that sum to 1 within each kind of pair, however many pairs it has."""
    codes = pd.factorize(np.asarray(kinds))[0]
    return np.asarray(1 / np.bincount(codes)[codes], float)


def compute_outcomes(gains: ArrayLike, tie_margins: ArrayLike) -> FloatArray:
    """Return 1 for a positive gain, 0 for a negative one, 0.5 for a tie, and NaN for NaN."""
    is_tie = np.less(np.abs(gains), tie_margins) | np.equal(gains, 0)
    return np.where(np.isnan(gains), np.nan, np.where(is_tie, 0.5, np.greater(gains, 0)))


def orient_knobs(clips: ArrayTable) -> FloatArray:
    """Return `knob`, negated for each emotion whose knob decreases from weak to strong."""
    knobs = np.array(clips["knob"], float)
    known_clips = clips.select_columns("emotion", "tier", "knob").dropna(subset="knob")
    for emotion, emotion_clips in known_clips.iter_groups("emotion"):
        tier_knobs = (emotion_clips["knob"][emotion_clips["tier"] == tier] for tier in TIERS)
        means = [math.fsum(values) / len(values) for values in tier_knobs if len(values)]
        if means and means[-1] < means[0]:
            knobs[clips["emotion"] == emotion] *= -1
    return knobs


def _build_pairs(lower_clips: ArrayTable, higher_clips: ArrayTable) -> ArrayTable:
    """Return `lower_clips`, with PAIR_AUDIO_COLUMNS and the comparison with `higher_clips`.

    That is the `gain` in strength, the `span` in `scaled` and the `outcome`: NaN unless both pass.
    """
    gains = higher_clips["strength"] - lower_clips["strength"]
    return lower_clips.assign(
        higher_audio_id=higher_clips["audio_id"],
        gain=gains,
        span=higher_clips["scaled"] - lower_clips["scaled"],
        outcome=compute_outcomes(gains, lower_clips["tie_margin"]),
    )


def _estimate_metrics(clips: ArrayTable, seed: int) -> Iterator[tuple[str, Estimate]]:
    pairs = build_tier_pairs(clips)
    yield from _estimate_accuracies(pairs)
    yield from _estimate_effects(pairs)

    has_span = (pairs["kind"] == WIDEST_PAIR) & ~np.isnan(pairs["span"])
    yield "span", estimate_clustered_mean(pairs["span"][has_span], pairs["cluster"][has_span], seed)

    pass_indicators = (clips["status"] == OK).astype(float)
    tiers, clusters, audio_ids = clips["tier"], clips["cluster"], clips["audio_id"]
    for tier in (*TIERS, SINGLE_TIER):
        mask = tiers == tier
        if mask.any():
            pass_rate = estimate_clustered_proportion(
                pass_indicators[mask], clusters[mask], None, audio_ids[mask]
            )
            yield f"pass_rate_{tier}", pass_rate


def _estimate_accuracies(pairs: ArrayTable) -> Iterator[tuple[str, Estimate]]:
    """Yield the accuracy of each kind of pair, their mean, and the mean with gated pairs as 0."""
    kinds, clusters = pairs["kind"], pairs["cluster"]
    pair_ids = identify_rows(pairs, PAIR_AUDIO_COLUMNS)
    is_complete = ~np.isnan(pairs["outcome"])
    outcomes = np.where(is_complete, pairs["outcome"], 0)

    def estimate_subset(mask: NDArray[np.bool], is_weighted: bool) -> Estimate:
        weights = compute_kind_weights(kinds[mask]) if is_weighted else None
        return estimate_clustered_proportion(
            outcomes[mask], clusters[mask], weights, pair_ids[mask]
        )

    for kind in PAIRS:
        yield kind, estimate_subset(is_complete & (kinds == kind), is_weighted=False)
    yield "accuracy", estimate_subset(is_complete, is_weighted=True)
    yield "accuracy_with_gated", estimate_subset(pairs["scored"], is_weighted=True)


def _estimate_effects(pairs: ArrayTable) -> Iterator[tuple[str, Estimate]]:
    """Yield the weak-to-strong effect and the channel response in steps, and the mean ratio.

    An emotion with no complete weak and strong pair is measured on its other pairs.
    """
    gains, emotions, clusters = pairs["gain"], pairs["emotion"], pairs["cluster"]
    is_complete = ~np.isnan(gains)
    is_widest = is_complete & (pairs["kind"] == WIDEST_PAIR)
    is_used = is_widest | (is_complete & ~np.isin(emotions, pd.unique(emotions[is_widest])))
    steps, responses = pairs["step"], pairs["channel_response"]

    def estimate_quotient(values: FloatArray, units: FloatArray) -> Estimate:
        mask = is_used & (units > 0)
        return estimate_student_mean(values[mask] / units[mask], clusters[mask])

    yield "effect", estimate_quotient(gains, steps)
    yield "channel_response", estimate_quotient(responses, steps)._replace(low=np.nan, high=np.nan)
    yield "effect_ratio", estimate_quotient(gains, responses)


def _build_knob_pairs(clips: ArrayTable) -> ArrayTable:
    """Return the (weaker, stronger) knob pairs of each sentence with over three knob values."""
    columns = ["tier", "knob", "strength", "scaled", "tie_margin", "audio_id", "cluster"]
    points = clips.select_columns(*PAIRING_KEYS, *columns).dropna(subset="knob")
    points = points.assign(knob=orient_knobs(points), row=identify_rows(points, PAIRING_KEYS))
    first_indices = np.unique(identify_rows(points, ["row", "knob"]), return_index=True)[1]
    points = points[np.bincount(points["row"][first_indices])[points["row"]] > len(TIERS)]
    lower_indices, higher_indices = join_rows(points["row"], points["row"])
    is_ordered = points["knob"][lower_indices] < points["knob"][higher_indices]
    pairs = _build_pairs(points[lower_indices[is_ordered]], points[higher_indices[is_ordered]])
    return pairs.dropna(subset="outcome")


def _estimate_kendall_tau(pairs: ArrayTable) -> Estimate:
    """Map the proportion of concordant pairs from [0, 1] to [-1, 1]."""
    outcomes, clusters = pairs["outcome"], pairs["cluster"]
    pair_ids = identify_rows(pairs, PAIR_AUDIO_COLUMNS)
    value, low, high, pair_count, cluster_count = estimate_clustered_proportion(
        outcomes, clusters, None, pair_ids
    )
    return Estimate(2 * value - 1, 2 * low - 1, 2 * high - 1, pair_count, cluster_count)
