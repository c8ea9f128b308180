"""ElevenLabs over WebSocket: text-to-speech for the v2 models, text-to-dialogue for later ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import Audio
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import Knob, Request
from ttsgauge.engines.knobs import STANDARD_PROMPTS
from ttsgauge.engines.services.base import (
    BAD_CREDENTIALS,
    BAD_PARAMETER,
    BAD_VOICE,
    NOT_FOUND,
    QUOTA_EXHAUSTED,
    RATE_LIMIT,
    SERVICE_FAILURE,
    Deadline,
    JsonObject,
    build_service_error,
    format_excerpt,
)
from ttsgauge.engines.services.context_protocol import Context, ContextEngine, ServerMessage
from ttsgauge.engines.services.elevenlabs_endpoints import is_dialogue_model, resolve_endpoint
from ttsgauge.engines.services.elevenlabs_settings import (
    STYLE_MODEL,
    ElevenLabsSettings,
    build_voice_settings,
    check_controls,
    format_audio_tag,
)
from ttsgauge.engines.services.text_buffer import TextPart
from ttsgauge.engines.services.websocket import WebSocketConnection

_ENGLISH_MODELS = ("eleven_flash_v2", "eleven_turbo_v2", "eleven_monolingual_v1")
_MODELS_WITHOUT_LANGUAGE_CODE = (*_ENGLISH_MODELS, STYLE_MODEL, "eleven_multilingual_v1")
_SEED_MODULUS = 2**32
_MIN_CHUNK_LENGTH_SCHEDULE = [50]  # By default, the service waits for 120 characters.
_MAX_INACTIVITY_TIMEOUT, _DIALOGUE_INACTIVITY_TIMEOUT = 180, 20  # in seconds
_POLICY_VIOLATION = 1008  # the close code of any rejected request
_CAUSE_BY_ERROR = {
    name: cause
    for cause, names in {
        BAD_CREDENTIALS: ("invalid_api_key", "authentication_required", "missing_permissions"),
        QUOTA_EXHAUSTED: ("quota_exceeded", "payment_required", "detected_unusual_activity"),
        BAD_VOICE: ("voice_not_found", "voice_id_does_not_exist"),
        NOT_FOUND: ("model_not_found",),
        RATE_LIMIT: ("concurrent", "rate_limit", "system_busy", "max_active_conversations"),
        SERVICE_FAILURE: ("input_timeout_exceeded",),
    }.items()
    for name in names
}
_EMOTION_WORDS = {"angry": "angry", "happy": "happy", "sad": "sad"}
_EMOTION_WORDS |= {"surprise": "surprised", "fear": "fearful", "disgust": "disgusted"}


class ElevenLabsEngine(ContextEngine[ElevenLabsSettings]):
    settings_model = ElevenLabsSettings
    summary = "ElevenLabs over WebSocket, with audio tags, style or stability as its knob"
    output_version = 1
    credential_keys = ("api_key",)
    knob_name = "style"
    speaks_neutrally = True
    timing_note = "A connection serves one request, unless its url ends in multi-stream-input."
    # Audio tags are in English, whatever the language of the text.
    prompt_templates: ClassVar[dict[str, str]] = {"zh": STANDARD_PROMPTS["en"]}
    emotion_words: ClassVar[dict[str, dict[str, str]]] = {"zh": _EMOTION_WORDS}

    def __init__(self, settings: ElevenLabsSettings, weights: Weights | None) -> None:
        super().__init__(settings, weights)
        self._endpoint = resolve_endpoint(
            self.settings.url, self.settings.model, self.settings.voice
        )
        self._is_dialogue = is_dialogue_model(self.settings.model)
        self._request_seed: int | None = None  # of the request in progress
        self._connection_seed: int | None = None
        self.sample_rate = settings.sample_rate
        self.has_context_ids = self._endpoint.is_multi_context
        # A message should end with a space, and one that is added could split a word or a number.
        self.text_unit = "sentence" if settings.auto_mode else "word"
        timeout = _DIALOGUE_INACTIVITY_TIMEOUT if self._is_dialogue else _MAX_INACTIVITY_TIMEOUT
        self.max_idle_seconds = timeout - 5

    def open_connection(self, deadline: Deadline) -> None:
        settings = self.settings
        parameters: JsonObject = {
            "model_id": settings.model,
            "output_format": f"pcm_{settings.sample_rate}",
        }
        if settings.language and settings.model not in _MODELS_WITHOUT_LANGUAGE_CODE:
            parameters["language_code"] = settings.language
        if not self._is_dialogue:
            parameters["inactivity_timeout"] = _MAX_INACTIVITY_TIMEOUT
        if settings.auto_mode:
            parameters["auto_mode"] = "true"
        self._connection_seed = self._request_seed
        if self._request_seed is not None:
            parameters["seed"] = self._request_seed % _SEED_MODULUS
        url, headers = self._endpoint.build_url(parameters), {"xi-api-key": self.secrets["api_key"]}
        self.connection = WebSocketConnection(url, headers, deadline, "x-trace-id", _find_cause)

    def stream_audio_incrementally(
        self, request: Request, text_chunks: Iterable[str]
    ) -> Iterator[Audio]:
        # The seed is in the URL. A timed run connects before each request, and so without a seed.
        # That connection is kept, since a reconnect would count as first-chunk latency.
        if self._connection_seed not in (None, request.seed):
            self.close_connection()
        self._request_seed = request.seed
        try:
            yield from super().stream_audio_incrementally(request, text_chunks)
        finally:
            self._request_seed = None

    def build_start_messages(self, context: Context) -> list[JsonObject]:
        message: JsonObject = (
            {"voices": [self.settings.voice]} if self._is_dialogue else {"text": " "}
        )
        message["voice_settings"] = build_voice_settings(self.settings, context.request)
        if context.is_incremental and not (self._is_dialogue or self.settings.auto_mode):
            schedule = self.settings.chunk_length_schedule or _MIN_CHUNK_LENGTH_SCHEDULE
            message["generation_config"] = {"chunk_length_schedule": schedule}
        return [_add_context_id(context, message)]

    def get_text_prefix(self, request: Request) -> str:
        has_tag = self._is_dialogue and request.emotion != NEUTRAL
        return f"{format_audio_tag(request.prompt or request.emotion)} " if has_tag else ""

    def build_text_message(self, context: Context, part: TextPart) -> JsonObject:
        message: JsonObject = {"flush": True} if part.flush else {}
        if not self._is_dialogue:
            message["text"] = part.text
        elif part.text.strip():
            message["inputs"] = [{"text": part.text, "voice_id": self.settings.voice}]
        return _add_context_id(context, message)

    def build_end_messages(self, context: Context, text: str) -> list[JsonObject]:
        closing_message: JsonObject
        if context.id:
            closing_message = {"context_id": context.id, "close_context": True}
        else:
            closing_message = {"close_socket": True} if self._is_dialogue else {"text": ""}
        last_part = TextPart(f"{text.rstrip()} ", flush=True)
        return [self.build_text_message(context, last_part), closing_message]

    def parse_message(self, message: JsonObject) -> ServerMessage:
        # The text-to-speech endpoints are documented in camel case, but also send snake case.
        context_id = message.get("contextId") or message.get("context_id")
        if name := message.get("error"):
            code = message.get("code", _POLICY_VIOLATION)
            default_cause = BAD_PARAMETER if code == _POLICY_VIOLATION else SERVICE_FAILURE
            reason = format_excerpt(str(message.get("message") or "no reason given"))
            error = build_service_error(
                _find_cause(str(name)) or default_cause, f"{reason} (code {code}, {name})"
            )
            return ServerMessage(context_id, error=error)
        is_final = bool(message.get("isFinal") or message.get("is_final"))
        return ServerMessage(context_id, message.get("audio"), is_final)

    @classmethod
    def check_settings(
        cls, settings: ElevenLabsSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        super().check_settings(settings, knobs, emotions)
        resolve_endpoint(settings.url, settings.model, settings.voice)
        check_controls(settings, knobs, emotions)

    @classmethod
    def adapt_neutral_request(cls, settings: ElevenLabsSettings, request: Request) -> Request:
        # The default stability is in the middle of the knob's range, and 1 is least expressive.
        return replace(request, knob=1) if settings.knob == "stability" else request

    @classmethod
    def get_supported_languages(cls, settings: ElevenLabsSettings) -> tuple[str, ...]:
        return ("en",) if settings.model in _ENGLISH_MODELS else cls.languages

    @classmethod
    def get_caveat(cls, settings: ElevenLabsSettings) -> str:
        subject = f"ElevenLabs' {settings.model} (voice {settings.voice})"
        if is_dialogue_model(settings.model):
            caveat = f"{subject} was told the emotion in an audio tag before the text."
        else:
            caveat = (
                f"{subject} takes no emotion: {settings.knob or 'style'} changes its "
                "expressiveness, and the request was the same for every emotion but for its seed."
            )
        return f"{caveat} The vendor does not guarantee that a seed reproduces a clip."


def _add_context_id(context: Context, message: JsonObject) -> JsonObject:
    return message | {"context_id": context.id} if context.id else message


def _find_cause(text: str) -> str | None:
    """Return the cause of the first of the vendor's error names that `text` contains."""
    return next((cause for name, cause in _CAUSE_BY_ERROR.items() if name in text), None)
