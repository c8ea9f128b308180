"""The binary frames of Volcengine's v3 speech protocol, one per WebSocket message."""

import zlib
from dataclasses import dataclass
from enum import IntEnum

from ttsgauge.engines.services.base import MAX_MESSAGE_BYTES


class MessageType(IntEnum):
    REQUEST = 0x1
    RESPONSE = 0x9
    AUDIO = 0xB
    ERROR = 0xF


class Event(IntEnum):
    START_CONNECTION = 1
    FINISH_CONNECTION = 2
    CONNECTION_STARTED = 50
    CONNECTION_FAILED = 51
    CONNECTION_FINISHED = 52
    START_SESSION = 100
    FINISH_SESSION = 102
    SESSION_STARTED = 150
    SESSION_CANCELED = 151
    SESSION_FINISHED = 152
    SESSION_FAILED = 153
    TASK_REQUEST = 200
    TTS_RESPONSE = 352


_VERSION = 1
_HAS_SEQUENCE, _HAS_EVENT = 0b0001, 0b0100
_JSON = _GZIP = 1
_EVENTS_WITHOUT_ID = (None, Event.START_CONNECTION, Event.FINISH_CONNECTION)


@dataclass(frozen=True)
class Frame:
    message_type: int  # Plain integers, since the service also sends values outside the enums.
    event: int | None = None
    id: str = ""  # the connection ID for events 50 to 52, otherwise the session ID
    payload: bytes = b"{}"
    is_json: bool = True
    error_code: int = 0


def encode_frame(frame: Frame) -> bytes:
    flags = 0 if frame.event is None else _HAS_EVENT
    serialization = _JSON if frame.is_json else 0
    parts = [bytes([_VERSION << 4 | 1, frame.message_type << 4 | flags, serialization << 4, 0])]
    if frame.event is not None:
        parts.append(frame.event.to_bytes(4, signed=True))
    if frame.event not in _EVENTS_WITHOUT_ID:
        parts.append(_prefix_length(frame.id.encode()))
    if frame.message_type == MessageType.ERROR:
        parts.append(frame.error_code.to_bytes(4))
    return b"".join([*parts, _prefix_length(frame.payload)])


def _prefix_length(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def _decompress_payload(payload: bytes) -> bytes:
    decompressor = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    try:
        content = decompressor.decompress(payload, MAX_MESSAGE_BYTES + 1)
    except zlib.error as error:
        raise ValueError(f"a frame's payload is not gzip ({error})") from None
    if len(content) > MAX_MESSAGE_BYTES:
        raise ValueError(f"a frame's payload decompresses to over {MAX_MESSAGE_BYTES >> 20} MiB")
    if payload and (not decompressor.eof or decompressor.unused_data):
        raise ValueError("a frame's payload is not exactly one complete gzip stream")
    return content


def decode_frame(message: bytes) -> Frame:
    """Parse `message`. Raise ValueError unless it is exactly one frame."""
    offset = 0

    def read_bytes(size: int) -> bytes:
        nonlocal offset
        offset += size
        if offset > len(message):
            raise ValueError(f"a frame is truncated: {len(message)} of at least {offset} bytes")
        return message[offset - size : offset]

    def read_length_prefixed() -> bytes:
        return read_bytes(int.from_bytes(read_bytes(4)))

    header = read_bytes(4)
    version, header_word_count = divmod(header[0], 16)
    message_type, flags = divmod(header[1], 16)
    serialization, compression = divmod(header[2], 16)
    if version != _VERSION or not header_word_count or compression > _GZIP:
        raise ValueError(f"a frame has the unknown header {header.hex(' ')}")
    read_bytes(4 * (header_word_count - 1))
    if flags & _HAS_SEQUENCE and message_type != MessageType.ERROR:
        read_bytes(4)
    event = int.from_bytes(read_bytes(4), signed=True) if flags & _HAS_EVENT else None
    frame_id = "" if event in _EVENTS_WITHOUT_ID else read_length_prefixed().decode()
    error_code = int.from_bytes(read_bytes(4)) if message_type == MessageType.ERROR else 0
    payload = read_length_prefixed()
    if offset < len(message):
        raise ValueError(f"a frame has {len(message) - offset} bytes after its payload")
    if compression == _GZIP:
        payload = _decompress_payload(payload)
    return Frame(message_type, event, frame_id, payload, serialization == _JSON, error_code)
