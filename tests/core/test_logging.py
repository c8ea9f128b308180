"""Which messages reach stderr, a job's log and the terminal, and their redaction."""

import errno
import logging
import subprocess
import sys
import textwrap
from unittest.mock import Mock

import pytest

from ttsgauge.core.logging import append_log_path, get_logger, redact_record

SECRET = "Jd4Rk8Wp2Zn6Tq9Lb3"


@pytest.fixture(autouse=True)
def secret_variable(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", SECRET)


def run_python(source, directory):
    """Run `source` in a new process that has a `logger`, and return its stderr."""
    setup = "from pathlib import Path; from ttsgauge.core.logging import *\n"
    setup += "logger = get_logger(__name__)\n"
    command = [sys.executable, "-c", setup + textwrap.dedent(source)]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=60).stderr


def test_library_logs_info_to_stderr_and_discards_debug(capsys):
    logger = get_logger("ttsgauge.example")
    logger.debug("detail")
    logger.info("100% complete")
    assert capsys.readouterr() == ("", "100% complete\n")


def test_redacts_message_arguments_and_traceback(capsys):
    logger = get_logger("ttsgauge.example")
    logger.info(f"rejected {SECRET}")
    logger.warning("rejected %s", SECRET)
    logger.warning(KeyError(SECRET))
    logger.error("failed", exc_info=KeyError(SECRET))
    expected_lines = ["rejected ***", "rejected ***", "'***'", "failed", "KeyError: '***'"]
    assert capsys.readouterr().err.splitlines() == expected_lines


def test_filter_preserves_non_string_message_without_secret():
    record = logging.makeLogRecord({"msg": {"event": "progress"}})
    assert redact_record(record)
    assert record.msg == {"event": "progress"}


def test_write_error_does_not_propagate(monkeypatch):
    stream = Mock(**{"write.side_effect": OSError(errno.ENOSPC, "No space left on device")})
    monkeypatch.setattr(sys, "stderr", stream)
    get_logger("ttsgauge.example").info("progress")
    stream.write.assert_called_once_with("progress\n")


def test_log_path_is_omitted_outside_job():
    assert append_log_path("The model failed.") == "The model failed"


@pytest.mark.slow
def test_library_leaves_root_logger_unchanged_and_writes_no_file(tmp_path):
    source = """
        import logging
        assert not logging.root.handlers and logging.root.level == logging.WARNING
        logging.basicConfig()
        logger.info("printed once")
        logging.getLogger("ttsgauge").setLevel("WARNING")
        logger.info("silenced")
    """
    assert run_python(source, tmp_path) == "printed once\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_job_logs_debug_to_file_and_info_to_both(tmp_path):
    source = f"""
        configure_job_logging(Path("job.log"))
        logger.debug("detail {SECRET}")
        logger.warning(append_log_path("rejected {SECRET}."))
    """
    assert run_python(source, tmp_path) == "rejected ***. See job.log\n"
    assert (tmp_path / "job.log").read_text() == "detail ***\nrejected ***. See job.log\n"


@pytest.mark.slow
def test_unwritable_job_log_does_not_suppress_terminal_output(tmp_path):
    source = """
        import os
        configure_job_logging(Path("job.log"))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 2)
        logger.error("Error")
    """
    assert run_python(source, tmp_path).startswith("Error\n")


@pytest.mark.slow
def test_cli_redacts_uncaught_exception(tmp_path):
    stderr = run_python(f"configure_cli_logging(); raise KeyError({SECRET!r})", tmp_path)
    assert stderr.endswith("KeyError: '***'\n")
    assert SECRET not in stderr
