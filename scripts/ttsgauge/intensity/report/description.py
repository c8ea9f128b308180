"""The facts about a study that its reports state and its result tables do not hold.

The Snakefile imports this module, and passes a description to the jobs with `asdict`.
"""

from dataclasses import dataclass, field

from ttsgauge.intensity.unmeasured import UnmeasuredSystem


@dataclass(frozen=True)
class SweepDescription:
    """The point of its entry's sweep that a system is."""

    setting: str
    label: str  # as in "step 1000"
    axis: str  # what `position` measures, as in "step"
    position: float | None = None


@dataclass(frozen=True)
class SystemDescription:
    group: str = ""
    control: str = ""  # the user's description of the control interface
    knob_name: str = "knob"
    caveat: str = ""
    engine: str = ""  # empty if the clips already existed
    share_seeds: bool = False
    entry: str = ""  # the key under `systems`, if it expands into several systems
    entry_language: str = ""  # this system's, if the entry has several
    sweep: SweepDescription | None = None
    is_highlighted: bool = False
    reference: str = ""  # the key of its paper, if it replaces a row of `cannot_run`


@dataclass(frozen=True)
class StudyDescription:
    name: str
    judges: list[str]
    primary_judge: str
    systems: dict[str, SystemDescription] = field(default_factory=dict)
    unmeasured: list[UnmeasuredSystem] = field(default_factory=list)
    # The title of the gate's recognizer, by language code. It is empty if the gate was off.
    recognizers: dict[str, str] = field(default_factory=dict)
    max_cer: float = 0.0
    seed: int = 0
    has_custom_sentences: bool = False
    corpus_title: str = ""  # empty without a corpus
    # The title of the model of `mos` and of `speaker_similarity`. It is empty without `quality`.
    quality_models: dict[str, str] = field(default_factory=dict)
    fine_tuned_judges: list[str] = field(default_factory=list)

    def get_system(self, name: str) -> SystemDescription:
        """Return the description of the system `name`, or the defaults if it has none."""
        return self.systems.get(name, SystemDescription())


@dataclass(frozen=True)
class SoftwareVersions:
    """The `versions` object of provenance.json, whose keys are these field names."""

    ttsgauge: str
    ttsgauge_source_sha256: str
    python: str
    platform: str
    packages: dict[str, str]  # by lowercase distribution name
