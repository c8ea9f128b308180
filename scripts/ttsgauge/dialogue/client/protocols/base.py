"""The interface between a session and the protocol that its agent speaks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

from ttsgauge.asr.voice_activity import FRAME_SECONDS
from ttsgauge.dialogue.adapter_source import AdapterSource
from ttsgauge.dialogue.cases.options import RunOptions
from ttsgauge.dialogue.client.events import ClientEvent, ServerEvent, ServerEventType

JsonObject = dict[str, Any]
Message = bytes | JsonObject


@dataclass(frozen=True)
class AgentAddress:
    url: str
    api_key: str = ""
    protocol: str = "auto"  # a key of `registry.CONNECTOR_PATHS`
    model: str = ""
    voice: str = ""
    instructions: str = ""
    options: JsonObject = field(default_factory=dict)  # with the placeholders resolved
    adapter: AdapterSource | None = None
    load_timeout: float | None = None  # seconds, for the adapter


@dataclass(frozen=True)
class SessionSettings:
    address: AgentAddress
    options: RunOptions
    timeout: float  # seconds, for each wait
    server_recording_path: Path | None = None  # where an X-Talk server writes its own recording


class MessageChannel(Protocol):
    """The part of a connection that a protocol uses."""

    def send_message(self, message: Message) -> None: ...

    def inject_event(self, event: ServerEvent) -> None:
        """Deliver an event that the protocol derives from the client's own events."""

    async def wait_for_event(
        self, event_type: ServerEventType, description: str, timeout: float | None = None
    ) -> None:
        """Return once `event_type` has arrived. Raise CaseError on a timeout or disconnection."""


class WireProtocol(ABC):
    """The handshake, encoder and decoder of one connection.

    The sample rates and capabilities must be final when `negotiate_session` returns.
    """

    name: str
    input_rate: int  # sample rate from the client to the server
    output_rate: int  # sample rate from the server to the client
    frame_seconds = FRAME_SECONDS  # of the microphone
    # The audio that precedes the first line. An agent's VAD may need some before it detects
    # speech: Pipecat's measures loudness over a window of 0.4 s.
    lead_in_seconds = 0.5
    reports_replies = True  # whether events delimit each reply; if not, audio-only mode is used
    client_stops_playback = False  # whether the client's VAD stops a reply without the agent
    vad_silence_ms: int | None = None  # the silence that ends a turn, if the server reports it
    failure_hint = ""  # appended to the run's error, if it fails now
    type_key: ClassVar[str] = "type"  # the JSON key that holds a message's type

    @property
    def awaits_transcript(self) -> bool:
        """Whether the agent has announced a transcript that has not arrived yet."""
        return False

    async def negotiate_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        """Wait until the agent has accepted the connection. The session then encodes its clips."""
        return

    async def start_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        """Finish the handshake. The session's clock and microphone start when this returns."""
        return

    def select_protocol(self, message: Message) -> WireProtocol:
        """Return the protocol for `message` and all later ones: another, if it reveals a dialect.

        A protocol selected during `negotiate_session` performs its own handshake.
        """
        return self

    @abstractmethod
    def decode_message(self, message: Message) -> Iterator[ServerEvent]:
        """Yield the events in `message`. Raise CaseError if it is invalid or reports an error."""

    @abstractmethod
    def encode_event(self, event: ClientEvent) -> list[Message]:
        """Return the messages for `event`, which may be none."""

    def summarize_message(self, message: JsonObject) -> JsonObject:
        """Return `message` as it is traced. Long values are elided in any case."""
        return message

    def list_closing_messages(self) -> list[Message]:
        """Return the messages to send before the connection is closed."""
        return []
