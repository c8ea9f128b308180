"""The config keys that every system has, and those that every engine's settings model inherits."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from ttsgauge.core.labels import MAX_LEVELS, TIERS
from ttsgauge.io.config_model import ConfigModel
from ttsgauge.io.config_types import Hint, Language, Name, Number, PathName, PathText, Timeout

Tiers = Annotated[
    Annotated[list[Number | str], Field(min_length=1, max_length=MAX_LEVELS)]
    | Annotated[dict[Literal["weak", "medium", "strong"], Number | str], Field(min_length=1)]
    | Literal["prompts"],
    Hint(
        f"Write up to {MAX_LEVELS} values in brackets, as in [0.5, 0.75, 1.0], or the word prompts."
    ),
]


def check_protocol_tiers[T: Sequence[float | str]](levels: T) -> T:
    """Return `levels`. Raise ValueError unless they can be the tiers from weak to strong."""
    if not 2 <= len(set(levels)) == len(levels) <= len(TIERS):
        raise ValueError(f"expected two or three distinct levels, but got {list(levels)}.")
    numbers = [level for level in levels if not isinstance(level, str)]
    if numbers not in (sorted(numbers), sorted(numbers, reverse=True)):
        raise ValueError(
            f"the medium tier is not between weak and strong in {numbers}. Put them in order."
        )
    return levels


NumericProtocolTiers = Annotated[list[Number], AfterValidator(check_protocol_tiers)]
_ProtocolTiers = Annotated[list[Number | str], AfterValidator(check_protocol_tiers)]
_VariableName = Annotated[
    str,
    Field(pattern="^[A-Za-z_][A-Za-z0-9_]*$"),
    Hint("Name a variable with letters, digits and underscores."),
]


class ReferenceEntry(ConfigModel):
    """A reference recording and its transcript."""

    file: PathName
    text: str | None = None


class SweepPoint(ConfigModel):
    """One value of a sweep. The value itself is in the system's settings, which may be private."""

    setting: str
    label: Name  # as in "step 1000"
    axis: str  # what `position` measures: "step", "epoch" or the setting's last key
    position: Number | None = None
    checkpoint: str | None = None  # the value, if it has the form of a path
    series: list[str] = Field(default=[])  # glob patterns for every checkpoint of the sweep


class SystemOrigin(ConfigModel):
    """Which of the systems of a config entry this is."""

    entry: Name
    language: Language | None = None  # only if the entry has several
    point: SweepPoint | None = None

    def format_system_name(self) -> str:
        """Return the entry's name with its qualifiers, as in `ours (step 10, zh)`."""
        label = self.point.label if self.point else None
        qualifiers = ", ".join(filter(None, [label, self.language]))
        return f"{self.entry} ({qualifiers})" if qualifiers else self.entry


class SystemSettings(ConfigModel):
    """The keys of any system, whether its clips come from an engine or from a manifest."""

    enabled: bool = True
    group: str = ""
    control: str = ""
    highlight: bool = False
    # A system inherits the study's. A latency vendor without one uses all that it supports.
    language: Language | None = None
    # Whether the corpus's neutral anchors hold for its voice. If unset, the study infers it.
    imitates_corpus_speaker: bool | None = None
    # Set when an entry with a sweep or several languages is expanded. Users do not write it.
    expanded_from: SystemOrigin | None = None

    def get_entry_name(self, system_name: str) -> str:
        """Return the key under `systems` of the entry that defines this system."""
        return self.expanded_from.entry if self.expanded_from else system_name

    def get_sweep_point(self) -> SweepPoint | None:
        return self.expanded_from.point if self.expanded_from else None

    def get_language(self) -> Language:
        """Return `language`. Raise LookupError if it was neither set nor inherited."""
        if self.language is None:
            raise LookupError(
                "`language` is unset. Set it with settings.replace_fields(language=...)."
            )
        return self.language


class EngineSettings(SystemSettings):
    """The keys of any system or latency vendor that has an engine.

    A subclass adds its engine's fields. Their names and values, defaults included, are hashed into
    each clip's key unless `Engine.runtime_settings` lists them. To keep existing clips, a field
    that is added later must therefore default to None. A subclass may also redeclare a field of
    this class, such as `tiers`, to change its default.
    """

    optional: bool | None = None  # Only latency vendors have this key.
    engine: str
    emotions: Annotated[list[Name], Field(min_length=1)] | None = None  # inherited from the study
    tiers: Tiers | None = None
    extra_knobs: list[Number] = Field(default=[], max_length=MAX_LEVELS)
    protocol_tiers: _ProtocolTiers | None = None  # which levels are weak, medium and strong
    prompt: str | None = None
    requests_per_minute: Annotated[Number, Field(ge=0.1)] | None = None
    split_sentences: bool = False
    max_restarts: int = Field(default=20, ge=0)
    references: dict[str, PathText | ReferenceEntry] | None = None  # by emotion
    share_seeds: bool | None = None  # inherited from the study
    neutral_clips: bool | None = None  # If unset, `Engine.speaks_neutrally` decides.

    @classmethod
    def list_engine_keys(cls) -> list[str]:
        """Return the names of the fields that this model adds to EngineSettings."""
        return [name for name in cls.model_fields if name not in EngineSettings.model_fields]

    def get_emotions(self) -> list[str]:
        """Return `emotions`. Raise LookupError if they were neither set nor inherited."""
        if self.emotions is None:
            raise LookupError(
                "`emotions` is unset. Set it with settings.replace_fields(emotions=...)."
            )
        return self.emotions


class ProcessSettings(EngineSettings):
    """The keys of an engine that runs its model in a child process."""

    env: dict[_VariableName, str | Number | bool] | None = None
    timeout: Timeout = 600  # for one clip
    gpu: bool = True


class WorkerSettings(ProcessSettings):
    """The keys of an engine that keeps its model loaded in a worker process."""

    default_key_order: ClassVar[tuple[str, ...]] = ("timeout", "load_timeout", "gpu")

    python: PathName | None = None
    load_timeout: Timeout = 1800
