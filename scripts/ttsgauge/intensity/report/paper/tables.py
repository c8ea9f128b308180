"""The tables of eit_table.tex, for one column of a paper, and of eit_table_wide.tex."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from string.templatelib import Template

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.intensity.report.data import IntensityReportData, get_judge_title
from ttsgauge.intensity.report.paper.citations import (
    UNOFFICIAL_ENGINES,
    append_citation,
    get_system_key,
)
from ttsgauge.intensity.report.paper.columns import (
    Column,
    ColumnBuilder,
    format_validation_marks,
    get_judge_statuses,
)
from ttsgauge.intensity.report.paper.notes import build_notes, iter_caption
from ttsgauge.intensity.report.ranking import group_systems_by_language
from ttsgauge.intensity.verdict import BASELINE_JUDGE, CANNOT_RUN, PROTOCOL_JUDGE
from ttsgauge.rendering.document import (
    ColumnGroup,
    Emphasis,
    Inline,
    MergedCell,
    Row,
    Strong,
    Table,
    Wrapped,
)
from ttsgauge.rendering.latex_table import ONE_COLUMN, TWO_COLUMNS, FloatLayout, fits_layout

_VERDICT_WIDTH = 5  # ems


def build_column_table(builder: ColumnBuilder) -> Table:
    """Build the table of each verdict, the mean behind it, and the protocol's values."""
    columns = [builder.mean_column, *builder.protocol_columns]
    return _build_table(builder.report_data, columns, ONE_COLUMN)


def build_wide_table(builder: ColumnBuilder) -> Table:
    """Build the table that adds the pass rates and, as far as they fit, the other measures."""
    emotions, correlation, judges, quality, neutral = (
        [column for column in columns if column.filled_cells]
        for columns in (
            builder.build_emotion_columns(),
            [builder.build_correlation_column()],
            builder.build_judge_columns(),
            builder.build_quality_columns(),
            [builder.build_neutral_column()],
        )
    )
    if len(emotions) == 1:
        emotions = []
    mean = [builder.mean_column, builder.build_pair_count_column()]
    protocol, pass_rate = builder.protocol_columns, builder.build_pass_rate_column()
    printed_order = [
        *mean,
        *emotions,
        *correlation,
        *protocol,
        *judges,
        *neutral,
        pass_rate,
        *quality,
    ]

    def build_table(selection: list[Column]) -> Table:
        columns = [column for column in printed_order if any(column is item for item in selection)]
        return _build_table(builder.report_data, columns, TWO_COLUMNS)

    selection = [*mean, *protocol, pass_rate]
    judges_by_priority = sorted(judges, key=lambda column: column.judge == BASELINE_JUDGE)
    single_columns = [[column] for column in (*judges_by_priority, *correlation)]
    for optional_columns in (neutral, emotions, quality, *single_columns):
        if fits_layout(build_table(selection + optional_columns), TWO_COLUMNS):
            selection = selection + optional_columns
    return build_table(selection)


def _build_table(
    report_data: IntensityReportData, columns: Sequence[Column], layout: FloatLayout
) -> Table:
    study, is_wide = report_data.study, layout == TWO_COLUMNS
    header = ["System", "Verdict"]
    column_count = len(header) + len(columns)
    column_groups = [
        _build_column_group(report_data, list(group))
        for _, group in groupby(columns, lambda column: column.group)
    ]

    def format_row(system: str) -> Row:
        description = study.get_system(system)
        name: Inline = Strong(system) if description.is_highlighted else system
        name = append_citation(name, get_system_key(description))
        return [
            t"{name}, unofficial" if description.engine in UNOFFICIAL_ENGINES else name,
            Wrapped(report_data.results.get_verdict(system).verdict, _VERDICT_WIDTH),
            *(column.cells[system].format_inline() for column in columns),
        ]

    rows: list[Row] = []
    for languages, systems in group_systems_by_language(report_data).items():
        if report_data.is_multilingual:
            heading = " and ".join(LANGUAGE_NAMES[language] for language in languages)
            rows.append([MergedCell(Emphasis(heading), column_count)])
        rows += map(format_row, systems)
    return Table(
        header,
        rows,
        column_groups,
        footer_rows=list(_iter_unmeasured_rows(report_data, column_count, is_wide)),
        caption=list(iter_caption(report_data, is_wide)),
        notes=build_notes(report_data, columns, layout),
    )


def _build_column_group(report_data: IntensityReportData, columns: list[Column]) -> ColumnGroup:
    """Group `columns` under their title, which has the marks on validation if it is a judge's."""
    title, judge, marks = columns[0].group, columns[0].judge, ""
    if judge and title == get_judge_title(judge):
        marks = format_validation_marks(get_judge_statuses(report_data, judge))
        if judge == PROTOCOL_JUDGE:
            title = f"Relative Attributes ({title})"
    return ColumnGroup(t"{title}" + Template(marks), [column.title for column in columns])


def _iter_unmeasured_rows(
    report_data: IntensityReportData, column_count: int, is_wide: bool
) -> Iterator[Row]:
    published_rows: list[Row] = []
    for system in report_data.study.unmeasured:
        if system["verdict"] != CANNOT_RUN:
            yield [system["system"], MergedCell(Emphasis(system["verdict"]), column_count - 1)]
            continue
        text = system["summary"]
        if is_wide:
            text += f" Not run: {system['reason']}."
        name = append_citation(system["system"], system["reference"])
        published_rows.append([name, MergedCell(text, column_count - 1)])
    if published_rows:
        heading = "Cannot be run: what each paper reports, by its own measure"
        yield [MergedCell(Emphasis(heading), column_count)]
        yield from published_rows
