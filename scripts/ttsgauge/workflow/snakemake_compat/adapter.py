"""Read and extend Snakemake's workflow: its config, settings, rules, jobs and hooks."""

import logging
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ttsgauge.core.errors import UserError
from ttsgauge.core.logging import redact_record
from ttsgauge.suite import JobInfo, JobSet, RuleOutputs
from ttsgauge.workflow.forking.launcher import JobLauncher
from ttsgauge.workflow.named_files import list_files, list_named_paths
from ttsgauge.workflow.snakemake_compat.console import (
    LOGGER_PLUGIN,
    RecordContext,
    is_compact_console,
    is_quiet_console,
    snakemake_logger,
)
from ttsgauge.workflow.snakemake_compat.script_execution import (
    describe_step_job,
    replace_script_execution,
)

type Hook = Callable[[], None]

# Without any one of these, Snakemake would take outdated results for current ones.
_REQUIRED_TRIGGERS = ("mtime", "params", "input")
_PATHVAR_NAMES = ("results_dir", "latency_dir", "dialogue_dir")  # of rules/common.smk
_INTERMEDIATE_FLAG = "ttsgauge_intermediate"
# The global of our Snakefile that tells a study's rules from a parent's and another study's.
_RESULTS_GLOBAL = "TTSGAUGE_RESULTS"

# Each `use rule` reads our Snakefile again, and the first reading installs the hooks.
_installed_hooks: set[tuple[object, ...]] = set()


def intermediate(pattern: str) -> str:
    """Mark an output that other rules read, so that it is rebuilt when it is missing."""
    from snakemake.io import flag

    flagged: str = flag(pattern, _INTERMEDIATE_FLAG)
    return flagged


def update_config(config: dict[str, Any], overrides: dict[str, Any]) -> None:
    """Merge `overrides` into `config` recursively, as Snakemake's --config does."""
    from snakemake.utils import update_config

    update_config(config, overrides)


