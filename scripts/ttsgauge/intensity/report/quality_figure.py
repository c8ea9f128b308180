"""The figure of quality against intensity: a path through each system's levels."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ttsgauge.intensity.report.curves import CURVE_COLUMNS
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.report.figure_curves import (
    GUIDE_STYLE,
    KEY_STYLE,
    Curve,
    assign_system_styles,
    build_legend_entries,
    build_omission_note,
    draw_path,
    fit_range,
    fit_score_range,
    format_heading,
    list_coverage_keys,
    list_curves,
    split_by_emotion,
    split_by_language,
    split_by_origin,
    split_crowded_groups,
)
from ttsgauge.intensity.report.quality_points import list_plotted_measures
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.scale import Scales
from ttsgauge.quality.measures import MEASURES, MOS, SPEAKER_SIMILARITY
from ttsgauge.rendering.axis_ticks import Axis
from ttsgauge.rendering.column_figure import draw_column_figure
from ttsgauge.rendering.column_layout import LegendEntry, Panel, PanelGroup
from ttsgauge.rendering.plotting import LineStyle, draw_intervals

# The shortest y axis of each measure, so that a negligible change looks flat.
_MIN_RANGES = {MOS: 0.4, SPEAKER_SIMILARITY: 0.05}
_MIN_MARKER_SIZE, _MAX_MARKER_SIZE = 1.8, 3.8

type _Means = Mapping[Curve, pd.DataFrame]  # the rows of one measure


def plot_quality_points(
    curve_points: pd.DataFrame,
    quality_points: pd.DataFrame,
    scales: Scales,
    study: StudyDescription,
    highlighted_systems: Sequence[str] = (),
) -> Figure:
    """Plot the results of `compute_curve_points` and `compute_quality_points`."""
    all_curves = list_curves(curve_points)
    means_by_measure = {
        measure: means
        for measure in list_plotted_measures(curve_points, scales, study.primary_judge)
        if (means := _select_means(all_curves, quality_points, measure))
    }
    curves = [c for c in all_curves if any(c in means for means in means_by_measure.values())]
    styles = assign_system_styles(curve_points, study, highlighted_systems)
    y_axes = {
        measure: fit_range(
            pd.concat(means.values()).dropna(subset="intensity"), [], _MIN_RANGES[measure]
        )
        for measure, means in means_by_measure.items()
    }

    @cache
    def fit_x_axis(origins: frozenset[str], unit: str) -> Axis:
        return fit_score_range([c for c in curves if c.origin in origins and c.unit == unit])

    def build_groups(group: list[Curve]) -> list[PanelGroup]:
        """Return a PanelGroup for each measure. The first has the heading and the legend."""
        origins = frozenset(curve.origin for curve in group)
        panel_groups: list[PanelGroup] = []
        for measure, means in means_by_measure.items():
            panels = [
                Panel(
                    panel_curves[0].title,
                    partial(_draw_panel, panel_curves, means, styles),
                    fit_x_axis(origins, panel_curves[0].unit),
                    y_axes[measure],
                )
                for panel_curves in split_by_emotion(filter(means.__contains__, group), curves)
            ]
            if panels:
                panel_groups.append(
                    PanelGroup(
                        panels,
                        f"{get_judge_class(study.primary_judge).title} score",
                        MEASURES[measure].title,
                        heading="" if panel_groups else format_heading(group, curves),
                        legend=[] if panel_groups else build_legend_entries(group, styles),
                    )
                )
        return panel_groups

    footer = [
        PanelGroup(legend=[*_list_size_keys(curves), *list_coverage_keys(curves)]),
        build_omission_note(all_curves, scales, study.primary_judge),
    ]
    if unmeasured_systems := _list_unmeasured_systems(all_curves, curves):
        footer.append(PanelGroup(heading=f"No quality measure: {', '.join(unmeasured_systems)}."))
    if not all(curve.points["n"].all() for curve in curves):
        footer.append(PanelGroup(heading="A level at which no clip passed has no point."))
    by_origin = split_by_origin(curves)
    groupings = (split_crowded_groups(by_origin), by_origin, split_by_language(curves))
    return draw_column_figure(
        *(
            [*(part for group in groups for part in build_groups(group)), *footer]
            for groups in groupings
        )
    )


def _select_means(curves: Sequence[Curve], quality_points: pd.DataFrame, measure: str) -> _Means:
    """Return the rows of each curve that has a level with both an intensity and `measure`."""
    measure_points = quality_points[quality_points["measure"] == measure]
    rows_by_key = dict(iter(measure_points.groupby(CURVE_COLUMNS)))
    means = {}
    for curve in curves:
        rows = rows_by_key.get((curve.language, curve.emotion, curve.system))
        if rows is not None and (rows["value"].notna() & rows["intensity"].notna()).any():
            means[curve] = rows
    return means


def _list_unmeasured_systems(all_curves: Sequence[Curve], drawn: Sequence[Curve]) -> list[str]:
    drawn_systems = {curve.system for curve in drawn}
    systems = dict.fromkeys(curve.system for curve in all_curves if curve.has_values)
    return [system for system in systems if system not in drawn_systems]


def _list_size_keys(curves: Sequence[Curve]) -> list[LegendEntry]:
    if all(len(curve.points) == 1 for curve in curves):
        return []
    return [
        LegendEntry(label, KEY_STYLE | {"marker": "o", "markersize": size})
        for label, size in (("weakest level", _MIN_MARKER_SIZE), ("strongest", _MAX_MARKER_SIZE))
    ]


def _draw_panel(
    curves: Sequence[Curve], means: _Means, styles: Mapping[str, LineStyle], axes: Axes
) -> None:
    axes.axvline(0, **GUIDE_STYLE)
    for curve in curves:
        style, points, rows = styles[curve.system], curve.points, means[curve]
        x, y = points["value"].to_numpy(), rows["value"].to_numpy()
        is_drawn = ~np.isnan(x + y)
        drawn_points, drawn_rows = points[is_drawn], rows[is_drawn]
        color = style["color"]
        draw_intervals(axes, "x", y[is_drawn], drawn_points["low"], drawn_points["high"], color)
        draw_intervals(axes, "y", x[is_drawn], drawn_rows["low"], drawn_rows["high"], color)
        sizes = np.linspace(_MIN_MARKER_SIZE, _MAX_MARKER_SIZE, len(x)).tolist()
        draw_path(axes, points.assign(x=x, y=y), style, sizes if len(x) > 1 else [])
