"""CosyVoice as a service of Alibaba Cloud's Model Studio (DashScope)."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import Knob, Request, check_emotions
from ttsgauge.engines.services.base import (
    BAD_CREDENTIALS,
    BAD_PARAMETER,
    RATE_LIMIT,
    Credential,
    Deadline,
    JsonObject,
    ServiceSettings,
)
from ttsgauge.engines.services.task_protocol import TaskEngine, build_task_error
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.io.config_types import Name

_EMOTION_LABELS = {
    "angry": "angry",
    "happy": "happy",
    "sad": "sad",
    "surprise": "surprised",
    "fear": "fearful",
    "disgust": "disgusted",
}
_EMOTIONAL_MODELS = ("cosyvoice-v3-flash", "cosyvoice-v3-plus")
_EMOTIONAL_VOICES = ("longanyang", "longanhuan")
_SEED_MODULUS = 2**16
# Each key is matched against the error's code and message, in lowercase.
_CAUSE_BY_SUBSTRING = {
    "throttling": RATE_LIMIT,
    "rate limit": RATE_LIMIT,
    "invalidapikey": BAD_CREDENTIALS,
    "accessdenied": BAD_CREDENTIALS,
    "invalidparameter": BAD_PARAMETER,
    "modelnotfound": BAD_PARAMETER,
}


class _DashScopeCredentials(EngineSettings):
    api_key: Credential = "env:DASHSCOPE_API_KEY"


class DashScopeSettings(ServiceSettings, _DashScopeCredentials):
    url: str = "wss://dashscope.aliyuncs.com/api-ws/v1/inference"
    model: Name = _EMOTIONAL_MODELS[0]
    voice: Name = _EMOTIONAL_VOICES[0]
    sample_rate: Literal[8000, 16000, 22050, 24000, 44100, 48000] = 16000
    workspace: Annotated[str, Field(pattern="^[A-Za-z0-9_-]+$")] | None = None


class DashScopeEngine(TaskEngine[DashScopeSettings]):
    settings_model = DashScopeSettings
    summary = "CosyVoice on Alibaba Cloud's DashScope, a cloud service with emotions but no knob"
    output_version = 1
    credential_keys = ("api_key",)
    knob_name = "none"
    speaks_neutrally = True
    started_event, finished_event = "task-started", "task-finished"
    max_idle_seconds = 55

    @property
    def sample_rate(self) -> int:
        return self.settings.sample_rate

    def build_headers(self, deadline: Deadline) -> dict[str, str]:
        headers = {"Authorization": f"Bearer {self.secrets['api_key']}"}
        if workspace := self.settings.workspace:
            headers["X-DashScope-WorkSpace"] = workspace
        return headers

    def build_start_command(self, task_id: str, request: Request) -> JsonObject:
        parameters = {
            "voice": self.settings.voice,
            "sample_rate": self.sample_rate,
            "text_type": "PlainText",
            "format": "pcm",
            "seed": request.seed % _SEED_MODULUS,
        }
        if request.emotion != NEUTRAL:
            # The service requires exactly this sentence, including the period.
            parameters["instruction"] = f"你说话的情感是{_EMOTION_LABELS[request.emotion]}。"
        return _build_command(
            "run-task",
            task_id,
            self._build_model_fields() | {"input": {}, "parameters": parameters},
        )

    def build_text_command(self, task_id: str, text: str) -> JsonObject:
        return _build_command(
            "continue-task", task_id, self._build_model_fields() | {"input": {"text": text}}
        )

    def build_finish_command(self, task_id: str) -> JsonObject:
        return _build_command("finish-task", task_id, {"input": {}})

    def parse_event_name(self, header: JsonObject) -> str:
        if (name := str(header.get("event"))) == "task-failed":
            code, message = header.get("error_code"), header.get("error_message")
            causes = (
                cause
                for substring, cause in _CAUSE_BY_SUBSTRING.items()
                if substring in f"{code} {message}".lower()
            )
            raise build_task_error(next(causes, None), code, message, header.get("task_id"))
        return name

    def _build_model_fields(self) -> JsonObject:
        service_fields = {"task_group": "audio", "task": "tts", "function": "SpeechSynthesizer"}
        return service_fields | {"model": self.settings.model}

    @classmethod
    def check_settings(
        cls, settings: DashScopeSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        super().check_settings(settings, knobs, emotions)
        if set(knobs) - {None}:
            raise ValueError("this service has no intensity knob. Remove tiers.")
        if settings.prompt is not None:
            raise ValueError(
                "this service takes its emotion as a fixed instruction. Remove prompt."
            )
        non_neutral_emotions = [emotion for emotion in emotions if emotion != NEUTRAL]
        check_emotions(non_neutral_emotions, list(_EMOTION_LABELS), "this service")
        for key, value, supported_values in (
            ("model", settings.model, _EMOTIONAL_MODELS),
            ("voice", settings.voice, _EMOTIONAL_VOICES),
        ):
            if non_neutral_emotions and value not in supported_values:
                raise ValueError(
                    f"the {key} {value} is not known to take an emotion. "
                    f"Set {key} to {' or '.join(supported_values)}."
                )

    @classmethod
    def get_caveat(cls, settings: DashScopeSettings) -> str:
        return (
            f"DashScope's {settings.model} (voice {settings.voice}) was told the emotion in "
            "a fixed instruction, which has no degree. The service may change without notice."
        )


def _build_command(action: str, task_id: str, payload: JsonObject) -> JsonObject:
    return {
        "header": {"action": action, "task_id": task_id, "streaming": "duplex"},
        "payload": payload,
    }
