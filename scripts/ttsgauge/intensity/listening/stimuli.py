"""The audio that listeners hear: one format and one loudness, whatever the system gave."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyloudnorm

from ttsgauge.core.audio import (
    Audio,
    Samples,
    convert_to_pcm16,
    decode_pcm16,
    encode_wav,
    read_mono_audio,
    resample_audio,
)
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.judges.features.level import compute_level_db, trim_silence

SAMPLE_RATE = 24_000
LOUDNESS_LUFS = -26
MAX_PEAK = 10 ** (-1 / 20)
PADDING_SECONDS = 0.15  # Wireless headphones drop the first samples of a sound.
BEEP_HZ, BEEP_SECONDS = 1000, 0.3


def read_loudness_matched(files: Sequence[str]) -> list[Samples]:
    """Read clips that will be compared. If a peak exceeds MAX_PEAK, attenuate all equally."""
    clips = [_read_normalized_clip(Path(file)) for file in files]
    gain = min(1.0, MAX_PEAK / max(float(np.abs(clip).max()) for clip in clips))
    return [clip * np.float32(gain) for clip in clips]


def _read_normalized_clip(file: Path) -> Samples:
    """Normalize by ITU-R BS.1770. At equal RMS, brighter speech or more pauses sound louder."""
    try:
        audio = read_mono_audio(file)
    except ClipError as error:
        raise UserError(f"{file}: {error}. Restore it, or run the study again.") from None
    speech = resample_audio(Audio(trim_silence(audio.samples), audio.rate), SAMPLE_RATE)
    # The meter ignores very low levels, and needs a longer signal than the shortest clips.
    speech = speech / 10 ** (compute_level_db(speech) / 20)
    padded_speech = np.pad(speech, round(PADDING_SECONDS * SAMPLE_RATE))
    meter_input = np.pad(padded_speech, (0, max(0, SAMPLE_RATE // 2 - len(padded_speech))))
    loudness = pyloudnorm.Meter(SAMPLE_RATE).integrated_loudness(meter_input)
    return np.asarray(padded_speech * 10 ** ((LOUDNESS_LUFS - loudness) / 20), dtype=np.float32)


def create_attention_check(clip: Samples) -> tuple[Samples, Samples]:
    """Return `clip` without and with a beep. Both are padded, so neither equals another file."""
    clip_without_beep = np.pad(clip, (0, SAMPLE_RATE // 20))
    times = np.arange(round(BEEP_SECONDS * SAMPLE_RATE)) / SAMPLE_RATE
    envelope = np.minimum(1, np.minimum(times, times[::-1]) / 0.01)
    beep = np.sin(2 * np.pi * BEEP_HZ * times) * np.sqrt(2) * 10 ** (LOUDNESS_LUFS / 20)
    start_index = (len(clip) - len(times)) // 2
    beep_span = slice(start_index, start_index + len(times))
    clip_with_beep = clip_without_beep.copy()
    clip_with_beep[beep_span] = clip_without_beep[beep_span] * (1 - envelope) + beep * envelope
    return clip_without_beep, clip_with_beep


def encode_stimulus(clip: Samples) -> bytes:
    """Encode `clip` as a 16-bit WAV file with no metadata."""
    return encode_wav(Audio(decode_pcm16(convert_to_pcm16(clip)), SAMPLE_RATE))


def get_duration(content: bytes) -> float:
    """Return the approximate length in seconds of a file from `encode_stimulus`."""
    return len(content) / 2 / SAMPLE_RATE
