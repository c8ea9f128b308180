"""Two figures of the baseline requests: latency distributions, and chunk arrival and playback."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.latency.playback import Playback
from ttsgauge.latency.records import RequestMetrics, RequestRecord, SuccessfulRequest
from ttsgauge.latency.report import METRIC_FORMATS
from ttsgauge.latency.statistics import group_by_key, select_valid_baseline
from ttsgauge.rendering.plotting import COLORS, wrap_panel_title

_PLOTTED_METRICS = ("first_chunk_ms", "first_audible_ms", "rtf")
_MAX_COLUMN_COUNT = 4


def plot_distributions(
    records: Iterable[RequestRecord], vendors: Sequence[str], warnings: Mapping[str, str]
) -> Figure:
    """Draw a strip plot for each metric. `vendors` determines the order and the colors.

    `warnings` has the text to show beside each vendor whose figures are in doubt.
    """
    groups = _group_valid_baseline_requests(records, vendors)
    row_height = 0.6 if warnings else 0.4
    figure = Figure(figsize=(10, 1 + row_height * max(len(groups), 2)), layout="constrained")
    if not groups:
        return _draw_placeholder(figure)
    labels = [
        f"{vendor}, {LANGUAGE_NAMES[language]} (n={len(group)})"
        + _format_warning(warnings.get(vendor))
        for (vendor, language), group in groups.items()
    ]
    for axes, metric in zip(figure.subplots(1, 3, sharey=True), _PLOTTED_METRICS, strict=True):
        for row_index, ((vendor, _), group) in enumerate(groups.items()):
            metric_values = [getattr(record.metrics, metric) for record in group]
            if not (metric_values := [value for value in metric_values if value is not None]):
                continue
            jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(metric_values))
            color = COLORS[vendors.index(vendor) % len(COLORS)]
            axes.plot(metric_values, row_index + jitter, ".", color=color, alpha=0.55)
            axes.vlines(np.median(metric_values), row_index - 0.38, row_index + 0.38, color="black")
        axes.set(xscale="log", xlabel=f"{METRIC_FORMATS[metric].title} (bar: median)")
        x_min, x_max = axes.get_xlim()
        axes.set_xlim(x_min / 1.5, x_max * 1.5)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if x_max < 50 * x_min else (1,)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
    return figure


def plot_playback(
    records: Iterable[RequestRecord], vendors: Sequence[str], warnings: Mapping[str, str]
) -> Figure:
    """Draw a panel for each vendor and language, with the median request of its longest text."""
    groups = _group_valid_baseline_requests(records, vendors)
    column_count = min(max(len(groups), 1), _MAX_COLUMN_COUNT)
    row_count = max(math.ceil(len(groups) / column_count), 1)
    figure = Figure(figsize=(0.6 + 3 * column_count, 0.5 + 2.6 * row_count), layout="constrained")
    if not groups:
        return _draw_placeholder(figure)
    for panel_number, ((vendor, _), group) in enumerate(groups.items(), start=1):
        text_id = max(group, key=lambda record: len(record.text)).text_id
        repeat_metrics = [record.metrics for record in group if record.text_id == text_id]
        repeat_metrics.sort(key=lambda metrics: metrics.total_ms)
        axes = figure.add_subplot(row_count, column_count, panel_number)
        _draw_request(axes, repeat_metrics[len(repeat_metrics) // 2])
        title = wrap_panel_title(f"{vendor}: {text_id}") + _format_warning(warnings.get(vendor))
        axes.set(title=title, xlabel="Time, s", ylabel="Audio, s")
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _format_warning(warning: str | None) -> str:
    return "\n" + warning.replace(": ", ":\n") if warning else ""


def _group_valid_baseline_requests(
    records: Iterable[RequestRecord], vendors: Sequence[str]
) -> dict[tuple[str, str], list[SuccessfulRequest]]:
    """Group by (vendor, language), sorted by language and then in the order of `vendors`."""
    valid_requests = select_valid_baseline(records)
    valid_requests.sort(key=lambda record: (record.language, vendors.index(record.vendor)))
    return group_by_key(valid_requests, lambda record: (record.vendor, record.language))


def _draw_request(axes: Axes, metrics: RequestMetrics) -> None:
    """Plot the received and the played audio against time, and shade the stalls."""
    arrival_times = np.array(metrics.arrivals_ms) / 1000
    durations = np.array(metrics.durations_ms) / 1000
    start_times = np.array(Playback.from_arrivals(list(arrival_times), list(durations)).start_times)
    end_times, received_seconds = start_times + durations, np.cumsum(durations)
    x_max = 1.25 * arrival_times[-1]
    axes.step(
        [0, *arrival_times, x_max],
        [0, *received_seconds, received_seconds[-1]],
        where="post",
        color=COLORS[0],
        label="received",
    )
    axes.plot(
        np.column_stack([start_times, end_times]).ravel(),
        np.column_stack([received_seconds - durations, received_seconds]).ravel(),
        color="black",
        linestyle="--",
        label="played",
    )
    for stall_start, stall_end in zip(end_times[:-1], start_times[1:], strict=True):
        if stall_end - stall_start > 1e-5:
            axes.axvspan(
                stall_start, stall_end, color=COLORS[1], alpha=0.3, linewidth=0, label="stalled"
            )
    axes.set_xlim(0, x_max)


def _draw_placeholder(figure: Figure) -> Figure:
    figure.text(0.5, 0.5, "no request counts", ha="center")
    return figure
