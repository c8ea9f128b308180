"""Clip tables and scales with known statistics."""

from dataclasses import dataclass, field

import pandas as pd

from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.clip_statistics import ClipStatistics
from ttsgauge.intensity.comparison import compare_systems
from ttsgauge.intensity.results import compute_results
from ttsgauge.intensity.statistics import summarize_clips
from ttsgauge.judges.scales.scale import Anchor, EmotionScale, Ranker, Scale, ScoreCalibration
from ttsgauge.judges.scales.validity import Validity

# Real neutral is at 10 and real emotion at 20. A difference under 0.1 is a tie.
ANCHORED = ScoreCalibration(1, 0.1, 10, 10, (-0.2, 0.2), (0.7, 1.3))
# The scores of one sentence at the three tiers.
RISING, FALLING = (11, 12, 13), (13, 12, 11)
# Each real emotion's mean score on the rankers of angry, happy and sad. Real anger outscores real
# happiness on the ranker of happiness too.
REAL_MEANS = {"angry": (2, 1.3, -0.8), "happy": (0.8, 1, -0.4), "sad": (-0.4, -0.3, 1)}


def build_clips(triples, emotion="angry", speaker=""):
    """Return the system "s" with a sentence for each triple of RA scores.

    None is a gated clip, with a score that would distort any statistic that used it.
    """
    return pd.DataFrame(
        {"system": "s", "emotion": emotion, "tier": tier, "speaker": speaker, "language": "en"}
        | {
            "sentence": str(sentence_index),
            "status": "gated" if score is None else "ok",
            "reason": "",
        }
        | {"ra": 1e6 if score is None else score}
        for sentence_index, triple in enumerate(triples)
        for tier, score in zip(TIERS, triple, strict=False)
    )


def compute_statistics(*tables, calibration=ANCHORED):
    clips = pd.concat(tables, ignore_index=True)
    return ClipStatistics(clips, summarize_clips(clips, ["ra"], lambda *_: calibration, seed=0))


@dataclass(frozen=True)
class CalibratedScale(Scale):
    """A scale with given calibrations, by emotion. Any other emotion's is ANCHORED."""

    calibrations: dict[str, ScoreCalibration] = field(default_factory=dict)

    def can_score(self, emotion):
        return self.get_calibration(emotion).is_scored

    def get_calibration(self, emotion):
        return self.calibrations.get(emotion, ANCHORED)


def build_calibrated_scale(judge="ra", language="en", accuracies=None, **calibrations):
    """Return a scale whose validation accuracies, by emotion, are `accuracies` or else 0.9."""
    emotion_scales = {
        emotion: EmotionScale(
            validity=Validity("Levels", accuracy, accuracy - 0.1, 1, 90, language)
        )
        for emotion, accuracy in (dict.fromkeys(REAL_MEANS, 0.9) | (accuracies or {})).items()
    }
    return CalibratedScale(judge, language, {}, emotions=emotion_scales, calibrations=calibrations)


def compute_system_results(*tables, scales=None):
    """Compute every result table. The first of `scales` is the primary judge's."""
    scales = scales or [build_calibrated_scale()]
    judges = list(dict.fromkeys(scale.judge for scale in scales))
    scales_by_key = {(scale.judge, scale.language): scale for scale in scales}
    tables = [table.assign(text="") for table in tables]
    return compute_results(tables, scales_by_key, judges, judges[0], seed=0)


def compute_comparisons(**clips_by_system):
    """Return each row of the comparison table, keyed by the two systems' concatenated names."""
    tables = [clips.assign(system=name) for name, clips in clips_by_system.items()]
    clips = pd.concat(tables, ignore_index=True)
    clips["text"] = clips.get("text", "")
    comparisons = compare_systems(clips, "ra", lambda *_: ANCHORED)
    return {row.system + row.other: row for row in comparisons.itertuples()}


def build_ra_scales(**validity_by_emotion):
    """Return an English RA scale whose anchors are REAL_MEANS."""
    emotion_scales = {
        emotion: EmotionScale(
            neutral=Anchor(0, 0.1, -0.1, 0.1, 50),
            emotional=Anchor(REAL_MEANS[emotion][axis], 0.1, 0, 3, 50),
            ranker=Ranker(2, 2, 0, {}),
            others={
                other_emotion: means[axis]
                for other_emotion, means in REAL_MEANS.items()
                if other_emotion != emotion
            },
            validity=validity_by_emotion.get(emotion),
        )
        for axis, emotion in enumerate(REAL_MEANS)
    }
    return {("ra", "en"): Scale("ra", "en", {}, {"language": "en"}, emotions=emotion_scales)}


def build_hashed_clips(triples, emotion="angry"):
    """Return `build_clips` for one speaker, with a distinct `sha256` for each clip."""
    clips = build_clips(triples, emotion, speaker="a")
    return clips.assign(sha256=clips["sentence"] + clips["tier"])


def append_duplicates(clips, column):
    """Append a duplicate of each clip, with another value of `column`: "speaker" or "sentence"."""
    return pd.concat([clips, clips.assign(**{column: clips[column] + "x"})], ignore_index=True)
