"""A configured engine: its models, its requirements, and the fingerprint of its inputs."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ttsgauge.cache.source_hash import compute_code_digest, compute_source_digest
from ttsgauge.core.credentials import get_non_secret_environment
from ttsgauge.core.errors import KeyPath, UserError
from ttsgauge.core.hashing import compute_digest, compute_stat_digest
from ttsgauge.engines.references import get_configured_references, load_configured_references
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings, ProcessSettings
from ttsgauge.engines.watched_files import find_unwatchable_directories, find_watched_files
from ttsgauge.io.config_problems import Problem
from ttsgauge.workers.client import list_adapter_files

# These affect only the reports, so a change to them must not rerun a synthesis job.
PRESENTATION_KEYS = ("group", "control", "highlight", "imitates_corpus_speaker")


class System:
    """A system of the intensity test, a latency vendor or a dialogue voice.

    `key_path` locates its settings in the config, for error messages.
    """

    def __init__(self, name: str, settings: EngineSettings, key_path: KeyPath) -> None:
        self.name = name
        self.key_path = key_path
        self.settings = settings
        self.engine = get_engine_class(settings.engine)
        self.weights = self.engine.get_weight_source(settings)
        self.environment = self.engine.get_environment(settings)
        self.reference_requirements = self.engine.get_reference_requirements(settings)
        self.uses_gpu = isinstance(settings, ProcessSettings) and settings.gpu

    def get_job_settings(self) -> dict[str, Any]:
        """Return the settings as a rule's parameter, which `parse_engine_settings` reads back."""
        values = self.settings.to_dict()
        return {key: value for key, value in values.items() if key not in PRESENTATION_KEYS}

    @cached_property
    def fingerprint(self) -> str | None:
        """A digest of the code, packages and files that determine the audio."""
        if any(self.engine.find_missing_requirements(self.settings)):
            return None  # The preflight stops the run.
        adapter_files = list_adapter_files(self.engine.adapter) if self.engine.adapter else []
        reference_files = (file for file, _ in get_configured_references(self.settings).values())
        package_fingerprint: object
        if self.environment:
            package_fingerprint = self.environment.compute_fingerprint()
        else:
            package_fingerprint = self.engine.get_versions(self.settings)
        return compute_digest(
            compute_source_digest(self.engine.__module__),
            get_non_secret_environment(self.settings.to_dict()),
            list(map(compute_code_digest, adapter_files)),
            package_fingerprint,
            compute_stat_digest(
                [*find_watched_files(self.engine, self.settings), *reference_files]
            ),
        )

    def find_missing_files(self, uses_conda: bool) -> Iterator[Problem]:
        """Find missing files and packages. With `uses_conda`, Snakemake builds the environment."""
        messages = list(self.engine.find_missing_requirements(self.settings))
        if self.environment and not self.environment.is_built_by_conda(uses_conda):
            messages += self.environment.find_missing_requirements()
        messages += find_unwatchable_directories(self.engine, self.settings)
        for message in messages:
            yield self.key_path, message
        for file, _ in get_configured_references(self.settings).values():
            if not file.is_file():
                yield [*self.key_path, "references"], f"there is no file {file}. Check the path."

    def find_connection_problems(self) -> Iterator[Problem]:
        for message in self.engine.find_connection_problems(self.settings):
            yield self.key_path, message

    @property
    def has_reference_files(self) -> bool:
        """Whether every reference that the settings list exists."""
        return all(file.is_file() for file, _ in get_configured_references(self.settings).values())

    def find_problems(self, uses_conda: bool) -> Iterator[Problem]:
        """Yield the preflight problems of a system that takes no references from a corpus."""
        yield from self.find_missing_files(uses_conda)
        yield from self.find_connection_problems()
        if self.reference_requirements and self.has_reference_files:
            try:
                load_configured_references(self.settings, self.reference_requirements)
            except UserError as error:
                yield self.key_path, str(error)
