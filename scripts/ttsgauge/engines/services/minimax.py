"""MiniMax T2A v2. `url` selects the interface: WebSocket, bidirectional WebSocket or HTTP."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import Audio
from ttsgauge.core.errors import ClipError, EngineUnavailableError
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import Knob, Request, check_emotions
from ttsgauge.engines.services.base import (
    BAD_CREDENTIALS,
    BAD_PARAMETER,
    QUOTA_EXHAUSTED,
    RATE_LIMIT,
    SERVICE_FAILURE,
    Credential,
    Deadline,
    JsonObject,
    ServiceEngine,
    ServiceSettings,
    decode_pcm_stream,
    format_excerpt,
    parse_json_message,
)
from ttsgauge.engines.services.http import HttpConnection, build_authorization_header
from ttsgauge.engines.services.websocket import WebSocketConnection
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.engines.text_segmentation import split_clauses
from ttsgauge.io.config_types import Number

_EMOTION_LABELS = {name: name for name in ("happy", "sad", "angry", "calm")}
_EMOTION_LABELS |= {"fear": "fearful", "disgust": "disgusted", "surprise": "surprised"}
_SPEECH_2_6_STYLES = ("fluent", "whisper")
_FINAL_EVENT_STATUS = 2  # data.status over HTTP
_CAUSE_BY_CODE = {
    code: cause
    for cause, codes in {
        BAD_CREDENTIALS: (1004, 2049),
        RATE_LIMIT: (1002, 1039, 1041, 2205),
        BAD_PARAMETER: (2013, 2042, 2054),
        QUOTA_EXHAUSTED: (1008, 2056),
        "the text was rejected": (1026, 1027, 1042, 2203, 2204),
    }.items()
    for code in codes
}


class _MiniMaxCredentials(EngineSettings):
    api_key: Credential = "env:MINIMAX_API_KEY"


class MiniMaxSettings(ServiceSettings, _MiniMaxCredentials):
    url: str = "wss://api.minimax.io/ws/v1/t2a_v2"
    model: str = "speech-2.8-turbo"
    voice: str = "male-qn-qingse"
    sample_rate: Literal[8000, 16000, 22050, 24000, 32000, 44100] = 16000
    speed: Number = Field(default=1, ge=0.5, le=2)
    language_boost: str | None = None


class MiniMaxEngine(ServiceEngine[MiniMaxSettings]):
    settings_model = MiniMaxSettings
    summary = "MiniMax T2A v2, over WebSocket or HTTP"
    output_version = 1
    url_schemes = ("wss", "ws", "https", "http")
    credential_keys = ("api_key",)
    speaks_neutrally = True

    def __init__(self, settings: MiniMaxSettings, weights: Weights | None) -> None:
        super().__init__(settings, weights)
        url_parts = urlsplit(settings.url)
        self._uses_http = url_parts.scheme.startswith("http")
        self._is_bidirectional = url_parts.path.rstrip("/").endswith("_bidi")
        self._audio_setting = {
            "format": "pcm",
            "sample_rate": settings.sample_rate,
            "channel": 1,
        }
        self._emotion = NEUTRAL

    def open_connection(self, deadline: Deadline) -> None:
        url = self.settings.url
        if self._uses_http:
            self.connection = HttpConnection(url, deadline)
            return
        self.connection = WebSocketConnection(
            url, build_authorization_header(self.secrets["api_key"]), deadline, "Trace-Id"
        )
        list(self._receive_messages_until("connected_success", deadline))
        self.connection.send_message({"event": "task_start"} | self._build_task_settings())
        list(self._receive_messages_until("task_started", deadline))

    def close_connection(self) -> None:
        if isinstance(self.connection, WebSocketConnection):
            self.connection.send_message({"event": "task_finish"})
        super().close_connection()

    def prepare_connection(self, request: Request) -> None:
        # A WebSocket connection has one task, whose emotion is fixed when it starts.
        if request.emotion != self._emotion and not self._uses_http:
            self.close_connection()
        self._emotion = request.emotion

    def request_audio(
        self, request: Request, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[Audio]:
        if self._uses_http:
            messages = self._request_audio_over_http(text_chunks, deadline)
        elif self._is_bidirectional:
            messages = self._request_audio_by_token(text_chunks, deadline)
        else:
            messages = self._request_audio_by_clause(text_chunks, deadline)
        chunks = (
            bytes.fromhex(_get_data_field(message).get("audio") or "") for message in messages
        )
        return decode_pcm_stream(chunks, self.settings.sample_rate)

    def _build_task_settings(self) -> JsonObject:
        voice_setting: JsonObject = {"voice_id": self.settings.voice, "speed": self.settings.speed}
        if self._emotion != NEUTRAL:
            voice_setting["emotion"] = _EMOTION_LABELS.get(self._emotion, self._emotion)
        task_settings: JsonObject = {"model": self.settings.model}
        if self.settings.language_boost is not None:
            task_settings["language_boost"] = self.settings.language_boost
        return task_settings | {
            "voice_setting": voice_setting,
            "audio_setting": self._audio_setting,
        }

    def _request_audio_over_http(
        self, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[JsonObject]:
        stream_options = {"stream": True, "stream_options": {"exclude_aggregated_audio": True}}
        body = self._build_task_settings() | stream_options | {"text": "".join(text_chunks)}
        response = self.connection.post_json(self.secrets["api_key"], body, deadline)
        # An error response is plain JSON, with HTTP status 200.
        is_event_stream = response.content_type == "text/event-stream"
        has_audio = False
        texts: Iterable[str | bytes] = (
            response.iter_events() if is_event_stream else [response.read_body()]
        )
        for text in filter(None, texts):
            message = self._parse_message(text, response.get_header("Trace-Id"))
            if _get_data_field(message).get("status") == _FINAL_EVENT_STATUS:
                if not has_audio:  # Otherwise this event's audio repeats the entire utterance.
                    yield message
                return
            has_audio = has_audio or bool(_get_data_field(message).get("audio"))
            yield message
        raise EngineUnavailableError("the response ended before its last event, with status 2")

    def _request_audio_by_token(
        self, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[JsonObject]:
        texts = _attach_whitespace(text_chunks)
        self._send_texts(list(texts) if isinstance(text_chunks, Sequence) else texts, "task_flush")
        yield from self._receive_messages_until("task_flushed", deadline)

    def _request_audio_by_clause(
        self, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[JsonObject]:
        """Send one clause per message, since each is synthesized separately up to `is_final`."""
        has_next_text: SimpleQueue[bool] = SimpleQueue()
        is_text_complete = isinstance(text_chunks, Sequence)

        def iter_clauses() -> Iterator[str]:
            for text in ["".join(text_chunks)] if is_text_complete else split_clauses(text_chunks):
                has_next_text.put(True)
                yield text
            has_next_text.put(False)

        self._send_texts(list(iter_clauses()) if is_text_complete else iter_clauses())
        try:
            while has_next_text.get(timeout=deadline.get_remaining_seconds("the text")):
                yield from self._receive_messages_until("is_final", deadline)
        except Empty:
            raise deadline.build_timeout_error("the text") from None

    def _send_texts(self, texts: Iterable[str], closing_event: str = "") -> None:
        """Send `texts`, then `closing_event` if given. An iterator is sent from a thread."""
        connection = self.connection  # The thread must not write to a later connection.

        def send_text(text: str) -> None:
            connection.send_message({"event": "task_continue", "text": text})

        def end_text() -> None:
            if closing_event:
                connection.send_message({"event": closing_event})

        connection.send_text_stream(texts, send_text, end_text)

    def _receive_messages_until(self, terminator: str, deadline: Deadline) -> Iterator[JsonObject]:
        """Yield messages up to and including the one whose event or flag is `terminator`."""
        while True:
            text = self.connection.receive_message(deadline, terminator)
            message = self._parse_message(text)
            yield message
            if message.get("event") == terminator or message.get(terminator):
                return
            if message.get("event") in ("task_finished", "task_canceled"):
                raise EngineUnavailableError(
                    f"the service sent {message['event']} before {terminator}"
                )

    def _parse_message(self, text: str | bytes, trace_id: str = "") -> JsonObject:
        """Parse `text`. Raise ClipError if it reports an error or an unexpected audio format."""
        message = parse_json_message(text)
        status = message.get("base_resp") or {}
        code = status.get("status_code", 0)
        if code or message.get("event") == "task_failed":
            trace_id = message.get("trace_id") or trace_id or "unknown"
            reason = format_excerpt(status.get("status_msg") or "no reason given")
            cause = _CAUSE_BY_CODE.get(code, SERVICE_FAILURE)
            raise ClipError(f"{cause} (code {code}, trace {trace_id}: {reason})")
        audio_info = message.get("extra_info") or {}
        for key, expected in self._audio_setting.items():
            if (actual := audio_info.get(f"audio_{key}") or expected) != expected:
                raise ClipError(f"the audio's {key} is {actual}, expected {expected}")
        return message

    @classmethod
    def check_settings(
        cls, settings: MiniMaxSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        super().check_settings(settings, knobs, emotions)
        if any(knob is not None for knob in knobs) or settings.prompt is not None:
            raise ValueError("MiniMax takes an emotion, but no strength. Remove tiers and prompt.")
        styles = _SPEECH_2_6_STYLES if settings.model.startswith("speech-2.6") else ()
        check_emotions(emotions, [NEUTRAL, *_EMOTION_LABELS, *styles], settings.model)

    @classmethod
    def adapt_neutral_request(cls, settings: MiniMaxSettings, request: Request) -> Request:
        # Without an emotion, the service may choose one. "calm" is its label for neutral speech.
        return replace(request, emotion="calm")

    @classmethod
    def get_caveat(cls, settings: MiniMaxSettings) -> str:
        return "The service takes an emotion by name, with no strength and no seed."


def _get_data_field(message: JsonObject) -> JsonObject:
    return message.get("data") or {}


def _attach_whitespace(text_chunks: Iterable[str]) -> Iterator[str]:
    """Prepend whitespace-only `text_chunks` to the next chunk, since the service drops them."""
    pending_text = ""
    for text_chunk in text_chunks:
        pending_text += text_chunk
        if text_chunk.strip():
            yield pending_text
            pending_text = ""
