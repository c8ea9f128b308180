"""Plain-text qualifications of a verdict, such as disagreement between judges."""

from collections.abc import Iterator

from ttsgauge.core.labels import ALL_EMOTIONS
from ttsgauge.intensity.report.data import (
    IntensityReportData,
    get_judge_title,
)
from ttsgauge.intensity.report.sweeps import describe_failed_correction
from ttsgauge.intensity.system_verdicts import drop_invalid_clips
from ttsgauge.intensity.verdict import (
    BASELINE_JUDGE,
    CONTROLS,
    NO_EVIDENCE,
    REVERSED,
    Verdict,
    classify_order,
    decide_verdict,
    is_disagreement,
    join_details,
)


def format_verdict(report_data: IntensityReportData, system: str) -> Verdict:
    """Return the stored verdict. Its detail adds a failed correction, or an order by loudness."""
    verdict, detail = report_data.results.get_verdict(system)
    detail = join_details(describe_failed_correction(report_data, system), detail)
    evidence = report_data.results.get_verdict_evidence(system, report_data.primary_judge)
    if verdict not in (NO_EVIDENCE, REVERSED) or classify_order(evidence) == CONTROLS:
        return Verdict(verdict, detail)
    if baseline := report_data.get_baseline_statistics(system):
        baseline_evidence = baseline.get_evidence(system, ALL_EMOTIONS, BASELINE_JUDGE)
        if decide_verdict(baseline_evidence).verdict == CONTROLS:
            detail = join_details(detail, "stronger tiers are louder")
    return Verdict(verdict, detail)


def list_cautions(report_data: IntensityReportData, system: str) -> list[str]:
    """List the clauses that follow the main table, each as "For SYSTEM, clause."."""
    return [*describe_judge_differences(report_data, system)]


def describe_judge_differences(report_data: IntensityReportData, system: str) -> Iterator[str]:
    """Yield a clause for each secondary judge that disagrees, or that pools further emotions.

    A judge cannot disagree on an emotion for which it failed validation.
    """
    results = report_data.results
    primary_emotions = report_data.list_judged_emotions(system, report_data.primary_judge)
    for judge in report_data.secondary_judges:
        title = get_judge_title(judge)
        valid_clips = drop_invalid_clips(results.clips_by_system[system], judge, report_data.scales)
        valid_emotions = set(valid_clips["emotion"])
        disputed_emotions = [
            emotion
            for emotion in primary_emotions
            if emotion in valid_emotions
            and is_disagreement(
                results.get_evidence(system, emotion, report_data.primary_judge),
                results.get_evidence(system, emotion, judge),
            )
        ]
        if disputed_emotions and judge != BASELINE_JUDGE:
            yield f"{title} disagrees on {', '.join(disputed_emotions)}"
        extra_emotions = [
            emotion
            for emotion in report_data.list_judged_emotions(system, judge)
            if emotion not in primary_emotions
        ]
        if extra_emotions and primary_emotions:
            yield f"the {title} mean also covers {', '.join(extra_emotions)}"
