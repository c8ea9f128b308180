import numpy as np
import pandas as pd
import pytest

from ttsgauge.core.labels import TIERS
from ttsgauge.judges.graded import GradedJudge
from ttsgauge.judges.scales import training
from ttsgauge.judges.scales.graded_ranker import (
    find_level_pairs,
    find_neutral_pairs,
    find_source_emotions,
    fit_graded_ranker,
)
from ttsgauge.judges.scales.preconditioner import Regularizer


def build_graded_clips(speaker_count, emotions):
    return pd.DataFrame(
        {"speaker": str(speaker), "sentence": "s", "emotion": emotion, "tier": tier}
        for speaker in range(speaker_count)
        for emotion in emotions
        for tier in TIERS
    )


@pytest.mark.parametrize("seed", range(3))
def test_solver_matches_newtons_method(seed):
    rng = np.random.default_rng(seed)
    units, gains = 10.0 ** rng.integers(-3, 4, 5), np.arange(1, 6)
    features = rng.normal(size=(40, 5)) * units
    differences = (features[1::2] - features[::2]) / features.std(axis=0) * gains
    pair_weights, expected = np.array([3 / 15] * 15 + [3 * 0.5 / 5] * 5), np.zeros(5)
    for _ in range(30):
        errors = 1 / (1 + np.exp(differences @ expected))
        hessian = np.eye(5) + differences.T * pair_weights * errors * (1 - errors) @ differences
        expected -= np.linalg.solve(hessian, expected - (pair_weights * errors) @ differences)
    raw_differences = features[1::2] - features[::2]
    groups = [(raw_differences[:15], 1), (raw_differences[15:], 0.5)]
    weights, _ = fit_graded_ranker(features, groups, Regularizer(gains), 3)
    assert weights * features.std(axis=0) == pytest.approx(expected * gains, abs=1e-6)


def test_pairs_share_speaker_and_sentence():
    rows = [
        ("a", "1", "sad", "strong"),
        ("a", "1", "sad", "weak"),
        ("a", "1", "neutral", ""),
        ("a", "2", "sad", "medium"),
        ("b", "1", "sad", "medium"),
        ("a", "1", "angry", "medium"),
        ("a", "1", "sad", ""),
    ]
    clips = pd.DataFrame(rows, columns=["speaker", "sentence", "emotion", "tier"])
    assert find_level_pairs(clips, ["sad", "angry"]).tolist() == [[1, 0]]
    assert sorted(find_neutral_pairs(clips, ["sad"]).tolist()) == [[2, 0], [2, 1], [2, 6]]


@pytest.mark.parametrize(
    ("speaker_count", "recorded_emotions", "emotion", "expected"),
    [
        (10, ["fear", "sad", "happy"], "surprise", ["happy", "fear"]),
        (10, ["fear", "happy", "surprise"], "surprise", ["surprise"]),
        (10, ["happy"], "surprise", []),
        (9, ["happy"], "happy", []),
    ],
)
def test_uses_proxy_emotions_only_without_levels(
    speaker_count, recorded_emotions, emotion, expected
):
    clips = build_graded_clips(speaker_count, recorded_emotions)
    assert find_source_emotions(clips, emotion) == expected


@pytest.mark.slow
def test_cross_validation_is_at_chance_on_overfitted_noise():
    clips = build_graded_clips(48, ["sad"])
    shape = len(clips), len(GradedJudge.get_feature_names())
    noise = training.CorpusFeatures(
        "graded", clips, np.random.default_rng(0).normal(size=shape), {}
    )

    def compute_accuracy(scores):
        weaker_indices, stronger_indices = find_level_pairs(clips, ["sad"]).T
        return np.mean(scores[stronger_indices].to_numpy() > scores[weaker_indices].to_numpy())

    assert compute_accuracy(noise.compute_scores(training.fit_emotion_ranker(noise, "sad"))) > 0.95
    held_out_scores = training.compute_cross_validated_scores(noise, "sad", noise)
    assert 0.35 < compute_accuracy(held_out_scores) < 0.65
