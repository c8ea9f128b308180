"""Read, validate, convert and encode audio clips."""

import io
import stat
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from ttsgauge.core.errors import ClipError

Samples = NDArray[np.float32]

ANALYSIS_RATE = 16_000
MIN_SECONDS, MAX_SECONDS = 0.2, 120.0
MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_CHANNELS = 8
MAX_PEAK = 100  # A higher peak is not overshoot, but integer samples stored as floats.
SILENCE_THRESHOLD = 1e-4  # -80 dBFS, about three quantization steps of 16-bit audio
PCM16_FULL_SCALE = 32768

# Thresholds on the energy of the channels' sum, relative to the sum of their energies. That ratio
# is 2 for identical stereo channels, 1 for unrelated ones and 0 for opposite ones.
_CANCELLED_CLIP_RATIO, _CANCELLED_WINDOW_RATIO = 0.5, 0.02
_CANCELLATION_WINDOW_SECONDS = 0.1
_MAX_CANCELLED_ENERGY_PROPORTION = 0.05


class SilentClipError(ClipError):
    """The file is valid, but its signal is below SILENCE_THRESHOLD."""


@dataclass(frozen=True)
class Audio:
    """Samples with full scale at 1, shaped (frames,) or (frames, channels)."""

    samples: Samples
    rate: int


def read_audio(
    path: Path, duration_range: tuple[float, float] = (MIN_SECONDS, MAX_SECONDS)
) -> Audio:
    """Decode and validate `path`. Raise ClipError if it is unreadable or outside a limit.

    `duration_range` is the minimum and maximum duration in seconds.
    """
    from ttsgauge.core.audio_decoding import decode_file

    min_seconds, max_seconds = duration_range
    try:
        # Path.is_file would report every OSError as a missing file.
        file_stat = path.stat()
        if not stat.S_ISREG(file_stat.st_mode):
            raise ClipError("the path is not a regular file")
        if not file_stat.st_size:
            raise ClipError("the file is empty")
        with path.open("rb") as file:
            segments = [
                Audio(convert_to_float(samples), rate)
                for samples, rate in decode_file(
                    file, partial(check_audio_limits, max_seconds=max_seconds)
                )
            ]
    except FileNotFoundError, NotADirectoryError:
        raise ClipError("the file is missing") from None
    except OSError as error:
        raise ClipError(f"the file cannot be read: {error.strerror}") from None
    except ValueError as error:  # such as a NUL character in the path
        raise ClipError(f"the file cannot be read: {error}") from None
    return validate_audio(_concatenate_segments(segments), min_seconds)


def _concatenate_segments(segments: list[Audio]) -> Audio:
    """Concatenate `segments` at the highest sample rate, in mono if the channel counts differ."""
    if not segments:
        raise ClipError("the clip is empty")
    rate = max(segment.rate for segment in segments)
    if {segment.samples.shape[1] for segment in segments} == {1}:
        segments = [Audio(segment.samples[:, 0], segment.rate) for segment in segments]
    elif len({segment.samples.shape[1] for segment in segments}) > 1:
        segments = [downmix_to_mono(segment) for segment in segments]
    return Audio(np.concatenate([resample_audio(segment, rate) for segment in segments]), rate)


def check_audio_limits(
    frame_count: int, rate: int, channel_count: int = 1, max_seconds: float = MAX_SECONDS
) -> None:
    """Raise ClipError if the sample rate, channel count or duration is outside its limits."""
    if not MIN_RATE <= rate <= MAX_RATE:
        raise ClipError(f"the sample rate, {rate} Hz, is outside {MIN_RATE}-{MAX_RATE} Hz")
    if channel_count > MAX_CHANNELS:
        raise ClipError(f"the clip has {channel_count} channels, and the limit is {MAX_CHANNELS}")
    if frame_count > max_seconds * rate:
        raise ClipError(f"the clip is too long: the limit is {max_seconds:g} s")


def validate_audio(audio: Audio, min_seconds: float = MIN_SECONDS) -> Audio:
    """Return `audio`, or raise ClipError if it is under `min_seconds` or has invalid samples."""
    duration_seconds = len(audio.samples) / audio.rate
    if not duration_seconds:
        raise ClipError("the clip is empty")
    if duration_seconds < min_seconds:
        raise ClipError(f"the clip is too short: {duration_seconds:.3f} s, under {min_seconds} s")
    check_samples(audio.samples)
    return audio


def check_samples(samples: Samples) -> None:
    """Raise ClipError if a sample is non-finite or exceeds MAX_PEAK."""
    if not np.isfinite(samples).all():
        raise ClipError("the clip has non-finite samples (NaN or infinity)")
    if (peak := np.abs(samples).max()) > MAX_PEAK:
        raise ClipError(f"the samples reach {peak:.0f}, but full scale is 1: scale them down")


