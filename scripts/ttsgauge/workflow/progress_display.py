"""Show the progress of a run: one live display on a terminal, and occasional lines in a log."""

import atexit
import json
import os
import select
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Protocol, TextIO

from ttsgauge.core.console_events import EVENT_PREFIX, PIPE_VARIABLE, get_file_identity, send_event
from ttsgauge.core.progress import format_count

if TYPE_CHECKING:
    from rich.table import Table

# Redrawing takes CPU time from timed runs, so it is infrequent.
REFRESH_SECONDS = 0.5
# In a log, the interval between status lines doubles from the first value to the second.
FIRST_LOG_INTERVAL_SECONDS, MAX_LOG_INTERVAL_SECONDS = 20, 120
_MAX_LOGGED_JOBS, _MAX_DISPLAYED_JOBS = 3, 8
_MIN_WIDTH_FOR_BARS, _BAR_WIDTH = 70, 16
_STOP_TIMEOUT_SECONDS = 5
_READ_BYTES = 2**16


@dataclass
class Task:
    title: str
    status: str = ""
    completed_count: int = 0
    total_count: int = 0

    def __str__(self) -> str:
        return f"{self.title}: {self.status}" if self.status else self.title


class RunProgress:
    """The state of a run, as its events describe it."""

    def __init__(self, step_count: int) -> None:
        self._start_time = time.monotonic()
        self._completed_count, self._step_count = 0, step_count
        self._jobs: dict[int, Task] = {}
        self._jobs_by_log: dict[str, Task] = {}

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def apply_event(self, event: dict[str, Any]) -> None:
        match event:
            case {"kind": "started", "job": job_id, "title": title, "log": log}:
                self._jobs[job_id] = self._jobs_by_log[log] = Task(title)
            case {"kind": "ended", "job": job_id}:
                self._jobs.pop(job_id, None)
            case {"kind": "steps", "completed": completed_count, "total": total_count}:
                self._completed_count, self._step_count = completed_count, total_count
            case {"kind": "status", "log": log} if task := self._jobs_by_log.get(log):
                task.status = event["text"]
                task.completed_count, task.total_count = event["completed"], event["total"]

    def list_tasks(self) -> list[Task]:
        """List the whole run, and then the running jobs, those with a status first."""
        counts = self._completed_count, self._step_count
        elapsed_time = timedelta(seconds=round(self.elapsed_seconds))
        run = Task(f"{counts[0]}/{counts[1]} steps", f"{elapsed_time} elapsed", *counts)
        return [run, *sorted(self._jobs.values(), key=lambda task: not task.status)]


class _View(Protocol):
    def write_text(self, text: str) -> None: ...
    def show_progress(self, progress: RunProgress) -> None: ...
    def close(self) -> None: ...


class LogView:
    """Writes plain lines. With `is_quiet`, it writes no progress."""

    def __init__(self, stream: TextIO, is_quiet: bool = False) -> None:
        self._stream, self._is_quiet = stream, is_quiet
        self._interval = self._next_time = float(FIRST_LOG_INTERVAL_SECONDS)

    def write_text(self, text: str) -> None:
        self._stream.write(f"{text}\n")
        self._stream.flush()

    def show_progress(self, progress: RunProgress) -> None:
        if self._is_quiet or progress.elapsed_seconds < self._next_time:
            return
        self._interval = min(2 * self._interval, MAX_LOG_INTERVAL_SECONDS)
        self._next_time = progress.elapsed_seconds + self._interval
        run, *jobs = _truncate_tasks(progress.list_tasks(), _MAX_LOGGED_JOBS)
        self.write_text("; ".join([f"{run.title}, {run.status}", *map(str, jobs)]))

    def close(self) -> None:
        pass


