"""The points of the main figure: each system's mean score at each level."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ttsgauge.core.labels import NEUTRAL, SINGLE_TIER, TIERS, WEAK
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.clusters import assign_clusters, identify_rows
from ttsgauge.intensity.neutral_end import (
    ANCHORED_UNIT,
    CORPUS_REFERENCE,
    OWN_REFERENCE,
    add_score_values,
    build_neutral_baseline,
    get_neutral_reference,
)
from ttsgauge.intensity.offsets import estimate_offset
from ttsgauge.intensity.statistics import CalibrationLookup
from ttsgauge.stats.incomplete_blocks import adjust_level_means, find_linked_levels
from ttsgauge.stats.intervals import Estimate, FloatArray, estimate_clustered_mean

# Positions among the tiers, for an axis without knob values.
_CENTER = 1.0
_TIER_POSITIONS = {tier: float(index) for index, tier in enumerate(TIERS)} | {SINGLE_TIER: _CENTER}
_MAX_LINEAR_OFFSET = 3  # from the center; larger offsets are compressed to below this plus 1
CURVE_COLUMNS = ["language", "emotion", "system"]
LEVEL_COLUMNS = ["tier", "knob", "position"]
CSV_COLUMNS = [*CURVE_COLUMNS, *LEVEL_COLUMNS, "unit", *Estimate._fields, "origin"]
# The origins of a curve without a neutral reference: its weak tier, or else its lowest point.
WEAK_ORIGIN, LOWEST_ORIGIN = "weak", "lowest"


def compute_curve_points(
    clips: pd.DataFrame, judge: str, get_calibration: CalibrationLookup, seed: int
) -> pd.DataFrame:
    """Compute a row for each level of each curve. `seed` is that of the bootstrap intervals.

    `origin` says what 0 is. A single point without a neutral reference has no origin or value.
    After CSV_COLUMNS come `is_wording`; `coverage`, the proportion of the curve's sentences that
    have a value at the level; and `segment`, which is equal for levels that share sentences.
    """
    arrays = ArrayTable.from_table(clips)
    neutral_clips = arrays[arrays["emotion"] == NEUTRAL]
    arrays = add_score_values(arrays[arrays["emotion"] != NEUTRAL], judge, get_calibration)
    rows = []
    for (language, emotion, system), curve_clips in iter_curve_clips(arrays):
        is_own = (neutral_clips["system"] == system) & (neutral_clips["language"] == language)
        origin, baseline_clips = _select_origin(
            curve_clips,
            build_neutral_baseline(neutral_clips[is_own], emotion, judge, get_calibration),
        )
        if origin != CORPUS_REFERENCE:
            baseline_speakers = set(baseline_clips["speaker"])
            has_baseline = [speaker in baseline_speakers for speaker in curve_clips["speaker"]]
            curve_clips = curve_clips.assign(
                value=np.where(has_baseline, curve_clips["value"], np.nan)
            )
        levels, means = [], []
        for _, level_clips in curve_clips.iter_groups("level", sort=True):
            levels.append([level_clips[name][0] for name in LEVEL_COLUMNS])
            if origin == CORPUS_REFERENCE:
                scored = level_clips.dropna(subset="value")
                means.append(estimate_clustered_mean(scored["value"], scored["cluster"], seed))
            else:
                means.append(estimate_offset(level_clips, baseline_clips))
        table = tabulate_levels(curve_clips, "value")
        is_relative = origin in (WEAK_ORIGIN, LOWEST_ORIGIN)
        means = adjust_level_means(
            table, means, next(iter(baseline_clips["level"]), None) if is_relative else None
        )
        unit = curve_clips["unit"][0]
        is_wording = "wording" in curve_clips and all(curve_clips["wording"])
        rows += [
            (language, emotion, system, *level, unit, *mean, origin, is_wording, coverage, segment)
            for level, mean, coverage, segment in zip(
                levels,
                means,
                (~np.isnan(table)).mean(axis=0),
                find_linked_levels(table),
                strict=True,
            )
        ]
    return pd.DataFrame(rows, columns=[*CSV_COLUMNS, "is_wording", "coverage", "segment"])


def iter_curve_clips(clips: ArrayTable) -> Iterator[tuple[tuple[str, ...], ArrayTable]]:
    """Yield the values of CURVE_COLUMNS and the clips of each curve, with clusters and levels."""
    clips = clips[clips["emotion"] != NEUTRAL]
    clips = clips.assign(curve=identify_rows(clips, CURVE_COLUMNS))
    for _, curve_clips in clips.iter_groups("curve"):
        key = tuple(curve_clips[name][0] for name in CURVE_COLUMNS)
        yield key, _assign_levels(assign_clusters(curve_clips))


def tabulate_levels(curve_clips: ArrayTable, column: str) -> FloatArray:
    """Return the means of `column`, with a row per cluster and a column per level."""
    rows, levels = identify_rows(curve_clips, ["cluster"]), curve_clips["level"]
    table = np.full((rows.max() + 1, levels.max() + 1), math.nan)
    cells = np.ravel_multi_index((rows, levels), table.shape)
    means = pd.Series(curve_clips[column], dtype=float).groupby(cells).mean()
    table.flat[means.index] = means.to_numpy()
    return table


def _assign_levels(curve_clips: ArrayTable) -> ArrayTable:
    """Add each clip's `position` among the tiers, and its `level`, an index in that order.

    `knob` is made empty for a tier whose clips differ in it.
    """
    is_extra = curve_clips["tier"] == ""
    knob_positions = {
        knob: _interpolate_position(knob, curve_clips)
        for knob in set(curve_clips["knob"][is_extra])
    }
    positions = [
        _TIER_POSITIONS[tier] if tier else knob_positions[knob]
        for tier, knob in zip(curve_clips["tier"], curve_clips["knob"], strict=True)
    ]
    knobs = np.array(curve_clips["knob"], float)
    for tier in set(curve_clips["tier"][~is_extra]):
        is_tier = curve_clips["tier"] == tier
        if len(np.unique(knobs[is_tier])) > 1:
            knobs[is_tier] = math.nan
    curve_clips = curve_clips.assign(knob=knobs, position=positions)
    return curve_clips.assign(level=identify_rows(curve_clips, ["position", "tier", "knob"]))


def _select_origin(curve_clips: ArrayTable, neutral_clips: ArrayTable) -> tuple[str, ArrayTable]:
    """Return the origin of a curve, and the clips that its points are offsets from."""
    scored_clips = curve_clips.dropna(subset="value")
    if not set(neutral_clips["speaker"]).isdisjoint(scored_clips["speaker"]):
        return OWN_REFERENCE, neutral_clips
    no_clips = scored_clips[:0]
    is_anchored = curve_clips["unit"][0] == ANCHORED_UNIT
    if is_anchored and get_neutral_reference(curve_clips) == CORPUS_REFERENCE:
        return CORPUS_REFERENCE, no_clips
    positions = scored_clips["position"]
    if len(set(positions)) == 1:
        return "", no_clips
    weak_clips = scored_clips[scored_clips["tier"] == WEAK]
    if len(weak_clips) or not scored_clips:
        return WEAK_ORIGIN, weak_clips
    return LOWEST_ORIGIN, scored_clips[positions == positions.min()]


def _interpolate_position(knob: float, clips: ArrayTable) -> float:
    """Interpolate the x position of `knob` between the tiers' knobs, or extrapolate beyond them."""
    tier_clips = clips[np.isin(clips["tier"], TIERS)].dropna(subset="knob")
    positions = {
        float(group["knob"].mean()): _TIER_POSITIONS[tier]
        for tier, group in tier_clips.iter_groups("tier", sort=True)
    }
    if len(positions) < 2:
        positions = {np.nanmin(clips["knob"]): 0.0, np.nanmax(clips["knob"]): len(TIERS) - 1.0}
    if len(positions) < 2:
        return _CENTER
    knobs = sorted(positions)
    right_index = int(np.clip(np.searchsorted(knobs, knob), 1, len(knobs) - 1))
    left_knob, right_knob = knobs[right_index - 1], knobs[right_index]
    position_step = positions[right_knob] - positions[left_knob]
    offset = (
        positions[left_knob]
        + (knob - left_knob) * position_step / (right_knob - left_knob)
        - _CENTER
    )
    if abs(offset) > _MAX_LINEAR_OFFSET:
        # This is monotonic and bounded, so an outlier keeps its rank and the tiers do not overlap.
        offset = math.copysign(_MAX_LINEAR_OFFSET + 1, offset) - _MAX_LINEAR_OFFSET / offset
    return _CENTER + offset
