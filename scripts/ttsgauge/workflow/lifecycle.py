"""A study's run inside Snakemake: loading, the checks before the first job, and the outcome."""

import logging
import math
import os
import threading
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from ttsgauge.core.errors import UserError, raise_problems
from ttsgauge.core.filesystem import track_files
from ttsgauge.core.runtime import raise_gc_threshold, skip_gc_at_exit
from ttsgauge.suite import JobInfo, RuleOutputs
from ttsgauge.workers.environment import Environment
from ttsgauge.workflow import invalidation, preflight
from ttsgauge.workflow.console import exit_on_user_error
from ttsgauge.workflow.forking.launcher import start_launcher, start_launcher_if_new, stop_launcher
from ttsgauge.workflow.job import GPU_LOCK, REPORTS_FULL_DISK_VARIABLE
from ttsgauge.workflow.output_directory import is_locked
from ttsgauge.workflow.overwrite_guard import OverwriteGuard
from ttsgauge.workflow.progress_display import ProgressDisplay
from ttsgauge.workflow.signals import build_stop_message, exit_on_signal, register_scheduler
from ttsgauge.workflow.snakemake_compat.adapter import WorkflowAdapter
from ttsgauge.workflow.snakemake_compat.script_execution import has_shell_commands
from ttsgauge.workflow.study import Study

# What printing the verdicts imports.
_OUTCOME_MODULES = (
    *("ttsgauge.intensity.report.grid", "ttsgauge.intensity.stored_results"),
    *("ttsgauge.rendering.terminal", "rich.table"),
)


