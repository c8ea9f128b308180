"""Snakemake's command line, its logger, and the records that it writes to the terminal."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LOGGER_PLUGIN = "ttsgauge"
# Snakemake logs these after a failure, without an event that would identify them.
FOLLOW_UP_MESSAGES = (
    "Exiting because a job execution failed",
    "Removing output files of failed job",
    "Shutting down",
    "Failed to setup log",
    "WorkflowError:\nAt least one job did not complete",
)
# Set it to "full" for Snakemake's own output, and every job's messages, in place of the display.
CONSOLE_VARIABLE = "TTSGAUGE_CONSOLE"
# The progress display replaces the records with these events, and with these first words.
_ROUTINE_EVENTS = (
    *("workflow_started", "run_info", "resources_info", "progress"),
    *("job_info", "group_info", "job_started", "job_finished"),
)
_ROUTINE_MESSAGES = (
    *("Assuming unrestricted", "Using shell", "Building DAG", "Conda environments: ignored"),
    *("Select jobs", "Job rate limit", "Complete log", "Elapsed time"),
)
_PROFILE_NOTICE = "Using workflow specific profile"

snakemake_logger = logging.getLogger("snakemake.logging")


def run_main(arguments: Sequence[str]) -> None:
    """Run Snakemake's command line in this process. It exits with its own status."""
    from snakemake import cli

    parse_args = cli.parse_args

    def parse_without_profile_notice(argv: list[str]) -> tuple[Any, Any]:
        """Drop the line about the profile, which Snakemake prints before it has a logger."""
        stderr = io.StringIO()
        try:
            with redirect_stderr(stderr):
                parser, options = parse_args(argv)
            if is_compact_console(options) and stderr.getvalue().startswith(_PROFILE_NOTICE):
                stderr = io.StringIO(stderr.getvalue().partition("\n")[2])
            return parser, options
        finally:
            sys.stderr.write(stderr.getvalue())

    cli.parse_args = parse_without_profile_notice
    sys.argv = ["snakemake", *arguments]  # Snakemake logs these, and ours may hold a key.
    cli.main(list(arguments))


def create_console_handler(use_color: bool, use_stdout: bool) -> logging.Handler:
    """Return the handler with which Snakemake writes to the terminal by default."""
    from snakemake.logging import ColorizingTextHandler

    stream = sys.stdout if use_stdout else sys.stderr
    handler: logging.Handler = ColorizingTextHandler(nocolor=not use_color, stream=stream)
    return handler


def is_compact_console(output_settings: Any) -> bool:
    """Return whether Snakemake's routine output is hidden, given its `OutputSettings`."""
    requests = ("dryrun", "verbose", "printshellcmds", "debug_dag")
    is_requested = any(getattr(output_settings, name) for name in requests)
    return not is_requested and os.environ.get(CONSOLE_VARIABLE) != "full"


def is_quiet_console(output_settings: Any) -> bool:
    """Return whether --quiet covers progress."""
    return any(str(value) in ("all", "progress") for value in output_settings.quiet or ())


def is_routine_record(record: logging.LogRecord) -> bool:
    has_routine_event = str(getattr(record, "event", "")) in _ROUTINE_EVENTS
    return has_routine_event or str(record.msg).startswith(_ROUTINE_MESSAGES)


def log_error(message: str) -> None:
    """Write `message` to the terminal and to Snakemake's log file."""
    snakemake_logger.error(message)


@dataclass(frozen=True)
class RecordContext:
    """What the logger plugin needs to know about a log record of our main workflow."""

    results: Path
    is_local: bool
    exit_status: int | None = None  # of the job that failed; negative for a signal
    missing_target: str | None = None


def get_record_context(record: logging.LogRecord) -> RecordContext | None:
    return getattr(record, "ttsgauge_context", None)
