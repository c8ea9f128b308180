"""A model with a negligible cost: a sawtooth whose pitch and level rise with its knob."""

import numpy as np

SAMPLE_RATE = 16_000


def synthesize_sawtooth(text: str, knob: float, seed: int, step: int = 0) -> tuple[np.ndarray, int]:
    """`step` stands for a checkpoint, and changes only the noise."""
    generator = np.random.default_rng(seed + step)
    phase = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE * (120 + 100 * knob + generator.normal(0, 10))
    samples = (phase % 1 - 0.5 + generator.normal(0, 0.02, len(phase))) * (0.2 + 0.3 * knob) * 2**15
    return samples.astype(np.int16), SAMPLE_RATE
