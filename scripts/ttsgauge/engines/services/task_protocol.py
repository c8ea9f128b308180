"""The base of both Alibaba Cloud protocols: JSON commands and events, and binary PCM messages."""

import json
import uuid
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

from ttsgauge.core.audio import Audio
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.base import Request
from ttsgauge.engines.services.base import (
    Deadline,
    JsonObject,
    ServiceEngine,
    ServiceSettings,
    decode_pcm_stream,
    format_excerpt,
)
from ttsgauge.engines.services.websocket import WebSocketConnection

_MAX_MESSAGE_CHARACTERS = 10_000  # NLS's limit, and DashScope's for Han characters


class TaskEngine[SettingsT: ServiceSettings](ServiceEngine[SettingsT]):
    """Each request is one task: a start command, text commands, and a finish command."""

    started_event: ClassVar[str]
    finished_event: ClassVar[str]

    @property
    @abstractmethod
    def sample_rate(self) -> int: ...

    @abstractmethod
    def build_headers(self, deadline: Deadline) -> dict[str, str]: ...

    @abstractmethod
    def build_start_command(self, task_id: str, request: Request) -> JsonObject: ...

    @abstractmethod
    def build_text_command(self, task_id: str, text: str) -> JsonObject: ...

    @abstractmethod
    def build_finish_command(self, task_id: str) -> JsonObject: ...

    @abstractmethod
    def parse_event_name(self, header: JsonObject) -> str:
        """Return the name of the event. Raise ClipError if `header` reports a failure."""

    def open_connection(self, deadline: Deadline) -> None:
        headers = self.build_headers(deadline)
        self.connection = WebSocketConnection(self.settings.url, headers, deadline)

    def request_audio(
        self, request: Request, text_chunks: Iterable[str], deadline: Deadline
    ) -> Iterator[Audio]:
        connection, task_id = self.connection, uuid.uuid4().hex
        connection.send_message(self.build_start_command(task_id, request))
        for _ in self._receive_audio_until(self.started_event, deadline):
            raise ClipError(f"the service sent audio before {self.started_event}")
        pending_text = ""

        def send_text(text_chunk: str) -> None:
            nonlocal pending_text
            pending_text += text_chunk
            # Whitespace is sent with the next word, since a blank text may be rejected or dropped.
            while pending_text.strip():
                connection.send_message(
                    self.build_text_command(task_id, pending_text[:_MAX_MESSAGE_CHARACTERS])
                )
                pending_text = pending_text[_MAX_MESSAGE_CHARACTERS:]

        def end_text() -> None:
            connection.send_message(self.build_finish_command(task_id))

        text_ended = connection.send_text_stream(text_chunks, send_text, end_text)
        yield from decode_pcm_stream(
            self._receive_audio_until(self.finished_event, deadline), self.sample_rate
        )
        if not text_ended.is_set():
            raise ClipError(f"the service sent {self.finished_event} before the text had ended")

    def _receive_audio_until(self, event: str, deadline: Deadline) -> Iterator[bytes]:
        while True:
            message = self.connection.receive_message(deadline, event)
            if isinstance(message, bytes):
                yield message
            elif self.parse_event_name(json.loads(message)["header"]) == event:
                return


def build_task_error(
    cause: str | None, code: object, message: object, task_id: object
) -> ClipError:
    """Build the error for a failed task. `cause` is None if the vendor's `code` is unknown."""
    reason = format_excerpt(str(message or "no reason given"))
    return ClipError(f"{cause or 'the task failed'} (code {code}, task {task_id}): {reason}")
