"""Incremental decoding of a byte stream of raw PCM or WAV. Other formats are rejected."""

import re
import struct
import sys
from collections.abc import Iterable, Iterator

from ttsgauge.core.audio import Audio, check_audio_limits
from ttsgauge.core.errors import ClipError, EngineUnavailableError
from ttsgauge.core.wav_chunks import DATA_TERMINATORS, WAV_HEADER, WavFormat, find_data_end
from ttsgauge.engines.services.base import MAX_MESSAGE_BYTES, decode_pcm_stream, format_excerpt

_HEAD_BYTES = 12
_TEXT_PREFIX = re.compile(
    rb'(\xef\xbb\xbf)?\s*(\[?\{\s*("[ -~]{2}|\}?\s*$)|<[!?a-z][A-Za-z]{3}|data:|event:)'
)
# Narrow enough that quiet PCM, whose bytes are often FF, matches none.
_MAGIC_BY_FORMAT = {
    "MP3": re.compile(rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xeb]"),
    "AAC": re.compile(rb"\xff[\xf1\xf9][\x40-\x73]|....ftyp", re.DOTALL),
    "Ogg": re.compile(rb"OggS"),
    "FLAC": re.compile(rb"fLaC"),
    "WebM": re.compile(rb"\x1a\x45\xdf\xa3"),
    "another kind of container": re.compile(rb"RIF[FX]|RF64|FORM"),
}
# Matches the first bytes of a terminator at the end of a read.
_PARTIAL_TERMINATOR = re.compile(
    rb"(?:%b)\Z"
    % b"|".join(
        terminator[:length] for terminator in DATA_TERMINATORS for length in range(1, _HEAD_BYTES)
    ),
    re.DOTALL,
)


def decode_audio_stream(
    chunks: Iterable[bytes], declared_format: str, rate: int | None
) -> Iterator[Audio]:
    """Yield the audio in `chunks` as it arrives, or raise ClipError if it is not PCM or WAV.

    `declared_format` is the content type if that rules out raw PCM, and otherwise empty.
    `rate` is the sample rate of raw PCM; a WAV header overrides it.
    """
    reader = _ByteReader(chunks)
    if not (leading_bytes := reader.peek(_HEAD_BYTES)):
        return
    if leading_bytes.startswith(b"RIFF") and WAV_HEADER.match(
        leading_bytes
    ):  # RIFX and RF64 are rejected below.
        yield from _decode_wav_stream(reader)
        return
    if _TEXT_PREFIX.match(leading_bytes):
        raise ClipError(
            f"the service sent text instead of audio: {format_excerpt(reader.read(4096))}"
        )
    detected_formats = (
        name for name, magic in _MAGIC_BY_FORMAT.items() if magic.match(leading_bytes)
    )
    if format_name := next(detected_formats, declared_format):
        raise ClipError(
            f"the service sent {format_name}, not PCM or WAV: {format_excerpt(repr(leading_bytes))}"
        )
    if rate is None:
        raise ClipError("the service sent raw PCM without its rate. Set sample_rate.")
    check_audio_limits(0, rate)
    yield from decode_pcm_stream(_read_samples(reader, None), rate)
    yield from _decode_wav_stream(reader, rate)


class _ByteReader:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self.buffer = filter(None, chunks), b""

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes without consuming them; fewer only at end of stream."""
        while len(self.buffer) < size and (chunk := next(self._chunks, b"")):
            self.buffer += chunk
        return self.buffer[:size]

    def read(self, size: int) -> bytes:
        self.peek(size)
        return self.read_available(size)

    def read_available(self, limit: int = MAX_MESSAGE_BYTES) -> bytes:
        """Consume up to `limit` buffered bytes, blocking only if the buffer is empty."""
        self.peek(1)
        data, self.buffer = self.buffer[:limit], self.buffer[limit:]
        return data


def _decode_wav_stream(reader: _ByteReader, rate: int | None = None) -> Iterator[Audio]:
    """Decode consecutive WAV files, since some servers send one per sentence."""
    while reader.peek(1):
        chunk_id, chunk_size = struct.unpack("<4sI", _read_exactly(reader, 8))
        if chunk_id == b"RIFF":
            _read_exactly(reader, 4)
        elif chunk_id == b"data" and rate:
            # Any other size is a placeholder, written before the length was known.
            has_valid_size = 0 < chunk_size <= MAX_MESSAGE_BYTES
            yield from decode_pcm_stream(
                _read_samples(reader, chunk_size if has_valid_size else None), rate
            )
        elif (
            chunk_id == b"data"
            or not re.fullmatch(rb"[\w ]{4}", chunk_id)
            or chunk_size > MAX_MESSAGE_BYTES
        ):
            raise ClipError(
                f"the WAV chunk {chunk_id!r} is invalid or unexpected. Set response_format to pcm."
            )
        elif chunk_id == b"fmt ":
            previous_rate, rate = rate, _parse_sample_rate(_read_exactly(reader, chunk_size))
            if previous_rate not in (None, rate):
                raise ClipError(
                    f"the WAV changes its sample rate from {previous_rate} to {rate} Hz"
                )
        else:
            _read_exactly(reader, chunk_size)
            reader.read(chunk_size % 2)


def _read_samples(reader: _ByteReader, size: int | None) -> Iterator[bytes]:
    """Yield `size` bytes as they arrive, or if it is None, up to the next header or metadata."""
    byte_limit, byte_count = size or sys.maxsize, 0
    while byte_count < byte_limit and reader.peek(1):
        end_offset = find_data_end(reader.buffer)
        if end_offset == len(reader.buffer) and byte_count + end_offset < byte_limit:
            withheld_count = _count_withheld_bytes(reader.buffer, byte_count)
            if withheld_count < end_offset:
                end_offset -= withheld_count
            elif len(reader.peek(end_offset + 1)) > end_offset:
                continue
        if not end_offset:
            break
        chunk = reader.read_available(min(end_offset, byte_limit - byte_count))
        byte_count += len(chunk)
        yield chunk
    if size and byte_count < size:
        raise EngineUnavailableError(f"the WAV is truncated: read {byte_count} of {size} bytes")


def _count_withheld_bytes(data: bytes, offset: int) -> int:
    """Count the final bytes of `data` that the next read could complete to a terminator."""
    prefix_match = _PARTIAL_TERMINATOR.search(data, max(0, len(data) - _HEAD_BYTES))
    if not prefix_match:
        return 0
    # Withholding the high byte of a sample would delay that sample's arrival.
    is_high_byte = len(prefix_match[0]) == 1 and (offset + prefix_match.start()) % 2
    return 0 if is_high_byte else len(prefix_match[0])


def _read_exactly(reader: _ByteReader, size: int) -> bytes:
    if len(data := reader.read(size)) < size:
        raise EngineUnavailableError(f"the WAV is truncated: read {len(data)} of {size} bytes")
    return data


def _parse_sample_rate(fmt_chunk: bytes) -> int:
    wav_format = WavFormat.from_fmt_chunk(fmt_chunk)
    if (wav_format.pcm_codec, wav_format.channel_count) != ("pcm_s16le", 1):
        raise ClipError(
            f"the WAV is not mono 16-bit PCM (format {wav_format.format_tag}, "
            f"{wav_format.channel_count} channels, {wav_format.bit_depth} bits)"
        )
    check_audio_limits(0, wav_format.rate)
    return wav_format.rate
