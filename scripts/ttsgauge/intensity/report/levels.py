"""The section on a knob's levels: the usable range, and each level against the one before it."""

import math
from collections.abc import Iterator

from ttsgauge.core.labels import ALL_EMOTIONS, TIERS
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.levels import Level
from ttsgauge.intensity.report.data import IntensityReportData, ValidationStatus
from ttsgauge.intensity.usable_range import MOS_DROP, PASS_RATE_DROP, REMAINING_RISE
from ttsgauge.intensity.verdict import MIN_CLUSTERS, MIN_PASS_RATE
from ttsgauge.quality.measures import MEASURES, MOS
from ttsgauge.rendering.document import Block, Inline, Paragraph, Section, Table, join_inline
from ttsgauge.rendering.formatting import MISSING, format_estimate, format_optional_text
from ttsgauge.stats.intervals import Estimate


def build_level_section(report_data: IntensityReportData) -> Section | None:
    """Return None if no system has over two levels."""
    results = report_data.results
    levels_by_system = dict(ArrayTable.from_table(results.levels).iter_groups("system"))
    range_rows = [
        row
        for system, level_rows in levels_by_system.items()
        if level_rows["level"].max() >= len(TIERS)
        for row in _iter_range_rows(report_data, system, level_rows)
    ]
    if not range_rows:
        return None
    blocks: list[Block] = [
        Paragraph(_describe_range(report_data)),
        Table(["System", "Emotion", "Usable range", "Limits"], range_rows),
    ]
    level_tables: list[Block] = [
        Section(system, [_build_level_table(report_data, system, level_rows)])
        for system, level_rows in levels_by_system.items()
        if level_rows["level"].max() > len(TIERS)
    ]
    if level_tables:
        blocks.append(
            Paragraph(
                t"Below, {report_data.primary_title} compares each level with the one before it. "
                t"The effect is in steps: a real speaker's range from weak to strong."
            )
        )
    return Section("Usable range of the knob", blocks + level_tables)


def _describe_range(report_data: IntensityReportData) -> Inline:
    clips = report_data.results.clips
    sentences: list[Inline] = [
        t"The usable range is the longest run of levels that controls intensity without breaking, "
        t"up to where the effect saturates: no higher level adds {REMAINING_RISE:.0%} to it."
    ]
    if report_data.has_transcripts:
        sentences.append(
            t"Intelligibility breaks where the pass rate is under {MIN_PASS_RATE}, or "
            t"{PASS_RATE_DROP} under the best level's."
        )
    else:
        sentences.append("The gate was off, so only silent or failed clips break intelligibility.")
    if MOS in clips and clips[MOS].notna().any():
        sentences.append(
            t"Quality breaks where predicted MOS is {MOS_DROP} under the best level's."
        )
    else:
        sentences.append("Quality was not measured.")
    sentences.append(
        t"Each needs {MIN_CLUSTERS} sentences. A range is chosen on the clips that test it, and "
        t"changes no verdict."
    )
    return join_inline(" ", sentences)


def _iter_range_rows(
    report_data: IntensityReportData, system: str, level_rows: ArrayTable
) -> Iterator[list[Inline]]:
    """Yield a row for each distinct range of `system`, with the emotions that share it."""
    ranges = report_data.results.ranges
    emotions_by_cells: dict[tuple[str, str], list[str]] = {}
    for row in ranges[ranges["system"] == system].to_dict("records"):
        levels = _read_levels(level_rows[level_rows["emotion"] == row["emotion"]])
        labels: dict[float | None, str] = {level.knob: level.label for level in levels.values()}
        if len(labels) < len(levels) or None in labels:
            labels = {position: level.label for position, level in levels.items()}
        usable_range = MISSING
        if not math.isnan(row["usable_from"]):
            usable_range = f"{labels[row['usable_from']]} to {labels[row['usable_to']]}"
        cells = usable_range, row["detail"] or "none found"
        emotions_by_cells.setdefault(cells, []).append(row["emotion"])
    for cells, emotions in emotions_by_cells.items():
        yield [system, ", ".join(emotions), *cells]


def _build_level_table(
    report_data: IntensityReportData, system: str, level_rows: ArrayTable
) -> Table:
    judge = report_data.primary_judge
    columns = {
        "Accuracy over previous": (judge, "adjacent_accuracy"),
        "Effect over previous": (judge, "adjacent_effect"),
        "Pass rate": ("", "pass_rate"),
    }
    if (level_rows["judge"] == MOS).any():
        columns[MEASURES[MOS].title] = (MOS, "mean")
    clips = report_data.results.clips_by_system[system]
    invalid_emotions = report_data.list_emotions_by_status(ValidationStatus.FAILED, clips)
    # The pooled pass rates would cover more emotions than the accuracies and the main table do.
    has_unscored_emotion = not set(report_data.list_unscored_emotions()).isdisjoint(
        clips["emotion"]
    )
    has_one_emotion = len(set(level_rows["emotion"]) - {ALL_EMOTIONS}) == 1
    rows: list[list[Inline]] = []
    for emotion, emotion_rows in level_rows.iter_groups("emotion"):
        if emotion == ALL_EMOTIONS and (
            invalid_emotions or has_unscored_emotion or has_one_emotion
        ):
            continue
        label = f"{emotion} (judge not valid)" if emotion in invalid_emotions else emotion
        estimates = {
            (position, name, metric): Estimate(*values)
            for position, name, metric, *values in emotion_rows.iter_tuples(
                "level", "judge", "metric", *Estimate._fields
            )
        }
        for position, level in _read_levels(emotion_rows).items():
            cells = [
                format_estimate(
                    estimates.get((position, name, metric), Estimate()),
                    with_count=metric == "adjacent_accuracy",
                )
                for name, metric in columns.values()
            ]
            rows.append([label, level.label, format_optional_text(level.tier), *cells])
    return Table(["Emotion", "Level", "Tier", *columns], rows)


def _read_levels(emotion_rows: ArrayTable) -> dict[int, Level]:
    """Return the levels of one system and emotion, by 1-based position."""
    return {
        position: Level(tier, None if math.isnan(knob) else knob, wording)
        for position, tier, knob, wording in emotion_rows.iter_tuples("level", *Level._fields)
    }
