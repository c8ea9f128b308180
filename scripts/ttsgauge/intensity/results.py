"""The intensity test's result tables: computing, writing and reading them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from ttsgauge.core.labels import ALL_EMOTIONS
from ttsgauge.intensity import comparison, identity, levels, statistics, usable_range
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.clip_statistics import ClipStatistics, build_calibration_lookup
from ttsgauge.intensity.clips import CLIP_ID, NUMBER_COLUMNS, is_auxiliary_score
from ttsgauge.intensity.layout import ResultPaths
from ttsgauge.intensity.neutral_end import assign_neutral_references, summarize_neutral_ends
from ttsgauge.intensity.quality_statistics import summarize_quality
from ttsgauge.intensity.system_verdicts import decide_system_verdicts, drop_invalid_clips
from ttsgauge.intensity.unmeasured import UnmeasuredSystem
from ttsgauge.intensity.verdict import Evidence, Verdict
from ttsgauge.io.result_tables import read_table, write_table
from ttsgauge.judges.scales.scale import Scales

VERDICT_COLUMNS = ["system", "judge", *Verdict._fields]
EMOTION_VERDICT_COLUMNS = ["system", "emotion", "judge", *Verdict._fields]


@dataclass(eq=False)
class IntensityResults(ClipStatistics):
    """The contents of the eit_*.csv files."""

    verdicts: pd.DataFrame
    verdicts_by_emotion: pd.DataFrame
    comparisons: pd.DataFrame
    levels: pd.DataFrame
    ranges: pd.DataFrame

    @classmethod
    def from_files(cls, paths: ResultPaths, judges: list[str]) -> IntensityResults:
        """Read the tables. Results of release 0.1.0 lack three, which are then empty."""
        return cls(
            read_clips(paths.clips, judges),
            read_table(paths.summary, statistics.ESTIMATE_COLUMNS),
            read_table(paths.verdicts),
            _read_optional_table(paths.verdicts_by_emotion, EMOTION_VERDICT_COLUMNS, []),
            read_table(paths.comparisons, comparison.NUMBER_COLUMNS),
            _read_optional_table(paths.levels, levels.LEVEL_COLUMNS, levels.NUMBER_COLUMNS),
            _read_optional_table(
                paths.ranges, usable_range.RANGE_COLUMNS, usable_range.NUMBER_COLUMNS
            ),
        )

    def write_files(self, paths: ResultPaths) -> None:
        write_table(paths.comparisons, self.comparisons)
        write_table(paths.levels, self.levels)
        write_table(paths.ranges, self.ranges)
        write_table(paths.clips, self.clips)
        write_table(paths.summary, self.summary)
        write_table(paths.verdicts_by_emotion, self.verdicts_by_emotion)
        write_table(paths.verdicts, self.verdicts)

    def get_verdict(self, system: str) -> Verdict:
        """Return the row of `system` in `verdicts`, which is by the primary judge."""
        return self._verdicts_by_system[system]

    def get_emotion_verdicts(self, system: str) -> dict[str, Verdict]:
        return dict(self._emotion_verdicts_by_system.get(system, {}))

    def get_verdict_evidence(self, system: str, judge: str) -> Evidence:
        """Return the estimates of the overall verdict. Those of release 0.1.0 pool all emotions."""
        evidence = self.get_evidence(system, ALL_EMOTIONS, judge)
        if (system, ALL_EMOTIONS, judge, "verdict_accuracy") not in self._estimates:
            return evidence
        return evidence._replace(
            accuracy=self.get_estimate(system, ALL_EMOTIONS, judge, "verdict_accuracy"),
            effect_ratio=self.get_estimate(system, ALL_EMOTIONS, judge, "verdict_effect_ratio"),
        )

    @cached_property
    def _emotion_verdicts_by_system(self) -> dict[str, dict[str, Verdict]]:
        verdicts: dict[str, dict[str, Verdict]] = {}
        rows = self.verdicts_by_emotion[EMOTION_VERDICT_COLUMNS].itertuples(index=False)
        for system, emotion, _, verdict, detail in rows:
            verdicts.setdefault(system, {})[emotion] = Verdict(verdict, detail)
        return verdicts

    @cached_property
    def _verdicts_by_system(self) -> dict[str, Verdict]:
        rows = self.verdicts[VERDICT_COLUMNS].itertuples(index=False)
        # An unmeasured system's row has no judge, and could share a measured system's name.
        return {
            system: Verdict(verdict, detail) for system, judge, verdict, detail in rows if judge
        }


def compute_results(
    system_clips: Iterable[pd.DataFrame],
    scales: Scales,
    judges: list[str],
    primary_judge: str,
    seed: int,
    unmeasured: Sequence[UnmeasuredSystem] = (),
    corpus_imitators: Collection[str] = (),
) -> IntensityResults:
    """Compute all result tables from each system's table of `apply_gate`.

    `corpus_imitators` are the systems that imitate a speaker of the scales' corpus.
    """
    clips = pd.concat(system_clips, ignore_index=True).drop(columns=CLIP_ID, errors="ignore")
    clips = assign_neutral_references(clips, corpus_imitators)
    get_calibration = build_calibration_lookup(scales)
    arrays = ArrayTable.from_table(clips)
    main_summary = statistics.summarize_clips(arrays, judges, get_calibration, seed)
    auxiliary_summaries = [
        summarize_neutral_ends(arrays, judges, get_calibration, seed),
        statistics.summarize_distance(arrays, seed),
        summarize_quality(arrays),
    ]
    clip_statistics = ClipStatistics(clips, main_summary)
    verdict_rows, emotion_verdict_rows, evidence_rows = [], [], []
    level_rows: list[Sequence[object]] = []
    range_rows: list[Sequence[object]] = []
    for system, table in clip_statistics.clips_by_system.items():
        identity_tests = identity.run_identity_tests(table, judges)
        auxiliary_summaries.append(identity.summarize_identity_tests(system, identity_tests))
        overall, by_emotion, evidence = decide_system_verdicts(
            clip_statistics, system, primary_judge, scales, identity_tests
        )
        verdict_rows.append((system, primary_judge, *overall))
        emotion_verdict_rows += [
            (system, emotion, primary_judge, *verdict) for emotion, verdict in by_emotion.items()
        ]
        evidence_rows += [
            (system, ALL_EMOTIONS, primary_judge, "verdict_accuracy", *evidence.accuracy),
            (system, ALL_EMOTIONS, primary_judge, "verdict_effect_ratio", *evidence.effect_ratio),
        ]
        curves = levels.build_knob_curves(table)
        level_rows += levels.summarize_levels(system, curves, judges, get_calibration)
        range_rows += usable_range.find_usable_ranges(
            system, curves, by_emotion, primary_judge, judges, scales
        )
    verdict_rows += [(row["system"], "", row["verdict"], row["reason"]) for row in unmeasured]
    auxiliary_summaries.append(statistics.build_summary_table(evidence_rows))
    valid_clips = drop_invalid_clips(arrays, primary_judge, scales)
    return IntensityResults(
        clips,
        summary=pd.concat([main_summary, *filter(len, auxiliary_summaries)], ignore_index=True),
        verdicts=pd.DataFrame(verdict_rows, columns=VERDICT_COLUMNS),
        verdicts_by_emotion=pd.DataFrame(
            emotion_verdict_rows, columns=EMOTION_VERDICT_COLUMNS, dtype="str"
        ),
        comparisons=comparison.compare_systems(valid_clips, primary_judge, get_calibration),
        levels=_build_table(level_rows, levels.LEVEL_COLUMNS, levels.NUMBER_COLUMNS),
        ranges=_build_table(range_rows, usable_range.RANGE_COLUMNS, usable_range.NUMBER_COLUMNS),
    )


def read_clips(path: Path, judges: list[str]) -> pd.DataFrame:
    """Read a table of clips, with the knob, the CER and the scores of `judges` as floats."""
    numeric_columns = (*NUMBER_COLUMNS, *judges)
    return read_table(
        path, lambda name: name in numeric_columns or is_auxiliary_score(name, judges)
    )


def _build_table(
    rows: Sequence[Sequence[object]], columns: list[str], number_columns: list[str]
) -> pd.DataFrame:
    dtypes = {name: "float64" if name in number_columns else "str" for name in columns}
    return _cast_counts(pd.DataFrame(rows, columns=columns).astype(dtypes))


def _read_optional_table(path: Path, columns: list[str], number_columns: list[str]) -> pd.DataFrame:
    if not path.is_file():
        return _build_table([], columns, number_columns)
    return _cast_counts(read_table(path, number_columns))


def _cast_counts(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype({name: "int64" for name in ("level", "n", "clusters") if name in table})