class WorkflowAdapter:
    """The workflow that holds our rules: our own, or one that has them as a module.

    Create it while the Snakefile is being read, before its first rule.
    """

    def __init__(self, workflow: Any) -> None:
        from snakemake.settings.types import DeploymentMethod

        snakemake_logger.addFilter(
            redact_record
        )  # It logs the tracebacks of code in the Snakefile.
        self._workflow = workflow
        self._modifier = workflow.modifier
        self._results = Path()
        self.is_module: bool = not workflow.modifier.is_main_snakefile()
        self.is_main_process: bool = workflow.is_main_process
        self.is_dry_run: bool = workflow.output_settings.dryrun
        self.has_default_target = workflow.default_target is not None
        self.config_files = [Path(file) for file in workflow.overwrite_configfiles or ()]
        self.uses_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method

    @property
    def is_local(self) -> bool:
        """Whether jobs run on this machine. It is known only once the DAG is being built."""
        return bool(self._workflow.local_exec)

    @property
    def local_core_count(self) -> int | None:
        """The cores that all jobs share, or None unless they run here. See `is_local`."""
        is_local = self.is_main_process and self._workflow.execution_settings and self.is_local
        core_count: int | None = self._workflow.resource_settings.cores
        return core_count if is_local else None

    @property
    def has_logger_plugin(self) -> bool:
        """Whether our logger plugin shortens this workflow's errors."""
        settings = self._workflow.output_settings
        is_enabled = LOGGER_PLUGIN in settings.log_handler_settings
        return is_enabled and not (self.is_module or settings.verbose)

    @property
    def has_progress_display(self) -> bool:
        return self.has_logger_plugin and is_compact_console(self._workflow.output_settings)

    @property
    def is_quiet(self) -> bool:
        return is_quiet_console(self._workflow.output_settings)

    @property
    def uses_color(self) -> bool:
        return not self._workflow.output_settings.nocolor

    def count_pending_jobs(self) -> int:
        return len(self._workflow.dag)

    def add_progress_hook(self, send_event: Callable[..., None]) -> None:
        """Call `send_event(kind, **values)` when a job starts or ends, and with the step counts."""

        def forward_record(record: logging.LogRecord) -> bool:
            values = vars(record)
            match str(values.get("event")):
                case "job_info":
                    title = " ".join([values["rule_name"], *values["wildcards"].values()])
                    log = str(Path(next(iter(values["log"]), "")))
                    send_event("started", job=values["jobid"], title=title, log=log)
                case "job_finished" | "job_error":
                    send_event("ended", job=values.get("job_id", values.get("jobid")))
                case "progress":
                    send_event("steps", completed=values["done"], total=values["total"])
            return True

        snakemake_logger.addFilter(forward_record)

    def bind_results(self, results: Path) -> None:
        """Associate the rules that follow with the study whose results directory is `results`."""
        # Jobs keep undeclared files beside their outputs, which a prefix would not move.
        example = str(results / "file")
        prefixed = self._modifier.path_modifier.replace_prefix(example)
        if prefixed != example:
            raise UserError(
                "The module cannot take a prefix. Remove that, and put "
                f"`results: {Path(prefixed).parent}` in the module's config."
            )
        self._results = results
        for name in _PATHVAR_NAMES:  # A parent's would take precedence over ours.
            self._modifier.pathvars.items.pop(name, None)
        self._modifier.globals[_RESULTS_GLOBAL] = str(results)
        if results == Path():
            self._strip_current_directory()
        if self.has_logger_plugin:
            snakemake_logger.addFilter(self._add_record_context)

    def _strip_current_directory(self) -> None:
        """Expand `<results_dir>/file` to `file`, which Snakemake would not match with `./file`."""
        pathvars = self._modifier.pathvars
        apply_pathvars = pathvars.apply

        def apply_without_prefix(pattern: str) -> str:
            path: str = apply_pathvars(pattern)
            return path if path == pattern else path.removeprefix("./")

        pathvars.apply = apply_without_prefix

    def _add_record_context(self, record: logging.LogRecord) -> bool:
        """Attach the exception being handled, which Snakemake passes to plugins only as text."""
        from snakemake.exceptions import MissingRuleException

        exit_status = missing_target = None
        if hasattr(record, "exception"):
            for error in _iter_causes(sys.exception()):
                if isinstance(error, subprocess.CalledProcessError):
                    exit_status = error.returncode
                elif isinstance(error, MissingRuleException):
                    text = str(error).removeprefix("No rule to produce ")
                    missing_target = text.rpartition(" (if you use")[0]
        is_local = bool(self._workflow.execution_settings) and self.is_local
        context = RecordContext(self._results, is_local, exit_status, missing_target)
        record.ttsgauge_context = context
        return True

    def log_warning(self, message: str) -> None:
        snakemake_logger.warning(message)

    def set_default_resource(self, name: str, capacity: int) -> None:
        if name not in self._workflow.global_resources:
            self._workflow.register_resource(name, capacity)

    def check_options(self) -> None:
        """Raise UserError for options that disable our guards. Call it while the DAG is built."""
        execution_settings = self._workflow.execution_settings
        if not execution_settings:
            return  # No job will run.
        triggers = {trigger.name.lower() for trigger in self._workflow.dag_settings.rerun_triggers}
        if not (triggers.issuperset(_REQUIRED_TRIGGERS) and execution_settings.keep_metadata):
            raise UserError(
                "Outdated results would pass for current ones. Run without --drop-metadata, and "
                f"with at least --rerun-triggers {' '.join(_REQUIRED_TRIGGERS)}."
            )
        if execution_settings.no_hooks:
            raise UserError(
                "The hooks lock the results and protect your files. Run without --no-hooks."
            )

    def find_conda_python(self, environment_file: Path) -> Path:
        """Return the interpreter that --sdm conda has built, or will build, from that file."""
        from snakemake.deployment.conda import Env

        return Path(Env(self._workflow, env_file=str(environment_file)).address, "bin", "python")

    def expand_rule_outputs(self, wildcard_values: Mapping[str, Sequence[str]]) -> RuleOutputs:
        """Return the named outputs of the rules read so far, for all of `wildcard_values`.

        They include the rules that a parent does not import.
        """
        from snakemake.io import expand, is_flagged

        paths: dict[tuple[str, str], list[Path]] = {}
        intermediates = []
        for rule_name, proxy in self._modifier.rule_proxies._rules.items():
            values = {name: wildcard_values[name] for name in proxy.rule.wildcard_names}
            for output_name, patterns in proxy.rule.output.items():
                paths[rule_name, output_name] = []
                for pattern in list_files(patterns):
                    expanded = list(map(Path, expand(_strip_constraints(pattern), **values)))
                    paths[rule_name, output_name] += expanded
                    if is_flagged(pattern, _INTERMEDIATE_FLAG):
                        intermediates += expanded
        return RuleOutputs(paths, intermediates)

    def force_files(self, paths: Iterable[Path]) -> None:
        """Rebuild `paths`, as --forcerun would. Call it while the DAG is being built."""
        self._workflow.dag.forcefiles.update(map(str, paths))

    def list_jobs(self) -> JobSet:
        return self._select_jobs(self._workflow.dag.jobs)

    def list_pending_jobs(self) -> JobSet:
        return self._select_jobs(self._workflow.dag.needrun_jobs())

    def _select_jobs(self, jobs: Iterable[Any]) -> JobSet:
        return JobSet([_describe_job(job) for job in jobs if self._is_study_rule(job.rule)])

    def _is_study_rule(self, rule: Any) -> bool:
        return bool(rule.module_globals.get(_RESULTS_GLOBAL) == str(self._results))

    def add_module_hooks(
        self, study_name: str, on_start: Hook, on_success: Hook, on_error: Hook
    ) -> None:
        """Prepend our hooks to the parent's, once it has set them. Snakemake ignores a module's."""
        workflow = self._workflow
        if self.is_module and _is_first_call(id(workflow), self._results, study_name):
            workflow._onstart = _prepend_hook(on_start, workflow._onstart)
            workflow._onsuccess = _prepend_hook(on_success, workflow._onsuccess)
            workflow._onerror = _prepend_hook(on_error, workflow._onerror)

    def add_job_hook(self, hook: Callable[[JobInfo], None]) -> None:
        """Call `hook` with each job of the study, before Snakemake removes its outputs and log.

        Call this from `onstart`, when the scheduler exists. It sees cluster jobs too.
        """
        scheduler = self._workflow.scheduler
        run_jobs = scheduler.run

        def run_after_hook(jobs: Iterable[Any], **options: Any) -> None:
            members = (member for job in jobs for member in (job if job.is_group() else [job]))
            for job in self._select_jobs(members).jobs:
                hook(job)
            run_jobs(jobs, **options)

        scheduler.run = run_after_hook

    def fork_jobs(self, launcher: JobLauncher) -> None:
        """Start the jobs of our step scripts through `launcher`. Call this from `onstart`."""
        rules = list(self._workflow.rules)
        jobs = sorted(self._workflow.dag.needrun_jobs(), key=lambda job: rules.index(job.rule))
        launcher.preload_jobs(
            describe_step_job(job.rule.script, job.params, job.threads)
            for job in jobs
            if job.is_script and self._is_study_rule(job.rule)
        )
        if _is_first_call(id(launcher)):
            replace_script_execution(launcher)

    def skip_final_wait(self) -> None:
        """Let the process exit without waiting up to 1 s for the timer of the job rate limit."""
        scheduler = self._workflow.scheduler

        def schedule_reevaluation(delay_seconds: float) -> None:
            timer = threading.Timer(delay_seconds, scheduler._open_jobs.release)
            timer.daemon = True
            timer.start()

        scheduler._schedule_reevalutation = schedule_reevaluation

    def add_deletion_hook(self, hook: Callable[[JobSet], None]) -> None:
        """Call `hook` with the study's jobs, before --delete-all-output deletes their outputs."""
        dag = self._workflow.dag
        if not _is_first_call(id(dag), self._results):
            return
        clean = dag.clean

        async def clean_after_hook(only_temp: bool = False, dryrun: bool = False) -> None:
            if not (only_temp or dryrun):
                hook(self.list_jobs())
            await clean(only_temp=only_temp, dryrun=dryrun)

        dag.clean = clean_after_hook


