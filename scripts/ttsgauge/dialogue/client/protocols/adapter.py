"""The user's own adapter. It runs in a process of its own, so it cannot block the client's clock.

workers/adapters/user_agent.py is the other end of the pipes.
"""

import asyncio
import base64
import json
import subprocess
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ttsgauge.core.logging import get_logger
from ttsgauge.dialogue.client.connection import Connection, ConnectionClosed, TraceEntry
from ttsgauge.dialogue.client.events import (
    CallEndedError,
    CaseError,
    ClientEvent,
    ClientEventType,
    ServerEvent,
    ServerEventType,
)
from ttsgauge.dialogue.client.microphone import LATE_FRAME_SECONDS
from ttsgauge.dialogue.client.protocols.base import (
    JsonObject,
    Message,
    MessageChannel,
    SessionSettings,
    WireProtocol,
)
from ttsgauge.dialogue.client.protocols.fields import get_string
from ttsgauge.dialogue.evaluation.records import MAX_CLIENT_LAG_MS
from ttsgauge.engines.services.base import MAX_MESSAGE_BYTES, format_excerpt
from ttsgauge.workers.client import SERVE_SCRIPT
from ttsgauge.workers.processes import ManagedProcess

logger = get_logger(__name__)

HOST_SCRIPT = SERVE_SCRIPT.with_name("adapters") / "user_agent.py"
_CLOSE_TIMEOUT_SECONDS = 5
_SERVER_EVENT_TYPES = {
    "loaded": ServerEventType.READY,
    "connected": ServerEventType.CONFIGURED,
    "speech_start": ServerEventType.SPEECH_START,
    "speech_end": ServerEventType.SPEECH_END,
    "transcript": ServerEventType.TRANSCRIPT,
    "reply_start": ServerEventType.REPLY_START,
    "reply_text": ServerEventType.REPLY_TEXT,
    "reply_end": ServerEventType.REPLY_SENT,
    "stop": ServerEventType.STOP,
}
_CLIENT_EVENT_NAMES = {
    ClientEventType.SPEECH_START: "speech_start",
    ClientEventType.SPEECH_END: "speech_end",
    ClientEventType.REPLY_PLAYED: "reply_played",
}


class AdapterProtocol(WireProtocol):
    name = "adapter"

    def __init__(self) -> None:
        self._accepts_events = False
        self._reply_count = 0
        self._is_in_reply = False  # A stopped reply stays open, so that its late audio is dropped.

    async def negotiate_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        load_timeout = settings.address.load_timeout
        await channel.wait_for_event(ServerEventType.READY, "the adapter to load", load_timeout)
        if settings.options.with_vad and not self._accepts_events:
            raise CaseError(
                "the adapter has no send_event for the client's VAD events. Add it, or use "
                "--without-vad"
            )

    async def start_session(self, channel: MessageChannel, settings: SessionSettings) -> None:
        channel.send_message({"type": "connect"})
        await channel.wait_for_event(ServerEventType.CONFIGURED, "the adapter's connect to return")

    def encode_event(self, event: ClientEvent) -> list[Message]:
        if event.type is ClientEventType.AUDIO:
            return [event.audio]
        if self._accepts_events and event.type in _CLIENT_EVENT_NAMES:
            return [{"type": _CLIENT_EVENT_NAMES[event.type]}]
        return []

    def decode_message(self, message: Message) -> Iterator[ServerEvent]:
        if isinstance(message, bytes):
            if self._is_in_reply or not self.reports_replies:
                if message:
                    yield ServerEvent(ServerEventType.AUDIO, self._reply_id, audio=message)
            elif any(message):
                raise CaseError(
                    "the adapter yielded audio outside reply_start and reply_end. Add them, or "
                    "remove reports_replies"
                )
            return
        message_type = message["type"]
        match message_type:
            case "error":
                raise CaseError(
                    f"the adapter failed at {format_excerpt(get_string(message, 'message'))}"
                )
            case "ended":
                raise CallEndedError("the adapter's receive returned")
            case "loaded":
                self.input_rate, self.output_rate = message["input_rate"], message["output_rate"]
                self.reports_replies = message["reports_replies"]
                self._accepts_events = message["accepts_events"]
            case "reply_start" | "reply_end" if not self.reports_replies:
                raise CaseError(
                    f"the adapter yielded {message_type}. Set reports_replies = True in its class"
                )
            case "reply_start":
                self._reply_count += 1
                self._is_in_reply = True
            case "reply_end":
                self._is_in_reply = False
        reply_id = None if message_type == "stop" else self._reply_id
        yield ServerEvent(_SERVER_EVENT_TYPES[message_type], reply_id, get_string(message, "text"))

    @property
    def _reply_id(self) -> str | None:
        return str(self._reply_count) if self._reply_count else None


