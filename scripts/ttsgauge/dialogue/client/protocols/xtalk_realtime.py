"""X-Talk's dialect of the Realtime protocol, on /v1/realtime."""

import math
from collections.abc import Iterator
from typing import ClassVar

from ttsgauge.dialogue.client.events import (
    CaseError,
    ClientEvent,
    ClientEventType,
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
    is_number,
)
from ttsgauge.dialogue.client.protocols.xtalk_base import XtalkProtocol, parse_event
from ttsgauge.dialogue.client.protocols.xtalk_stream import StreamProtocol, get_stream_profile
from ttsgauge.dialogue.client.vad import SpeechGate

_NO_VAD_MESSAGE = "No backend VAD model is configured"


class RealtimeProtocol(XtalkProtocol):
    """Protocol C."""

    name = "C"
    input_rate = output_rate = 24_000
    _PLAYBACK = "response.output_audio.playback"
    _TRANSCRIPTION = "conversation.item.input_audio_transcription"
    server_event_types: ClassVar = {
        "session.queue.updated": ServerEventType.QUEUED,
        "session.created": ServerEventType.READY,
        "session.updated": ServerEventType.CONFIGURED,
        "input_audio_buffer.speech_started": ServerEventType.SPEECH_START,
        "input_audio_buffer.speech_stopped": ServerEventType.SPEECH_END,
        f"{_TRANSCRIPTION}.completed": ServerEventType.TRANSCRIPT,
        "response.output_audio.done": ServerEventType.REPLY_SENT,
        f"{_PLAYBACK}.stop": ServerEventType.STOP,
        f"{_PLAYBACK}.pause": ServerEventType.PAUSE,
        f"{_PLAYBACK}.resume": ServerEventType.RESUME,
        f"{_PLAYBACK}.updated": ServerEventType.REPLY_TEXT,
        f"{_PLAYBACK}.done": ServerEventType.REPLY_TEXT,
        "session.latency.updated": ServerEventType.STAGES,
    }
    client_message_types: ClassVar = {
        ClientEventType.SPEECH_START: "input_audio_buffer.speech_start",
        ClientEventType.SPEECH_END: "input_audio_buffer.commit",
        # The server buffers at most 60 s of input that is not part of a finished turn.
        ClientEventType.LONG_SILENCE: "input_audio_buffer.clear",
        ClientEventType.CHUNK_PLAYED: f"{_PLAYBACK}.chunk_played",
        ClientEventType.REPLY_PLAYED: f"{_PLAYBACK}.finished",
        ClientEventType.REPLY_STOPPED: f"{_PLAYBACK}.stopped",
    }

    def __init__(self) -> None:
        self._partial_transcripts: dict[str, tuple[float, str]] = {}  # item ID: (revision, text)
        self._turn_detection: JsonObject = {}  # as announced in session.created
        self._is_probing_vad = False
        self._may_have_vad = True
        self._gate: SpeechGate | None = None

    def select_protocol(self, message: Message) -> WireProtocol:
        profile = get_stream_profile(message)
        return StreamProtocol(profile) if profile else self

    async def negotiate_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        await channel.wait_for_event(ServerEventType.READY, "session.created")

    async def start_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        """Disable or tune the server's VAD, if the options require it.

        With client VAD, a server without a VAD keeps its settings, as under X-Talk's own client:
        it retains 1 s of pre-roll. Setting `turn_detection` to null would disable its turn
        detector, and make it recognize all audio since the last turn.
        """
        if settings.options.with_vad:
            await self._probe_vad(channel)
            if not self._may_have_vad:
                return
            turn_detection, self._gate = None, SpeechGate()
        elif redemption_ms := settings.options.vad_redemption_ms:
            turn_detection = {"type": "server_vad", "silence_duration_ms": redemption_ms}
        else:
            return
        channel.send_message(_build_session_update(turn_detection))
        await channel.wait_for_event(ServerEventType.CONFIGURED, "session.updated")

    async def _probe_vad(self, channel: MessageChannel) -> None:
        """Set `_may_have_vad` by changing the threshold, which a server without a VAD refuses.

        The session reports `server_vad` in either case.
        """
        if not is_number(threshold := self._turn_detection.get("threshold")):
            return
        self._is_probing_vad = True
        other_threshold = 0.4 if threshold == 0.6 else 0.6
        channel.send_message(
            _build_session_update(self._turn_detection | {"threshold": other_threshold})
        )
        await channel.wait_for_event(ServerEventType.VAD_PROBED, "session.updated")

    def encode_event(self, event: ClientEvent) -> list[Message]:
        messages = []
        for passed_event in self._gate.filter_event(event) if self._gate else [event]:
            messages += super().encode_event(passed_event)
        return messages

    def decode_message(self, message: Message) -> Iterator[ServerEvent]:
        if isinstance(message, bytes):
            raise CaseError("the agent sent binary audio, which this client did not ask for")
        message_type, response = get_string(message, "type"), get_object(message, "response")
        error = get_object(message, "error")
        if message_type == "session.created":
            audio_input = get_object(get_object(get_object(message, "session"), "audio"), "input")
            self._turn_detection = get_object(audio_input, "turn_detection")
        if self._is_probing_vad and (
            message_type == "session.updated" or error.get("type") == "invalid_request_error"
        ):
            self._is_probing_vad = False
            self._may_have_vad = error.get("message") != _NO_VAD_MESSAGE
            yield ServerEvent(ServerEventType.VAD_PROBED)
        elif message_type in ("error", f"{self._TRANSCRIPTION}.failed"):
            raise build_agent_error(error.get("message") or message)
        elif message_type == "response.created":
            yield ServerEvent(ServerEventType.REPLY_START, get_string(response, "id"))
        elif message_type == "response.done":
            status, reply_id = response.get("status"), get_string(response, "id")
            if status == "failed":
                raise build_agent_error(response.get("status_details") or "a response failed")
            if status == "cancelled":
                yield ServerEvent(ServerEventType.REPLY_CANCELLED, reply_id)
            else:
                yield ServerEvent(ServerEventType.REPLY_SENT, reply_id)
        elif message_type == "response.output_audio.delta":
            # An empty delta yields no event, because the server expects no acknowledgement of it.
            if pcm := decode_base64(get_string(message, "delta")):
                reply_id = get_string(message, "response_id")
                yield ServerEvent(ServerEventType.AUDIO, reply_id, audio=pcm)
        elif message_type == f"{self._TRANSCRIPTION}.delta":
            yield from self._apply_transcript_delta(message)
        elif event_type := self.server_event_types.get(message_type):
            text_key = "text"
            if event_type is ServerEventType.TRANSCRIPT:
                text_key = "transcript"
                # An infinite revision makes every later delta of this item stale.
                self._partial_transcripts[get_string(message, "item_id")] = math.inf, ""
            if event := parse_event(event_type, message, text_key):
                yield event

    def _apply_transcript_delta(self, message: JsonObject) -> Iterator[ServerEvent]:
        """Yield the updated partial transcript, unless the delta's revision is stale."""
        item_id, extension = get_string(message, "item_id"), get_object(message, "xtalk")
        last_revision, text = self._partial_transcripts.get(item_id, (-1, ""))
        has_revision = is_number(extension.get("revision"))
        revision = extension["revision"] if has_revision else last_revision + 1
        if revision > last_revision:
            delta = get_string(message, "delta")
            text = delta if extension.get("mode") == "replace" else text + delta
            self._partial_transcripts[item_id] = revision, text
            yield ServerEvent(ServerEventType.PARTIAL_TRANSCRIPT, text=text)


def _build_session_update(turn_detection: JsonObject | None) -> JsonObject:
    session = {"audio": {"input": {"turn_detection": turn_detection}}}
    return {"type": "session.update", "session": session}
