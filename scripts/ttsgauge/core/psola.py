"""Modify the pitch level, pitch range and duration of speech with Praat's overlap-add (PSOLA)."""

from typing import NamedTuple

import numpy as np

from ttsgauge.core.audio import Audio, Samples

PITCH_FLOOR_HZ = 60
PITCH_CEILING_HZ = 600


class ProsodyChange(NamedTuple):
    semitones: float = 0
    range_factor: float = 1
    duration_factor: float = 1


def modify_prosody(speech: Audio, change: ProsodyChange, seed: int) -> Samples:
    import parselmouth
    from parselmouth.praat import call, run

    # Praat uses random numbers to lengthen unvoiced segments.
    run(f"random_initializeWithSeedUnsafelyButPredictably ({seed})")
    sound = parselmouth.Sound(speech.samples.astype(np.float64), speech.rate)
    manipulation = call(sound, "To Manipulation", 0.01, PITCH_FLOOR_HZ, PITCH_CEILING_HZ)

    pitch_tier = call(manipulation, "Extract pitch tier")
    if call(pitch_tier, "Get number of points"):
        mean_hz = call(pitch_tier, "Get mean (points)", 0, 0)
        target_hz = mean_hz * 2 ** (change.semitones / 12)
        # Scaling the range in semitones, not hertz, can never make a pitch negative.
        call(pitch_tier, "Formula", f"{target_hz} * (self / {mean_hz}) ^ {change.range_factor}")
        call([pitch_tier, manipulation], "Replace pitch tier")

    duration_tier = call(manipulation, "Extract duration tier")
    call(duration_tier, "Add point", 0, change.duration_factor)
    call([duration_tier, manipulation], "Replace duration tier")
    resynthesized_sound = call(manipulation, "Get resynthesis (overlap-add)")
    return np.asarray(resynthesized_sound.values[0], dtype=np.float32)
