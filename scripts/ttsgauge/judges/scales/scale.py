"""A scale: a judge's rankers, and the scores of real neutral and emotional speech on them.

The dataclasses are stored with `asdict`, so their field names are the file format.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.core.filesystem import read_json, write_json
from ttsgauge.core.labels import ALL_EMOTIONS, LANGUAGE_NAMES
from ttsgauge.judges.base import Features, FeatureSpec
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.validity import ChannelResponse, Validity

FORMAT, FORMAT_VERSION = "ttsgauge-scale", 3
SIGNIFICANT_DIGITS = 7
TIE_PROPORTION = 0.01  # of the anchor distance
# Another kind of change, or another voice, can exceed the largest measured shift.
RESPONSE_MARGIN, MIN_RESPONSE_STEPS = 1.15, 0.1
# Two anchors are separable when their means differ by more than both of these.
MIN_STANDARD_ERRORS, MIN_STANDARD_DEVIATIONS = 2.0, 0.2

ChannelResponses = dict[str, ChannelResponse]  # by family, in score units


class CorpusDescription(TypedDict):
    title: str
    language: str
    credit: str
    licence: str
    fitted_speakers: str  # separated by spaces
    anchor_speakers: str
    left_out: list[str]  # "FILE: REASON" for each excluded clip


@dataclass(frozen=True)
class Anchor:
    """The score distribution of held-out real clips."""

    mean: float
    sd: float
    p10: float
    p90: float
    clips: int


@dataclass(frozen=True)
class Ranker:
    emotional_clips: int
    neutral_clips: int
    offset: float
    weights: dict[str, float]

    def score_features(self, features: Features) -> Features:
        """Score one feature vector, or each row of a matrix."""
        scores: Features = features @ np.fromiter(self.weights.values(), float) + self.offset
        return scores


@dataclass(frozen=True)
class EmotionScale:
    neutral: Anchor | None = None
    emotional: Anchor | None = None
    ranker: Ranker | None = None
    # The mean score of each other emotion's held-out clips, by this ranker.
    others: dict[str, float] | None = None
    validity: Validity | None = None
    logit: Ranker | None = None  # of this emotion, in a softmax classifier of the emotions

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> EmotionScale:
        parsers: dict[str, Callable[..., Any]] = {
            "neutral": Anchor,
            "emotional": Anchor,
            "ranker": Ranker,
            "logit": Ranker,
            "others": dict,
            "validity": Validity.from_json,
        }
        return cls(
            **{key: parsers[key](**value) if value else value for key, value in fields.items()}
        )


@dataclass(frozen=True)
class ScoreCalibration:
    """The interpretation of one judge's scores for one emotion. An unknown value is NaN."""

    direction: int  # 1 if a higher score is a stronger emotion, else -1
    tie_margin: float
    neutral: float = math.nan  # the mean score of real neutral speech
    distance: float = math.nan  # that of real emotional speech, minus `neutral`
    # The 10th and 90th percentiles of real clips, with neutral at 0 and the emotion at 1.
    neutral_band: tuple[float, float] = (math.nan, math.nan)
    emotion_band: tuple[float, float] = (math.nan, math.nan)
    no_span_reason: str = ""
    is_scored: bool = True
    # The mean score difference from a real speaker's weakest level to the strongest.
    step: float = math.nan
    # A bound on the score shift that a channel change causes. A finding needs a larger mean effect.
    channel_response: float = 0.0


