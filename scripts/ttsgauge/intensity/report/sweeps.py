"""The sweeps of a study, and which of their verdicts survive the choice among many points."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ttsgauge.core.labels import ALL_EMOTIONS
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import SweepDescription
from ttsgauge.intensity.verdict import CHANCE, FAMILY_LEVEL, FINDINGS, TESTED_VERDICTS
from ttsgauge.stats.significance import compute_proportion_p_value, select_holm_rejections


@dataclass(frozen=True)
class Sweep:
    """The points of one config entry in one language."""

    entry: str
    language: str  # empty if the entry has only one
    points: dict[str, SweepDescription]  # by system, in the config's order

    @property
    def title(self) -> str:
        return f"{self.entry} ({self.language})" if self.language else self.entry


def list_sweeps(report_data: IntensityReportData) -> list[Sweep]:
    points_by_sweep = defaultdict[tuple[str, str], dict[str, SweepDescription]](dict)
    for system in report_data.results.clips_by_system:
        description = report_data.study.get_system(system)
        if description.sweep:
            key = description.entry, description.entry_language
            points_by_sweep[key][system] = description.sweep
    return [Sweep(*key, points) for key, points in points_by_sweep.items()]


def correct_findings(
    report_data: IntensityReportData, sweep: Sweep, emotion: str = ALL_EMOTIONS
) -> dict[str, bool]:
    """Return whether each point's finding for `emotion`, if any, passes Holm's correction."""
    results, judge = report_data.results, report_data.primary_judge
    verdicts, accuracies = {}, {}
    for system in sweep.points:
        if emotion == ALL_EMOTIONS:
            verdicts[system] = results.get_verdict(system).verdict
            accuracies[system] = report_data.get_verdict_accuracy(system)
        elif emotion_verdict := results.get_emotion_verdicts(system).get(emotion):
            verdicts[system] = emotion_verdict.verdict
            accuracies[system] = results.get_estimate(system, emotion, judge, "accuracy")
    p_values = {
        system: compute_proportion_p_value(accuracies[system], CHANCE)
        for system, verdict in verdicts.items()
        if verdict in TESTED_VERDICTS
    }
    confirmed_systems = select_holm_rejections(p_values, FAMILY_LEVEL)
    return {
        system: system in confirmed_systems
        for system, verdict in verdicts.items()
        if verdict in FINDINGS
    }


def describe_failed_correction(
    report_data: IntensityReportData, system: str, emotion: str = ALL_EMOTIONS
) -> str:
    """Return a verdict's detail if the finding of `system` fails `correct_findings`, or ""."""
    if emotion not in report_data.failed_corrections:
        report_data.failed_corrections[emotion] = {
            point: f"fails Holm's correction over the sweep's {len(sweep.points)} points"
            for sweep in list_sweeps(report_data)
            for point, is_confirmed in correct_findings(report_data, sweep, emotion).items()
            if not is_confirmed
        }
    return report_data.failed_corrections[emotion].get(system, "")


def iter_selection_cautions(report_data: IntensityReportData) -> Iterator[str]:
    """Yield a caution against selecting the best point, if the study has a sweep of several."""
    sweeps = [sweep for sweep in list_sweeps(report_data) if len(sweep.points) > 1]
    if not sweeps:
        return
    sizes = ", ".join(f"{len(sweep.points)} for {sweep.title}" for sweep in sweeps)
    yield (
        f"Each point of a sweep ({sizes}) is a separate test, with up to {FAMILY_LEVEL:.0%} false "
        "findings. The best point's accuracy is biased upward: choose a point on some sentences, "
        "and report it on others."
    )
