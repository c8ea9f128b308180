"""The top-level config keys that every suite reads."""

from typing import Annotated

from pydantic import Field

from ttsgauge.asr.config import GateConfig
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.core.labels import LANGUAGE_NAMES, NEUTRAL, parse_emotion, validate_name
from ttsgauge.io.config_model import ConfigModel
from ttsgauge.io.config_problems import Problem, collect_problem
from ttsgauge.io.config_types import Hint, Language, Name, PathName
from ttsgauge.io.text import normalize_encoding

# The file in `results` that holds the value of `study`, or "score" for any run of that command.
STUDY_MARKER = "study.txt"


class CommonConfig(ConfigModel):
    study: Name
    results: PathName = "results"
    language: Language = "en"
    emotions: list[Name] = Field(default=["angry", "happy", "sad", "surprise"], min_length=1)
    encoding: Name | None = None
    seed: int = Field(default=0, ge=0)
    trial: bool = False
    gate: Annotated[GateConfig, Hint("Give its keys, as in gate: {enabled: false}.")] = Field(
        default_factory=GateConfig
    )


def resolve_common_config[T: CommonConfig](config: T, problems: list[Problem]) -> T:
    """Return `config` with canonical emotions, and append its unusable values to `problems`."""
    with collect_problem(problems, "study"):
        validate_name(config.study)
    with collect_problem(problems, "emotions"):
        config = config.replace_fields(emotions=parse_tested_emotions(config.emotions))
    with collect_problem(problems, "results"):
        if "{" in config.results or "}" in config.results:
            raise ValueError(
                "Snakemake cannot write to a path with braces. Choose another directory."
            )
    with collect_problem(problems, "encoding"):
        if config.encoding:
            normalize_encoding(config.encoding)
    if config.gate.enabled:
        for language in LANGUAGE_NAMES:
            with collect_problem(problems, "gate"):
                _ = RecognizerSpec.from_gate(config.gate, language).weights
    return config


def parse_tested_emotions(labels: list[str]) -> list[str]:
    """Return the distinct canonical emotions. Raise ValueError for neutral or a misspelling."""
    emotions = list(dict.fromkeys(map(parse_emotion, labels)))
    if NEUTRAL in emotions:
        raise ValueError("neutral has no intensity to test. Remove it from emotions.")
    return emotions


def check_system_names(names: list[str]) -> None:
    """Raise ValueError if a name is empty or invalid, or if two differ only in case."""
    spellings: dict[str, str] = {}
    for name in names:
        if not validate_name(name):
            raise ValueError("a system has no name. Give it one.")
        first_name = spellings.setdefault(name.casefold(), name)
        if first_name != name:
            raise ValueError(f"'{first_name}' and '{name}' could share a directory. Rename one.")
