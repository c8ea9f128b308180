"""The documents of latency_table.md, for a paper, and of report.md, with every measurement."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.latency.comparison import build_difference_section
from ttsgauge.latency.layout import FIGURE_NAMES, get_figure_file
from ttsgauge.latency.plan import BASELINE, PACED, REUSED, LatencyPlan, parse_stream_count
from ttsgauge.latency.statistics import GroupSummary, Percentiles, format_rtf_problem, group_by_key
from ttsgauge.latency.summary import BenchmarkSetup, LatencySummary, TextSummary, VendorCost
from ttsgauge.rendering.document import (
    Block,
    BulletList,
    Document,
    Image,
    Inline,
    Paragraph,
    Section,
    Strong,
    Table,
    join_inline,
)
from ttsgauge.rendering.formatting import (
    FEW_SAMPLES_MARK,
    MISSING,
    format_names_by_language,
    format_optional_text,
    format_percentile,
)
from ttsgauge.stats.percentiles import PERCENTILES, compute_min_sample_count


class MetricFormat(NamedTuple):
    title: str
    format_spec: str


METRIC_FORMATS = {
    "connect_ms": MetricFormat("Connection, ms", ".1f"),
    "first_chunk_ms": MetricFormat("First chunk, ms", ".1f"),
    "wait_ms": MetricFormat("Connection + first chunk, ms", ".1f"),
    "first_audible_ms": MetricFormat("First audible, ms", ".1f"),
    "total_ms": MetricFormat("Total, ms", ".0f"),
    "audio_s": MetricFormat("Audio, s", ".2f"),
    "speech_s": MetricFormat("Audio without trailing silence, s", ".2f"),
    "last_speech_ms": MetricFormat("Last speech, ms", ".0f"),
    "rtf": MetricFormat("RTF", ".3f"),
    "chunks": MetricFormat("Chunks", ".0f"),
    "max_gap_ms": MetricFormat("Longest gap, ms", ".0f"),
    "underruns": MetricFormat("Underruns", ".1f"),
    "stall_ms": MetricFormat("Stalled, ms", ".0f"),
}
_BASELINE_METRICS = ("connect_ms", "first_chunk_ms", "first_audible_ms", "total_ms", "rtf")
_CONDITION_METRICS = ("first_chunk_ms", "wait_ms", "first_audible_ms", "rtf")


def build_table_document(summary: LatencySummary) -> Document:
    """Build the content of latency_table.md: the main tables and their notes."""
    blocks = [
        *_build_baseline_blocks(summary),
        *_build_condition_section(summary),
        *build_difference_section(summary.differences),
        *_build_segmentation_section(summary),
        Section("Notes", [BulletList([*_format_notes(summary), *_format_vendor_notes(summary)])]),
    ]
    return Document(t"Streaming latency: {summary.setup.study}", blocks)


def build_report_document(summary: LatencySummary) -> Document:
    """Build the content of report.md: the table document, the figures and the details."""
    table_document = build_table_document(summary)
    images = [Image(get_figure_file(name), name) for name in FIGURE_NAMES]
    blocks = [
        *table_document.blocks,
        Section("Figures", images),
        *_build_failure_section(summary),
        _build_text_section(summary),
        _build_percentile_section(summary),
    ]
    return Document(table_document.title, blocks)


def _build_baseline_blocks(summary: LatencySummary) -> Iterator[Block]:
    groups = [group for group in summary.groups if group.condition == BASELINE]
    header = ["Vendor", "Language", *_list_result_titles(_BASELINE_METRICS)]
    rows = [
        [*_format_key_cells(group), *_format_result_cells(summary.setup, group, _BASELINE_METRICS)]
        for group in groups
    ]
    if any(group.first_audible_ms_on_shared_texts["n"] != group.n for group in groups):
        header.append("First audible on shared texts, ms")
        for row, group in zip(rows, groups, strict=True):
            row.append(format_percentile(group.first_audible_ms_on_shared_texts, "p50", ".1f"))
    yield Paragraph(
        "One request at a time, with the whole text, on a new connection. Cells hold p50 / p95."
    )
    yield build_vendor_table(summary, header, rows)


def _build_condition_section(summary: LatencySummary) -> Iterator[Section]:
    """Yield the section that compares conditions, unless every vendor has only the baseline."""
    rows = [
        [
            *_format_key_cells(group),
            _describe_condition(group.condition, summary.setup.plan),
            f"{group.in_flight:.1f}",
            *_format_result_cells(summary.setup, group, _CONDITION_METRICS),
        ]
        for groups in group_by_key(
            summary.groups, lambda group: (group.vendor, group.language)
        ).values()
        if len(groups) > 1
        for group in groups
    ]
    if rows:
        introduction = Paragraph(
            "Each differs from a vendor's first row in one way. In flight is how many requests "
            "were really under way when one began, on average. Cells hold p50 / p95."
        )
        header = ["Vendor", "Language", "Condition", "In flight"]
        header += _list_result_titles(_CONDITION_METRICS)
        yield Section("Conditions", [introduction, build_vendor_table(summary, header, rows)])


def build_vendor_table(
    summary: LatencySummary,
    header: Sequence[Inline],
    rows: Sequence[Sequence[Inline]],
    notes: Sequence[Inline] = (),
) -> Table:
    """Build a table of `rows` that start with a vendor, and a column for their rate warnings."""
    rate_labels = summary.get_rate_labels()
    labels = [rate_labels.get(str(row[0])) for row in rows]
    if not any(labels):
        return Table(header, rows, notes=notes)
    marked_rows = [
        [*row, Strong(label) if label else MISSING] for row, label in zip(rows, labels, strict=True)
    ]
    return Table([*header, "Warning"], marked_rows, notes=notes)


def _format_vendor_title(summary: LatencySummary, vendor_name: str) -> str:
    warning = summary.rate_warnings.get(vendor_name)
    return f"{vendor_name} ({warning.label})" if warning else vendor_name


def _format_key_cells(row: GroupSummary | VendorCost) -> list[Inline]:
    return [row.vendor, LANGUAGE_NAMES[row.language]]


def _list_result_titles(metrics: Sequence[str]) -> list[str]:
    """List the titles of the columns that `_format_result_cells` fills."""
    metric_titles = [METRIC_FORMATS[metric].title for metric in metrics]
    return ["Success", "Intelligible", "n", *metric_titles, "With underruns"]


def _format_result_cells(
    setup: BenchmarkSetup, group: GroupSummary, metrics: Sequence[str]
) -> list[Inline]:
    # A rate that would round to 100% must not hide a failure.
    success_rate = t">99%" if 0.995 <= group.success_rate < 1 else t"{group.success_rate:.0%}"
    was_transcribed = bool(setup.recognisers) and setup.vendors[group.vendor].speaks
    intelligible_count = MISSING
    if group.succeeded and (was_transcribed or group.gated):
        intelligible_count = f"{group.succeeded - group.gated} of {group.succeeded}"
    return [
        t"{success_rate} of {group.requests}",
        intelligible_count,
        str(group.n),
        *(format_p50_and_p95(group.measures[metric], metric) for metric in metrics),
        f"{group.with_underruns} of {group.n}" if group.n else MISSING,
    ]


def format_p50_and_p95(percentiles: Percentiles, metric: str) -> str:
    if not percentiles["n"]:
        return MISSING
    format_spec = METRIC_FORMATS[metric].format_spec
    return " / ".join(
        format_percentile(percentiles, percentile_name, format_spec)
        for percentile_name in ("p50", "p95")
    )


def _describe_condition(condition: str, plan: LatencyPlan) -> str:
    if stream_count := parse_stream_count(condition):
        return f"{stream_count} streams at once"
    return {
        BASELINE: "new connection, whole text",
        REUSED: "reused connection",
        PACED: f"text at {plan.tokens_per_second:g} tokens/s",
    }[condition]


def _build_segmentation_section(summary: LatencySummary) -> Iterator[Section]:
    if not summary.costs:
        return
    introduction = Paragraph(
        "Total time is fitted as a fixed cost plus a cost per character. Cutting spares the "
        "first chunk the later characters, and pays the fixed cost again for each part. The "
        "other columns are means over the texts that can be cut."
    )
    header = ["Vendor", "Language", "Fixed, ms", "Per character, ms", "Texts", "First chunk, ms"]
    header += ["Predicted gain, ms", "Measured gain, ms", "Added to the total, at most, ms"]
    table = build_vendor_table(
        summary, [*header, "Cutting"], list(map(_format_cost_row, summary.costs))
    )
    yield Section("Would cutting sentences on the client help?", [introduction, table])


def _format_cost_row(cost: VendorCost) -> list[Inline]:
    fit, gain = cost.fit, cost.fit.segmentation
    fit_cells = [*_format_key_cells(cost), f"{fit.fixed_ms:.1f}", f"{fit.per_character_ms:.2f}"]
    if gain is None:
        return [*fit_cells, "0", MISSING, MISSING, MISSING, MISSING, "no text can be cut"]
    return [
        *fit_cells,
        str(gain.texts_cut),
        f"{gain.first_chunk_ms:.1f}",
        _format_gain(gain.predicted_gain_ms, gain.first_chunk_ms),
        _format_gain(gain.measured_gain_ms, gain.first_chunk_ms),
        f"{gain.added_total_ms:.0f}",
        Strong("would help") if gain.helps else "would gain little",
    ]


def _format_gain(gain_ms: float | None, first_chunk_ms: float) -> Inline:
    return MISSING if gain_ms is None else t"{gain_ms:z.1f} ({gain_ms / first_chunk_ms:z.0%})"


def _format_notes(summary: LatencySummary) -> Iterator[Inline]:
    """Yield the notes on the method, which apply to every vendor."""
    setup, machine = summary.setup, summary.run.machine
    yield (
        "Times count from when the text is handed to an open connection. A session that a protocol "
        "starts for each request counts in its first chunk, and one that it starts for each "
        "connection, as MiniMax's does, in the connection time. First audible is when a player "
        "that starts on the first chunk reaches sound above -40 dBFS. An underrun is 10 ms or more "
        "of pausing by that player. RTF is the time until the last speech arrives, over the "
        "audio's length without its trailing silence."
    )
    min_counts = ", ".join(
        f"p{percentile} {compute_min_sample_count(percentile)}" for percentile in PERCENTILES
    )
    yield (
        f"{FEW_SAMPLES_MARK} Too few samples to trust. "
        f"The least n for each percentile: {min_counts}."
    )
    yield (
        "A failed request counts against Success, and in no timing. Nothing is retried. Vendors "
        f"took turns. Repeats of each text: {setup.plan.repeats}. Uncounted warm-ups in each "
        f"language: {setup.plan.warmups}."
    )
    if setup.recognisers:
        yield (
            t"Audio that is silent, lacks its last words, has extra speech or noise, "
            t"or has a CER over {setup.max_cer:g} by "
            t"{format_names_by_language(setup.recognisers)} counts in no timing. "
            t"Where vendors lose different texts, compare them on shared texts: those "
            t"for which every vendor has a timing."
        )
    else:
        warning = Strong("No audio was transcribed")
        yield t"{warning}, so speech that is cut short or garbled counts."
    if setup.plan.paced:
        yield "With paced text, times count from the first token, and include waiting for the rest."
    yield (
        t"Timed from {summary.run.started} on {machine.platform}, {str(machine.cores)} "
        t"cores. A service's times include the network from there."
    )


def _format_vendor_notes(summary: LatencySummary) -> Iterator[Inline]:
    for vendor_name in summary.setup.vendors:
        if vendor_notes := list(_list_vendor_notes(summary, vendor_name)):
            yield t"{Strong(vendor_name)}: {join_inline(' ', vendor_notes)}"
    for vendor_name, reason in summary.setup.not_run.items():
        yield t"{Strong(vendor_name)} was not run: {reason}"


def _list_vendor_notes(summary: LatencySummary, vendor_name: str) -> Iterator[str]:
    vendor, has_concurrency = (
        summary.setup.vendors[vendor_name],
        bool(summary.setup.plan.concurrency),
    )
    groups = [group for group in summary.groups if group.vendor == vendor_name]
    if warning := summary.rate_warnings.get(vendor_name):
        yield warning.message
    if vendor.rate_note:
        yield vendor.rate_note
    if vendor.note:
        yield vendor.note
    if not vendor.speaks:
        yield "It makes a test signal, not speech."
    if vendor.settings["split_sentences"]:
        yield "Its text was cut into sentences and clauses on the client."
    if has_concurrency and not vendor.many_streams:
        yield "It holds one model in one process, so it was not timed with several streams."
    elif has_concurrency and "requests_per_minute" in vendor.settings:
        yield "Its request rate was limited, which also limits the requests in flight."
    if reconnect_count := sum(group.reconnected for group in groups):
        yield (
            "Requests left out of the reused row, as the connection had been closed: "
            f"{reconnect_count}."
        )
    rtf_problem_counts = sum((Counter(group.rtf_problems) for group in groups), Counter[str]())
    for problem, request_count in rtf_problem_counts.items():
        yield format_rtf_problem(problem, request_count)
    for group in groups:
        if group.condition == BASELINE and 0 < group.texts_timed < group.texts:
            language = LANGUAGE_NAMES[group.language]
            yield f"Its timings cover {group.texts_timed} of {group.texts} {language} texts."


def _build_failure_section(summary: LatencySummary) -> Iterator[Section]:
    rows = [
        [
            *_format_key_cells(group),
            _describe_condition(group.condition, summary.setup.plan),
            str(request_count),
            error,
        ]
        for group in summary.groups
        for error, request_count in group.errors.items()
    ]
    if rows:
        header = ["Vendor", "Language", "Condition", "Requests", "Error"]
        yield Section("Failures", [Table(header, rows)])


def _build_text_section(summary: LatencySummary) -> Section:
    vendors, rows = list(summary.setup.vendors), []
    for text_id, text_summaries in group_by_key(
        summary.by_text, lambda text_summary: text_summary.text_id
    ).items():
        cells = {
            text_summary.vendor: _format_text_cell(text_summary) for text_summary in text_summaries
        }
        text_cells = [
            text_id,
            format_optional_text(text_summaries[0].kind),
            str(text_summaries[0].characters),
        ]
        rows.append(text_cells + [cells.get(vendor, MISSING) for vendor in vendors])
    vendor_titles = [_format_vendor_title(summary, vendor) for vendor in vendors]
    table = Table(["Text", "Kind", "Characters", *vendor_titles], rows)
    return Section("First chunk by text, median ms", [table])


def _format_text_cell(text_summary: TextSummary) -> str:
    return (
        text_summary.lost
        if text_summary.first_chunk_ms is None
        else f"{text_summary.first_chunk_ms:.1f}"
    )


def _build_percentile_section(summary: LatencySummary) -> Section:
    subsections: list[Section] = []
    for group in summary.groups:
        condition = _describe_condition(group.condition, summary.setup.plan)
        vendor_title = _format_vendor_title(summary, group.vendor)
        title = join_inline(", ", [vendor_title, LANGUAGE_NAMES[group.language], condition])
        subsections += _build_percentile_subsection(title, group.measures)
        if group.gated:
            title = t"{title}, with the unintelligible audio"
            subsections += _build_percentile_subsection(title, group.measures_with_gated)
    return Section("Every percentile", subsections)


def _build_percentile_subsection(
    title: Inline, percentiles_by_metric: dict[str, Percentiles]
) -> Iterator[Section]:
    """Yield a section with a row for each metric that has samples, unless none has any."""
    percentile_names = [f"p{percentile}" for percentile in PERCENTILES]
    rows = []
    for metric, (metric_title, format_spec) in METRIC_FORMATS.items():
        percentiles = percentiles_by_metric[metric]
        if percentiles["n"]:
            cells = [
                format_percentile(percentiles, percentile_name, format_spec)
                for percentile_name in percentile_names
            ]
            rows.append([metric_title, str(percentiles["n"]), *cells])
    if rows:
        yield Section(title, [Table(["Measure", "n", *percentile_names], rows)])
