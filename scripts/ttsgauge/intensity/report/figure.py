"""The main figure: the primary judge's score against the knob, with a panel for each emotion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ttsgauge.intensity.neutral_end import CORPUS_REFERENCE
from ttsgauge.intensity.report.description import StudyDescription, SystemDescription
from ttsgauge.intensity.report.figure_curves import (
    GUIDE_STYLE,
    KEY_STYLE,
    Curve,
    assign_system_styles,
    build_legend_entries,
    build_omission_note,
    draw_path,
    fit_score_range,
    format_heading,
    list_coverage_keys,
    list_curves,
    split_by_emotion,
    split_by_language,
    split_by_origin,
    split_crowded_groups,
)
from ttsgauge.intensity.report.knob_axis import (
    AxisKind,
    build_knob_axis,
    describe_tier_knobs,
    has_one_level,
    select_axis_kind,
    split_by_axis,
)
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.scale import Scales
from ttsgauge.rendering.axis_ticks import Axis
from ttsgauge.rendering.column_figure import draw_column_figure
from ttsgauge.rendering.column_layout import LegendEntry, Panel, PanelGroup
from ttsgauge.rendering.plotting import LineStyle, draw_intervals
from ttsgauge.stats.intervals import FloatArray

# By the mean of real speech, in anchored units.
_BANDS = {0: ("real neutral", "#d9d9d9"), 1: ("real emotion (10th–90th percentiles)", "#fdf0c2")}
_BAND_OPACITY = 0.7
_ONE_LEVEL_STYLE: LineStyle = {"linestyle": ":", "linewidth": 0.6}
_NO_PASS_STYLE: LineStyle = {"marker": "x", "linestyle": "", "markeredgewidth": 0.8}
_NO_PASS_HEIGHT = 0.06  # of its mark, as a proportion of the panel's
# Curves are offset horizontally, so that equal points stay visible. These are proportions of x.
_MAX_OFFSET_STEP, _MAX_OFFSET_RANGE = 0.02, 0.07

type _Bands = Mapping[int, tuple[float, float]]


def plot_curve_points(
    points: pd.DataFrame,
    scales: Scales,
    study: StudyDescription,
    highlighted_systems: Sequence[str] = (),
) -> Figure:
    """Plot the result of `compute_curve_points`. `highlighted_systems` get thicker lines.

    Curves share a panel if they have one language and origin, and similar knobs. If that needs
    more than a page, they share an axis of tiers, and then also whatever their origins.
    """
    all_curves = list_curves(points)
    curves = [curve for curve in all_curves if curve.has_values]
    styles = assign_system_styles(points, study, highlighted_systems)
    builder = _GroupBuilder(curves, scales, study, styles)
    note = build_omission_note(all_curves, scales, study.primary_judge)
    by_origin = split_by_origin(curves)
    by_axis = [part for group in by_origin for part in split_by_axis(group)]
    groupings = (split_crowded_groups(by_axis), by_axis, by_origin, split_by_language(curves))
    return draw_column_figure(*([*builder.build_groups(groups), note] for groups in groupings))


@dataclass(frozen=True, eq=False)
class _GroupBuilder:
    curves: list[Curve]
    scales: Scales
    study: StudyDescription
    styles: dict[str, LineStyle]

    def build_groups(self, groups: Sequence[list[Curve]]) -> list[PanelGroup]:
        """Return a PanelGroup for each of `groups`, and one with the key to the marks."""
        keys = list_coverage_keys(self.curves)
        if not all(curve.points["n"].all() for curve in self.curves):
            keys.append(LegendEntry("no clip passed", KEY_STYLE | _NO_PASS_STYLE))
        if any(map(_has_bands, groups)):
            keys += [
                LegendEntry(name, {"color": color, "linewidth": 6, "solid_capstyle": "butt"})
                for name, color in _BANDS.values()
            ]
        # Panels of one origin and unit have one y axis, in any group.
        fit_y_axis = cache(self._fit_y_axis)
        panel_groups = []
        for group in groups:
            kind, origins = select_axis_kind(group), frozenset(curve.origin for curve in group)
            panels = []
            for curves in split_by_emotion(group, self.curves):
                x_axis, coordinates = build_knob_axis(curves, kind)
                bands = self._get_bands(curves[0]) if _has_bands(group) else {}
                draw = partial(self._draw_panel, x_axis, coordinates, bands)
                y_axis = fit_y_axis(origins, curves[0].unit)
                panels.append(Panel(curves[0].title, draw, x_axis, y_axis))
            panel_groups.append(
                PanelGroup(
                    panels,
                    self._format_x_label(group, kind),
                    f"{get_judge_class(self.study.primary_judge).title} score",
                    format_heading(group, self.curves),
                    self._build_legend(group, kind),
                )
            )
        return [*panel_groups, PanelGroup(legend=keys)]

    def _get_bands(self, curve: Curve) -> _Bands:
        scale = self.scales[self.study.primary_judge, curve.language]
        calibration = scale.get_calibration(curve.emotion)
        return {0: calibration.neutral_band, 1: calibration.emotion_band}

    def _fit_y_axis(self, origins: frozenset[str], unit: str) -> Axis:
        curves = [curve for curve in self.curves if curve.origin in origins and curve.unit == unit]
        bands = [self._get_bands(curve) for curve in curves] if _has_bands(curves) else []
        limits = [limit for band in bands for limit in (1, *band[0], *band[1])]
        axis = fit_score_range(curves, [limit for limit in limits if not np.isnan(limit)])
        if all(curve.points["n"].all() for curve in curves):
            return axis
        return Axis(axis.start - 2 * _NO_PASS_HEIGHT * (axis.end - axis.start), axis.end)

    def _format_x_label(self, group: Sequence[Curve], kind: AxisKind) -> str:
        if kind is AxisKind.TIER:
            return ""  # The tick labels are the tiers' names.
        if kind is AxisKind.WORDING:
            return "Wording, from the weakest"
        names = {self.study.get_system(c.system).knob_name for c in group if not has_one_level(c)}
        is_named = len(names) == 1 and names != {SystemDescription.knob_name}
        label = f"Knob value ({names.pop()})" if is_named else "Knob value"
        return f"{label}, log scale" if kind is AxisKind.LOGARITHMIC else label

    def _build_legend(self, group: Sequence[Curve], kind: AxisKind) -> list[LegendEntry]:
        entries = []
        for system, style, tags in build_legend_entries(group, self.styles):
            curves = [curve for curve in group if curve.system == system]
            if all(map(has_one_level, curves)):
                label = f"{system}, one level"
                entries.append(LegendEntry(label, style | _ONE_LEVEL_STYLE, tags))
            elif kind is AxisKind.TIER and not tags and (knobs := describe_tier_knobs(curves)):
                entries.append(LegendEntry(f"{system}: {knobs}", style))
            else:
                entries.append(LegendEntry(system, style, tags))
        return entries

    def _draw_panel(
        self, x_axis: Axis, coordinates: Mapping[Curve, FloatArray], bands: _Bands, axes: Axes
    ) -> None:
        for mean, band in bands.items():
            axes.axhspan(*band, color=_BANDS[mean][1], alpha=_BAND_OPACITY, linewidth=0, zorder=0)
        for mean in bands or [0]:
            axes.axhline(mean, **GUIDE_STYLE)
        line_count = sum(not has_one_level(curve) for curve in coordinates)
        offset_step = min(_MAX_OFFSET_STEP, _MAX_OFFSET_RANGE / max(line_count - 1, 1))
        offsets = iter((np.arange(line_count) - (line_count - 1) / 2) * offset_step)
        for curve, x in coordinates.items():
            style, points = self.styles[curve.system], curve.points
            if has_one_level(curve):
                axes.axhline(points["value"].iloc[0], color=style["color"], **_ONE_LEVEL_STYLE)
            else:
                x = x + next(offsets) * (x_axis.end - x_axis.start)
            draw_intervals(axes, "y", x, points["low"], points["high"], style["color"])
            draw_path(axes, points.assign(x=x, y=points["value"]), style)
            if len(failed_x := x[points["n"].to_numpy() == 0]):
                axes.plot(
                    failed_x,
                    np.full(len(failed_x), _NO_PASS_HEIGHT),
                    transform=axes.get_xaxis_transform(),
                    **style | _NO_PASS_STYLE,
                )


def _has_bands(curves: Sequence[Curve]) -> bool:
    return all(curve.origin == CORPUS_REFERENCE for curve in curves)
