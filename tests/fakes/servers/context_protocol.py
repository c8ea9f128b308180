"""The base of the ElevenLabs and Cartesia servers: contexts, their audio, and fault injection."""

import base64
import json
import socket
from contextlib import suppress
from dataclasses import dataclass, field

from websockets.exceptions import ConnectionClosed

from tests.fakes.servers import ProtocolViolationError, encode_text_as_pcm
from tests.fakes.servers.chunked import split_bytes

CHUNK_BYTES = 2401  # odd, so that samples are split
STALE_CONTEXT_ID = "stale"


class RequestRejectedError(Exception):
    """Raised with a key of the server's `errors`."""


@dataclass
class Context:
    id: str | None
    request: dict  # the settings, and the text so far under "text"
    fault: str | None
    buffered_text: str = ""
    generations: list = field(default_factory=list)  # the texts that were synthesized separately


class Session:
    """One connection. A subclass defines `handle_message`, and the `build_*` methods."""

    def __init__(self, server, connection):
        self.server, self.connection = server, connection
        self.open_contexts = {}

    def send_message(self, message):
        self.server.sent.append(message)
        self.connection.send(json.dumps(message))

    def open_context(self, context_id, settings):
        fault, self.server.fault = self.server.fault, None
        context = Context(context_id, settings | {"text": ""}, fault)
        self.open_contexts[context_id] = context
        self.server.contexts.append(context)
        self.server.requests.append(context.request)
        if fault in self.server.errors:
            raise RequestRejectedError(fault)
        return context

    def append_text(self, context, text):
        context.request["text"] += text
        context.buffered_text += text

    def synthesize_buffer(self, context):
        text, context.buffered_text = context.buffered_text, ""
        if not text.strip() or context.fault == "no audio":
            return
        context.generations.append(text)
        for chunk in split_bytes(self.server.synthesize_text(text, context.request), CHUNK_BYTES):
            self.send_message(self.build_audio(context.id, base64.b64encode(chunk).decode()))
            self._inject_fault(context)

    def finish_context(self, context):
        self.synthesize_buffer(context)
        del self.open_contexts[context.id]
        self.send_message(self.build_final(context.id))

    def _inject_fault(self, context):
        match context.fault:
            case "stale":
                self.send_message(self.build_audio(STALE_CONTEXT_ID, "AAECAw=="))
                self.send_message(self.build_error(STALE_CONTEXT_ID, "server error"))
                self.send_message(self.build_final(STALE_CONTEXT_ID))
            case "late error":
                raise RequestRejectedError("server error")
            case "not JSON":
                self.connection.send("<html>")
            case "not Base64":
                self.send_message(self.build_audio(context.id, "AA*ECAw=="))
            case "half a sample" | "early end":
                if context.fault == "early end":
                    self.send_message(self.build_audio(context.id, "AA=="))
                self.send_message(self.build_final(context.id))
            case "cut":
                self.connection.socket.shutdown(socket.SHUT_RDWR)
            case "close":
                self.connection.close()
        while context.fault not in (None, "stale"):
            self.connection.recv()  # raises when the connection closes


class ContextServer:
    """A subclass defines `session_class`, `errors` and `process_handshake`."""

    def __init__(self):
        self.violations, self.connections, self.contexts, self.requests = [], [], [], []
        self.received, self.sent = [], []
        self.fault = None  # applies to the next context only

    def synthesize_text(self, text, request):
        return encode_text_as_pcm(text)

    def handle_connection(self, connection):
        self.connections.append(connection)
        session = self.session_class(self, connection)
        with suppress(ConnectionClosed):
            for text in connection:
                self.received.append(message := json.loads(text))
                try:
                    session.handle_message(message)
                except RequestRejectedError as error:
                    session.reject_request(message.get("context_id"), *error.args)
                except (ProtocolViolationError, KeyError, TypeError) as violation:
                    self.violations.append(repr(violation))
                    session.reject_request(message.get("context_id"), "bad parameter")
