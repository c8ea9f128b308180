"""A deterministic TTS function whose tone changes in pitch and level by `slope` times the knob."""

import numpy as np

SAMPLE_RATE = 16000


def generate_tone(strength, seed):
    generator = np.random.default_rng(seed)
    strength += generator.normal(0, 0.12)
    time = np.arange(int(0.4 * SAMPLE_RATE)) / SAMPLE_RATE
    pitch = (130 + 90 * strength) * (1 + 0.1 * strength * np.sin(2 * np.pi * 4 * time))
    phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
    harmonics = sum(np.sin(order * phase) / order ** (2 - strength) for order in range(1, 13))
    noise = generator.normal(0, 0.01, len(time))
    return (0.08 * 2**strength * (harmonics + noise)).astype(np.float32)


def synthesize(text, emotion, knob, seed, slope):
    direction = -1 if emotion == "sad" else 1
    return generate_tone(0.5 + direction * slope * (knob - 0.5), seed), SAMPLE_RATE
