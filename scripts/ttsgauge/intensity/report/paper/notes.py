"""The caption and the notes of a LaTeX table, which define what its columns show."""

from collections.abc import Iterator, Mapping, Sequence
from string.templatelib import Template

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.intensity.report.cells import LOW_PASS_RATE_MARK, UNCORRECTED_MARK
from ttsgauge.intensity.report.data import IntensityReportData, ValidationStatus, get_judge_title
from ttsgauge.intensity.report.paper.columns import (
    CONTROL_MARK,
    CORRELATION_TITLE,
    NEUTRAL_TITLE,
    OUTRANKED_MARK,
    PASS_RATE_TITLE,
    QUALITY_TITLES,
    REVERSED_MARK,
    VALIDATION_MARKS,
    Column,
    get_judge_statuses,
)
from ttsgauge.intensity.report.paper.phrases import join_with_and
from ttsgauge.intensity.verdict import INSUFFICIENT, MIN_CLUSTERS
from ttsgauge.quality.measures import MOS, SPEAKER_SIMILARITY
from ttsgauge.rendering.document import Inline, Math, join_inline
from ttsgauge.rendering.latex import estimate_width
from ttsgauge.rendering.latex_table import FloatLayout, fits_notes

_P_VALUE = Math("p{<}0.05")
_VALIDATION_OUTCOMES = {
    ValidationStatus.FAILED: ("failed validation", "Invalid for an emotion"),
    ValidationStatus.UNVALIDATED: ("has no validation", "Not fully validated"),
}


def iter_caption(report_data: IntensityReportData, is_wide: bool) -> Iterator[Inline]:
    subject = "Emotion intensity test in detail" if is_wide else "Emotion intensity test"
    yield f"{subject}: accuracy in ordering weak (W), medium (M) and strong (S) clips."
    yield "Chance is 0.5."
    if (report_data.results.verdicts["verdict"] == INSUFFICIENT).any():
        yield f"A verdict needs {MIN_CLUSTERS} sentences."
    if not report_data.study.recognizers:
        yield "Intelligibility was not checked."
    if report_data.level_warning:
        yield "Audio was not level-matched for RA."


def build_notes(
    report_data: IntensityReportData, columns: Sequence[Column], layout: FloatLayout
) -> list[Inline]:
    """Define the marks and terms of `columns`, in the brief wording if the full one is too long."""
    full_notes, brief_notes = zip(*_iter_note_wordings(report_data, columns), strict=True)
    notes = list(full_notes)
    savings = [
        estimate_width(full_note) - estimate_width(brief_note)
        for full_note, brief_note in zip(full_notes, brief_notes, strict=True)
    ]
    for index in sorted(range(len(notes)), key=savings.__getitem__, reverse=True):
        if not fits_notes(notes, layout):
            notes[index] = brief_notes[index]
    return notes


def _iter_note_wordings(
    report_data: IntensityReportData, columns: Sequence[Column]
) -> Iterator[tuple[Inline, Inline]]:
    """Yield each note in full and in brief."""
    cells = [cell for column in columns for cell in column.filled_cells]
    marks = {mark for cell in cells for mark in cell.marks}
    yield (
        "Span: S−W, where real emotion minus real neutral is 1.",
        "Span: S−W, normalised.",
    )
    yield from _iter_column_wordings(report_data, columns)
    if CONTROL_MARK in marks:
        note = Template(CONTROL_MARK) + t"Control shown, {_P_VALUE}."
        yield note, note
    if UNCORRECTED_MARK in marks:
        mark = Template(UNCORRECTED_MARK)
        yield mark + t"Fails Holm's correction over its sweep.", mark + t"Fails sweep correction."
    if REVERSED_MARK in marks:
        note = Template(REVERSED_MARK) + t"Reversed."
        yield note, note
    if any(cell.is_best for cell in cells):
        scope = t" per language" if report_data.is_multilingual else t""
        yield (
            t"Bold: best{scope} above chance, of the systems with control.",
            t"Bold: best with *{scope}.",
        )
    if OUTRANKED_MARK in marks:
        mark = Template(OUTRANKED_MARK)
        yield (
            mark + t"Below the best, paired {_P_VALUE} (Bonferroni).",
            mark + t"Below best, {_P_VALUE}.",
        )
    if LOW_PASS_RATE_MARK in marks:
        mark = Template(LOW_PASS_RATE_MARK)
        yield mark + t"Under half of a tier's clips passed.", mark + t"A pass rate under 0.5."
    yield from _iter_validation_wordings(report_data, columns)
    yield from _iter_omission_wordings(report_data, columns)


