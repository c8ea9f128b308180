"""The base of ElevenLabs and Cartesia: JSON messages with Base64 PCM, in a context per request."""

import base64
import uuid
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ttsgauge.core.audio import Audio
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.base import Request
from ttsgauge.engines.services.base import (
    Deadline,
    JsonObject,
    ServiceEngine,
    ServiceSettings,
    decode_pcm_stream,
    parse_json_message,
)
from ttsgauge.engines.services.text_buffer import TextBuffer, TextPart, TextUnit

_FINAL_MESSAGE = "the final message"


@dataclass(frozen=True)
class Context:
    id: str | None  # None on an endpoint that serves one request per connection
    request: Request
    is_incremental: bool  # False if the whole text is available at the start


class ServerMessage(NamedTuple):
    context_id: str | None
    audio: str | None = None  # Base64
    is_final: bool = False
    error: ClipError | None = None


class ContextEngine[SettingsT: ServiceSettings](ServiceEngine[SettingsT]):
    """No message is acknowledged, so first-chunk latency has no round trip for a session."""

    # A subclass's constructor sets these.
    sample_rate: int
    text_unit: TextUnit  # of incremental text
    has_context_ids = True

    def build_start_messages(self, context: Context) -> list[JsonObject]:
        return []

    def get_text_prefix(self, request: Request) -> str:
        """Return the markup that precedes the text, in the same message."""
        return ""

    @abstractmethod
    def build_text_message(self, context: Context, part: TextPart) -> JsonObject: ...

    @abstractmethod
    def build_end_messages(self, context: Context, text: str) -> list[JsonObject]:
        """Return the messages that send the last `text`, which may be empty, and end `context`."""

    @abstractmethod
    def parse_message(self, message: JsonObject) -> ServerMessage: ...

    def request_audio(
        self, request: Request, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[Audio]:
        connection = self.connection  # The sender thread must not write to a later connection.
        context_id = uuid.uuid4().hex if self.has_context_ids else None
        context = Context(context_id, request, not isinstance(text_chunks, Sequence))
        buffer = TextBuffer(self.text_unit if context.is_incremental else "text")
        prefix = self.get_text_prefix(request)

        def send_text(text_chunk: str) -> None:
            nonlocal prefix
            for text, flush in buffer.append_text(text_chunk):
                part, prefix = TextPart(prefix + text, flush), ""
                connection.send_message(self.build_text_message(context, part))

        def end_text() -> None:
            for message in self.build_end_messages(context, prefix + buffer.get_remainder()):
                connection.send_message(message)

        for message in self.build_start_messages(context):
            connection.send_message(message)
        text_ended = connection.send_text_stream(text_chunks, send_text, end_text)
        yield from decode_pcm_stream(self._receive_audio(context, deadline), self.sample_rate)
        if not text_ended.is_set():
            raise ClipError(f"the service sent {_FINAL_MESSAGE} before the text had ended")
        if not self.has_context_ids:
            self.close_connection()

    def _receive_audio(self, context: Context, deadline: Deadline) -> Iterator[bytes]:
        """Yield the PCM of `context` up to its final message. Other contexts are ignored."""
        while True:
            text = self.connection.receive_message(deadline, _FINAL_MESSAGE)
            message = self.parse_message(parse_json_message(text))
            is_current = context.id in (None, message.context_id)
            # An error without a context ID applies to the connection.
            if message.error and (is_current or not message.context_id):
                raise message.error
            if is_current and message.audio:
                yield base64.b64decode(message.audio, validate=True)
            if is_current and message.is_final:
                return
