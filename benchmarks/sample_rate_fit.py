"""Fit the frame classifier of the sample rate check on the tuning voices, and store it.

Run: python benchmarks/sample_rate_fit.py CREMA_D
"""

import json
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from sample_rate_voices import Voice, iter_voices
from sklearn.neural_network import MLPClassifier

from ttsgauge import bundled
from ttsgauge.latency import speech_scale
from ttsgauge.latency.speech_scale import Matrix

# Ratios of the assumed rate to the true one, at which the voices are read.
RATIOS = (1, 1, 1, 1, 0.726, 0.726, 1.378, 1.378, 0.667, 1.5, 0.5, 2, 1 / 3, 3)
READINGS_PER_VOICE = {"Piper": 40, "CREMA-D neutral": 5}  # The others have 2.
SCALES_PER_READING, FRAMES_PER_SCALE = 16, 30
# In natural logarithms: the jitter of a right scale, and the least error of a wrong one.
MAX_JITTER, MIN_ERROR = 0.05, 0.2


def draw_scale(ratio: float, is_right: bool, rng: np.random.Generator) -> float:
    if is_right:
        return ratio * math.exp(rng.uniform(-MAX_JITTER, MAX_JITTER))
    limit = math.log(speech_scale.MAX_SCALE) + 0.1
    while True:
        is_near = rng.random() < 0.6
        log_scale = (
            math.log(ratio) + rng.uniform(-0.5, 0.5) if is_near else rng.uniform(-limit, limit)
        )
        if abs(log_scale) < limit and abs(log_scale - math.log(ratio)) > MIN_ERROR:
            return math.exp(log_scale)


def draw_channel(rng: np.random.Generator) -> Matrix:
    """Return each band's power gain under a smooth random EQ, at times with a band limit."""
    frequencies = speech_scale.BAND_EDGES_HZ[1:-1]
    angles = np.linspace(0, np.pi, len(frequencies))
    gains_db = np.sum([rng.normal(0, 6 / order) * np.cos(order * angles) for order in (1, 2, 3)], 0)
    if rng.random() < 0.2:
        gains_db -= (frequencies - rng.uniform(2600, 4000)).clip(0)
    if rng.random() < 0.2:
        gains_db -= 0.15 * (rng.uniform(100, 350) - frequencies).clip(0)
    return np.asarray(10 ** (gains_db / 10), np.float32)


def iter_examples(voice: Voice, rng: np.random.Generator) -> Iterator[tuple[Matrix, bool]]:
    """Yield the features of some frames at one scale, and whether that scale is right."""
    for ratio in rng.choice(RATIOS, READINGS_PER_VOICE.get(voice.group, 2)):
        clip_frames = (
            speech_scale.split_frames(clip.samples) for clip in voice.read_at_ratio(ratio)
        )
        frames = np.concatenate([rows[speech_scale.find_loud_frames(rows)] for rows in clip_frames])
        for is_right in [True, False] * (SCALES_PER_READING // 2):
            spectra = speech_scale.compute_power_spectra(rng.choice(frames, FRAMES_PER_SCALE))
            scale = draw_scale(ratio, is_right, rng)
            proportions = speech_scale.compute_band_proportions(spectra, scale, draw_channel(rng))
            yield speech_scale.compute_features(proportions), is_right


def fit_classifier(voices: Iterable[Voice]) -> None:
    rng = np.random.default_rng(0)
    examples = [example for voice in voices for example in iter_examples(voice, rng)]
    features, labels = zip(*examples, strict=True)
    classifier = MLPClassifier(
        (64, 32), alpha=0.01, batch_size=256, learning_rate_init=0.002, max_iter=25, random_state=0
    ).fit(np.concatenate(features), np.repeat(labels, FRAMES_PER_SCALE))
    layers = [
        {
            "weights": weights.astype(float).round(3).tolist(),
            "biases": biases.astype(float).round(3).tolist(),
        }
        for weights, biases in zip(classifier.coefs_, classifier.intercepts_, strict=True)
    ]
    content = json.dumps({"layers": layers}, separators=(",", ":"))
    bundled.SPEECH_SCALE_CLASSIFIER.write_text(content + "\n")


if __name__ == "__main__":
    fit_classifier(iter_voices(Path(sys.argv[1]), is_held_out=False))