def _iter_column_wordings(
    report_data: IntensityReportData, columns: Sequence[Column]
) -> Iterator[tuple[Inline, Inline]]:
    titles = [title for column in columns for title in (column.group, column.title)]
    if NEUTRAL_TITLE in titles:
        yield (
            "Neutral: emotions whose weak tier scores as neutral speech does.",
            "Neutral: emotions whose W scores as neutral.",
        )
    if CORRELATION_TITLE in titles:
        yield "τ: Kendall's rank correlation over all levels.", "τ: Kendall's, all levels."
    if PASS_RATE_TITLE in titles:
        note = "Pass: any readable clip."
        if report_data.study.recognizers:
            note = f"Pass: character error rate ≤ {report_data.study.max_cer:g}."
        yield note, note
    if QUALITY_TITLES[MOS] in titles:
        yield "MOS: predicted mean opinion score.", "MOS: predicted."
    if QUALITY_TITLES[SPEAKER_SIMILARITY] in titles:
        yield "Sim.: speaker similarity.", "Sim.: speaker similarity."


def _iter_omission_wordings(
    report_data: IntensityReportData, columns: Sequence[Column]
) -> Iterator[tuple[Inline, Inline]]:
    """Name the tested emotions that the scales of each judge in `columns` lack."""
    for judge in dict.fromkeys(column.judge for column in columns if column.judge):
        if emotions := report_data.list_unscored_emotions(judge):
            title, names = get_judge_title(judge), join_with_and(emotions)
            yield t"{title} does not score {names}.", t"{title} omits {names}."


def _iter_validation_wordings(
    report_data: IntensityReportData, columns: Sequence[Column]
) -> Iterator[tuple[Inline, Inline]]:
    judges = dict.fromkeys(column.judge for column in columns if column.judge)
    statuses_by_judge = {judge: get_judge_statuses(report_data, judge) for judge in judges}
    for status, (outcome, brief_outcome) in _VALIDATION_OUTCOMES.items():
        clauses, brief_note = [], brief_outcome
        for judge, statuses in statuses_by_judge.items():
            if status not in statuses.values():
                continue
            conditions = _name_conditions(statuses, status, report_data.is_multilingual)
            clause = t"{get_judge_title(judge)} {outcome} for {conditions}"
            is_omitted = status is ValidationStatus.FAILED and judge == report_data.primary_judge
            clauses.append(t"{clause}, which Mean omits" if is_omitted else clause)
            brief_note = f"{brief_note}, which Mean omits" if is_omitted else brief_note
        if clauses:
            mark = Template(VALIDATION_MARKS[status])
            yield mark + t"{join_inline('; ', clauses)}.", mark + t"{brief_note}."


def _name_conditions(
    statuses: Mapping[tuple[str, str], ValidationStatus],
    status: ValidationStatus,
    with_languages: bool,
) -> Inline:
    """Name the conditions that have `status`, as in "English sad and Chinese"."""
    names: list[Inline] = []
    for language in dict.fromkeys(language for language, _ in statuses):
        emotions = [emotion for code, emotion in statuses if code == language]
        matches = [emotion for emotion in emotions if statuses[language, emotion] is status]
        if not with_languages:
            names += matches
        elif matches == emotions:
            names.append(LANGUAGE_NAMES[language])
        elif matches:
            names.append(t"{LANGUAGE_NAMES[language]} {join_inline('/', matches)}")
    return join_with_and(names)
