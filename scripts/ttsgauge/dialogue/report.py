"""Build the document of dialogue_table.md and the table of turns.csv from an evaluation."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict

import pandas as pd

from ttsgauge.asr.voice_activity import FRAME_SECONDS
from ttsgauge.core.progress import format_count
from ttsgauge.dialogue.evaluation.records import (
    MAX_CLIENT_LAG_MS,
    PASSED,
    UNANSWERED,
    CaseResult,
    CaseRunResult,
    Evaluation,
    MetricSummary,
    PercentileSummary,
    TurnMetrics,
)
from ttsgauge.rendering.document import (
    Block,
    BulletList,
    Document,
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
    format_optional_text,
    format_percentile,
)
from ttsgauge.stats.percentiles import PERCENTILES, compute_min_sample_count

_CASE_COLUMNS = (
    "Case",
    "Result",
    "Turns answered",
    "Latency mean, ms",
    "Latency p50 / p95, ms",
    "n",
    "Stop p50, ms",
    "CER",
)
_CONDITION_COLUMNS = ("Case", "Condition", "Seed", "Measured SNR, dB", "Speech, dBFS", "Gain, dB")
_TURN_COLUMNS = (
    "Case",
    "Turn",
    "Time",
    "Late, ms",
    "Said",
    "Heard",
    "CER",
    "Outcome",
    "Latency, ms",
    "Stop, ms",
)


def build_turns_frame(evaluation: Evaluation) -> pd.DataFrame:
    """Return one row per turn, with a `server_` column for each of the server's stage timings."""
    rows = []
    for case_name, case in evaluation.cases.items():
        for run in case.runs:
            for turn in run.turns:
                row = {"case": case_name, "repeat": run.repeat, "ran_to_end": run.ran_to_end}
                row |= asdict(turn) | {"condition": run.condition.label}
                del row["stages"]
                rows.append(
                    row
                    | {
                        f"server_{stage_name}": stage_ms
                        for stage_name, stage_ms in turn.stages.items()
                    }
                )
    return pd.DataFrame(rows)


def build_dialogue_document(evaluation: Evaluation) -> Document:
    metadata = evaluation.metadata
    blocks: list[Block] = [Paragraph(t"Agent: {metadata.agent}."), _build_case_table(evaluation)]
    failures = [
        t"{case_name}: {reason}"
        for case_name, case in evaluation.cases.items()
        for reason in case.reasons
    ]
    if failures:
        blocks.append(Section("Why cases did not pass", [BulletList(failures)]))
    notes = [
        t"{case_name}: {note}"
        for case_name, case in evaluation.cases.items()
        for note in case.notes
    ]
    if notes:
        blocks.append(Section("Not counted as failures", [BulletList(notes)]))
    if evaluation.condition_labels:
        blocks.append(_build_condition_section(evaluation))
    percentile_table = _build_percentile_table(evaluation.summary)
    if percentile_table.rows:
        blocks.append(Section("Percentiles, ms", [percentile_table]))
    turn_rows = [_build_turn_row(run.name, turn) for run in evaluation.runs for turn in run.turns]
    blocks.append(Section("Turns", [Table(_TURN_COLUMNS, turn_rows)]))
    blocks.append(Section("Notes", [BulletList(list(_build_notes(evaluation)))]))
    if metadata.study == "dialogue":  # the name that `ttsgauge dialogue` uses
        return Document("Dialogue tests", blocks)
    return Document(t"Dialogue tests: {metadata.study}", blocks)


def _format_number(value: float | None, format_spec: str = ".0f") -> str:
    return MISSING if value is None else f"{value:{format_spec}}"


def _build_case_table(evaluation: Evaluation) -> Table:
    rows: list[list[Inline]] = [
        [
            case_name,
            _format_status(case),
            _format_answered_cell(case.runs),
            *_format_summary_cells(case.summary),
        ]
        for case_name, case in evaluation.cases.items()
    ]
    total_row: list[Inline] = [
        Strong("All"),
        f"{evaluation.passed_count} of {len(evaluation.cases)} passed",
        _format_answered_cell(evaluation.runs, lists_turns=False),
        *_format_summary_cells(evaluation.summary),
    ]
    if not (labels := evaluation.condition_labels):
        return Table(_CASE_COLUMNS, rows, footer_rows=[total_row])
    for row, case in zip(rows, evaluation.cases.values(), strict=True):
        row.append(case.condition.label)
    total_row.append(labels[0] if len(labels) == 1 else "mixed")
    return Table([*_CASE_COLUMNS, "Condition"], rows, footer_rows=[total_row])


