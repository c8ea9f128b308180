"""Loggers that redact secrets, and their handlers for a job, the command line and library use.

| Context | DEBUG | INFO and above |
|---|---|---|
| Library use (the default) and the command line | discarded | stderr |
| A job | its log file | its log file, and the progress display or else the terminal |

Handlers are attached to the `ttsgauge` logger, which does not propagate. The root logger is never
modified, and a caller silences progress with `logging.getLogger("ttsgauge").setLevel("WARNING")`.
"""

import logging
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from ttsgauge.core.console_events import is_display_pipe, send_event
from ttsgauge.core.credentials import redact_secrets

_PACKAGE_NAME = "ttsgauge"
# The `extra` of a message that the progress display replaces with the job's status.
PROGRESS_EXTRA = {"is_progress": True}
_LOADING_STATUS = "loading the model"
_MAX_STATUS_LENGTH = 200


class _StreamHandler(logging.Handler):
    """Writes to `stream`, or else to the current `sys.stderr`, which a notebook may replace."""

    def __init__(self, stream: TextIO | None = None, level: int = logging.NOTSET) -> None:
        super().__init__(level)
        self._stream = stream

    def emit(self, record: logging.LogRecord) -> None:
        stream = self._stream or sys.stderr
        with suppress(OSError):  # A full disk must not suppress terminal output, nor the reverse.
            stream.write(f"{self.format(record)}\n")
            stream.flush()


class _DisplayHandler(_StreamHandler):
    """Writes warnings and errors to the progress display's pipe, and other messages as events."""

    def __init__(self, pipe: TextIO) -> None:
        super().__init__(pipe, logging.INFO)
        self.descriptor = pipe.fileno()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            super().emit(record)
        elif record.getMessage().endswith(_LOADING_STATUS):
            send_status(_LOADING_STATUS)
        elif not getattr(record, "is_progress", False):
            send_event(self.descriptor, "notice", text=self.format(record))


def _create_package_logger() -> logging.Logger:
    logger = logging.getLogger(_PACKAGE_NAME)
    logger.addHandler(_StreamHandler())
    logger.propagate = False
    if logger.level == logging.NOTSET:  # The caller may have set a level before this import.
        logger.setLevel(logging.INFO)
    return logger


_package_logger = _create_package_logger()
_job_log_path: Path | None = None
_display_handler: _DisplayHandler | None = None


def redact_record(record: logging.LogRecord) -> bool:
    """Mask known secrets in the message and traceback of `record`. This is a logging filter."""
    message = record.getMessage()
    if (redacted_message := redact_secrets(message)) != message:
        record.msg, record.args = redacted_message, ()
    if record.exc_info and record.exc_info[1]:
        # Formatters print `exc_text` in place of `exc_info`.
        record.exc_text = redact_secrets("".join(traceback.format_exception(record.exc_info[1])))
        record.exc_text, record.exc_info = record.exc_text.rstrip("\n"), None
    return True


def get_logger(name: str) -> logging.Logger:
    """Return the logger of the module `name`, with `redact_record` as its filter.

    A name outside the package, such as a step script's `__main__`, is placed under `ttsgauge`.
    """
    if name.partition(".")[0] != _PACKAGE_NAME:
        name = f"{_PACKAGE_NAME}.{name}"
    logger = logging.getLogger(name)
    logger.addFilter(redact_record)
    return logger


def configure_cli_logging() -> None:
    """Log uncaught exceptions, so that their tracebacks are redacted too."""
    sys.excepthook = lambda _type, error, _traceback: get_logger(__name__).critical(
        "".join(traceback.format_exception(error)).rstrip("\n")
    )


def configure_job_logging(log_path: Path) -> None:
    """Redirect all output of this process to `log_path`, and copy INFO and above to the terminal.

    The terminal is the stderr that the process has before this call. Call it once per process.
    """
    from ttsgauge.core.output_redirection import redirect_output

    global _job_log_path, _display_handler
    terminal = os.fdopen(os.dup(2), "w", errors="replace")
    redirect_output(log_path)
    _job_log_path = log_path
    if is_display_pipe(terminal.fileno()):
        _display_handler = _DisplayHandler(terminal)
    _package_logger.addHandler(_display_handler or _StreamHandler(terminal, logging.INFO))
    _package_logger.setLevel(logging.DEBUG)


def send_status(text: str, completed_count: int = 0, total_count: int = 0) -> None:
    """Set this job's status in the progress display. Do nothing if there is no display."""
    if _display_handler:
        send_event(
            _display_handler.descriptor,
            "status",
            log=str(_job_log_path),
            text=redact_secrets(text)[:_MAX_STATUS_LENGTH],
            completed=completed_count,
            total=total_count,
        )


def append_log_path(message: str) -> str:
    """Return `message` without its final period, followed in a job by "See" and the log's path."""
    message = message.rstrip(".")
    return f"{message}. See {_job_log_path}" if _job_log_path else message
