"""The graded ranker: logistic regression on the differences within ordered pairs of real clips.

A pair is two recordings of one sentence by one speaker, or two resyntheses of one clip. With R the
regularizer of preconditioner.py and L(d) the mean of log(1 + exp(−w·d)), it minimizes

    R(w) + C · (L(stronger − weaker) + N · L(emotional − neutral) + Σ |P| · L(±prosody shift))
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from ttsgauge.core.labels import NEUTRAL, TIERS
from ttsgauge.judges.augmentation.shifts import FASTER, WIDER, FeatureShifts
from ttsgauge.judges.base import Features
from ttsgauge.judges.features.prosody import PROSODY_FEATURES
from ttsgauge.judges.scales.preconditioner import Preconditioner, Regularizer, minimize_convex_loss

LOSS_WEIGHT = 0.07
# Sadness is more subdued than neutral speech, but its higher levels are often less so. A larger
# weight on neutral pairs would reverse the order of those levels.
NEUTRAL_WEIGHT, SAD_NEUTRAL_WEIGHT = 0.2, 0.1
# The levels of sadness differ so little that the channel needs a larger weight to matter less.
SAD_CHANNEL_FACTOR = 6
# P by emotion and prosody change. It is negative where the reverse change is stronger. An actor who
# shouts a short sentence draws it out, but anger in running speech is faster.
PROSODY_WEIGHTS = {"angry": {FASTER: 0.3, WIDER: 0.2}, "sad": {FASTER: -0.2, WIDER: -0.1}}
# The prosody features generalize best to synthetic voices, and the others would dominate them.
PROSODY_GAIN = 14
# With fewer speakers, a ranker overfits to their voices.
MIN_SPEAKERS = 10
# For an emotion without levels in a corpus: the emotions whose levels can train its ranker.
PROXY_EMOTIONS = {"surprise": ["angry", "happy", "fear", "disgust"]}

Pairs = NDArray[np.int64]  # A row for each pair: the index of the weaker clip, and the stronger.


def find_source_emotions(
    clips: pd.DataFrame, emotion: str, min_speakers: int = MIN_SPEAKERS
) -> list[str]:
    """Return the emotions whose levels train `emotion`: itself, two or more proxies, or none."""

    def has_levels(candidate: str) -> bool:
        weaker_indices = find_level_pairs(clips, [candidate])[:, 0]
        return clips["speaker"][weaker_indices].nunique() >= min_speakers

    if has_levels(emotion):
        return [emotion]
    proxies = list(filter(has_levels, PROXY_EMOTIONS.get(emotion, [])))
    return proxies if len(proxies) > 1 else []


def find_level_pairs(clips: pd.DataFrame, emotions: Sequence[str]) -> Pairs:
    """Pair the clips of one speaker, sentence and emotion that differ in tier."""
    graded_clips = clips[clips["emotion"].isin(emotions) & clips["tier"].isin(TIERS)]
    graded_clips = graded_clips.assign(level=graded_clips["tier"].map(TIERS.index))
    pairs = _join_clips_on_sentence(graded_clips, graded_clips, "emotion")
    return _get_index_pairs(pairs[pairs["level_x"] < pairs["level_y"]])


def find_neutral_pairs(clips: pd.DataFrame, emotions: Sequence[str]) -> Pairs:
    """Pair each neutral clip with the clips of `emotions` of the same speaker and sentence."""
    neutral_clips = clips[(clips["emotion"] == NEUTRAL) & (clips["sentence"] != "")]
    return _get_index_pairs(
        _join_clips_on_sentence(neutral_clips, clips[clips["emotion"].isin(emotions)])
    )


def _join_clips_on_sentence(
    weaker_clips: pd.DataFrame, stronger_clips: pd.DataFrame, *keys: str
) -> pd.DataFrame:
    return weaker_clips.reset_index().merge(
        stronger_clips.reset_index(), on=["speaker", "sentence", *keys]
    )


def _get_index_pairs(pairs: pd.DataFrame) -> Pairs:
    return pairs[["index_x", "index_y"]].to_numpy(dtype=np.int64)


def get_feature_gains(feature_names: list[str]) -> Features:
    return np.where(np.isin(feature_names, PROSODY_FEATURES), PROSODY_GAIN, 1.0)


def fit_level_ranker(
    clips: pd.DataFrame,
    features: Features,
    emotions: list[str],
    regularizer: Regularizer,
    prosody_shifts: FeatureShifts | None,
) -> tuple[Features, float, tuple[int, int]]:
    """Return weights, an offset, and the counts of emotional and neutral training clips."""
    level_pairs = find_level_pairs(clips, emotions)
    neutral_pairs = find_neutral_pairs(clips, emotions)
    neutral_weight = NEUTRAL_WEIGHT
    if emotions == ["sad"]:
        neutral_weight = SAD_NEUTRAL_WEIGHT
        channel_weight = SAD_CHANNEL_FACTOR * regularizer.channel_weight
        regularizer = replace(regularizer, channel_weight=channel_weight)
    groups = [
        (features[pairs[:, 1]] - features[pairs[:, 0]], weight)
        for pairs, weight in ((level_pairs, 1.0), (neutral_pairs, neutral_weight))
    ]
    if prosody_shifts and len(emotions) == 1:
        for change, weight in PROSODY_WEIGHTS.get(emotions[0], {}).items():
            shifts = prosody_shifts.select_rows(prosody_shifts.labels["change"] == change)
            groups.append((np.sign(weight) * shifts.differences, abs(weight)))
    paired_features = features[np.union1d(level_pairs, neutral_pairs)]
    weights, offset = fit_graded_ranker(paired_features, groups, regularizer)
    emotional_count = len({*level_pairs.flat, *neutral_pairs[:, 1]})
    return weights, offset, (emotional_count, len(set(neutral_pairs[:, 0])))


def fit_graded_ranker(
    features: Features,
    groups: Sequence[tuple[Features, float]],
    regularizer: Regularizer,
    loss_weight: float = LOSS_WEIGHT,
) -> tuple[Features, float]:
    """Return weights and an offset that apply to raw features, which `features` standardize.

    Each of `groups` has a row of stronger minus weaker for each pair, and the weight of their mean
    loss. `loss_weight` is C. Raise ArithmeticError if the solver does not converge.
    """
    preconditioner = Preconditioner(features, regularizer)
    differences = preconditioner.transform_differences(np.vstack([rows for rows, _ in groups]))
    pair_weights = loss_weight * np.concatenate(
        [np.full(len(rows), weight) / max(len(rows), 1) for rows, weight in groups]
    )

    def compute_loss_and_gradient(coefficients: Features) -> tuple[float, Features]:
        margins = differences @ coefficients
        loss = coefficients @ coefficients / 2 + pair_weights @ np.logaddexp(0, -margins)
        return float(loss), coefficients - (pair_weights * expit(-margins)) @ differences

    return preconditioner.restore_weights(
        minimize_convex_loss(compute_loss_and_gradient, features.shape[1], loss_weight)
    )
