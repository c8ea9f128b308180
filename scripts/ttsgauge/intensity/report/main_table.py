"""The start of eit_table.md: the grid of verdicts, the main table, and the cautions on both."""

from collections import defaultdict
from collections.abc import Iterator

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.intensity.report.cautions import list_cautions
from ttsgauge.intensity.report.cells import (
    FAILED_MARK,
    LOW_PASS_RATE_MARK,
    PAIR_TITLES,
    UNVALIDATED_MARK,
    format_judge_name,
    format_pass_rates,
    format_verdict_cell,
)
from ttsgauge.intensity.report.data import IntensityReportData, get_judge_title
from ttsgauge.intensity.report.grid import build_verdict_grid
from ttsgauge.intensity.report.main_row import MainRow, PooledEstimate, build_main_row
from ttsgauge.intensity.report.neutral_end import format_pooled_neutral_end
from ttsgauge.intensity.report.notes import iter_warnings
from ttsgauge.intensity.report.sweeps import iter_selection_cautions
from ttsgauge.rendering.document import (
    Annotated,
    Block,
    BulletList,
    Emphasis,
    Inline,
    MergedCell,
    Paragraph,
    Row,
    Table,
    join_inline,
)
from ttsgauge.rendering.formatting import MISSING, format_estimate


def build_overview(report_data: IntensityReportData) -> list[Block]:
    """Build the blocks that open eit_table.md, the report and the API's display."""
    blocks: list[Block] = [
        build_verdict_grid(report_data),
        *map(Paragraph, iter_warnings(report_data)),
        build_main_table(report_data),
    ]
    if cautions := [*iter_selection_cautions(report_data), *_iter_system_cautions(report_data)]:
        blocks.append(BulletList(cautions))
    return blocks


def build_main_table(report_data: IntensityReportData) -> Table:
    """Build the table with one row per system, measured or not."""
    primary_title = report_data.primary_title
    protocol_title = get_judge_title(report_data.protocol_judge)
    header: list[Inline] = [
        "System",
        "Verdict",
        Annotated(primary_title, "mean"),
        *(Annotated(protocol_title, title) for title in PAIR_TITLES.values()),
        Annotated(protocol_title, "span"),
        Annotated(primary_title, "neutral end"),
        Annotated("Pass rate", "W / M / S"),
    ]
    rows = [build_main_row(report_data, system) for system in report_data.results.clips_by_system]
    unscored_emotions = report_data.list_unscored_emotions()
    footer_rows: list[Row] = [
        [
            system["system"],
            MergedCell(t"{Emphasis(system['verdict'])} ({system['reason']})", len(header) - 1),
        ]
        for system in report_data.study.unmeasured
    ]
    return Table(
        header,
        [_format_row(report_data, row, unscored_emotions) for row in rows],
        footer_rows=footer_rows,
        caption=list(_iter_caption(report_data)),
        notes=list(_iter_notes(report_data, rows)),
        style="main",
    )


def _format_row(
    report_data: IntensityReportData, row: MainRow, unscored_emotions: list[str]
) -> list[Inline]:
    """Format `row`. No cell names `unscored_emotions`, which a warning names once."""
    mean_accuracy = _format_pooled_estimate(row.mean_accuracy, unscored_emotions)
    if not row.mean_accuracy.estimate.n and report_data.list_excluded_emotions(row.system):
        mean_accuracy = "not valid"
    pass_rates = " / ".join(format_pass_rates(row.pass_rates))
    return [
        row.system,
        format_verdict_cell(row.verdict),
        mean_accuracy,
        *(
            _format_pooled_estimate(accuracy, unscored_emotions)
            for accuracy in row.pair_accuracies.values()
        ),
        _format_pooled_estimate(row.span, unscored_emotions, with_count=False),
        format_pooled_neutral_end(report_data, row.system, row.neutral_rate.marks),
        pass_rates + (LOW_PASS_RATE_MARK if row.has_low_pass_rate else ""),
    ]


