"""Inline content that the reports of several suites share."""

import math
from collections.abc import Mapping
from typing import Any

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.rendering.document import Annotated, Inline, join_inline
from ttsgauge.stats.intervals import Estimate

MISSING = "–"  # a value that was not measured
FEW_SAMPLES_MARK = "†"


def format_optional_text(text: str) -> str:
    """Return `text`, or MISSING if it is blank."""
    return text if text.strip() else MISSING


def format_estimate(
    estimate: Estimate, with_interval: bool = True, with_count: bool = False, mark: str = ""
) -> Inline:
    """Format as "0.81 [0.70, 0.89] n=36", or as MISSING if `estimate` has no observations.

    `mark` follows the value.
    """
    if not estimate.n:
        return MISSING
    value = t"{estimate.value:z.2f}{mark}"
    if not with_interval or math.isnan(estimate.low):
        return t"{value} n={estimate.n}" if with_count else value
    interval = t"[{estimate.low:z.2f}, {estimate.high:z.2f}]"
    return Annotated(value, t"{interval} n={estimate.n}" if with_count else interval)


def format_percentile(summary: Mapping[str, Any], name: str, format_spec: str) -> str:
    """Format the percentile `name`, such as "p95", of a result of `summarize_percentiles`."""
    if summary[name] is None:
        return MISSING
    mark = FEW_SAMPLES_MARK if name in summary["too_few"] else ""
    return f"{summary[name]:{format_spec}}{mark}"


def format_names_by_language(names: Mapping[str, str]) -> Inline:
    """Format names by language code, as "Whisper small for English and Paraformer for Chinese"."""
    return join_inline(
        " and ", (t"{name} for {LANGUAGE_NAMES[language]}" for language, name in names.items())
    )
