"""Measure how far each family of channel changes shifts a judge's scores."""

import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import track_files
from ttsgauge.core.labels import ALL_EMOTIONS
from ttsgauge.judges.augmentation.shifts import FeatureShifts, extract_channel_shifts
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.scales import training
from ttsgauge.judges.scales.scale import ChannelResponses, Ranker, Scale, round_significant
from ttsgauge.judges.scales.training import CorpusFeatures
from ttsgauge.judges.scales.validity import ChannelResponse

MIN_VOICE_CLIPS = 4  # With fewer changed clips, a voice's mean shift is mostly sampling noise.

# The Python API keeps its extractors, and selects the scales again at every call.
_probe_shifts = WeakKeyDictionary[FeatureExtractor, FeatureShifts]()


def measure_left_out_responses(training_set: CorpusFeatures, emotion: str) -> ChannelResponses:
    """Measure each family's response with a ranker that is fitted without that family."""
    shifts = training_set.channel_shifts
    assert shifts
    rankers = {}
    for family in shifts.labels["change"].unique():
        other_shifts = shifts.select_rows(shifts.labels["change"] != family)
        reduced_set = replace(training_set, channel_shifts=other_shifts)
        rankers[family] = training.fit_emotion_ranker(reduced_set, emotion)
    return _summarize_shifts(shifts, rankers)


def add_channel_responses(
    scale: Scale, extractor: FeatureExtractor, cache_path: Path | None = None
) -> Scale:
    """Return `scale` with channel responses: its own, or ones measured on the probe speech.

    A scale lacks them if it has format version 2, or was not fitted on channel changes. Without
    `cache_path`, the features are kept in the user's cache directory.
    """
    if scale.channel_responses:
        return scale
    shifts = _extract_probe_shifts(extractor.select_version(scale.recipe), cache_path)
    rankers: dict[str, Ranker | None] = {
        emotion: entry.ranker for emotion, entry in scale.emotions.items() if entry.ranker
    }
    responses = {
        emotion: _summarize_shifts(shifts, dict.fromkeys(shifts.labels["change"], ranker))
        for emotion, ranker in (rankers or {ALL_EMOTIONS: None}).items()
    }
    return replace(scale, channel_responses=responses)


def _extract_probe_shifts(extractor: FeatureExtractor, cache_path: Path | None) -> FeatureShifts:
    if cache_path:
        return extract_channel_shifts(extractor, None, cache_path)
    if extractor not in _probe_shifts:
        _probe_shifts[extractor] = _extract_with_user_cache(extractor)
    return _probe_shifts[extractor]


def _extract_with_user_cache(extractor: FeatureExtractor) -> FeatureShifts:
    """Share the probe speech's features between studies, unless the user's cache is unusable."""
    cache_path = user_cache_path("ttsgauge") / "probe-features" / f"{extractor.judge}.sqlite"
    # An error that is not the cache's is raised again by the second call.
    with track_files(None), suppress(OSError, sqlite3.Error, UserError):
        return extract_channel_shifts(extractor, None, cache_path)
    return extract_channel_shifts(extractor, None, None)


def _summarize_shifts(
    shifts: FeatureShifts, rankers: Mapping[str, Ranker | None]
) -> ChannelResponses:
    """Score each family's shifts with its ranker, or by the first feature if that is None."""
    responses = {}
    for family, ranker in rankers.items():
        family_shifts = shifts.select_rows(shifts.labels["change"] == family)
        differences = family_shifts.differences
        score_shifts = pd.Series(
            ranker.score_features(differences) - ranker.offset if ranker else differences[:, 0]
        )
        # A system has one voice, so opposite shifts in two voices must not cancel.
        by_voice = score_shifts.groupby(family_shifts.labels["voice"].to_numpy())
        voice_means = by_voice.mean()[by_voice.count() >= MIN_VOICE_CLIPS]
        responses[family] = ChannelResponse(
            mean=round_significant(max([score_shifts.mean(), *voice_means], key=abs)),
            mean_size=round_significant(np.abs(score_shifts).mean()),
        )
    return responses
