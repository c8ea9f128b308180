"""Simulate the listening intervals' coverage, with listener and sentence random effects.

Run: python benchmarks/listening_intervals.py
"""

from itertools import product

import numpy as np
from scipy.stats import norm

from ttsgauge.intensity.listening.intervals import estimate_crossed_proportion

STUDY_COUNT = 2000
TRUE_ACCURACIES = (0.5, 0.65, 0.8, 0.95)
# Standard deviations of the listener and sentence effects, relative to the noise of one answer.
EFFECT_SDS = ((0, 0), (0.3, 0.6), (0.6, 0.3), (0.6, 1))
# Listeners, sentences, pairs of a sentence, and the proportion of the pairs that a listener hears.
DESIGNS = (
    (3, 20, 3, 1),
    (10, 5, 1, 1),
    (10, 20, 1, 1),
    (10, 20, 3, 1),
    (12, 20, 3, 1 / 3),
    (30, 5, 3, 1),
    (30, 20, 3, 1),
)


def simulate_coverage(
    design: tuple, true_accuracy: float, effect_sds: tuple[float, float]
) -> float:
    *shape, rated_proportion = design
    generator = np.random.default_rng(0)
    latent_mean = norm.ppf(true_accuracy) * np.sqrt(1 + np.sum(np.square(effect_sds)))
    listener_indices, sentence_indices, _ = np.indices(shape)
    covered_count = 0
    for _ in range(STUDY_COUNT):
        pair_ranks = generator.permutation(shape[1] * shape[2]).reshape(shape[1:])
        is_rated = (listener_indices - pair_ranks) % round(1 / rated_proportion) == 0
        latent_scores = generator.normal(latent_mean, 1, shape)
        latent_scores += generator.normal(0, effect_sds[0], shape[0])[listener_indices]
        latent_scores += generator.normal(0, effect_sds[1], shape[1])[sentence_indices]
        estimate = estimate_crossed_proportion(
            1.0 * (latent_scores > 0)[is_rated],
            listener_indices[is_rated],
            sentence_indices[is_rated],
        )
        covered_count += estimate.low <= true_accuracy <= estimate.high
    return covered_count / STUDY_COUNT


def main() -> None:
    print("listeners  sentences  pairs  rated  mean coverage  lowest")
    for design in DESIGNS:
        coverages = [
            simulate_coverage(design, *case) for case in product(TRUE_ACCURACIES, EFFECT_SDS)
        ]
        print(
            "{:9}{:11}{:7}{:7.2f}{:15.3f}{:8.3f}".format(
                *design, np.mean(coverages), min(coverages)
            )
        )


if __name__ == "__main__":
    main()
