"""Split concatenated audio files into segments that FFmpeg can decode one at a time.

Given the concatenation, a demuxer stops after the first file or decodes the next header as audio.
"""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from ttsgauge.core.errors import ClipError
from ttsgauge.core.wav_chunks import TRUNCATED, WAV_HEADER, WavFormat, read_wav

_MAX_SEGMENT_COUNT = 10_000
_MAX_TRAILING_BYTES = 512
_OGG_HEADER_BYTES, _OGG_FIRST_PAGE_FLAG = 27, 0x02
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

_compile = partial(re.compile, flags=re.DOTALL)
# By demuxer. Each is long enough that it does not occur in audio data by chance.
_FILE_HEADERS = {
    "wav": WAV_HEADER,
    "flac": _compile(rb"fLaC[\0\x80]\0\0\x22"),
    "ogg": _compile(rb"OggS\0\x02"),
    "matroska": _compile(rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86"),
    "mov": _compile(rb"\0\0\0.ftyp"),
    "aiff": _compile(rb"FORM....AIF[FC]"),
    "caf": _compile(rb"caff\0\x01\0\0"),
    "w64": _compile(rb"riff\x2e\x91\xcf\x11"),
}
# These formats have no file header, only a sync word at the start of each frame.
_FRAME_HEADERS = {
    "mp3": _compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]"),
    "aac": _compile(rb"\xff[\xf0\xf1\xf8\xf9]"),
}
_ID3V2_HEADER = _compile(rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}")
_APE_HEADER = _compile(rb"APETAGEX")
_LYRICS3_HEADER = _compile(rb"LYRICSBEGIN")
_LYRICS3_TAG = _compile(rb"LYRICSBEGIN.*?LYRICS(?:END|200)")
_XING_FRAME = _compile(_FRAME_HEADERS["mp3"].pattern + rb".{2,4}\0{7,32}(?:Xing|Info)")
_XING_FRAME_COUNT_FLAG, _XING_BYTE_COUNT_FLAG = 0x01, 0x02
_EXTRA_BOUNDARIES = {
    "mp3": (_ID3V2_HEADER, _XING_FRAME, _APE_HEADER, _LYRICS3_HEADER),
    "aac": (_ID3V2_HEADER, _APE_HEADER),
    "flac": (_ID3V2_HEADER,),
}


@dataclass(frozen=True)
class Segment:
    """An encoded file. Its `demuxer` is None if FFmpeg must probe the format."""

    content: bytes
    demuxer: str | None
    header_covers_later_segments: bool = False


@dataclass(frozen=True)
class PcmSegment:
    """A WAV's uncompressed samples, which need no demuxer."""

    content: bytes
    format: WavFormat


def split_segments(content: bytes) -> Iterator[Segment | PcmSegment]:
    """Yield each file in `content`, without the tags between them."""
    offset = _skip_tags(content, 0)
    for _ in range(_MAX_SEGMENT_COUNT):
        segment, end = _read_segment(content, offset)
        yield segment
        offset = _skip_tags(content, end)
        if not _detect_demuxer(content, offset):
            if is_trailing_padding(content, offset):
                return
            raise ClipError(
                "the file is corrupt: no header accounts for its last "
                f"{len(content) - offset:,} bytes"
            )
    raise ClipError(f"the file is a concatenation of over {_MAX_SEGMENT_COUNT:,} files")


def is_trailing_padding(content: bytes, offset: int) -> bool:
    """Test whether too few non-zero bytes follow `offset` to be audio."""
    return len(content) - offset - content.count(0, offset) <= _MAX_TRAILING_BYTES


def _skip_tags(content: bytes, offset: int) -> int:
    while True:
        if header := _ID3V2_HEADER.match(content, offset):
            tag_size = sum(byte << 7 * index for index, byte in enumerate(header[0][:5:-1]))
            has_footer = header[0][5] & 0x10
            offset += tag_size + (20 if has_footer else 10)
        elif content.startswith(b"TAG", offset):  # ID3v1
            offset += 128
        elif _APE_HEADER.match(content, offset):
            offset += 32 + int.from_bytes(content[offset + 12 : offset + 16], "little")
        elif tag := _LYRICS3_TAG.match(content, offset):
            offset = tag.end()
        else:
            return offset


