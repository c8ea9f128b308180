"""Decode an audio file with PyAV. Importing this module loads FFmpeg's libraries."""

import io
import os
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from ttsgauge.core.audio_segments import PcmSegment, Segment, is_trailing_padding, split_segments
from ttsgauge.core.errors import ClipError
from ttsgauge.core.wav_chunks import TRUNCATED, WAV_HEADER

# Takes a frame count, a sample rate and a channel count, and raises ClipError beyond a limit.
LimitCheck = Callable[[int, int, int], None]

# None of these demuxers opens another file, unlike those of playlists such as hls and concat.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,avr,caf,eac3,flac,flv,iff,ircam,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,pvf,tta,voc,w64,wav,wv"
)
_CONTAINER_OPTIONS = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}
# FFmpeg would decode libsndfile's G.72x and NMS ADPCM files as these, which gives noise.
_AMBIGUOUS_CODECS = {("wav", "g726"), ("wav", "amrnb"), ("au", "g726le")}
_DECODER_OPTIONS = {"err_detect": "crccheck+explode"}
_MAX_UNPROBED_BYTES = 2**26
_WAV_PREFIX_BYTES = 2**18
_MAX_BYTES_PER_SAMPLE = 8
# A lossy stream's declared duration may include the encoder's delay and padding.
_PADDING_FRAME_COUNT = 3
_SAMPLE_EXACT_DEMUXERS = ("flac", "aiff")
# These store a time with each frame, so a skipped frame leaves a gap.
_TIMESTAMPED_DEMUXERS = ("flac", "matroska")


def decode_file(
    file: BinaryIO, check_limits: LimitCheck
) -> Iterator[tuple[NDArray[np.generic], int]]:
    """Yield samples shaped (frames, channels) with their rate, for each run of one format.

    The dtype is the decoder's, which may be an integer type.
    """
    elapsed_seconds = 0.0
    frames = _decode_segments(file, check_limits)
    for (rate, channel_count, _), uniform_frames in groupby(frames, _get_frame_format):
        blocks = []
        check_limits(0, rate, channel_count)
        for frame in uniform_frames:
            elapsed_seconds += frame.samples / rate
            check_limits(round(elapsed_seconds * rate), rate, channel_count)
            block = frame.to_ndarray()
            blocks.append(block.T if frame.format.is_planar else block.reshape(-1, channel_count))
        yield np.concatenate(blocks), rate


def _decode_segments(file: BinaryIO, check_limits: LimitCheck) -> Iterator[av.AudioFrame]:
    demuxer = None
    try:
        _check_large_file(file, check_limits)
        for segment in split_segments(file.read()):
            if isinstance(segment, PcmSegment):
                yield from _decode_pcm(segment, check_limits)
            else:
                demuxer = segment.demuxer
                yield from _decode_container(segment)
    except av.FFmpegError as error:
        if demuxer:
            raise ClipError(
                "the file is corrupt, truncated or of an unsupported codec "
                f"({demuxer}: {error.strerror})"
            ) from None
        raise ClipError(
            "the file is corrupt or not audio in a supported format, such as WAV, FLAC or MP3"
        ) from None


