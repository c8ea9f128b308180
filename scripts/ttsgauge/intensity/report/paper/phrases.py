"""Phrases and queries that the parts of the methods share."""

from collections.abc import Iterable, Mapping

from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.rendering.document import Inline, join_inline, render_plain_text


def join_with_and(items: Iterable[Inline]) -> Inline:
    *leading_items, last_item = items
    return t"{join_inline(', ', leading_items)} and {last_item}" if leading_items else last_item


def group_by_description(descriptions: Mapping[str, Inline]) -> list[tuple[Inline, list[str]]]:
    """Return each distinct description, with the keys that have it."""
    groups: dict[str, tuple[Inline, list[str]]] = {}
    for key, description in descriptions.items():
        _, keys = groups.setdefault(render_plain_text(description), (description, []))
        keys.append(key)
    return list(groups.values())


def list_scales(report_data: IntensityReportData, judge: str) -> list[Scale]:
    """List the scale of `judge` in each language of the clips."""
    languages = report_data.results.clips["language"].unique()
    return [report_data.scales[judge, language] for language in languages]


def has_metric(report_data: IntensityReportData, metric: str) -> bool:
    summary = report_data.results.summary
    return bool(summary["n"][summary["metric"] == metric].any())
