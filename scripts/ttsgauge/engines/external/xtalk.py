"""Any TTS class of the user's installed X-Talk, set up by one of its config files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import Audio
from ttsgauge.core.credentials import find_unset_variables, register_masked_values
from ttsgauge.engines import model_variables
from ttsgauge.engines.base import Engine, Knob, Request, check_no_knob
from ttsgauge.engines.external.base import iter_strings
from ttsgauge.engines.settings import WorkerSettings
from ttsgauge.engines.watched_files import WatchScope
from ttsgauge.io.config_types import PathName, Timeout
from ttsgauge.workers.client import Worker
from ttsgauge.workers.environment import Environment


class XtalkSettings(WorkerSettings):
    config: PathName  # The class's params stay in this file, since they may hold a credential.
    timeout: Timeout = 120


class XtalkEngine(Engine[XtalkSettings]):
    settings_model = XtalkSettings
    summary = "any TTS class of your installed X-Talk"
    output_version = 1
    adapter = "xtalk_tts"
    supports_concurrency = False
    runtime_settings = (*Engine.runtime_settings, "config", "python")

    def __init__(self, settings: XtalkSettings, weights: Weights | None) -> None:
        self._timeout = settings.timeout
        self._worker = Worker(
            self.adapter,
            _read_tts_config(settings),
            _get_environment(settings),
            Path.cwd(),
            settings.load_timeout,
            model_variables.get_process_variables(settings),
        )

    def stream_audio(self, request: Request) -> Iterator[Audio]:
        return self._worker.stream_audio(
            {"text": request.text, "seed": request.seed}, self._timeout
        )

    def close(self) -> None:
        self._worker.close()

    @classmethod
    def check_settings(
        cls, settings: XtalkSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_no_knob(knobs)

    @classmethod
    def get_rate_remedy(cls) -> str:
        return "Give the TTS class a sample_rate of {rate} in its params."

    @classmethod
    def find_missing_requirements(cls, settings: XtalkSettings) -> Iterator[str]:
        if not Path(settings.config).expanduser().is_file():
            yield f"there is no file {settings.config}. Check the path."
        yield from find_unset_variables(settings.to_dict())
        yield from _find_missing_modules(_get_environment(settings))

    @classmethod
    def list_input_files(cls, settings: XtalkSettings) -> list[Path]:
        return [Path(settings.config).expanduser()]

    @classmethod
    def get_named_paths(cls, settings: XtalkSettings) -> list[str]:
        return [
            *iter_strings(_read_tts_config(settings)),
            *model_variables.get_variable_paths(settings),
        ]

    @classmethod
    def get_versions(cls, settings: XtalkSettings) -> dict[str, str | None]:
        return _get_environment(settings).get_versions(("xtalk",))


def find_config_input_files(config: object) -> list[Path]:
    """Return the input files that the strings in `config`, an X-Talk config, name."""
    return WatchScope(list(iter_strings(config))).find_input_files()


def create_xtalk_environment(python: str | None, *modules: str) -> Environment:
    """Describe the interpreter `python`, which must have X-Talk and `modules`."""
    return Environment(python, modules=("xtalk", *modules), paths=(str(Path.cwd()),))


def find_missing_xtalk_modules(python: str | None, *modules: str) -> Iterator[str]:
    """Yield a message if the interpreter `python` lacks X-Talk or any of `modules`."""
    return _find_missing_modules(create_xtalk_environment(python, *modules))


def _get_environment(settings: XtalkSettings) -> Environment:
    environment = create_xtalk_environment(settings.python)
    import_paths = model_variables.get_import_paths(settings, Path.cwd())
    return replace(environment, paths=environment.paths + import_paths)


def _find_missing_modules(environment: Environment) -> Iterator[str]:
    remedy = "Name the Python that has X-Talk installed, with --python or under python."
    try:
        missing_modules = environment.probe_contents().missing_modules
    except ValueError as error:
        yield f"{error} {remedy}"
        return
    if missing_modules:
        python = environment.python or "this Python"
        yield f"{python} lacks {' and '.join(missing_modules)}. {remedy}"


def _read_tts_config(settings: XtalkSettings) -> dict[str, Any]:
    """Read the `tts` section of the config file, and register its credentials for masking."""
    from ttsgauge.io.config_file import ConfigFile  # It loads the YAML parser.

    values = ConfigFile(Path(settings.config).expanduser(), as_json=True).values
    register_masked_values(values)
    return {"tts": values.get("tts", values)}
