"""The values of one system in the main table, which Markdown, HTML and LaTeX all format."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ttsgauge.core.labels import ALL_EMOTIONS, LANGUAGE_NAMES
from ttsgauge.intensity.report.cautions import format_verdict
from ttsgauge.intensity.report.cells import FAILED_MARK, UNVALIDATED_MARK
from ttsgauge.intensity.report.data import (
    IntensityReportData,
    ValidationStatus,
    list_tested_conditions,
)
from ttsgauge.intensity.statistics import PAIRS
from ttsgauge.intensity.system_verdicts import drop_invalid_clips
from ttsgauge.intensity.verdict import Verdict
from ttsgauge.stats.intervals import Estimate


@dataclass(frozen=True)
class PooledEstimate:
    """An estimate over a system's emotions. The lists are empty if it has no observations."""

    estimate: Estimate
    judge: str
    omitted_emotions: list[str]  # tested, but not pooled; "sad in English" if only in one language
    failed_emotions: list[str]  # pooled, although `judge` failed validation for them
    unvalidated_emotions: list[str]  # pooled, although `judge` has no validation for them

    @property
    def marks(self) -> str:
        return (FAILED_MARK if self.failed_emotions else "") + (
            UNVALIDATED_MARK if self.unvalidated_emotions else ""
        )


@dataclass(frozen=True)
class MainRow:
    """Every estimate is a row of eit_summary.csv whose emotion is ALL_EMOTIONS."""

    system: str
    verdict: Verdict
    mean_accuracy: PooledEstimate  # that of the verdict, by the primary judge
    pair_accuracies: dict[str, PooledEstimate]  # by metric of PAIRS, by the protocol's judge
    span: PooledEstimate  # by the protocol's judge
    neutral_rate: PooledEstimate  # the proportion of emotions that reach neutral; `n` counts them
    pass_rates: dict[str, float]  # by planned tier
    has_low_pass_rate: bool

    def list_estimates(self) -> list[PooledEstimate]:
        return [self.mean_accuracy, *self.pair_accuracies.values(), self.span, self.neutral_rate]


def build_main_row(report_data: IntensityReportData, system: str) -> MainRow:
    """Collect the values of the measured `system`."""
    primary_judge, protocol_judge = report_data.primary_judge, report_data.protocol_judge

    get_pooled = partial(get_pooled_estimate, report_data, system)
    mean_accuracy = _describe_pooling(
        report_data,
        system,
        primary_judge,
        "accuracy",
        report_data.get_verdict_accuracy(system),
        omits_invalid=bool(report_data.list_excluded_emotions(system)),
    )
    return MainRow(
        system,
        format_verdict(report_data, system),
        mean_accuracy,
        pair_accuracies={metric: get_pooled(protocol_judge, metric) for metric in PAIRS},
        span=get_pooled(protocol_judge, "span"),
        neutral_rate=get_pooled(primary_judge, "reaches_neutral"),
        pass_rates=report_data.results.get_pass_rates(system, ALL_EMOTIONS, primary_judge),
        has_low_pass_rate=report_data.has_low_pass_rate(system),
    )


def get_pooled_estimate(
    report_data: IntensityReportData, system: str, judge: str, metric: str
) -> PooledEstimate:
    estimate = report_data.results.get_estimate(system, ALL_EMOTIONS, judge, metric)
    return _describe_pooling(report_data, system, judge, metric, estimate)


def _describe_pooling(
    report_data: IntensityReportData,
    system: str,
    judge: str,
    metric: str,
    estimate: Estimate,
    omits_invalid: bool = False,
) -> PooledEstimate:
    """Describe an `estimate` that pools each emotion with a `metric`.

    With `omits_invalid`, it lacks the clips for which `judge` failed validation.
    """
    if not estimate.n:
        return PooledEstimate(estimate, judge, [], [], [])
    clips = report_data.results.clips_by_system[system]
    valid_clips = drop_invalid_clips(clips, judge, report_data.scales) if omits_invalid else clips
    pooled_emotions = [
        emotion
        for _, emotion in report_data.get_validation_statuses(valid_clips, judge)
        if report_data.results.get_estimate(system, emotion, judge, metric).n
    ]
    pooled_clips = valid_clips[np.isin(valid_clips["emotion"], pooled_emotions)]
    pooled_conditions = list_tested_conditions(pooled_clips)
    omissions = (
        f"{emotion} in {LANGUAGE_NAMES[language]}" if emotion in pooled_emotions else emotion
        for language, emotion in list_tested_conditions(clips)
        if (language, emotion) not in pooled_conditions
    )
    omitted_emotions = list(dict.fromkeys(omissions))
    failed_emotions, unvalidated_emotions = (
        report_data.list_emotions_by_status(status, pooled_clips, judge)
        for status in (ValidationStatus.FAILED, ValidationStatus.UNVALIDATED)
    )
    return PooledEstimate(estimate, judge, omitted_emotions, failed_emotions, unvalidated_emotions)
