import numpy as np
import pandas as pd
import pytest

from ttsgauge.judges.scales.classifier import fit_classifier
from ttsgauge.judges.scales.preconditioner import Regularizer

EMOTIONS = ["angry", "happy", "sad"]


def test_learns_emotions_and_not_the_voices_that_they_are_confounded_with():
    rng = np.random.default_rng(0)
    # Feature 3 marks a voice. Voice 1 is mostly angry, and voice 0 mostly sad.
    counts = {(1, 0): 40, (1, 1): 10, (1, 2): 5, (0, 0): 5, (0, 1): 10, (0, 2): 40}
    speakers, labels = np.repeat(list(counts), list(counts.values()), axis=0).T
    features = np.c_[np.eye(3)[labels] + rng.normal(0, 0.1, (110, 3)), 5 * speakers]
    clips = pd.DataFrame({"speaker": speakers, "emotion": np.array(EMOTIONS)[labels]})
    logits = fit_classifier(clips, features, Regularizer())
    weights = np.array([logits[emotion][0] for emotion in EMOTIONS])
    assert ((features @ weights.T).argmax(axis=1) == labels).all()
    assert weights[:, 3] == pytest.approx(0)


def test_needs_a_speaker_with_two_emotions():
    clips = pd.DataFrame({"speaker": list("aabb"), "emotion": ["sad", "sad", "angry", "angry"]})
    assert fit_classifier(clips, np.eye(4), Regularizer()) == {}