class LiveView:
    """Redraws the progress below the text that has been written, and erases it at the end."""

    def __init__(self, stream: TextIO, use_color: bool) -> None:
        from rich.console import Console
        from rich.live import Live

        self._stream = stream
        self._console = Console(file=stream, no_color=None if use_color else True, highlight=False)
        self._live = Live(
            "",
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()
        self._console.show_cursor(True)  # It would stay hidden after SIGKILL or Ctrl-Z.

    def write_text(self, text: str) -> None:
        from rich.text import Text

        self._console.print(Text.from_ansi(text), soft_wrap=True)

    def show_progress(self, progress: RunProgress) -> None:
        # Rich would measure stdin or stdout, which may be redirected.
        width, height = os.get_terminal_size(self._stream.fileno())
        self._console.size = width, height = width or 80, height or 24
        max_job_count = max(min(_MAX_DISPLAYED_JOBS, height - 3), 0)
        tasks = _truncate_tasks(progress.list_tasks(), max_job_count)
        # The terminal's echo of Ctrl-C must fit on the last line.
        self._live.update(_build_task_table(tasks, max(width - 3, 1)), refresh=True)

    def close(self) -> None:
        self._live.stop()


def _truncate_tasks(tasks: list[Task], max_job_count: int) -> list[Task]:
    hidden_count = len(tasks) - 1 - max_job_count
    if hidden_count <= 0:
        return tasks
    return [*tasks[: max_job_count + 1], Task(format_count(hidden_count, "more job"))]


def _build_task_table(tasks: list[Task], width: int) -> Table:
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    bar_width = _BAR_WIDTH if width >= _MIN_WIDTH_FOR_BARS else 0
    table = Table.grid()
    for index, task in enumerate(tasks):
        text_width = width - bar_width - 1 if bar_width else width
        status = Text(f": {task.status}" if task.status else "")
        status.truncate(text_width * 2 // 3, overflow="ellipsis")
        title = Text(task.title, style="" if index else "bold")
        title.truncate(max(text_width - status.cell_len, 1), overflow="ellipsis")
        bar = ProgressBar(task.total_count, task.completed_count, width=bar_width)
        bar_cells = [bar if task.total_count else "", " "] if bar_width else []
        table.add_row(*bar_cells, Text.assemble(title, status, no_wrap=True))
    return table


class ProgressDisplay:
    """Replaces stderr with a pipe until `stop`, so that no job writes into the live display.

    Only the thread that reads the pipe has state, so `stop` is safe in a signal handler.
    """

    def __init__(self, step_count: int, is_quiet: bool, use_color: bool) -> None:
        sys.stderr.flush()
        self._stream = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="replace")
        self._is_quiet, self._is_stopped = is_quiet, False
        self._progress = RunProgress(step_count)
        self._notices: set[str] = set()
        is_terminal = self._stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")
        self._view: _View
        if is_terminal and not is_quiet:
            self._view = LiveView(self._stream, use_color)
        else:
            self._view = LogView(self._stream, is_quiet)
            self._handle_event(
                {"kind": "notice", "text": f"Running {format_count(step_count, 'step')}."}
            )
        self._reader, self._writer = os.pipe()
        os.dup2(self._writer, 2)
        os.environ[PIPE_VARIABLE] = get_file_identity(self._writer)
        self._thread = threading.Thread(target=self._read_pipe, daemon=True)
        self._thread.start()
        atexit.register(self.stop)

    def send_event(self, kind: str, **values: object) -> None:
        if not self._is_stopped:
            send_event(self._writer, kind, **values)

    def stop(self) -> None:
        """Restore stderr, write the pending text, and erase the live display."""
        if not self._is_stopped:
            os.dup2(self._stream.fileno(), 2)
            self.send_event("stop")  # A job's child may keep the pipe open, so there is no EOF.
            self._is_stopped = True
            self._thread.join(_STOP_TIMEOUT_SECONDS)

    def _read_pipe(self) -> None:
        incomplete_line, next_refresh_time, is_running = b"", 0.0, True
        try:
            while is_running:
                if select.select([self._reader], [], [], REFRESH_SECONDS)[0]:
                    data = incomplete_line + os.read(self._reader, _READ_BYTES)
                    *lines, incomplete_line = data.split(b"\n")
                    is_running = all([self._handle_line(line) for line in lines])  # noqa: C419
                if is_running and time.monotonic() >= next_refresh_time:
                    next_refresh_time = time.monotonic() + REFRESH_SECONDS
                    with suppress(OSError):
                        self._view.show_progress(self._progress)
        finally:
            os.dup2(self._stream.fileno(), 2)
            os.close(self._reader)  # Without a reader, a writer gets an error instead of blocking.
            with suppress(OSError):
                self._view.close()

    def _handle_line(self, line: bytes) -> bool:
        """Print the text and apply the event of `line`. Return False for the stop event."""
        text, prefix, payload = line.partition(EVENT_PREFIX)
        if text or not prefix:
            self._write_text(text.decode(errors="replace"))
        with suppress(ValueError):  # There is no event, or other output was written into it.
            event = json.loads(payload)
            self._handle_event(event)
            return bool(event["kind"] != "stop")
        return True

    def _handle_event(self, event: dict[str, Any]) -> None:
        if event["kind"] != "notice":
            self._progress.apply_event(event)
        elif not (self._is_quiet or event["text"] in self._notices):
            self._notices.add(event["text"])  # Each system's job may send the same one.
            self._write_text(event["text"])

    def _write_text(self, text: str) -> None:
        with suppress(OSError):  # A full disk or a closed pipe must not block the jobs.
            self._view.write_text(text)