class AdapterConnection(Connection):
    """The host acknowledges each delivered message, which reveals an adapter that blocks."""

    def __init__(
        self,
        process: ManagedProcess,
        reader: asyncio.StreamReader,
        writer: asyncio.WriteTransport,
        trace: list[TraceEntry],
        timeout: float,
    ) -> None:
        super().__init__(AdapterProtocol(), trace, timeout)
        self._process, self._writer = process, writer
        self._undelivered_calls: deque[tuple[float, str]] = deque()  # send time, method name
        self._reader = asyncio.create_task(self._read_messages(reader))

    def write_line(self, message: JsonObject) -> None:
        """Send `message` to the host without tracing it."""
        if not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")

    async def close(self) -> None:
        """Let the adapter close its transport, unless it hangs, and report its delays."""
        now = self._clock()
        while self._undelivered_calls:
            self._record_delivery(now)
        self.write_line({"type": "close"})
        await asyncio.wait([self._reader], timeout=min(self._timeout, _CLOSE_TIMEOUT_SECONDS))
        self._reader.cancel()
        lag_ms = 1000 * max((end - start for start, end in self.late_frames), default=0)
        if lag_ms > MAX_CLIENT_LAG_MS:
            logger.warning(
                "dialogue: the adapter delayed the user's audio by up to %.0f ms, so the times "
                "around that delay are left empty. Return from send_audio at once, and do not "
                "block in an async method.",
                lag_ms,
            )

    def _transmit_message(self, message: Message) -> None:
        now = self._clock()
        if isinstance(message, bytes):
            message = {"type": "audio", "data": base64.b64encode(message).decode()}
        if message["type"] != "connect":
            method_name = "send_audio" if message["type"] == "audio" else "send_event"
            self._undelivered_calls.append((now, method_name))
            send_time, method_name = self._undelivered_calls[0]
            if now - send_time > self._timeout:
                raise CaseError(
                    f"timed out after {self._timeout:g} s, waiting for the adapter's "
                    f"{method_name} to return"
                )
        self.write_line(message)

    async def _read_messages(self, reader: asyncio.StreamReader) -> None:
        """Read until the host has closed the adapter, also after the call has ended."""
        has_ended = False
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                now, message = self._clock(), json.loads(line)
                if message["type"] == "closed":
                    return
                if message["type"] == "delivered":
                    self._record_delivery(now)
                elif not has_ended:
                    has_ended = not self._try_delivery(now, message, len(line))
            description = await asyncio.to_thread(self._describe_exit)
            reason = f"the adapter's process {format_excerpt(description)}"
        except ValueError:
            reason = "the adapter yielded an item that is too large. Yield audio in chunks"
        self._deliver_closure(ConnectionClosed(reason))

    def _try_delivery(self, time: float, message: JsonObject, byte_count: int) -> bool:
        """Deliver `message`, and return whether the call continues."""
        try:
            if message["type"] == "audio":
                self._deliver_message(time, base64.b64decode(message["data"]))
            else:
                self._deliver_message(time, message, byte_count)
        except CaseError as error:
            self._deliver_closure(ConnectionClosed.from_error(error))
            return False
        return True

    def _record_delivery(self, time: float) -> None:
        if self._undelivered_calls:
            send_time, _ = self._undelivered_calls.popleft()
            if time - send_time > LATE_FRAME_SECONDS:
                self.late_frames.append((send_time, time))

    def _describe_exit(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.process.wait(_CLOSE_TIMEOUT_SECONDS)
        return self._process.describe_exit()


@asynccontextmanager
async def open_connection(
    settings: SessionSettings, trace: list[TraceEntry]
) -> AsyncIterator[Connection]:
    address, loop = settings.address, asyncio.get_running_loop()
    assert address.adapter
    source = address.adapter
    command = [str(source.environment.find_interpreter()), str(HOST_SCRIPT)]
    process = await asyncio.to_thread(
        ManagedProcess, command, Path.cwd(), subprocess.PIPE, subprocess.PIPE
    )
    reader = asyncio.StreamReader(MAX_MESSAGE_BYTES)
    read_transport, _ = await loop.connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), process.process.stdout
    )
    writer, _ = await loop.connect_write_pipe(asyncio.Protocol, process.process.stdin)
    connection = AdapterConnection(process, reader, writer, trace, settings.timeout)
    named_values = {
        name: value
        for name in ("url", "api_key", "model", "voice", "instructions")
        if (value := getattr(address, name))
    }
    connection.write_line(
        {
            "file": str(source.file),
            "name": source.class_name,
            "paths": source.environment.paths,
            "arguments": named_values | address.options,
        }
    )
    try:
        yield connection
    finally:
        try:
            await connection.close()
        finally:
            read_transport.close()
            writer.close()
            await asyncio.to_thread(process.kill_process_tree)
