"""Measure how far a tail or a gain moves the end of speech, which is the denominator of RTF.

Run: python benchmarks/trailing_silence.py CREMA_D
"""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from sample_rate_voices import Voice, iter_voices

from ttsgauge.core.audio import ANALYSIS_RATE, Samples, convert_to_pcm16, decode_pcm16
from ttsgauge.latency.speech_end import find_speech_end

ZEROS = np.zeros(5 * ANALYSIS_RATE)
NOISE = np.random.default_rng(0).normal(size=len(ZEROS))
# Each tail follows speech with a peak of 0.5, and the gain applies to both.
TAILS_AND_GAINS = {
    "zeros": (ZEROS, 1),
    "zeros, 30 dB quieter": (ZEROS, 0.03),
    "DC offset": (ZEROS + 0.05, 1),
    "a click": (np.concatenate([ZEROS, 0.3 * NOISE[:160]]), 1),
    "noise at -70 dBFS": (NOISE * 10 ** (-70 / 20), 1),
    "noise at -50 dBFS": (NOISE * 10 ** (-50 / 20), 1),
}


def find_stored_end(samples: Samples) -> float:
    return find_speech_end(decode_pcm16(convert_to_pcm16(samples)), ANALYSIS_RATE) or np.nan


def print_shifts(voices: Iterable[Voice]) -> None:
    shifts = defaultdict(list)
    for voice in voices:
        for clip in voice.read_at_ratio(1):
            speech = 0.5 * clip.samples / np.abs(clip.samples).max()
            speech_end = find_stored_end(speech)
            for name, (tail, gain) in TAILS_AND_GAINS.items():
                padded_end = find_stored_end(gain * np.concatenate([speech, tail]))
                shifts[voice.group.split()[0], name].append(1000 * (padded_end - speech_end))
    print("| Voices | Tail | Clips | Shift, ms: minimum | p5 | p50 | p95 | maximum |")
    for (group, name), values in shifts.items():
        cells = (f"{value:z.0f}" for value in np.percentile(values, [0, 5, 50, 95, 100]))
        print("|", " | ".join([group, name, str(len(values)), *cells]), "|")


if __name__ == "__main__":
    print_shifts(iter_voices(Path(sys.argv[1]), is_held_out=True))
