"""The optional sections of eit_table.md. Each builder returns None if it has nothing to show."""

from ttsgauge.core.labels import ALL_EMOTIONS
from ttsgauge.core.progress import format_count
from ttsgauge.intensity.clips import VAD_DISTANCE
from ttsgauge.intensity.identity import estimate_right_order, run_identity_tests
from ttsgauge.intensity.report.cells import ACCURACY_TITLES, format_verdict_cell
from ttsgauge.intensity.report.data import IntensityReportData, get_judge_title
from ttsgauge.intensity.report.ranking import find_higher_system
from ttsgauge.intensity.verdict import MIN_CLUSTERS
from ttsgauge.judges.scales.scale import MIN_RESPONSE_STEPS, RESPONSE_MARGIN
from ttsgauge.rendering.document import (
    Block,
    Inline,
    Paragraph,
    Section,
    Strong,
    Table,
    join_inline,
)
from ttsgauge.rendering.formatting import format_estimate
from ttsgauge.stats.intervals import Estimate, estimate_student_mean


def build_emotion_verdict_section(report_data: IntensityReportData) -> Section | None:
    results, judge = report_data.results, report_data.primary_judge
    titles_by_metric = {
        "accuracy": f"{report_data.primary_title} mean",
        "effect": "Effect, steps",
        "channel_response": "Channel response, steps",
        "effect_ratio": "Effect / response",
    }
    rows: list[list[Inline]] = [
        [
            system,
            emotion,
            format_verdict_cell(verdict),
            *(
                format_estimate(results.get_estimate(system, emotion, judge, metric))
                for metric in titles_by_metric
            ),
        ]
        for system in results.clips_by_system
        for emotion, verdict in results.get_emotion_verdicts(system).items()
    ]
    if not rows:
        return None
    introduction = (
        "The effect is the mean of strong minus weak, in steps: a real speaker's change from weak "
        f"to strong is 1. The channel response is {RESPONSE_MARGIN:g} times the most that a change "
        "of channel, such as EQ or noise, moves the judge, and at least "
        f"{MIN_RESPONSE_STEPS:g} steps. A finding needs a larger effect, and must pass Holm's "
        "correction."
    )
    table = Table(["System", "Emotion", "Verdict", *titles_by_metric.values()], rows)
    return Section("Verdict by emotion", [Paragraph(introduction), table])


def build_comparison_section(report_data: IntensityReportData) -> Section | None:
    comparisons = report_data.results.comparisons
    if comparisons.empty:
        return None
    rows = []
    for comparison in comparisons.dropna(subset="value").to_dict("records"):
        system, other_system = comparison["system"], comparison["other"]
        difference = Estimate(
            comparison["value"], comparison["low"], comparison["high"], int(comparison["n"])
        )
        finding = _describe_difference(report_data, system, other_system, difference)
        rows.append([system, other_system, format_estimate(difference), str(difference.n), finding])
    blocks: list[Block] = []
    if rows:
        blocks += [
            Paragraph(
                f"{report_data.primary_title} mean of A minus that of B, on the shared pairs that "
                "their verdicts pool. "
                f"The intervals hold together at 95%, over {format_count(len(rows), 'comparison')} "
                "(Bonferroni)."
            ),
            Table(["A", "B", "Difference", "Shared pairs", "Finding"], rows),
        ]
    if skipped_count := len(comparisons) - len(rows):
        blocks.append(
            Paragraph(
                f"Not made, for want of {MIN_CLUSTERS} shared sentence groups: "
                f"{format_count(skipped_count, 'comparison')}. See eit_comparisons.csv."
            )
        )
    return Section("Between systems", blocks)


def _describe_difference(
    report_data: IntensityReportData, system: str, other_system: str, difference: Estimate
) -> Inline:
    if low_pass_rate_systems := [
        name for name in (system, other_system) if report_data.has_low_pass_rate(name)
    ]:
        return t"none: under half of a tier passes in {join_inline(' and ', low_pass_rate_systems)}"
    if difference.low <= 0 <= difference.high:
        return "no clear difference"
    if higher_system := find_higher_system(report_data, system, other_system, difference):
        return Strong(t"{higher_system} is higher")
    leading_system = system if difference.low > 0 else other_system
    return t"none: {leading_system} is not shown to control intensity"


def build_identity_section(report_data: IntensityReportData) -> Section | None:
    """Build the section on whether each system's sweeps of two emotions are distinct."""
    rows: list[list[Inline]] = [
        [
            system,
            *test.emotions,
            format_estimate(estimate_right_order([test]), with_count=True),
            format_estimate(estimate_student_mean(test.gaps, test.clusters)),
            Strong(test.result) if test.is_confused else test.result,
        ]
        for system, clips in report_data.results.clips_by_system.items()
        for test in run_identity_tests(clips, report_data.study.judges)
    ]
    if not rows:
        return None
    introduction = (
        "Within one voice, the strongest clip of A should be more like A, and less like B, than "
        "that of B. The gap is by how much, in the logits of an emotion classifier. A system does "
        "not control two emotions whose sweeps are swapped or the same."
    )
    table = Table(["System", "A", "B", "Right order", "Gap", "Sweeps"], rows)
    return Section("Emotion identity", [Paragraph(introduction), table])


def build_distance_section(report_data: IntensityReportData) -> Section | None:
    rows = []
    for system, emotion in _list_row_keys(report_data, [VAD_DISTANCE], "accuracy"):
        row = _format_row_labels(report_data, system, emotion)
        for metric in ACCURACY_TITLES:
            estimate = report_data.results.get_estimate(system, emotion, VAD_DISTANCE, metric)
            row.append(format_estimate(estimate, with_count=True))
        rows.append(row)
    if not rows:
        return None
    introduction = "In arousal, dominance and valence, from the mean of real neutral clips."
    table = Table(["System", "Emotion", *ACCURACY_TITLES.values()], rows)
    return Section("Distance from neutral", [Paragraph(introduction), table])


def build_correlation_section(report_data: IntensityReportData) -> Section | None:
    rows = []
    for system, emotion in _list_row_keys(report_data, report_data.judges, "rank_correlation"):
        row = _format_row_labels(report_data, system, emotion)
        for judge in report_data.judges:
            estimate = report_data.results.get_estimate(system, emotion, judge, "rank_correlation")
            row.append(format_estimate(estimate, with_count=True))
        rows.append(row)
    if not rows:
        return None
    introduction = (
        "Kendall's τ in a sentence, between the score and the knob read from weak to strong."
    )
    table = Table(["System", "Emotion", *map(get_judge_title, report_data.judges)], rows)
    return Section("Knobs with more than three points", [Paragraph(introduction), table])


def _format_row_labels(report_data: IntensityReportData, system: str, emotion: str) -> list[Inline]:
    if report_data.has_low_pass_rate(system, emotion):
        return [system, t"{emotion} (under half of a tier passes)"]
    return [system, emotion]


def _list_row_keys(
    report_data: IntensityReportData, judges: list[str], metric: str
) -> list[tuple[str, str]]:
    """List each (system, emotion) for which one of `judges` has an estimate of `metric`."""
    return [
        (system, emotion)
        for system, clips in report_data.results.clips_by_system.items()
        for emotion in (ALL_EMOTIONS, *dict.fromkeys(clips["emotion"]))
        if any(
            report_data.results.get_estimate(system, emotion, judge, metric).n for judge in judges
        )
    ]
