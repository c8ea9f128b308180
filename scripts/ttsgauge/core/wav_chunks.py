"""Locate the format and the samples of a WAV, whose declared sizes may be placeholders."""

import re
import struct
from dataclasses import dataclass

from ttsgauge.core.errors import ClipError

TRUNCATED = "the file is corrupt: it ends before its header says"
WAV_HEADER = re.compile(rb"R(?:IFF|IFX|F64)....WAVE", re.DOTALL)
# Samples cannot continue past the header of another WAV, or past metadata. A dot is any byte.
DATA_TERMINATORS = (b"RIFF....WAVE", b"LIST....INFO")

_TERMINATOR_PATTERNS = [re.compile(terminator, re.DOTALL) for terminator in DATA_TERMINATORS]
_CHUNK_HEADER = re.compile(rb"(?!RIF[FX]|RF64|TAG|APET|OggS|fLaC)[\w ]{4}....", re.DOTALL)
# A streaming writer declares a data size of 0, or one of at least this duration or byte count.
_PLACEHOLDER_SECONDS, _PLACEHOLDER_BYTES = 3600, 10**9
_FORMAT_PCM, _FORMAT_FLOAT, _FORMAT_EXTENSIBLE = 1, 3, 0xFFFE
_PCM_CODECS = {
    **{(_FORMAT_PCM, width): f"pcm_s{8 * width}" for width in (2, 3, 4)},
    **{(_FORMAT_FLOAT, width): f"pcm_f{8 * width}" for width in (4, 8)},
}


@dataclass(frozen=True)
class WavFormat:
    """The fields of a fmt chunk."""

    format_tag: int
    channel_count: int
    rate: int
    byte_rate: int
    block_align: int
    bit_depth: int
    byte_order: str

    @classmethod
    def from_fmt_chunk(cls, chunk: bytes, byte_order: str = "<") -> WavFormat:
        try:
            format_tag, *fields = struct.unpack_from(f"{byte_order}HHIIHH", chunk)
            if format_tag == _FORMAT_EXTENSIBLE:
                [format_tag] = struct.unpack_from(f"{byte_order}I", chunk, 24)
        except struct.error:
            raise ClipError("the WAV is corrupt: its fmt chunk is incomplete") from None
        channel_count, rate, byte_rate, block_align, bit_depth = fields
        if not channel_count:
            raise ClipError("the WAV is corrupt: it declares 0 channels")
        return cls(format_tag, channel_count, rate, byte_rate, block_align, bit_depth, byte_order)

    @property
    def sample_width(self) -> int:
        return (self.bit_depth + 7) // 8

    @property
    def pcm_codec(self) -> str | None:
        """FFmpeg's name for the encoding, or None unless it is packed linear PCM."""
        if (self.bit_depth, self.block_align) == (24, 4 * self.channel_count):
            return None
        if (self.format_tag, self.sample_width) == (_FORMAT_PCM, 1):
            return "pcm_u8"
        codec = _PCM_CODECS.get((self.format_tag, self.sample_width))
        if codec is None:
            return None
        return codec + ("le" if self.byte_order == "<" else "be")


@dataclass(frozen=True)
class Wav:
    format: WavFormat
    header: bytes  # up to the first sample, with the actual data size
    data: bytes


def read_wav(content: bytes, start: int) -> tuple[Wav, int]:
    """Return the WAV that begins at `start`, and the offset after its last chunk."""
    byte_order = ">" if content.startswith(b"RIFX", start) else "<"
    offset, rf64_data_size = start + 12, None
    wav_format = wav = None
    while _CHUNK_HEADER.match(content, offset):
        chunk_id, chunk_size = struct.unpack_from(f"{byte_order}4sI", content, offset)
        body_offset = offset + 8
        if chunk_id == b"data":
            if wav or not wav_format:
                break
            chunk_size = _measure_data_size(
                content, body_offset, rf64_data_size or chunk_size, wav_format.byte_rate
            )
            header = content[start : body_offset - 4] + struct.pack(f"{byte_order}I", chunk_size)
            wav = Wav(wav_format, header, content[body_offset : body_offset + chunk_size])
        elif body_offset + chunk_size > len(content):
            break
        elif chunk_id == b"fmt ":
            wav_format = WavFormat.from_fmt_chunk(
                content[body_offset : body_offset + chunk_size], byte_order
            )
        elif chunk_id == b"ds64":
            rf64_data_size = int.from_bytes(content[body_offset + 8 : body_offset + 16], "little")
        # Not every writer adds the pad byte that follows a chunk of odd size.
        offset = body_offset + chunk_size
        if chunk_size % 2 and content.startswith(b"\0", offset):
            offset += 1
    if not wav:
        raise ClipError("the file is corrupt: its WAV header lacks a fmt or data chunk")
    return wav, offset


def find_data_end(content: bytes, start: int = 0) -> int:
    """Return the offset of the first terminator from `start` on, or else the length."""
    end = len(content)
    for pattern in _TERMINATOR_PATTERNS:
        if match := pattern.search(content, start, end):
            end = match.start()
    return end


def _measure_data_size(content: bytes, start: int, declared_size: int, byte_rate: int) -> int:
    """Return the actual size of the data chunk whose samples begin at `start`."""
    available_size = find_data_end(content, start) - start
    if 0 < declared_size <= available_size:
        return declared_size
    placeholder_size = min(byte_rate * _PLACEHOLDER_SECONDS, _PLACEHOLDER_BYTES)
    covers_appended_files = start + declared_size == len(content)
    if 0 < declared_size < placeholder_size and not covers_appended_files:
        raise ClipError(TRUNCATED)
    return available_size
