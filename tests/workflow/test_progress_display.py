"""What the progress display writes to a log and to a terminal."""

import io
import os
import pty
import re
import termios

import pytest

from ttsgauge.core.console_events import PIPE_VARIABLE, is_display_pipe
from ttsgauge.workflow import progress_display
from ttsgauge.workflow.progress_display import LiveView, LogView, ProgressDisplay, RunProgress


def create_progress(job_count):
    progress = RunProgress(20)
    for job_id in range(job_count + 1):
        title = f"transcribe [b]系统{job_id}"
        progress.apply_event({"kind": "started", "job": job_id, "title": title, "log": str(job_id)})
    status = {"text": "5/10 clips", "completed": 5, "total": 10}
    progress.apply_event({"kind": "status", "log": str(job_count), **status})
    progress.apply_event({"kind": "ended", "job": 0})
    progress.apply_event({"kind": "steps", "completed": 1, "total": 20})
    return progress


def test_log_gets_a_line_at_growing_intervals(monkeypatch):
    now = 0
    monkeypatch.setattr(progress_display.time, "monotonic", lambda: now)
    stream, progress = io.StringIO(), create_progress(2)
    view = LogView(stream)
    for _ in range(400):
        now += 1
        view.show_progress(progress)
    assert stream.getvalue().splitlines() == [
        f"1/20 steps, 0:{time} elapsed; transcribe [b]系统2: 5/10 clips; transcribe [b]系统1"
        for time in ("00:20", "01:00", "02:20", "04:20", "06:20")
    ]


@pytest.mark.parametrize(("width", "has_bars"), [(100, True), (30, False)])
def test_live_display_fits_the_terminal(monkeypatch, width, has_bars):
    from rich.cells import cell_len

    monkeypatch.setenv("TERM", "xterm")
    primary_descriptor, terminal_descriptor = pty.openpty()
    termios.tcsetwinsize(terminal_descriptor, (6, width))
    with os.fdopen(terminal_descriptor, "w", encoding="utf-8") as terminal:
        view = LiveView(terminal, use_color=False)
        view.show_progress(create_progress(10))
        terminal.write("END")
        terminal.flush()
        output = b""
        while not output.endswith(b"END"):
            output += os.read(primary_descriptor, 2**16)
        view.close()
    os.close(primary_descriptor)
    lines = re.sub(r"\x1b\[[\d;?]*\w|\r|END", "", output.decode()).splitlines()
    assert len(lines) == 5
    assert max(map(cell_len, lines)) < width
    assert "5/10 clips" in lines[1]
    assert ("━" in lines[1]) == ("[b]系统10" in lines[1]) == has_bars
    assert lines[-1].strip() == "7 more jobs"


@pytest.mark.parametrize(
    ("is_quiet", "expected"),
    [(False, "Running 2 steps.\nA notice.\nA warning.\nAfter.\n"), (True, "A warning.\nAfter.\n")],
)
def test_stderr_is_relayed_in_order_and_then_restored(capfd, monkeypatch, is_quiet, expected):
    monkeypatch.setenv(PIPE_VARIABLE, "")
    display = ProgressDisplay(2, is_quiet, use_color=False)
    try:
        assert is_display_pipe(2)
        for _ in range(2):
            display.send_event("notice", text="A notice.")
        os.write(2, b"A warning.\n")
    finally:
        display.stop()
    assert not is_display_pipe(2)
    os.write(2, b"After.\n")
    assert capfd.readouterr().err == expected
