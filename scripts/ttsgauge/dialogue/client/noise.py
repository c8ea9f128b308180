"""Generate or read background noise, and make it a seamless loop."""

from pathlib import Path

import numpy as np

from ttsgauge.core.audio import SILENCE_THRESHOLD, Audio, Samples, downmix_to_mono, read_audio
from ttsgauge.core.errors import ClipError
from ttsgauge.dialogue.condition import PINK_NOISE

MIN_NOISE_SECONDS, MAX_NOISE_SECONDS = 0.25, 600
_GENERATED_SECONDS = 30
_MIN_PINK_HZ = 20  # Without a lower limit, inaudible frequencies would have much of the power.
_CROSSFADE_SECONDS = 0.05


def generate_noise(color: str, sample_rate: int, random: np.random.Generator) -> Audio:
    """Return Gaussian noise at an arbitrary level. `color` is WHITE_NOISE or PINK_NOISE."""
    samples = random.standard_normal(_GENERATED_SECONDS * sample_rate)
    if color == PINK_NOISE:
        frequencies = np.fft.rfftfreq(len(samples), 1 / sample_rate)
        gains = (frequencies >= _MIN_PINK_HZ) / np.sqrt(np.maximum(frequencies, _MIN_PINK_HZ))
        samples = np.fft.irfft(np.fft.rfft(samples) * gains, len(samples))
    return Audio(samples.astype(np.float32), sample_rate)


def read_noise_file(path: Path) -> Audio:
    """Read `path` as mono, without a DC offset or the digital silence at its ends.

    Raise ClipError if it is undecodable, silent, too short or too long.
    """
    audio = downmix_to_mono(read_audio(path, (MIN_NOISE_SECONDS, MAX_NOISE_SECONDS)))
    samples = np.trim_zeros(audio.samples)
    if len(samples) < MIN_NOISE_SECONDS / 2 * audio.rate or np.ptp(samples) < SILENCE_THRESHOLD:
        raise ClipError("it is silent, or nearly so")
    return Audio(samples - samples.mean(), audio.rate)


def make_loop(audio: Audio) -> Samples:
    """Crossfade the end of `audio` into its start at equal power, so that it repeats smoothly."""
    fade_size = round(_CROSSFADE_SECONDS * audio.rate)
    angles = np.linspace(0, np.pi / 2, fade_size)
    loop, tail = audio.samples[:-fade_size].copy(), audio.samples[-fade_size:]
    loop[:fade_size] = loop[:fade_size] * np.sin(angles) + tail * np.cos(angles)
    return loop
