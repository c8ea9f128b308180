"""The columns of values in the LaTeX tables, with their marks and their best values."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from string.templatelib import Template

from ttsgauge.core.labels import ALL_EMOTIONS
from ttsgauge.intensity.quality_statistics import DIFFERENCE_METRIC
from ttsgauge.intensity.report.cells import (
    FAILED_MARK,
    LOW_PASS_RATE_MARK,
    PAIR_TITLES,
    UNCORRECTED_MARK,
    UNVALIDATED_MARK,
    format_pass_rates,
)
from ttsgauge.intensity.report.data import (
    IntensityReportData,
    ValidationStatus,
    get_judge_title,
    list_tested_conditions,
)
from ttsgauge.intensity.report.main_row import (
    MainRow,
    PooledEstimate,
    build_main_row,
    get_pooled_estimate,
)
from ttsgauge.intensity.report.neutral_end import format_reached_count
from ttsgauge.intensity.report.ranking import Contender, list_outranked_systems, select_best_systems
from ttsgauge.intensity.report.sweeps import describe_failed_correction
from ttsgauge.intensity.verdict import CHANCE, CONTROLS, PROTOCOL_JUDGE, REVERSED
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.quality.measures import MOS, SPEAKER_SIMILARITY
from ttsgauge.rendering.document import Annotated, Inline, Strong, render_plain_text
from ttsgauge.rendering.formatting import MISSING

CONTROL_MARK, REVERSED_MARK, OUTRANKED_MARK = "*", "ʳ", "↓"
NEUTRAL_TITLE, PASS_RATE_TITLE, CORRELATION_TITLE = "Neutral", "Pass rate", "τ"
QUALITY_TITLES = {MOS: "MOS", SPEAKER_SIMILARITY: "Sim."}
VALIDATION_MARKS = {
    ValidationStatus.FAILED: FAILED_MARK,
    ValidationStatus.UNVALIDATED: UNVALIDATED_MARK,
}
_VERDICT_MARKS = {CONTROLS: CONTROL_MARK, REVERSED: REVERSED_MARK}


def get_judge_statuses(
    report_data: IntensityReportData, judge: str
) -> dict[tuple[str, str], ValidationStatus]:
    """Return the status of `judge` by (language, emotion). A baseline claims no validity."""
    if get_judge_class(judge).is_baseline and judge != report_data.primary_judge:
        return {}
    return report_data.get_validation_statuses(report_data.results.clips, judge)


def format_validation_marks(statuses: Mapping[tuple[str, str], ValidationStatus]) -> str:
    return "".join(mark for status, mark in VALIDATION_MARKS.items() if status in statuses.values())


@dataclass(frozen=True)
class Cell:
    value: Inline = MISSING
    marks: str = ""
    annotation: Inline = ""
    is_best: bool = False

    def format_inline(self) -> Inline:
        value = Strong(self.value) if self.is_best else self.value
        marked_value = t"{value}" + Template(self.marks)
        return Annotated(marked_value, self.annotation) if self.annotation else marked_value


@dataclass(frozen=True)
class Column:
    group: str
    title: Inline
    cells: dict[str, Cell]  # by system
    judge: str = ""  # empty unless it shows accuracies or spans

    @property
    def filled_cells(self) -> list[Cell]:
        return [cell for cell in self.cells.values() if cell.value != MISSING]


@dataclass(frozen=True)
class ColumnBuilder:
    report_data: IntensityReportData

    @cached_property
    def rows(self) -> dict[str, MainRow]:
        systems = self.report_data.results.clips_by_system
        return {system: build_main_row(self.report_data, system) for system in systems}

    @cached_property
    def mean_column(self) -> Column:
        """The accuracy on which the verdict rests, with its interval and its significance."""
        column = self._build_ranked_column(
            Annotated("Mean", "[95% CI]"), lambda row: row.mean_accuracy, is_mean=True
        )
        best_systems = [system for system, cell in column.cells.items() if cell.is_best]
        outranked_systems = list_outranked_systems(self.report_data, best_systems)
        for system, cell in column.cells.items():
            row = self.rows[system]
            if cell.value == MISSING:
                continue
            marks = CONTROL_MARK if system in self._controlling_systems else ""
            marks += (
                UNCORRECTED_MARK if describe_failed_correction(self.report_data, system) else ""
            )
            marks += OUTRANKED_MARK if system in outranked_systems else ""
            marks += LOW_PASS_RATE_MARK if row.has_low_pass_rate else ""
            _, low, high, *_ = row.mean_accuracy.estimate
            column.cells[system] = replace(
                cell, marks=marks, annotation=f"[{low:z.2f}, {high:z.2f}]"
            )
        return column

    @cached_property
    def protocol_columns(self) -> list[Column]:
        """The protocol's three accuracies, and the span."""

        def build_pair_column(metric: str) -> Column:
            title = render_plain_text(PAIR_TITLES[metric]).replace(" ", "")
            return self._build_ranked_column(title, lambda row: row.pair_accuracies[metric])

        span_column = self._build_ranked_column("Span", lambda row: row.span, null_value=0)
        return [*map(build_pair_column, PAIR_TITLES), span_column]

    def build_emotion_columns(self) -> list[Column]:
        conditions = list_tested_conditions(self.report_data.results.clips)
        emotions = dict.fromkeys(emotion for _, emotion in conditions)
        return list(map(self._build_emotion_column, emotions))

    def build_judge_columns(self) -> list[Column]:
        """Build the mean accuracy of each judge that has no other column."""

        def build_column(judge: str) -> Column:
            column = self._build_ranked_column(
                get_judge_title(judge),
                lambda row: get_pooled_estimate(self.report_data, row.system, judge, "accuracy"),
                is_mean=True,
            )
            marks = format_validation_marks(get_judge_statuses(self.report_data, judge))
            return replace(column, group="Accuracy by", title=t"{column.title}" + Template(marks))

        judges = self.report_data.secondary_judges
        return [build_column(judge) for judge in judges if judge != self.report_data.protocol_judge]

    def build_correlation_column(self) -> Column:
        cells = {}
        for system in self.rows:
            tau = self.report_data.get_pooled_estimate(system, "rank_correlation")
            cells[system] = Cell(t"{tau.value:z.2f}") if tau.n else Cell()
        return Column(
            self.report_data.primary_title, CORRELATION_TITLE, cells, self.report_data.primary_judge
        )

    def build_neutral_column(self) -> Column:
        cells = {
            system: Cell(format_reached_count(self.report_data, system)) for system in self.rows
        }
        return Column("", NEUTRAL_TITLE, cells)

    def build_pair_count_column(self) -> Column:
        counts = {system: row.mean_accuracy.estimate.n for system, row in self.rows.items()}
        cells = {system: Cell(str(count) if count else MISSING) for system, count in counts.items()}
        return replace(self.mean_column, title="Pairs", cells=cells)

    def build_pass_rate_column(self) -> Column:
        cells = {
            system: Cell("/".join(format_pass_rates(row.pass_rates)))
            for system, row in self.rows.items()
        }
        return Column(PASS_RATE_TITLE, "W/M/S", cells)

    def build_quality_columns(self) -> list[Column]:
        """Build the strong-minus-weak differences, of which none is a system's merit."""

        def build_cell(system: str, measure: str) -> Cell:
            results = self.report_data.results
            difference = results.get_estimate(system, ALL_EMOTIONS, measure, DIFFERENCE_METRIC)
            return Cell(t"{difference.value:z.2f}") if difference.n else Cell()

        return [
            Column("S−W", title, {system: build_cell(system, measure) for system in self.rows})
            for measure, title in QUALITY_TITLES.items()
        ]

    @cached_property
    def _controlling_systems(self) -> set[str]:
        return {
            system
            for system, row in self.rows.items()
            if row.verdict.verdict == CONTROLS
            and not describe_failed_correction(self.report_data, system)
        }

    def _build_ranked_column(
        self,
        title: Inline,
        get_estimate: Callable[[MainRow], PooledEstimate],
        null_value: float = CHANCE,
        is_mean: bool = False,
    ) -> Column:
        estimates = {system: get_estimate(row) for system, row in self.rows.items()}
        contenders = {
            system: Contender(
                pooled.estimate.value,
                system in self._controlling_systems
                and pooled.estimate.low > null_value
                and self._is_valid(system, pooled),
                self._list_coverage(system, pooled.judge, pooled.omitted_emotions, is_mean),
            )
            for system, pooled in estimates.items()
            if pooled.estimate.n
        }
        judge = next(iter(estimates.values())).judge
        return Column(get_judge_title(judge), title, self._build_cells(contenders, {}), judge)

    def _build_emotion_column(self, emotion: str) -> Column:
        results, judge = self.report_data.results, self.report_data.primary_judge
        contenders, marks = {}, {}
        for system, clips in results.clips_by_system.items():
            accuracy = results.get_estimate(system, emotion, judge, "accuracy")
            if not accuracy.n:
                continue
            verdict = results.get_emotion_verdicts(system)[emotion].verdict
            statuses = self.report_data.get_validation_statuses(clips[clips["emotion"] == emotion])
            is_invalid = ValidationStatus.FAILED in statuses.values()
            verdict_mark = _VERDICT_MARKS.get(verdict, "")
            if describe_failed_correction(self.report_data, system, emotion):
                verdict_mark = UNCORRECTED_MARK
            marks[system] = verdict_mark + (FAILED_MARK if is_invalid else "")
            is_eligible = verdict_mark == CONTROL_MARK and system in self._controlling_systems
            coverage = self._list_pair_kinds(system, emotion, judge)
            contenders[system] = Contender(accuracy.value, is_eligible, coverage)
        cells = self._build_cells(contenders, marks)
        return Column(self.report_data.primary_title, emotion, cells, judge)

    def _build_cells(
        self, contenders: Mapping[str, Contender], marks: Mapping[str, str]
    ) -> dict[str, Cell]:
        best_systems = select_best_systems(self.report_data, contenders)
        return {
            system: Cell(
                t"{contenders[system].value:z.2f}",
                marks.get(system, ""),
                is_best=system in best_systems,
            )
            if system in contenders
            else Cell()
            for system in self.rows
        }

    def _is_valid(self, system: str, pooled: PooledEstimate) -> bool:
        """Return whether `pooled` says more of emotion than of volume, for at least one emotion."""
        if pooled.judge != self.report_data.primary_judge and (
            get_judge_class(pooled.judge).is_baseline
            or (pooled.judge == PROTOCOL_JUDGE and self.report_data.level_warning)
        ):
            return False
        emotions = self.report_data.list_judged_emotions(system, pooled.judge)
        return bool(set(emotions) - {*pooled.omitted_emotions, *pooled.failed_emotions})

    def _list_coverage(
        self, system: str, judge: str, omitted_emotions: Iterable[str], is_mean: bool
    ) -> frozenset[str]:
        """Return the emotions that an estimate pools and, for a mean, its kinds of pair."""
        emotions = frozenset(self.report_data.list_judged_emotions(system, judge))
        pair_kinds = self._list_pair_kinds(system, ALL_EMOTIONS, judge) if is_mean else frozenset()
        return emotions.difference(omitted_emotions) | pair_kinds

    def _list_pair_kinds(self, system: str, emotion: str, judge: str) -> frozenset[str]:
        results = self.report_data.results
        return frozenset(
            kind for kind in PAIR_TITLES if results.get_estimate(system, emotion, judge, kind).n
        )
