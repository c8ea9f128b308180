"""The section on what a knob costs in quality, and on which acoustic properties it moves."""

import math
from collections.abc import Callable, Iterator

from ttsgauge.core.labels import ALL_EMOTIONS, SINGLE_TIER, TIERS
from ttsgauge.intensity.quality_statistics import DIFFERENCE_METRIC, get_mean_metric
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.statistics import select_tested_clips
from ttsgauge.quality import measures
from ttsgauge.quality.acoustics import F0_RANGE_PERCENTILES
from ttsgauge.quality.measures import CER, MEASURES, MOS, SPEAKER_REFERENCE, SPEAKER_SIMILARITY
from ttsgauge.rendering.document import (
    Annotated,
    Block,
    BulletList,
    Inline,
    MergedCell,
    Paragraph,
    Row,
    Section,
    Table,
    join_inline,
)
from ttsgauge.rendering.formatting import MISSING
from ttsgauge.stats.intervals import Estimate

COST_MEASURES = (MOS, SPEAKER_SIMILARITY, CER)
ACOUSTIC_MEASURES = tuple(name for name in MEASURES if name not in COST_MEASURES)
REFERENCE_DESCRIPTIONS = {
    measures.NEUTRAL_REFERENCE: "its own neutral clips",
    measures.PROMPT_REFERENCE: "the recording that it clones",
    measures.WEAK_REFERENCE: "its own weak clips of other sentences or emotions",
}

# Its arguments after the data are the system, the emotion and the measure.
type _CellFormatter = Callable[[IntensityReportData, str, str, str], Inline]


def build_quality_section(report_data: IntensityReportData) -> Section | None:
    """Return the section, or None if quality was not measured."""
    clips = select_tested_clips(report_data.results.clips)
    if MOS not in clips or clips[MOS].isna().all():
        return None
    introduction = Paragraph(
        "Means over all emotions, with 95% intervals if there are enough sentences. Clips that the "
        "gate rejected count too. Strong − weak pairs the clips of each sentence. None of this "
        "enters a verdict."
    )
    blocks: list[Block] = [
        introduction,
        _build_cost_table(report_data),
        BulletList(list(_iter_cost_notes(report_data))),
    ]
    if acoustic_section := _build_acoustic_section(report_data):
        blocks.append(acoustic_section)
    return Section("What the knob costs", blocks)


def format_measure_title(measure: str) -> str:
    title, unit = MEASURES[measure].title, MEASURES[measure].unit
    return f"{title} ({unit})" if unit else title


def format_measure(estimate: Estimate, measure: str, is_difference: bool = False) -> Inline:
    """Format as "4.21 [4.10, 4.32]". A difference has its sign."""
    if not estimate.n:
        return MISSING
    number_format = f"z.{MEASURES[measure].decimals}f"
    value = t"{estimate.value:{'+' if is_difference else ''}{number_format}}"
    if math.isnan(estimate.low):
        return value
    return Annotated(value, t"[{estimate.low:{number_format}}, {estimate.high:{number_format}}]")


def _build_cost_table(report_data: IntensityReportData) -> Table:
    rows: list[Row] = []
    for measure in COST_MEASURES:
        for system in report_data.results.clips_by_system:
            means = _get_means(report_data, system, ALL_EMOTIONS, measure)
            if not any(mean.n for mean in means):
                continue
            cells: list[Inline | MergedCell] = [format_measure(mean, measure) for mean in means]
            if len(means) == 1:
                cells = [MergedCell(t"{cells[0]} (one level)", len(TIERS))]
            difference = _format_difference(report_data, system, ALL_EMOTIONS, measure)
            rows.append([system, format_measure_title(measure), *cells, difference])
    return Table(["System", "Measure", *map(str.capitalize, TIERS), "Strong − weak"], rows)


