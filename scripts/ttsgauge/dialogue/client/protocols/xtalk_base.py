"""What X-Talk's protocols have in common: their message tables and payloads."""

from typing import ClassVar

from ttsgauge.core.credentials import redact_secrets
from ttsgauge.dialogue.client.events import (
    ClientEvent,
    ClientEventType,
    ServerEvent,
    ServerEventType,
)
from ttsgauge.dialogue.client.protocols.base import JsonObject, Message, WireProtocol
from ttsgauge.dialogue.client.protocols.fields import get_string, is_number


class XtalkProtocol(WireProtocol):
    lead_in_seconds = 0  # as in X-Talk's script
    server_event_types: ClassVar[dict[str, ServerEventType]]
    client_message_types: ClassVar[dict[ClientEventType, str]]

    def encode_event(self, event: ClientEvent) -> list[Message]:
        if event.type is ClientEventType.AUDIO:
            return [event.audio]
        if event.type not in self.client_message_types:
            return []
        message: JsonObject = {self.type_key: self.client_message_types[event.type]}
        if event.reply_id:
            message["response_id"] = event.reply_id
        if event.type is ClientEventType.REPLY_STOPPED:
            message["played_audio_ms"] = event.unacknowledged_ms
        return [message]


def parse_event(
    event_type: ServerEventType, payload: JsonObject, text_key: str
) -> ServerEvent | None:
    """Build the event from `payload`. Return None for an echo of the client's VAD event."""
    is_vad_event = event_type in (ServerEventType.SPEECH_START, ServerEventType.SPEECH_END)
    if is_vad_event and payload.get("origin") == "client":
        return None
    stage_timings = {}
    if event_type is ServerEventType.STAGES:
        stage_timings = {
            key: value for key, value in payload.items() if key.endswith("_ms") and is_number(value)
        }
    text = get_string(payload, text_key)
    # A reply may quote an API key. A transcript cannot, and redacting it could remove a real word
    # that equals a placeholder key.
    if event_type is ServerEventType.REPLY_TEXT:
        text = redact_secrets(text)
    return ServerEvent(
        event_type, get_string(payload, "response_id") or None, text, stages=stage_timings
    )
