"""The settings and checks that the engines for the user's own code share."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from ttsgauge.core.credentials import find_unset_variables
from ttsgauge.engines.base import Knob, Request
from ttsgauge.engines.knobs import list_knob_points
from ttsgauge.engines.settings import ProcessSettings
from ttsgauge.io.config_types import PathText

REQUEST_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_REQUEST_FIELDS = ("text", "emotion", "knob", "prompt", "seed", "language", "speaker")


class UserCodeSettings(ProcessSettings):
    knob: str = Field(default="knob", pattern=r"^[A-Za-z_]\w*$")  # the name in the user's code
    workdir: PathText = "."
    files: list[PathText] = Field(default=[])
    unwatched: list[PathText] | None = None

    @property
    def working_directory(self) -> Path:
        return Path(self.workdir).expanduser().absolute()


def get_request_values(request: Request, settings: UserCodeSettings) -> dict[str, object]:
    """Return the values available to the user's code. The knob is also under `settings.knob`."""
    values = {name: getattr(request, name) for name in _REQUEST_FIELDS}
    return values | {settings.knob: request.knob}


def set_neutral_knob(settings: UserCodeSettings, request: Request) -> Request:
    """Give the neutral `request` a knob of the tiers' type, which the user's code can parse."""
    _, knob = list_knob_points(settings)[0]
    if knob is None:
        return request
    return replace(request, knob="" if isinstance(knob, str) else 0)


def list_knob_names(settings: UserCodeSettings, knob: Knob) -> list[str]:
    """Return the names of the values that differ between tiers. The user's code must use one."""
    names = list(dict.fromkeys([settings.knob, "knob"]))
    return [*names, "prompt"] if isinstance(knob, str) else names


def check_user_code_settings(settings: UserCodeSettings) -> None:
    """Raise ValueError if `knob` is a reserved name or an entry of `files` contains the study."""
    reserved_names = {*_REQUEST_FIELDS, "output", "text_file"} - {"knob"}
    if settings.knob in reserved_names:
        raise ValueError(f"the knob name '{settings.knob}' is reserved. Rename the knob.")
    for file in settings.files:
        if Path.cwd().is_relative_to(Path(file).expanduser().resolve()):
            raise ValueError(
                f"{file}, listed under files, holds the study itself, so every run would "
                "invalidate the previous one. List only the model's files and directories."
            )


def find_missing_files[SettingsT: UserCodeSettings](
    settings: SettingsT, *checks: Callable[[SettingsT], object]
) -> Iterator[str]:
    """Yield a message for each unset variable and missing path, and each ValueError of `checks`."""
    yield from find_unset_variables(settings.to_dict())
    if not settings.working_directory.is_dir():
        yield f"the workdir {settings.workdir} is not a directory. Check the path."
    for file in settings.files:
        if not Path(file).expanduser().exists():
            yield f"{file}, listed under files, does not exist. Check the path."
    for check in checks:
        try:
            check(settings)
        except ValueError as error:
            yield str(error)


def iter_strings(value: object) -> Iterator[str]:
    """Yield the strings in nested JSON data, without the keys of objects."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_strings(item)
