"""A softmax classifier of emotions. Its logits are comparable only within one voice."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from ttsgauge.judges.base import Features
from ttsgauge.judges.scales.preconditioner import Preconditioner, Regularizer, minimize_convex_loss

LOSS_WEIGHT = 5.0
# Voice quality tells anger from happiness, and the rankers' channel weight would suppress it.
CHANNEL_WEIGHT_FACTOR = 0.1


def fit_classifier(
    clips: pd.DataFrame, features: Features, regularizer: Regularizer
) -> dict[str, tuple[Features, float]]:
    """Return the weights and offset of each emotion's logit, with emotions weighted equally.

    `clips` has an `emotion` and a `speaker` for each row of `features`. Each speaker's features
    are centered, so only speakers with several emotions count. Without any, the result is empty.
    """
    has_several_emotions = clips.groupby("speaker")["emotion"].transform("nunique").to_numpy() > 1
    clips, features = clips[has_several_emotions], features[has_several_emotions]
    if clips.empty:
        return {}
    speakers = clips["speaker"].to_numpy()
    labels, emotions = pd.factorize(clips["emotion"], sort=True)
    speaker_means = (
        pd.DataFrame(features).groupby([speakers, labels]).mean().groupby(level=0).mean()
    )
    channel_weight = CHANNEL_WEIGHT_FACTOR * regularizer.channel_weight
    preconditioner = Preconditioner(features, replace(regularizer, channel_weight=channel_weight))
    inputs = preconditioner.transform_differences(features - speaker_means.loc[speakers].to_numpy())
    targets = np.eye(len(emotions))[labels]
    clip_weights = LOSS_WEIGHT / len(emotions) / np.bincount(labels)[labels, None]

    def compute_loss_and_gradient(coefficients: Features) -> tuple[float, Features]:
        log_probabilities = log_softmax(inputs @ coefficients.reshape(len(emotions), -1).T, axis=1)
        loss = coefficients @ coefficients / 2 - np.sum(clip_weights * targets * log_probabilities)
        errors = clip_weights * (np.exp(log_probabilities) - targets)
        return float(loss), coefficients + (errors.T @ inputs).ravel()

    coefficients = minimize_convex_loss(
        compute_loss_and_gradient, len(emotions) * inputs.shape[1], LOSS_WEIGHT
    )
    rows = coefficients.reshape(len(emotions), -1)
    return dict(zip(emotions, map(preconditioner.restore_weights, rows), strict=True))
