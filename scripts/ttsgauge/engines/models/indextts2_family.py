"""IndexTTS2's emotion conditioning, shared by its worker engine and its HTTP engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from ttsgauge.core.errors import ClipError
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import (
    Engine,
    Knob,
    Reference,
    ReferenceRequirements,
    Request,
    check_emotions,
    check_knobs,
)
from ttsgauge.engines.settings import EngineSettings, Tiers

VECTOR_ORDER = ("happy", "angry", "sad", "fear", "disgust", "melancholic", "surprise", "calm")
MAX_REFERENCE_SECONDS = 15  # The model truncates a longer reference.


@dataclass(frozen=True)
class Conditioning:
    """The paths and weights that condition one clip. Without `vector` or `clip`, it is neutral."""

    voice: str
    vector: list[float] | None = None
    clip: str | None = None
    clip_weight: float = 1.0


def build_conditioning(request: Request, emotion_from: str) -> Conditioning:
    """Apply the knob to the emotion vector or clip. Raise ClipError if a reference is missing."""
    voice = _get_reference_path(request.voice, NEUTRAL)
    if request.emotion == NEUTRAL:
        return Conditioning(voice)
    alpha = 1.0 if request.knob is None else float(request.knob)
    if emotion_from == "clip":
        clip = _get_reference_path(request.emotion_clip, request.emotion)
        return Conditioning(voice, clip=clip, clip_weight=alpha)
    # The model's own code scales a vector by emo_alpha, but the service discards the weight when
    # it gets a vector. A vector that is scaled here has the same effect in both.
    vector = [0.0] * len(VECTOR_ORDER)
    vector[VECTOR_ORDER.index(request.emotion)] = alpha
    return Conditioning(voice, vector=vector)


def _get_reference_path(reference: Reference | None, emotion: str) -> str:
    if reference is None:
        raise ClipError(f"IndexTTS2 needs a reference clip of {emotion} speech, and got none")
    return str(Path(reference.file).absolute())


class IndexTts2FamilySettings(EngineSettings):
    group: str = "A"
    # The model's web UI caps a vector at 0.8.
    tiers: Tiers | None = Field(default=[0.2, 0.5, 0.8])
    emotion_from: Literal["vector", "clip"] = "vector"


class IndexTts2Family[SettingsT: IndexTts2FamilySettings](Engine[SettingsT]):
    languages = ("en", "zh")
    knob_name = "emo_alpha"
    speaks_neutrally = True

    @classmethod
    def check_settings(
        cls, settings: SettingsT, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_knobs(knobs, cls.knob_name, 0, 1)
        if settings.emotion_from == "vector":
            check_emotions(emotions, VECTOR_ORDER, "IndexTTS2's emotion vector")

    @classmethod
    def get_reference_requirements(cls, settings: SettingsT) -> ReferenceRequirements:
        uses_emotion_clip = settings.emotion_from == "clip"
        return ReferenceRequirements(
            voice=True, emotion_clip=uses_emotion_clip, max_seconds=MAX_REFERENCE_SECONDS
        )

    @classmethod
    def get_caveat(cls, settings: SettingsT) -> str:
        if settings.emotion_from == "clip":
            return "emo_alpha blends the emotion of a neutral recording into that of an acted one."
        return "emo_alpha scales a one-emotion vector, without the web UI's per-emotion factors."
