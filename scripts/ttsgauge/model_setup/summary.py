"""Describe a set-up's plan, and what it leaves to the user."""

from collections.abc import Sequence

from ttsgauge.core.errors import format_user_error
from ttsgauge.core.progress import format_count
from ttsgauge.model_setup.environments import EnvironmentTask, has_compiler
from ttsgauge.model_setup.hub_cache import HubCacheTask
from ttsgauge.model_setup.runner import FileSystemUsage
from ttsgauge.model_setup.task import ManualStepError, Task, format_size
from ttsgauge.workflow import preflight
from ttsgauge.workflow.study import Study

ENVIRONMENT_ALLOWANCE_BYTES = 6 * 10**9


def describe_plan(tasks: Sequence[Task], file_systems: Sequence[FileSystemUsage]) -> str:
    """List each of `tasks` with its size, then the total and the free space."""
    rows = [("Size", "Target", "Source")]
    for task in tasks:
        target = "(Hugging Face cache)" if isinstance(task, HubCacheTask) else task.target
        licenses = f" ({', '.join(dict.fromkeys(task.licenses))})" if task.licenses else ""
        rows.append((format_size(task.size), target, task.source + licenses))
    target_width = max(len(target) for _, target, _ in rows)
    lines = [f"{size:>8}  {target:{target_width}}  {source}" for size, target, source in rows]
    total = f"Total: {format_size(sum(task.size or 0 for task in tasks))}"
    if unknown_count := sum(task.size is None for task in tasks):
        total += f", and {format_count(unknown_count, 'item')} of unknown size"
    lines += ["", f"{total}."]
    for usage in file_systems:
        lines += _describe_file_system(usage)
    if any(isinstance(task, EnvironmentTask) for task in tasks) and not has_compiler():
        lines.append("Warning: no C++ compiler is on PATH, and some environments need one.")
    return "\n".join(lines)


def _describe_file_system(usage: FileSystemUsage) -> list[str]:
    lines = [f"Free at {usage.directory}: {format_size(usage.free_bytes)}."]
    if environment_count := sum(isinstance(task, EnvironmentTask) for task in usage.tasks):
        allowance = environment_count * ENVIRONMENT_ALLOWANCE_BYTES
        lines.append(
            f"Allow about {format_size(allowance)} more there for "
            f"{format_count(environment_count, 'environment')}."
        )
        if usage.free_bytes is not None and usage.required_bytes + allowance > usage.free_bytes:
            lines.append("Warning: the environments may not fit.")
    return lines


def list_failed_tasks(tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if task.error and not _is_manual(task)]


def describe_remaining_work(study: Study, tasks: Sequence[Task], builds_environments: bool) -> str:
    """List the failed `tasks`, and all that the preflight finds and that no task resolves."""
    sections = []
    if failed_tasks := list_failed_tasks(tasks):
        sections += ["Not set up:", *map(_describe_error, failed_tasks)]
    task_problems = {problem for task in tasks for problem in task.problems}
    problems = [
        (keys, message)
        for keys, message in preflight.find_missing_files(study, not builds_environments)
        if message not in task_problems
    ]
    manual_sections = preflight.format_problem_sections(study, problems)
    manual_sections += map(_describe_error, filter(_is_manual, tasks))
    if manual_sections:
        sections += ["Left for you:", *manual_sections]
    return "\n\n".join(sections)


def _is_manual(task: Task) -> bool:
    return isinstance(task.error, ManualStepError)


def _describe_error(task: Task) -> str:
    assert task.error
    return f"{task.target}, from {task.source}:\n  - {format_user_error(task.error)}"
