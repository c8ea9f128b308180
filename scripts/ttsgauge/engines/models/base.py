"""The base of engines that run a published model in a worker, from local files."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import ClassVar

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import Audio
from ttsgauge.core.credentials import find_unset_variables
from ttsgauge.engines import model_variables
from ttsgauge.engines.base import Engine, Request
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.settings import WorkerSettings
from ttsgauge.io.config_types import PathName
from ttsgauge.workers.client import Message, Worker
from ttsgauge.workers.environment import Environment

CHECKOUT = "checkout"


class ModelSettings(WorkerSettings):
    """A subclass adds a field for each further key of its engine's `assets`.

    Those fields are optional, so that the preflight can report how to obtain each missing asset.
    """

    checkout: PathName | None = None
    weights: PathName | None = None


class ModelEngine[SettingsT: ModelSettings](Engine[SettingsT]):
    environment_name: ClassVar[str]  # the stem of its pinned conda file in envs/
    modules: ClassVar[tuple[str, ...]]  # the top-level modules that its environment must have
    assets: ClassVar[dict[str, Asset]]  # by the name of their field in `settings_model`
    import_paths: ClassVar[tuple[str, ...]] = (".",)  # relative to the checkout

    supports_concurrency = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Clip keys hash the assets' content and not their paths, so moving a model keeps its clips.
        cls.runtime_settings = (*Engine.runtime_settings, "python", *getattr(cls, "assets", ()))

    def __init__(self, settings: SettingsT, weights: Weights | None) -> None:
        paths = {key: str(path) for key, path in self._get_asset_paths(settings).items()}
        self.settings = settings
        self._worker = Worker(
            self.adapter,
            self.build_adapter_settings(settings.replace_fields(**paths)),
            self.get_environment(settings),
            Path(paths.get(CHECKOUT, ".")),
            settings.load_timeout,
            model_variables.get_process_variables(settings),
        )

    @classmethod
    def build_adapter_settings(cls, settings: SettingsT) -> Message:
        """Return the argument of the adapter's `load`. The paths in `settings` are absolute."""
        return settings.to_dict()

    def build_adapter_request(self, request: Request) -> Message:
        """Return the argument of the adapter's request handler, which must include `seed`."""
        return asdict(request)

    def stream_audio(self, request: Request) -> Iterator[Audio]:
        return self._worker.stream_audio(self.build_adapter_request(request), self.settings.timeout)

    def close(self) -> None:
        self._worker.close()

    @classmethod
    def get_required_assets(cls, settings: SettingsT) -> dict[str, Asset]:
        """Return those of `assets` that the model needs with `settings`."""
        return cls.assets

    @classmethod
    def find_missing_requirements(cls, settings: SettingsT) -> Iterator[str]:
        for key, asset in cls.get_required_assets(settings).items():
            if problem := asset.find_problem(key, getattr(settings, key)):
                yield problem
        yield from find_unset_variables(settings.to_dict())

    @classmethod
    def get_environment(cls, settings: SettingsT) -> Environment:
        checkout = cls._get_asset_paths(settings).get(CHECKOUT)
        paths = tuple(str(checkout / path) for path in cls.import_paths) if checkout else ()
        paths += model_variables.get_import_paths(settings, checkout or Path.cwd())
        return Environment(settings.python, cls.environment_name, cls.modules, paths)

    @classmethod
    def find_python(cls, settings: SettingsT) -> Path:
        return Environment(settings.python, cls.environment_name).find_interpreter()

    @classmethod
    def list_input_files(cls, settings: SettingsT) -> list[Path]:
        return [
            file
            for key, path in cls._get_asset_paths(settings).items()
            for file in cls.assets[key].list_input_files(path)
        ]

    @classmethod
    def get_named_paths(cls, settings: SettingsT) -> list[str]:
        working_directory = cls._get_asset_paths(settings).get(CHECKOUT, Path.cwd())
        paths = model_variables.get_variable_paths(settings)
        return [str(working_directory / model_variables.expand_home(path)) for path in paths]

    @classmethod
    def _get_asset_paths(cls, settings: SettingsT) -> dict[str, Path]:
        """Return the absolute path of each required asset that `settings` sets."""
        return {
            key: Path(path).expanduser().absolute()
            for key in cls.get_required_assets(settings)
            if (path := getattr(settings, key)) is not None
        }
