"""The x axis of the main figure: knob values where the curves of a panel can share them."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.report.figure_curves import Curve, group_curves
from ttsgauge.rendering.axis_ticks import Axis, format_tick
from ttsgauge.stats.intervals import FloatArray

_MIN_RANGE_PROPORTION = 0.25  # of a shared axis, for each knob on it
_MAX_LABELED_KNOB_COUNT = 5  # More knob values get ticks at round numbers instead.
# An axis is logarithmic if two knob values would be closer than this proportion of a linear one,
# and the logarithm at least triples their distance.
_MIN_LINEAR_GAP = 0.04


class AxisKind(Enum):
    LINEAR = auto()
    LOGARITHMIC = auto()
    WORDING = auto()  # `knob` is the position of the level's wording
    TIER = auto()


def has_one_level(curve: Curve) -> bool:
    return len(curve.points) == 1


def select_axis_kind(curves: Sequence[Curve]) -> AxisKind:
    """Return TIER, unless the knobs are numbers of one kind and direction with similar ranges."""
    curves = [curve for curve in curves if not has_one_level(curve)]
    wording_flags = {curve.points["is_wording"].iloc[0] for curve in curves}
    if len(wording_flags) != 1:
        return AxisKind.TIER
    for panel_curves in group_curves(curves, lambda curve: curve.emotion).values():
        knobs = [curve.points["knob"].to_numpy() for curve in panel_curves]
        steps = np.concatenate([np.diff(values) for values in knobs])
        if not ((steps > 0).all() or (steps < 0).all()):
            return AxisKind.TIER
        if min(map(np.ptp, knobs)) < _MIN_RANGE_PROPORTION * np.ptp(np.concatenate(knobs)):
            return AxisKind.TIER
    if wording_flags.pop():
        return AxisKind.WORDING
    return AxisKind.LOGARITHMIC if all(map(_needs_logarithm, curves)) else AxisKind.LINEAR


def split_by_axis(curves: Sequence[Curve]) -> list[list[Curve]]:
    """Split `curves` by system, so that each one with numeric levels gets a numeric axis."""
    groups: list[list[Curve]] = []
    single_points = []
    for system_curves in group_curves(curves, lambda curve: curve.system).values():
        if all(map(has_one_level, system_curves)):
            single_points += system_curves
            continue
        kind = select_axis_kind(system_curves)
        for group in groups:
            if select_axis_kind(group) is kind is select_axis_kind(group + system_curves):
                group.extend(system_curves)
                break
        else:
            groups.append(system_curves)
    first_group, *other_groups = groups or [[]]
    return [first_group + single_points, *other_groups]


def build_knob_axis(
    curves: Sequence[Curve], kind: AxisKind
) -> tuple[Axis, dict[Curve, FloatArray]]:
    """Return a panel's axis, and the x coordinates of its curves.

    The weak end is at the left. The curves with one level are spread over the axis.
    """
    column = "position" if kind is AxisKind.TIER else "knob"
    coordinates = {
        curve: curve.points[column].to_numpy(float) for curve in curves if not has_one_level(curve)
    }
    axis = Axis(0, 1, {})
    if coordinates:
        values = np.unique(np.concatenate(list(coordinates.values())))
        ticks = None
        if kind is AxisKind.TIER:
            tiers = {tier for curve in coordinates for tier in curve.points["tier"]}
            ticks = {float(index): tier for index, tier in enumerate(TIERS) if tier in tiers}
        elif kind is AxisKind.LOGARITHMIC:
            coordinates = {curve: np.log(knobs) for curve, knobs in coordinates.items()}
            ticks = dict(zip(np.log(values), map(format_tick, values), strict=True))
            values = np.log(values)
        elif kind is AxisKind.WORDING or _can_label_each_knob(values, list(coordinates.values())):
            ticks = {value: format_tick(value) for value in values}
        first_values = next(iter(coordinates.values()))
        start, end = values[[0, -1] if first_values[0] <= first_values[-1] else [-1, 0]]
        axis = Axis(start, end, ticks)
    single_points = list(filter(has_one_level, curves))
    # They keep clear of the center, where a curve usually has a level.
    slots = np.linspace(axis.start, axis.end, len(single_points) + 2 + bool(coordinates))
    coordinates |= {curve: slots[[index]] for index, curve in enumerate(single_points, 1)}
    return axis, coordinates


def describe_tier_knobs(curves: Sequence[Curve]) -> str:
    """Return the knob value of each tier in one system's `curves`, or "" if they vary."""
    if select_axis_kind(curves) in (AxisKind.TIER, AxisKind.WORDING):
        return ""
    tier_knobs = {tuple(curve.points["knob"][curve.points["tier"].isin(TIERS)]) for curve in curves}
    return " / ".join(map(format_tick, tier_knobs.pop())) if len(tier_knobs) == 1 else ""


def _can_label_each_knob(values: FloatArray, knobs: Sequence[FloatArray]) -> bool:
    return len(values) == max(map(len, knobs)) <= _MAX_LABELED_KNOB_COUNT


def _needs_logarithm(curve: Curve) -> bool:
    values = np.sort(curve.points["knob"])
    if values[0] <= 0:
        return False
    linear_gap, logarithmic_gap = (
        np.diff(scaled).min() / np.ptp(scaled) for scaled in (values, np.log(values))
    )
    return bool(linear_gap < _MIN_LINEAR_GAP and logarithmic_gap >= 3 * linear_gap)
