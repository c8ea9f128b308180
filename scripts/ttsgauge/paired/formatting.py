"""The cells and notes that the reports of paired differences share."""

import math
from collections.abc import Sequence

from ttsgauge.paired.model import Difference, Metric
from ttsgauge.rendering.document import Inline
from ttsgauge.rendering.formatting import MISSING

_MIN_HALF_WIDTH = 1e-6  # the precision of a Difference


def format_name_pair(name_a: str, name_b: str) -> str:
    return name_a if name_a == name_b else f"{name_a} (A) and {name_b} (B)"


def format_value(value: float | None, metric: Metric) -> str:
    return MISSING if value is None else f"{value:z.{metric.decimals}f}"


def format_difference(row: Difference, metric: Metric) -> Inline:
    """Format as "+10.1 [+6.9, +13.3]", or as MISSING if `row` has no estimate."""
    if row.difference is None or row.low is None or row.high is None:
        return MISSING
    # A narrow interval gets more decimals, so that it does not look like a point.
    half_width = max((row.high - row.low) / 2, _MIN_HALF_WIDTH)
    spec = f"+z.{max(metric.decimals, -math.floor(math.log10(half_width)))}f"
    return t"{row.difference:{spec}} [{row.low:{spec}}, {row.high:{spec}}]"


def describe_intervals(rows: Sequence[Difference]) -> str:
    interval_count = sum(row.difference is not None for row in rows)
    if not interval_count:
        return "No difference has enough data for an interval."
    return (
        f"Differences are B − A on the same items. Brackets hold 95% intervals, corrected for the "
        f"{interval_count} shown. One that includes 0 does not show that A and B are equal."
    )
