"""Volcengine's Doubao voices, over the bidirectional WebSocket of its v3 API."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal
from uuid import uuid4

from pydantic import Field

from ttsgauge.core.audio import Audio
from ttsgauge.core.errors import ClipError, EngineUnavailableError
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import Knob, Request, check_emotions, check_knobs, check_prompt
from ttsgauge.engines.services import volcengine_voices as voices
from ttsgauge.engines.services.base import (
    BAD_PARAMETER,
    RATE_LIMIT,
    Credential,
    Deadline,
    JsonObject,
    ServiceEngine,
    ServiceSettings,
    decode_pcm_stream,
    format_excerpt,
)
from ttsgauge.engines.services.volcengine_frames import (
    Event,
    Frame,
    MessageType,
    decode_frame,
    encode_frame,
)
from ttsgauge.engines.services.websocket import WebSocketConnection
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.io.config_types import Name

_SUCCESS_CODE = 20000000
_TRACE_HEADER = "X-Tt-Logid"
_SHUTDOWN_TIMEOUT_SECONDS = 1
_PercentChange = Annotated[int, Field(ge=-50, le=100)]
_TERMINAL_EVENTS = {
    Event.CONNECTION_FAILED,
    Event.CONNECTION_FINISHED,
    Event.SESSION_CANCELED,
    Event.SESSION_FINISHED,
    Event.SESSION_FAILED,
}
# One code has several causes, so the message is matched too. The first match wins.
_PATTERN_BY_CAUSE = {
    RATE_LIMIT: r"\b45000292\b|quota exceeded",
    BAD_PARAMETER: r"\b(45000001|45002000|45002001)\b|resource ID is mismatched",
}
_FORBIDDEN_ADDITIONS = {
    "cache_config": "replays stored audio, so no synthesis would be measured",
    "silence_duration": "pads the audio, which would understate the real-time factor",
    "context_texts": "is generated from the emotion and the prompt",
}


class _VolcengineCredentials(EngineSettings):
    app_id: Credential = "env:VOLC_TTS_APPID"
    access_token: Credential = "env:VOLC_TTS_TOKEN"
    api_key: Credential = None  # replaces the other two


class VolcengineSettings(ServiceSettings, _VolcengineCredentials):
    url: str = "wss://openspeech.bytedance.com/api/v3/tts/bidirection"
    voice: Name = "zh_female_shuangkuaisisi_emo_v2_mars_bigtts"
    resource_id: Name | None = None
    model: Name | None = None
    sample_rate: Literal[8000, 16000, 22050, 24000, 32000, 44100, 48000] = 16000
    speech_rate: _PercentChange | None = None
    loudness_rate: _PercentChange | None = None
    additions: dict[str, Any] = Field(default={})


class VolcengineEngine(ServiceEngine[VolcengineSettings]):
    settings_model = VolcengineSettings
    summary = "Volcengine Doubao: bidirectional WebSocket, with emotion_scale as its knob"
    output_version = 1
    knob_name = "emotion_scale"
    speaks_neutrally = True
    credential_keys = ("app_id", "access_token", "api_key")
    prompt_templates: ClassVar[dict[str, str]] = {
        "en": "Sound {degree} {emotion}.",
        "zh": "请用{degree}{emotion}的语气说。",
    }
    connection: WebSocketConnection

    def open_connection(self, deadline: Deadline) -> None:
        header_names = {
            "app_id": "X-Api-App-Key",
            "access_token": "X-Api-Access-Key",
            "api_key": "X-Api-Key",
        }
        headers = {header_names[key]: secret for key, secret in self.secrets.items()}
        headers |= {
            "X-Api-Resource-Id": _get_resource_id(self.settings),
            "X-Api-Connect-Id": str(uuid4()),
        }
        self.connection = WebSocketConnection(
            self.settings.url, headers, deadline, _TRACE_HEADER, _find_cause
        )
        self.connection.send_message(_encode_command(Event.START_CONNECTION))
        self._expect_event(Event.CONNECTION_STARTED, deadline)

    def close_connection(self) -> None:
        if self.connection and self.connection.is_open:
            self.connection.send_message(_encode_command(Event.FINISH_CONNECTION))
            with suppress(Exception):  # All requests are complete, so an error is irrelevant.
                self._expect_event(Event.CONNECTION_FINISHED, Deadline(_SHUTDOWN_TIMEOUT_SECONDS))
        super().close_connection()

    def request_audio(
        self, request: Request, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[Audio]:
        return decode_pcm_stream(
            self._run_session(request, text_chunks, deadline), self.settings.sample_rate
        )

    def _run_session(
        self, request: Request, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[bytes]:
        """Run one session, and yield its PCM chunks."""
        # The sender thread may outlive a failure, and must not write to a later connection.
        connection, session_id = self.connection, str(uuid4())
        parameters = _build_parameters(self.settings, request)
        connection.send_message(_encode_command(Event.START_SESSION, session_id, parameters))
        session_id = self._expect_event(Event.SESSION_STARTED, deadline).id or session_id

        def send_text(text: str) -> None:
            if text:
                connection.send_message(
                    _encode_command(Event.TASK_REQUEST, session_id, parameters | {"text": text})
                )

        def end_text() -> None:
            connection.send_message(_encode_command(Event.FINISH_SESSION, session_id))

        text_ended = connection.send_text_stream(text_chunks, send_text, end_text)
        while True:
            frame = self._receive_frame(Event.SESSION_FINISHED, deadline)
            if frame.id not in ("", session_id):
                raise ClipError(
                    self._append_trace_id(f"received a frame of another session, {frame.id}")
                )
            if not _is_audio_frame(frame):
                break
            yield frame.payload
        if not text_ended.is_set():
            raise ClipError(
                self._append_trace_id("the service ended the session before the text ended")
            )

    def _expect_event(self, event: Event, deadline: Deadline) -> Frame:
        if _is_audio_frame(frame := self._receive_frame(event, deadline)):
            raise ClipError(self._append_trace_id("the service sent audio outside a session"))
        return frame

    def _receive_frame(self, event: Event, deadline: Deadline) -> Frame:
        """Return the next audio frame, or `event` if it reports success. Otherwise raise."""
        while True:
            try:
                message = self.connection.receive_message(deadline, event.name)
            except EngineUnavailableError as error:
                raise EngineUnavailableError(self._append_trace_id(str(error))) from None
            if isinstance(message, str):
                raise self._build_service_error("an error", message)
            frame = decode_frame(message)
            if frame.message_type == MessageType.ERROR:
                raise self._build_service_error(f"error {frame.error_code}", frame.payload)
            if _is_audio_frame(frame) or (frame.event == event and _has_success_code(frame)):
                return frame
            if frame.event == event or frame.event in _TERMINAL_EVENTS:
                raise self._build_service_error(Event(frame.event).name, frame.payload)

    def _build_service_error(self, description: str, body: bytes | str) -> ClipError:
        reason = f"the service sent {description}: {format_excerpt(body)}"
        if cause := _find_cause(reason):
            reason = f"{cause}: {reason}"
        return ClipError(self._append_trace_id(reason))

    def _append_trace_id(self, reason: str) -> str:
        trace_id = self.connection.get_header(_TRACE_HEADER)
        return f"{reason} ({_TRACE_HEADER} {trace_id})" if trace_id else reason

    @classmethod
    def list_required_credentials(cls, settings: VolcengineSettings) -> list[str]:
        return ["api_key"] if settings.api_key is not None else ["app_id", "access_token"]

    @classmethod
    def check_settings(
        cls, settings: VolcengineSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        super().check_settings(settings, knobs, emotions)
        voice, resource_id = settings.voice, _get_resource_id(settings)
        if (model := voices.infer_model(voice)) and model != _get_model(settings):
            raise ValueError(f"{resource_id} does not serve {voice}. Set resource_id: {model}.")
        for key in settings.additions:
            if key in _FORBIDDEN_ADDITIONS:
                raise ValueError(f"additions.{key} {_FORBIDDEN_ADDITIONS[key]}. Remove it.")
            if key.startswith("mute_cut_") and _get_model(settings) == voices.TTS_2:
                raise ValueError(f"a 2.0 voice does not support additions.{key}. Remove it.")
        tiers = [knob for knob in knobs if knob is not None]
        non_neutral_emotions = [emotion for emotion in emotions if emotion != NEUTRAL]
        if _get_model(settings) == voices.TTS_2:
            _check_version_2_voice(settings, tiers, non_neutral_emotions)
        else:
            _check_emotion_scale(settings, tiers, non_neutral_emotions)

    @classmethod
    def get_caveat(cls, settings: VolcengineSettings) -> str:
        voice = settings.voice
        if _get_model(settings) == voices.TTS_2:
            caveat = f"Volcengine's {voice} has no numeric knob, so any tiers are wordings."
        else:
            caveat = (
                f"Volcengine's {voice} was driven by emotion_scale (4 without tiers), which the "
                "vendor calls non-linear: 3 and 5 may sound alike."
            )
            if voices.list_emotions(voice) is None:
                caveat += " This voice's emotions are not known, and it may ignore some."
        return f"{caveat} The service takes no seed."


def _get_resource_id(settings: VolcengineSettings) -> str:
    """Return `resource_id`, or infer it from the voice. Raise ValueError if that fails."""
    resource_id = settings.resource_id or voices.infer_model(settings.voice)
    if not resource_id:
        raise ValueError(
            f"the name {settings.voice} does not identify its model. Set resource_id, such as "
            f"{voices.TTS_1}, {voices.TTS_2} or, for a cloned voice, seed-icl-2.0."
        )
    return resource_id


def _get_model(settings: VolcengineSettings) -> str | None:
    model = voices.MODEL_BY_RESOURCE.get(_get_resource_id(settings))
    return model or voices.infer_model(settings.voice)


def _check_version_2_voice(
    settings: VolcengineSettings, tiers: Sequence[Knob], emotions: Sequence[str]
) -> None:
    if not all(isinstance(tier, str) for tier in tiers):
        raise ValueError(
            f"the 2.0 voice {settings.voice} has no emotion_scale. Set tiers to prompts, or choose "
            "a 1.0 voice with _emo_ in its name."
        )
    check_prompt(settings, emotions)


def _check_emotion_scale(
    settings: VolcengineSettings, tiers: Sequence[Knob], emotions: Sequence[str]
) -> None:
    voice = settings.voice
    check_knobs(tiers, "emotion_scale", 1, 5)
    if settings.prompt is not None:
        raise ValueError(
            f"only a 2.0 voice supports a prompt, and {voice} is not one. Remove prompt."
        )
    if (supported_emotions := voices.list_emotions(voice)) is None:
        return
    if emotions and not supported_emotions:
        raise ValueError(f"{voice} takes no emotion. Choose a voice with _emo_ in its name.")
    check_emotions(emotions, supported_emotions, voice)


def _build_parameters(settings: VolcengineSettings, request: Request) -> JsonObject:
    """Build the `req_params` of a session."""
    audio_parameters: JsonObject = {"format": "pcm", "sample_rate": settings.sample_rate}
    if settings.speech_rate is not None:
        audio_parameters["speech_rate"] = settings.speech_rate
    if settings.loudness_rate is not None:
        audio_parameters["loudness_rate"] = settings.loudness_rate
    additions = dict(settings.additions)
    if request.emotion != NEUTRAL and _get_model(settings) == voices.TTS_2:
        if not request.prompt:
            raise ClipError("a 2.0 voice takes its emotion from the prompt, which is empty")
        additions["context_texts"] = [request.prompt]
    elif request.emotion != NEUTRAL:
        audio_parameters["emotion"] = voices.EMOTION_LABELS.get(request.emotion, request.emotion)
        if request.knob is not None:
            audio_parameters["emotion_scale"] = request.knob
    parameters: JsonObject = {"speaker": settings.voice, "audio_params": audio_parameters}
    if settings.model is not None:
        parameters["model"] = settings.model
    if additions:
        # The API takes this object as a JSON string.
        parameters["additions"] = json.dumps(additions, ensure_ascii=False)
    return parameters


def _encode_command(
    event: Event, session_id: str = "", parameters: JsonObject | None = None
) -> bytes:
    body: JsonObject = {}
    if parameters:
        body = {"user": {"uid": "ttsgauge"}, "event": event, "namespace": "BidirectionalTTS"}
        body["req_params"] = parameters
    return encode_frame(Frame(MessageType.REQUEST, event, session_id, json.dumps(body).encode()))


def _is_audio_frame(frame: Frame) -> bool:
    return frame.message_type == MessageType.AUDIO or (
        frame.event == Event.TTS_RESPONSE and not frame.is_json
    )


def _has_success_code(frame: Frame) -> bool:
    status_code = json.loads(frame.payload or b"{}").get("status_code", _SUCCESS_CODE)
    return bool(status_code == _SUCCESS_CODE)


def _find_cause(reason: str) -> str | None:
    for cause, pattern in _PATTERN_BY_CAUSE.items():
        if re.search(pattern, reason):
            return cause
    return None