def _format_pooled_estimate(
    pooled: PooledEstimate, unscored_emotions: list[str], with_count: bool = True
) -> Inline:
    """Format as "0.81† [0.70, 0.89] n=36, without sad"."""
    cell = format_estimate(pooled.estimate, with_count=with_count, mark=pooled.marks)
    omitted_emotions = [name for name in pooled.omitted_emotions if name not in unscored_emotions]
    if not omitted_emotions:
        return cell
    omission = t"without {join_inline(', ', omitted_emotions)}"
    if isinstance(cell, Annotated):
        return Annotated(cell.value, t"{cell.annotation}, {omission}")
    return Annotated(cell, omission)


def _iter_caption(report_data: IntensityReportData) -> Iterator[Inline]:
    judges = dict.fromkeys([report_data.primary_judge, report_data.protocol_judge])
    yield (
        t"Accuracy: the proportion of pairs of weak (W), medium (M) and strong (S) clips that a "
        t"judge, {join_inline(' or ', map(format_judge_name, judges))}, orders as asked."
    )
    yield "Chance is 0.5. The verdict rests on the mean."


def _iter_notes(report_data: IntensityReportData, rows: list[MainRow]) -> Iterator[Inline]:
    yield f"Brackets hold 95% intervals, n counts pairs, and {MISSING} was not measured."
    yield (
        "Span is the score of strong minus that of weak, where real emotion minus real neutral is "
        "1. The neutral end counts the emotions whose weak tier scores as neutral speech does, and "
        "needs neutral clips. Its gap is weak minus neutral."
    )
    condition = ""
    if report_data.has_transcripts:
        condition = " and are intelligible by their character error rate (CER)"
    yield f"The pass rate is the proportion of clips that can be scored{condition}."
    yield from _iter_validation_notes(report_data, rows)
    if any(row.has_low_pass_rate for row in rows):
        yield (
            f"{LOW_PASS_RATE_MARK} Under half of a tier's clips pass, and the row describes only "
            "those that do."
        )


def _iter_validation_notes(
    report_data: IntensityReportData, rows: list[MainRow]
) -> Iterator[Inline]:
    """Yield the reason for which a mean omits an emotion, and the meaning of each mark in use."""
    if excluded_emotions := dict.fromkeys(
        emotion for row in rows for emotion in report_data.list_excluded_emotions(row.system)
    ):
        yield (
            t"{report_data.primary_title} failed validation for "
            t"{join_inline(', ', excluded_emotions)}, which its mean and the verdict omit."
        )
    emotions_by_note: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for pooled in (pooled for row in rows for pooled in row.list_estimates()):
        title = get_judge_title(pooled.judge)
        emotions_by_note[FAILED_MARK, title, "failed validation"] += pooled.failed_emotions
        emotions_by_note[UNVALIDATED_MARK, title, "has no validation"] += (
            pooled.unvalidated_emotions
        )
    for (mark, title, outcome), emotions in sorted(emotions_by_note.items()):
        if emotions:
            names = join_inline(", ", dict.fromkeys(emotions))
            yield t"{mark} Includes {names}, for which {title} {outcome} on real speech."


def _iter_system_cautions(report_data: IntensityReportData) -> Iterator[Inline]:
    """Yield each caution once, with its systems, and then the languages."""
    systems_by_caution = defaultdict(list)
    for system in report_data.results.clips_by_system:
        for caution in list_cautions(report_data, system):
            systems_by_caution[caution].append(system)
    for caution, systems in systems_by_caution.items():
        yield t"For {join_inline(', ', systems)}, {caution}."
    if report_data.is_multilingual:
        sentences = [
            t"In {LANGUAGE_NAMES[str(language)]}: {join_inline(', ', clips['system'].unique())}."
            for language, clips in report_data.results.clips.groupby("language", sort=False)
        ]
        yield (
            t"Each language has its own speaker, sentences, recogniser and scales, which may "
            t"explain a difference between systems. {join_inline(' ', sentences)}"
        )
