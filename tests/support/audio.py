"""Build audio files in memory, as a writer to a file or to a pipe would."""

import io
import struct

import av
import numpy as np

# The muxer, the encoder and the encoder's options, by format.
ENCODINGS = {
    "wav": ("wav", "pcm_s16le", {}),
    "flac": ("flac", "flac", {}),
    "mp3": ("mp3", "libmp3lame", {"flags": "+qscale", "global_quality": "236"}),  # VBR
    "opus": ("ogg", "libopus", {}),
    "aac": ("adts", "aac", {}),
    "m4a": ("ipod", "aac", {}),
    "webm": ("webm", "libopus", {}),
    "aiff": ("aiff", "pcm_s16be", {}),
}


class UnseekableOutput:
    """An output without seek, so a muxer cannot fill in its sizes."""

    def __init__(self, buffer):
        self.write = buffer.write


def generate_chirp(seconds=1.0, rate=16000):
    """Return a decaying linear chirp. A time shift or a speed change lowers its correlation."""
    timestamps = np.arange(round(seconds * rate)) / rate
    envelope = 0.5 * np.linspace(1, 0.1, len(timestamps))
    return (envelope * np.sin(2 * np.pi * (200 * timestamps + 300 * timestamps**2))).astype(
        np.float32
    )


def encode_audio(samples, format_name, rate=16000, is_piped=False, **muxer_options):
    muxer, encoder, encoder_options = ENCODINGS[format_name]
    buffer = io.BytesIO()
    output = UnseekableOutput(buffer) if is_piped else buffer
    with av.open(output, "w", format=muxer, container_options=muxer_options) as container:
        stream = container.add_stream(encoder, rate=rate, layout="mono", options=encoder_options)
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


def build_wav(payload, declared_size=None, rate=16000, fmt=None):
    """Prepend a WAV header to `payload`. The fmt chunk `fmt` defaults to mono 16-bit PCM."""
    size = len(payload) if declared_size is None else declared_size
    fmt = fmt or struct.pack("<HHIIHH", 1, 1, rate, 2 * rate, 2, 16)
    riff_size = min(size + 20 + len(fmt), 0xFFFFFFFF)
    header = struct.pack("<4sI8sI", b"RIFF", riff_size, b"WAVEfmt ", len(fmt)) + fmt
    return header + struct.pack("<4sI", b"data", size) + payload
