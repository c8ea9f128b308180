"""Own this process's fork servers, and fork a job only if it would equal a new interpreter's."""

import atexit
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ttsgauge.cache.source_hash import compute_code_state
from ttsgauge.workflow.forking.client import ForkedJob, ServerConnection, create_socket_pair
from ttsgauge.workflow.forking.preloading import COMMON_MODULES, StepJob, list_default_modules

# Set it to "0" to start a new interpreter for each job.
FORK_VARIABLE = "TTSGAUGE_FORK"
SERVER_COMMAND = (sys.executable, "-P", "-m", "ttsgauge.workflow.forking.server")
# Snakemake sets these to a job's `threads` and `tmpdir`.
THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "GOTO_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS"),
)
TMPDIR_VARIABLES = ("TMPDIR", "TMP", "TEMPDIR", "TEMP")
# With these, importing numpy, scipy and pyarrow starts no thread.
SINGLE_THREAD_VARIABLES = dict.fromkeys(THREAD_VARIABLES, "1") | {
    "JE_ARROW_MALLOC_CONF": "background_thread:false"
}
# The server's own import of threadpoolctl sets the last, which a model's process would inherit.
_ALWAYS_SENT_VARIABLES = (*THREAD_VARIABLES, "KMP_DUPLICATE_LIB_OK")
_OWN_VARIABLE_PREFIX = "TTSGAUGE_"  # None is read during an import.
_EXIT_TIMEOUT_SECONDS = 5


class JobLauncher:
    """A fork server for most jobs, and a fork of it for those that use torch.

    Importing torch takes seconds, in which the other jobs must start.
    """

    def __init__(self) -> None:
        self._initial_state = _read_inherited_state()
        self._environment = os.environ | SINGLE_THREAD_VARIABLES
        local_end, remote_end = create_socket_pair()
        with remote_end:
            self._process = subprocess.Popen(
                SERVER_COMMAND,
                stdin=remote_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=self._environment,
            )
        self._server = ServerConnection(local_end)
        self._server.preload_modules(list_default_modules())
        self._torch_server: ServerConnection | None = None
        self._lock = threading.Lock()
        self._has_forked = False
        atexit.register(self.stop)

    @property
    def is_current(self) -> bool:
        """Whether our code, and what a child inherits, are as at the start of the server."""
        return _read_inherited_state() == self._initial_state

    def preload_jobs(self, jobs: Iterable[StepJob]) -> None:
        """Import the modules of `jobs` in the background, in that order."""
        modules_by_server: dict[ServerConnection, dict[str, None]] = {self._server: {}}
        for job in jobs:
            if not job.is_timed:
                modules = modules_by_server.setdefault(self._get_server(job), {})
                modules.update(dict.fromkeys(job.list_modules()))
        for server, modules in modules_by_server.items():
            server.preload_modules(list(modules))

    def fork_job(self, job: StepJob, script: str, tmpdir: str | None) -> ForkedJob | None:
        """Start `script`, which is `job`'s. Return None if it needs a new interpreter."""
        if job.is_timed:  # Neither imports nor copy-on-write faults may delay its timestamps.
            self.pause_imports()
            return None
        if not self.is_current:
            return None
        environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(job.thread_count))
        if tmpdir:
            environment |= dict.fromkeys(TMPDIR_VARIABLES, tmpdir)
        variables = {
            name: environment.get(name)
            for name in {*environment, *self._environment, *_ALWAYS_SENT_VARIABLES}
            if name in _ALWAYS_SENT_VARIABLES
            or environment.get(name) != self._environment.get(name)
        }
        self._has_forked = True
        script_path = str(Path(script).absolute())
        return self._get_server(job).fork_job(script_path, job.list_modules(), variables)

    def pause_imports(self) -> None:
        """Wait until no server is importing. Later imports happen only for a job that is forked."""
        for server in self._list_servers():
            server.pause_imports()

    def _get_server(self, job: StepJob) -> ServerConnection:
        if not job.uses_torch:
            return self._server
        with self._lock:
            self._torch_server = self._torch_server or self._server.fork_server(COMMON_MODULES)
            return self._torch_server

    def _list_servers(self) -> list[ServerConnection]:
        return list(filter(None, (self._server, self._torch_server)))

    def stop(self) -> None:
        for server in self._list_servers():
            server.close()
        if self._has_forked or self._torch_server:  # It waits for its children.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_TIMEOUT_SECONDS)
        self._process.kill()
        self._process.wait()


_launcher: JobLauncher | None = None


def start_launcher() -> JobLauncher | None:
    """Return this process's launcher, which is started, or restarted if it is outdated.

    Return None where jobs cannot be forked. On macOS, system libraries are unusable in a fork.
    BASH_ENV names a script that each job's shell would run.
    """
    global _launcher
    if _launcher and not _launcher.is_current:
        stop_launcher()
    is_disabled = os.environ.get(FORK_VARIABLE) == "0" or os.environ.get("BASH_ENV")
    if not _launcher and not is_disabled and sys.platform == "linux":
        with suppress(OSError):
            _launcher = JobLauncher()
    return _launcher


def start_launcher_if_new(results: Path) -> None:
    """Start the imports before Snakemake has a DAG, if no job has run in `results` yet."""
    if not (results / "logs").exists():
        start_launcher()


def stop_launcher() -> None:
    global _launcher
    if _launcher:
        _launcher.stop()
    _launcher = None


def _read_inherited_state() -> tuple[object, ...]:
    """Return what a job gets from the server's start, and a parent's Snakefile may change later."""
    variables = {
        name: value
        for name, value in os.environ.copy().items()
        if not name.startswith(_OWN_VARIABLE_PREFIX)
    }
    status, limits = (Path("/proc/self", name).read_bytes() for name in ("status", "limits"))
    masks = re.findall(rb"^(?:Umask|Cpus_allowed):.*", status, re.MULTILINE)
    return compute_code_state(), variables, masks, limits
