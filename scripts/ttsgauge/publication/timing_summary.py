"""The main timings of the latency and dialogue suites, for the start of report.html."""

from collections.abc import Iterator

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.core.progress import format_count
from ttsgauge.dialogue.evaluation.records import MetricSummary
from ttsgauge.latency.plan import BASELINE
from ttsgauge.latency.report import build_vendor_table, format_p50_and_p95
from ttsgauge.latency.summary import LatencySummary
from ttsgauge.rendering.document import Paragraph, Table
from ttsgauge.rendering.formatting import FEW_SAMPLES_MARK, format_percentile

_METRIC_TITLES = {"first_audible_ms": "First audible sound, ms", "rtf": "Real-time factor (RTF)"}
_FEW_SAMPLES_NOTE = f"{FEW_SAMPLES_MARK} Too few samples for this percentile."


def summarize_latency(summary: LatencySummary) -> Table:
    """Build a row for each vendor and language, in the baseline condition."""
    rows, timing_cells = [], []
    for group in summary.groups:
        if group.condition == BASELINE:
            cells = [format_p50_and_p95(group.measures[name], name) for name in _METRIC_TITLES]
            timed_count = f"{group.n} of {group.requests}"
            rows.append([group.vendor, LANGUAGE_NAMES[group.language], *cells, timed_count])
            timing_cells += cells
    notes = [
        "Median / 95th percentile, one request at a time.",
        "Failed requests and speech with a high character error rate (CER) are not timed.",
    ]
    if not summary.setup.recognisers:
        notes[-1] = "No audio was transcribed, so speech that is cut short is timed too."
    if any(FEW_SAMPLES_MARK in cell for cell in timing_cells):
        notes.append(_FEW_SAMPLES_NOTE)
    header = ["Vendor", "Language", *_METRIC_TITLES.values(), "Requests timed"]
    return build_vendor_table(summary, header, rows, notes)


def summarize_dialogue(summary: MetricSummary) -> Paragraph:
    sentences = list(_iter_dialogue_timings(summary)) or ["No turn was timed."]
    if any(FEW_SAMPLES_MARK in sentence for sentence in sentences):
        sentences.append(_FEW_SAMPLES_NOTE)
    if summary.cer is not None:
        sentences.append(f"The agent's character error rate (CER) is {summary.cer:.3f}.")
    return Paragraph(" ".join(sentences))


def _iter_dialogue_timings(summary: MetricSummary) -> Iterator[str]:
    for title, percentiles, unit in (
        ("Reply latency", summary.turn_latency_ms, "turn"),
        ("Time to stop", summary.stop_ms, "barge-in"),
    ):
        if percentiles["n"]:
            median, p95 = (format_percentile(percentiles, name, ".0f") for name in ("p50", "p95"))
            yield (
                f"{title}: median {median} ms, 95th percentile {p95} ms, over "
                f"{format_count(percentiles['n'], unit)}."
            )
