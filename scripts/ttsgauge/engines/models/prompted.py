"""The base of models without a numeric knob, whose prompt words the emotion and intensity."""

from collections.abc import Sequence

from ttsgauge.core.errors import ClipError
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import (
    Knob,
    Request,
    check_emotions,
    check_knobs_are_text,
    check_prompt,
)
from ttsgauge.engines.models.base import ModelEngine, ModelSettings
from ttsgauge.engines.settings import Tiers
from ttsgauge.io.config_types import Language
from ttsgauge.workers.client import Message


class PromptedSettings(ModelSettings):
    group: str = "B"
    tiers: Tiers | None = "prompts"
    language: Language | None = "zh"


class PromptedEngine[SettingsT: PromptedSettings](ModelEngine[SettingsT]):
    knob_name = "wording"
    speaks_neutrally = True

    def build_adapter_request(self, request: Request) -> Message:
        if not request.prompt and (request.emotion != NEUTRAL or request.knob is not None):
            raise ClipError("this model takes its emotion from the prompt, which is empty")
        return super().build_adapter_request(request)

    @classmethod
    def check_settings(
        cls, settings: SettingsT, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_knobs_are_text(knobs)
        check_prompt(settings, emotions)
        has_emotion_placeholder = settings.prompt is None or "{emotion}" in settings.prompt
        if settings.language == "zh" and has_emotion_placeholder:
            # Any other emotion would put its English name into a Chinese prompt.
            prompted_emotions = [emotion for emotion in emotions if emotion != NEUTRAL]
            check_emotions(prompted_emotions, list(cls.emotion_words["zh"]), "the Chinese prompt")
