"""The neutral end of a knob: how far its weak tier scores from the system's neutral reference."""

import math
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from ttsgauge.core.labels import ALL_EMOTIONS, NEUTRAL, WEAK
from ttsgauge.intensity.array_table import ArrayTable, Table
from ttsgauge.intensity.clips import OK, get_ranker_column
from ttsgauge.intensity.clusters import assign_clusters, find_first_rows, identify_rows
from ttsgauge.intensity.offsets import VOICE_COLUMNS, estimate_offset
from ttsgauge.intensity.statistics import (
    CalibrationLookup,
    build_summary_table,
    get_passing_scores,
    select_tested_clips,
)
from ttsgauge.judges.scales.scale import ScoreCalibration
from ttsgauge.stats.intervals import Estimate, estimate_clustered_mean

# The column of eit_clips.csv with a system's reference: OWN_REFERENCE, CORPUS_REFERENCE or "".
REFERENCE_COLUMN = "neutral_reference"
OWN_REFERENCE, CORPUS_REFERENCE = "own", "corpus"
# In order of preference: the anchor distance, a real speaker's step, and the judge's own unit.
UNITS = ANCHORED_UNIT, STEP_UNIT, RAW_UNIT = "anchored", "step", "raw"
# In anchored units or steps. However much neutral clips vary, a larger gap is not neutral.
MAX_NEUTRAL_GAP = 0.5
_MIN_DEGREES_OF_FREEDOM = 3  # for the standard deviation of a system's neutral clips
_Z_90 = 1.2815515655446004  # the 90th percentile of the standard normal distribution


def assign_neutral_references(
    clips: pd.DataFrame, corpus_imitators: Collection[str] = ()
) -> pd.DataFrame:
    """Add REFERENCE_COLUMN. `corpus_imitators` are the systems that imitate a corpus's speaker."""
    voices = list(zip(clips["system"], clips["language"], clips["speaker"], strict=True))
    is_neutral = clips["emotion"] == NEUTRAL
    neutral_voices = set(compress(voices, is_neutral & (clips["status"] == OK)))
    matched_voices = neutral_voices.intersection(compress(voices, ~is_neutral))
    references = dict.fromkeys(corpus_imitators, CORPUS_REFERENCE)
    references |= {system: OWN_REFERENCE for system, _, _ in matched_voices}
    return clips.assign(
        **{REFERENCE_COLUMN: [references.get(name, "") for name in clips["system"]]}
    )


def get_neutral_reference(system_clips: Table) -> str:
    """Return the reference of one system's clips, or "" if it has none."""
    return str(next(iter(system_clips.get(REFERENCE_COLUMN, [""]))))


def select_unit(calibration: ScoreCalibration) -> tuple[str, float]:
    """Return the name of the first of UNITS that `calibration` has, and its size as a score."""
    if not math.isnan(calibration.distance):
        return ANCHORED_UNIT, calibration.distance
    if not math.isnan(calibration.step):
        return STEP_UNIT, calibration.step * calibration.direction
    return RAW_UNIT, 1


def add_score_values(
    clips: ArrayTable, judge: str, get_calibration: CalibrationLookup
) -> ArrayTable:
    """Add `unit`, and `value`: the score in that unit, or NaN for a rejected clip.

    Anchored units are 0 at real neutral and 1 at real emotion. The others have an arbitrary zero.
    """
    keys = list(zip(clips["language"], clips["emotion"], strict=True))
    calibrations = {key: get_calibration(judge, *key) for key in set(keys)}
    units = [select_unit(calibrations[key]) for key in keys]
    origins = np.nan_to_num([calibrations[key].neutral for key in keys])
    scores = get_passing_scores(clips, judge)
    return clips.assign(
        unit=np.array([name for name, _ in units], dtype=object),
        value=(scores - origins) / [size for _, size in units],
    )


def build_neutral_baseline(
    system_clips: ArrayTable, emotion: str, judge: str, get_calibration: CalibrationLookup
) -> ArrayTable:
    """Return the system's passing neutral clips, relabeled as and scored for `emotion`."""
    neutral_clips = system_clips[system_clips["emotion"] == NEUTRAL]
    # A judge without rankers has one score for every emotion.
    scores = neutral_clips.get(get_ranker_column(judge, emotion), neutral_clips[judge])
    relabeled_clips = neutral_clips.assign(emotion=emotion, **{judge: scores})
    return add_score_values(relabeled_clips, judge, get_calibration).dropna(subset="value")


def summarize_neutral_ends(
    clips: Table, judges: Sequence[str], get_calibration: CalibrationLookup, seed: int
) -> pd.DataFrame:
    """Return the summary rows `neutral_gap` and `reaches_neutral`. `seed` is for the bootstrap."""
    rows = []
    for system, system_clips in ArrayTable.from_table(clips).iter_groups("system"):
        for judge in judges:
            for emotion, gap, reach in _estimate_ends(system_clips, judge, get_calibration, seed):
                rows.append((system, emotion, judge, "neutral_gap", *gap))
                rows.append((system, emotion, judge, "reaches_neutral", *reach))
    return build_summary_table(rows)


