"""The captions of the intensity figures. This module does not import matplotlib."""

from collections.abc import Iterator

from ttsgauge.core.labels import NEUTRAL
from ttsgauge.intensity.clip_statistics import build_calibration_lookup
from ttsgauge.intensity.clips import GROUP_COLUMNS, OK
from ttsgauge.intensity.neutral_end import (
    ANCHORED_UNIT,
    RAW_UNIT,
    STEP_UNIT,
    UNITS,
    select_unit,
)
from ttsgauge.intensity.report.curves import CURVE_COLUMNS
from ttsgauge.intensity.report.data import IntensityReportData, ValidationStatus
from ttsgauge.intensity.report.quality_points import list_plotted_measures
from ttsgauge.intensity.report.sweeps import list_sweeps
from ttsgauge.quality import measures
from ttsgauge.quality.measures import MOS, SPEAKER_REFERENCE, SPEAKER_SIMILARITY

# In the title of a panel that is not in anchored units.
UNIT_TAGS = {STEP_UNIT: "steps", RAW_UNIT: "raw"}
_UNIT_DESCRIPTIONS = {
    ANCHORED_UNIT: "the distance from real neutral to real emotional speech",
    STEP_UNIT: "a real speaker's change from weak to strong",
    RAW_UNIT: "the judge's own",
}
_REFERENCE_NAMES = {
    measures.NEUTRAL_REFERENCE: "its neutral clips",
    measures.PROMPT_REFERENCE: "the recording that it clones",
    measures.WEAK_REFERENCE: "its other weak clips",
}


def build_figure_captions(report_data: IntensityReportData) -> dict[str, str]:
    """Return the plain-text caption of each intensity figure, by the stem of its file name."""
    title = report_data.primary_title
    score_notes = [_describe_units(report_data), _describe_failed_validation(report_data)]
    sentences = [
        f"Emotion intensity ({title} score) at each level{_describe_intervals(report_data)}.",
        "Lines join levels that are compared within sentences.",
        *score_notes,
    ]
    sentences_by_stem = {"eit": sentences}
    if MOS in report_data.results.clips:
        sentences_by_stem["eit_quality"] = [*_iter_quality_sentences(report_data), *score_notes]
    if list_sweeps(report_data):
        sentences_by_stem["eit_sweep"] = [
            f"Results by the judge {title} at each point of a sweep.",
            "Each 95% interval holds for its point alone, so the best point is biased upward.",
        ]
    return {stem: " ".join(filter(None, parts)) for stem, parts in sentences_by_stem.items()}


def _iter_quality_sentences(report_data: IntensityReportData) -> Iterator[str]:
    clips = report_data.results.clips
    clips = clips[clips["emotion"] != NEUTRAL]
    plotted_measures = list_plotted_measures(clips, report_data.scales, report_data.primary_judge)
    has_similarity = clips[SPEAKER_SIMILARITY].notna() & (SPEAKER_SIMILARITY in plotted_measures)
    references = clips[SPEAKER_REFERENCE][has_similarity].unique()
    subject = "Predicted naturalness (MOS)" + (" and speaker similarity" if len(references) else "")
    yield (
        f"{subject} against emotion intensity ({report_data.primary_title} score) at each level"
        f"{_describe_intervals(report_data)}."
    )
    if (clips[MOS].notna() & (clips["status"] != OK)).any():
        yield "Clips that the gate rejected count for quality, but not for intensity."
    if len(references) > 1:
        yield "Similarities have different references, so compare them only within a system."
    elif len(references):
        yield f"A system's similarity is to {_REFERENCE_NAMES[references[0]]}."


def _describe_intervals(report_data: IntensityReportData) -> str:
    """Mention intervals, unless every curve has one sentence, which gives none."""
    clips = report_data.results.clips
    sentences = clips.loc[clips["emotion"] != NEUTRAL, ["system", "emotion", *GROUP_COLUMNS]]
    has_intervals = sentences.drop_duplicates().duplicated(CURVE_COLUMNS).any()
    return ", with 95% intervals" if has_intervals else ""


def _describe_units(report_data: IntensityReportData) -> str:
    clips, judge = report_data.results.clips, report_data.primary_judge
    scored_clips = clips[(clips["status"] == OK) & (clips["emotion"] != NEUTRAL)].dropna(
        subset=judge
    )
    get_calibration = build_calibration_lookup(report_data.scales)
    conditions = set(zip(scored_clips["language"], scored_clips["emotion"], strict=True))
    used_units = {select_unit(get_calibration(judge, *condition))[0] for condition in conditions}
    if not used_units:
        return ""
    first_unit, *other_units = (unit for unit in UNITS if unit in used_units)
    exceptions = "".join(
        f"; in panels marked ({UNIT_TAGS[unit]}), {_UNIT_DESCRIPTIONS[unit]}"
        for unit in other_units
    )
    return f"The score's unit is {_UNIT_DESCRIPTIONS[first_unit]}{exceptions}."


def _describe_failed_validation(report_data: IntensityReportData) -> str:
    clips = report_data.results.clips
    emotions = report_data.list_emotions_by_status(ValidationStatus.FAILED, clips)
    return f"The judge failed its validation for {', '.join(emotions)}." if emotions else ""
