"""Find everything that a run lacks, before any of its jobs starts."""

import shlex
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ttsgauge import bundled
from ttsgauge.core.errors import UserError
from ttsgauge.io.config_problems import Problem
from ttsgauge.suite import DeviceCheck, JobSet
from ttsgauge.workers.environment import Environment
from ttsgauge.workers.gpu import UnusableGpuError, may_have_gpu
from ttsgauge.workflow.study import DEFAULT_CONFIG, Study

# Maps an environment file to the interpreter that `--sdm conda` builds from it.
type CondaPythonFinder = Callable[[Path], Path]

_MAIN_ENVIRONMENT = Environment(name="main")
_ENGINE_ADVICE = (
    "Supply what is listed, or set `enabled: false` on a system to leave it out. "
    f"Each engine's set-up is under {bundled.DOCS}, in models/ and services/."
)
_SETUP_MENTION = "`ttsgauge setup`"


def find_missing_files(study: Study, uses_conda: bool) -> list[Problem]:
    """Find what is missing, without reading a corpus or using the network."""
    return [problem for suite in study.suites for problem in suite.find_missing_files(uses_conda)]


def describe_missing_files(study: Study, uses_conda: bool) -> str:
    """Describe what a dry run finds missing, or return an empty string."""
    problems = find_missing_files(study, uses_conda)
    return _format_problems(study, problems) if problems else ""


def check_requirements(
    study: Study, jobs: JobSet, find_conda_python: CondaPythonFinder | None, is_local: bool
) -> None:
    """Raise UserError with every problem that would make one of the pending `jobs` fail.

    `find_conda_python` is None without `--sdm conda`. Unless `is_local`, the jobs run on other
    machines, and each checks its own GPU.
    """
    uses_conda = find_conda_python is not None
    problems = [
        problem for suite in study.suites for problem in suite.find_problems(jobs, uses_conda)
    ]
    for slug in jobs.select_values("model", study.weight_sources, "fetch_weights"):
        problems += [([], text) for text in study.weight_sources[slug].find_download_problems()]
    if is_local:
        checks = (check for suite in study.suites for check in suite.list_device_checks(jobs))
        problems += find_gpu_problems(checks, find_conda_python)
    if problems:
        raise UserError(_format_problems(study, problems))


def find_gpu_problems(
    checks: Iterable[DeviceCheck], find_conda_python: CondaPythonFinder | None
) -> Iterator[Problem]:
    """Find the models whose environment cannot compute on this machine's GPU."""
    for check in checks:
        request = check.request
        if not (request and request.gpu and may_have_gpu()):
            continue
        environment = check.environment or _MAIN_ENVIRONMENT
        uses_default_python = not environment.python and request.python == Path(sys.executable)
        if find_conda_python and uses_default_python:
            python = find_conda_python(environment.pinned_file)
            if not python.exists():
                continue  # The environment is not built yet, and its job checks it.
            request = replace(request, python=python)
        try:
            request.check_device()
        except UnusableGpuError as error:
            yield check.config_keys, str(error)


def format_problem_sections(study: Study, problems: list[Problem]) -> list[str]:
    """Return a list of messages for each location in the config that has `problems`."""
    messages_by_location = defaultdict(list)
    for keys, message in problems:
        messages_by_location[study.format_location(keys) if keys else "Downloads"].append(message)
    return [
        "\n  - ".join([f"{location}:", *dict.fromkeys(messages)])
        for location, messages in messages_by_location.items()
    ]


def _format_problems(study: Study, problems: list[Problem]) -> str:
    sections = format_problem_sections(study, problems)
    if study.file and any(_SETUP_MENTION in message for _, message in problems):
        command = ["ttsgauge", "setup"]
        if study.file.path.absolute() != DEFAULT_CONFIG.absolute():
            command += ["--configfile", str(study.file.path)]
        sections.append(
            f"Run `{shlex.join(command)}`. It shows the size first, then clones, downloads and "
            "builds all but the manual downloads."
        )
    if study.intensity.systems or study.latency:
        sections.append(_ENGINE_ADVICE)
    return "\n\n".join(["The study cannot run yet.", *sections])
