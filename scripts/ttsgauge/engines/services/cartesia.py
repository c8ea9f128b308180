"""Cartesia's Sonic models, over the WebSocket of its TTS API."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import Knob, Request
from ttsgauge.engines.knobs import list_tier_knobs
from ttsgauge.engines.services import cartesia_emotions
from ttsgauge.engines.services.base import (
    BAD_VOICE,
    NOT_FOUND,
    QUOTA_EXHAUSTED,
    RATE_LIMIT,
    Credential,
    Deadline,
    JsonObject,
    ServiceSettings,
    build_service_error,
    format_excerpt,
    get_http_cause,
)
from ttsgauge.engines.services.context_protocol import Context, ContextEngine, ServerMessage
from ttsgauge.engines.services.text_buffer import TextPart
from ttsgauge.engines.services.websocket import WebSocketConnection
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.io.config_types import Name, Number

_API_VERSION = "2026-08-14"
_PATH = "/tts/websocket"
# Earlier models accept generation_config, and ignore it.
_MODEL_WITH_CONTROLS = re.compile(r"sonic-([3-9]|latest|preview)\b.*")
_CAUSE_BY_CODE = {
    "concurrency_limited": RATE_LIMIT,
    "quota_exceeded": QUOTA_EXHAUSTED,
    "plan_upgrade_required": QUOTA_EXHAUSTED,
    "model_not_found": NOT_FOUND,
    "model_sunsetted": NOT_FOUND,
    "voice_not_found": BAD_VOICE,
    "voice_model_mismatch": BAD_VOICE,
}


class _CartesiaCredentials(EngineSettings):
    api_key: Credential = "env:CARTESIA_API_KEY"


class CartesiaSettings(ServiceSettings, _CartesiaCredentials):
    url: str = f"wss://api.cartesia.ai{_PATH}"
    model: Name = "sonic-3.5"
    voice: Name = "6ccbfb76-1fc6-48f7-b71d-91ac6298247b"
    sample_rate: Literal[8000, 16000, 22050, 24000, 44100, 48000] = 16000
    emotion_names: dict[str, Annotated[list[Name], Field(min_length=1)]] | None = None
    speed: Annotated[Number, Field(ge=0.6, le=1.5)] | None = None
    volume: Annotated[Number, Field(ge=0.5, le=2)] | None = None
    max_buffer_delay_ms: Annotated[int, Field(ge=0, le=5000)] | None = None


class CartesiaEngine(ContextEngine[CartesiaSettings]):
    settings_model = CartesiaSettings
    summary = "Cartesia Sonic over WebSocket, with graded emotion names as its knob"
    output_version = 1
    credential_keys = ("api_key",)
    knob_name = "emotion grade"
    speaks_neutrally = True
    max_idle_seconds = 290

    def __init__(self, settings: CartesiaSettings, weights: Weights | None) -> None:
        super().__init__(settings, weights)
        self.sample_rate = settings.sample_rate
        # Without its buffer, the service would synthesize each token separately.
        self.text_unit = "sentence" if settings.max_buffer_delay_ms == 0 else "token"

    def open_connection(self, deadline: Deadline) -> None:
        url_parts = urlsplit(self.settings.url)
        if not url_parts.path.strip("/"):
            url_parts = url_parts._replace(path=_PATH)
        headers = {
            "Authorization": f"Bearer {self.secrets['api_key']}",
            "Cartesia-Version": _API_VERSION,
        }
        self.connection = WebSocketConnection(url_parts.geturl(), headers, deadline, "X-Request-Id")

    def build_text_message(self, context: Context, part: TextPart) -> JsonObject:
        message = self._build_context_fields(context) | {"transcript": part.text, "continue": True}
        return message | {"flush": True} if part.flush else message

    def build_end_messages(self, context: Context, text: str) -> list[JsonObject]:
        return [self._build_context_fields(context) | {"transcript": text, "continue": False}]

    def _build_context_fields(self, context: Context) -> JsonObject:
        """Return the fields that every message of `context` must repeat."""
        settings, request = self.settings, context.request
        fields: JsonObject = {
            "context_id": context.id,
            "model_id": settings.model,
            "voice": {"mode": "id", "id": settings.voice},
            "language": request.language,
            "output_format": {
                "container": "raw",
                "encoding": "pcm_s16le",
                "sample_rate": settings.sample_rate,
            },
        }
        controls = {
            "emotion": cartesia_emotions.get_name(
                settings.emotion_names, request.emotion, request.knob
            ),
            "speed": settings.speed,
            "volume": settings.volume,
        }
        if controls := {key: value for key, value in controls.items() if value is not None}:
            fields["generation_config"] = controls
        if not context.is_incremental:
            fields["max_buffer_delay_ms"] = 0
        elif settings.max_buffer_delay_ms is not None:
            fields["max_buffer_delay_ms"] = settings.max_buffer_delay_ms
        return fields

    def parse_message(self, message: JsonObject) -> ServerMessage:
        context_id, message_type = message.get("context_id"), message.get("type")
        if message_type == "error":
            code, status = message.get("error_code"), message.get("status_code") or 500
            texts = (message.get(key) for key in ("title", "message", "error"))
            reason = format_excerpt(": ".join(map(str, filter(None, texts))) or "no reason given")
            error = build_service_error(
                _CAUSE_BY_CODE.get(str(code)) or get_http_cause(status),
                f"{reason} (code {code or status}, request {message.get('request_id', 'unknown')})",
            )
            return ServerMessage(context_id, error=error)
        audio = message["data"] if message_type == "chunk" else None
        return ServerMessage(context_id, audio, is_final=message_type == "done")

    @classmethod
    def check_settings(
        cls, settings: CartesiaSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        super().check_settings(settings, knobs, emotions)
        if settings.prompt is not None:
            raise ValueError("Cartesia takes an emotion by name, not a prompt. Remove prompt.")
        uses_emotion = bool(set(emotions) - {NEUTRAL} or set(knobs) - {None})
        if not _MODEL_WITH_CONTROLS.fullmatch(settings.model) and (
            uses_emotion or settings.speed is not None or settings.volume is not None
        ):
            raise ValueError(
                f"the model {settings.model} ignores emotion, speed and volume. "
                "Set model to sonic-3 or later."
            )
        if uses_emotion and settings.language != "en":
            raise ValueError("Cartesia supports emotions only in English. Set language: en.")
        cartesia_emotions.check_tiers(settings.emotion_names, knobs, emotions)

    @classmethod
    def adapt_neutral_request(cls, settings: CartesiaSettings, request: Request) -> Request:
        # Without an emotion name, the model infers one from the text.
        return replace(request, knob=NEUTRAL)

    @classmethod
    def get_caveat(cls, settings: CartesiaSettings) -> str:
        caveat = (
            f"Cartesia's {settings.model} (voice {settings.voice}) takes an emotion by name, with "
            "no strength and no seed."
        )
        if not isinstance(list_tier_knobs(settings)[0], int | float):
            return caveat
        names = "; ".join(
            ", ".join(cartesia_emotions.list_graded_names(settings.emotion_names, emotion))
            for emotion in settings.get_emotions()
        )
        return (
            f"{caveat} Grades from 1 select these names, in an order that is not the vendor's: "
            f"{names}."
        )
