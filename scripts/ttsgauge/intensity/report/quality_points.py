"""The points of the quality figure: each level's intensity, and its mean of each measure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ttsgauge.core.labels import NEUTRAL
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.quality_statistics import estimate_measure_mean
from ttsgauge.intensity.report.curves import (
    CURVE_COLUMNS,
    LEVEL_COLUMNS,
    iter_curve_clips,
    tabulate_levels,
)
from ttsgauge.judges.scales.scale import Scales
from ttsgauge.quality.measures import MEASURES, MOS, SPEAKER_SIMILARITY
from ttsgauge.stats.incomplete_blocks import adjust_level_means
from ttsgauge.stats.intervals import Estimate

_MEASURES = (MOS, SPEAKER_SIMILARITY)
# Of the (language, emotion) pairs. With more, two panels for each would exceed a page.
_MAX_CONDITION_COUNT = 9
_INTENSITY_COLUMNS = {"value": "intensity", "low": "intensity_low", "high": "intensity_high"}
_CURVE_POINT_COLUMNS = [*CURVE_COLUMNS, *LEVEL_COLUMNS, "unit", "origin", *_INTENSITY_COLUMNS]


def list_plotted_measures(table: pd.DataFrame, scales: Scales, judge: str) -> Sequence[str]:
    """List the measures that the figure has room for. `table` has a study's clips or points."""
    conditions = set(zip(table["language"], table["emotion"], strict=True))
    condition_count = sum(
        emotion != NEUTRAL and scales[judge, language].can_score(emotion)
        for language, emotion in conditions
    )
    return _MEASURES if condition_count <= _MAX_CONDITION_COUNT else [MOS]


def compute_quality_points(clips: pd.DataFrame, curve_points: pd.DataFrame) -> pd.DataFrame:
    """Compute the table of figures/eit_quality.csv: a row for each level and measure.

    `curve_points` is the result of `compute_curve_points` for `clips`. A mean is over the clips
    that have the measure, gated ones too, and is adjusted for missing sentences as the score is.
    """
    points_by_curve = dict(iter(curve_points.groupby(CURVE_COLUMNS)[_CURVE_POINT_COLUMNS]))
    rows = []
    for key, curve_clips in iter_curve_clips(ArrayTable.from_table(clips)):
        points = points_by_curve[key].to_numpy().tolist()
        levels = [level_clips for _, level_clips in curve_clips.iter_groups("level", sort=True)]
        for measure in _MEASURES:
            if measure not in curve_clips or pd.isna(curve_clips[measure]).all():
                continue
            means = adjust_level_means(
                tabulate_levels(curve_clips, measure),
                [estimate_measure_mean(level_clips, measure) for level_clips in levels],
            )
            for point, (*estimates, count, cluster_count) in zip(points, means, strict=True):
                bounded_estimates = np.clip(estimates, *MEASURES[measure].bounds)
                rows.append((*point, measure, *bounded_estimates, count, cluster_count))
    columns = [_INTENSITY_COLUMNS.get(name, name) for name in _CURVE_POINT_COLUMNS]
    return pd.DataFrame(rows, columns=[*columns, "measure", *Estimate._fields])
