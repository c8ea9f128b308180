"""Twilio's bidirectional Media Streams, with ttsgauge in Twilio's role.

https://www.twilio.com/docs/voice/media-streams/websocket-messages
"""

import base64
import itertools
import secrets
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from ttsgauge.dialogue.client.events import (
    CaseError,
    ClientEvent,
    ClientEventType,
    ServerEvent,
    ServerEventType,
)
from ttsgauge.dialogue.client.protocols.audio_formats import MULAW
from ttsgauge.dialogue.client.protocols.base import (
    JsonObject,
    Message,
    MessageChannel,
    SessionSettings,
    WireProtocol,
)
from ttsgauge.dialogue.client.protocols.fields import decode_base64, get_object, get_string

_FRAME_MS = 20


def _create_sid(prefix: str) -> str:
    return prefix + secrets.token_hex(16)


@dataclass(frozen=True)
class CallIds:
    """Identifiers in Twilio's format, which belong to no real account or call."""

    account_sid: str = "AC" + "0" * 32
    call_sid: str = field(default_factory=lambda: _create_sid("CA"))
    stream_sid: str = field(default_factory=lambda: _create_sid("MZ"))


class TwilioProtocol(WireProtocol):
    name = "twilio"
    input_rate = output_rate = MULAW.rate
    frame_seconds = _FRAME_MS / 1000
    reports_replies = False
    type_key = "event"

    def __init__(self, ids: CallIds, custom_parameters: dict[str, str]) -> None:
        self._ids, self._custom_parameters = ids, custom_parameters
        self._channel: MessageChannel | None = None
        self._sequence_numbers = itertools.count(1)
        self._sent_frame_count = 0
        # The count is each chunk's reply ID. It identifies the acknowledgements of chunks that
        # ended just before a clear, which are encoded after the clear was decoded.
        self._clear_count = 0
        # For each chunk that has not ended, the names of the marks that follow it.
        self._marks_by_chunk: deque[list[str]] = deque()

    async def start_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        self._channel = channel
        channel.send_message({"event": "connected", "protocol": "Call", "version": "1.0.0"})
        start = {
            "accountSid": self._ids.account_sid,
            "streamSid": self._ids.stream_sid,
            "callSid": self._ids.call_sid,
            "tracks": ["inbound"],
            "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": MULAW.rate, "channels": 1},
            "customParameters": self._custom_parameters,
        }
        channel.send_message(self._build_message("start", start))

    def encode_event(self, event: ClientEvent) -> list[Message]:
        if event.type is ClientEventType.AUDIO:
            media = {
                "track": "inbound",
                "chunk": str(self._sent_frame_count + 1),
                "timestamp": str(self._sent_frame_count * _FRAME_MS),
                "payload": base64.b64encode(MULAW.encode_pcm(event.audio)).decode(),
            }
            self._sent_frame_count += 1
            return [self._build_message("media", media)]
        if event.type is ClientEventType.CHUNK_PLAYED and event.reply_id == str(self._clear_count):
            names = self._marks_by_chunk.popleft()
            return [self._build_message("mark", {"name": name}) for name in names]
        return []

    def list_closing_messages(self) -> list[Message]:
        if not self._channel:
            return []
        stop = {"accountSid": self._ids.account_sid, "callSid": self._ids.call_sid}
        return [self._build_message("stop", stop)]

    def decode_message(self, message: Message) -> Iterator[ServerEvent]:
        if isinstance(message, bytes):
            raise CaseError(
                "the agent sent a binary message, but Twilio accepts only JSON. Check --protocol"
            )
        event_name = get_string(message, "event")
        if event_name not in ("media", "mark", "clear"):
            if message.get("type") == "session.created":
                raise CaseError("the agent speaks a Realtime protocol. Use --protocol openai")
            return
        if message.get("streamSid") != self._ids.stream_sid:
            raise CaseError(
                f"the agent sent {event_name} without the streamSid of the start message, which "
                f"Twilio requires"
            )
        if event_name == "media":
            if data := decode_base64(get_string(get_object(message, "media"), "payload")):
                self._marks_by_chunk.append([])
                pcm = MULAW.decode_to_pcm(data)
                yield ServerEvent(ServerEventType.AUDIO, str(self._clear_count), audio=pcm)
        elif event_name == "mark":
            name = get_string(get_object(message, "mark"), "name")
            if self._marks_by_chunk:
                self._marks_by_chunk[-1].append(name)
            else:
                self._echo_mark(name)
        else:
            for name in itertools.chain.from_iterable(self._marks_by_chunk):
                self._echo_mark(name)
            self._marks_by_chunk.clear()
            self._clear_count += 1
            yield ServerEvent(ServerEventType.STOP)

    def summarize_message(self, message: JsonObject) -> JsonObject:
        if payload := get_string(media := get_object(message, "media"), "payload"):
            return message | {"media": media | {"payload": f"({len(payload)} characters)"}}
        return message

    def _echo_mark(self, name: str) -> None:
        assert self._channel  # The agent has the streamSid, so the session has started.
        self._channel.send_message(self._build_message("mark", {"name": name}))

    def _build_message(self, event_name: str, body: JsonObject) -> JsonObject:
        return {
            "event": event_name,
            "sequenceNumber": str(next(self._sequence_numbers)),
            event_name: body,
            "streamSid": self._ids.stream_sid,
        }
