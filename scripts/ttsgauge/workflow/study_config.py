"""The model of a study's whole config, composed of the suites' sections."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

from ttsgauge.core.credentials import register_config_secrets
from ttsgauge.core.errors import KeyPath
from ttsgauge.dialogue.config import DialogueConfig, check_dialogue_config
from ttsgauge.intensity.config import IntensityConfig, resolve_intensity_config
from ttsgauge.io.config_file import ConfigFile
from ttsgauge.io.config_problems import Problem, build_user_error, collect_problem, format_key_path
from ttsgauge.io.config_types import Hint
from ttsgauge.latency.config import LatencyConfig, resolve_latency_config

SUITES = ("systems", "latency", "dialogue")
_DIALOGUE_HINT = Hint(
    "Give its keys, or write dialogue: {} for the bundled templates and reference agent."
)


class StudyConfig(IntensityConfig):
    """The config of a ttsgauge study. docs/configuration.md describes each key."""

    latency: LatencyConfig | None = None
    dialogue: Annotated[DialogueConfig, _DIALOGUE_HINT] | None = None


def load_study_config(values: Mapping[str, Any], file: ConfigFile | None = None) -> StudyConfig:
    """Validate `values` and fill in the defaults, or raise UserError with every problem.

    `file` is where `values` were read, for the line numbers in messages.
    """
    format_location = partial(format_config_location, file)
    # JSON turns keys, dates and paths into strings, as in Snakemake's copy of the config.
    values = json.loads(json.dumps(values, default=str))
    register_config_secrets(values)  # A message about an invalid value quotes it.
    config = StudyConfig.from_dict(values, format_location)
    if config.model_fields_set.isdisjoint(SUITES):
        message = "'systems' is missing. Add it, or 'latency' or 'dialogue'."
        raise build_user_error([((), message)], format_location)
    problems: list[Problem] = []
    config = resolve_intensity_config(config, problems)
    if config.latency:
        latency = resolve_latency_config(config.latency, config.emotions[0], problems)
        config = config.replace_fields(latency=latency)
    if config.dialogue:
        with collect_problem(problems, "dialogue"):
            check_dialogue_config(config.dialogue)
    if problems:
        raise build_user_error(problems, format_location)
    return config


def format_config_location(file: ConfigFile | None, keys: KeyPath) -> str:
    """Return the prefix of a message about `keys`, with its line if `file` has that key path."""
    if not file:
        return format_key_path(keys)
    if not file.is_vendors_file:
        return file.format_location(keys)
    # A vendors.json holds only `latency.vendors`.
    if list(keys[:2]) == ["latency", "vendors"]:
        return file.format_location(keys[2:])
    return format_key_path(keys)
