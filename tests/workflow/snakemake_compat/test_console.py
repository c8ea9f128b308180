"""Contract tests for Snakemake's command line and log messages."""

import logging
from importlib.metadata import version
from pathlib import Path

import pytest

from ttsgauge.workflow.snakemake_compat.console import (
    FOLLOW_UP_MESSAGES,
    create_console_handler,
    run_main,
)

pytestmark = pytest.mark.slow


def test_follow_up_messages_occur_in_snakemakes_source():
    import snakemake

    source = "".join(path.read_text() for path in Path(snakemake.__file__).parent.rglob("*.py"))
    for message in FOLLOW_UP_MESSAGES:
        assert message.removeprefix("WorkflowError:\n") in source


def test_run_main_exits_with_snakemakes_status(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [])
    with pytest.raises(SystemExit) as exit_info:
        run_main(["--version"])
    assert (exit_info.value.code, capsys.readouterr().out.strip()) == (0, version("snakemake"))


def test_console_handler_prints_nothing_for_an_empty_message(capsys):
    handler = create_console_handler(use_color=False, use_stdout=True)
    for message in ("", "text"):
        handler.handle(logging.makeLogRecord({"msg": message}))
    assert capsys.readouterr().out == "text\n"
