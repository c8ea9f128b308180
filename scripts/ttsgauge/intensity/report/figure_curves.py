"""What the intensity figures share: their curves, headings, legends, ranges and notes."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.intensity.neutral_end import (
    ANCHORED_UNIT,
    CORPUS_REFERENCE,
    OWN_REFERENCE,
    RAW_UNIT,
    UNITS,
)
from ttsgauge.intensity.report.curves import CURVE_COLUMNS, LOWEST_ORIGIN, WEAK_ORIGIN
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.report.figure_captions import UNIT_TAGS
from ttsgauge.judges.scales.scale import Scales
from ttsgauge.rendering.axis_ticks import Axis
from ttsgauge.rendering.column_layout import LegendEntry, PanelGroup
from ttsgauge.rendering.plotting import LineStyle, assign_line_styles

GUIDE_STYLE: LineStyle = {"color": "0.55", "linewidth": 0.4, "zorder": 1}
KEY_STYLE: LineStyle = {"color": "0.2", "linestyle": "", "markersize": 3.2, "markeredgewidth": 0.6}
_ORIGIN_NAMES = {
    OWN_REFERENCE: "own neutral voice",
    CORPUS_REFERENCE: "real neutral speech",
    WEAK_ORIGIN: "weak tier",
    LOWEST_ORIGIN: "lowest level that passed",
}
_MAX_SYSTEM_COUNT = 6  # in a panel, if the page has room
_MAX_HOLLOW_COVERAGE = 0.5
# The shortest axis, in anchored units or steps, so that a negligible change looks flat.
_MIN_SCORE_RANGE = 0.5


@dataclass(frozen=True, eq=False)
class Curve:
    """The rows of `compute_curve_points` for one system and emotion, from weak to strong."""

    language: str
    emotion: str
    system: str
    origin: str
    unit: str
    points: pd.DataFrame

    @property
    def title(self) -> str:
        return self.emotion + ("" if self.unit == ANCHORED_UNIT else f" ({UNIT_TAGS[self.unit]})")

    @property
    def has_values(self) -> bool:
        return bool(self.points["n"].any())


def list_curves(points: pd.DataFrame) -> list[Curve]:
    curves = []
    for _, curve_points in points.groupby(CURVE_COLUMNS, sort=False):
        labels = curve_points.iloc[0][[*CURVE_COLUMNS, "origin", "unit"]]
        language, emotion, system, origin, unit = labels
        curves.append(Curve(language, emotion, system, origin, unit, curve_points))
    return curves


def assign_system_styles(
    points: pd.DataFrame, study: StudyDescription, highlighted_systems: Sequence[str]
) -> dict[str, LineStyle]:
    """Return each system's style. An entry that runs in both languages has one style."""
    keys = {}
    for system in points["system"].unique():
        description = study.get_system(system)
        sweep_label = description.sweep.label if description.sweep else ""
        keys[system] = f"{description.entry}\n{sweep_label}" if description.entry else system
    highlighted_keys = [keys[system] for system in highlighted_systems if system in keys]
    styles = assign_line_styles(dict.fromkeys(keys.values()), highlighted_keys)
    return {system: styles[key] for system, key in keys.items()}


def group_curves[K: Hashable](
    curves: Iterable[Curve], get_key: Callable[[Curve], K]
) -> dict[K, list[Curve]]:
    groups = defaultdict(list)
    for curve in curves:
        groups[get_key(curve)].append(curve)
    return dict(groups)


def split_by_language(curves: Iterable[Curve]) -> list[list[Curve]]:
    return list(group_curves(curves, lambda curve: curve.language).values())


def split_by_origin(curves: Iterable[Curve]) -> list[list[Curve]]:
    """Split by language, and then by origin."""
    return [
        group
        for language_curves in split_by_language(curves)
        for group in group_curves(language_curves, lambda curve: curve.origin).values()
    ]


def split_crowded_groups(groups: Iterable[list[Curve]]) -> list[list[Curve]]:
    """Split each group that has over _MAX_SYSTEM_COUNT systems into nearly equal parts."""
    parts = []
    for group in groups:
        systems = list(dict.fromkeys(curve.system for curve in group))
        size = math.ceil(len(systems) / math.ceil(len(systems) / _MAX_SYSTEM_COUNT))
        for batch in batched(systems, size, strict=False):
            parts.append([curve for curve in group if curve.system in batch])
    return parts


def split_by_emotion(group: Iterable[Curve], all_curves: Sequence[Curve]) -> list[list[Curve]]:
    """Return the curves of each panel. Panels of one unit are adjacent, so they share an axis."""
    emotions = list(dict.fromkeys(curve.emotion for curve in all_curves))
    ordered_curves = sorted(
        group, key=lambda curve: (UNITS.index(curve.unit), emotions.index(curve.emotion))
    )
    return list(group_curves(ordered_curves, lambda curve: curve.emotion).values())


