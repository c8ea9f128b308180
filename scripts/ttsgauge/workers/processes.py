"""Start external programs so that they are killed when the job exits, even if it crashes."""

import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from ttsgauge.core.credentials import redact_secrets
from ttsgauge.core.output_redirection import OutputRelay

_MAX_LINE_LENGTH = 8192


def find_program(name: str, working_directory: Path, search_path: str | None = None) -> Path:
    """Return the absolute path of the executable `name`, or raise ValueError.

    A `name` with a slash is relative to `working_directory`, and any other is looked up in
    `search_path` or PATH. Symlinks are not resolved, because a virtual environment's Python is one.
    """
    program_path = shutil.which(
        working_directory / Path(name).expanduser() if "/" in name else name, path=search_path
    )
    if not program_path:
        raise ValueError(f"the program '{name}' is missing or not executable. Check the path.")
    return Path(program_path).absolute()


class ManagedProcess:
    """A process and its descendants. Its output is relayed to stderr, which is the job's log."""

    def __init__(
        self,
        arguments: Sequence[str],
        working_directory: Path,
        stdin: int | IO[bytes],
        stdout: int | None = None,
        variables: dict[str, str] | None = None,
    ) -> None:
        """Start `arguments`, with `variables` added to the environment.

        Pass `subprocess.PIPE` as `stdout` to read it from `process`; by default it is relayed too.
        """
        # The watchdog's stdin closes even if this process is killed, and it then kills its process
        # group. That includes a stopped process, and the orphans of one that crashed.
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", "read line; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        try:
            self.process = subprocess.Popen(
                arguments,
                stdin=stdin,
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=working_directory,
                env={"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1", **os.environ}
                | (variables or {}),
                process_group=self._watchdog.pid,
            )
        except OSError:
            self._watchdog.communicate(timeout=30)
            raise
        assert self.process.stderr
        self._relays = [OutputRelay(self.process.stderr)]
        if self.process.stdout and not stdout:
            self._relays.append(OutputRelay(self.process.stdout))

    def kill_process_tree(self) -> None:
        """Kill the process and its descendants. Repeated calls do nothing."""
        import psutil

        if self._watchdog.returncode is not None:
            return
        if self.process.poll() is None:
            with suppress(psutil.Error):
                # Descendants may have left the process group.
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
            self.process.kill()
        with suppress(ProcessLookupError):
            os.killpg(self._watchdog.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            self._watchdog.communicate(timeout=30)
            self.process.wait(30)
        for relay in self._relays:
            relay.join(5)

    def describe_exit(self) -> str:
        """Kill the process tree, and return the exit status with the stderr tail's last line."""
        self.kill_process_tree()
        return_code = self.process.returncode
        status = (
            f"was killed by signal {-return_code}"
            if return_code < 0
            else f"exited with status {return_code}"
        )
        if return_code == -signal.SIGKILL:
            status += ", as happens when memory runs out"
        stderr_tail = redact_secrets(self._relays[0].tail.decode(errors="replace"))
        last_line = "".join(stderr_tail.strip().splitlines()[-1:]).strip()
        return f"{status}: {last_line[-_MAX_LINE_LENGTH:]}".rstrip(": ")
