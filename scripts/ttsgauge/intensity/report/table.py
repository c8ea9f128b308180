"""The document of eit_table.md: the overview, the breakdowns, and the notes."""

from collections.abc import Iterator

import numpy as np

from ttsgauge.core.labels import ALL_EMOTIONS, LANGUAGE_NAMES, TIERS
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.report import supplementary_tables
from ttsgauge.intensity.report.cells import (
    ACCURACY_TITLES,
    PASS_RATE_TITLE,
    format_pass_rates,
)
from ttsgauge.intensity.report.data import (
    IntensityReportData,
    get_judge_title,
    list_tested_conditions,
)
from ttsgauge.intensity.report.levels import build_level_section
from ttsgauge.intensity.report.listening import ListeningTables, build_listening_section
from ttsgauge.intensity.report.main_table import build_overview
from ttsgauge.intensity.report.neutral_end import format_neutral_end
from ttsgauge.intensity.report.notes import iter_notes
from ttsgauge.intensity.report.quality import build_quality_section
from ttsgauge.intensity.report.sweep_table import build_sweep_section
from ttsgauge.intensity.statistics import count_knobs, drop_neutral_clips
from ttsgauge.intensity.unmeasured import UnmeasuredSystem
from ttsgauge.intensity.verdict import CANNOT_RUN
from ttsgauge.rendering.document import (
    Block,
    BulletList,
    Document,
    Inline,
    Paragraph,
    Section,
    Strong,
    Table,
    join_inline,
)
from ttsgauge.rendering.formatting import MISSING, format_estimate, format_optional_text

# Tested conditions of one system, as (language, emotion).
type _Conditions = list[tuple[str, str]]
_VALIDATION_NOTE = (
    "The last column is the judge's result, not the system's: its accuracy on real graded speech."
)


def build_table_document(
    report_data: IntensityReportData, listening: ListeningTables | None = None
) -> Document:
    """Build the whole document. `listening` is None if no listener has answered."""
    blocks: list[Block] = build_overview(report_data)
    if listening:
        blocks.append(build_listening_section(listening))
    judge_sections = [
        Section(get_judge_title(judge), [_build_emotion_table(report_data, judge)])
        for judge in report_data.judges
    ]
    sections = [
        _build_published_claims_section(report_data.study.unmeasured),
        build_quality_section(report_data),
        _build_system_section(report_data),
        build_sweep_section(report_data),
        supplementary_tables.build_emotion_verdict_section(report_data),
        supplementary_tables.build_comparison_section(report_data),
        build_level_section(report_data),
        _build_pooled_section(report_data),
        Section("By emotion", [Paragraph(_VALIDATION_NOTE), *judge_sections]),
        supplementary_tables.build_identity_section(report_data),
        supplementary_tables.build_distance_section(report_data),
        supplementary_tables.build_correlation_section(report_data),
        Section("Notes", [BulletList(list(iter_notes(report_data, listening is not None)))]),
    ]
    blocks.extend(section for section in sections if section)
    return Document(t"Emotion intensity test: {report_data.study.name}", blocks)


def _build_system_section(report_data: IntensityReportData) -> Section:
    """Build the section with each system's group, control interface and language."""
    rows: list[list[Inline]] = []
    for system, clips in report_data.results.clips_by_system.items():
        description = report_data.study.get_system(system)
        control = description.control or _describe_control(clips, description.knob_name)
        languages = ", ".join(LANGUAGE_NAMES[code] for code in dict.fromkeys(clips["language"]))
        rows.append([system, format_optional_text(description.group), control, languages])
    footer_rows = [
        [row["system"], *map(format_optional_text, (row["group"], row["control"])), MISSING]
        for row in report_data.study.unmeasured
    ]
    table = Table(["System", "Group", "Control", "Language"], rows, footer_rows=footer_rows)
    return Section("Systems", [table])


def _build_pooled_section(report_data: IntensityReportData) -> Section:
    """Build the section with every judge's estimates over all the emotions that it scores."""
    rows: list[list[Inline]] = []
    for system, clips in report_data.results.clips_by_system.items():
        conditions = list_tested_conditions(clips)
        for judge in report_data.judges:
            strict_accuracy, span = (
                report_data.results.get_estimate(system, ALL_EMOTIONS, judge, metric)
                for metric in ("accuracy_with_gated", "span")
            )
            rows.append(
                [
                    system,
                    get_judge_title(judge),
                    *_format_accuracies(report_data, system, ALL_EMOTIONS, judge, conditions),
                    format_estimate(strict_accuracy, with_count=True),
                    format_estimate(span),
                ]
            )
    introduction = Paragraph(
        "These pool every emotion that the judge scores, even one for which it failed validation. "
        "Gated as wrong takes every planned pair, and scores 0 if a clip was gated or failed."
    )
    header = ["System", "Judge", *ACCURACY_TITLES.values(), "Mean, gated as wrong", "Span"]
    return Section("By judge", [introduction, Table(header, rows)])