@dataclass(frozen=True)
class Scale:
    judge: str
    language: str  # of the clips that it scores
    recipe: FeatureSpec
    corpus: CorpusDescription | None = None
    remake: str = ""  # the command that fits it again
    emotions: dict[str, EmotionScale] = field(default_factory=dict)
    neutral_centroid: list[float] | None = None  # of a judge with several outputs and no ranker
    # The rankers' training corpus, if `corpus` provided only the anchors.
    rankers_from: CorpusDescription | None = None
    validation_notes: list[str] = field(default_factory=list)
    # By emotion, or under ALL_EMOTIONS for a judge without a ranker.
    channel_responses: dict[str, ChannelResponses] = field(default_factory=dict)

    @property
    def training_corpus(self) -> CorpusDescription | None:
        return self.rankers_from or self.corpus

    def get_emotion_scale(self, emotion: str) -> EmotionScale:
        """Return the entry of `emotion`, or an empty one."""
        return self.emotions.get(emotion, EmotionScale())

    def get_validity(self, emotion: str) -> Validity | None:
        """Return the validity of `emotion`, unless it was measured in another language."""
        validity = self.get_emotion_scale(emotion).validity
        return validity if validity and validity.language == self.language else None

    def get_validity_in_any_language(self, emotion: str) -> Validity | None:
        """Return the validity of `emotion`, with any other language appended to its `corpus`."""
        validity = self.get_emotion_scale(emotion).validity
        if validity and validity.language != self.language:
            language_name = LANGUAGE_NAMES[validity.language]
            return replace(validity, corpus=f"{validity.corpus} ({language_name} only)")
        return validity

    def can_score(self, emotion: str) -> bool:
        has_ranker = self.get_emotion_scale(emotion).ranker is not None
        return has_ranker or not get_judge_class(self.judge).needs_ranker

    def score_features(self, emotion: str, features: Features) -> float:
        ranker = self.get_emotion_scale(emotion).ranker
        return float(ranker.score_features(features) if ranker else features[0])

    def get_channel_responses(self, emotion: str) -> ChannelResponses:
        return self.channel_responses.get(emotion) or self.channel_responses.get(ALL_EMOTIONS, {})

    def get_calibration(self, emotion: str) -> ScoreCalibration:
        """Return the interpretation of the scores for `emotion`."""
        validity = self.get_validity_in_any_language(emotion)
        step = validity.step if validity and validity.passed else None
        responses = self.get_channel_responses(emotion).values()
        if get_judge_class(self.judge).is_baseline or not responses:
            channel_response = 0.0
        else:
            largest_shift = max(abs(response.mean) for response in responses)
            channel_response = max(
                RESPONSE_MARGIN * largest_shift, MIN_RESPONSE_STEPS * (step or 0)
            )
        calibration = self._calibrate_by_anchors(emotion)
        return replace(calibration, step=step or math.nan, channel_response=channel_response)

    def _calibrate_by_anchors(self, emotion: str) -> ScoreCalibration:
        """Derive the direction, tie margin and, if the anchors are usable, the anchor distance."""
        judge_class = get_judge_class(self.judge)
        if not self.can_score(emotion):
            return ScoreCalibration(1, judge_class.resolution, is_scored=False)
        emotion_scale = self.get_emotion_scale(emotion)
        neutral_anchor, emotion_anchor = emotion_scale.neutral, emotion_scale.emotional
        if not (neutral_anchor and emotion_anchor and self.corpus):
            reason = "no real clips anchor it" if self.corpus else "no corpus is configured"
            direction = judge_class.get_direction(emotion, None)
            return ScoreCalibration(direction, judge_class.resolution, no_span_reason=reason)

        distance = emotion_anchor.mean - neutral_anchor.mean
        direction = judge_class.get_direction(emotion, distance)
        tie_margin = TIE_PROPORTION * abs(distance)
        if not _are_anchors_separable(neutral_anchor, emotion_anchor):
            reason = "real neutral and real emotion are too close to tell apart"
            tie_margin = max(tie_margin, judge_class.resolution)
        elif judge_class.needs_ranker and distance < 0:
            reason = "the ranker puts unseen emotional clips below neutral ones"
        elif self.corpus["language"] != self.language:
            reason = f"the corpus has no real {LANGUAGE_NAMES[self.language]} speech"
        else:
            return ScoreCalibration(
                direction,
                tie_margin,
                neutral=neutral_anchor.mean,
                distance=distance,
                neutral_band=_compute_band(neutral_anchor, neutral_anchor.mean, distance),
                emotion_band=_compute_band(emotion_anchor, neutral_anchor.mean, distance),
            )
        return ScoreCalibration(direction, tie_margin, no_span_reason=reason)

    def write_file(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, "version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def read_file(cls, path: Path) -> Scale:
        """Read a scale file. Raise UserError if it has another format or a newer version."""
        try:
            fields = read_json(path)
            if fields.pop("format") != FORMAT:
                raise ValueError(f"'format' is not '{FORMAT}'")
            if fields.pop("version") > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer ttsgauge. Upgrade to read it.")
            fields["emotions"] = {
                emotion: EmotionScale.from_json(entry)
                for emotion, entry in fields["emotions"].items()
            }
            fields["channel_responses"] = {
                emotion: {family: ChannelResponse(**record) for family, record in records.items()}
                for emotion, records in fields.get("channel_responses", {}).items()
            }
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(
                f"{path} is not a ttsgauge scale ({format_error_line(error)}). Fit it again."
            ) from None


Scales = dict[tuple[str, str], Scale]  # by judge and language


def read_scales(paths: Iterable[Path]) -> Scales:
    return {(scale.judge, scale.language): scale for scale in map(Scale.read_file, paths)}


def round_significant(value: Any) -> float:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}")


def _compute_band(anchor: Anchor, origin: float, distance: float) -> tuple[float, float]:
    lower_bound, upper_bound = sorted(
        (percentile - origin) / distance for percentile in (anchor.p10, anchor.p90)
    )
    return lower_bound, upper_bound


def _are_anchors_separable(neutral_anchor: Anchor, emotion_anchor: Anchor) -> bool:
    standard_error = math.sqrt(
        neutral_anchor.sd**2 / neutral_anchor.clips + emotion_anchor.sd**2 / emotion_anchor.clips
    )
    pooled_sd = math.sqrt((neutral_anchor.sd**2 + emotion_anchor.sd**2) / 2)
    min_difference = max(MIN_STANDARD_ERRORS * standard_error, MIN_STANDARD_DEVIATIONS * pooled_sd)
    return abs(neutral_anchor.mean - emotion_anchor.mean) > min_difference
