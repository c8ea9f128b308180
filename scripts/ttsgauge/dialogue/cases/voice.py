"""Convert a TTS config in X-Talk's format into the settings of a ttsgauge engine."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, field_validator

from ttsgauge.core import credentials
from ttsgauge.core.errors import KeyPath, UserError, find_closest_match
from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.dialogue.cases.discovery import TTS_CONFIG_FILENAMES, CaseDirectory
from ttsgauge.dialogue.cases.options import OPTION_KEYS
from ttsgauge.engines.registry import get_engine_class, list_engine_names, parse_engine_settings
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.engines.validation import validate_speaker_settings
from ttsgauge.io.config_file import ConfigFile, strip_comment_keys
from ttsgauge.io.config_model import ConfigModel
from ttsgauge.io.config_types import Name, Number

CHINESE_PIPER_VOICE = "zh_CN-huayan-medium"
_AUDIO_SUFFIXES = (".wav", ".mp3", ".ogg", ".flac", ".m4a")
# The params that only later revisions of X-Talk's IndexTTS class have.
_NEWER_INDEXTTS_KEYS = {
    "base_url",
    "model",
    "emo_weight",
    "emo_random",
    "max_text_tokens_per_sentence",
}
_FORWARDED_INDEXTTS_KEYS = ("sample_rate", "timeout", "emo_random", "max_text_tokens_per_sentence")


class _IndexTtsVoice(ConfigModel):
    model_config = ConfigDict(extra="ignore")

    path: Name
    name: Any = None


class _IndexTtsParams(ConfigModel):
    """The params of X-Talk's IndexTTS and IndexTTS2 classes."""

    voices: Annotated[list[_IndexTtsVoice], Field(min_length=1)] | None = None
    voices_map: Annotated[list[_IndexTtsVoice], Field(min_length=1)] | None = None
    host: Name | None = None
    port: int | str | None = None
    sample_rate: Any = None  # The engine validates this and the timeout.
    timeout: Any = None
    base_url: Name | None = None
    model: str | Number | None = None
    emo_weight: Number | None = None
    emo_random: bool | None = None
    max_text_tokens_per_sentence: int | None = None

    @field_validator("model")
    @classmethod
    def _check_model(cls, model: str | float) -> str | float:
        if model not in ("1.5", "2", 1.5, 2):
            raise ValueError(f"the model '{model}' is unknown. The choices are: 1.5, 2.")
        return model


@dataclass(frozen=True)
class VoiceConfig:
    settings: dict[str, Any]  # the user's engine settings, not yet validated
    format_location: Callable[[KeyPath], str]  # locates a setting in the user's file

    def build_settings(self, language: str) -> dict[str, Any]:
        """Return the settings with `language`, and Piper's voice for it, as defaults."""
        settings = {"language": language} | self.settings
        if settings["engine"].startswith("piper") and settings["language"] == "zh":
            return {"voice": CHINESE_PIPER_VOICE} | settings
        return settings


def load_voice_settings(
    templates: CaseDirectory, python_path: str | None
) -> dict[str, EngineSettings]:
    """Return the validated engine settings for each language of the templates' lines.

    Raise UserError if the TTS config is missing or invalid, or does not support a language.
    """
    path = templates.find_config_file(TTS_CONFIG_FILENAMES)
    if not path:
        raise UserError(
            f"{templates.root} has no {TTS_CONFIG_FILENAMES[0]}. "
            'Add one, such as {"type": "piper"}.'
        )
    voice_config = read_voice_config(path, python_path)
    # Report the errors that are independent of the language first, without naming a line.
    validate_speaker_settings(voice_config.settings, voice_config.format_location)
    first_line_by_language = {line.language: line for line in reversed(templates.lines)}
    settings_by_language = {}
    for language, line in first_line_by_language.items():
        try:
            settings_by_language[language] = validate_speaker_settings(
                voice_config.build_settings(language), voice_config.format_location
            )
        except UserError as error:
            raise UserError(f"{line.location} is {LANGUAGE_NAMES[language]}. {error}") from None
    return settings_by_language


