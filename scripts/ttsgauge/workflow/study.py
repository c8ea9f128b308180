"""A validated study: its config, and the suites that the config enables."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from ttsgauge.cache.model_weights import WeightSource
from ttsgauge.core.credentials import get_public_config
from ttsgauge.core.errors import KeyPath, UserError
from ttsgauge.dialogue.suite import DialogueSuite
from ttsgauge.engines.external.base import iter_strings
from ttsgauge.intensity.judge_validation.suite import ValidationSuite
from ttsgauge.intensity.listening.suite import ListeningSuite
from ttsgauge.intensity.suite import IntensitySuite
from ttsgauge.io.config_file import ConfigFile
from ttsgauge.io.text import ENCODING, normalize_encoding
from ttsgauge.latency.suite import LatencySuite
from ttsgauge.publication.suite import PublicationSuite
from ttsgauge.suite import Suite
from ttsgauge.workers.environment import Environment
from ttsgauge.workflow.output_directory import check_owner
from ttsgauge.workflow.snakemake_compat.adapter import update_config
from ttsgauge.workflow.study_config import SUITES, format_config_location, load_study_config

DEFAULT_CONFIG = Path("config", "config.yaml")
# In a config that the command wrote: the path of the user's file, to which messages refer.
SOURCE_FILE_KEY = "_written_in"
OWNER_KEY = "_owner"  # likewise, `Study.owner`


class Study:
    """`values` is the config as the user wrote it, and `file` locates its keys in messages.

    `owner` is the content of the results directory's study marker, by default the study's name.
    """

    # The study that the command has validated already, by working directory.
    launched: ClassVar[dict[Path, Study]] = {}

    def __init__(
        self, values: dict[str, Any], file: ConfigFile | None = None, owner: str | None = None
    ) -> None:
        self.config = load_study_config(values, file)
        self.file = file
        self.name = self.config.study
        self.owner = owner or self.name
        self.results = Path(self.config.results).expanduser()
        if self.config.trial:
            self.results /= "trial"  # A trial must never replace a finished study's files.
        self.encoding = normalize_encoding(self.config.encoding) if self.config.encoding else None
        check_owner(self.results, self.owner)
        with ENCODING.set(self.encoding):
            self._create_suites()

    def _create_suites(self) -> None:
        config, results = self.config, self.results
        latency = None if config.trial else config.latency
        dialogue = None if config.trial else config.dialogue
        self.intensity = IntensitySuite(config, results, has_other_suites=bool(latency or dialogue))
        self.latency = LatencySuite(config, latency, results) if latency else None
        self.validation = ValidationSuite(config, results)
        self.listening = ListeningSuite(
            config.listening, config.language, self.intensity.has_table, results
        )
        self.dialogue = DialogueSuite(dialogue, results) if dialogue else None
        self.publication = PublicationSuite(results, self.intensity, self.latency, self.dialogue)

    @classmethod
    def from_snakemake(cls, values: dict[str, Any], config_files: Sequence[Path]) -> Study:
        """Create the study of a main workflow, from `--config` and `--configfile`.

        A config that is given replaces the default one, whereas Snakemake would merge the two.
        """
        for key in values.keys() & {"trial", "share_seeds"}:
            # Snakemake's --config parses True, but leaves true as a string.
            values[key] = {"true": True, "false": False}.get(str(values[key]), values[key])
        if SOURCE_FILE_KEY in values:
            source_file, owner = values.pop(SOURCE_FILE_KEY), values.pop(OWNER_KEY, None)
            launched = cls.launched.get(Path.cwd())
            if launched and launched.config.to_dict() == values:
                return launched
            with ENCODING.set(values.get("encoding")):
                return cls(values, ConfigFile(Path(source_file)) if source_file else None, owner)
        if config_files:
            return cls(values, ConfigFile(config_files[-1]))
        if "systems" in values or ("study" in values and values.keys() & SUITES):
            return cls(values)
        default_file = ConfigFile(DEFAULT_CONFIG)
        update_config(default_file.values, values)
        return cls(default_file.values, default_file)

    @classmethod
    def from_parent(cls, values: dict[str, Any]) -> Study:
        """Create the study of a module. The config files are the parent's, so none is read."""
        if not values:
            raise UserError('The module has no study. Give it one: `config: config["ttsgauge"]`.')
        try:
            return cls(values)
        except UserError as error:
            raise UserError(f"In the config of the ttsgauge module:\n{error}") from None

    def format_location(self, keys: KeyPath) -> str:
        return format_config_location(self.file, keys)

    @cached_property
    def public_config(self) -> dict[str, Any]:
        """The config as plain data, without what may hold a credential, for result files."""
        return get_public_config(self.config.to_dict())

    @property
    def suites(self) -> list[Suite]:
        suites = [self.intensity, self.validation, self.listening, self.latency, self.dialogue]
        return [*filter(None, suites), self.publication]

    @cached_property
    def weight_sources(self) -> dict[str, WeightSource]:
        """The weights that any suite needs, by the value of the `model` wildcard."""
        return {
            source.slug: source for suite in self.suites for source in suite.list_weight_sources()
        }

    @cached_property
    def environments(self) -> list[Environment]:
        """The separate Python environments of the study's models."""
        models = (model for suite in self.suites for model in suite.models)
        return [model.environment for model in models if model.environment]

    def list_input_files(self) -> Iterator[Path]:
        """List the files that the config names, directly or through a manifest or a corpus."""
        for text in iter_strings(self.config.to_dict()):
            # Most strings name no file, and Path.expanduser raises for one such as "~text".
            yield Path(os.path.expanduser(text))  # noqa: PTH111
        for suite in self.suites:
            yield from suite.list_input_files()
