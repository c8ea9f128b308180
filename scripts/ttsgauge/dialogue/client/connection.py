"""Exchange timestamped messages with an agent, over any transport, and trace them."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ttsgauge.core.credentials import mask_settings
from ttsgauge.dialogue.client.events import (
    CallEndedError,
    CaseError,
    HandshakeTimeoutError,
    ServerEvent,
    ServerEventType,
)
from ttsgauge.dialogue.client.protocols.base import (
    JsonObject,
    Message,
    SessionSettings,
    WireProtocol,
)

MAX_MESSAGES = 1_000_000
MAX_TEXT_BYTES = 2**28
QUEUE_TIMEOUT_SECONDS = 600
_MAX_TRACED_CHARACTERS = 2000


@dataclass(frozen=True)
class ConnectionClosed:
    """The last item that a connection delivers."""

    reason: str
    is_clean: bool = False

    @classmethod
    def from_error(cls, error: CaseError) -> ConnectionClosed:
        return cls(str(error), is_clean=isinstance(error, CallEndedError))


class TraceEntry(NamedTuple):
    time: float
    is_outgoing: bool
    message_type: str
    payload: JsonObject


TimedEvent = tuple[float, ServerEvent | ConnectionClosed]


class Connection(ABC):
    """Queues the agent's events with their arrival times. A subclass provides the transport.

    Every message is appended to `trace`. All times are those of the event loop's clock.
    """

    def __init__(self, protocol: WireProtocol, trace: list[TraceEntry], timeout: float) -> None:
        self.protocol, self._trace, self._timeout = protocol, trace, timeout
        self._inbox: asyncio.Queue[TimedEvent] = asyncio.Queue()
        self._clock = asyncio.get_running_loop().time
        self._text_byte_count = 0
        self.handshake_events: list[TimedEvent] = []  # including a greeting, if one has started
        # When a frame was sent and when it left, for each one that the transport delayed.
        self.late_frames: list[tuple[float, float]] = []

    def inject_event(self, event: ServerEvent) -> None:
        self._inbox.put_nowait((self._clock(), event))

    def send_message(self, message: Message) -> None:
        self._trace_message(self._clock(), message, is_outgoing=True)
        self._transmit_message(message)

    @abstractmethod
    def _transmit_message(self, message: Message) -> None:
        """Queue `message` without blocking, so that a stalled agent cannot delay the clock."""

    async def receive_events(self, deadline: float) -> list[TimedEvent]:
        """Wait for an event and return all queued ones. Return an empty list at `deadline`."""
        events = []
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                events.append(await self._inbox.get())
        return events + [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]

    async def wait_for_event(
        self, event_type: ServerEventType, description: str, timeout: float | None = None
    ) -> None:
        """Wait until `handshake_events` has `event_type`. Raise CaseError if it does not arrive."""
        start_time, timeout, events = self._clock(), timeout or self._timeout, self.handshake_events
        while True:
            received_types = {event.type for _, event in events if isinstance(event, ServerEvent)}
            if event_type in received_types:
                return
            if events and isinstance(last_event := events[-1][1], ConnectionClosed):
                raise CaseError(f"{last_event.reason}, while we waited for {description}")
            if event_type is ServerEventType.READY and ServerEventType.QUEUED in received_types:
                timeout = max(timeout, QUEUE_TIMEOUT_SECONDS)
                description = "a place in the server's queue"
            if self._clock() >= start_time + timeout:
                raise HandshakeTimeoutError(
                    f"timed out after {timeout:g} s, waiting for {description}"
                )
            events.extend(await self.receive_events(start_time + timeout))

    def _deliver_message(self, time: float, message: Message, text_byte_count: int = 0) -> None:
        """Trace and decode a message that arrived at `time`. Raise CaseError if it is invalid."""
        self._trace_message(time, message, is_outgoing=False)
        self._text_byte_count += text_byte_count
        if len(self._trace) > MAX_MESSAGES or self._text_byte_count > MAX_TEXT_BYTES:
            raise CaseError("the agent flooded the connection with messages")
        self.protocol = self.protocol.select_protocol(message)
        for event in self.protocol.decode_message(message):
            self._inbox.put_nowait((time, event))

    def _deliver_closure(self, closure: ConnectionClosed) -> None:
        self._inbox.put_nowait((self._clock(), closure))

    def _trace_message(self, time: float, message: Message, is_outgoing: bool) -> None:
        payload: JsonObject
        if isinstance(message, bytes):
            message_type = "audio"
            payload = {"bytes": len(message), "silent": message.count(0) == len(message)}
        else:
            message_type = str(message.get(self.protocol.type_key))[:100]
            payload = _elide_long_values(self.protocol.summarize_message(message))
        self._trace.append(TraceEntry(time, is_outgoing, message_type, payload))


# Opens a connection, or raises CaseError. `protocols.registry` names one for each protocol.
Connector = Callable[[SessionSettings, list[TraceEntry]], AbstractAsyncContextManager[Connection]]


def _elide_long_values(value: Any, max_depth: int = 10) -> Any:
    """Replace each value above `_MAX_TRACED_CHARACTERS` by its length."""
    if isinstance(value, dict) and max_depth:
        return {
            key: _elide_long_values(child_value, max_depth - 1)
            for key, child_value in value.items()
        }
    if (
        isinstance(value, dict | list | str)
        and (character_count := len(str(value))) > _MAX_TRACED_CHARACTERS
    ):
        return f"({character_count} characters)"
    return value


def format_trace_lines(trace: list[TraceEntry], clock_origin: float) -> list[str]:
    """Return one JSON line per entry, with times relative to `clock_origin` and keys masked."""
    return [
        json.dumps(
            {
                "time": round(time - clock_origin, 4),
                "direction": "client->server" if is_outgoing else "server->client",
                "type": message_type,
                "payload": payload if message_type == "audio" else mask_settings(payload),
            },
            ensure_ascii=False,
        )
        for time, is_outgoing, message_type, payload in trace
    ]
