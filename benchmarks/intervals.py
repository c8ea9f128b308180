"""Simulate the accuracy interval's coverage, and the false positive rate of the verdict.

Run: python benchmarks/intervals.py
"""

from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

from ttsgauge.intensity.verdict import CONTROLS, REVERSED, Evidence, decide_verdict
from ttsgauge.stats.intervals import Estimate, estimate_clustered_proportion

STUDY_COUNT = 2000
ALL_PASS = {"weak": 1.0, "medium": 1.0, "strong": 1.0}


def compute_true_accuracy(tier_step: float, sentence_sd: float) -> float:
    """Return the accuracy for unit noise, if each tier adds N(`tier_step`, `sentence_sd`²)."""
    tier_distances = np.array([1, 1, 2])
    return float(
        norm.cdf(
            tier_distances * tier_step / np.sqrt(2 + (tier_distances * sentence_sd) ** 2)
        ).mean()
    )


def simulate_studies(
    sentence_count: int, emotion_count: int, true_accuracy: float, sentence_sd: float
) -> tuple[float, ...]:
    generator = np.random.default_rng(0)
    tier_step = brentq(
        lambda tier_step: compute_true_accuracy(tier_step, sentence_sd) - true_accuracy, -1, 20
    )
    clusters = np.repeat(np.arange(sentence_count), emotion_count * 3)
    outcomes = []
    for _ in range(STUDY_COUNT):
        sentence_steps = generator.normal(tier_step, sentence_sd, (sentence_count, 1, 1))
        scores = sentence_steps * np.arange(3) + generator.normal(
            size=(sentence_count, emotion_count, 3)
        )
        is_ordered = scores[..., [1, 2, 2]] > scores[..., [0, 1, 0]]
        estimate = estimate_clustered_proportion(is_ordered.ravel().astype(float), clusters)
        verdict = decide_verdict(Evidence(estimate, Estimate(), ALL_PASS)).verdict
        is_covered = estimate.low <= true_accuracy <= estimate.high
        outcomes.append((is_covered, verdict == CONTROLS, verdict == REVERSED))
    return tuple(np.mean(outcomes, axis=0))


def main() -> None:
    print("sentences  emotions  mean coverage  lowest  no knob: controls  reversed")
    for sentence_count, emotion_count in ((12, 3), (30, 1), (30, 4)):
        cases = product((0.5, 0.6, 0.7, 0.8, 0.9, 0.95), (0, 0.5, 1))
        coverage = [simulate_studies(sentence_count, emotion_count, *case)[0] for case in cases]
        _, controls_rate, reversed_rate = simulate_studies(sentence_count, emotion_count, 0.5, 0)
        print(
            f"{sentence_count:9}{emotion_count:10}{np.mean(coverage):15.3f}{min(coverage):8.3f}"
            f"{controls_rate:19.3f}{reversed_rate:10.3f}"
        )


if __name__ == "__main__":
    main()
