"""The settings of the elevenlabs engine, and the controls that each model generation applies."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import Knob, Request, check_knobs, check_prompt
from ttsgauge.engines.knobs import build_prompt, list_tier_knobs
from ttsgauge.engines.services.base import Credential, JsonObject, ServiceSettings
from ttsgauge.engines.services.elevenlabs_endpoints import find_voice_in_url, is_dialogue_model
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.io.config_types import Name, Number

STYLE_MODEL = "eleven_multilingual_v2"  # Every other model accepts `style`, and ignores it.
_AUDIO_TAG_MODEL = "eleven_v3"
_AUDIO_TAGS = re.compile(r"(\[[^\[\]]+\] ?)+")
_Proportion = Annotated[Number, Field(ge=0, le=1)]
_ChunkLength = Annotated[int, Field(ge=50, le=500)]


class _ElevenLabsCredentials(EngineSettings):
    api_key: Credential = "env:ELEVENLABS_API_KEY"


class ElevenLabsSettings(ServiceSettings, _ElevenLabsCredentials):
    url: str = "wss://api.elevenlabs.io"
    model: Name = "eleven_flash_v2_5"
    voice: Name = "hpp4J3VqNfWAUOO0d1Us"
    sample_rate: Literal[8000, 16000, 22050, 24000, 32000, 44100, 48000] = 16000
    knob: Literal["style", "stability"] | None = None  # what numeric tiers set; by default style
    stability: _Proportion | None = None
    style: _Proportion | None = None
    similarity_boost: _Proportion | None = None
    speed: Annotated[Number, Field(ge=0.7, le=1.2)] | None = None
    auto_mode: bool | None = None
    chunk_length_schedule: Annotated[list[_ChunkLength], Field(min_length=1)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _copy_voice_from_url(cls, values: Any) -> Any:
        """Default `voice` to the one in `url`, so that the results name the voice that is used."""
        if not isinstance(values, dict) or "voice" in values:
            return values
        voice = find_voice_in_url(str(values.get("url")))
        return values | {"voice": voice} if voice else values

    @model_validator(mode="before")
    @classmethod
    def _choose_default_model(cls, values: Any) -> Any:
        """Default `model` to one that has the configured controls, where Flash lacks them."""
        if not isinstance(values, dict) or "model" in values:
            return values
        tiers = values.get("tiers") or []
        knobs = list(tiers.values()) if isinstance(tiers, dict) else tiers
        is_numeric = isinstance(knobs, list) and not any(isinstance(knob, str) for knob in knobs)
        if not is_numeric or values.get("prompt") is not None:
            return values | {"model": _AUDIO_TAG_MODEL}
        if (knobs and values.get("knob") != "stability") or values.get("style") is not None:
            return values | {"model": STYLE_MODEL}
        return values


def build_voice_settings(settings: ElevenLabsSettings, request: Request) -> JsonObject:
    """Return `voice_settings`. Defaults are explicit, or the account's stored ones would apply."""
    values: JsonObject = {"stability": 0.5}
    if not is_dialogue_model(settings.model):
        values |= {"similarity_boost": 0.75, "speed": 1}
    if settings.model == STYLE_MODEL:
        values["style"] = 0
    values |= {key: value for key in values if (value := getattr(settings, key)) is not None}
    if isinstance(request.knob, int | float):
        values[settings.knob or "style"] = request.knob
    return values


def format_audio_tag(prompt: str) -> str:
    """Return `prompt` in square brackets, unless it already has some."""
    return prompt if "[" in prompt else f"[{prompt}]"


def check_controls(
    settings: ElevenLabsSettings, knobs: Sequence[Knob], emotions: Sequence[str]
) -> None:
    """Raise ValueError for any setting, tier or emotion that `settings.model` would ignore."""
    has_numeric_tiers = any(isinstance(knob, int | float) for knob in knobs)
    if has_numeric_tiers:
        _check_numeric_tiers(settings, knobs)
    elif settings.knob:
        raise ValueError(f"knob: {settings.knob} needs tiers that are numbers from 0 to 1.")
    ignored_keys = [] if settings.model == STYLE_MODEL else ["style"]
    if is_dialogue_model(settings.model):
        ignored_keys += ["similarity_boost", "speed", "auto_mode", "chunk_length_schedule"]
        _check_audio_tags(settings, knobs, emotions)
    elif settings.prompt is not None or any(isinstance(knob, str) for knob in knobs):
        raise ValueError(
            f"the model {settings.model} would read a prompt aloud, since it has no audio tags. "
            "Set model to eleven_v3 or later, or use numeric tiers and no prompt."
        )
    elif set(emotions) - {NEUTRAL} and not has_numeric_tiers:
        raise ValueError(
            f"the model {settings.model} takes no emotion. Set model to eleven_v3 or later, or "
            "test its expressiveness with knob: stability and tiers: [1, 0.5, 0]."
        )
    for key in ignored_keys:
        if getattr(settings, key) is not None:
            raise ValueError(f"the model {settings.model} ignores {key}. Remove it.")
    if settings.auto_mode and settings.chunk_length_schedule:
        raise ValueError("auto_mode disables chunk_length_schedule. Remove one of them.")


def _check_numeric_tiers(settings: ElevenLabsSettings, knobs: Sequence[Knob]) -> None:
    knob_name = settings.knob or "style"
    if knob_name == "style" and settings.model != STYLE_MODEL:
        raise ValueError(
            f"the model {settings.model} ignores style, which numeric tiers set. Set model: "
            f"{STYLE_MODEL}, or knob: stability, or use tiers: prompts with eleven_v3 or later."
        )
    check_knobs(knobs, knob_name, 0, 1)
    if getattr(settings, knob_name) is not None:
        raise ValueError(f"the tiers set {knob_name}. Remove the key {knob_name}.")
    tiers = [knob for knob in list_tier_knobs(settings) if isinstance(knob, int | float)]
    if knob_name == "stability" and tiers[0] < tiers[-1]:
        raise ValueError(
            f"a lower stability is more expressive, so the tiers {tiers} go from strong to weak. "
            f"Write {tiers[::-1]}."
        )


def _check_audio_tags(
    settings: ElevenLabsSettings, knobs: Sequence[Knob], emotions: Sequence[str]
) -> None:
    check_prompt(settings, emotions)
    for prompt in (build_prompt(settings, emotion, knob) for emotion in emotions for knob in knobs):
        if not prompt.isascii():
            raise ValueError(
                f"the audio tag {prompt!r} is not in English, the language of the vendor's tags. "
                "Write tiers such as [slightly, moderately, very], also for Chinese sentences."
            )
        if not _AUDIO_TAGS.fullmatch(format_audio_tag(prompt)):
            raise ValueError(
                f"the prompt {prompt!r} is empty or has text outside square brackets, which would "
                "be read aloud. Remove the brackets, or enclose every word."
            )
