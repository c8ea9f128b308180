"""A synchronous WebSocket client with deadlines, whose failures are raised as ClipError."""

import json
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from ttsgauge.core.errors import EngineUnavailableError
from ttsgauge.engines.services.base import (
    MAX_MESSAGE_BYTES,
    Deadline,
    JsonObject,
    build_service_error,
    format_excerpt,
    get_http_cause,
    get_tls_context,
)


class WebSocketConnection:
    """A direct connection. A handshake error quotes the response header `trace_header`.

    `find_cause` may return that error's cause from its body. Otherwise its HTTP status decides.
    """

    def __init__(
        self,
        url: str,
        headers: dict[str, str],
        deadline: Deadline,
        trace_header: str = "",
        find_cause: Callable[[str], str | None] = lambda body: None,
    ) -> None:
        from websockets.exceptions import InvalidStatus, WebSocketException
        from websockets.sync.client import connect

        self._exit_stack = ExitStack()
        url_parts = urlsplit(url)
        uses_tls = url_parts.scheme == "wss"
        try:
            connection = connect(
                url,
                # It prevents a redirect to another origin, which would receive the API key.
                address=(url_parts.hostname, url_parts.port or (443 if uses_tls else 80)),
                ssl=get_tls_context() if uses_tls else None,
                additional_headers=headers,
                compression=None,
                proxy=None,  # A proxy's delay would count as the service's latency.
                open_timeout=deadline.get_remaining_seconds("the connection"),
                close_timeout=1,
                ping_timeout=None,
                max_size=MAX_MESSAGE_BYTES,
            )
            self._socket = self._exit_stack.enter_context(connection)
        except InvalidStatus as error:
            status, body = error.response.status_code, error.response.body
            reason = format_excerpt(body or error.response.reason_phrase)
            for trace_id in error.response.headers.get_all(trace_header):
                reason += f"; {trace_header} {trace_id}"
            raise build_service_error(
                find_cause(reason) or get_http_cause(status),
                f"the handshake was refused (HTTP {status}: {reason})",
            ) from None
        except TimeoutError:
            raise deadline.build_timeout_error("the connection") from None
        except (OSError, EOFError, ValueError, WebSocketException) as error:
            raise EngineUnavailableError(f"cannot connect to {url}: {error}") from None

    @property
    def is_open(self) -> bool:
        return self._socket.state.name == "OPEN"

    def get_header(self, name: str) -> str:
        """Return a header of the handshake response."""
        assert self._socket.response
        return ", ".join(self._socket.response.headers.get_all(name))

    def send_message(self, message: bytes | JsonObject) -> None:
        """Send `message`. `receive_message` reports a closed socket, after any pending error."""
        from websockets.exceptions import ConnectionClosed

        data = message if isinstance(message, bytes) else json.dumps(message, ensure_ascii=False)
        with suppress(ConnectionClosed):
            self._socket.send(data)

    def receive_message(self, deadline: Deadline, awaited_event: str) -> bytes | str:
        from websockets.exceptions import ConnectionClosed

        try:
            return self._socket.recv(deadline.get_remaining_seconds(awaited_event))
        except TimeoutError:
            raise deadline.build_timeout_error(awaited_event) from None
        except ConnectionClosed as error:
            outcome = f"closed with code {error.rcvd}" if error.rcvd else "was cut"
            raise EngineUnavailableError(
                f"the connection {outcome} before {awaited_event}"
            ) from None

    def send_text_stream(
        self,
        text_chunks: Iterable[str],
        send_text: Callable[[str], None],
        end_text: Callable[[], None],
    ) -> threading.Event:
        """Call `send_text` for each of `text_chunks`, then set the returned event and `end_text`.

        An iterator is consumed in a thread, so that the caller can receive audio concurrently.
        """
        text_ended = threading.Event()

        def send_text_chunks() -> None:
            for text_chunk in text_chunks:
                if not self.is_open:
                    return
                send_text(text_chunk)
            text_ended.set()
            end_text()

        if isinstance(text_chunks, Sequence):
            send_text_chunks()
        else:
            threading.Thread(target=send_text_chunks, daemon=True).start()
        return text_ended

    def close(self) -> None:
        self._exit_stack.close()