def _build_condition_section(evaluation: Evaluation) -> Section:
    rows = [
        [
            run.name,
            run.condition.label,
            _format_number(run.condition.noise_seed, "d"),
            _format_number(run.levels.measured_snr_db, ".1f"),
            _format_number(run.levels.speech_dbfs, ".1f"),
            _format_number(run.levels.gain_db, ".1f"),
        ]
        for run in evaluation.runs
        if run.levels
    ]
    method = Paragraph(
        "The SNR is the active speech level (ITU-T P.56) of a case's lines over the noise's mean "
        "power, in the band that the agent receives. Measured SNR counts only the noise during "
        "the lines. The gain prevents clipping. The telephone band is 300–3400 Hz at 8 kHz with "
        "G.711 µ-law. The start and end of each line come from its clean speech."
    )
    return Section(
        "Audio conditions", [Table(_CONDITION_COLUMNS, rows), method] if rows else [method]
    )


def _format_answered_cell(runs: list[CaseRunResult], lists_turns: bool = True) -> str:
    """Return the count of answered turns, with the causes of those that are no failure."""
    turns = [turn for run in runs for turn in run.turns]
    count_text = f"{sum(run.answered_count for run in runs)} of {len(turns)}"
    explained_turns = [turn for turn in turns if turn.explanation]
    if not explained_turns:
        return count_text
    if not lists_turns:
        return f"{count_text} ({len(explained_turns)} not required)"
    numbers_by_cause = defaultdict[str, set[int]](set)
    for turn in explained_turns:
        numbers_by_cause[turn.unanswered_cause].add(turn.turn)
    causes = (
        f"{'turns' if len(numbers) > 1 else 'turn'} {', '.join(map(str, sorted(numbers)))}: {cause}"
        for cause, numbers in numbers_by_cause.items()
    )
    return f"{count_text} ({'; '.join(causes)})"


def _format_status(case: CaseResult) -> Inline:
    status = case.status if case.is_passed else Strong(case.status)
    if len(case.runs) == 1:
        return status
    passed_count = sum(run.status == PASSED for run in case.runs)
    return t"{status} ({passed_count} of {len(case.runs)} repeats passed)"


def _format_summary_cells(summary: MetricSummary) -> list[str]:
    latency_percentiles = summary.turn_latency_ms
    percentile_cell = " / ".join(
        format_percentile(latency_percentiles, percentile_name, ".0f")
        for percentile_name in ("p50", "p95")
    )
    return [
        _format_number(summary.latency_ms),
        percentile_cell if latency_percentiles["n"] else MISSING,
        str(latency_percentiles["n"]),
        format_percentile(summary.stop_ms, "p50", ".0f"),
        _format_number(summary.cer, ".3f"),
    ]


def _build_percentile_table(summary: MetricSummary) -> Table:
    percentile_names = [f"p{percentile}" for percentile in PERCENTILES]
    metric_summaries: list[tuple[Inline, PercentileSummary]] = [
        ("Latency", summary.turn_latency_ms),
        ("Stop after a barge-in", summary.stop_ms),
        *((t"The server's {stage}", percentiles) for stage, percentiles in summary.stages.items()),
    ]
    rows = [
        [
            title,
            str(percentiles["n"]),
            *(
                format_percentile(percentiles, percentile_name, ".0f")
                for percentile_name in percentile_names
            ),
        ]
        for title, percentiles in metric_summaries
        if percentiles["n"]
    ]
    return Table(["Measure", "n", *percentile_names], rows)


