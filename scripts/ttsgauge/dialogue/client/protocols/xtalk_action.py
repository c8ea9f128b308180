"""X-Talk's protocols on /ws, whose messages have an `action`."""

from collections.abc import Iterator
from typing import ClassVar

from ttsgauge.dialogue.client.events import ClientEventType, ServerEvent, ServerEventType
from ttsgauge.dialogue.client.protocols.base import Message, MessageChannel, SessionSettings
from ttsgauge.dialogue.client.protocols.fields import (
    build_agent_error,
    get_object,
    get_string,
)
from ttsgauge.dialogue.client.protocols.xtalk_base import XtalkProtocol, parse_event


class ActionProtocol(XtalkProtocol):
    """Protocols A and B. B adds an ID to each reply, which the client echoes."""

    name = "A"
    input_rate = 16_000
    output_rate = 48_000
    type_key = "action"
    server_event_types: ClassVar = {
        "queue_status": ServerEventType.QUEUED,
        "session_attached": ServerEventType.READY,
        "vad_speech_start": ServerEventType.SPEECH_START,
        "vad_speech_end": ServerEventType.SPEECH_END,
        "update_asr": ServerEventType.PARTIAL_TRANSCRIPT,
        "finish_asr": ServerEventType.TRANSCRIPT,
        "start_tts": ServerEventType.REPLY_START,
        "tts_finished": ServerEventType.REPLY_SENT,
        "stop_tts": ServerEventType.STOP,
        "pause_tts": ServerEventType.PAUSE,
        "resume_tts": ServerEventType.RESUME,
        "update_resp": ServerEventType.REPLY_TEXT,
        "finish_resp": ServerEventType.REPLY_TEXT,
        "latency_metrics": ServerEventType.STAGES,
    }
    client_message_types: ClassVar = {
        ClientEventType.SPEECH_START: "vad_speech_start",
        ClientEventType.SPEECH_END: "vad_speech_end",
        ClientEventType.CHUNK_PLAYED: "tts_chunk_played",
        ClientEventType.REPLY_PLAYED: "tts_playback_finished",
        ClientEventType.REPLY_STOPPED: "tts_playback_stopped",
    }

    def __init__(self) -> None:
        self._last_reply_id: str | None = None

    async def negotiate_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        channel.send_message({"action": "attach_session", "session_id": None})
        await channel.wait_for_event(ServerEventType.READY, "session_attached")

    async def start_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        if path := settings.server_recording_path:
            channel.send_message({"action": "session_config", "recording_path": str(path)})

    def decode_message(self, message: Message) -> Iterator[ServerEvent]:
        if isinstance(message, bytes):
            yield ServerEvent(ServerEventType.AUDIO, self._last_reply_id, audio=message)
            return
        action = get_string(message, "action")
        if action == "error":
            raise build_agent_error(message.get("data"))
        if not (event_type := self.server_event_types.get(action)):
            return
        if not (event := parse_event(event_type, get_object(message, "data"), "text")):
            return
        if event_type is ServerEventType.REPLY_START:
            self._last_reply_id = event.reply_id
            if event.reply_id:
                self.name = "B"
        yield event
