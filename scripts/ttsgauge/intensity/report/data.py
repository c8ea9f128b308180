"""The input of the intensity reports, with the queries that several of them share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

import numpy as np

from ttsgauge.core.labels import ALL_EMOTIONS
from ttsgauge.intensity.array_table import ArrayTable, Table
from ttsgauge.intensity.clip_statistics import ClipStatistics
from ttsgauge.intensity.layout import ResultPaths
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.results import IntensityResults
from ttsgauge.intensity.statistics import select_tested_clips
from ttsgauge.intensity.system_verdicts import drop_invalid_clips
from ttsgauge.intensity.verdict import BASELINE_JUDGE, MIN_PASS_RATE, PROTOCOL_JUDGE
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.scale import Scales, read_scales
from ttsgauge.stats.intervals import Estimate

LEVEL_WARNING = (
    "Audio was not level-matched for RA (Relative Attributes), so by its accuracy a volume knob "
    "passes for control."
)


class ValidationStatus(Enum):
    PASSED = auto()
    FAILED = auto()
    UNVALIDATED = auto()


def get_judge_title(judge: str) -> str:
    return get_judge_class(judge).title


def list_tested_conditions(clips: Table) -> list[tuple[str, str]]:
    """List the distinct (language, emotion) pairs of the tested clips, in order of appearance."""
    labels = {name: np.asarray(clips[name]) for name in ("language", "emotion", "tier")}
    tested_clips = select_tested_clips(ArrayTable(labels))
    return list(dict.fromkeys(zip(tested_clips["language"], tested_clips["emotion"], strict=True)))


@dataclass(frozen=True)
class IntensityReportData:
    results: IntensityResults
    scales: Scales
    study: StudyDescription
    # The cache of `describe_failed_correction`, by emotion and system.
    failed_corrections: dict[str, dict[str, str]] = field(
        default_factory=dict, init=False, repr=False
    )
    _baseline_cache: dict[str, ClipStatistics | None] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def from_files(
        cls, get_table_path: Callable[[str], Path], scale_paths: list[Path], study: StudyDescription
    ) -> IntensityReportData:
        """Read a run's results. `get_table_path` takes the name of a field of `ResultPaths`."""
        results = IntensityResults.from_files(ResultPaths.from_lookup(get_table_path), study.judges)
        return cls(results, read_scales(scale_paths), study)

    @property
    def primary_judge(self) -> str:
        return self.study.primary_judge

    @property
    def primary_title(self) -> str:
        return get_judge_title(self.primary_judge)

    @property
    def secondary_judges(self) -> list[str]:
        return [judge for judge in self.study.judges if judge != self.primary_judge]

    @property
    def judges(self) -> list[str]:
        return [self.primary_judge, *self.secondary_judges]

    @property
    def protocol_judge(self) -> str:
        """The judge whose three accuracies and span the main tables always show."""
        return PROTOCOL_JUDGE if PROTOCOL_JUDGE in self.study.judges else self.primary_judge

    @property
    def has_transcripts(self) -> bool:
        """Whether the gate ran. Unlike `study.recognizers`, this holds for loaded results too."""
        return "cer" in self.results.clips and bool(self.results.clips["cer"].notna().any())

    @property
    def is_multilingual(self) -> bool:
        return self.results.clips["language"].nunique() > 1

    @property
    def level_warning(self) -> str:
        """LEVEL_WARNING if level matching was disabled, and otherwise empty."""
        is_off = any(scale.recipe.get("level_match") is False for scale in self.scales.values())
        return LEVEL_WARNING if is_off else ""

    def get_judge_summary(self, judge: str) -> str:
        if judge in self.study.fine_tuned_judges:
            return "the output of a custom model"
        return get_judge_class(judge).summary

    def get_pooled_estimate(self, system: str, metric: str = "accuracy") -> Estimate:
        """Return the primary judge's estimate over all emotions."""
        return self.results.get_estimate(system, ALL_EMOTIONS, self.primary_judge, metric)

    def get_verdict_accuracy(self, system: str) -> Estimate:
        """Return the primary judge's mean accuracy over the emotions that the verdict pools."""
        return self.results.get_verdict_evidence(system, self.primary_judge).accuracy

    def list_excluded_emotions(self, system: str) -> list[str]:
        """List the emotions whose pairs the verdict's accuracy omits, for failed validation."""
        if self.get_verdict_accuracy(system).n == self.get_pooled_estimate(system).n:
            return []
        clips = self.results.clips_by_system[system]
        return self.list_emotions_by_status(ValidationStatus.FAILED, clips)

    def get_validation_statuses(
        self, clips: Table, judge: str = ""
    ) -> dict[tuple[str, str], ValidationStatus]:
        """Return the status of `judge`, or the primary one, by scored (language, emotion)."""
        statuses = {}
        for language, emotion in list_tested_conditions(clips):
            scale = self.scales[judge or self.primary_judge, language]
            if not scale.can_score(emotion):
                continue
            validity = scale.get_validity(emotion)
            if validity is None:
                statuses[language, emotion] = ValidationStatus.UNVALIDATED
            elif validity.passed:
                statuses[language, emotion] = ValidationStatus.PASSED
            else:
                statuses[language, emotion] = ValidationStatus.FAILED
        return statuses

    def list_emotions_by_status(
        self, status: ValidationStatus, clips: Table, judge: str = ""
    ) -> list[str]:
        statuses = self.get_validation_statuses(clips, judge)
        emotions = (
            emotion for (_, emotion), actual_status in statuses.items() if actual_status is status
        )
        return list(dict.fromkeys(emotions))

    def list_unscored_emotions(self, judge: str | None = None) -> list[str]:
        """List the tested emotions that a scale of `judge`, by default the primary one, lacks."""
        emotions = (
            emotion
            for language, emotion in list_tested_conditions(self.results.clips)
            if not self.scales[judge or self.primary_judge, language].can_score(emotion)
        )
        return list(dict.fromkeys(emotions))

    def list_judged_emotions(self, system: str, judge: str) -> list[str]:
        """List the emotions of `system` for which `judge` has an accuracy."""
        return [
            emotion
            for emotion in dict.fromkeys(self.results.clips_by_system[system]["emotion"])
            if self.results.get_estimate(system, emotion, judge, "accuracy").n
        ]

    def get_baseline_statistics(self, system: str) -> ClipStatistics | None:
        """Return the loudness judge's statistics on the emotions that the verdict pools.

        Return None if loudness is not a secondary judge, or if it pools none.
        """
        if system not in self._baseline_cache:
            self._baseline_cache[system] = self._compute_baseline_statistics(system)
        return self._baseline_cache[system]

    def _compute_baseline_statistics(self, system: str) -> ClipStatistics | None:
        emotions = self.list_judged_emotions(system, self.primary_judge)
        if BASELINE_JUDGE not in self.secondary_judges or not self.get_verdict_accuracy(system).n:
            return None
        clips = self.results.clips_by_system[system]
        clips = clips[np.isin(clips["emotion"], emotions)]
        if self.list_excluded_emotions(system):
            clips = drop_invalid_clips(clips, self.primary_judge, self.scales)
        return self.results.restrict_clips(system, clips, [BASELINE_JUDGE], self.scales)

    def has_low_pass_rate(self, system: str, emotion: str = ALL_EMOTIONS) -> bool:
        pass_rates = self.results.get_pass_rates(system, emotion, self.primary_judge)
        return any(rate < MIN_PASS_RATE for rate in pass_rates.values())
