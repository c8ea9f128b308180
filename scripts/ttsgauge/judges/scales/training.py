"""Train a judge's rankers on real clips, and score held-out speakers by cross-validation."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ContextDecorator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from ttsgauge.core.errors import ClipError
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.corpora.base import TRAIN
from ttsgauge.judges.augmentation.shifts import (
    FeatureShifts,
    extract_channel_shifts,
    extract_prosody_shifts,
)
from ttsgauge.judges.base import Features
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales import graded_ranker
from ttsgauge.judges.scales.classifier import fit_classifier
from ttsgauge.judges.scales.preconditioner import Regularizer
from ttsgauge.judges.scales.ranker import fit_ranker
from ttsgauge.judges.scales.scale import Ranker, round_significant

MIN_CLIPS = 2
FOLD_COUNT = 8
# With several BLAS threads, the rounding in a fit would depend on the job's thread count.
_limit_blas_threads: ContextDecorator = ThreadpoolController().wrap(limits=1, user_api="blas")


@dataclass(frozen=True)
class CorpusFeatures:
    """A corpus's usable clips. A clip's index label is its row in `features`, in any subset too."""

    judge: str
    clips: pd.DataFrame
    features: Features
    exclusion_reasons: dict[str, str]  # by file
    # The augmented copies of a training set.
    channel_shifts: FeatureShifts | None = None
    channel_weight: float = 0
    prosody_shifts: FeatureShifts | None = None

    @classmethod
    def from_clips(
        cls,
        clips: pd.DataFrame,
        extractor: FeatureExtractor,
        *,
        cache_path: Path | None,
        label: str,
    ) -> CorpusFeatures:
        results = extractor.extract_features(clips["file"], cache_path=cache_path, label=label)
        exclusion_reasons = _find_unusable_clips(clips, results)
        clips = clips[~clips["file"].isin(exclusion_reasons)].reset_index(drop=True)
        features = np.array([results[file] for file in clips["file"]])
        return cls(extractor.judge, clips, features, exclusion_reasons)

    def select_clips(self, mask: pd.Series[bool]) -> CorpusFeatures:
        return replace(self, clips=self.clips[mask])

    def add_augmentation(
        self, extractor: FeatureExtractor, cache_path: Path | None
    ) -> CorpusFeatures:
        """Return this training set with the augmented copies that its judge is fitted on."""
        channel_weight = extractor.judge_class.get_channel_weight(extractor.settings)
        if self.clips.empty or not channel_weight:
            return self
        prosody_shifts = None
        if extractor.judge_class.fits_levels:
            prosody_shifts = extract_prosody_shifts(extractor, self.clips, cache_path)
        return replace(
            self,
            channel_shifts=extract_channel_shifts(extractor, self.clips, cache_path),
            channel_weight=channel_weight,
            prosody_shifts=prosody_shifts,
        )

    def exclude_speakers(self, speakers: list[str]) -> CorpusFeatures:
        return replace(
            self.select_clips(~self.clips["speaker"].isin(speakers)),
            channel_shifts=self.channel_shifts and self.channel_shifts.exclude_speakers(speakers),
            prosody_shifts=self.prosody_shifts and self.prosody_shifts.exclude_speakers(speakers),
        )

    @property
    def feature_names(self) -> list[str]:
        return get_judge_class(self.judge).get_feature_names()

    @property
    def regularizer(self) -> Regularizer:
        return Regularizer(
            graded_ranker.get_feature_gains(self.feature_names),
            self.channel_shifts.differences if self.channel_shifts else None,
            self.channel_weight,
        )

    def get_emotion_features(self, emotion: str) -> Features:
        return self.features[self.clips.index[self.clips["emotion"] == emotion]]

    def compute_scores(self, ranker: Ranker | None) -> pd.Series[float]:
        """Score each clip with `ranker`, or by its first feature if that is None."""
        if self.clips.empty:
            return pd.Series(np.empty(0))
        features = self.features[self.clips.index]
        scores = ranker.score_features(features) if ranker else features[:, 0]
        return pd.Series(scores, self.clips.index)


def list_training_emotions(judge: str, emotions: Iterable[str]) -> list[str]:
    """Return `emotions`, each followed by its proxy emotions if `judge` is trained on levels."""
    proxies = graded_ranker.PROXY_EMOTIONS if get_judge_class(judge).fits_levels else {}
    return [source for emotion in emotions for source in (emotion, *proxies.get(emotion, []))]


def get_training_mask(judge: str, clips: pd.DataFrame) -> pd.Series[bool]:
    """Return a mask of the training `clips`. A `judge` with `fits_levels` uses every split."""
    return (clips["split"] == TRAIN) | get_judge_class(judge).fits_levels


@_limit_blas_threads
def fit_emotion_ranker(training_set: CorpusFeatures, emotion: str) -> Ranker | None:
    """Fit the ranker of `emotion`, or return None if `training_set` has too few clips for it."""
    if get_judge_class(training_set.judge).fits_levels:
        source_emotions = graded_ranker.find_source_emotions(training_set.clips, emotion)
        if not source_emotions:
            return None
        weights, offset, (emotional_count, neutral_count) = graded_ranker.fit_level_ranker(
            training_set.clips,
            training_set.features,
            source_emotions,
            training_set.regularizer,
            training_set.prosody_shifts,
        )
    else:
        emotional_features = training_set.get_emotion_features(emotion)
        neutral_features = training_set.get_emotion_features(NEUTRAL)
        emotional_count, neutral_count = len(emotional_features), len(neutral_features)
        if min(emotional_count, neutral_count) < MIN_CLIPS:
            return None
        weights, offset = fit_ranker(emotional_features, neutral_features, training_set.regularizer)
    if training_set.channel_weight:
        # The channel term shrinks the weights. Restore a unit that tie margins can refer to.
        score_sd = (training_set.features[training_set.clips.index] @ weights).std() or 1
        weights, offset = weights / score_sd, offset / score_sd
    return _build_ranker(training_set, weights, offset, emotional_count, neutral_count)


@_limit_blas_threads
def fit_emotion_classifier(training_set: CorpusFeatures, emotions: list[str]) -> dict[str, Ranker]:
    """Return the logit of each of `emotions` that a speaker recorded along with another of them."""
    clips = training_set.clips[training_set.clips["emotion"].isin(emotions)]
    logits = fit_classifier(clips, training_set.features[clips.index], training_set.regularizer)
    clip_counts = clips["emotion"].value_counts()
    return {
        emotion: _build_ranker(training_set, weights, offset, int(clip_counts[emotion]), 0)
        for emotion, (weights, offset) in logits.items()
    }


def _build_ranker(
    training_set: CorpusFeatures,
    weights: Features,
    offset: float,
    emotional_count: int,
    neutral_count: int,
) -> Ranker:
    names = training_set.feature_names
    weights_by_name = dict(zip(names, map(round_significant, weights), strict=True))
    return Ranker(emotional_count, neutral_count, round_significant(offset), weights_by_name)


def compute_cross_validated_scores(
    training_set: CorpusFeatures, emotion: str, test_set: CorpusFeatures
) -> pd.Series[float]:
    """Score each clip of `test_set` with a ranker fitted on `training_set` without its speaker.

    A clip is omitted if its speaker is not in `training_set`, or its fold has no ranker.
    """
    speakers = sorted(set(training_set.clips["speaker"]))
    fold_scores = [pd.Series(np.empty(0))]
    for fold_index in range(min(FOLD_COUNT, len(speakers))):
        held_out_speakers = speakers[fold_index::FOLD_COUNT]
        if ranker := fit_emotion_ranker(training_set.exclude_speakers(held_out_speakers), emotion):
            fold_test_set = test_set.select_clips(test_set.clips["speaker"].isin(held_out_speakers))
            fold_scores.append(fold_test_set.compute_scores(ranker))
    return pd.concat(fold_scores)


def _find_unusable_clips(
    clips: pd.DataFrame, results: dict[str, Features | ClipError]
) -> dict[str, str]:
    """Return a reason for each file without features, or labeled both neutral and emotional."""
    reasons = {}
    duplicate_groups = defaultdict[bytes, dict[str, str]](dict)
    for file, emotion in zip(clips["file"], clips["emotion"], strict=True):
        result = results[file]
        if isinstance(result, ClipError):
            reasons[file] = str(result)
        elif len(result) > 1:  # Two recordings can share a scalar by chance, but not a vector.
            duplicate_groups[result.tobytes()][file] = emotion
    for emotion_by_file in duplicate_groups.values():
        if {NEUTRAL} < set(emotion_by_file.values()):
            reasons |= dict.fromkeys(emotion_by_file, "the same audio has another emotion's label")
    return reasons