def _detect_demuxer(content: bytes, offset: int) -> str | None:
    headers = _FILE_HEADERS | _FRAME_HEADERS
    return next((name for name, header in headers.items() if header.match(content, offset)), None)


def _read_segment(content: bytes, start: int) -> tuple[Segment | PcmSegment, int]:
    """Return the segment at `start`, and the offset of its end."""
    demuxer = _detect_demuxer(content, start)
    if demuxer == "wav":
        wav, end = read_wav(content, start)
        if wav.format.pcm_codec:
            return PcmSegment(wav.data, wav.format), end
        return Segment(wav.header + wav.data, demuxer), end
    if demuxer == "ogg":
        end = _find_ogg_end(content, start)
    else:
        end = _find_next_file(content, start, demuxer) if demuxer else len(content)
    return Segment(content[start:end], demuxer, _covers_later_segments(content, start, end)), end


def _covers_later_segments(content: bytes, start: int, end: int) -> bool:
    """Return whether a Xing header at `start` declares the total size of several segments.

    FFmpeg's stream copy of concatenated MP3s writes such a header, and keeps the inner ones. The
    size must match exactly, so that a truncated file is detected despite an appended one.
    """
    if not (header := _XING_FRAME.match(content, start)):
        return False
    flags = int.from_bytes(content[header.end() : header.end() + 4])
    offset = header.end() + (8 if flags & _XING_FRAME_COUNT_FLAG else 4)
    declared_end = start + int.from_bytes(content[offset : offset + 4])
    if not flags & _XING_BYTE_COUNT_FLAG or declared_end <= end:
        return False
    return (
        declared_end == len(content)
        or _skip_tags(content, declared_end) > declared_end
        or bool(_XING_FRAME.match(content, declared_end))
    )


def _find_next_file(content: bytes, start: int, demuxer: str) -> int:
    """Return the offset of the first header or tag after `start`, or else the length."""
    headers = dict(_FILE_HEADERS)
    if demuxer == "matroska":
        del headers["flac"]  # A FLAC track's CodecPrivate element holds a FLAC header.
    # The likeliest patterns come first, since each match shortens the remaining searches.
    demuxer_names = sorted(headers, key=lambda name: name != demuxer)
    end = len(content)
    for pattern in (
        *_EXTRA_BOUNDARIES.get(demuxer, ()),
        *(headers[name] for name in demuxer_names),
    ):
        if match := pattern.search(content, start + 1, end):
            end = match.start()
    return end


def _find_ogg_end(content: bytes, start: int) -> int:
    """Return the offset of the chain's next link (RFC 3533).

    Each page is verified, since FFmpeg skips a corrupt page without an error.
    """
    offset, has_data_page = start, False
    while content.startswith(b"OggS", offset):
        table_offset = offset + _OGG_HEADER_BYTES
        body_offset = table_offset + sum(content[table_offset - 1 : table_offset])
        end = body_offset + sum(content[table_offset:body_offset])
        if end > len(content):
            raise ClipError(TRUNCATED)
        page = content[offset:end]
        is_first_page = page[5] & _OGG_FIRST_PAGE_FLAG
        if is_first_page and has_data_page:
            break
        if page[22:26] != _compute_ogg_checksum(page):
            raise ClipError(f"the file is corrupt: the Ogg page at byte {offset:,} fails its CRC")
        offset, has_data_page = end, not is_first_page
    return offset


def _compute_ogg_checksum(page: bytes) -> bytes:
    """Compute Ogg's CRC-32: zlib's with the bit order reversed, and without its inversions."""
    reflected_page = (page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS)
    checksum = zlib.crc32(reflected_page, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4, "big").translate(_REVERSED_BITS)
