"""A judge's accuracy for one emotion, from a table of real graded clips and their scores."""

import pandas as pd

from ttsgauge.core.labels import ALL_EMOTIONS, TIERS
from ttsgauge.intensity.clips import GROUP_COLUMNS, OK
from ttsgauge.intensity.statistics import ESTIMATE_COLUMNS, PAIRS, summarize_clips
from ttsgauge.judges.scales.scale import ScoreCalibration, round_significant
from ttsgauge.judges.scales.validity import AGITATED, LISTENERS, LOUDNESS, SUBDUED, Accuracy
from ttsgauge.stats.intervals import Estimate

SCORE = "score"


def compute_accuracies(
    clips: pd.DataFrame, column: str, calibration: ScoreCalibration
) -> dict[str, Estimate]:
    """Return the mean and per-pair accuracies of `column`, computed exactly as a system's are."""
    unanchored_calibration = ScoreCalibration(calibration.direction, calibration.tie_margin)
    table = clips.assign(system="", status=OK)
    summary = summarize_clips(table, [column], lambda *_: unanchored_calibration, seed=0)
    pooled_summary = summary[summary["emotion"] == ALL_EMOTIONS].set_index("metric")[
        ESTIMATE_COLUMNS
    ]
    estimates = {row[0]: Estimate._make(row[1:]) for row in pooled_summary.itertuples()}
    return {metric: estimates.get(metric, Estimate()) for metric in ("accuracy", *PAIRS)}


def compute_accuracy_details(
    clips: pd.DataFrame, calibration: ScoreCalibration, loudness_calibration: ScoreCalibration
) -> dict[str, Accuracy]:
    """Return `Validity.details` for the `clips` of one emotion."""
    accuracies = compute_accuracies(clips, SCORE, calibration)
    estimates = {kind: accuracies[kind] for kind in PAIRS}
    estimates[LOUDNESS] = compute_accuracies(clips, LOUDNESS, loudness_calibration)["accuracy"]
    estimates[LISTENERS] = compute_accuracies(clips, "rating", ScoreCalibration(1, 0))["accuracy"]
    if (clips["emotion"] == "sad").all():
        is_louder = compute_tier_steps(clips, LOUDNESS) > 0
        estimates[SUBDUED] = compute_accuracies(clips[~is_louder], SCORE, calibration)["accuracy"]
        estimates[AGITATED] = compute_accuracies(clips[is_louder], SCORE, calibration)["accuracy"]
    return {name: round_accuracy(estimate) for name, estimate in estimates.items() if estimate.n}


def compute_tier_steps(clips: pd.DataFrame, column: str) -> pd.Series[float]:
    """Return, for each clip, `column` at the highest tier of its group minus at the lowest."""
    sorted_clips = clips.sort_values("tier", key=lambda tiers: tiers.map(TIERS.index))
    groups = sorted_clips.groupby(GROUP_COLUMNS)[column]
    steps = groups.transform("last") - groups.transform("first")
    return steps.where(groups.transform("count") > 1).reindex(clips.index)


def compute_mean_step(clips: pd.DataFrame, calibration: ScoreCalibration) -> float | None:
    """Return `Validity.step`: the mean over groups of their steps, or None unless positive."""
    steps = compute_tier_steps(clips, SCORE)[~clips.duplicated(GROUP_COLUMNS)]
    mean_step = steps.mean() * calibration.direction
    return round_significant(mean_step) if mean_step > 0 else None


def round_accuracy(estimate: Estimate) -> Accuracy:
    """Convert `estimate` to the record that a scale file stores."""
    value, low, high = map(round_significant, (estimate.value, estimate.low, estimate.high))
    return Accuracy(value, low, high, int(estimate.n))
