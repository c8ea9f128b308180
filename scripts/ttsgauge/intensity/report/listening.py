"""The listening test's section of eit_table.md."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ttsgauge.core.labels import ALL_EMOTIONS, TIERS
from ttsgauge.core.progress import format_count
from ttsgauge.intensity.listening.terms import (
    AGREEMENT,
    ALL_SYSTEMS,
    ATTENTION_CHECK_COUNT,
    LISTENERS,
    MAX_FAILED_CHECKS,
    MIN_LISTENERS,
)
from ttsgauge.intensity.report.cells import ACCURACY_TITLES, PASS_RATE_TITLE
from ttsgauge.intensity.report.data import get_judge_title
from ttsgauge.intensity.statistics import ESTIMATE_COLUMNS
from ttsgauge.io.result_tables import read_table
from ttsgauge.rendering.document import (
    Block,
    BulletList,
    Emphasis,
    Inline,
    Paragraph,
    Section,
    Strong,
    Table,
)
from ttsgauge.rendering.formatting import FEW_SAMPLES_MARK, MISSING, format_estimate
from ttsgauge.stats.intervals import Estimate

_NOTES = [
    "An accuracy is the proportion of answers that order a pair as asked; chance is 0.5, and n "
    "counts answers. Brackets hold 95% intervals, which allow for other listeners and other "
    "sentences. The verdicts above do not use these figures.",
    "Agreement is the proportion of answers that choose the clip which a judge scores as stronger; "
    'its tie scores 0.5. "Each other" is the proportion of the other answers to the same pair that '
    "choose alike. Near 0.5, the listeners heard no common order for a judge to agree with.",
    "Listeners heard a sample of the sentences, matched in loudness, and only clips that pass. "
    f"Each got at least {ATTENTION_CHECK_COUNT - MAX_FAILED_CHECKS} of {ATTENTION_CHECK_COUNT} "
    "attention checks right.",
    f"{FEW_SAMPLES_MARK} marks a row in which a figure rests on fewer than {MIN_LISTENERS} "
    "listeners.",
]


@dataclass(frozen=True)
class ListeningTables:
    """The contents of listening_summary.csv and listening_files.csv."""

    summary: pd.DataFrame
    answer_files: pd.DataFrame

    @classmethod
    def from_files(cls, summary_path: Path, answer_files_path: Path) -> ListeningTables:
        return cls(
            read_table(summary_path, [*ESTIMATE_COLUMNS, LISTENERS]),
            read_table(answer_files_path, ["counted"]),
        )


def build_listening_section(tables: ListeningTables) -> Section:
    answer_files = tables.answer_files
    listener_count = answer_files.loc[answer_files["counted"] > 0, "listener"].nunique()
    blocks: list[Block] = []
    if listener_count:
        blocks += _iter_result_blocks(tables.summary, listener_count)
    else:
        blocks.append(Paragraph(Strong("No answers could be counted.")))
    exclusions = [
        [row["answer_file"], f"{row['counted']:.0f}", row["remark"]]
        for row in answer_files.to_dict("records")
        if row["remark"]
    ]
    if exclusions:
        table = Table(["File", "Answers counted", "Why"], exclusions)
        blocks.append(Section("Answers left out", [table]))
    return Section("Listening test", blocks)


def _iter_result_blocks(summary: pd.DataFrame, listener_count: int) -> Iterator[Block]:
    introduction: Inline = (
        f"{format_count(listener_count, 'listener')} chose the stronger clip of each pair."
    )
    if listener_count < MIN_LISTENERS:
        warning = Strong(f"That is fewer than {MIN_LISTENERS} listeners: too few to rely on.")
        introduction = t"{introduction} {warning}"
    is_pooled = summary["emotion"] == ALL_EMOTIONS
    yield Paragraph(introduction)
    yield _build_result_table(summary[is_pooled], ["system"])
    emotion_table = _build_result_table(summary[~is_pooled], ["system", "emotion"])
    yield Section("Listeners by emotion", [emotion_table, BulletList(_NOTES)])


def _build_result_table(summary: pd.DataFrame, key_columns: list[str]) -> Table:
    """Build a table with one row for each distinct value of `key_columns`."""
    judges = summary.loc[summary["metric"] == AGREEMENT, "judge"].unique()
    header: list[Inline] = [column.capitalize() for column in key_columns]
    header += ["Listeners", PASS_RATE_TITLE, *ACCURACY_TITLES.values()]
    header += [
        f"Agreement with {'each other' if judge == LISTENERS else get_judge_title(judge)}"
        for judge in judges
    ]
    rows = []
    for labels, group in summary.groupby(key_columns, sort=False):
        estimates = {
            (row["judge"], row["metric"]): Estimate(
                row["value"], row["low"], row["high"], int(row["n"])
            )
            for row in group.to_dict("records")
        }
        pass_rates = [estimates.get(("", f"pass_rate_{tier}")) for tier in TIERS]
        keys = [(LISTENERS, metric) for metric in ACCURACY_TITLES]
        keys += [(judge, AGREEMENT) for judge in judges]
        rows.append(
            [
                *(Emphasis("all systems") if name == ALL_SYSTEMS else str(name) for name in labels),
                _format_listener_count(group),
                " / ".join(MISSING if rate is None else f"{rate.value:.2f}" for rate in pass_rates),
                *(format_estimate(estimates.get(key, Estimate()), with_count=True) for key in keys),
            ]
        )
    return Table(header, rows)


def _format_listener_count(summary: pd.DataFrame) -> str:
    """Format the listener count, or its range if it differs between pairs of tiers."""
    accuracies = summary[summary["metric"].isin(ACCURACY_TITLES) & (summary["n"] > 0)]
    max_count = int(summary[LISTENERS].max())
    min_count = int(min(accuracies[LISTENERS], default=max_count))
    count_text = f"{min_count} to {max_count}" if min_count < max_count else str(max_count)
    return count_text + FEW_SAMPLES_MARK if min_count < MIN_LISTENERS else count_text
