"""The usable range of a knob: where its effect saturates, and where its speech breaks down."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from ttsgauge.core.labels import choose_tiers
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.clip_statistics import ClipStatistics, build_calibration_lookup
from ttsgauge.intensity.clips import FAILED, MISSING_FILE_REASON, OK
from ttsgauge.intensity.identity import run_identity_tests
from ttsgauge.intensity.levels import KnobCurves
from ttsgauge.intensity.statistics import CalibrationLookup, calibrate_scores, summarize_clips
from ttsgauge.intensity.system_verdicts import decide_system_verdicts, find_untried_clips
from ttsgauge.intensity.verdict import (
    CONTROLS,
    INSUFFICIENT,
    MIN_CLUSTERS,
    MIN_PASS_RATE,
    TESTED_VERDICTS,
    Verdict,
    join_details,
)
from ttsgauge.judges.scales.scale import Scales
from ttsgauge.quality.measures import MOS
from ttsgauge.stats.intervals import FloatArray, estimate_known_mean

NUMBER_COLUMNS = [
    *("usable_from", "usable_to"),
    *("saturates_at", "intelligibility_breaks_at", "quality_breaks_at"),
]
RANGE_COLUMNS = ["system", "emotion", "judge", *NUMBER_COLUMNS, "detail"]
# A level breaks if it is this far below the best level: in pass rate, and in predicted MOS.
PASS_RATE_DROP, MOS_DROP = 0.2, 0.5
# The effect saturates at a level if no higher one adds this proportion of the rise up to it, and
# if the slope after it is significantly under this proportion of the slope before it.
REMAINING_RISE, SLOPE_RATIO = 0.1, 0.5
_ERROR_RATE = 0.05


class KnobLimits(NamedTuple):
    """One emotion's limits, as indices of its levels."""

    candidates: list[int]  # the usable levels, if they control intensity
    saturation: int | None
    unintelligible: list[int]
    degraded: list[int]
    untested: list[int]  # with under MIN_CLUSTERS, so they neither break nor belong to a range
    reversals: list[int]  # the candidates that score below the previous one


def find_usable_ranges(
    system: str,
    curves_by_emotion: dict[str, KnobCurves],
    verdicts: dict[str, Verdict],
    judge: str,
    judges: Sequence[str],
    scales: Scales,
) -> Iterator[tuple[object, ...]]:
    """Yield the row of each emotion of `system`, by `judge`, the primary one of `judges`.

    A range stands only if its own lowest, middle and highest level control intensity, by every rule
    of the verdict. `verdicts` are those of the protocol's tiers, by emotion.
    """
    get_calibration = build_calibration_lookup(scales)
    limits_by_emotion = {
        emotion: find_knob_limits(curves, judge, get_calibration)
        for emotion, curves in curves_by_emotion.items()
    }
    tables = [
        _assign_range_tiers(curves_by_emotion[emotion], limits)
        for emotion, limits in limits_by_emotion.items()
    ]
    if any(
        not np.array_equal(table["tier"], curves.clips["tier"])
        for table, curves in zip(tables, curves_by_emotion.values(), strict=True)
    ):
        clips = ArrayTable.concat(tables)
        summary = summarize_clips(clips, judges, get_calibration, seed=0)
        statistics = ClipStatistics(clips.to_frame(), summary)
        identity_tests = run_identity_tests(clips, judges)
        _, verdicts, _ = decide_system_verdicts(statistics, system, judge, scales, identity_tests)
    for emotion, limits in limits_by_emotion.items():
        verdict = verdicts.get(emotion, Verdict(INSUFFICIENT)).verdict
        yield (
            system,
            emotion,
            judge,
            *_build_range_cells(curves_by_emotion[emotion], limits, verdict),
        )


def find_knob_limits(
    curves: KnobCurves, judge: str, get_calibration: CalibrationLookup
) -> KnobLimits:
    """Find the longest run of unbroken levels, the weakest of equals, and end it at saturation."""
    clips, clusters = curves.clips, curves.clusters
    passes = curves.build_matrix(_indicate_passes(clips))
    unintelligible = _find_drops(passes, clusters, PASS_RATE_DROP, floor=MIN_PASS_RATE)
    degraded = []
    if MOS in clips:
        degraded = _find_drops(curves.build_matrix(clips[MOS]), clusters, MOS_DROP)

    indices = list(range(len(curves.levels)))
    cluster_counts = [len(np.unique(clusters[~np.isnan(column)])) for column in passes.T]
    tested = [index for index in indices if cluster_counts[index] >= MIN_CLUSTERS]
    if len(tested) < 2:  # The verdict on the whole knob then says what is lacking.
        tested = indices
    runs = groupby(tested, lambda index: index in unintelligible + degraded)
    candidates = max((list(run) for is_broken, run in runs if not is_broken), key=len, default=[])
    strengths = curves.build_matrix(calibrate_scores(clips, judge, get_calibration)["strength"])
    positions = np.array(_list_positions(curves))
    offset = _find_saturation(strengths[:, candidates], positions[candidates], clusters)
    if offset is not None:
        candidates = candidates[: offset + 1]
    return KnobLimits(
        candidates,
        saturation=None if offset is None else candidates[-1],
        unintelligible=unintelligible,
        degraded=degraded,
        untested=[index for index in indices if index not in tested],
        reversals=_find_reversals(strengths, candidates, clusters),
    )