def concatenate_chunks(chunks: list[Audio]) -> Audio:
    """Join an engine's `chunks`. Raise ClipError if there are none, or their rates differ."""
    if not chunks:
        raise ClipError("the engine returned no audio")
    if len({chunk.rate for chunk in chunks}) > 1:
        raise ClipError("the engine changed its sample rate within the clip")
    return Audio(np.concatenate([chunk.samples for chunk in chunks]), chunks[0].rate)


def downmix_to_mono(audio: Audio) -> Audio:
    """Average the channels, or select the loudest one if averaging would cancel the signal."""
    samples = audio.samples.reshape(len(audio.samples), -1)
    if samples.shape[1] > 1 and _has_phase_cancellation(samples, audio.rate):
        return Audio(samples[:, samples.var(axis=0).argmax()].copy(), audio.rate)
    return Audio(samples.mean(axis=1), audio.rate)


def _has_phase_cancellation(samples: Samples, rate: int) -> bool:
    """Detect channels that partly cancel over the clip, or almost entirely over a part of it."""
    centered_samples = samples - samples.mean(axis=0, dtype=np.float64).astype(np.float32)
    window_starts = np.arange(0, len(samples), round(_CANCELLATION_WINDOW_SECONDS * rate))
    mixed_energy = np.add.reduceat(centered_samples.sum(axis=1) ** 2, window_starts)
    channel_energy = np.add.reduceat((centered_samples**2).sum(axis=1), window_starts)
    cancelled_energy = channel_energy[mixed_energy < _CANCELLED_WINDOW_RATIO * channel_energy]
    return bool(
        mixed_energy.sum() < _CANCELLED_CLIP_RATIO * channel_energy.sum()
        or cancelled_energy.sum() > _MAX_CANCELLED_ENERGY_PROPORTION * channel_energy.sum()
    )


def resample_audio(audio: Audio, rate: int) -> Samples:
    samples: Samples = (
        audio.samples if audio.rate == rate else soxr.resample(audio.samples, audio.rate, rate)
    )
    return samples


def convert_to_pcm16(samples: Samples) -> NDArray[np.int16]:
    pcm: NDArray[np.int16] = np.round(samples * PCM16_FULL_SCALE).clip(-32768, 32767).astype("<i2")
    return pcm


def decode_pcm16(pcm: bytes | NDArray[np.int16]) -> Samples:
    return np.frombuffer(pcm, "<i2").astype(np.float32) / np.float32(PCM16_FULL_SCALE)


def read_mono_audio(path: Path) -> Audio:
    """Read `path` as one channel. Raise SilentClipError if it is silent, or another ClipError."""
    return _downmix_and_reject_silence(read_audio(path))


def _downmix_and_reject_silence(audio: Audio) -> Audio:
    audio = downmix_to_mono(audio)
    if np.abs(audio.samples - audio.samples.mean()).max() < SILENCE_THRESHOLD:
        raise SilentClipError("the clip is silent")
    return audio


def read_speech(path: Path) -> Samples:
    """Read `path` as the input of recognizers and judges: mono, 16 kHz, level unchanged."""
    return resample_audio(read_mono_audio(path), ANALYSIS_RATE)


def prepare_speech(samples: NDArray[np.generic], rate: int) -> Samples:
    """Validate and convert samples in memory, exactly as `read_speech` does those of a file.

    `samples` has the shape (frames,) or (frames, channels). Integers are scaled by the full scale
    of their dtype, and floats have full scale at 1. Raise ClipError if the clip is unusable.
    """
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "iuf":
        raise ClipError(
            "the samples must be numbers shaped (frames,) or (frames, channels), not "
            f"{samples.dtype} shaped {samples.shape}"
        )
    if not samples.size:
        raise ClipError("the clip is empty")
    check_audio_limits(len(samples), rate, channel_count=samples.size // len(samples))
    audio = validate_audio(Audio(convert_to_float(samples), rate))
    return resample_audio(_downmix_and_reject_silence(audio), ANALYSIS_RATE)


def convert_to_float(samples: NDArray[np.generic]) -> Samples:
    """Scale integers by a power of two, as libsndfile does: stored references depend on it."""
    with np.errstate(over="ignore"):
        float_samples = samples.astype(np.float32, order="C")
    if samples.dtype.kind != "f":
        float_samples /= 2 ** (8 * samples.itemsize - 1)
    if samples.dtype.kind == "u":
        float_samples -= 1
    return float_samples


def encode_wav(audio: Audio) -> bytes:
    """Encode `audio` as 16-bit PCM if that is lossless, and otherwise as 32-bit float."""
    # soundfile writes a timestamp into float files, so equal clips would differ in checksum.
    from scipy.io import wavfile

    pcm = convert_to_pcm16(audio.samples)
    is_lossless = np.array_equal(pcm / PCM16_FULL_SCALE, audio.samples)
    buffer = io.BytesIO()
    wavfile.write(buffer, audio.rate, pcm if is_lossless else audio.samples)
    return buffer.getvalue()
