"""Protocol-independent events that the agent (server) and the client exchange."""

from dataclasses import dataclass, field
from enum import Enum, auto


class CaseError(Exception):
    """The case run cannot continue. The message is stored as its failure reason."""


class HandshakeTimeoutError(CaseError):
    """The connection is open, but the agent did not send the awaited message."""


class CallEndedError(CaseError):
    """The agent ended the call normally. A run that needs no further event still completes."""


class ServerEventType(Enum):
    QUEUED = auto()
    READY = auto()
    CONFIGURED = auto()
    VAD_PROBED = auto()  # the server has revealed whether it has a VAD
    STREAM_STARTED = auto()
    SPEECH_START = auto()  # detected by the server's VAD
    SPEECH_END = auto()
    PARTIAL_TRANSCRIPT = auto()
    TRANSCRIPT = auto()
    TRANSCRIPT_DELTA = auto()  # a fragment of the user's words, which no final transcript follows
    REPLY_START = auto()
    AUDIO = auto()
    REPLY_SENT = auto()  # the server has sent all of the reply's audio
    REPLY_CANCELLED = auto()  # no further audio follows, but buffered audio still plays
    STOP = auto()
    PAUSE = auto()
    RESUME = auto()
    REPLY_TEXT = auto()
    REPLY_TEXT_DELTA = auto()  # a fragment of the agent's words, not linked to a reply
    STAGES = auto()  # the server's own timings of its pipeline stages


class ClientEventType(Enum):
    AUDIO = auto()
    SPEECH_START = auto()  # detected by the client's VAD
    SPEECH_END = auto()
    LONG_SILENCE = auto()
    CHUNK_PLAYED = auto()
    REPLY_PLAYED = auto()
    REPLY_STOPPED = auto()


@dataclass(frozen=True)
class ServerEvent:
    type: ServerEventType
    reply_id: str | None = None  # protocol A has no reply IDs
    text: str = ""
    audio: bytes = b""
    stages: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ClientEvent:
    type: ClientEventType
    reply_id: str | None = None
    audio: bytes = b""
    unacknowledged_ms: float = 0