def _is_first_call(*key: object) -> bool:
    is_first = key not in _installed_hooks
    _installed_hooks.add(key)
    return is_first


def _prepend_hook(hook: Hook, parent_hook: Callable[[Any], None]) -> Callable[[Any], None]:
    def run_hooks(log: Any) -> None:
        hook()
        parent_hook(log)

    return run_hooks


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _get_rule_name(rule: Any) -> str:
    """Return the name in our own files, which `use rule ... as` does not change."""
    return str(rule.run_func.__code__.co_name).removeprefix("__rule_")


def _strip_constraints(pattern: str) -> str:
    """Return `pattern` without the constraints that Snakemake has put into its wildcards."""
    from snakemake.io import strip_wildcard_constraints

    return str(strip_wildcard_constraints(str(pattern)))


def _describe_job(job: Any) -> JobInfo:
    workflow = job.dag.workflow
    # `dag.forcefiles` also has the files that we force.
    forced_paths = set(map(Path, workflow.dag_settings.forcerun))
    return JobInfo(
        rule=_get_rule_name(job.rule),
        wildcards=dict(job.wildcards.items()),
        inputs=list_named_paths(job.input),
        outputs=list_named_paths(job.output),
        logs=[Path(file) for file in (*job.log, job.benchmark) if file],
        is_shell=job.is_shell,
        is_forced=job.rule in job.dag.forcerules
        or any(Path(file) in forced_paths for file in job.output),
        read_previous_params=lambda: workflow.persistence.params(job.output[0]) or [],
    )
