"""OpenAI's Realtime protocol over WebSocket, as the event types of its official SDK define it.

The server knows nothing of playback. It sends audio faster than real time, and the client stops
playing when the user speaks and then reports how much was played.
"""

import base64
import itertools
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager

import aiohttp
from yarl import URL

from ttsgauge.dialogue.client.connection import Connection, TraceEntry
from ttsgauge.dialogue.client.events import (
    CaseError,
    ClientEvent,
    ClientEventType,
    HandshakeTimeoutError,
    ServerEvent,
    ServerEventType,
)
from ttsgauge.dialogue.client.protocols.base import (
    JsonObject,
    Message,
    MessageChannel,
    SessionSettings,
    WireProtocol,
)
from ttsgauge.dialogue.client.protocols.fields import (
    build_agent_error,
    decode_base64,
    get_object,
    get_string,
    list_objects,
)
from ttsgauge.dialogue.client.protocols.openai_responses import (
    Response,
    ResponseIndex,
    get_part_key,
)
from ttsgauge.dialogue.client.protocols.openai_session import (
    FUNCTION_OUTPUTS_KEY,
    SessionConfig,
    get_function_outputs,
)
from ttsgauge.dialogue.client.vad import SpeechGate
from ttsgauge.dialogue.client.websocket import (
    Endpoint,
    build_http_error,
    connect_websocket,
    open_websocket,
)
from ttsgauge.engines.services.base import format_excerpt

_TRANSCRIPTION = "conversation.item.input_audio_transcription"
_GA_NAMES = {  # by their names in the beta, which Azure's Voice Live and other servers still use
    "response.audio.delta": "response.output_audio.delta",
    "response.audio_transcript.delta": "response.output_audio_transcript.delta",
    "response.audio_transcript.done": "response.output_audio_transcript.done",
}
# These result from races between the two sides, and leave the session unchanged.
_BENIGN_ERROR_CODES = (
    "response_cancel_not_active",
    "conversation_already_has_active_response",
    "input_audio_buffer_commit_empty",
)
# The prefix of the IDs of events whose rejection affects no measurement.
_OPTIONAL_EVENT_PREFIX = "optional_"
_XTALK_MESSAGE = "the agent speaks X-Talk's dialect. Use --protocol xtalk"
_TWILIO_HINT = "If the agent uses Twilio Media Streams, set --protocol to twilio"
_MISSING_DONE_HINT = "The agent sent no response.done. If it never does, use --audio-only"
# How long session.updated is awaited if the update has only settings that the case can do without.
_OPTIONAL_UPDATE_TIMEOUT_SECONDS = 3