def _estimate_ends(
    system_clips: ArrayTable, judge: str, get_calibration: CalibrationLookup, seed: int
) -> list[tuple[str, Estimate, Estimate]]:
    """Return (emotion, gap, reach) for ALL_EMOTIONS, and then for each emotion."""
    tested_clips = select_tested_clips(system_clips)
    emotions = list(dict.fromkeys(tested_clips["emotion"]))
    reference = get_neutral_reference(system_clips)
    if not (reference and emotions):
        return [(emotion, Estimate(), Estimate()) for emotion in (ALL_EMOTIONS, *emotions)]
    weak_clips = add_score_values(
        tested_clips[tested_clips["tier"] == WEAK], judge, get_calibration
    )
    weak_clips = weak_clips.dropna(subset="value")
    baseline_clips = ArrayTable.concat(
        build_neutral_baseline(system_clips, emotion, judge, get_calibration)
        for emotion in emotions
    )

    if reference == CORPUS_REFERENCE:
        weak_clips = weak_clips[weak_clips["unit"] == ANCHORED_UNIT]

    def estimate_gap(clips: ArrayTable) -> Estimate:
        if reference == OWN_REFERENCE:
            is_relevant = np.isin(baseline_clips["emotion"], pd.unique(clips["emotion"]))
            return estimate_offset(clips, baseline_clips[is_relevant])
        clusters = assign_clusters(clips)["cluster"]
        return estimate_clustered_mean(clips["value"], clusters, seed)

    ends = []
    for emotion in emotions:
        clips = _select_best_unit(weak_clips[weak_clips["emotion"] == emotion])
        unit = next(iter(clips["unit"]), RAW_UNIT)
        gap, reach = estimate_gap(clips), Estimate()
        if gap.n:
            is_comparable = (baseline_clips["emotion"] == emotion) & (
                baseline_clips["unit"] == unit
            )
            calibration = get_calibration(judge, clips["language"][0], emotion)
            reach = _estimate_reach(gap.value, baseline_clips[is_comparable], calibration)
        # A raw gap can be compared with the neutral band, but means nothing to a reader.
        ends.append((emotion, Estimate() if unit == RAW_UNIT else gap, reach))
    outcomes = [reach.value for _, _, reach in ends if reach.n]
    pooled_reach = Estimate(float(np.mean(outcomes)), n=len(outcomes)) if outcomes else Estimate()
    pooled_clips = _select_best_unit(weak_clips)
    pooled_gap = estimate_gap(pooled_clips[pooled_clips["unit"] != RAW_UNIT])
    return [(ALL_EMOTIONS, pooled_gap, pooled_reach), *ends]


def _select_best_unit(clips: ArrayTable) -> ArrayTable:
    """Keep the clips in the first of UNITS that any has. Values in two units cannot be pooled."""
    best_unit = min(set(clips["unit"]), key=UNITS.index, default=RAW_UNIT)
    return clips[np.flatnonzero(clips["unit"] == best_unit)]


def _estimate_reach(
    gap: float, neutral_clips: ArrayTable, calibration: ScoreCalibration
) -> Estimate:
    """Return 1 if `gap` is within MAX_NEUTRAL_GAP and the neutral band, and else 0.

    The band is the 10th to 90th percentile of `neutral_clips` or, if they are too few, of the
    corpus's. A limit that is unknown does not apply.
    """
    unit, unit_size = select_unit(calibration)
    half_width = _Z_90 * _compute_within_voice_deviation(neutral_clips)
    low, high = calibration.neutral_band if math.isnan(half_width) else (-half_width, half_width)
    if unit == RAW_UNIT and math.isnan(low):
        return Estimate()
    is_tie = abs(gap * unit_size) <= calibration.tie_margin
    is_outside_band = (gap < low or gap > high) and not is_tie
    is_too_large = unit != RAW_UNIT and abs(gap) > MAX_NEUTRAL_GAP
    return Estimate(float(not (is_outside_band or is_too_large)), n=1)


def _compute_within_voice_deviation(neutral_clips: ArrayTable) -> float:
    """Return the pooled standard deviation about each voice's mean, or NaN for too few clips."""
    distinct_indices = find_first_rows(assign_clusters(neutral_clips), "audio_id")
    values = neutral_clips["value"][distinct_indices]
    voices = identify_rows(neutral_clips[distinct_indices], VOICE_COLUMNS)
    clip_counts = np.bincount(voices)
    degrees_of_freedom = len(values) - len(clip_counts)
    if degrees_of_freedom < _MIN_DEGREES_OF_FREEDOM:
        return math.nan
    deviations = values - (np.bincount(voices, values) / clip_counts)[voices]
    return math.sqrt((deviations**2).sum() / degrees_of_freedom)
