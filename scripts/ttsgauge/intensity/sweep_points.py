"""The `sweep` key of a system entry: its points, and the entry's values at each of them."""

import copy
import glob
import os
import re
import shlex
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from ttsgauge.core.credentials import mask_literal_credentials, mask_settings
from ttsgauge.core.labels import get_natural_sort_key
from ttsgauge.engines.base import Engine
from ttsgauge.engines.checkpoints import (
    EPOCH,
    STEP,
    TrainingStep,
    build_series_pattern,
    read_training_steps,
)
from ttsgauge.engines.settings import SweepPoint
from ttsgauge.io.config_model import ConfigModel, normalize_choice
from ttsgauge.io.config_types import Hint, Name, PathName
from ttsgauge.io.key_paths import set_nested_value

PLACEHOLDER = "{sweep}"
MAX_POINTS = 100  # Each has jobs of its own, and is compared with every other.
_UNSWEPT_KEYS = ("language", "by_language", "enabled", "sweep", "expanded_from")
# Even if the entry has a `workdir`, these are relative to the study's directory.
_STUDY_RELATIVE_KEYS = ("workdir", "files", "references")
_STEP_SETTING = re.compile(r"(?i)(?:(?:restore|global|ckpt|checkpoint|train)_?)?(step|epoch|iter)")
_SAFE_ARGUMENT = re.compile(r"[\w@%+=:,./~ -]*")


class SweepValue(NamedTuple):
    value: Any
    point: SweepPoint


class SweepConfig(ConfigModel):
    setting: Name | None = None  # a dotted key path; without it, PLACEHOLDER takes the value
    values: (
        Annotated[
            Annotated[list[Any], Field(min_length=1)]
            | Annotated[dict[Any, Any], Field(min_length=1)],
            Hint("Write a list, or each value under its step or name, as in {1000: a.pt}."),
        ]
        | None
    ) = None
    glob: PathName | None = None

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if (self.values is None) == (self.glob is None):
            raise ValueError("a sweep needs either `values` or `glob`. Give one of them.")
        if self._get_top_level_key() in _UNSWEPT_KEYS:
            raise ValueError(
                f"'{self.setting}' cannot be swept. For both languages, write language: [en, zh]."
            )
        return self

    def _get_top_level_key(self) -> str:
        return (self.setting or "").partition(".")[0].lower()

    def get_first_value(self) -> Any:
        """Return a value with which the entry can be validated, without a search for files."""
        values = self.values.values() if isinstance(self.values, dict) else self.values
        return next(iter(values)) if values else "checkpoint"

    def list_values(self, workdir: str = ".") -> list[SweepValue]:
        """List the sweep's values in order, or raise ValueError. `workdir` is the entry's."""
        directory = Path("." if self._get_top_level_key() in _STUDY_RELATIVE_KEYS else workdir)
        directory = directory.expanduser()
        if self.glob:
            values: list[Any] = _find_matches(self.glob, directory)
        else:
            values = list(
                self.values.values() if isinstance(self.values, dict) else self.values or ()
            )
        if len(values) > MAX_POINTS:
            raise ValueError(
                f"the sweep has {len(values)} points, over the limit of {MAX_POINTS}. Select fewer."
            )
        if any(value in values[:index] for index, value in enumerate(values)):
            raise ValueError("a value is listed twice, and would count as two points. Remove one.")
        are_paths = bool(self.glob) or all(map(_is_path, values))
        points = self._describe_points(values, are_paths)
        if are_paths:
            paths = [str(directory / os.path.expanduser(value)) for value in values]  # noqa: PTH111
            series = list(dict.fromkeys(map(build_series_pattern, paths)))
            if self.glob:
                series = [os.path.join(glob.escape(str(directory)), os.path.expanduser(self.glob))]  # noqa: PTH111, PTH118
            points = [
                point.replace_fields(checkpoint=path, series=series)
                for point, path in zip(points, paths, strict=True)
            ]
        sweep_values = list(map(SweepValue, values, points, strict=True))
        if self.glob:
            sweep_values.sort(key=lambda item: (item.point.position is None, item.point.position))
        return sweep_values

    def _describe_points(self, values: list[Any], are_paths: bool) -> list[SweepPoint]:
        setting = self.setting or PLACEHOLDER
        *_, key = ["value", *(key for key in (self.setting or "").split(".") if _is_word(key))]
        steps: Sequence[TrainingStep | None] = [None] * len(values)
        if isinstance(self.values, list):
            _check_publishable(key, values)
        if isinstance(self.values, dict):
            labels = list(map(str, self.values))
            steps = [
                TrainingStep(STEP, int(label)) if label.isdecimal() else None for label in labels
            ]
        elif are_paths:
            labels, steps = _shorten_paths(values), read_training_steps(values)
        else:
            prefix = f"{key}=" if self.setting else ""
            labels = [prefix + (_format_value(value) or '""') for value in values]
            if (match := _STEP_SETTING.fullmatch(key)) and all(type(v) is int for v in values):
                unit = EPOCH if match[1].lower() == EPOCH else STEP
                steps = [TrainingStep(unit, value) for value in values]
            elif all(type(value) in (int, float) for value in values):
                return [
                    SweepPoint(setting=setting, label=label, axis=key, position=value)
                    for label, value in zip(labels, values, strict=True)
                ]
        return [
            SweepPoint(
                setting=setting,
                label=f"{step.unit} {step.number}",
                axis=step.unit,
                position=step.number,
            )
            if step
            else SweepPoint(setting=setting, label=label, axis=key)
            for label, step in zip(labels, steps, strict=True)
        ]

    def apply_value(self, entry: dict[str, Any], value: Any) -> dict[str, Any]:
        """Return `entry` with `value` at `setting` and at each PLACEHOLDER, or raise ValueError."""
        if not self.setting and PLACEHOLDER not in str(entry):
            raise ValueError(
                "every point would have the same settings. Name the swept `setting`, as in "
                f"options.checkpoint, or write {PLACEHOLDER} where the value belongs."
            )
        swept_keys = {key for key, item in entry.items() if PLACEHOLDER in str(item)}
        swept_keys |= {self._get_top_level_key()} - {""}
        if swept_keys <= set(Engine.runtime_settings):
            raise ValueError(
                f"{', '.join(sorted(swept_keys))} is not part of a clip's key, so every point "
                "would get the same clips. Write a separate entry for each value."
            )
        entry = {
            key: _fill_command(item, value)
            if normalize_choice(key, ["command"]) == "command"
            else _fill_placeholder(item, value)
            for key, item in entry.items()
        }
        if self.setting:
            key, dot, remainder = self.setting.partition(".")
            key_path = normalize_choice(key, entry) + dot + remainder
            set_nested_value(entry, key_path, copy.deepcopy(value))
        return entry


