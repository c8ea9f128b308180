"""The sections of the config that belong to the intensity test."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator, create_model, model_validator

from ttsgauge.common_config import (
    CommonConfig,
    check_system_names,
    parse_tested_emotions,
    resolve_common_config,
)
from ttsgauge.core.credentials import register_config_secrets, reject_literal_credentials
from ttsgauge.corpora import CORPORA
from ttsgauge.engines.references import list_reference_emotions
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings, NumericProtocolTiers, SystemSettings
from ttsgauge.engines.validation import (
    check_engine_settings,
    mask_disabled_settings,
    parse_system_settings,
    resolve_references,
)
from ttsgauge.intensity.expansion import EntryKeys, distribute_languages, expand_entries
from ttsgauge.intensity.listening.config import ListeningConfig
from ttsgauge.intensity.unmeasured import find_published_name, load_published_systems
from ttsgauge.intensity.verdict import DEFAULT_JUDGE, PROTOCOL_JUDGE
from ttsgauge.io.config_model import ConfigModel, normalize_keys
from ttsgauge.io.config_problems import Problem, build_user_error, collect_problem
from ttsgauge.io.config_types import Choices, Language, Name, PathName, PathText, Unique
from ttsgauge.judges.base import JudgeSettings
from ttsgauge.judges.registry import JUDGES, get_judge_class
from ttsgauge.quality.config import QualityConfig

SentenceSource = PathText | list[str]
JudgeName = Annotated[str, Choices(JUDGES.keys)]


class ManifestSystemSettings(SystemSettings):
    """A system whose clips already exist."""

    manifest: PathName
    listed_as: Name | None = None  # its name in the manifest, if that differs
    protocol_tiers: NumericProtocolTiers | None = None  # which levels are weak, medium and strong


class CorpusConfig(ConfigModel):
    type: Annotated[str, Choices(CORPORA.keys)]
    path: PathName
    speakers: dict[Language, Name] = Field(default={})

    def get_speaker(self, language: str) -> str | None:
        """Return the speaker whose test sentences are synthesized, and whose voice is cloned."""
        speakers = dict(CORPORA[self.type].default_speakers)
        speakers.update(self.speakers.items())
        return speakers.get(language)


class ValidationConfig(ConfigModel):
    path: PathName | None = None  # CREMA-D's directory, or a table of graded clips


type AnySystemSettings = EngineSettings | ManifestSystemSettings


def _parse_system(values: Any) -> AnySystemSettings:
    keys = normalize_keys(values, ["manifest", "engine"]) if isinstance(values, dict) else {}
    if isinstance(values, ManifestSystemSettings) or ("manifest" in keys and "engine" not in keys):
        return ManifestSystemSettings.model_validate(values)
    return parse_system_settings(
        values,
        other_keys=ManifestSystemSettings.model_fields,
        suggested_keys=EntryKeys.model_fields,
    )


def _expand_systems(entries: Any) -> Any:
    return expand_entries(entries, _parse_system) if isinstance(entries, dict) else entries


def _add_judge_sections(base_class: type[CommonConfig]) -> type[CommonConfig]:
    """Return a subclass of `base_class` with a field for the settings of each registered judge."""
    fields: dict[str, Any] = {}
    for name in JUDGES:
        settings_model = get_judge_class(name).settings_model
        fields[name] = (settings_model, Field(default_factory=settings_model))
    return create_model("_JudgeSections", __base__=base_class, __module__=__name__, **fields)


if TYPE_CHECKING:  # mypy cannot subclass the result of a call.
    _JudgeSections = CommonConfig
else:
    _JudgeSections = _add_judge_sections(CommonConfig)


def _choose_primary_judge(fields: dict[str, Any]) -> str:
    preferred_judges = (DEFAULT_JUDGE, PROTOCOL_JUDGE, *fields["judges"])
    return str(next(judge for judge in preferred_judges if judge in fields["judges"]))


class IntensityConfig(_JudgeSections):
    """The top-level keys of an intensity test. docs/configuration.md describes each."""

    default_key_order = (
        *("results", "language", "emotions", "seed", "share_seeds", "trial", "cannot_run"),
        *("gate", "judges", "systems"),
    )

    sentences: SentenceSource | dict[Language, SentenceSource] | None = None
    share_seeds: bool = False
    shard_size: int | None = Field(default=None, ge=1)
    cannot_run: Annotated[list[Annotated[str, Choices(load_published_systems)]], Unique] = Field(
        default=[]
    )
    corpus: CorpusConfig | None = None
    scales: PathName | None = None
    judges: Annotated[list[JudgeName], Field(min_length=1), Unique] = Field(
        default=["ra", "graded", "loudness"]
    )
    systems: Annotated[
        dict[str, Annotated[AnySystemSettings, PlainValidator(_parse_system)]],
        BeforeValidator(_expand_systems),
    ] = Field(default={})
    quality: bool | QualityConfig | None = None
    validation: ValidationConfig = Field(default_factory=ValidationConfig)
    listening: ListeningConfig = Field(default_factory=ListeningConfig)
    primary_judge: JudgeName = Field(default_factory=_choose_primary_judge)

    @model_validator(mode="before")
    @classmethod
    def _distribute_languages(cls, values: Any) -> Any:
        return (
            distribute_languages(cls.normalize_keys(values)) if isinstance(values, dict) else values
        )

    def get_sentence_source(self, language: Language) -> SentenceSource | None:
        """Return the configured sentences for `language`, or None for the default ones."""
        return self.sentences.get(language) if isinstance(self.sentences, dict) else self.sentences

    def get_judge_settings(self, name: str) -> JudgeSettings:
        """Return the top-level section of the judge `name`."""
        settings: JudgeSettings = getattr(self, name)
        return settings

    def list_fine_tuned_judges(self) -> list[str]:
        return [judge for judge in self.judges if self.get_judge_settings(judge).is_fine_tuned]

    def get_quality(self) -> QualityConfig | None:
        """Return the settings of the quality measures, or None if they are off."""
        quality = QualityConfig() if self.quality is True else self.quality
        return quality if quality and quality.enabled else None

    def get_corpus_speaker(self, language: str) -> str | None:
        return self.corpus.get_speaker(language) if self.corpus else None


def load_intensity_config(values: Mapping[str, Any]) -> IntensityConfig:
    """Validate and resolve `values`, or raise UserError with every problem."""
    register_config_secrets(dict(values))  # A message about an invalid value quotes it.
    problems: list[Problem] = []
    config = resolve_intensity_config(IntensityConfig.from_dict(values), problems)
    if problems:
        raise build_user_error(problems)
    return config


def resolve_intensity_config[T: IntensityConfig](config: T, problems: list[Problem]) -> T:
    """Return `config` with the values that systems inherit, and append to `problems`.

    This detects valid but mutually incompatible values. The preflight checks for missing files.
    """
    systems = {
        name: _inherit_defaults(name, system, config) for name, system in config.systems.items()
    }
    config = resolve_common_config(config, problems)
    with collect_problem(problems, "primary_judge"):
        if config.primary_judge not in config.judges:
            raise ValueError(
                f"'{config.primary_judge}' is not among the judges. Add it to `judges`."
            )
    with collect_problem(problems, "scales"):
        if config.scales:
            _check_scales(Path(config.scales).expanduser(), Path(config.results).expanduser())
    with collect_problem(problems, "systems"):
        entry_names = [system.get_entry_name(name) for name, system in systems.items()]
        check_system_names([*entry_names, *systems])
    with collect_problem(problems, "systems"):
        if systems and not any(system.enabled for system in systems.values()):
            raise ValueError("every system is disabled. Remove `enabled: false` from one.")
    with collect_problem(problems, "quality", "speaker_model"):
        if quality := config.get_quality():
            quality.get_weight_source()
    for name in config.judges:
        with collect_problem(problems, name):
            get_judge_class(name).get_weight_source(config.get_judge_settings(name))
    for name, system in systems.items():
        if not system.enabled:
            systems[name] = mask_disabled_settings(system)
        elif isinstance(system, EngineSettings):
            with collect_problem(problems, "systems", system.get_entry_name(name)):
                systems[name] = _resolve_engine_system(system, config)
    if config.listening.systems:
        listened_systems = _expand_entry_names(config.listening.systems, systems)
        config = config.replace_fields(
            listening=config.listening.replace_fields(systems=listened_systems)
        )
    return config.replace_fields(systems=systems)


def _expand_entry_names(names: list[str], systems: dict[str, AnySystemSettings]) -> list[str]:
    """Replace each of `names` that names an entry by the names of the entry's systems."""
    expanded_names = []
    for name in names:
        members = [key for key, system in systems.items() if system.get_entry_name(key) == name]
        expanded_names += members or [name]
    return list(dict.fromkeys(expanded_names))


