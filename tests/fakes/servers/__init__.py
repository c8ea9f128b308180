"""Loopback servers, written from each vendor's protocol. They reject what the vendor rejects.

A server appends each protocol violation by the client to `violations`, and `serve_websocket` and
`serve_http` fail the test if there is any. The audio is a known signal, not speech.
"""

import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

import numpy as np
from websockets.sync.server import serve

SAMPLES_PER_CHARACTER = 800


class ProtocolViolationError(Exception):
    """The client violated the protocol."""


def check_protocol(condition, description):
    if not condition:
        raise ProtocolViolationError(description)


def encode_text_as_pcm(text):
    """Return audible 16-bit PCM that encodes `text`, so that lost or repeated audio is detected."""
    sine_wave = np.sin(np.arange(SAMPLES_PER_CHARACTER) / 5)
    segments = [
        (sine_wave * (4000 + ord(character) % 8000)).astype("<i2")
        for character in text
        if not character.isspace()
    ]
    return b"".join(segment.tobytes() for segment in segments)


def join_chunks_as_pcm(chunks):
    return b"".join(np.round(chunk.samples * 32768).astype("<i2").tobytes() for chunk in chunks)


@contextmanager
def serve_websocket(protocol, tls_context=None):
    """Yield the base URL. `protocol` has `process_handshake` and `handle_connection`."""
    options = {
        "process_request": protocol.process_handshake,
        "compression": None,
        "close_timeout": 0.2,
        "ssl": tls_context,
    }
    with serve(protocol.handle_connection, "127.0.0.1", 0, **options) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{'wss' if tls_context else 'ws'}://127.0.0.1:{server.socket.getsockname()[1]}"
    assert not protocol.violations


@contextmanager
def serve_http(handler_class, protocol):
    """Yield the base URL. `handler_class` accesses `protocol` as `self.server.protocol`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler_class) as server:
        server.protocol = protocol
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
    assert not protocol.violations
