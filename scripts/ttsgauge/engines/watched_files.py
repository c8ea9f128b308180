"""Find the user's files that determine a system's audio."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ttsgauge.cache.source_hash import find_imported_sources
from ttsgauge.core.hashing import list_files_recursively
from ttsgauge.engines.base import Engine
from ttsgauge.engines.checkpoints import WEIGHT_SUFFIXES, select_other_checkpoints
from ttsgauge.engines.external.base import REQUEST_PLACEHOLDER, UserCodeSettings
from ttsgauge.engines.model_outputs import ModelOutputs
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings, SweepPoint

LOG_SUFFIXES = {".log", ".out", ".err", ".lock", ".pid"}
UNWATCHED_REMEDY = "If the model does not read that file, list it under `unwatched`."


@dataclass(frozen=True)
class WatchScope:
    """The paths at or under which a model may read and write files."""

    named_paths: Sequence[str]  # strings that may be paths, relative to `working_directory`
    working_directory: Path = field(default_factory=Path.cwd)
    listed_paths: Sequence[Path] = ()  # the `files` setting
    unwatched_patterns: Sequence[str] = ()  # the `unwatched` setting
    sweep_point: SweepPoint | None = None

    @classmethod
    def from_settings(cls, settings: EngineSettings) -> Self:
        named_paths = get_engine_class(settings.engine).get_named_paths(settings)
        if not isinstance(settings, UserCodeSettings):
            return cls(named_paths, sweep_point=settings.get_sweep_point())
        return cls(
            named_paths=named_paths,
            working_directory=settings.working_directory,
            listed_paths=[Path(path).expanduser().absolute() for path in settings.files],
            unwatched_patterns=settings.unwatched or (),
            sweep_point=settings.get_sweep_point(),
        )

    def find_input_files(self) -> list[Path]:
        """Return the files in scope that no model wrote, and the code that they import."""
        outputs = ModelOutputs.read_record()
        return self.add_imported_files(
            {file for file in self.find_files() if file in self.listed_paths or file not in outputs}
        )

    def find_files(self) -> set[Path]:
        """Return the files at or under the listed and named paths, except unwatched ones."""
        named_paths = self.resolve_paths(self.expand_placeholders(self.named_paths))
        files: set[Path] = set()
        for path in (*self.listed_paths, *named_paths):
            path_files = set(list_files(path))
            if self.sweep_point:
                path_files -= select_other_checkpoints(path_files, path, self.sweep_point)
            files |= path_files
        for pattern in self.unwatched_patterns:
            matches = glob.glob(os.path.expanduser(pattern), recursive=True)  # noqa: PTH111, PTH207
            excluded_files = {
                file.resolve() for match in matches for file in list_files_recursively(Path(match))
            }
            files = {file for file in files if file.resolve() not in excluded_files}
        return files

    def expand_placeholders(self, path_strings: Sequence[str]) -> list[str]:
        """Return `path_strings` and the glob matches of templates such as refs/{emotion}.wav."""
        expanded_paths = list(path_strings)
        for path_string in filter(REQUEST_PLACEHOLDER.search, path_strings):
            if Path(REQUEST_PLACEHOLDER.sub("", path_string)).parent.name:
                pattern = REQUEST_PLACEHOLDER.sub("*", path_string)
                expanded_paths += glob.glob(pattern, root_dir=self.working_directory)  # noqa: PTH207
        return expanded_paths

    def resolve_paths(self, path_strings: Iterable[str]) -> Iterator[Path]:
        """Yield those of `path_strings` that exist, relative to `working_directory`."""
        for path_string in filter(None, path_strings):
            with suppress(OSError, ValueError, RuntimeError):  # Most strings are not paths.
                path = self.working_directory / Path(path_string).expanduser()
                if path.exists():
                    yield path

    def add_imported_files(self, files: set[Path]) -> list[Path]:
        """Return `files` and the local modules that the Python files among them import, sorted."""
        imported_files = {
            imported_file
            for script in files
            if script.suffix == ".py"
            for imported_file in find_imported_sources(
                script, [script.parent, self.working_directory]
            )
        }
        return sorted(files | imported_files)


def find_watched_files(engine_class: type[Engine], settings: EngineSettings) -> list[Path]:
    """Return the files whose content is hashed into the keys of a system's clips."""
    declared_inputs = engine_class.list_input_files(settings)
    return [*declared_inputs, *WatchScope.from_settings(settings).find_input_files()]


def find_unwatchable_directories(
    engine_class: type[Engine], settings: EngineSettings
) -> Iterator[str]:
    """Yield a message for each named directory that contains the study, unless `files` is set."""
    if not isinstance(settings, UserCodeSettings) or settings.files:
        return
    if any(engine_class.find_missing_requirements(settings)):
        return
    scope = WatchScope.from_settings(settings)
    for path in scope.resolve_paths(scope.named_paths):
        if _contains_study(path) and path != Path(path.anchor):
            yield (
                f"its settings name {path.resolve()}, which contains the working directory and "
                "so cannot be watched for changes. List under `files` the model's input files in "
                "that directory, or at least its script."
            )


def list_files(path: Path) -> list[Path]:
    """Return the regular files at or under `path`, except the study's and any results."""
    if _contains_study(path):
        return []
    files = [file for file in list_files_recursively(path) if file.is_file()]
    marker_files = (file for file in files if file.name == "study.txt")
    results_directories = [file.parent for file in marker_files if file.with_name("logs").is_dir()]
    return [file for file in files if not any(map(file.is_relative_to, results_directories))]


def is_weights_or_code(file: Path) -> bool:
    return file.suffix == ".py" or file.suffix.lower() in WEIGHT_SUFFIXES


def _contains_study(path: Path) -> bool:
    return Path.cwd().is_relative_to(path.resolve())
