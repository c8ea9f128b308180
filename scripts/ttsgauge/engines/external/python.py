"""The user's own model, as a function that runs in the user's own Python environment."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import Audio
from ttsgauge.core.credentials import resolve_non_secret_placeholders, resolve_placeholders
from ttsgauge.engines import model_variables
from ttsgauge.engines.base import Engine, Knob, Request
from ttsgauge.engines.external.base import (
    UserCodeSettings,
    check_user_code_settings,
    find_missing_files,
    get_request_values,
    iter_strings,
    list_knob_names,
    set_neutral_knob,
)
from ttsgauge.engines.settings import WorkerSettings
from ttsgauge.io.config_types import PathText
from ttsgauge.workers.client import Worker
from ttsgauge.workers.environment import Environment


class PythonSettings(UserCodeSettings, WorkerSettings):
    default_key_order = ("options", "load_timeout", "knob", "workdir", "files", "timeout", "gpu")

    function: PathText  # file.py:name or package.module:name
    python: PathText | None = None
    options: dict[str, Any] = Field(default={})  # further keyword arguments of the function


class _FunctionLocation(NamedTuple):
    file: Path
    module: str | None  # if `function` names a module and not a file
    name: str


class PythonEngine(Engine[PythonSettings]):
    settings_model = PythonSettings
    summary = "your own model, as a function loaded once in your own environment"
    output_version = 1
    adapter = "user_function"
    supports_concurrency = False

    def __init__(self, settings: PythonSettings, weights: Weights | None) -> None:
        self._settings = settings
        function_location = _locate_function(settings)
        directory = settings.working_directory
        import_paths = (
            [directory] if function_location.module else [function_location.file.parent, directory]
        )
        with model_variables.mask_echoed_settings(settings):
            adapter_settings = {
                "file": str(function_location.file),
                "module": function_location.module,
                "function": function_location.name,
                "options": resolve_placeholders(settings.options),
            }
            self._worker = Worker(
                self.adapter,
                adapter_settings,
                Environment(settings.python, paths=tuple(map(str, import_paths))),
                directory,
                settings.load_timeout,
                model_variables.get_process_variables(settings),
            )

    def stream_audio(self, request: Request) -> Iterator[Audio]:
        values = get_request_values(request, self._settings)
        values["knob_names"] = list_knob_names(self._settings, request.knob)
        with model_variables.mask_echoed_settings(self._settings):
            yield from self._worker.stream_audio(values, self._settings.timeout)

    def close(self) -> None:
        self._worker.close()

    @classmethod
    def check_settings(
        cls, settings: PythonSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_user_code_settings(settings)
        _parse_function(settings)
        reserved_names = {*get_request_values(Request(""), settings), "output"} - {"speaker"}
        if conflicting_keys := reserved_names.intersection(settings.options):
            raise ValueError(
                f"'{min(conflicting_keys)}' is set for each clip. Remove it from options."
            )

    @classmethod
    def adapt_neutral_request(cls, settings: PythonSettings, request: Request) -> Request:
        return set_neutral_knob(settings, request)

    @classmethod
    def get_rate_remedy(cls) -> str:
        return "Correct the sample rate that `function` returns or writes, for instance to {rate}."

    @classmethod
    def find_missing_requirements(cls, settings: PythonSettings) -> Iterator[str]:
        return find_missing_files(settings, cls.find_python, _locate_function)

    @classmethod
    def get_named_paths(cls, settings: PythonSettings) -> list[str]:
        options = resolve_non_secret_placeholders(settings.options, settings.to_dict())
        paths = [str(_locate_function(settings).file), *iter_strings(options)]
        return paths + model_variables.get_variable_paths(settings)


def _parse_function(settings: PythonSettings) -> tuple[str, str]:
    """Split `settings.function` into its file or module, and the function's name."""
    file_or_module, _, function_name = settings.function.rpartition(":")
    if not file_or_module or not function_name.isidentifier():
        raise ValueError(
            f"write the function as file.py:name or package.module:name, not {settings.function!r}."
        )
    return file_or_module, function_name


def _locate_function(settings: PythonSettings) -> _FunctionLocation:
    """Find the file of `settings.function`. Raise ValueError if it is not under `workdir`."""
    file_or_module, function_name = _parse_function(settings)
    module = None if file_or_module.endswith(".py") else file_or_module
    stem = file_or_module.replace(".", "/")
    candidates = [f"{stem}.py", f"{stem}/__init__.py"] if module else [file_or_module]
    for candidate in candidates:
        file = settings.working_directory / Path(candidate).expanduser()
        if file.is_file():
            return _FunctionLocation(file, module, function_name)
    raise ValueError(
        f"there is no {candidates[0]} in {settings.working_directory}. Check the path, or set "
        "workdir to the directory that contains it."
    )
