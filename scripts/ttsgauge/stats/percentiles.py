"""Percentiles of timings, and whether the sample is large enough for each."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

PERCENTILES = (50, 90, 95, 99)


def compute_min_sample_count(percentile: float) -> int:
    """Return the least n for which the sample maximum is a 95% upper bound on `percentile`.

    All of n independent samples are below the true percentile with probability
    (`percentile` / 100) ** n, which must be at most 0.05. For the 99th percentile, n is 299.
    """
    return math.ceil(math.log(0.05) / math.log(percentile / 100))


def summarize_percentiles(values: Iterable[float | None]) -> dict[str, Any]:
    """Return the JSON summary of `values`, ignoring None.

    `n` is the sample count. `p50`, `p90`, `p95` and `p99` interpolate linearly between order
    statistics (NumPy's default), rounded to 6 decimals, and are None for an empty sample. `too_few`
    lists those for which `n` is below `compute_min_sample_count`.
    """
    samples = [value for value in values if value is not None]
    summary: dict[str, Any] = {"n": len(samples)}
    estimates = np.percentile(samples, PERCENTILES) if samples else [None] * len(PERCENTILES)
    for percentile, estimate in zip(PERCENTILES, estimates, strict=True):
        summary[f"p{percentile}"] = None if estimate is None else round(float(estimate), 6)
    summary["too_few"] = [
        f"p{percentile}"
        for percentile in PERCENTILES
        if len(samples) < compute_min_sample_count(percentile)
    ]
    return summary
