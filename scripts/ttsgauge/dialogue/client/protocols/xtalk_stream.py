"""X-Talk's end-to-end mode: one continuous audio stream each way, with no reply boundaries."""

from collections import deque
from collections.abc import Iterator

from ttsgauge.dialogue.client.events import (
    CallEndedError,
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
)
from ttsgauge.engines.services.base import format_excerpt

_PROTOCOL_VERSION = 2
_SAMPLE_RATES = (16_000, 24_000)
_STREAM = "xtalk.audio_stream"
_HANDSHAKE_EVENT_TYPES = {
    "session.created": ServerEventType.READY,
    "session.updated": ServerEventType.CONFIGURED,
    f"{_STREAM}.started": ServerEventType.STREAM_STARTED,
}
_FRAGMENT_EVENT_TYPES = {
    "user": ServerEventType.TRANSCRIPT_DELTA,
    "assistant": ServerEventType.REPLY_TEXT_DELTA,
}


def get_stream_profile(message: Message) -> JsonObject:
    """Return the profile that `message` announces, or {} if it starts no end-to-end session."""
    if isinstance(message, bytes) or message.get("type") != "session.created":
        return {}
    return get_object(get_object(get_object(message, "session"), "xtalk"), "end_to_end")


class StreamProtocol(WireProtocol):
    """Raises CaseError if `profile` has an unknown version or audio format."""

    name = "C (end-to-end)"
    lead_in_seconds = 0
    reports_replies = False

    def __init__(self, profile: JsonObject) -> None:
        if (version := profile.get("protocol_version")) != _PROTOCOL_VERSION:
            raise CaseError(
                f"the server's end-to-end protocol has version {format_excerpt(ascii(version))}, "
                f"but only version {_PROTOCOL_VERSION} is supported"
            )
        media = get_object(profile, "media")
        is_mono_pcm = (media.get("encoding"), media.get("channels")) == ("pcm_s16le", 1)
        if not is_mono_pcm or media.get("sample_rate") not in _SAMPLE_RATES:
            raise CaseError(
                f"the server's audio format is {format_excerpt(ascii(media))}, but only mono "
                "pcm_s16le at 16 or 24 kHz is supported"
            )
        self.input_rate = self.output_rate = int(media["sample_rate"])
        self._stream_id = get_string(profile, "stream_id")
        self._unplayed_chunk_sizes: deque[int] = deque()  # in bytes
        self._played_byte_count = 0

    async def start_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        if settings.options.with_vad:
            raise CaseError(
                "the server runs an end-to-end model, which detects the turns itself. Use "
                "--without-vad"
            )
        extension = {"end_to_end_protocol": _PROTOCOL_VERSION, "output_audio_encoding": "base64"}
        channel.send_message({"type": "session.update", "session": {"xtalk": extension}})
        await channel.wait_for_event(ServerEventType.CONFIGURED, "session.updated")
        channel.send_message(self._build_control_message("ready"))
        await channel.wait_for_event(ServerEventType.STREAM_STARTED, "its model to start")

    def decode_message(self, message: Message) -> Iterator[ServerEvent]:
        if isinstance(message, bytes):
            raise CaseError("the agent sent binary audio, which this client did not ask for")
        message_type = get_string(message, "type")
        if event_type := _HANDSHAKE_EVENT_TYPES.get(message_type):
            yield ServerEvent(event_type)
        elif message_type == f"{_STREAM}.delta":
            if pcm := decode_base64(get_string(message, "delta")):
                self._unplayed_chunk_sizes.append(len(pcm))
                yield ServerEvent(ServerEventType.AUDIO, audio=pcm)
        elif message_type == "xtalk.transcript.delta":
            if event_type := _FRAGMENT_EVENT_TYPES.get(get_string(message, "speaker")):
                yield ServerEvent(event_type, text=get_string(message, "delta"))
        elif message_type == "error":
            raise build_agent_error(get_object(message, "error").get("message") or message)
        elif message_type == f"{_STREAM}.error":
            raise build_agent_error(
                f"{get_string(message, 'message')} ({get_string(message, 'code')})"
            )
        elif message_type == f"{_STREAM}.ended":
            if message.get("outcome") == "failed":
                raise build_agent_error(get_string(message, "reason"))
            raise CallEndedError("the agent ended the call")

    def encode_event(self, event: ClientEvent) -> list[Message]:
        if event.type is ClientEventType.AUDIO:
            return [event.audio]
        if event.type is not ClientEventType.CHUNK_PLAYED:
            return []
        # The server sends at most 300 ms beyond the reported progress.
        self._played_byte_count += self._unplayed_chunk_sizes.popleft()
        progress = {"played_samples": self._played_byte_count // 2}
        return [self._build_control_message("progress") | progress]

    def list_closing_messages(self) -> list[Message]:
        return [self._build_control_message("close")]

    def _build_control_message(self, command: str) -> JsonObject:
        return {"type": f"{_STREAM}.{command}", "stream_id": self._stream_id}
