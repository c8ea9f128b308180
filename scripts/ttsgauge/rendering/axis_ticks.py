"""Choose the limits and tick labels of a short axis, so that no labels overlap."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from matplotlib.ticker import MaxNLocator

from ttsgauge.rendering.text_fitting import measure_width

# Lengths are in points.
_MIN_MARGIN = 4  # between the data and each end of an axis
_MIN_LABEL_GAP = 3
_MIN_Y_TICK_SPACING = 11
_MAX_INTERVAL_COUNT = 5


@dataclass(frozen=True)
class Axis:
    """The range of the data on an axis. `start` is at the left or bottom, and may exceed `end`."""

    start: float
    end: float
    ticks: Mapping[float, str] | None = None  # labels by value; None for round numbers


@dataclass(frozen=True)
class FittedAxis:
    limits: tuple[float, float]
    ticks: Mapping[float, str]  # A label is empty if there is no room for it.


def format_tick(value: float) -> str:
    return f"{value + 0.0:g}".replace("-", "−")


def fit_x_axis(axis: Axis, length: float, max_overhang: float) -> FittedAxis:
    """Label as many ticks as fit. A label extends at most `max_overhang` beyond the axis."""
    axis = _expand_empty_range(axis)
    for ticks in _iter_tick_candidates(axis):
        offsets = {value: (value - axis.start) / (axis.end - axis.start) for value in ticks}
        labels = sorted(
            (offsets[value], measure_width(label) / 2) for value, label in ticks.items() if label
        )
        # Each margin is the smallest that keeps the nearest label within `max_overhang`.
        half_length = length / 2
        left = max([_MIN_MARGIN, *(half - max_overhang - x * half_length for x, half in labels)])
        right = max(
            [_MIN_MARGIN, *(half - max_overhang - (1 - x) * half_length for x, half in labels)]
        )
        data_length = length - left - right
        if data_length >= half_length and all(
            (next_x - x) * data_length >= half + next_half + _MIN_LABEL_GAP
            for (x, half), (next_x, next_half) in pairwise(labels)
        ):
            return FittedAxis(_add_margins(axis, data_length, left, right), ticks)
    raise AssertionError("the last candidate has no label, so it fits")


def fit_y_axis(axis: Axis, length: float) -> FittedAxis:
    axis, data_length = _expand_empty_range(axis), length - 2 * _MIN_MARGIN
    limits = _add_margins(axis, data_length, _MIN_MARGIN, _MIN_MARGIN)
    points_per_unit = data_length / abs(axis.end - axis.start)
    for ticks in _iter_tick_candidates(Axis(*limits, axis.ticks)):
        values = sorted(value for value, label in ticks.items() if label)
        if all((b - a) * points_per_unit >= _MIN_Y_TICK_SPACING for a, b in pairwise(values)):
            return FittedAxis(limits, ticks)
    raise AssertionError("the last candidate has no label, so it fits")


def _expand_empty_range(axis: Axis) -> Axis:
    if abs(axis.end - axis.start) > 1e-9 * max(abs(axis.start), 1e-3):
        return axis
    return Axis(axis.start - 0.5, axis.start + 0.5, axis.ticks)


def _add_margins(
    axis: Axis, data_length: float, start_margin: float, end_margin: float
) -> tuple[float, float]:
    units_per_point = (axis.end - axis.start) / data_length
    return axis.start - start_margin * units_per_point, axis.end + end_margin * units_per_point


def _iter_tick_candidates(axis: Axis) -> Iterator[dict[float, str]]:
    """Yield sets of ticks with fewer and fewer labels, and finally with none."""
    ticks = dict(axis.ticks or {})
    if axis.ticks is None:
        low, high = sorted((axis.start, axis.end))
        tolerance = 1e-9 * (high - low)
        for interval_count in range(_MAX_INTERVAL_COUNT, 1, -1):
            values = MaxNLocator(interval_count, steps=[1, 2, 5, 10]).tick_values(low, high)
            ticks = {
                float(value): format_tick(value if abs(value) > tolerance else 0)
                for value in values
                if low - tolerance <= value <= high + tolerance
            }
            yield ticks
    values = sorted(ticks)
    # Strides that label both ends come first.
    strides = sorted(range(1, len(values)), key=lambda stride: (len(values) - 1) % stride > 0)
    for labeled_values in [*(values[::stride] for stride in strides), values[:1], []]:
        yield {value: ticks[value] if value in labeled_values else "" for value in values}
