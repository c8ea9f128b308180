"""The responses of an OpenAI Realtime session, and how much of each has been played."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from ttsgauge.dialogue.client.protocols.base import JsonObject
from ttsgauge.dialogue.client.protocols.fields import get_object, get_string

PartKey = tuple[str, int]  # an item's ID, and the index of one of its content parts


def get_part_key(message: JsonObject) -> PartKey:
    content_index = message.get("content_index")
    return get_string(message, "item_id"), content_index if type(content_index) is int else 0


@dataclass
class Response:
    reply_id: str
    is_generating: bool = True
    is_cancelled: bool = False  # by the server
    is_stopped: bool = False  # at the loudspeaker
    transcripts: dict[PartKey, str] = field(default_factory=dict)
    _unplayed_chunks: deque[tuple[PartKey, int]] = field(default_factory=deque)  # with byte counts
    _played_byte_counts: dict[PartKey, int] = field(default_factory=dict)

    @property
    def is_audible(self) -> bool:
        """Whether its playback has started and not ended."""
        has_more_audio = self.is_generating or bool(self._unplayed_chunks)
        return bool(self._played_byte_counts) and has_more_audio and not self.is_stopped

    def add_chunk(self, part: PartKey, byte_count: int) -> None:
        self._unplayed_chunks.append((part, byte_count))
        self._played_byte_counts.setdefault(part, 0)

    def acknowledge_chunk(self) -> None:
        if self._unplayed_chunks:
            part, byte_count = self._unplayed_chunks.popleft()
            self._played_byte_counts[part] += byte_count

    def truncate_parts(self, sample_rate: int, unacknowledged_ms: float) -> Iterator[JsonObject]:
        """Discard the unplayed audio, and yield the playback position of each part that had any."""
        parts = list(dict.fromkeys(part for part, _ in self._unplayed_chunks))
        self._unplayed_chunks.clear()
        parts = parts or list(self._played_byte_counts)[-1:]  # It was stopped in an underrun.
        for part in parts:
            played_ms = self._played_byte_counts[part] * 500 / sample_rate
            if part == parts[0]:
                played_ms += unacknowledged_ms
            item_id, content_index = part
            if item_id:
                yield {
                    "item_id": item_id,
                    "content_index": content_index,
                    "audio_end_ms": int(played_ms),
                }


class ResponseIndex:
    """Gives each response a unique reply ID, even if the server omits or reuses its IDs."""

    def __init__(self) -> None:
        self.by_reply_id: dict[str, Response] = {}
        self._by_server_id: dict[str, Response] = {}  # "" is the latest response

    def resolve_response(self, message_type: str, message: JsonObject) -> tuple[Response, bool]:
        """Return the response to which `message` belongs, and whether `message` starts it."""
        server_id = get_string(get_object(message, "response"), "id")
        server_id = server_id or get_string(message, "response_id")
        if response := self._by_server_id.get(server_id):
            if message_type == "response.created":
                is_new = not (server_id and response.is_generating and not response.is_stopped)
            else:
                # A cancelled response's audio may still be in flight.
                is_complete = not (response.is_generating or response.is_cancelled)
                is_new = is_complete and message_type == "response.output_audio.delta"
            if not is_new:
                return response, False
        reply_id = server_id
        while not reply_id or reply_id in self.by_reply_id:
            reply_id += f"#{len(self.by_reply_id) + 1}"
        response = self.by_reply_id[reply_id] = Response(reply_id)
        self._by_server_id[server_id] = self._by_server_id[""] = response
        return response, True
