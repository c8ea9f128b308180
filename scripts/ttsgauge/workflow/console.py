"""Shorten Snakemake's console output: each error is one line, and routine messages are hidden."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ttsgauge.core.errors import (
    INTERRUPTED_EXIT_CODE,
    STOP_MESSAGE,
    DiskFullError,
    UserError,
    format_user_error,
    suppress_broken_pipe,
)
from ttsgauge.core.filesystem import detect_disk_full, is_disk_full_message
from ttsgauge.workflow.job import DISK_FULL_STATUS, ERROR_REPORTED_STATUS
from ttsgauge.workflow.snakemake_compat.console import (
    FOLLOW_UP_MESSAGES,
    RecordContext,
    get_record_context,
    is_compact_console,
    is_quiet_console,
    is_routine_record,
    log_error,
)

# As Python reports it, and as a shell reports it of its child.
_KILLED_STATUSES = (-signal.SIGKILL, 128 + signal.SIGKILL)


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Log an error of code that the Snakefile calls, and exit. Snakemake would add a traceback."""
    try:
        with suppress_broken_pipe():
            yield
    except (UserError, OSError) as error:
        log_error(f"Error: {format_user_error(error)}")
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        log_error(STOP_MESSAGE)
        raise SystemExit(INTERRUPTED_EXIT_CODE) from None


def is_hidden_record(record: logging.LogRecord, output_settings: Any) -> bool:
    """Return whether the progress display, or --quiet, replaces Snakemake's `record`."""
    if record.levelno > logging.INFO or not is_compact_console(output_settings):
        return False
    if not get_record_context(record) and hasattr(record, "event"):
        return False  # It is a parent workflow's, which has no progress display.
    return is_routine_record(record) or is_quiet_console(output_settings)


class BriefFormatter(logging.Formatter):
    """Shortens the errors that `default_formatter` would print. An empty string prints nothing.

    Snakemake's log file still has them in full. With `show_failed_logs`, a failed job's report
    stays, since it holds the job's log.
    """

    def __init__(self, default_formatter: logging.Formatter, show_failed_logs: bool) -> None:
        self._default_formatter = default_formatter
        self._show_failed_logs = show_failed_logs
        self._has_reported_full_disk = False

    def format(self, record: logging.LogRecord) -> str:
        text = self._default_formatter.format(record)
        context = get_record_context(record)
        if not (context and text):
            return text
        if text.startswith(FOLLOW_UP_MESSAGES):
            return ""
        if str(getattr(record, "event", "")) == "job_error":
            # On a cluster, a job's own message reaches only its log, whose path this record has.
            return "" if context.is_local and not self._show_failed_logs else text
        return self._format_exception(text, context) if hasattr(record, "exception") else text

    def _format_exception(self, text: str, context: RecordContext) -> str:
        status = context.exit_status
        if status == DISK_FULL_STATUS or is_disk_full_message(text):
            if self._has_reported_full_disk:
                return ""
            self._has_reported_full_disk = True
            return f"Error: {detect_disk_full('', context.results) or DiskFullError()}"
        if context.missing_target:
            return (
                f"Error: this study has no target {context.missing_target}. Name one of its files "
                f"under {context.results}/, or preflight, or nothing for the whole study."
            )
        if status is None:
            return text
        if status == ERROR_REPORTED_STATUS:
            return ""
        cause = signal.Signals(-status).name if status < 0 else f"status {status}"
        if status in _KILLED_STATUSES:
            cause += ", as happens when memory runs out"
        return (
            f"Error: a job ended with {cause}. Finished work is kept; see {context.results}/logs."
        )