def _inherit_defaults(
    name: str, system: AnySystemSettings, config: IntensityConfig
) -> AnySystemSettings:
    """Fill in the keys of `system` that default to the study's, or to a published system's."""
    listed_as = system.listed_as if isinstance(system, ManifestSystemSettings) else None
    published_name = find_published_name(system.get_entry_name(name), listed_as, config.cannot_run)
    if published_name and not system.group and "group" not in system.model_fields_set:
        # Validated as a key that the user wrote, which result files list before the defaults.
        values = {
            key: value for key, value in system.to_dict().items() if key in system.model_fields_set
        }
        values["group"] = load_published_systems()[published_name]["group"]
        system = system.from_dict(values)
    keys = ["language"]
    if isinstance(system, EngineSettings):
        keys += ["emotions", "share_seeds"]
    return system.replace_fields(
        **{key: getattr(config, key) for key in keys if getattr(system, key) is None}
    )


def _check_scales(scales_directory: Path, results_directory: Path) -> None:
    if not scales_directory.is_dir():
        raise ValueError(
            f"{scales_directory} is not a directory. "
            "Specify the scales directory of an earlier run."
        )
    if (results_directory / "scales").resolve().is_relative_to(scales_directory.resolve()):
        raise ValueError(
            f"this run would overwrite the scales in {scales_directory}. "
            "Copy them outside the results directory first."
        )


def _resolve_engine_system(system: EngineSettings, config: IntensityConfig) -> EngineSettings:
    system = system.replace_fields(emotions=parse_tested_emotions(system.get_emotions()))
    check_engine_settings(system)
    reject_literal_credentials(system.to_dict())
    requirements = get_engine_class(system.engine).get_reference_requirements(system)
    has_source = system.references is not None or config.get_corpus_speaker(system.get_language())
    if requirements and not has_source:
        emotions = list_reference_emotions(requirements, system.get_emotions())
        raise ValueError(
            f"the engine '{system.engine}' requires reference audio. Set corpus and "
            f"corpus.speakers.{system.language}, or list a clip for {', '.join(emotions)} "
            "under references."
        )
    return resolve_references(system)