def _indicate_passes(clips: ArrayTable) -> FloatArray:
    """Return 1 or 0 for each clip, or NaN if its status says nothing about its level.

    That is a file that a manifest lists wrongly, an untried clip, or every clip if all failed.
    """
    is_missing = (clips["reason"] == MISSING_FILE_REASON) & (clips.get("file", "") != "")
    is_untried = find_untried_clips(clips)
    is_uninformative = is_missing | is_untried | bool((clips["status"] == FAILED).all())
    return np.where(is_uninformative, np.nan, clips["status"] == OK)


def _find_drops(
    values: FloatArray, clusters: FloatArray, min_drop: float, floor: float = -np.inf
) -> list[int]:
    """List the levels whose mean is under `floor`, or significantly `min_drop` under the best.

    The test is paired by sentence, with Bonferroni's correction. A level needs MIN_CLUSTERS.
    """
    means = {
        index: mean.value
        for index, column in enumerate(values.T)
        if (mean := estimate_known_mean(column, clusters)).clusters >= MIN_CLUSTERS
    }
    if not means:
        return []
    best_values = values[:, max(means, key=means.__getitem__)]
    confidence = 1 - _ERROR_RATE / max(len(means) - 1, 1)

    def is_dropped(index: int) -> bool:
        drop = estimate_known_mean(best_values - values[:, index], clusters, confidence)
        return round(drop.value, 12) >= min_drop and drop.low > 0

    return [index for index, mean in means.items() if mean < floor or is_dropped(index)]


def _find_saturation(
    strengths: FloatArray, positions: FloatArray, clusters: FloatArray
) -> int | None:
    """Return the first column of `strengths` after which the effect stops rising, or None."""
    for index in range(1, len(positions) - 1):
        rises = strengths[:, index] - strengths[:, 0]
        gains = strengths[:, index + 1 :] - strengths[:, [index]]
        rise = estimate_known_mean(rises, clusters)
        distance_ratio = (positions[-1] - positions[index]) / (positions[index] - positions[0])
        shortfalls = SLOPE_RATIO * distance_ratio * rises - gains[:, -1]
        shortfall = estimate_known_mean(shortfalls, clusters)
        if not (shortfall.clusters >= MIN_CLUSTERS and rise.low > 0 and shortfall.low > 0):
            continue
        mean_gains = (estimate_known_mean(column, clusters).value for column in gains.T)
        if not any(gain > REMAINING_RISE * rise.value for gain in mean_gains):
            return index
    return None


def _find_reversals(strengths: FloatArray, indices: list[int], clusters: FloatArray) -> list[int]:
    """List those of `indices` at which the score falls by over REMAINING_RISE of its whole rise.

    The test is paired by sentence, with Bonferroni's correction.
    """
    if len(indices) < 3:
        return []
    rise = estimate_known_mean(strengths[:, indices[-1]] - strengths[:, indices[0]], clusters)
    confidence = 1 - _ERROR_RATE / (len(indices) - 1)
    falls = {
        index: estimate_known_mean(
            strengths[:, previous] - strengths[:, index], clusters, confidence
        )
        for previous, index in pairwise(indices)
    }
    return [
        index
        for index, fall in falls.items()
        if fall.clusters >= MIN_CLUSTERS
        and fall.low > 0
        and fall.value > REMAINING_RISE * rise.value
    ]


def _list_positions(curves: KnobCurves) -> list[float]:
    """Return the knob of each level or, unless they are distinct numbers, its 1-based position."""
    knobs = [level.knob for level in curves.levels if level.knob is not None]
    if len(set(knobs)) == len(curves.levels):
        return knobs
    return list(range(1, len(curves.levels) + 1))


def _assign_range_tiers(curves: KnobCurves, limits: KnobLimits) -> ArrayTable:
    if len(limits.candidates) < 2:
        return curves.clips
    tiers = choose_tiers(limits.candidates)
    clip_tiers = [tiers.get(index, "") for index in curves.clips["level"]]
    return curves.clips.assign(tier=np.array(clip_tiers, dtype=object))


def _build_range_cells(curves: KnobCurves, limits: KnobLimits, verdict: str) -> list[object]:
    """Return the values of NUMBER_COLUMNS and the detail, given the `verdict` on the candidates."""
    candidates, saturation, unintelligible, degraded, untested, reversals = limits

    def join_labels(indices: list[int], separator: str = ", ") -> str:
        return separator.join(curves.levels[index].label for index in indices)

    def select_limiting_break(indices: list[int]) -> int | None:
        """Return the first break above the candidates, or else the last below them."""
        higher_indices = [index for index in indices if index > max(candidates, default=-1)]
        return min(higher_indices) if higher_indices else max(indices, default=None)

    ends: list[int | None] = [None, None]
    if len(candidates) < 2:
        finding = "no two adjacent levels are unbroken"
    elif verdict != CONTROLS:
        finding, saturation = verdict, None
        if verdict in TESTED_VERDICTS:
            finding += f" from {join_labels([candidates[0], candidates[-1]], ' to ')}"
    else:
        ends = [candidates[0], candidates[-1]]
        finding = join_details(
            f"the score falls at {join_labels(reversals)}" if reversals else "",
            "" if saturation is None else f"the effect saturates at {join_labels([saturation])}",
        )
    detail = join_details(
        finding,
        f"intelligibility breaks at {join_labels(unintelligible)}" if unintelligible else "",
        f"quality breaks at {join_labels(degraded)}" if degraded else "",
        f"under {MIN_CLUSTERS} sentences at {join_labels(untested)}" if untested else "",
    )
    indices = [*ends, saturation, *map(select_limiting_break, (unintelligible, degraded))]
    positions = _list_positions(curves)
    return [*(np.nan if index is None else positions[index] for index in indices), detail]
