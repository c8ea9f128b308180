"""The score columns of emotional and neutral clips."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from ttsgauge.intensity.scoring import score_system
from ttsgauge.judges.scales.scale import EmotionScale, Ranker, Scale


@dataclass
class ConstantExtractor:
    judge: str

    def select_version(self, feature_spec):
        return self

    def extract_features(self, sources, **_):
        return {source: np.array([2.0, 3.0]) for source in sources}


def score_emotions(judge, emotion_scales, emotions):
    audio_table = pd.DataFrame({"clip_id": emotions, "file": emotions, "emotion": emotions})
    audio_table = audio_table.assign(system="s", status="ok", language="en")
    scales = {(judge, "en"): Scale(judge, "en", {}, emotions=emotion_scales)}
    return score_system(audio_table, ConstantExtractor(judge), scales).set_index("clip_id")


@pytest.mark.parametrize("judge", ["ra", "graded"])
def test_neutral_clip_is_scored_on_every_ranker(judge):
    emotion_scales = {
        "angry": EmotionScale(ranker=Ranker(9, 9, 1, {"a": 1, "b": 0})),
        "sad": EmotionScale(ranker=Ranker(9, 9, 0, {"a": 0, "b": -2})),
    }
    scores = score_emotions(judge, emotion_scales, ["neutral", "sad", "fear"])
    assert scores.loc["neutral", [f"{judge}_as_angry", f"{judge}_as_sad"]].tolist() == [3, -6]
    assert scores["score"].tolist() == pytest.approx([math.nan, -6, math.nan], nan_ok=True)


def test_judge_without_rankers_scores_neutral_clip_directly():
    assert score_emotions("loudness", {}, ["neutral"])["score"].tolist() == [2]