def _check_large_file(file: BinaryIO, check_limits: LimitCheck) -> None:
    """Reject a file too large for any clip within the limits, before it is loaded into memory."""
    excess_bytes = os.fstat(file.fileno()).st_size - _MAX_UNPROBED_BYTES
    if excess_bytes <= 0:
        return
    prefix = file.read(_WAV_PREFIX_BYTES)
    file.seek(0)
    # The WAV demuxer would scan the whole file for further chunks.
    source = io.BytesIO(prefix) if WAV_HEADER.match(prefix) else file
    with _open_container(source, None) as container:
        codec = _get_audio_stream(container).codec_context
        rate, channel_count = codec.sample_rate, max(codec.channels, 1)
    check_limits(0, rate, channel_count)
    try:
        check_limits(excess_bytes // (_MAX_BYTES_PER_SAMPLE * channel_count), rate, channel_count)
    except ClipError as error:
        raise ClipError(f"judging by its file size, {error}") from None
    file.seek(0)


def _open_container(file: BinaryIO, demuxer: str | None) -> InputContainer:
    return av.open(file, "r", format=demuxer, container_options=_CONTAINER_OPTIONS)


def _get_audio_stream(container: InputContainer) -> av.AudioStream:
    if not container.streams.audio:
        raise ClipError("the file has no audio stream")
    stream = container.streams.audio[0]
    if (
        not stream.codec_context
        or (container.format.name, stream.codec_context.name) in _AMBIGUOUS_CODECS
    ):
        raise ClipError("the file's audio codec is not supported: convert the file to WAV")
    return stream


def _decode_pcm(segment: PcmSegment, check_limits: LimitCheck) -> list[av.AudioFrame]:
    """Bypass the WAV demuxer, which is slow and misreads big-endian and 24-in-32-bit samples."""
    wav_format = segment.format
    frame_bytes = wav_format.sample_width * wav_format.channel_count
    frame_count = len(segment.content) // frame_bytes
    check_limits(frame_count, wav_format.rate, wav_format.channel_count)
    if not frame_count:
        return []
    decoder = av.CodecContext.create(str(wav_format.pcm_codec), "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout = wav_format.rate, f"{wav_format.channel_count} channels"
    return decoder.decode(av.Packet(segment.content[: frame_count * frame_bytes]))


def _decode_container(segment: Segment) -> Iterator[av.AudioFrame]:
    """Yield the first audio stream's frames, then verify that the demuxer skipped none."""
    with _open_container(io.BytesIO(segment.content), segment.demuxer) as container:
        stream = _get_audio_stream(container)
        stream.codec_context.options = dict(_DECODER_OPTIONS)
        declared_seconds = _get_declared_seconds(container, stream)
        decoded_seconds = longest_frame_seconds = 0.0
        first_time = last_end_time = None
        for frame in _decode_packets(container, stream, segment):
            frame_seconds = frame.samples / frame.sample_rate
            decoded_seconds += frame_seconds
            longest_frame_seconds = max(longest_frame_seconds, frame_seconds)
            if segment.demuxer in _TIMESTAMPED_DEMUXERS and frame.time is not None:
                first_time = frame.time if first_time is None else first_time
                last_end_time = frame.time + frame_seconds
            yield frame
    is_exact = segment.demuxer in _SAMPLE_EXACT_DEMUXERS
    tolerance = 1e-7 if is_exact else _PADDING_FRAME_COUNT * longest_frame_seconds
    missing_seconds = (last_end_time or 0) - (first_time or 0) - decoded_seconds
    if missing_seconds > tolerance:
        raise ClipError(
            f"the file is corrupt: {missing_seconds:.2f} s of its frames are unreadable"
        )
    if declared_seconds - decoded_seconds > tolerance and not segment.header_covers_later_segments:
        raise ClipError(f"{TRUNCATED}, at {decoded_seconds:.2f} s of {declared_seconds:.2f} s")


def _decode_packets(
    container: InputContainer, stream: av.AudioStream, segment: Segment
) -> Iterator[av.AudioFrame]:
    demuxed_bytes = 0
    for packet in container.demux(stream):
        demuxed_bytes += packet.size
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if segment.demuxer == "mp3" and is_trailing_padding(segment.content, packet.pos or 0):
                return
            raise
        for frame in frames:
            if segment.demuxer == "mp3":
                # After a change of rate, the first frame is labelled with the previous rate.
                frame.sample_rate = stream.codec_context.sample_rate
            yield frame
    # ADTS has neither a length nor timestamps, and its demuxer skips corrupt bytes.
    if segment.demuxer == "aac" and not is_trailing_padding(segment.content, demuxed_bytes):
        skipped_bytes = len(segment.content) - demuxed_bytes
        raise ClipError(f"the file is corrupt: {skipped_bytes:,} of its bytes are not AAC frames")


def _get_declared_seconds(container: InputContainer, stream: av.AudioStream) -> float:
    """Return the duration that the header declares, or 0 if it declares none."""
    if container.duration_estimation_method != "stream":
        return 0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # Matroska declares one duration for all streams.
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


def _get_frame_format(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name
