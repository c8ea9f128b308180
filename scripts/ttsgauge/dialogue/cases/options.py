"""Resolve the playback options: the defaults, then test_config.json, then the user's overrides."""

from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ttsgauge.core import credentials
from ttsgauge.core.errors import UserError
from ttsgauge.dialogue.cases.discovery import Case
from ttsgauge.dialogue.config import ConditionConfig, LlmJudgeConfig, RunOptionsConfig
from ttsgauge.engines.services.base import check_url
from ttsgauge.io.config_file import ConfigFile, strip_comment_keys

DEFAULT_REDEMPTION_MS = 500
OPTION_KEYS = tuple(RunOptionsConfig.model_fields)
_RUN_OPTION_KEYS = set(OPTION_KEYS) - set(ConditionConfig.model_fields)  # Conditions are per case.
_VOICE_AND_SERVER_KEYS = {"type", "tts", "asr", "llm_agent", "service_config"}


@dataclass(frozen=True)
class RunOptions:
    """The resolved options. The field names are hashed into each case run's resume key."""

    concurrency: int = 1
    with_vad: bool = False
    vad_redemption_ms: int | None = None  # None keeps a server's own value
    judge_llm: LlmJudgeConfig | None = None
    audio_only: bool = False  # whether to find replies in the audio, even if events delimit them
    reply_gap_ms: int | None = None  # the silence that ends a reply in audio-only mode

    @property
    def effective_redemption_ms(self) -> int:
        return self.vad_redemption_ms or DEFAULT_REDEMPTION_MS


def is_shared_config(keys: Collection[str]) -> bool:
    """Return whether a file with these top-level `keys` also configures a voice or a server.

    X-Talk reads a directory's only JSON file as the test config, whatever else it contains.
    """
    return not _VOICE_AND_SERVER_KEYS.isdisjoint(keys)


def read_test_config(path: Path | None) -> RunOptionsConfig:
    """Return an empty config if `path` is None. Raise UserError if the file is invalid."""
    if not path:
        return RunOptionsConfig()
    config_file = ConfigFile(path)
    config_values = RunOptionsConfig.normalize_keys(strip_comment_keys(config_file.values))
    if is_shared_config(config_values):
        # Keep near matches too, so that a misspelled option is reported.
        config_values = {
            key: value
            for key, value in config_values.items()
            if get_close_matches(key, OPTION_KEYS, n=1, cutoff=0.8)
        }
    if not config_values.get("judge_llm"):
        config_values.pop("judge_llm", None)
    credentials.register_masked_values(config_values)
    return RunOptionsConfig.from_dict(config_values, config_file.format_location)


def resolve_options(
    test_config: RunOptionsConfig, overrides: RunOptionsConfig, cases: list[Case]
) -> RunOptions:
    """Merge `overrides` into `test_config` key by key, including the keys of `judge_llm`.

    Raise UserError if one of `cases` has judge_asr and `judge_llm` is incomplete or invalid.
    """
    option_values, judge_values = dict[str, Any](), dict[str, str]()
    for config in (test_config, overrides):
        option_values |= {
            key: value for key, value in config.to_dict().items() if key in _RUN_OPTION_KEYS
        }
        judge_values |= option_values.pop("judge_llm", {})
    judge_values = {key: value.strip() for key, value in judge_values.items() if value.strip()}
    judge_config = LlmJudgeConfig.from_dict(judge_values)
    if judged_case := next((case for case in cases if case.criteria.judge_asr), None):
        _check_judge(judge_config, f"{judged_case.criteria_path} enables judge_asr")
    return RunOptions(**option_values, judge_llm=judge_config if judge_values else None)


def _check_judge(judge_config: LlmJudgeConfig, message_prefix: str) -> None:
    if not (judge_config.model and judge_config.base_url):
        missing_keys = [key for key in ("model", "base_url") if not getattr(judge_config, key)]
        flags = " and ".join(f"--judge-llm-{key.replace('_', '-')}" for key in missing_keys)
        raise UserError(
            f"{message_prefix}, but judge_llm has no {' or '.join(missing_keys)}. Set it in "
            f"test_config.json, or with {flags}."
        )
    try:
        check_url(judge_config.base_url, ("https", "http"), "base_url")
        credentials.resolve_literal_or_placeholder(judge_config.api_key or "")
    except ValueError as error:
        raise UserError(f"{message_prefix}, but in judge_llm, {error}") from None
