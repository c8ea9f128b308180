"""The cells, notes and methods sentences on the neutral end."""

from collections import defaultdict
from collections.abc import Iterator

from ttsgauge.core.labels import NEUTRAL, WEAK
from ttsgauge.intensity.clips import OK
from ttsgauge.intensity.neutral_end import (
    ANCHORED_UNIT,
    CORPUS_REFERENCE,
    MAX_NEUTRAL_GAP,
    OWN_REFERENCE,
    REFERENCE_COLUMN,
    get_neutral_reference,
    select_unit,
)
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.statistics import select_tested_clips
from ttsgauge.rendering.document import Annotated, Inline, join_inline
from ttsgauge.rendering.formatting import MISSING, format_estimate


def format_pooled_neutral_end(
    report_data: IntensityReportData, system: str, mark: str = ""
) -> Inline:
    """Format the count of emotions that reach neutral, with `mark`, and the range of their gaps.

    In a mean, gaps of opposite sign would cancel.
    """
    neutral_rate = report_data.get_pooled_estimate(system, "reaches_neutral")
    if not neutral_rate.n:
        return MISSING
    judge = report_data.primary_judge
    gaps_by_unit: dict[str, dict[str, float]] = defaultdict(dict)
    for emotion in dict.fromkeys(report_data.results.clips_by_system[system]["emotion"]):
        if (gap := report_data.results.get_estimate(system, emotion, judge, "neutral_gap")).n:
            gaps_by_unit[_get_unit_suffix(report_data, system, emotion, judge)][emotion] = gap.value
    reached_count = round(neutral_rate.value * neutral_rate.n)
    cell = f"{reached_count} of {neutral_rate.n} reached{mark}"
    details: list[str] = []
    for suffix, gaps in sorted(gaps_by_unit.items()):
        limits = (f"{limit:z.2f}" for limit in (min(gaps.values()), max(gaps.values())))
        # A second unit names its emotions, so that it is not read as that of the first range.
        label = ", ".join(gaps) if details else "gap"
        details.append(f"{label} {' to '.join(dict.fromkeys(limits))}{suffix}")
    if _get_reference(report_data, system) == CORPUS_REFERENCE:
        details.append("from the corpus's neutral")
    return Annotated(cell, f"({'; '.join(details)})") if details else cell


def format_neutral_end(
    report_data: IntensityReportData, system: str, emotion: str, judge: str
) -> Inline:
    reach = report_data.results.get_estimate(system, emotion, judge, "reaches_neutral")
    if not reach.n:
        return MISSING
    gap = report_data.results.get_estimate(system, emotion, judge, "neutral_gap")
    outcome = "reached" if reach.value else "not reached"
    if not reach.value and gap.high < 0:
        outcome += ": below neutral"
    if not gap.n:
        return outcome
    unit = t" steps" if _get_unit_suffix(report_data, system, emotion, judge) else t""
    return t"{format_estimate(gap)}{unit}, {outcome}"


def _get_unit_suffix(
    report_data: IntensityReportData, system: str, emotion: str, judge: str
) -> str:
    units = {
        select_unit(report_data.scales[judge, language].get_calibration(emotion))[0]
        for language in dict.fromkeys(report_data.results.clips_by_system[system]["language"])
    }
    return "" if ANCHORED_UNIT in units else " steps"


def format_reached_count(report_data: IntensityReportData, system: str) -> str:
    """Format the cell of the LaTeX table, such as "2/3"."""
    neutral_rate = report_data.get_pooled_estimate(system, "reaches_neutral")
    if not neutral_rate.n:
        return MISSING
    return f"{round(neutral_rate.value * neutral_rate.n)}/{neutral_rate.n}"


def iter_span_definitions() -> Iterator[str]:
    """Yield the notes that define the neutral end."""
    yield (
        "Neutral is reached when the weak tier's mean lies between the 10th and 90th percentiles "
        f"of neutral clips, with a gap of at most {MAX_NEUTRAL_GAP:g}. An emotion with no span has "
        "its gap in a real speaker's steps."
    )
    yield (
        "Scores do not transfer between voices, so neutral is the system's own voice unless the "
        "table names the corpus."
    )


def describe_missing_anchors(emotions: list[str], reason: str) -> Inline:
    return t"No span for {join_inline(', ', emotions)}: {reason}."


def describe_neutral_end_method(report_data: IntensityReportData) -> Iterator[Inline]:
    """Yield the sentences of methods.md, one for each reference that a neutral end has."""
    methods = {
        OWN_REFERENCE: (
            "the system's own neutral clips of the same speaker and, where possible, sentence, "
            "with a cluster-robust t interval"
        ),
        CORPUS_REFERENCE: "the corpus's real neutral speech",
    }
    for reference, method in methods.items():
        systems = [
            system
            for system in report_data.results.clips_by_system
            if _has_neutral_end(report_data, system)
            and _get_reference(report_data, system) == reference
        ]
        if len(systems) == len(report_data.results.clips_by_system):
            yield t"The neutral end compares weak with {method}."
        elif systems:
            yield t"For {join_inline(', ', systems)}, the neutral end compares weak with {method}."


def describe_corpus_reference(report_data: IntensityReportData, system: str) -> Iterator[str]:
    """Yield a sentence if the neutral end of `system` is measured from the corpus's anchors."""
    is_corpus_reference = _get_reference(report_data, system) == CORPUS_REFERENCE
    if is_corpus_reference and _has_neutral_end(report_data, system):
        yield (
            "Its neutral end is measured from the corpus's neutral speech, so it may show its "
            "voice or recording chain as well as its knob."
        )


def describe_neutral_reference(report_data: IntensityReportData, system: str) -> Iterator[str]:
    """Yield the sentences on the reference of `system`, or on why it has none."""
    clips = report_data.results.clips_by_system[system]
    tested_clips = select_tested_clips(clips)
    weak_clips = tested_clips[tested_clips["tier"] == WEAK]
    if not weak_clips:
        return
    neutral_clips = clips[clips["emotion"] == NEUTRAL]
    passing_clips = neutral_clips[neutral_clips["status"] == OK]
    reference = _get_reference(report_data, system)
    if reference == CORPUS_REFERENCE:
        yield from describe_corpus_reference(report_data, system)
    elif reference == OWN_REFERENCE:
        if len(passing_clips) < len(neutral_clips):
            yield f"{len(passing_clips)} of {len(neutral_clips)} neutral clips pass."
        if omitted_speakers := set(weak_clips["speaker"]) - set(passing_clips["speaker"]):
            yield (
                "Speakers with no neutral clip, whom its neutral end and its curve omit: "
                f"{len(omitted_speakers)}."
            )
    elif not neutral_clips:
        yield "No neutral end: it has no neutral clips, and imitates no speaker of the corpus."
    elif not passing_clips:
        yield f"No neutral end: no neutral clip passes, of {len(neutral_clips)}."
    else:
        yield "No neutral end: no neutral clip has the speaker and language of its other clips."


def _has_neutral_end(report_data: IntensityReportData, system: str) -> bool:
    return report_data.get_pooled_estimate(system, "reaches_neutral").n > 0


def _get_reference(report_data: IntensityReportData, system: str) -> str:
    clips = report_data.results.clips_by_system[system]
    # Stored results without the column measured every system from the corpus's anchors.
    return get_neutral_reference(clips) if REFERENCE_COLUMN in clips else CORPUS_REFERENCE
