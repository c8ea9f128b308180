"""The WebSocket transport of a connection."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

import aiohttp
from yarl import URL

from ttsgauge.dialogue.client.connection import Connection, ConnectionClosed, TraceEntry
from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.protocols.base import Message, SessionSettings, WireProtocol
from ttsgauge.engines.services.base import MAX_MESSAGE_BYTES, format_excerpt
from ttsgauge.engines.services.http import build_authorization_header

_CLOSE_TIMEOUT_SECONDS = 1
_MAX_BODY_BYTES = 2**22

Endpoint = tuple[WireProtocol, aiohttp.ClientWebSocketResponse]
# Opens the socket with `connect_websocket`. The HTTP session sends the API key, if there is one.
EndpointFinder = Callable[[aiohttp.ClientSession, SessionSettings], Awaitable[Endpoint]]


class WebSocketConnection(Connection):
    """Reads and writes in separate tasks."""

    def __init__(
        self,
        socket: aiohttp.ClientWebSocketResponse,
        protocol: WireProtocol,
        trace: list[TraceEntry],
        timeout: float,
    ) -> None:
        super().__init__(protocol, trace, timeout)
        self._socket = socket
        self._outbox: asyncio.Queue[Message] = asyncio.Queue()
        self._reader = asyncio.create_task(self._read_messages())
        self._writer = asyncio.create_task(self._write_messages())

    async def close(self) -> None:
        """Send the queued and the closing messages, and close the socket."""
        self._reader.cancel()
        for message in self.protocol.list_closing_messages():
            self.send_message(message)
        self._outbox.shutdown()
        await asyncio.wait([self._writer], timeout=_CLOSE_TIMEOUT_SECONDS)
        self._writer.cancel()
        await asyncio.wait([self._reader, self._writer])
        with suppress(TimeoutError):
            await asyncio.wait_for(self._socket.close(), _CLOSE_TIMEOUT_SECONDS)

    def _transmit_message(self, message: Message) -> None:
        self._outbox.put_nowait(message)

    async def _read_messages(self) -> None:
        try:
            while True:
                frame = await self._socket.receive()
                message = _parse_frame(frame)
                if isinstance(message, ConnectionClosed):
                    break
                text_byte_count = 0 if isinstance(message, bytes) else len(frame.data)
                self._deliver_message(self._clock(), message, text_byte_count)
        except CaseError as error:
            message = ConnectionClosed.from_error(error)
        self._deliver_closure(message)

    async def _write_messages(self) -> None:
        # The reader task reports the cause of a network error.
        with suppress(OSError, aiohttp.ClientError, asyncio.QueueShutDown):
            while True:
                message = await self._outbox.get()
                if isinstance(message, bytes):
                    await self._socket.send_bytes(message)
                else:
                    await self._socket.send_json(message)


def _parse_frame(frame: aiohttp.WSMessage) -> Message | ConnectionClosed:
    if frame.type is aiohttp.WSMsgType.BINARY:
        return bytes(frame.data)
    if frame.type is aiohttp.WSMsgType.TEXT:
        with suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(frame.data, parse_constant=str), dict):
                return message
        excerpt = format_excerpt(frame.data)
        return ConnectionClosed(f"the agent sent text that is no JSON object ({excerpt})")
    if frame.type is aiohttp.WSMsgType.CLOSE:
        details = f" ({format_excerpt(frame.extra)})" if frame.extra else ""
        return ConnectionClosed(
            f"the agent closed the connection with code {frame.data}{details}",
            is_clean=frame.data in (0, aiohttp.WSCloseCode.OK),
        )
    is_error = frame.type is aiohttp.WSMsgType.ERROR
    details = f" ({format_excerpt(str(frame.data))})" if is_error else ""
    return ConnectionClosed(f"the connection was cut{details}")


@asynccontextmanager
async def open_websocket(
    settings: SessionSettings,
    trace: list[TraceEntry],
    find_endpoint: EndpointFinder,
    wait_description: str = "the WebSocket to open",
) -> AsyncIterator[Connection]:
    """Connect to the result of `find_endpoint` within `settings.timeout`, or raise CaseError.

    No proxy is used, because its delay would be measured as the agent's latency.
    """
    address, timeout = settings.address, settings.timeout
    headers = build_authorization_header(address.api_key)
    async with aiohttp.ClientSession(headers=headers) as session:
        try:
            async with asyncio.timeout(timeout):
                protocol, socket = await find_endpoint(session, settings)
        except TimeoutError:
            raise CaseError(
                f"timed out after {timeout:g} s, waiting for {wait_description}"
            ) from None
        except aiohttp.WSServerHandshakeError as error:
            raise build_http_error("the WebSocket", error.status) from None
        except (aiohttp.ClientError, OSError) as error:
            excerpt = format_excerpt(str(error))
            raise CaseError(f"cannot connect to {address.url}: {excerpt}") from None
        connection = WebSocketConnection(socket, protocol, trace, timeout)
        try:
            yield connection
        finally:
            await connection.close()


async def connect_websocket(
    session: aiohttp.ClientSession, url: URL, headers: dict[str, str] | None = None
) -> aiohttp.ClientWebSocketResponse:
    return await session.ws_connect(url, headers=headers, max_msg_size=MAX_MESSAGE_BYTES)


async def request_route(
    session: aiohttp.ClientSession,
    method: str,
    url: URL,
    form: dict[str, str] | None = None,
    headers: dict[str, str] | None = None,
) -> tuple[int, bytes]:
    """Return the status and the body, which is empty if it exceeds `_MAX_BODY_BYTES`.

    A server that has only WebSockets may close the connection instead. That counts as HTTP 426.
    """
    try:
        async with session.request(
            method, url, data=form or None, headers=headers, allow_redirects=False
        ) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _MAX_BODY_BYTES:
                    return response.status, b""
            return response.status, bytes(body)
    except aiohttp.ServerDisconnectedError:
        return HTTPStatus.UPGRADE_REQUIRED, b""


def build_http_error(request_label: str, status: int) -> CaseError:
    message = f"{request_label} was refused (HTTP {status})"
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        message += ". Check --api-key"
    return CaseError(message)
