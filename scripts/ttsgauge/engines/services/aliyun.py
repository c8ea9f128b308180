"""Aliyun's Intelligent Speech Interaction (NLS), through its FlowingSpeechSynthesizer."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Literal

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import Knob, Request
from ttsgauge.engines.services.aliyun_token import get_token
from ttsgauge.engines.services.base import (
    BAD_CREDENTIALS,
    BAD_PARAMETER,
    RATE_LIMIT,
    Credential,
    Deadline,
    JsonObject,
    ServiceSettings,
    check_url,
)
from ttsgauge.engines.services.task_protocol import TaskEngine, build_task_error
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.io.config_types import Name

_ACCESS_KEY_FIELDS = ("access_key_id", "access_key_secret")
# Fractions of a token's lifetime. Loading renews early, so that a timed connection rarely has to.
_RENEW_ON_LOADING, _RENEW_ON_CONNECTING = 0.25, 0.95
_FIRST_ERROR_STATUS = 40000000
_CAUSE_BY_STATUS = {
    40000001: BAD_CREDENTIALS,
    40000002: "bad message",
    40000003: BAD_PARAMETER,
    40000004: "idle timeout",
    40000005: RATE_LIMIT,
    40000010: "the trial has expired",
    41020001: BAD_PARAMETER,
}


class _AliyunCredentials(EngineSettings):
    appkey: Credential = "env:ALIYUN_NLS_APPKEY"
    access_key_id: Credential = "env:ALIYUN_ACCESS_KEY_ID"
    access_key_secret: Credential = "env:ALIYUN_ACCESS_KEY_SECRET"
    token: Credential = None  # replaces the access key


class AliyunSettings(ServiceSettings, _AliyunCredentials):
    url: str = "wss://nls-gateway-cn-beijing.aliyuncs.com/ws/v1"
    token_url: str = "https://nls-meta.cn-shanghai.aliyuncs.com/"
    voice: Name = "longxiaochun"
    sample_rate: Literal[8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000] = 16000


class AliyunEngine(TaskEngine[AliyunSettings]):
    settings_model = AliyunSettings
    summary = "Aliyun NLS streaming synthesis, a cloud service without emotions"
    output_version = 1
    credential_keys = ("appkey", "access_key_id", "access_key_secret", "token")
    knob_name = "none"
    started_event, finished_event = "SynthesisStarted", "SynthesisCompleted"
    max_idle_seconds = 8

    def __init__(self, settings: AliyunSettings, weights: Weights | None) -> None:
        super().__init__(settings, weights)
        self._get_token(_RENEW_ON_LOADING, Deadline(settings.timeout))

    @property
    def sample_rate(self) -> int:
        return self.settings.sample_rate

    def build_headers(self, deadline: Deadline) -> dict[str, str]:
        return {"X-NLS-Token": self._get_token(_RENEW_ON_CONNECTING, deadline)}

    def build_start_command(self, task_id: str, request: Request) -> JsonObject:
        payload = {"voice": self.settings.voice, "sample_rate": self.sample_rate, "format": "pcm"}
        return self._build_command("StartSynthesis", task_id) | {"payload": payload}

    def build_text_command(self, task_id: str, text: str) -> JsonObject:
        return self._build_command("RunSynthesis", task_id) | {"payload": {"text": text}}

    def build_finish_command(self, task_id: str) -> JsonObject:
        return self._build_command("StopSynthesis", task_id)

    def parse_event_name(self, header: JsonObject) -> str:
        name, status = str(header.get("name")), int(header.get("status") or 0)
        if name == "TaskFailed" or status >= _FIRST_ERROR_STATUS:
            message = header.get("status_text") or header.get("status_message")
            raise build_task_error(
                _CAUSE_BY_STATUS.get(status), status, message, header.get("task_id")
            )
        return name

    def _build_command(self, command_name: str, task_id: str) -> JsonObject:
        header_ids = {
            "appkey": self.secrets["appkey"],
            "message_id": uuid.uuid4().hex,
            "task_id": task_id,
        }
        return {
            "header": header_ids | {"namespace": "FlowingSpeechSynthesizer", "name": command_name}
        }

    def _get_token(self, renewal_fraction: float, deadline: Deadline) -> str:
        if "token" in self.secrets:
            return self.secrets["token"]
        key_id, secret = (self.secrets[key] for key in _ACCESS_KEY_FIELDS)
        return get_token(self.settings.token_url, key_id, secret, renewal_fraction, deadline)

    @classmethod
    def list_required_credentials(cls, settings: AliyunSettings) -> list[str]:
        return ["appkey", *_ACCESS_KEY_FIELDS] if settings.token is None else ["appkey", "token"]

    @classmethod
    def check_settings(
        cls, settings: AliyunSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        super().check_settings(settings, knobs, emotions)
        check_url(settings.token_url, ("https", "http"), "token_url")
        if set("?#") & set(settings.token_url):
            raise ValueError(
                "a signed query is appended to token_url. Remove its query or fragment."
            )
        if set(knobs) - {None} or set(emotions) - {NEUTRAL}:
            raise ValueError(
                "this service's streaming interface takes no emotion and has no knob. Use it for "
                "timing only, or use the dashscope engine, which has emotions."
            )

    @classmethod
    def find_missing_requirements(cls, settings: AliyunSettings) -> Iterator[str]:
        for problem in super().find_missing_requirements(settings):
            if problem.startswith(_ACCESS_KEY_FIELDS):
                yield f"{problem} Or configure an existing token, as token: env:NAME."
            else:
                yield problem
