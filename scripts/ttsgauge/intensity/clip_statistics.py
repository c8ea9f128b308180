"""Lookups in the summary of a table of clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ttsgauge.core.labels import SINGLE_TIER, TIERS
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.statistics import CalibrationLookup, select_tested_clips, summarize_clips
from ttsgauge.intensity.verdict import Evidence
from ttsgauge.judges.scales.scale import Scales
from ttsgauge.stats.intervals import Estimate


@dataclass(eq=False)
class ClipStatistics:
    """A table of clips and its summary, with lookups by system, emotion, judge and metric."""

    clips: pd.DataFrame
    summary: pd.DataFrame

    @cached_property
    def clips_by_system(self) -> dict[str, ArrayTable]:
        return dict(ArrayTable.from_table(self.clips).iter_groups("system"))

    def get_estimate(self, system: str, emotion: str, judge: str, metric: str) -> Estimate:
        """Return the summary's row, or an empty Estimate if it has none."""
        return self._estimates.get((system, emotion, judge, metric), Estimate())

    def get_pass_rates(self, system: str, emotion: str, judge: str) -> dict[str, float]:
        """Return the pass rate of each planned tier."""
        pass_rates = {
            tier: self.get_estimate(system, emotion, judge, f"pass_rate_{tier}")
            for tier in (*TIERS, SINGLE_TIER)
        }
        return {tier: rate.value for tier, rate in pass_rates.items() if rate.n}

    def get_evidence(self, system: str, emotion: str, judge: str) -> Evidence:
        return Evidence(
            self.get_estimate(system, emotion, judge, "accuracy"),
            self.get_estimate(system, emotion, judge, "effect_ratio"),
            self.get_pass_rates(system, emotion, judge),
        )

    def restrict_clips(
        self, system: str, clips: ArrayTable, judges: Sequence[str], scales: Scales
    ) -> ClipStatistics:
        """Return the statistics of `judges` on `clips`, a subset of the clips of `system`."""
        if len(select_tested_clips(clips)) == len(
            select_tested_clips(self.clips_by_system[system])
        ):
            return self
        summary = summarize_clips(clips, judges, build_calibration_lookup(scales), seed=0)
        return ClipStatistics(clips.to_frame(), summary)

    @cached_property
    def _estimates(self) -> dict[tuple[str, ...], Estimate]:
        return {
            tuple(key): Estimate(value, low, high, int(sample_count), int(cluster_count))
            for *key, value, low, high, sample_count, cluster_count in self.summary.itertuples(
                index=False
            )
        }


def build_calibration_lookup(scales: Scales) -> CalibrationLookup:
    return lambda judge, language, emotion: scales[judge, language].get_calibration(emotion)
