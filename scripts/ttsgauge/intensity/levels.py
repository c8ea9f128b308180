"""A knob's levels in order, and the estimates at each: the contents of eit_levels.csv."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ttsgauge.core.labels import ALL_EMOTIONS, NEUTRAL, TIERS
from ttsgauge.intensity.array_table import ArrayTable, Table
from ttsgauge.intensity.clips import OK
from ttsgauge.intensity.clusters import assign_clusters, identify_rows
from ttsgauge.intensity.quality_statistics import clip_to_bounds
from ttsgauge.intensity.statistics import (
    ESTIMATE_COLUMNS,
    PAIRING_KEYS,
    CalibrationLookup,
    calibrate_scores,
    compute_outcomes,
    count_knobs,
    orient_knobs,
)
from ttsgauge.quality.measures import MEASURES
from ttsgauge.stats.intervals import (
    Estimate,
    FloatArray,
    estimate_clustered_proportion,
    estimate_known_mean,
)

LEVEL_COLUMNS = [
    *("system", "emotion", "level", "tier", "knob", "wording", "judge", "metric"),
    *ESTIMATE_COLUMNS,
]
NUMBER_COLUMNS = ["level", "knob", *ESTIMATE_COLUMNS]


class Level(NamedTuple):
    tier: str
    knob: float | None
    wording: str

    @property
    def label(self) -> str:
        return self.wording or (self.tier if self.knob is None else f"{self.knob:g}")


@dataclass(frozen=True)
class KnobCurves:
    """Clips as matrices, with a row for each emotion and sentence group and a column per level."""

    levels: list[Level]  # from weak to strong
    clips: ArrayTable  # with `level`, an index of `levels`, and `row`

    @classmethod
    def from_clips(cls, levels: list[Level], clips: ArrayTable) -> KnobCurves:
        clips = assign_clusters(clips)
        return cls(levels, clips.assign(row=identify_rows(clips, PAIRING_KEYS)))

    @property
    def clusters(self) -> FloatArray:
        """The cluster of each row."""
        return np.asarray(np.nanmax(self.build_matrix(self.clips["cluster"]), axis=1))

    def build_matrix(self, values: ArrayLike) -> FloatArray:
        """Arrange `values`, one for each clip. A clip that was not planned is NaN."""
        rows = self.clips["row"]
        matrix = np.full((rows.max() + 1, len(self.levels)), math.nan)
        matrix[rows, self.clips["level"]] = values
        return matrix


def build_knob_curves(system_clips: Table) -> dict[str, KnobCurves]:
    """Return the curves of each emotion of one system that has at least two levels."""
    clips = ArrayTable.from_table(system_clips)
    clips = clips[clips["emotion"] != NEUTRAL]
    clips = clips.assign(knob=clips.get("knob", math.nan), wording=clips.get("wording", ""))
    curves = {}
    for emotion, emotion_clips in clips.iter_groups("emotion"):
        levels, indexed_clips = _index_levels(emotion_clips)
        if len(levels) > 1:
            curves[emotion] = KnobCurves.from_clips(levels, indexed_clips)
    return curves


def summarize_levels(
    system: str,
    curves_by_emotion: dict[str, KnobCurves],
    judges: Sequence[str],
    get_calibration: CalibrationLookup,
) -> Iterator[tuple[object, ...]]:
    """Yield the rows of `system`. ALL_EMOTIONS has some only if its emotions have equal levels."""
    all_curves = list(curves_by_emotion.values())
    if len({tuple(curves.levels) for curves in all_curves}) == 1:
        pooled_clips = ArrayTable.concat(curves.clips for curves in all_curves)
        pooled_curves = KnobCurves.from_clips(all_curves[0].levels, pooled_clips)
        curves_by_emotion = {ALL_EMOTIONS: pooled_curves} | curves_by_emotion
    for emotion, curves in curves_by_emotion.items():
        estimates = list(_estimate_level_means(curves))
        for judge in judges:
            estimates += _estimate_adjacent_levels(curves, judge, get_calibration)
        for index, judge, metric, estimate in sorted(estimates, key=lambda row: row[0]):
            yield system, emotion, index + 1, *curves.levels[index], judge, metric, *estimate


def _index_levels(clips: ArrayTable) -> tuple[list[Level], ArrayTable]:
    """Return one emotion's levels, and the clips that have one, with its index as `level`.

    The levels are the tiers alone if a tier's knob is missing, differs between sentences, or is
    another tier's too.
    """
    tier_clips = clips[np.isin(clips["tier"], TIERS)]
    # A sentence with levels of its own can have one value under two tiers, or under none.
    has_common_knobs = (
        pd.notna(clips["knob"]).all()
        and all(count_knobs(group) == 1 for _, group in tier_clips.iter_groups("tier"))
        and len(set(zip(clips["tier"], clips["knob"], strict=True))) == count_knobs(clips)
    )
    if has_common_knobs:
        sort_keys = orient_knobs(clips)
    else:
        clips, sort_keys = tier_clips, np.array(list(map(TIERS.index, tier_clips["tier"])))
    clips = clips.assign(level=pd.factorize(sort_keys, sort=True)[0])
    levels = []
    for _, level_clips in clips.iter_groups("level", sort=True):
        knobs, wordings = pd.unique(level_clips["knob"]), level_clips["wording"]
        knob = float(knobs[0]) if len(knobs) == 1 and not math.isnan(knobs[0]) else None
        wording = str(wordings[0]) if len(set(wordings)) == 1 else ""
        levels.append(Level(level_clips["tier"][0], knob, wording))
    if len({level.label for level in levels}) < len(levels) and not has_common_knobs:
        levels = [Level(level.tier, None, "") for level in levels]
    return levels, clips


def _estimate_level_means(curves: KnobCurves) -> Iterator[tuple[int, str, str, Estimate]]:
    clusters, audio_ids = curves.clusters, curves.build_matrix(curves.clips["audio_id"])
    for index, passes in enumerate(curves.build_matrix(curves.clips["status"] == OK).T):
        is_planned = ~np.isnan(passes)
        pass_rate = estimate_clustered_proportion(
            passes[is_planned], clusters[is_planned], None, audio_ids[is_planned, index]
        )
        yield index, "", "pass_rate", pass_rate
    for measure in MEASURES:
        if measure in curves.clips and pd.notna(curves.clips[measure]).any():
            for index, values in enumerate(curves.build_matrix(curves.clips[measure]).T):
                mean = estimate_known_mean(values, clusters)
                yield index, measure, "mean", clip_to_bounds(mean, measure)


def _estimate_adjacent_levels(
    curves: KnobCurves, judge: str, get_calibration: CalibrationLookup
) -> Iterator[tuple[int, str, str, Estimate]]:
    """Yield the accuracy and the effect, in steps, of each level over the one before it."""
    clips = calibrate_scores(curves.clips, judge, get_calibration)
    gains = np.diff(curves.build_matrix(clips["strength"]), axis=1)
    tie_margins = curves.build_matrix(clips["tie_margin"])
    steps = curves.build_matrix(np.where(clips["step"] > 0, clips["step"], np.nan))
    clusters, audio_ids = curves.clusters, curves.build_matrix(curves.clips["audio_id"])
    for index, level_gains in enumerate(gains.T, 1):
        is_complete = ~np.isnan(level_gains)
        outcomes = compute_outcomes(level_gains, tie_margins[:, index])[is_complete]
        audio_pairs = audio_ids[is_complete, index - 1 : index + 1]
        pair_ids = np.unique(audio_pairs, axis=0, return_inverse=True)[1]
        accuracy = estimate_clustered_proportion(outcomes, clusters[is_complete], None, pair_ids)
        yield index, judge, "adjacent_accuracy", accuracy
        effect = estimate_known_mean(level_gains / steps[:, index], clusters)
        yield index, judge, "adjacent_effect", effect