def _build_acoustic_section(report_data: IntensityReportData) -> Section | None:
    """Build the tables by emotion, since emotions move these measures in opposite directions."""
    clips = select_tested_clips(report_data.results.clips)
    conditions = list(dict.fromkeys(zip(clips["system"], clips["emotion"], strict=True)))

    def iter_blocks(introduction: str, format_cell: _CellFormatter) -> Iterator[Block]:
        rows: list[Row] = []
        for system, emotion in conditions:
            cells = [format_cell(report_data, system, emotion, name) for name in ACOUSTIC_MEASURES]
            if any(cell != MISSING for cell in cells):
                rows.append([system, emotion, *cells])
        if rows:
            yield Paragraph(introduction)
            yield Table(["System", "Emotion", *map(format_measure_title, ACOUSTIC_MEASURES)], rows)

    blocks = [
        *iter_blocks("Strong − weak, with 95% intervals:", _format_difference),
        *iter_blocks("Means of weak / medium / strong:", _format_means),
    ]
    low, high = F0_RANGE_PERCENTILES
    definitions = Paragraph(
        t"F0 level is the median fundamental frequency, and F0 range spans its {low}th to {high}th "
        t"percentile. Speaking rate needs the clip's text. Loudness follows ITU-R BS.1770."
    )
    return Section("What the knob moves", [definitions, *blocks]) if blocks else None


def _get_means(
    report_data: IntensityReportData, system: str, emotion: str, measure: str
) -> list[Estimate]:
    """Return the mean of each tier, or only that of the single tier of a system without a knob."""
    *tier_means, single_mean = (
        report_data.results.get_estimate(system, emotion, measure, get_mean_metric(tier))
        for tier in (*TIERS, SINGLE_TIER)
    )
    return tier_means if any(mean.n for mean in tier_means) else [single_mean]


def _format_means(
    report_data: IntensityReportData, system: str, emotion: str, measure: str
) -> Inline:
    means = _get_means(report_data, system, emotion, measure)
    if not any(mean.n for mean in means):
        return MISSING
    cells = (format_measure(mean._replace(low=math.nan), measure) for mean in means)
    return join_inline(" / ", cells)


def _format_difference(
    report_data: IntensityReportData, system: str, emotion: str, measure: str
) -> Inline:
    estimate = report_data.results.get_estimate(system, emotion, measure, DIFFERENCE_METRIC)
    return format_measure(estimate, measure, is_difference=True)


def _iter_cost_notes(report_data: IntensityReportData) -> Iterator[Inline]:
    clips = select_tested_clips(report_data.results.clips)
    models = report_data.study.quality_models
    yield (
        t"MOS is the mean opinion score, from 1 to 5, that {models.get(MOS, 'a model')} predicts. "
        t"It is no listening test, and expressive speech can lower it without a defect."
    )
    encoder = models.get(SPEAKER_SIMILARITY, "speaker")
    yield (
        t"Speaker similarity is the mean cosine between {encoder} embeddings of a clip and of a "
        t"reference. Real emotion lowers it too. Values with different references are not "
        t"comparable. A clip whose only reference is its own audio has no similarity."
    )
    for reference, description in REFERENCE_DESCRIPTIONS.items():
        if systems := list(clips["system"][clips[SPEAKER_REFERENCE] == reference].unique()):
            yield t"For {join_inline(', ', systems)}, the reference is {description}."
    has_similarity = clips[SPEAKER_SIMILARITY].notna()
    if systems := list(
        clips["system"][~clips["system"].isin(clips["system"][has_similarity])].unique()
    ):
        yield (
            t"No speaker similarity for {join_inline(', ', systems)}: it needs a neutral clip of "
            t"the same speaker, or weak clips of two sentences or emotions."
        )
    unnamed_systems = clips["system"][has_similarity & (clips["speaker"] == "")].unique()
    if systems := [
        name for name in unnamed_systems if not report_data.study.get_system(name).engine
    ]:
        yield t"For {join_inline(', ', systems)}, clips without a speaker are taken as one voice."
    if clips[CER].notna().any():
        yield "CER is the character error rate of all transcribed clips. A silent one counts as 1."
    if (clips["language"] != "en").any():
        yield "The default models were trained on English, and are not validated for Chinese."
