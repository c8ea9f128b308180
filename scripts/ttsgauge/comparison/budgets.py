"""Parse the user's budgets, and check each difference against its budget."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ttsgauge.core.errors import UserError
from ttsgauge.paired.model import (
    EXCEEDED,
    UNDECIDED,
    WITHIN,
    Amount,
    Difference,
    Sample,
)
from ttsgauge.stats.paired_tail import compute_sign_p_value, count_changed_repeats

# If B lost this much more of its observations than A, the rest cannot show a budget to be met.
MAX_EXTRA_LOSS = 0.1
# With more than this, B's typical observation is a failure, which exceeds any budget.
FATAL_EXTRA_LOSS = 0.5
_SIGN_TEST_LEVEL = 0.05  # for all rows of one budget together
# A budget on a typical time is undecided if this percentile is over it, with a p-value below this.
_TAIL_PERCENTILE, _TAIL_LEVEL = 90, 0.15


def parse_amount(value: object, label: str, unit: str = "") -> Amount:
    """Parse a percentage, or a number that may end in `unit`. `label` names it in errors."""
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%" if text.endswith("%") else unit))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise UserError(
            f"{label} is '{text}'. Give a number from 0 up, or a percentage such as 10%."
        )
    return Amount(number, is_percentage=text.endswith("%"))


def check_budgets(
    rows: Sequence[Difference], samples: Sequence[Sample], amounts: Mapping[str, Amount]
) -> list[Difference]:
    """Return `rows`, the estimates of `samples`, with each budget in `amounts` and its outcome."""
    row_counts = Counter(row.metric for row in rows)
    return [
        _check_budget(row, sample, amounts[row.metric], _SIGN_TEST_LEVEL / row_counts[row.metric])
        if row.metric in amounts
        else row
        for row, sample in zip(rows, samples, strict=True)
    ]


def create_unchecked_row(suite: str, name: str, metric_name: str) -> Difference:
    """Return the row of a budget on a vendor or system of A that B lacks."""
    return Difference(
        suite=suite,
        name_a=name,
        name_b=name,
        language="",
        condition="",
        judge="",
        metric=metric_name,
        a=None,
        b=None,
        n_a=0,
        n_b=0,
        clusters=0,
        lost_a=0,
        lost_b=0,
        budget_outcome=UNDECIDED,
        note="It is only in A; to leave it out, name the others with --pair.",
    )


def _check_budget(row: Difference, sample: Sample, amount: Amount, level: float) -> Difference:
    budget = None
    if row.a is not None or not amount.is_percentage:
        budget = round(amount.convert_to_unit(sample.metric, row.a or 0), 9)
    outcome, note = _decide_outcome(row, sample, budget)
    if outcome == UNDECIDED and (sign_note := _run_sign_test(row, sample, budget, level)):
        outcome, note = EXCEEDED, sign_note
    elif outcome != EXCEEDED and (tail_note := _describe_slower_tail(row, sample, amount)):
        outcome, note = UNDECIDED, tail_note
    return replace(row, budget=budget, budget_outcome=outcome, note=f"{row.note} {note}".strip())


def _decide_outcome(row: Difference, sample: Sample, budget: float | None) -> tuple[str, str]:
    """Return the outcome, and its explanation if the row does not make it evident."""
    metric, extra_loss = sample.metric, row.lost_b - row.lost_a
    if row.lost_b == 1 or extra_loss > FATAL_EXTRA_LOSS:
        return EXCEEDED, "Most of B has no result, which exceeds any budget."
    if budget is None:
        return UNDECIDED, ""
    if metric.counts_successes and row.b == 0 and (row.a or 0) > budget:
        return EXCEEDED, "Nothing succeeded in B."
    if row.difference is None or row.low is None or row.high is None:
        return UNDECIDED, ""
    # From here on, positive is worse. Without a worse direction, any change is.
    sign = metric.worse_direction or math.copysign(1, row.difference)
    change, (best, worst) = sign * row.difference, sorted((sign * row.low, sign * row.high))
    if change > budget and best > 0:
        return EXCEEDED, ""
    if change > budget:
        return UNDECIDED, _describe_required_data(row, sample, change - best, change)
    if worst > budget:
        return UNDECIDED, _describe_required_data(row, sample, worst - change, budget - change)
    if extra_loss > MAX_EXTRA_LOSS:
        return UNDECIDED, "B's remaining results cannot show that it meets the budget."
    mean = float((sample.pairs.b - sample.pairs.a).mean())
    if metric.is_typical_time and mean > budget:
        return WITHIN, f"A minority of B is much slower: the untrimmed mean is {mean:+.4g}."
    return WITHIN, ""


def _run_sign_test(row: Difference, sample: Sample, budget: float | None, level: float) -> str:
    """Return a note if B is over `budget` and significantly worse on these items, or "".

    The interval also allows for other items, so it misses many rare events that a guard must not.
    """
    metric = sample.metric
    change = round(sample.unpaired_difference, 9) if row.difference is None else row.difference
    sign = metric.worse_direction or math.copysign(1, change)
    if budget is None or sign * change <= max(budget, row.drift or 0):
        return ""
    counts = _count_changes(row, sample, max(budget, change / 2))
    worse_count, better_count = counts if sign > 0 else counts[::-1]
    p_value = compute_sign_p_value(worse_count, better_count) * (1 if metric.worse_direction else 2)
    if p_value > level:
        return ""
    return (
        f"B is clearly worse in {worse_count} pairs and A in {better_count} (sign test, p = "
        f"{p_value:.2g}), so the budget is exceeded on these {sample.cluster_noun}s."
    )


def _count_changes(row: Difference, sample: Sample, min_distance: float) -> tuple[int, int]:
    """Return the numbers of repeats that are higher and lower in B.

    A time counts only if it is far from the allowance for drift, so that the unchanged pairs do
    not outnumber the changed ones, and a shift by that allowance gives equal counts.
    """
    if row.drift is None:
        return count_changed_repeats(sample.pairs, 0, 0)
    distance = max(min_distance, 2 * row.drift)
    return count_changed_repeats(sample.pairs, row.drift - distance, row.drift + distance)


def _describe_slower_tail(row: Difference, sample: Sample, amount: Amount) -> str:
    """Return a note if B's tail is over the budget and the typical difference hides it, or ""."""
    if not sample.metric.is_typical_time or row.difference is None:
        return ""
    tail_a, tail_b = np.percentile([sample.pairs.a, sample.pairs.b], _TAIL_PERCENTILE, axis=1)
    budget = amount.convert_to_unit(sample.metric, tail_a)
    p_value = compute_sign_p_value(*_count_changes(row, sample, budget))
    if not row.difference <= budget < tail_b - tail_a or p_value > _TAIL_LEVEL:
        return ""
    spec = f".{sample.metric.decimals}f"
    return (
        f"The tail is over the budget: p{_TAIL_PERCENTILE} rose from {tail_a:{spec}} to "
        f"{tail_b:{spec}}; to fail on that, give {row.metric}.p{_TAIL_PERCENTILE} a budget."
    )


def _describe_required_data(
    row: Difference, sample: Sample, margin: float, required_margin: float
) -> str:
    """Say how much data would narrow the half-width `margin` to `required_margin`."""
    drift = row.drift or 0
    if required_margin <= 0:
        return "The difference equals the budget, so no interval can lie within the budget."
    if required_margin <= drift:
        return (
            f"More data would not decide the budget, since the allowance for drift is {drift:.3g}: "
            "raise the budget, or time again on an idle machine."
        )
    if sample.metric.tail_percentile:  # Its interval does not narrow at a known rate.
        return "There is too little data to decide the budget."
    factor = (margin - drift) / (required_margin - drift)
    # The pseudo-units' part of the width shrinks as 1 / n, and the rest as its root.
    if sample.metric.kind == "timing" or np.ptp(sample.pairs.b - sample.pairs.a):
        factor **= 2
    required_count = max(math.ceil(sample.pairs.count_units() * factor), row.clusters + 1)
    return (
        f"There is too little data: about {required_count} {sample.cluster_noun}s should decide "
        f"the budget, and there are {row.clusters}."
    )
