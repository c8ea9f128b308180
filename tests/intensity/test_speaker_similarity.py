import math

import numpy as np
import pandas as pd
import pytest

from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.speaker_similarity import compute_similarities


def build_clip(emotion, tier, sentence, degrees, **columns):
    """Return a clip whose embedding is the unit vector at the angle `degrees`."""
    labels = {"emotion": emotion, "tier": tier, "sentence": sentence, "speaker": ""}
    defaults = {"language": "en", "status": "ok", "sha256": f"{labels}{degrees}"}
    return labels | defaults | {"embedding": build_embedding(degrees)} | columns


def build_embedding(degrees):
    return np.array([math.cos(math.radians(degrees)), math.sin(math.radians(degrees))])


def compare_clips(clips, prompt_embedding=None):
    """Return each clip's rounded similarity, or None, with its reference."""
    embeddings = [clip["embedding"] for clip in clips]
    return [
        (None if math.isnan(value) else round(value, 6), reference)
        for value, reference in compute_similarities(
            pd.DataFrame(clips), embeddings, {"angry": prompt_embedding}
        )
    ]


def test_reference_is_the_passing_neutral_clips_of_other_sentences():
    clips = [
        build_clip("angry", "weak", "a", 0, status="gated"),
        build_clip("neutral", "", "a", 0),
        build_clip("neutral", "", "b", 60),
        build_clip("neutral", "", "c", 90),
        build_clip("neutral", "", "d", 180, status="gated"),
    ]
    assert compare_clips(clips, build_embedding(0))[:2] == [(0.25, "neutral")] * 2


def test_each_speaker_has_its_own_reference():
    clips = [
        build_clip("angry", "weak", "a", 60, speaker="x"),
        build_clip("angry", "weak", "a", 60, speaker="y"),
        build_clip("angry", "weak", "a", 60, speaker="z"),
        build_clip("neutral", "", "a", 0, speaker="x"),
        build_clip("neutral", "", "a", 150, speaker="y"),
    ]
    assert compare_clips(clips) == [(0.5, "neutral"), (0, "neutral"), *[(None, "")] * 3]


def test_never_compares_identical_audio():
    clips = [
        build_clip("angry", "weak", "a", 0, sha256="same"),
        build_clip("angry", "strong", "a", 60),
        build_clip("neutral", "", "a", 0, sha256="same"),
    ]
    assert compare_clips(clips) == [(None, ""), (0.5, "neutral"), (None, "")]


def test_prompt_is_the_reference_without_neutral_clips():
    clips = [build_clip("angry", "weak", "a", 60), build_clip("angry", "weak", "b", 90)]
    clips.append(build_clip("angry", "weak", "c", 0, embedding=None))
    assert compare_clips(clips, build_embedding(0)) == [(0.5, "prompt"), (0, "prompt"), (None, "")]


def test_one_sweep_has_no_reference():
    clips = [build_clip("angry", tier, "a", index) for index, tier in enumerate(TIERS)]
    assert compare_clips(clips) == [(None, "")] * 3
    clips.append(build_clip("sad", "weak", "a", 60))
    assert compare_clips(clips)[0] == (0.5, "weak")


@pytest.mark.parametrize(("drift_degrees", "expected"), [(0, 0), (60, -0.5)])
def test_weak_reference_shows_only_real_drift(drift_degrees, expected):
    generator = np.random.default_rng(0)
    clips = [
        build_clip("angry", tier, sentence, offset + generator.normal(0, 8), speaker=str(speaker))
        for speaker in range(40)
        for sentence in "ab"
        for tier, offset in (("weak", 0), ("strong", drift_degrees))
    ]
    values = np.array([value for value, _ in compare_clips(clips)])
    # Were a weak clip part of its own reference, the difference without drift would be -0.01.
    tolerance = 0.05 if drift_degrees else 0.006
    assert np.mean(values[1::2] - values[::2]) == pytest.approx(expected, abs=tolerance)