class OpenAiProtocol(WireProtocol):
    name = "openai"
    failure_hint = _TWILIO_HINT  # until the agent sends a message
    _channel: MessageChannel

    def __init__(self, settings: SessionSettings) -> None:
        self._settings = settings
        self._set_config(SessionConfig({}))
        self.client_stops_playback = settings.options.with_vad
        self._gate = SpeechGate() if settings.options.with_vad else None
        self._responses = ResponseIndex()
        self._partial_transcripts: dict[str, str] = {}  # by item ID
        self._committed_item_ids: set[str] = set()
        self._transcribed_item_ids: set[str] = set()
        self._pending_update: JsonObject | None = None
        self._is_user_speaking = False  # according to the client's VAD
        self._event_numbers = itertools.count(1)

    @property
    def awaits_transcript(self) -> bool:
        if self._settings.options.audio_only:
            return False
        return (
            self._config.has_transcription
            and not self._committed_item_ids <= self._transcribed_item_ids
        )

    async def negotiate_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        self._channel = channel
        await channel.wait_for_event(ServerEventType.READY, "session.created")
        self._send_update(self._config.build_update(settings, not settings.options.audio_only))
        address, timeout = settings.address, settings.timeout
        is_required = (
            settings.options.with_vad or address.voice or address.instructions or address.options
        )
        if not is_required:
            timeout = min(timeout, _OPTIONAL_UPDATE_TIMEOUT_SECONDS)
        try:
            await channel.wait_for_event(ServerEventType.CONFIGURED, "session.updated", timeout)
        except HandshakeTimeoutError:
            if is_required:
                raise
            self._pending_update = None  # The server ignores updates.
            self._set_config(self._config)

    def encode_event(self, event: ClientEvent) -> list[Message]:
        events = self._gate.filter_event(event) if self._gate else [event]
        return [message for event in events for message in self._build_messages(event)]

    def decode_message(self, message: Message) -> Iterator[ServerEvent]:
        if self.failure_hint == _TWILIO_HINT:
            self.failure_hint = ""
        if isinstance(message, bytes):
            raise CaseError(
                "the agent sent a binary message, which OpenAI's protocol lacks. Check --protocol"
            )
        message_type = get_string(message, "type")
        message_type = _GA_NAMES.get(message_type, message_type)
        if message_type == "error":
            self._handle_error(get_object(message, "error") or message)
        elif message_type.startswith("session."):
            yield from self._decode_session_event(message_type, get_object(message, "session"))
        elif message_type.startswith("response."):
            yield from self._decode_response_event(message_type, message)
        else:
            yield from self._decode_input_event(message_type, message)

    def _set_config(self, config: SessionConfig) -> None:
        self._config = config
        self._input_format = config.get_audio_format("input")
        self._output_format = config.get_audio_format("output")
        self.input_rate, self.output_rate = self._input_format.rate, self._output_format.rate
        silence_ms = config.turn_detection.get("silence_duration_ms")
        self.vad_silence_ms = silence_ms if type(silence_ms) is int else None

    def _send_update(self, session: JsonObject) -> None:
        self._pending_update = session
        self._channel.send_message({"type": "session.update", "session": session})

    def _handle_error(self, error: JsonObject) -> None:
        """Raise CaseError, unless the session can continue without effect on the measurements."""
        description = get_string(error, "message") or error
        if self._pending_update is not None:
            # Transcription is our addition, and a server may not have the model that we named.
            plain_update = self._config.build_update(self._settings, request_transcription=False)
            if plain_update != self._pending_update:
                self._send_update(plain_update)
                return
            raise CaseError(f"the agent refused session.update: {format_excerpt(str(description))}")
        is_optional = get_string(error, "event_id").startswith(_OPTIONAL_EVENT_PREFIX)
        if not (is_optional or error.get("code") in _BENIGN_ERROR_CODES):
            raise build_agent_error(description)

    def _decode_session_event(
        self, message_type: str, session: JsonObject
    ) -> Iterator[ServerEvent]:
        if message_type == "session.created":
            if "xtalk" in session:
                raise CaseError(_XTALK_MESSAGE)
            self._config = SessionConfig(session)
            yield ServerEvent(ServerEventType.READY)
        elif message_type == "session.updated" and self._pending_update is not None:
            # A server may echo only part of the session. What it does echo takes precedence.
            self._config.apply_values(self._pending_update)
            self._config.apply_values(session)
            self._pending_update = None
            self._set_config(self._config)
            yield ServerEvent(ServerEventType.CONFIGURED)

    def _decode_input_event(self, message_type: str, message: JsonObject) -> Iterator[ServerEvent]:
        item_id, turn_detection = get_string(message, "item_id"), self._config.turn_detection
        if message_type == "input_audio_buffer.speech_started":
            yield ServerEvent(ServerEventType.SPEECH_START)
            if turn_detection.get("interrupt_response") is not False:
                yield from self._stop_playback()
        elif message_type == "input_audio_buffer.speech_stopped":
            yield ServerEvent(ServerEventType.SPEECH_END)
        elif message_type == "input_audio_buffer.committed":
            self._committed_item_ids.add(item_id)
            if turn_detection.get("create_response") is False:
                self._channel.send_message({"type": "response.create"})
        elif message_type == f"{_TRANSCRIPTION}.delta":
            text = self._partial_transcripts.get(item_id, "") + get_string(message, "delta")
            self._partial_transcripts[item_id] = text
            yield ServerEvent(ServerEventType.PARTIAL_TRANSCRIPT, text=text)
        elif message_type == f"{_TRANSCRIPTION}.completed":
            self._transcribed_item_ids.add(item_id)
            yield ServerEvent(ServerEventType.TRANSCRIPT, text=get_string(message, "transcript"))
        elif message_type == f"{_TRANSCRIPTION}.failed" and not self._settings.options.audio_only:
            reason = format_excerpt(get_string(get_object(message, "error"), "message"))
            path = self._config.transcription_path
            raise CaseError(
                f"the agent could not transcribe a line ({reason}). Use --option "
                f"{path}.model=NAME, or --option {path}=null for no transcripts"
            )

    def _decode_response_event(
        self, message_type: str, message: JsonObject
    ) -> Iterator[ServerEvent]:
        if message_type.startswith("response.output_audio.playback."):
            raise CaseError(_XTALK_MESSAGE)
        response, is_new = self._responses.resolve_response(message_type, message)
        if is_new:
            self.failure_hint = ""
            yield ServerEvent(ServerEventType.REPLY_START, response.reply_id)
            if self._is_user_speaking:
                self._channel.send_message(self._build_optional_message("response.cancel"))
        part = get_part_key(message)
        match message_type:
            case "response.output_audio.delta":
                data = decode_base64(get_string(message, "delta"))
                if data and not response.is_stopped:
                    pcm = self._output_format.decode_to_pcm(data)
                    response.add_chunk(part, len(pcm))
                    yield ServerEvent(ServerEventType.AUDIO, response.reply_id, audio=pcm)
            case "response.output_audio.done" if response.is_generating:
                self.failure_hint = _MISSING_DONE_HINT
            case "response.output_audio_transcript.delta":
                text = response.transcripts.get(part, "") + get_string(message, "delta")
                response.transcripts[part] = text
            case "response.output_audio_transcript.done":
                response.transcripts[part] = get_string(message, "transcript")
            case "response.done":
                self.failure_hint = ""
                yield from self._end_response(response, get_object(message, "response"))

    def _end_response(self, response: Response, details: JsonObject) -> Iterator[ServerEvent]:
        response.is_generating = False
        if details.get("status") == "failed":
            error = get_object(get_object(details, "status_details"), "error")
            raise build_agent_error(error.get("message") or error or "a response failed")
        items = list_objects(details, "output")
        transcripts = response.transcripts.values() or [
            get_string(content, "transcript")
            for item in items
            for content in list_objects(item, "content")
        ]
        if text := " ".join(filter(None, transcripts)):
            yield ServerEvent(ServerEventType.REPLY_TEXT, response.reply_id, text)
        response.is_cancelled = details.get("status") == "cancelled"
        if not response.is_cancelled:
            yield ServerEvent(ServerEventType.REPLY_SENT, response.reply_id)
            self._answer_function_calls(
                [item for item in items if item.get("type") == "function_call"]
            )
        elif not response.is_stopped:
            response.is_stopped = True
            yield ServerEvent(ServerEventType.STOP, response.reply_id)

    def _answer_function_calls(self, calls: list[JsonObject]) -> None:
        """Send the user's fixed outputs. Without one, the server may run the function itself."""
        options = self._settings.address.options
        outputs = get_function_outputs(options)
        names = [get_string(call, "name") for call in calls]
        if unknown_names := [name for name in names if name not in outputs]:
            name = format_excerpt(unknown_names[0])
            self.failure_hint = f"Set its result with --option {FUNCTION_OUTPUTS_KEY}.{name}=TEXT"
            description = f"agent called the function '{name}'"
            if options.get("tools"):  # These are the client's functions.
                raise CaseError(f"the {description}")
            self.failure_hint = f"The {description}. {self.failure_hint}"
        elif calls:
            for call, name in zip(calls, names, strict=True):
                item = {
                    "type": "function_call_output",
                    "call_id": get_string(call, "call_id"),
                    "output": outputs[name],
                }
                self._channel.send_message({"type": "conversation.item.create", "item": item})
            self._channel.send_message({"type": "response.create"})

    def _stop_playback(self) -> Iterator[ServerEvent]:
        for response in self._responses.by_reply_id.values():
            if response.is_audible:
                response.is_stopped = True
                yield ServerEvent(ServerEventType.STOP, response.reply_id)

    def _build_messages(self, event: ClientEvent) -> Iterator[JsonObject]:
        responses = self._responses.by_reply_id
        response = responses.get(event.reply_id or "")
        match event.type:
            case ClientEventType.AUDIO:
                audio = base64.b64encode(self._input_format.encode_pcm(event.audio)).decode()
                yield {"type": "input_audio_buffer.append", "audio": audio}
            case ClientEventType.SPEECH_START:
                self._is_user_speaking = True
                for stop_event in self._stop_playback():
                    self._channel.inject_event(stop_event)
                if any(response.is_generating for response in responses.values()):
                    yield self._build_optional_message("response.cancel")
            case ClientEventType.SPEECH_END:
                self._is_user_speaking = False
                yield {"type": "input_audio_buffer.commit"}
                yield {"type": "response.create"}
            case ClientEventType.CHUNK_PLAYED if response:
                response.acknowledge_chunk()
            case ClientEventType.REPLY_STOPPED if response:
                for fields in response.truncate_parts(self.output_rate, event.unacknowledged_ms):
                    yield self._build_optional_message("conversation.item.truncate") | fields

    def _build_optional_message(self, message_type: str) -> JsonObject:
        return {
            "type": message_type,
            "event_id": f"{_OPTIONAL_EVENT_PREFIX}{next(self._event_numbers)}",
        }


def open_connection(
    settings: SessionSettings, trace: list[TraceEntry]
) -> AbstractAsyncContextManager[Connection]:
    return open_websocket(settings, trace, connect_agent)


def build_realtime_url(url_text: str, model: str) -> URL:
    """Complete a server's root or /v1 URL to the endpoint, and add `model` if it is not empty."""
    url = URL(url_text)
    path = url.path.rstrip("/")
    if not path or path.endswith("/v1"):
        url = url.with_path(f"{path or '/v1'}/realtime", keep_query=True)
    return url.update_query(model=model) if model else url


async def connect_agent(session: aiohttp.ClientSession, settings: SessionSettings) -> Endpoint:
    address = settings.address
    url = build_realtime_url(address.url, address.model)
    # Azure's preview endpoints read the key from this header.
    is_azure = (url.host or "").endswith(".azure.com")
    headers = {"api-key": address.api_key} if is_azure and address.api_key else {}
    try:
        return OpenAiProtocol(settings), await connect_websocket(session, url, headers)
    except aiohttp.WSServerHandshakeError as error:
        message = str(build_http_error("the WebSocket", error.status))
        raise CaseError(f"{message}. Check the URL's path, and --model") from None