def _build_turn_row(run_name: str, turn: TurnMetrics) -> list[str]:
    is_late = (turn.late_ms or 0) > 1000 * FRAME_SECONDS
    cer_cell = _format_number(turn.cer, ".3f")
    if turn.heard_with > 1:
        cer_cell += f" ({turn.heard_with} lines)"
    return [
        run_name,
        str(turn.turn),
        turn.time,
        _format_number(turn.late_ms) if is_late else MISSING,
        format_optional_text(turn.text),
        format_optional_text(turn.transcript),
        cer_cell,
        _format_outcome(turn),
        _format_number(turn.latency_ms),
        _format_stop(turn),
    ]


def _format_stop(turn: TurnMetrics) -> str:
    if turn.stopped is None and turn.talked_over_ms is not None:
        return f"silent after {turn.talked_over_ms:.0f}"
    if turn.barge_in and turn.stopped is False:
        return "did not stop"
    return _format_number(turn.stop_ms)


def _format_outcome(turn: TurnMetrics) -> str:
    if turn.outcome != UNANSWERED or not turn.unanswered_cause:
        return turn.outcome
    if turn.unanswered_cause.startswith(UNANSWERED):
        return turn.unanswered_cause
    return f"{turn.outcome} ({turn.unanswered_cause})"


def _build_notes(evaluation: Evaluation) -> Iterator[Inline]:
    metadata = evaluation.metadata
    vad_side = "client" if metadata.with_vad else "server"
    redemption_label = "that server's own setting, which a client cannot change"
    if metadata.vad_redemption_ms:
        redemption_label = f"{metadata.vad_redemption_ms} ms"
    yield (
        "Latency runs from the user's last audible sample to the reply's first, in the client's "
        f"recording. It includes the silence that the {vad_side}'s VAD waits for: "
        f"{redemption_label}."
    )
    if metadata.audio_only:
        yield (
            "Audio-only mode: replies and stops were detected in the agent's audio. A reply's end "
            "is known only after a silence, so a line at ai_end may start late. If the agent "
            "never pauses for long, lower reply_gap_ms (--reply-gap-ms)."
        )
    if metadata.reply_asr:
        yield (
            t"Replies without a text from the agent were transcribed for reply_contains by "
            t"{join_inline(', ', metadata.reply_asr)}; see reply_source in turns.csv."
        )
    protocols, platform = " and ".join(metadata.protocols), metadata.machine["platform"]
    yield (
        t"Protocol {protocols or 'unknown'}; {metadata.concurrency} at a time; "
        t"started {metadata.started} on {platform}."
    )
    yield "Late is how long after its time a line could start, where that is over one 32 ms frame."
    yield "Means, percentiles and CER leave out takes that broke off, whose turns are still listed."
    completed_turns = [turn for run in evaluation.runs if run.ran_to_end for turn in run.turns]
    if waits_ms := [turn.waited_ms for turn in completed_turns if turn.waited_ms]:
        yield (
            f"No reply, and so no latency: {format_count(len(waits_ms), 'turn')}. "
            f"The longest wait in vain was {max(waits_ms):.0f} ms."
        )
    sample_sizes = ", ".join(
        f"p{percentile} needs {compute_min_sample_count(percentile)}" for percentile in PERCENTILES
    )
    yield f"{FEW_SAMPLES_MARK} Too few samples for this percentile ({sample_sizes})."
    lags_ms = [turn.client_lag_ms for run in evaluation.runs for turn in run.turns]
    if max_lag_ms := max(lags_ms):
        yield f"This machine held up the client by at most {max_lag_ms:.0f} ms in a timed stretch."
    if untimed_count := sum(lag_ms > MAX_CLIENT_LAG_MS for lag_ms in lags_ms):
        untimed_turns = format_count(untimed_count, "turn")
        yield f"Not timed, for a delay over {MAX_CLIENT_LAG_MS} ms: {untimed_turns}."
    if metadata.resumed:
        yield f"Kept from the run that this one resumed: {format_count(metadata.resumed, 'take')}."
    if metadata.left_out:
        yield t"Not played: {join_inline(', ', metadata.left_out)}."
    if metadata.skipped_folders:
        yield t"Folders with no case: {join_inline(', ', metadata.skipped_folders)}."
