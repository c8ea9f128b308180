"""A job's log receives all output of its process and its children, masked and size-capped."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from ttsgauge.core.log_writer import HEAD_BYTES, TAIL_BYTES

pytestmark = pytest.mark.slow

KEY, OTHER_KEY = "Vb8+Tn3/Qe6Xs1Gd4Uj7Wo", "Hc5Mz2Pk9Fa6Ry3Ld8Ni"


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_with_log(source):
    """Run `source` in a process whose output is redirected as a job's is, and return the log."""
    setup = "import os, pathlib; from ttsgauge.core import credentials, output_redirection\n"
    setup += "output_redirection.redirect_output(pathlib.Path('job.log'))\n"
    # The log writer inherits stderr, so reading it to the end waits for that process too.
    command = [sys.executable, "-c", setup + textwrap.dedent(source)]
    subprocess.run(
        command, env=os.environ | {"ACME_TOKEN": KEY}, stderr=subprocess.PIPE, timeout=60
    )
    return Path("job.log").read_text()


def test_killed_job_log_is_complete_and_masks_late_secrets():
    source = f"""
        credentials.register_secret({OTHER_KEY!r})
        os.system("echo child $ACME_TOKEN")
        os.write(2, b"native {OTHER_KEY} without a newline")
        os.kill(os.getpid(), 9)
    """
    assert run_with_log(source) == "child ***\nnative *** without a newline"


@pytest.mark.parametrize("output_command", ["yes progress", "tr '\\0' x </dev/zero"])
def test_oversized_log_keeps_head_and_tail(output_command):
    script = f"echo first; {output_command} | head -c 100000000; echo; echo last $ACME_TOKEN"
    source = f"""
        from ttsgauge.workers.processes import ManagedProcess
        program = ManagedProcess(["sh", "-c", {script!r}], pathlib.Path.cwd(), None)
        program.process.wait()
        program.kill_process_tree()
    """
    log = run_with_log(source)
    assert log.startswith("first\n")
    assert log.endswith("\nlast ***\n")
    assert HEAD_BYTES < len(log) < HEAD_BYTES + TAIL_BYTES + 100
    assert log.count(" bytes of output omitted]") == 1