def _is_word(key: str) -> bool:
    return bool(key) and not key.isdecimal()


def _find_matches(pattern: str, directory: Path) -> list[str]:
    matches = glob.glob(os.path.expanduser(pattern), root_dir=directory, recursive=True)  # noqa: PTH111, PTH207
    if not matches:
        raise ValueError(
            f"nothing in {directory.absolute()} matches {pattern}. Correct the pattern, or set "
            "`enabled: false` until there is a checkpoint."
        )
    return sorted({match.rstrip("/") for match in matches}, key=get_natural_sort_key)


def _is_path(value: Any) -> bool:
    """Return whether `value` has the form of a path. A hub's model name has it too."""
    if not isinstance(value, str) or re.search(r"://|env:|[{\n]", value):
        return False
    return bool(re.search(r"/|\.[A-Za-z]\w*$", value))


def _shorten_paths(paths: list[str]) -> list[str]:
    """Return the shortest part of each path that identifies it."""
    path_parts = [Path(path).parts or (path,) for path in paths]
    for index in range(1, min(map(len, path_parts)) + 1):
        labels = [parts[-index] for parts in path_parts]
        if len(set(labels)) == len(labels):
            return labels
    # The common directory may have a user's name.
    columns = zip(*(parts[:-1] for parts in path_parts), strict=False)
    common_length = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
    return [str(Path(*parts[common_length:])) for parts in path_parts]


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return "/".join(map(_format_value, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _check_publishable(key: str, values: list[Any]) -> None:
    """Raise ValueError unless each of `values` can be part of a system's name."""
    for value in values:
        settings = {key: value}
        is_secret = settings != mask_settings(mask_literal_credentials(settings))
        if is_secret or isinstance(value, dict) or re.search(r"://.*[?@]", str(value)):
            raise ValueError(
                f"the values of {key} cannot serve as names in the results. Name each point, as in "
                "values: {first: ..., second: ...}."
            )


def _fill_placeholder(item: Any, value: Any) -> Any:
    """Return a copy of `item`. A string that is only PLACEHOLDER takes the type of `value`."""
    if isinstance(item, dict):
        return {key: _fill_placeholder(child, value) for key, child in item.items()}
    if isinstance(item, list):
        return [_fill_placeholder(child, value) for child in item]
    if item == PLACEHOLDER:
        return copy.deepcopy(value)
    return item.replace(PLACEHOLDER, _format_value(value)) if isinstance(item, str) else item


def _fill_command(command: Any, value: Any) -> Any:
    """Fill in `value` as part of one argument, and never as shell syntax."""
    if PLACEHOLDER not in str(command):
        return copy.deepcopy(command)
    text = _format_value(value)
    if not _SAFE_ARGUMENT.fullmatch(text):
        raise ValueError(
            f"{text!r} has a character that a shell could run as code. Rename it, or pass "
            f"{PLACEHOLDER} in a variable under `env`."
        )
    if isinstance(command, str) and " " in text:
        command = shlex.split(command)
    return _fill_placeholder(command, text)
