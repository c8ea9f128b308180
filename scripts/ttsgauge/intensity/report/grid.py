"""The grid of verdicts, with a row per system and a column per emotion."""

from collections.abc import Iterator

from ttsgauge.core.labels import ALL_EMOTIONS
from ttsgauge.intensity import verdict
from ttsgauge.intensity.report.cells import (
    LOW_PASS_RATE_MARK,
    UNCORRECTED_MARK,
    UNVALIDATED_MARK,
)
from ttsgauge.intensity.report.data import IntensityReportData, ValidationStatus
from ttsgauge.intensity.report.sweeps import describe_failed_correction
from ttsgauge.rendering.document import (
    Badge,
    Emphasis,
    Inline,
    MergedCell,
    Row,
    Strong,
    Table,
    Tone,
    join_inline,
)
from ttsgauge.rendering.formatting import MISSING

# The symbol, the tone and the definition of each verdict.
_STYLES: dict[str, tuple[str, Tone, str]] = {
    verdict.CONTROLS: ("✓", "good", "stronger tiers score higher"),
    verdict.NO_EVIDENCE: ("○", "plain", "the tiers are not shown to be in order"),
    verdict.REVERSED: ("↓", "bad", "stronger tiers score lower"),
    verdict.INSUFFICIENT: ("?", "unknown", "too few scored pairs to test"),
    verdict.NOT_VALID: ("!", "unknown", "the judge misorders real speech of this emotion"),
    verdict.NO_KNOB: ("=", "plain", "there is only one tier"),
    verdict.ALL_FAILED: ("×", "bad", "there is no usable audio"),
    verdict.UNFINISHED: ("…", "bad", "some clips were not tried"),
}
_MARK_DEFINITIONS = {
    UNVALIDATED_MARK: "Rests on an emotion for which the judge has no validation on real speech.",
    LOW_PASS_RATE_MARK: "Under half of a tier's clips pass.",
    UNCORRECTED_MARK: "Fails Holm's correction over the points of its sweep.",
}


def build_verdict_grid(report_data: IntensityReportData) -> Table:
    """Build the grid, with its legend as notes. Results of 0.1.0 have only the overall column."""
    results = report_data.results
    emotions = list(results.verdicts_by_emotion["emotion"].unique())
    rows: list[Row] = []
    used_terms: set[str] = set()  # verdicts and marks
    for system in results.clips_by_system:
        verdicts = {ALL_EMOTIONS: results.get_verdict(system)} | results.get_emotion_verdicts(
            system
        )
        cells: dict[str, Inline] = {}
        for emotion, (name, _) in verdicts.items():
            marks = list(_iter_marks(report_data, system, emotion, name))
            used_terms.update([name, *marks])
            cells[emotion] = _format_badge(name, "".join(marks))
        if len(cells) <= len(emotions):
            used_terms.add(MISSING)
        rows.append([system, *(cells.get(name, MISSING) for name in (ALL_EMOTIONS, *emotions))])
    footer_rows: list[Row] = [
        [system["system"], MergedCell(Emphasis(system["verdict"]), len(emotions) + 1)]
        for system in report_data.study.unmeasured
    ]
    # The first title differs from the main table's, which programs find by its "| System".
    return Table(
        ["TTS system", "Overall", *emotions],
        rows,
        footer_rows=footer_rows,
        notes=list(_iter_legend(report_data, used_terms)),
        style="grid",
    )


def _iter_marks(
    report_data: IntensityReportData, system: str, emotion: str, verdict_name: str
) -> Iterator[str]:
    clips = report_data.results.clips_by_system[system]
    if emotion != ALL_EMOTIONS:
        clips = clips[clips["emotion"] == emotion]
    statuses = report_data.get_validation_statuses(clips)
    is_tested = verdict_name in verdict.TESTED_VERDICTS
    if is_tested and ValidationStatus.UNVALIDATED in statuses.values():
        yield UNVALIDATED_MARK
    if verdict_name != verdict.ALL_FAILED and report_data.has_low_pass_rate(system, emotion):
        yield LOW_PASS_RATE_MARK
    if describe_failed_correction(report_data, system, emotion):
        yield UNCORRECTED_MARK


def _format_badge(verdict_name: str, marks: str) -> Inline:
    symbol, tone, _ = _STYLES[verdict_name]
    content = Strong(verdict_name) if verdict_name in verdict.FINDINGS else verdict_name
    return join_inline("", [Badge(content, symbol, tone), marks])


def _iter_legend(report_data: IntensityReportData, used_terms: set[str]) -> Iterator[Inline]:
    summary = report_data.get_judge_summary(report_data.primary_judge)
    yield t"Verdicts are by the judge {report_data.primary_title}: {summary}."
    for name, (symbol, tone, definition) in _STYLES.items():
        if name in used_terms:
            yield t"{Badge(Strong(name.capitalize()), symbol, tone)}: {definition}."
    if MISSING in used_terms:
        yield f"{MISSING} The emotion was not tested."
    for mark, definition in _MARK_DEFINITIONS.items():
        if mark in used_terms:
            yield f"{mark} {definition}"
