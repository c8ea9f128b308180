"""Score a corpus's graded clips with one scale, and store the measured validity in the scale."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from ttsgauge import bundled
from ttsgauge.core.errors import ClipError
from ttsgauge.core.labels import NEUTRAL, TIERS
from ttsgauge.core.progress import format_count, track_progress
from ttsgauge.intensity.judge_validation.accuracy import (
    SCORE,
    compute_accuracies,
    compute_accuracy_details,
    compute_mean_step,
    round_accuracy,
)
from ttsgauge.intensity.verdict import MIN_CLUSTERS
from ttsgauge.judges.base import Features, JudgeSettings
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.scales import training
from ttsgauge.judges.scales.fitting import select_fitting_clips
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.judges.scales.training import CorpusFeatures
from ttsgauge.judges.scales.validity import LOUDNESS, Validity

# Cross-validation needs this proportion of the scale's training speakers and neutral clips.
MIN_REFIT_COVERAGE = 0.9
TRAINING_SPEAKER_REASON = "the scale was fitted on a speaker of this name"
LABEL_COLUMNS = ["emotion", "tier", "speaker", "sentence", "file", "rating"]


@dataclass(frozen=True)
class JudgeEvaluation:
    scale: Scale
    extractor: FeatureExtractor
    corpus_title: str
    corpus_credit: str
    cache_path: Path | None

    def validate_scale(
        self, recordings: pd.DataFrame, emotions: list[str]
    ) -> tuple[Scale, pd.DataFrame]:
        """Return the scale with its new validity, and a row for each graded clip."""
        scale, title = self.scale, self.corpus_title
        emotions = list(filter(scale.can_score, emotions))
        training_emotions = training.list_training_emotions(scale.judge, emotions)
        language, clips = select_fitting_clips(recordings, scale.language, training_emotions)
        is_graded = clips["tier"].isin(TIERS) & clips["emotion"].isin(emotions)
        graded_clips = self._score_graded_clips(clips, is_graded)
        scored_clips = graded_clips[graded_clips["reason"] == ""]

        emotion_scales = dict(scale.emotions)
        notes = list(_describe_exclusions(graded_clips, title))
        for emotion in emotions:
            emotion_clips = scored_clips[scored_clips["emotion"] == emotion]
            calibration = scale.get_calibration(emotion)
            estimate = compute_accuracies(emotion_clips, SCORE, calibration)["accuracy"]
            if estimate.clusters < MIN_CLUSTERS:
                notes.append(
                    f"{title} did not test {emotion}: {estimate.clusters} of the "
                    f"{MIN_CLUSTERS} (speaker, sentence) groups needed have two usable levels."
                )
                continue
            accuracy = round_accuracy(estimate)
            if language != scale.language and scale.get_validity(emotion):
                notes.append(
                    f"On {title}, in another language, {emotion} had {accuracy.value:.2f}."
                )
                continue
            previous_validity = scale.get_validity_in_any_language(emotion)
            if previous_validity and previous_validity.corpus != title:
                outcome = "passed" if previous_validity.passed else "failed"
                notes.append(
                    f"On {previous_validity.corpus}, {emotion} {outcome} "
                    f"with {previous_validity.accuracy:.2f}."
                )
            speakers = set(emotion_clips["speaker"])
            loudness_calibration = self._loudness_scale.get_calibration(emotion)
            validity = Validity(
                corpus=title,
                accuracy=accuracy.value,
                low=accuracy.low,
                high=accuracy.high,
                pairs=accuracy.pairs,
                language=language,
                credit=self.corpus_credit,
                speakers=len(speakers),
                cross_validated=sum(map(self._is_training_speaker, speakers)),
                details=compute_accuracy_details(emotion_clips, calibration, loudness_calibration),
                step=compute_mean_step(emotion_clips, calibration),
            )
            emotion_scales[emotion] = replace(scale.get_emotion_scale(emotion), validity=validity)
        validated_scale = replace(scale, emotions=emotion_scales, validation_notes=notes)
        return validated_scale, graded_clips[[*LABEL_COLUMNS, LOUDNESS, SCORE, "reason"]]

    @property
    def _label(self) -> str:
        return f"{self.scale.judge} validation ({self.scale.language})"

    @cached_property
    def _loudness_scale(self) -> Scale:
        if self.scale.judge == LOUDNESS:
            return self.scale
        return Scale.read_file(bundled.SCALES / f"{LOUDNESS}_en.json")

    def _is_training_speaker(self, speaker: str) -> bool:
        """Match `speaker` by name in any corpus, since a table may list the training clips."""
        corpus = self.scale.training_corpus
        return bool(corpus and f" {speaker} " in f" {corpus['fitted_speakers']} ")

    def _can_refit(self, training_speaker_clips: pd.DataFrame) -> bool:
        """Return whether `training_speaker_clips` cover enough of the scale's training data."""
        corpus = self.scale.training_corpus
        if not (self.extractor.judge_class.needs_ranker and corpus):
            return False
        # The rankers of a version 2 scale had other features and another loss.
        if corpus["title"] != self.corpus_title or self.extractor.is_version2:
            return False
        rankers = [entry.ranker for entry in self.scale.emotions.values() if entry.ranker]
        neutral_count = (training_speaker_clips["emotion"] == NEUTRAL).sum()
        # Join and split as `fitted_speakers` is, since a name may contain a space.
        speaker_count = len(" ".join(training_speaker_clips["speaker"].unique()).split())
        return bool(
            speaker_count >= MIN_REFIT_COVERAGE * len(corpus["fitted_speakers"].split())
            and neutral_count
            >= MIN_REFIT_COVERAGE * max(ranker.neutral_clips for ranker in rankers)
        )

    def _score_graded_clips(self, clips: pd.DataFrame, is_graded: pd.Series[bool]) -> pd.DataFrame:
        """Return the graded clips with `score`, `loudness` and, if excluded, a `reason`."""
        is_seen = clips["speaker"].map(self._is_training_speaker).astype(bool)
        can_refit = bool((is_graded & is_seen).any()) and self._can_refit(clips[is_seen])
        is_training = is_seen & training.get_training_mask(self.scale.judge, clips) & can_refit
        clips = clips.assign(is_graded=is_graded, is_seen=is_seen, is_training=is_training)
        features = CorpusFeatures.from_clips(
            clips[(is_graded & (~is_seen | can_refit)) | is_training],
            self.extractor,
            cache_path=self.cache_path,
            label=self._label,
        )
        training_set = features.select_clips(features.clips["is_training"])
        training_set = training_set.add_augmentation(self.extractor, self.cache_path)
        graded_set = features.select_clips(features.clips["is_graded"])

        scores_by_file: dict[str, float] = {}
        emotions = list(clips["emotion"][is_graded].unique())
        for emotion in track_progress(emotions, self._label, "emotions"):
            test_set = graded_set.select_clips(graded_set.clips["emotion"] == emotion)
            unseen_set = test_set.select_clips(~test_set.clips["is_seen"])
            unseen_scores = unseen_set.compute_scores(self.scale.get_emotion_scale(emotion).ranker)
            seen_scores = training.compute_cross_validated_scores(training_set, emotion, test_set)
            scores = pd.concat([unseen_scores, seen_scores])
            scores_by_file.update(zip(test_set.clips["file"][scores.index], scores, strict=True))

        loudness_extractor = FeatureExtractor(LOUDNESS, JudgeSettings())
        levels = self._extract_features(loudness_extractor, list(scores_by_file))
        files = clips["file"][is_graded]
        reasons = features.exclusion_reasons
        return clips[is_graded].assign(
            score=[scores_by_file.get(file, math.nan) for file in files],
            loudness=[levels[file][0] if file in levels else math.nan for file in files],
            reason=[
                "" if file in scores_by_file else reasons.get(file, TRAINING_SPEAKER_REASON)
                for file in files
            ],
        )

    def _extract_features(
        self, extractor: FeatureExtractor, files: list[str]
    ) -> dict[str, Features]:
        """Return the features by file, omitting the files that have none."""
        results = extractor.extract_features(files, cache_path=self.cache_path, label=self._label)
        return {
            file: result for file, result in results.items() if not isinstance(result, ClipError)
        }


def _describe_exclusions(clips: pd.DataFrame, corpus_title: str) -> Iterator[str]:
    for reason, excluded_clips in clips[clips["reason"] != ""].groupby("reason"):
        count_text, example_name = (
            format_count(len(excluded_clips), "clip"),
            Path(excluded_clips["file"].iloc[0]).name,
        )
        yield f"Left out {count_text} of {corpus_title}, such as {example_name}: {reason}."
