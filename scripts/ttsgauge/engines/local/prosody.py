"""A prosody knob: each emotion modifies pitch level, pitch range, duration and vocal effort."""

from typing import NamedTuple

import numpy as np

from ttsgauge.core.audio import Audio, Samples
from ttsgauge.core.psola import ProsodyChange, modify_prosody

MAX_STRENGTH = 2.0
# Vocal effort changes the level of this band, with ramps between the outer and inner edges.
_EFFORT_BAND_HZ = (300, 1500, 4000, 6000)
# It applies fully to the loudest vowel, and not at all to frames this far below it.
_EFFORT_RANGE_DB = 20
_VOWEL_CEILING_HZ = 1000
_FRAME_LENGTH = 512


class Effect(NamedTuple):
    semitones: float
    range_factor: float
    duration_factor: float
    effort_db: float


# At strength 1. In CREMA-D's strong takes, anger has more effort than happiness, a narrower pitch
# range and a slower tempo. Sadness keeps the pitch level, and is slower and softer.
FULL_EFFECTS = {
    "angry": Effect(semitones=7, range_factor=1.2, duration_factor=1.0, effort_db=15),
    "happy": Effect(semitones=9, range_factor=1.7, duration_factor=0.85, effort_db=9),
    "sad": Effect(semitones=0, range_factor=0.3, duration_factor=1.35, effort_db=-3),
    "surprise": Effect(semitones=10, range_factor=2.0, duration_factor=1.0, effort_db=9),
}


def apply_prosody(speech: Audio, emotion: str, strength: float, seed: int) -> Samples:
    """Resynthesize `speech` with the effect of `emotion`. A `strength` of 1 is the full effect."""
    effect = FULL_EFFECTS[emotion]
    change = ProsodyChange(
        effect.semitones * strength, effect.range_factor**strength, effect.duration_factor**strength
    )
    modified_speech = Audio(modify_prosody(speech, change, seed), speech.rate)
    return change_vocal_effort(modified_speech, effect.effort_db * strength)


def change_vocal_effort(speech: Audio, gain_db: float) -> Samples:
    """Apply up to `gain_db` to the upper formants of loud vowels, as a raised voice does.

    Unlike an equalizer, this leaves fricatives and pauses unchanged.
    """
    from scipy.signal import ShortTimeFFT

    transform = ShortTimeFFT.from_window("hann", speech.rate, _FRAME_LENGTH, _FRAME_LENGTH * 3 // 4)
    spectrogram = transform.stft(np.pad(speech.samples, (0, _FRAME_LENGTH)))
    vowel_power = (np.abs(spectrogram[transform.f < _VOWEL_CEILING_HZ]) ** 2).sum(axis=0)
    levels_db = 10 * np.log10(vowel_power + 1e-12)
    frame_weights = np.clip(1 + (levels_db - levels_db.max()) / _EFFORT_RANGE_DB, 0, 1)
    band_weights = np.interp(transform.f, _EFFORT_BAND_HZ, (0, 1, 1, 0))
    gains = 10 ** (gain_db * np.outer(band_weights, frame_weights) / 20)
    return np.asarray(transform.istft(spectrogram * gains)[: len(speech.samples)], np.float32)
