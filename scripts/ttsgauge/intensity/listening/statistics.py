"""The listeners' accuracies, and their agreement with the judges and with each other."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from ttsgauge.core.labels import ALL_EMOTIONS, TIERS
from ttsgauge.intensity.clips import GROUP_COLUMNS, OK
from ttsgauge.intensity.clusters import assign_clusters
from ttsgauge.intensity.listening.intervals import estimate_crossed_proportion
from ttsgauge.intensity.listening.terms import AGREEMENT, ALL_SYSTEMS, LISTENERS
from ttsgauge.intensity.statistics import (
    ESTIMATE_COLUMNS,
    KEY_COLUMNS,
    PAIRS,
    compute_kind_weights,
    select_tested_clips,
)
from ttsgauge.stats.intervals import Estimate, FloatArray

PAIR_COLUMNS = ["system", "emotion", *GROUP_COLUMNS, "pair"]


class _Metric(NamedTuple):
    judge: str
    name: str
    estimate: Estimate
    listener_count: int

    def to_row(self, system: object, emotion: object) -> tuple[object, ...]:
        return system, emotion, self.judge, self.name, *self.estimate, self.listener_count


def summarize_choices(
    choices: pd.DataFrame, clips: pd.DataFrame, judges: Sequence[str]
) -> pd.DataFrame:
    """Return the rows of listening_summary.csv.

    `choices` has `chose_higher`, and a column for each judge with its own choice: 1, 0, or 0.5 for
    a tie.
    """
    rows = []
    clips = select_tested_clips(clips)
    for system, system_clips in clips.groupby("system", sort=False):
        system_choices = choices[choices["system"] == system]
        rated_clips = system_clips[system_clips["emotion"].isin(system_choices["emotion"])]
        groups = [(ALL_EMOTIONS, rated_clips), *rated_clips.groupby("emotion", sort=False)]
        for emotion, group in groups:
            group_choices = _join_clusters(system_choices, group)
            if len(group_choices) or emotion == ALL_EMOTIONS:  # An unrated system has a row too.
                metrics = [
                    *_estimate_accuracies(group_choices),
                    *_estimate_agreements(group_choices, judges),
                    *_compute_pass_rates(group),
                ]
                rows += [metric.to_row(system, emotion) for metric in metrics]
    if choices["system"].nunique() > 1:
        agreements = _estimate_agreements(_join_clusters(choices, clips), judges)
        rows += [metric.to_row(ALL_SYSTEMS, ALL_EMOTIONS) for metric in agreements]
    return pd.DataFrame(rows, columns=[*KEY_COLUMNS, *ESTIMATE_COLUMNS, LISTENERS])


def _join_clusters(choices: pd.DataFrame, clips: pd.DataFrame) -> pd.DataFrame:
    """Return the choices between `clips`, each with the cluster of its clips."""
    columns = ["system", "emotion", *GROUP_COLUMNS, "cluster"]
    return choices.merge(assign_clusters(clips)[columns].drop_duplicates(), validate="m:1")


def _estimate_metric(
    judge: str,
    name: str,
    choices: pd.DataFrame,
    outcomes: pd.Series[float],
    weights: FloatArray | None = None,
) -> _Metric:
    listeners, clusters = choices["listener"].to_numpy(), choices["cluster"].to_numpy()
    values = outcomes.to_numpy().astype(float)
    estimate = estimate_crossed_proportion(values, listeners, clusters, weights)
    return _Metric(judge, name, estimate, len(set(listeners)))


def _estimate_accuracies(choices: pd.DataFrame) -> Iterator[_Metric]:
    for pair_name in PAIRS:
        pair_choices = choices[choices["pair"] == pair_name]
        yield _estimate_metric(LISTENERS, pair_name, pair_choices, pair_choices["chose_higher"])
    # Each tier pair has the same total weight, as it has for the judges.
    weights = compute_kind_weights(choices["pair"])
    yield _estimate_metric(LISTENERS, "accuracy", choices, choices["chose_higher"], weights)


def _estimate_agreements(choices: pd.DataFrame, judges: Sequence[str]) -> Iterator[_Metric]:
    for judge in judges:
        scored_choices = choices.dropna(subset=judge)
        agreements = 1 - (scored_choices["chose_higher"] - scored_choices[judge]).abs()
        yield _estimate_metric(judge, AGREEMENT, scored_choices, agreements)
    # Inter-rater agreement per pair. The comparisons are dependent, so it has no interval.
    agreeing_counts = choices.groupby([*PAIR_COLUMNS, "chose_higher"])["pair"].transform("size") - 1
    other_counts = choices.groupby(PAIR_COLUMNS)["pair"].transform("size") - 1
    compared_choices = choices[other_counts > 0]
    agreement = (agreeing_counts / other_counts)[other_counts > 0].mean()
    estimate = Estimate(
        agreement, n=len(compared_choices), clusters=compared_choices["cluster"].nunique()
    )
    yield _Metric(LISTENERS, AGREEMENT, estimate, compared_choices["listener"].nunique())


def _compute_pass_rates(clips: pd.DataFrame) -> Iterator[_Metric]:
    """Compute each tier's pass rate, since listeners hear only the clips that pass."""
    clips = assign_clusters(clips)
    for tier in TIERS:
        tier_clips = clips[clips["tier"] == tier]
        if len(tier_clips):
            pass_rate = (tier_clips["status"] == OK).mean()
            cluster_count = tier_clips["cluster"].nunique()
            estimate = Estimate(pass_rate, n=len(tier_clips), clusters=cluster_count)
            yield _Metric("", f"pass_rate_{tier}", estimate, 0)
