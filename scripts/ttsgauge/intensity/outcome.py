"""The summary that ends an intensity run: a line for each system, the grid, and the paths."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ttsgauge.core.errors import UserError
from ttsgauge.core.progress import format_count
from ttsgauge.intensity import layout
from ttsgauge.intensity.clips import FAILED, GATED, OK
from ttsgauge.intensity.verdict import ALL_FAILED, UNFINISHED, Verdict
from ttsgauge.suite import RuleOutputs

if TYPE_CHECKING:
    import pandas as pd

    from ttsgauge.stats.intervals import Estimate

_LOG_WIDTH = 200


def describe_study_outcome(results_directory: Path) -> list[str]:
    """Return the summary's lines, or raise UserError with them if a system has no result."""
    from ttsgauge.intensity.report.grid import build_verdict_grid
    from ttsgauge.intensity.stored_results import read_report_data
    from ttsgauge.rendering.terminal import render_table_lines

    report_data = read_report_data(results_directory)
    verdicts, clips = report_data.results.verdicts, report_data.results.clips
    lines = []
    for system, verdict, detail in verdicts[["system", "verdict", "detail"]].to_numpy():
        lines += _describe_system(
            system,
            Verdict(verdict, detail),
            clips[clips["system"] == system],
            report_data.get_verdict_accuracy(system),
        )
    # Only a clip that an engine failed to synthesize has no file. Manifest files are reread.
    if (clips["file"] == "").any():
        log_directory = results_directory.absolute() / "logs"
        lines.append(
            f"See {log_directory}. To try those clips again: ttsgauge study --retry-failed"
        )
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _LOG_WIDTH
    lines += ["", *render_table_lines(build_verdict_grid(report_data), width), ""]
    lines.append(f"The table is {results_directory.absolute() / layout.TABLE_FILE}")
    if (paper_path := results_directory.absolute() / layout.PAPER_FILE).is_file():
        lines.append(f"The LaTeX document is {paper_path}")
    if (verdicts["verdict"] == ALL_FAILED).any():
        raise UserError("\n".join(["Every clip of a system failed.", *lines]))
    if (verdicts["verdict"] == UNFINISHED).any():
        raise UserError("\n".join(["A system is unfinished. Run again to resume.", *lines]))
    return lines


def describe_failed_clips(results_directory: Path) -> list[str]:
    """Return a warning about the failed clips, if there are any, for a run without a summary."""
    from ttsgauge.io.result_tables import read_table

    clips = read_table(layout.ResultPaths.from_directory(results_directory).clips)
    failed_clips = clips[clips["status"] == FAILED]
    return [
        f"Warning: {len(failed_clips)} of {len(clips)} clips failed, such as {file}: {reason}"
        for file, reason in failed_clips[["file", "reason"]].to_numpy()[:1]
    ]


def _describe_system(
    system: str, verdict: Verdict, clips: pd.DataFrame, accuracy: Estimate
) -> list[str]:
    from ttsgauge.intensity.array_table import ArrayTable
    from ttsgauge.intensity.statistics import drop_neutral_clips
    from ttsgauge.intensity.system_verdicts import describe_input_faults

    if clips.empty:
        return [f"{system}: {verdict.verdict}"]
    emotional_clips = drop_neutral_clips(clips)
    status_counts = (
        f"{(emotional_clips['status'] == status).sum()} {status}" for status in (OK, GATED, FAILED)
    )
    clauses = [f"{system}: {verdict.verdict} ({', '.join(status_counts)})"]
    if verdict.verdict == ALL_FAILED:  # Its detail is the reason that the next line gives.
        clauses += describe_input_faults(ArrayTable.from_table(emotional_clips))
    elif verdict.detail:
        clauses.append(verdict.detail)
    is_passing = clips["status"].drop(emotional_clips.index) == OK
    if not is_passing.all():
        clauses.append(f"{is_passing.sum()} of {len(is_passing)} neutral clips pass")
    if accuracy.n:
        clauses.append(
            f"accuracy {accuracy.value:.2f} in {format_count(accuracy.n, 'pair')} "
            f"(95% interval {accuracy.low:z.2f} to {accuracy.high:.2f})"
        )
    lines = ["; ".join(clauses)]
    failed_clips = clips[clips["status"] == FAILED]
    if len(failed_clips):
        most_common_reason = failed_clips["reason"].mode()[0]
        example_clip = failed_clips[failed_clips["reason"] == most_common_reason].iloc[0]
        lines.append(
            f"  e.g. {example_clip['file'] or example_clip['text']}: {example_clip['reason']}"
        )
    return lines


def describe_trial_outcome(results_directory: Path, outputs: RuleOutputs) -> list[str]:
    """Return the summary's lines, or raise UserError with them if a system is not ready."""
    from ttsgauge.intensity.report.trial import READY
    from ttsgauge.io.result_tables import read_table

    outcomes = read_table(outputs.get_path("report_trial", "outcomes"))
    lines = [f"{name}: {outcome}" for name, outcome in outcomes[["system", "outcome"]].to_numpy()]
    lines.append(f"The trial's report, clips and logs are in {results_directory.absolute()}")
    if (outcomes["outcome"] != READY).any():
        raise UserError("\n".join(["Not every system is ready.", *lines]))
    return lines
