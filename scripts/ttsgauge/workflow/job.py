"""Run a step script as a Snakemake job, with its log, its GPU and the guards on its files."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttsgauge import bundled
from ttsgauge.cache import change_detection
from ttsgauge.cache.source_hash import (
    clear_source_cache,
    compute_code_state,
    compute_script_digest,
    list_code_files,
)
from ttsgauge.core.credentials import register_config_secrets
from ttsgauge.core.errors import DiskFullError, UserError, format_error_line, format_user_error
from ttsgauge.core.file_record import FileRecord
from ttsgauge.core.filesystem import detect_disk_full, track_files
from ttsgauge.core.hashing import COMMON_LIBRARIES, get_package_versions
from ttsgauge.core.logging import configure_job_logging, get_logger
from ttsgauge.core.runtime import raise_gc_threshold, skip_gc_at_exit
from ttsgauge.io.text import ENCODING
from ttsgauge.workers.gpu import get_gpu_variables
from ttsgauge.workflow.named_files import list_named_paths
from ttsgauge.workflow.signals import exit_with_scheduler

if TYPE_CHECKING:
    from typing_extensions import TypeForm

logger = get_logger(__name__)

GPU_LOCK = "gpu0"
# The exit statuses of a job that has logged its error, and of one that met a full disk.
ERROR_REPORTED_STATUS, DISK_FULL_STATUS = 3, 4
# Set if Snakemake's process reports a full disk, once for all the jobs that meet it.
REPORTS_FULL_DISK_VARIABLE = "TTSGAUGE_REPORTS_FULL_DISK"
_CODE_STATE_VARIABLE = "TTSGAUGE_CODE_STATE"


@dataclass(frozen=True)
class Job:
    """What a step script gets from its rule, by the names that the rule uses."""

    inputs: Mapping[str, list[Path]]
    outputs: Mapping[str, list[Path]]
    params: Mapping[str, object]
    wildcards: Mapping[str, str]

    def get_input(self, name: str) -> Path:
        [path] = self.inputs[name]
        return path

    def get_optional_input(self, name: str) -> Path | None:
        return self.get_input(name) if self.inputs.get(name) else None

    def get_inputs(self, name: str) -> list[Path]:
        return self.inputs.get(name, [])

    def get_output(self, name: str) -> Path:
        [path] = self.outputs[name]
        return path

    def get_outputs(self, name: str) -> list[Path]:
        return self.outputs[name]

    def get_param[T](self, name: str, param_type: TypeForm[T]) -> T:
        """Return the parameter `name`, validated and converted to `param_type`.

        Rules pass plain data, because Snakemake detects changes only to that.
        """
        from pydantic import TypeAdapter

        value: T = TypeAdapter(param_type).validate_python(self.params[name])
        return value


@cache
def describe_step(results: Path, name: str, libraries: Iterable[str] = ()) -> dict[str, Any]:
    """Return the `step` parameter of the rule that runs `scripts/steps/{name}.py`.

    It changes with the script, the modules that it imports, and the versions of `libraries`.
    """
    _export_code_state()
    return {
        "code": compute_script_digest(bundled.STEPS / f"{name}.py"),
        "libraries": get_package_versions((*COMMON_LIBRARIES, *libraries)),
        "results": str(results),
    }


@cache
def _export_code_state() -> None:
    """Let jobs inherit the code's stat digest, so that they rehash it only after a change."""
    os.environ[_CODE_STATE_VARIABLE] = compute_code_state()


def prepare_process(context: Any) -> None:
    """Set up the log, the GPU and the temporary directory for Snakemake's job `context`.

    From then on, an uncaught error logs one line and exits with a non-zero status.
    """
    log_path = Path(context.log[0])

    def exit_with_report(_type: object, error: Any, _traceback: object) -> None:
        sys.exit(_report_error(error, log_path))

    sys.excepthook = exit_with_report
    raise_gc_threshold()
    skip_gc_at_exit()
    exit_with_scheduler()
    if not context.resources.get("every_gpu"):
        os.environ.update(get_gpu_variables(bool(context.resources.get(GPU_LOCK))))
    register_config_secrets([context.config, dict(context.params.items())])
    configure_job_logging(log_path)
    _use_private_temp_directory()


def run_job(main: Callable[[Job], None]) -> None:
    """Call a step script's `main`, while the file record and the change detection are active."""
    context, script = main.__globals__["snakemake"], Path(main.__globals__["__file__"])
    params = dict(context.params.items())
    wildcards = dict(context.wildcards.items())
    job = Job(list_named_paths(context.input), list_named_paths(context.output), params, wildcards)
    with (
        change_detection.detect_input_changes(),
        track_files(FileRecord(Path(params["step"]["results"]))),
        ENCODING.set(params.get("encoding")),
    ):
        _watch_code(script, params["step"]["code"])
        main(job)


def _watch_code(script: Path, expected_digest: str) -> None:
    """Stop the job if its code is no longer what the scheduler hashed."""

    def is_unchanged() -> bool:
        clear_source_cache()
        return compute_script_digest(script) == expected_digest

    state = os.environ.get(_CODE_STATE_VARIABLE, "")
    change_detection.watch_files("ttsgauge's code", list_code_files(), state, is_unchanged)


def _report_error(error: Exception, log_path: Path) -> int:
    """Log one line for the user, and the traceback in the log file. Return the exit status."""
    if not isinstance(error, UserError):
        logger.debug("The job failed.", exc_info=error)
        error = detect_disk_full(format_error_line(error), log_path.parent) or error
    if isinstance(error, DiskFullError):
        log = logger.debug if REPORTS_FULL_DISK_VARIABLE in os.environ else logger.error
        log(f"Error: {error}")
        return DISK_FULL_STATUS
    if isinstance(error, UserError):
        logger.error(f"Error: {error}")
    elif isinstance(error, OSError):
        logger.error(f"Error: {format_user_error(error)} Finished work is kept; see {log_path}.")
    elif isinstance(error, sqlite3.Error):
        logger.error(f"Error: {format_error_line(error)}. Finished work is kept; see {log_path}.")
    else:
        message = format_error_line(error).rstrip(".")
        logger.error(f"Unexpected error: {message}. The details are in {log_path}.")
    return ERROR_REPORTED_STATUS


def _use_private_temp_directory() -> None:
    """Create a temporary directory that a shell removes when this process ends, even by SIGKILL."""
    tempfile.tempdir = tempfile.mkdtemp(prefix="ttsgauge-")
    read_end, _write_end_open_until_exit = os.pipe()
    command = ["/bin/sh", "-c", 'read line; rm -rf -- "$0"', tempfile.tempdir]
    subprocess.Popen(command, stdin=read_end, process_group=0)