class StudyRun:
    """Create it in the Snakefile, before the first rule, from `workflow` and `config`."""

    @exit_on_user_error()
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        raise_gc_threshold()
        self.workflow = WorkflowAdapter(workflow)
        if self.workflow.is_module:
            self.study = Study.from_parent(config)
        else:
            skip_gc_at_exit()  # Not in a module, whose parent may leave files open.
            self.study = Study.from_snakemake(config, self.workflow.config_files)
        self.workflow.bind_results(self.study.results)
        if self.workflow.is_dry_run or self.workflow.uses_conda:
            stop_launcher()  # The command starts one before Snakemake has parsed its options.
        elif self.workflow.is_main_process:
            start_launcher_if_new(self.study.results)
        if self.workflow.has_logger_plugin:
            os.environ[REPORTS_FULL_DISK_VARIABLE] = "1"
            # On a full disk, each line of Snakemake's log file would print a traceback.
            logging.raiseExceptions = False
        # Any --resources on the command line replaces the profile's, including the lock.
        self.workflow.set_default_resource(GPU_LOCK, 1)
        self._overwrite_guard = OverwriteGuard(self.study)
        self._outputs = RuleOutputs({})
        self._display: ProgressDisplay | None = None
        self._import_thread: threading.Thread | None = None
        self._log_warnings()

    def _log_warnings(self) -> None:
        if self.workflow.is_dry_run:
            description = preflight.describe_missing_files(self.study, self.workflow.uses_conda)
            if description:
                self.workflow.log_warning(description)
        if self.workflow.is_main_process:
            for suite in self.study.suites:
                for warning in suite.list_warnings():
                    self.workflow.log_warning(warning)

    def is_built_by_conda(self, environment: Environment | None) -> bool:
        return bool(environment and environment.is_built_by_conda(self.workflow.uses_conda))

    def share_threads(self, max_thread_count: int) -> int:
        """Return the threads for a job that each new system has, so that they run side by side.

        One after another, each would leave all cores but one idle while it starts.
        """
        core_count = self.workflow.local_core_count
        if not core_count or self._new_system_count < 2:
            return max_thread_count
        return min(math.ceil(core_count / self._new_system_count), max_thread_count)

    @cached_property
    def _new_system_count(self) -> int:
        return sum(not path.exists() for path in self._outputs.get_paths("gate_clips", "clips"))

    def _list_wildcard_values(self) -> dict[str, list[str]]:
        """List the values that each wildcard of the rules takes in this study."""
        intensity = self.study.intensity
        shards = {shard for key in intensity.synthesized for shard in intensity.list_shards(key)}
        built_environments = filter(self.is_built_by_conda, self.study.environments)
        return {
            "system": list(intensity.systems),
            "judge": intensity.judges,
            "language": intensity.languages,
            "model": list(self.study.weight_sources),
            "shard": sorted(shards),
            "environment": [environment.name for environment in built_environments],
        }

    @exit_on_user_error()
    def collect_targets(self) -> list[str]:
        """Collect the outputs of the rules above, and list those of the default target."""
        self._outputs = self.workflow.expand_rule_outputs(self._list_wildcard_values())
        suites = self.study.suites
        return [str(path) for suite in suites for path in suite.list_targets(self._outputs)]

    @exit_on_user_error()
    def attach_to_dag(self) -> None:
        """Force the outdated files, as --forcerun would, and install the hooks of a module.

        Call it from an input function, which is the only code of ours that runs after every
        Snakefile has been read and before the DAG is complete.
        """
        if not self.workflow.is_main_process:
            return
        self.workflow.check_options()
        self.workflow.force_files(self._outdated_files)
        self.workflow.add_module_hooks(
            self.study.name, self.start_run, self.finish_run, self.handle_failure
        )
        self.workflow.add_deletion_hook(
            exit_on_user_error()(self._overwrite_guard.prepare_deletion)
        )

    @cached_property
    def _outdated_files(self) -> set[Path]:
        study = self.study
        return invalidation.find_outdated_files(study.results, self._outputs, study.suites)

    @exit_on_user_error()
    def start_run(self) -> None:
        """Run the preflight, lock the results directory, and record the pending outputs."""
        study, workflow = self.study, self.workflow
        pending_jobs = workflow.list_pending_jobs()
        find_conda_python = workflow.find_conda_python if workflow.uses_conda else None
        preflight.check_requirements(study, pending_jobs, find_conda_python, workflow.is_local)
        if not pending_jobs.output_paths:
            return
        record = self._overwrite_guard.begin_run(pending_jobs, workflow.list_jobs())
        workflow.add_job_hook(exit_on_user_error()(self._overwrite_guard.prepare_job))
        register_scheduler()
        self._reduce_job_overhead()
        # Snakemake has to cancel a parent's own jobs, and those on a cluster.
        if workflow.is_local and not workflow.is_module:
            stop_message = build_stop_message({job.rule for job in pending_jobs.jobs})
            exit_on_signal(stop_message, self._stop_display)
        intermediates = list(self._outputs.intermediates)
        for suite in study.suites:
            intermediates += suite.list_orphaned_files()
        with track_files(record):
            for suite in study.suites:
                suite.prepare_run(pending_jobs)
            invalidation.begin_run(study.results, intermediates, pending_jobs.output_paths)
        if workflow.has_progress_display:
            step_count = workflow.count_pending_jobs()
            self._display = ProgressDisplay(step_count, workflow.is_quiet, workflow.uses_color)
            workflow.add_progress_hook(self._display.send_event)

    def _reduce_job_overhead(self) -> None:
        workflow = self.workflow
        workflow.skip_final_wait()
        workflow.add_job_hook(self._import_during_last_job)
        if not workflow.is_local or workflow.uses_conda or has_shell_commands():
            stop_launcher()
        elif launcher := start_launcher():
            workflow.fork_jobs(launcher)

    def _import_during_last_job(self, job: JobInfo) -> None:
        if job.rule == "publish" and not self._import_thread:
            self._import_thread = threading.Thread(target=_import_outcome_modules)
            self._import_thread.start()

    def _stop_display(self) -> None:
        if self._display:
            self._display.stop()

    @exit_on_user_error()
    def finish_run(self) -> None:
        """Print each suite's outcome, and exit with an error if one of them counts as failed."""
        self._stop_display()
        if self._import_thread:
            self._import_thread.join()
        if is_locked(self.study.results):
            invalidation.end_run(self.study.results)
        self._overwrite_guard.end_run()
        jobs = self.workflow.list_jobs()
        failures = []
        *test_suites, publication = self.study.suites
        for suite in (*reversed(test_suites), publication):  # The main results come last.
            try:
                for line in suite.describe_outcome(jobs, self._outputs):
                    print(line)
            except UserError as error:
                failures.append(str(error))
        raise_problems(failures)
        if not jobs.output_paths:
            print("Nothing is missing.")

    def handle_failure(self) -> None:
        """Merge the file record after a failed job."""
        self._stop_display()
        self._overwrite_guard.end_run()


def _import_outcome_modules() -> None:
    for name in _OUTCOME_MODULES:
        import_module(name)
