"""The document of a comparison: a table for each subject, the notes, and the budgets' result."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.core.progress import format_count
from ttsgauge.paired.formatting import (
    describe_intervals,
    format_difference,
    format_name_pair,
    format_value,
)
from ttsgauge.paired.model import (
    EXCEEDED,
    NOT_SIGNIFICANT,
    TOO_LITTLE_DATA,
    UNDECIDED,
    WITHIN,
    Difference,
    Metric,
    Subject,
)
from ttsgauge.rendering.document import (
    Block,
    BulletList,
    Document,
    Image,
    Inline,
    Paragraph,
    Section,
    Strong,
    Table,
)

type MetricLookup = Mapping[tuple[str, str], Metric]  # by suite and name

_SENTENCE_BOUNDARY = re.compile(r"(?<=\.) (?=[A-Z])")
# In this order, so that the worst outcome ends a log.
_BUDGET_TITLES: dict[str, Inline] = {
    WITHIN: "Within budget",
    UNDECIDED: "Budget undecided",
    EXCEEDED: Strong("Budget exceeded"),
}


def build_document(
    run_names: tuple[str, str],
    rows: Sequence[Difference],
    notes: Sequence[str],
    metrics: MetricLookup,
    figure_file: str = "",
) -> Document:
    rows_by_subject = defaultdict(list)
    for row in rows:
        rows_by_subject[row.subject].append(row)
    blocks: list[Block] = [BulletList([t"A: {run_names[0]}", t"B: {run_names[1]}"])]
    blocks += [
        Section(
            f"{subject.suite.capitalize()}: {format_subject(subject)}",
            list(_build_subject_blocks(subject_rows, metrics)),
        )
        for subject, subject_rows in rows_by_subject.items()
    ]
    if figure_file:
        blocks.append(Section("Figure", [Image(figure_file, "differences with their intervals")]))
    blocks.append(Section("Notes", [BulletList([*notes, *_describe_method(rows, metrics)])]))
    blocks.append(Section("Result", [BulletList(list(_summarize_rows(rows)))]))
    return Document("Comparison", blocks)


def format_subject(subject: Subject) -> str:
    names = format_name_pair(subject.name_a, subject.name_b)
    parts = (names, LANGUAGE_NAMES.get(subject.language), subject.condition)
    return ", ".join(filter(None, parts))


def format_metric_name(row: Difference) -> str:
    return f"{row.metric} ({row.judge})" if row.judge else row.metric


def summarize_budgets(rows: Sequence[Difference]) -> dict[str, int]:
    """Return the number of rows with each outcome of a budget."""
    counts = Counter(row.budget_outcome for row in rows)
    return {outcome: counts[outcome] for outcome in (EXCEEDED, UNDECIDED, WITHIN)}


def _build_subject_blocks(rows: Sequence[Difference], metrics: MetricLookup) -> Iterator[Block]:
    if rows[0].warning:
        yield Paragraph(Strong(rows[0].warning))
    table_rows: list[list[Inline]] = []
    for row in rows:
        metric = metrics[row.suite, row.metric]
        is_significant = row.outcome not in (NOT_SIGNIFICANT, TOO_LITTLE_DATA)
        table_rows.append(
            [
                row.metric,
                format_value(row.a, metric),
                format_value(row.b, metric),
                format_difference(row, metric),
                str(row.n_a) if row.n_a == row.n_b else f"{row.n_a}, {row.n_b}",
                Strong(row.outcome) if is_significant else row.outcome,
            ]
        )
    yield Table(["Metric", "A", "B", "Paired B − A", "n", "Outcome"], table_rows)
    names_by_note = defaultdict(list)
    for row in rows:
        judge_note = f"The judge is {row.judge}." if row.judge else ""
        for sentence in filter(None, [judge_note, *_SENTENCE_BOUNDARY.split(row.note)]):
            names_by_note[sentence].append(row.metric)
    if names_by_note:
        yield BulletList([f"{', '.join(names)}: {note}" for note, names in names_by_note.items()])


def _describe_method(rows: Sequence[Difference], metrics: MetricLookup) -> Iterator[str]:
    yield describe_intervals(rows)
    yield "A and B cover only the items that have a value in both, and n counts their values."
    if any(metric.is_typical_time for metric in metrics.values()):
        yield (
            "For a time or an RTF, A and B are medians, and the paired B − A is a trimmed mean of "
            "each pair's difference, so it need not equal theirs. Unless A and B took turns in one "
            "run, its interval allows for drift."
        )


def _summarize_rows(rows: Sequence[Difference]) -> Iterator[Inline]:
    counts = Counter(row.outcome for row in rows)
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    yield f"{format_count(len(rows), 'row')}: {outcomes}."
    for budget_outcome, title in _BUDGET_TITLES.items():
        for row in rows:
            if row.budget_outcome == budget_outcome:
                yield t"{title}: {_describe_budget(row)}."


def _describe_budget(row: Difference) -> str:
    details = [] if row.budget is None else [f"budget {row.budget:.4g}"]
    if row.difference is not None:
        details.append(f"difference {row.difference:+z.4g}")
    elif row.budget_outcome == UNDECIDED:
        details.append(TOO_LITTLE_DATA)
    location = f"{format_metric_name(row)} of {format_subject(row.subject)}"
    return f"{location} ({', '.join(details)})" if details else location
