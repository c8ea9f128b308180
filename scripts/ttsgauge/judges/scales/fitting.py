"""Fit a judge's scale for one language on a corpus."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.core.logging import get_logger
from ttsgauge.core.progress import track_progress
from ttsgauge.corpora import CORPORA
from ttsgauge.corpora.base import TRAIN
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.scales import graded_ranker, training
from ttsgauge.judges.scales.channel_response import (
    add_channel_responses,
    measure_left_out_responses,
)
from ttsgauge.judges.scales.scale import (
    Anchor,
    CorpusDescription,
    EmotionScale,
    Ranker,
    Scale,
    round_significant,
)
from ttsgauge.judges.scales.selection import load_shipped_scale
from ttsgauge.judges.scales.training import MIN_CLIPS, CorpusFeatures

logger = get_logger(__name__)

# Enough speakers for a ranker with any one fold held out.
MIN_GRADED_SPEAKERS = math.ceil(graded_ranker.MIN_SPEAKERS / (1 - 1 / training.FOLD_COUNT))


def select_fitting_clips(
    recordings: pd.DataFrame, language: str, emotions: list[str]
) -> tuple[str, pd.DataFrame]:
    """Return a language and its clips of `emotions` and of neutral speech.

    That is `language`, or the corpus's first language if it has no clip in `language`.
    """
    clips = recordings[recordings["file"] != ""]
    if not (clips["language"] == language).any():
        language = clips["language"].iloc[0]
    is_selected = (clips["language"] == language) & clips["emotion"].isin([NEUTRAL, *emotions])
    return language, clips[is_selected]


def fit_scale(
    extractor: FeatureExtractor,
    recordings: pd.DataFrame,
    corpus_type: str,
    language: str,
    emotions: list[str],
    cache_path: Path | None = None,
) -> Scale:
    """Fit rankers on the training split of `recordings`, and anchors on the held-out clips.

    A judge that is trained on levels keeps its shipped rankers if the corpus has too few levels.
    `corpus_type` is a key of CORPORA, and `cache_path` the feature cache.
    """
    judge, judge_class = extractor.judge, extractor.judge_class
    training_emotions = training.list_training_emotions(judge, emotions)
    corpus_language, clips = select_fitting_clips(recordings, language, training_emotions)
    shipped_scale = None
    if judge_class.fits_levels and not _has_enough_levels(clips, emotions):
        shipped_scale = load_shipped_scale(extractor, language)
        assert shipped_scale.corpus
        if shipped_scale.corpus["title"] == CORPORA[corpus_type].title:
            logger.info(
                f"This part of the corpus has few levels: the shipped {judge} scale is used."
            )
            return shipped_scale  # Anchors require speakers outside its training set.
        logger.info(
            f"The corpus lacks levels of each of its emotions by {MIN_GRADED_SPEAKERS} "
            f"speakers, so it only anchors the shipped {judge} rankers."
        )
        clips = clips[~clips["speaker"].isin(shipped_scale.corpus["fitted_speakers"].split())]
    fits_rankers = judge_class.needs_ranker and not shipped_scale
    if not fits_rankers:
        clips = clips[(clips["split"] != TRAIN) & clips["emotion"].isin([NEUTRAL, *emotions])]

    label = f"{judge} scale ({language})"
    features = CorpusFeatures.from_clips(clips, extractor, cache_path=cache_path, label=label)
    training_set = features.select_clips(
        training.get_training_mask(judge, features.clips) & fits_rankers
    )
    if fits_rankers and not judge_class.fits_levels:
        _check_neutral_clips(training_set)
    training_set = training_set.add_augmentation(extractor, cache_path)
    logits = training.fit_emotion_classifier(training_set, emotions) if fits_rankers else {}
    cross_validates = fits_rankers and judge_class.fits_levels
    anchor_set = features.select_clips((features.clips["split"] != TRAIN) | cross_validates)

    emotion_scales = {}
    channel_responses = {}
    for emotion in track_progress(emotions, f"{label}, fitting", "emotions"):
        inherited_scale = (
            shipped_scale.get_emotion_scale(emotion) if shipped_scale else EmotionScale()
        )
        ranker = inherited_scale.ranker
        if fits_rankers:
            ranker = training.fit_emotion_ranker(training_set, emotion)
        if judge_class.needs_ranker and not ranker:
            continue
        if cross_validates:
            scores = training.compute_cross_validated_scores(training_set, emotion, anchor_set)
        else:
            scores = anchor_set.compute_scores(ranker)
        emotion_scale = _build_emotion_scale(emotion, emotions, ranker, scores, anchor_set.clips)
        emotion_scales[emotion] = replace(
            emotion_scale,
            validity=inherited_scale.validity,
            logit=logits.get(emotion, inherited_scale.logit),
        )
        if shipped_scale:
            channel_responses[emotion] = shipped_scale.get_channel_responses(emotion)
        elif training_set.channel_shifts:
            channel_responses[emotion] = measure_left_out_responses(training_set, emotion)

    scale = Scale(
        judge,
        language,
        recipe=extractor.feature_spec,
        corpus=_describe_corpus(corpus_type, corpus_language, training_set, anchor_set),
        remake=_format_command(extractor, corpus_type, corpus_language, list(emotion_scales)),
        emotions=emotion_scales,
        neutral_centroid=None if judge_class.needs_ranker else _compute_centroid(anchor_set),
        rankers_from=shipped_scale.corpus if shipped_scale else None,
        channel_responses=channel_responses,
    )
    return add_channel_responses(scale, extractor, cache_path)


def _has_enough_levels(clips: pd.DataFrame, emotions: list[str]) -> bool:
    recorded_emotions = set(emotions) & set(clips["emotion"])
    trainable_emotions = {
        emotion
        for emotion in emotions
        if graded_ranker.find_source_emotions(clips, emotion, MIN_GRADED_SPEAKERS)
    }
    return bool(trainable_emotions) and recorded_emotions <= trainable_emotions


def _check_neutral_clips(training_set: CorpusFeatures) -> None:
    if len(training_set.get_emotion_features(NEUTRAL)) < MIN_CLIPS:
        exclusions = list(training_set.exclusion_reasons.items())[:3]
        examples = "".join(f" {file}: {reason}." for file, reason in exclusions)
        raise UserError(
            f"The corpus has fewer than {MIN_CLIPS} usable neutral clips in its training split, "
            f"so {training_set.judge} cannot be fitted. Add some, or check the corpus path."
            f"{examples}"
        )


def _build_emotion_scale(
    emotion: str,
    emotions: list[str],
    ranker: Ranker | None,
    scores: pd.Series[float],
    clips: pd.DataFrame,
) -> EmotionScale:
    labels = clips["emotion"][scores.index]
    anchors = {label: _compute_anchor(scores[labels == label]) for label in (NEUTRAL, *emotions)}
    other_means = {
        other_emotion: anchor.mean
        for other_emotion in emotions
        if other_emotion != emotion and (anchor := anchors[other_emotion])
    }
    return EmotionScale(anchors[NEUTRAL], anchors[emotion], ranker, other_means if ranker else None)


def _compute_anchor(scores: pd.Series[float]) -> Anchor | None:
    if len(scores) < MIN_CLIPS:
        return None
    percentile_10, percentile_90 = np.percentile(scores, [10, 90])
    return Anchor(
        mean=round_significant(scores.mean()),
        sd=round_significant(scores.std(ddof=1)),
        p10=round_significant(percentile_10),
        p90=round_significant(percentile_90),
        clips=len(scores),
    )


def _compute_centroid(anchor_set: CorpusFeatures) -> list[float] | None:
    """Return the mean feature vector of the neutral clips, if it has several dimensions."""
    features = anchor_set.get_emotion_features(NEUTRAL)
    if not len(features) or features.shape[1] < 2:
        return None
    return list(map(round_significant, features.mean(axis=0)))


def _format_command(
    extractor: FeatureExtractor, corpus_type: str, language: str, emotions: list[str]
) -> str:
    raw_flag = " --raw" if extractor.settings.to_dict().get("level_match") is False else ""
    return (
        f"ttsgauge fit-scale CORPUS --type {corpus_type} --language {language} "
        f"--judges {extractor.judge} --emotions {','.join(emotions)}{raw_flag} --out DIR"
    )


def _describe_corpus(
    corpus_type: str, language: str, training_set: CorpusFeatures, anchor_set: CorpusFeatures
) -> CorpusDescription:
    corpus_class = CORPORA[corpus_type]
    exclusions = training_set.exclusion_reasons.items()
    return CorpusDescription(
        title=corpus_class.title,
        language=language,
        credit=corpus_class.credit,
        licence=corpus_class.license,
        fitted_speakers=" ".join(sorted(set(training_set.clips["speaker"]))),
        anchor_speakers=" ".join(sorted(set(anchor_set.clips["speaker"]))),
        left_out=sorted(f"{Path(file).name}: {reason}" for file, reason in exclusions),
    )
