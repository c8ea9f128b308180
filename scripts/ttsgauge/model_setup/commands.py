"""Run git, conda or pip with a timeout, a log file and periodic progress."""

import os
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from ttsgauge.core.errors import UserError, shorten_message
from ttsgauge.core.filesystem import sanitize_file_name
from ttsgauge.core.logging import get_logger
from ttsgauge.model_setup.task import STATE_DIRECTORY
from ttsgauge.workers.processes import ManagedProcess

PROGRESS_INTERVAL_SECONDS = 30.0
_TAIL_BYTES = 4096
# These would point git to another repository, or pip to the packages of another environment.
_UNSET_VARIABLES = (
    "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE PYTHONHOME PYTHONPATH PIP_TARGET PIP_PREFIX"
)

logger = get_logger(__name__)


class CommandLog:
    """A file that receives the output of each command that is run for `target`."""

    def __init__(self, target: str) -> None:
        self.path = STATE_DIRECTORY / f"{sanitize_file_name(target)}.log"
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def run_command(
        self, arguments: Sequence[str | Path], timeout: float, variables: Mapping[str, str]
    ) -> None:
        """Raise UserError if the command fails, or runs for over `timeout` seconds."""
        command = list(map(str, arguments))
        with self.path.open("a") as file:
            file.write(f"$ {shlex.join(command)}\n")
        script = f'unset {_UNSET_VARIABLES}; exec "$@" >>"$0" 2>&1'
        child = ManagedProcess(
            ["/bin/sh", "-c", script, str(self.path), *command],
            Path.cwd(),
            subprocess.DEVNULL,
            variables=dict(variables),
        )
        try:
            status = self._wait_for_exit(child.process, timeout)
        finally:
            child.kill_process_tree()
        if status != 0:
            outcome = f"ran for over {timeout:g} s" if status is None else "failed"
            raise UserError(
                f"{Path(command[0]).name} {outcome} ({self._read_tail(3)}). See {self.path}"
            )

    def _wait_for_exit(self, process: subprocess.Popen[bytes], timeout: float) -> int | None:
        start_time = time.monotonic()
        while (remaining_seconds := start_time + timeout - time.monotonic()) > 0:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(remaining_seconds, PROGRESS_INTERVAL_SECONDS))
            elapsed_time = timedelta(seconds=round(time.monotonic() - start_time))
            logger.info(f"  {elapsed_time}: {self._read_tail(1)[:80]}")
        return None

    def _read_tail(self, line_count: int) -> str:
        with self.path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().decode(errors="replace").splitlines()
        output_lines = [line for line in lines if line.strip() and not line.startswith("$ ")]
        return shorten_message(" ".join(output_lines[-line_count:]), 400)