def read_voice_config(path: Path, python_path: str | None) -> VoiceConfig:
    """Read {"type": ..., "params": ...} at the top level of `path` or under its key "tts".

    A type that ttsgauge does not implement is run by the X-Talk of the interpreter `python_path`.
    Raise UserError if the config is invalid, or if it needs X-Talk and that is not installed.
    """
    config_file = ConfigFile(path)
    credentials.register_masked_values(config_file.values)
    root_keys = ["tts"] if "tts" in config_file.values else []
    config = config_file.values.get("tts", config_file.values)
    if isinstance(config, str):
        config = {"type": config}
    if not (isinstance(config, dict) and isinstance(config.get("type"), str)):
        raise UserError(
            f"{config_file.format_location(root_keys)}: the string key 'type' is missing. Write "
            '{"type": "piper"}, or another engine or X-Talk class, at the top level or under tts.'
        )
    config = strip_comment_keys(config)
    tts_type, params = config["type"], config.get("params", {})

    def format_location(keys: KeyPath) -> str:
        is_param = keys and keys[0] in params
        return config_file.format_location([*root_keys, "params", *keys] if is_param else root_keys)

    unknown_keys = [key for key in config if key not in ("type", "params", *OPTION_KEYS)]
    if unknown_keys or not isinstance(params, dict):
        raise UserError(
            f"{config_file.format_location([*root_keys, *unknown_keys[:1]])}: engine settings "
            'must be in the object params, as in {"type": "piper", "params": {"voice": '
            '"en_US-john-medium"}}.'
        )
    if tts_type == "IndexTTS2" or tts_type.lower() == "indextts":
        indextts_params = _IndexTtsParams.from_dict(params, format_location)
        try:
            return VoiceConfig(_convert_indextts_params(tts_type, indextts_params), format_location)
        except ValueError as error:
            raise UserError(f"{format_location([])}: {error}") from None
    if tts_type.lower() in list_engine_names():
        return VoiceConfig(params | {"engine": tts_type.lower()}, format_location)
    settings = {"engine": "xtalk", "config": str(path)}
    if python_path:
        settings["python"] = python_path
    problems = get_engine_class("xtalk").find_missing_requirements(parse_engine_settings(settings))
    if problem := next(problems, ""):
        closest_name = find_closest_match(tts_type, list_engine_names())
        raise UserError(
            f"{config_file.format_location([*root_keys, 'type'])}: '{tts_type}' is not a ttsgauge "
            f"engine (the nearest is '{closest_name}'), so it needs X-Talk, but {problem}"
        )
    return VoiceConfig(settings, format_location)


def _convert_indextts_params(tts_type: str, params: _IndexTtsParams) -> dict[str, Any]:
    """Return the settings of the engine xtalk_indextts, with X-Talk's default host and port."""
    voices = params.voices or params.voices_map
    if not voices:
        raise ValueError(
            f"{tts_type} requires params.voices, as in "
            '"voices": [{"name": "man", "path": "man.wav"}].'
        )
    param_values = params.to_dict()
    is_version_2 = tts_type == "IndexTTS2" or params.model in ("2", 2)
    has_newer_keys = not _NEWER_INDEXTTS_KEYS.isdisjoint(param_values)
    default_port = 6006 if tts_type == "IndexTTS2" or (has_newer_keys and params.host) else 11996
    port = default_port if params.port is None else params.port
    base_url = params.base_url or f"{params.host or 'localhost'}:{port}"
    base_url = base_url.strip().rstrip("/").removesuffix("/tts_url")
    if "://" not in base_url:
        base_url = f"http://{base_url}"
    return {
        "engine": "xtalk_indextts",
        "url": f"{base_url}/tts_url",
        "version": "2" if is_version_2 else "1.5",
        "voices": list(map(_resolve_reference_path, voices[:1] if is_version_2 else voices)),
        **{key: param_values[key] for key in _FORWARDED_INDEXTTS_KEYS if key in param_values},
    }


def _resolve_reference_path(voice: _IndexTtsVoice) -> str:
    """Return a local directory's neutral or first clip. The service opens any other path itself."""
    directory = Path(voice.path)
    if not directory.is_dir():
        return voice.path
    clips = sorted(
        path
        for path in directory.iterdir()
        if path.suffix.lower() in _AUDIO_SUFFIXES and not path.name.startswith(".")
    )
    if not clips:
        raise ValueError(f"{directory} has no audio file. Specify a clip or a clip directory.")
    neutral_stems = (voice.name, f"{voice.name}_neutral", "neutral")
    return str(next((clip for clip in clips if clip.stem in neutral_stems), clips[0]))
