"""Derive the tasks of a set-up from the requirements that the preflight checks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ttsgauge.core.errors import UserError, find_closest_match
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.base import ModelEngine
from ttsgauge.engines.models.sources import GitSource, ManualSource, Sources
from ttsgauge.engines.system import System
from ttsgauge.model_setup.checkouts import CheckoutTask
from ttsgauge.model_setup.environments import EnvironmentTask
from ttsgauge.model_setup.files import FilesTask
from ttsgauge.model_setup.hub_cache import HubCacheTask
from ttsgauge.model_setup.task import ManualStepError, Task
from ttsgauge.workflow.study import Study


@dataclass(frozen=True)
class _AssetUse:
    key: str  # a system's setting
    target: str  # its value
    asset: Asset
    is_swept: bool


def select_systems(values: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Return the config `values` with only the entries `names` of `systems` enabled."""
    systems = values.get("systems")
    if not isinstance(systems, dict) or not systems:
        raise UserError("The config has no systems. Run `ttsgauge setup` without names.")
    entries = {str(name): entry for name, entry in systems.items()}
    for name in names:
        if name not in entries:
            raise UserError(
                f"The config has no system '{name}'. Did you mean "
                f"'{find_closest_match(name, entries)}'? It has {', '.join(entries)}."
            )
    selected_entries = {
        name: entry | {"enabled": name in names} if isinstance(entry, dict) else entry
        for name, entry in entries.items()
    }
    other_values = {key: values[key] for key in values if key not in ("latency", "dialogue")}
    return other_values | {"systems": selected_entries}


def plan_tasks(study: Study, builds_environments: bool) -> list[Task]:
    """List a task for each missing requirement, without using the network.

    Checkouts come first, since a config may put weights inside one.
    """
    tasks = sorted(_plan_asset_tasks(study), key=lambda task: not isinstance(task, CheckoutTask))
    tasks += [
        HubCacheTask(weights)
        for weights in study.weight_sources.values()
        if not (weights.local or weights.is_available_offline())
    ]
    if builds_environments:
        tasks += _plan_environment_tasks(study)
    return tasks


def _plan_asset_tasks(study: Study) -> Iterator[Task]:
    uses_by_location: dict[tuple[Path, Sources], list[_AssetUse]] = defaultdict(list)
    for use in _list_asset_uses(study):
        uses_by_location[Path(use.target).expanduser().resolve(), use.asset.sources].append(use)
    for (_, sources), uses in uses_by_location.items():
        if isinstance(sources, ManualSource):
            continue
        target, assets = uses[0].target, list(dict.fromkeys(use.asset for use in uses))
        task: Task
        if isinstance(sources, GitSource):
            task, is_unfinished = CheckoutTask(target, sources, assets[0]), False
        else:
            task = FilesTask(target, sources, assets)
            is_unfinished = task.staging_directory.exists()
        problems = (use.asset.find_problem(use.key, use.target) for use in uses)
        task.problems.update(filter(None, problems))
        if all(use.is_swept for use in uses):
            # The published checkpoint would be reported as a step of the user's training.
            task.error = ManualStepError(
                f"it is a value of {uses[0].key} in a sweep, so it is not filled "
                "with the published files. Supply your own."
            )
        if task.problems or is_unfinished:
            yield task


def _list_asset_uses(study: Study) -> Iterator[_AssetUse]:
    """List the assets that have a path. The systems of one config entry share a `key_path`."""
    systems = [
        model for suite in study.suites for model in suite.models if isinstance(model, System)
    ]
    for system in systems:
        if not issubclass(system.engine, ModelEngine):
            continue
        point = system.settings.get_sweep_point()
        sweep_systems = [
            other
            for other in systems
            if other.key_path == system.key_path
            and other.settings.language == system.settings.language
        ]
        for key, asset in system.engine.get_required_assets(system.settings).items():
            if (target := getattr(system.settings, key)) is not None:
                # A sweep may set the key itself, or a placeholder in its value.
                is_swept = point is not None and (
                    point.setting.lower() == key
                    or any(
                        getattr(other.settings, key, target) != target for other in sweep_systems
                    )
                )
                yield _AssetUse(key, target, asset, is_swept)


def _plan_environment_tasks(study: Study) -> list[Task]:
    tasks: dict[str, Task] = {}
    for environment in study.environments:
        if not environment.name or environment.find_python():
            continue
        if problems := list(environment.find_missing_requirements()):
            if environment.name not in tasks:
                tasks[environment.name] = EnvironmentTask(environment)
            tasks[environment.name].problems.update(problems)
    return list(tasks.values())
