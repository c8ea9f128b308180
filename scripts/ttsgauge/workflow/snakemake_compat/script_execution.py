"""Execute the scripts of `script:` rules in forks, in place of a shell and a new interpreter."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ttsgauge import bundled
from ttsgauge.workflow.forking.client import ForkedJob
from ttsgauge.workflow.forking.launcher import JobLauncher
from ttsgauge.workflow.forking.preloading import StepJob


def replace_script_execution(launcher: JobLauncher) -> None:
    """Make Snakemake fork each of our step scripts through `launcher`, where it can."""
    from snakemake import script as script_module

    execute_in_shell = script_module.PythonScript.execute_script
    get_language = script_module.get_language

    def get_language_without_nbformat(source_file: Any, source: str) -> Any:
        is_python = source_file.get_filename().endswith(".py")
        return "python" if is_python else get_language(source_file, source)

    def execute_script(script: Any, script_path: str, edit: bool = False) -> None:
        job = None
        if _is_plain_step_script(script):
            step_job = describe_step_job(script.local_path, script.params, script.threads)
            job = launcher.fork_job(step_job, script_path, script.resources.get("tmpdir"))
        elif StepJob(Path(script.path.get_filename()).stem, (), script.threads).is_timed:
            launcher.pause_imports()
        if not job:
            execute_in_shell(script, script_path, edit=edit)
        elif exit_status := _wait_with_benchmark(job, script.bench_record):
            raise subprocess.CalledProcessError(exit_status, [sys.executable, script_path])

    script_module.PythonScript.execute_script = execute_script
    script_module.get_language = get_language_without_nbformat


def _wait_with_benchmark(job: ForkedJob, record: Any) -> int:
    """Return the exit status of `job`, and fill in Snakemake's `BenchmarkRecord`, if it has one.

    Snakemake's own timer would read the job's memory map twice a second, which takes up to a
    tenth of a core, and would miss the end of the job. So the totals come from the kernel.
    """
    import psutil
    from snakemake.benchmark import BenchmarkRecord, BenchmarkTimer

    record, start_time = record or BenchmarkRecord(), time.monotonic()

    def sample_usage() -> None:
        with suppress(psutil.NoSuchProcess):
            BenchmarkTimer(job.pid, record).work()

    outcome = job.wait_for_exit(sample_usage)
    record.data_collected, record.running_time = True, time.monotonic() - start_time
    record.cpu_time = max(record.cpu_time, outcome.cpu_seconds)
    record.cpu_usage = 100 * record.cpu_time
    record.max_rss = max(record.max_rss or 0, outcome.max_rss_bytes / 2**20)
    record.io_in = max(record.io_in or 0, outcome.read_bytes / 2**20)
    record.io_out = max(record.io_out or 0, outcome.written_bytes / 2**20)
    return outcome.exit_status


def _is_plain_step_script(script: Any) -> bool:
    """Return whether `script` is ours, and its shell would only start this interpreter."""
    has_other_environment = script.conda_env or script.container_img or script.env_modules
    return bool(
        script.is_local
        and Path(script.local_path).resolve().parent == bundled.STEPS
        and not (has_other_environment or has_shell_commands())
    )


def has_shell_commands() -> bool:
    """Return whether a Snakefile has set `shell.prefix` or `shell.suffix`."""
    from snakemake.shell import shell

    return bool(shell._process_prefix or shell._process_suffix)


def describe_step_job(script_path: str, params: Any, thread_count: int) -> StepJob:
    libraries = params.get("step", {}).get("libraries", ())
    engine = params.get("settings", {}).get("engine", "")
    return StepJob(Path(script_path).stem, tuple(libraries), thread_count, engine)