def format_heading(group: Sequence[Curve], all_curves: Sequence[Curve]) -> str:
    """State what 0 is and, unless the figure has only one, the language."""
    tags = _assign_origin_tags(group)
    heading = "0 = " + ", ".join(
        _ORIGIN_NAMES[origin] + _format_tags([tag]) for origin, tag in tags.items()
    )
    if list(tags) == [CORPUS_REFERENCE]:
        heading += ", 1 = real emotion"
    if len({curve.language for curve in all_curves}) > 1:
        return f"{LANGUAGE_NAMES[group[0].language]}; {heading}"
    return heading


def build_legend_entries(
    group: Sequence[Curve], styles: Mapping[str, LineStyle]
) -> list[LegendEntry]:
    """Return an entry for each system, with the tags of its origins if `group` has several."""
    tags = _assign_origin_tags(group)
    return [
        LegendEntry(system, styles[system], _format_tags(tags[curve.origin] for curve in curves))
        for system, curves in group_curves(group, lambda curve: curve.system).items()
    ]


def _format_tags(tags: Iterable[str]) -> str:
    text = ", ".join(sorted(set(tags)))
    return f" [{text}]" if text else ""


def _assign_origin_tags(group: Sequence[Curve]) -> dict[str, str]:
    origins = [name for name in _ORIGIN_NAMES if any(curve.origin == name for curve in group)]
    if len(origins) == 1:
        return {origins[0]: ""}
    return dict(zip(origins, "abcd", strict=False))


def fit_range(estimates: pd.DataFrame, required_values: Sequence[float], min_size: float) -> Axis:
    """Return a range of at least `min_size` with `required_values` and each `value`.

    It has the intervals from `low` to `high` too, as far as they do not flatten the curves.
    """
    values = [*estimates["value"].dropna(), *required_values]
    start, end = min(values), max(values)
    intervals = estimates[["low", "high"]].dropna()
    if len(intervals):
        max_extension = max((end - start) / 2, min_size) or math.inf
        start = min(start, max(intervals["low"].min(), start - max_extension))
        end = max(end, min(intervals["high"].max(), end + max_extension))
    padding = max(min_size - (end - start), 0) / 2
    return Axis(start - padding, end + padding)


def fit_score_range(curves: Sequence[Curve], required_values: Sequence[float] = ()) -> Axis:
    """Apply `fit_range` to the scores of `curves`, which have one unit, and include 0."""
    min_size = 0 if curves[0].unit == RAW_UNIT else _MIN_SCORE_RANGE
    return fit_range(pd.concat(curve.points for curve in curves), [0, *required_values], min_size)


def draw_path(
    axes: Axes, points: pd.DataFrame, style: LineStyle, marker_sizes: Sequence[float] = ()
) -> None:
    """Draw `points` at their `x` and `y`. A line joins only adjacent points of one `segment`."""
    x, y, segments = (points[column].to_numpy(float) for column in ("x", "y", "segment"))
    breaks = np.flatnonzero(np.diff(segments)) + 1
    line_style: LineStyle = style | {"marker": ""}
    axes.plot(np.insert(x, breaks, math.nan), np.insert(y, breaks, math.nan), **line_style)
    sizes = np.asarray(marker_sizes or [style["markersize"]] * len(points))
    is_hollow = (points["coverage"] <= _MAX_HOLLOW_COVERAGE).to_numpy()
    for size, hollow in sorted(set(zip(sizes, is_hollow, strict=True))):
        mask = (sizes == size) & (is_hollow == hollow)
        face_color = "white" if hollow else style["color"]
        marker_style = {"linestyle": "", "markersize": size, "markerfacecolor": face_color}
        axes.plot(x[mask], y[mask], **style | marker_style)


def list_coverage_keys(curves: Iterable[Curve]) -> list[LegendEntry]:
    """Return the legend entry of hollow markers, if `draw_path` draws any."""
    if not any(
        curve.points["coverage"].between(0, _MAX_HOLLOW_COVERAGE, "right").any() for curve in curves
    ):
        return []
    style = KEY_STYLE | {"marker": "o", "markerfacecolor": "white"}
    return [LegendEntry("at most half of the sentences", style)]


def build_omission_note(curves: Sequence[Curve], scales: Scales, judge: str) -> PanelGroup:
    """List what has no point to draw, by reason. The group is empty if there is nothing."""
    names_by_reason: dict[str, dict[str, None]] = defaultdict(dict)
    is_multilingual = len({curve.language for curve in curves}) > 1
    drawn_systems = {curve.system for curve in curves if curve.has_values}
    for curve in curves:
        if curve.has_values:
            continue
        emotion = curve.emotion
        if is_multilingual:
            emotion = f"{LANGUAGE_NAMES[curve.language]} {emotion}"
        name = f"{emotion} of {curve.system}" if curve.system in drawn_systems else curve.system
        if not scales[judge, curve.language].can_score(curve.emotion):
            names_by_reason["not scored"][emotion] = None
        elif curve.origin:
            names_by_reason["no clip passed"][name] = None
        else:
            names_by_reason["one level, no neutral clips"][name] = None
    omissions = [f"{', '.join(names)} ({reason})" for reason, names in names_by_reason.items()]
    return PanelGroup(heading=f"Not drawn: {'; '.join(omissions)}." if omissions else "")
