"""The base of the fake HTTP servers: keep-alive connections and chunked transfer encoding."""

import json
import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler


class DropConnectionError(Exception):
    """Raised by a body generator to close the connection without the terminating chunk."""


class ChunkedHandler(BaseHTTPRequestHandler):
    """`server.protocol` has `connections`, and `handle_request(handler, body)`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.protocol.connections.append(self)
        with suppress(ConnectionError, DropConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Content-Type"] != "application/json":
            self.server.protocol.violations.append(
                f"Content-Type is {self.headers['Content-Type']}, not JSON"
            )
        self.server.protocol.handle_request(self, body)

    def send_chunked(self, status, content_type, chunks, headers=None):
        self.send_response(status)
        default_headers = {"Content-Type": content_type, "Transfer-Encoding": "chunked"}
        for name, value in (default_headers | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            if chunk:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def send_json(self, status, value, headers=None):
        self.send_chunked(status, "application/json", [json.dumps(value).encode()], headers)

    def wait_for_disconnect(self):
        """Block until the client closes the connection."""
        self.rfile.read(1)
        raise DropConnectionError

    def close(self):
        self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *arguments):
        pass


def encode_sse_event(value):
    return f"data: {json.dumps(value)}\n\n".encode()


def split_bytes(data, chunk_size):
    return [data[offset : offset + chunk_size] for offset in range(0, len(data), chunk_size)]