def _build_emotion_table(report_data: IntensityReportData, judge: str) -> Table:
    rows = []
    for system, clips in report_data.results.clips_by_system.items():
        conditions_by_emotion: dict[str, _Conditions] = {}
        for language, emotion in list_tested_conditions(clips):
            conditions_by_emotion.setdefault(emotion, []).append((language, emotion))
        rows += [
            [
                system,
                emotion,
                _format_pass_rate_cell(report_data, system, emotion),
                *_format_accuracies(report_data, system, emotion, judge, conditions),
                format_estimate(report_data.results.get_estimate(system, emotion, judge, "span")),
                format_neutral_end(report_data, system, emotion, judge),
                _format_validation(report_data, judge, conditions),
            ]
            for emotion, conditions in conditions_by_emotion.items()
        ]
    header = ["System", "Emotion", PASS_RATE_TITLE, *ACCURACY_TITLES.values()]
    return Table([*header, "Span", "Neutral end", "Judge's validation"], rows)


def _format_pass_rate_cell(report_data: IntensityReportData, system: str, emotion: str) -> str:
    pass_rates = report_data.results.get_pass_rates(system, emotion, report_data.primary_judge)
    return " / ".join(format_pass_rates(pass_rates))


def _format_accuracies(
    report_data: IntensityReportData, system: str, emotion: str, judge: str, conditions: _Conditions
) -> Iterator[Inline]:
    """Yield the mean and pairwise accuracies, or "not scored" if no condition can be scored."""
    is_scored = not conditions or any(
        report_data.scales[judge, language].can_score(condition_emotion)
        for language, condition_emotion in conditions
    )
    for metric in ACCURACY_TITLES:
        estimate = report_data.results.get_estimate(system, emotion, judge, metric)
        yield format_estimate(estimate, with_count=True) if is_scored else "not scored"


def _format_validation(
    report_data: IntensityReportData, judge: str, conditions: _Conditions
) -> Inline:
    """Format the validation result of `judge` in each language of one emotion's `conditions`."""
    outcomes: list[Inline] = []
    for language, emotion in conditions:
        validity = report_data.scales[judge, language].get_validity(emotion)
        if validity:
            outcome = "passed" if validity.passed else Strong("failed")
            outcomes.append(t"{outcome} ({validity.accuracy:.2f})")
        else:
            outcomes.append("none")
    return join_inline(", ", outcomes)


def _build_published_claims_section(unmeasured_systems: list[UnmeasuredSystem]) -> Section | None:
    rows = [
        [system["system"], system["reason"], system["reports"], system["citation"]]
        for system in unmeasured_systems
        if system["verdict"] == CANNOT_RUN
    ]
    if not rows:
        return None
    introduction = Paragraph(
        "These systems could not be run, so their claims are not reproduced. Each paper has "
        "its own data, listeners and measure, and no figure below is comparable with one above."
    )
    table = Table(["System", "Why it was not run", "Its paper reports", "Source"], rows)
    return Section("Reported by their authors, not measured here", [introduction, table])


def _describe_control(clips: ArrayTable, knob_name: str) -> str:
    """Describe the control interface by the knob value or wording that each tier's clips had."""
    clips = drop_neutral_clips(clips)
    clips_per_tier = [clips[clips["tier"] == tier] for tier in TIERS]
    tier_tables = [table for table in clips_per_tier if len(table)]
    if len(tier_tables) < 2:
        return "none" if (clips["tier"] != "").any() else knob_name
    if all(len(set(table["wording"])) == 1 and table["wording"][0] for table in tier_tables):
        return "prompt: " + " / ".join(table["wording"][0] for table in tier_tables)
    if all(count_knobs(table) == 1 for table in tier_tables):
        return f"{knob_name} " + " / ".join(
            f"{np.nanmax(table['knob']):g}" for table in tier_tables
        )
    return "tiers as listed"
