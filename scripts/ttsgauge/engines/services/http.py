"""An HTTP client that connects separately from its requests, so that each can be timed."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from socket import SHUT_RDWR, socket
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ttsgauge.core.errors import ClipError, EngineUnavailableError
from ttsgauge.engines.services.base import (
    CAUSE_BY_HTTP_STATUS,
    MAX_MESSAGE_BYTES,
    SERVICE_FAILURE,
    Deadline,
    JsonObject,
    format_excerpt,
    get_tls_context,
)

if TYPE_CHECKING:
    from urllib3 import HTTPResponse

_READ_BYTES = 2**20
_DRAIN_SECONDS = 0.5
_DIAGNOSTIC_HEADERS = ("Retry-After", "X-Request-Id", "Trace-Id")


class HttpConnection:
    """A direct connection to `url`, with no proxy, redirect or retry."""

    def __init__(self, url: str, deadline: Deadline) -> None:
        from urllib3.connection import HTTPConnection, HTTPSConnection

        self._response: HttpResponse | None = None
        url_parts = urlsplit(url)
        self._target = url_parts.path or "/"
        if url_parts.query:
            self._target += f"?{url_parts.query}"
        host, timeout = str(url_parts.hostname), deadline.get_remaining_seconds("the connection")
        self._connection = (
            HTTPSConnection(host, url_parts.port, timeout=timeout, ssl_context=get_tls_context())
            if url_parts.scheme == "https"
            else HTTPConnection(host, url_parts.port, timeout=timeout)
        )
        public_url = url.partition("?")[0]  # The query may contain a signature.
        with _translate_errors(deadline, "the connection", f"cannot connect to {public_url}"):
            self._connection.connect()

    @property
    def is_open(self) -> bool:
        return (not self._response or self._response.drain_body()) and self._connection.is_connected

    def send_request(
        self, method: str, headers: dict[str, str], payload: JsonObject | None, deadline: Deadline
    ) -> HttpResponse:
        """Send `payload` as JSON, and return as soon as the response headers have arrived."""
        body = None if payload is None else json.dumps(payload, ensure_ascii=False).encode()
        headers = headers | ({"Content-Type": "application/json"} if body else {})
        connection = self._connection
        connection.timeout = deadline.get_remaining_seconds("the response")
        with _translate_errors(deadline, "the response", "the connection failed before a response"):
            connection.request(method, self._target, body, headers, preload_content=False)
            # getresponse() clears `sock` if the server is going to close the connection.
            client_socket = connection.sock
            with _shut_down_on_timeout(
                client_socket, deadline.get_remaining_seconds("the response")
            ):
                self._response = HttpResponse(connection.getresponse(), client_socket, deadline)
        deadline.raise_if_expired("the response")
        return self._response

    def post_json(
        self, api_key: str | None, payload: JsonObject, deadline: Deadline
    ) -> HttpResponse:
        """POST `payload` with `api_key` as a bearer token. Raise ClipError unless HTTP 200."""
        response = self.send_request("POST", build_authorization_header(api_key), payload, deadline)
        if response.status == HTTPStatus.OK:
            return response
        try:
            reason = format_excerpt(response.read_body()) or "no reason given"
        except ClipError as error:
            reason = str(error)
        diagnostics = "".join(
            f", {name} {value}"
            for name in _DIAGNOSTIC_HEADERS
            if (value := response.get_header(name))
        )
        cause = CAUSE_BY_HTTP_STATUS.get(response.status, SERVICE_FAILURE)
        raise ClipError(f"{cause} (HTTP {response.status}{diagnostics}: {reason})")

    def close(self) -> None:
        if self._response:
            self._response.close()
        self._connection.close()


class HttpResponse:
    def __init__(self, response: HTTPResponse, client_socket: socket, deadline: Deadline) -> None:
        self._response, self._socket, self._deadline = response, client_socket, deadline
        self.status: int = response.status
        self.content_type = self.get_header("Content-Type").partition(";")[0].strip().lower()
        self._unread_chunks = self._read_chunks()

    def get_header(self, name: str) -> str:
        return str(self._response.headers.get(name, ""))

    def iter_body(self) -> Iterator[bytes]:
        """Yield the body as it arrives. Raise EngineUnavailableError if it is truncated."""
        return self._unread_chunks

    def drain_body(self) -> bool:
        """Discard the unread body, outside the timed interval, and return True on success."""
        self._deadline = Deadline(_DRAIN_SECONDS)
        try:
            self.read_body()
        except ClipError:
            return False
        return True

    def close(self) -> None:
        self._response.close()

    def _read_chunks(self) -> Iterator[bytes]:
        awaited_event, byte_count = "the rest of the response", 0
        with (
            _translate_errors(self._deadline, awaited_event, "the response was cut"),
            self._response,
        ):
            while not self._response.isclosed():
                self._socket.settimeout(self._deadline.get_remaining_seconds(awaited_event))
                chunk = self._response.read1(_READ_BYTES, decode_content=True)
                byte_count += len(chunk)
                if byte_count > MAX_MESSAGE_BYTES:
                    raise ClipError(f"the response is over {MAX_MESSAGE_BYTES >> 20} MiB")
                if chunk:
                    yield chunk

    def read_body(self) -> bytes:
        return b"".join(self.iter_body())

    def iter_events(self) -> Iterator[str]:
        """Yield the data of each server-sent event, including an unterminated final one."""
        data_lines: list[str] = []
        for line in self._iter_lines():
            if line.startswith((b"data:", b"{")):  # An error may be sent as bare JSON.
                data_lines.append(line.removeprefix(b"data:").removeprefix(b" ").decode())
            elif not line and data_lines:
                yield "\n".join(data_lines)
                data_lines = []

    def _iter_lines(self) -> Iterator[bytes]:
        line_parts: list[bytes] = []
        for chunk in self.iter_body():
            *line_ends, remainder = chunk.split(b"\n")
            for line_end in line_ends:
                yield b"".join([*line_parts, line_end]).removesuffix(b"\r")
                line_parts = []
            line_parts.append(remainder)
        yield from (b"".join(line_parts), b"")


def build_authorization_header(api_key: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {api_key}"} if api_key else {}


@contextmanager
def _shut_down_on_timeout(client_socket: socket, timeout: float) -> Iterator[None]:
    """Shut down `client_socket` if the block lasts longer than `timeout`.

    A socket timeout applies to each read, so headers sent byte by byte would never trigger it.
    """

    def shut_down_socket() -> None:
        with suppress(OSError):
            client_socket.shutdown(SHUT_RDWR)

    timer = threading.Timer(timeout, shut_down_socket)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def _translate_errors(deadline: Deadline, awaited_event: str, message: str) -> Iterator[None]:
    """Convert a transport error to a timeout for `awaited_event`, or to `message` with a cause."""
    from http.client import HTTPException

    from urllib3.exceptions import HTTPError

    try:
        yield
    except (OSError, HTTPException, HTTPError) as error:
        deadline.raise_if_expired(awaited_event)
        cause: BaseException = error
        while inner_error := cause.__cause__ or cause.__context__:
            cause = inner_error
        raise EngineUnavailableError(f"{message}: {cause}") from None
