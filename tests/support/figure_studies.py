"""Synthetic studies for the intensity figures."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tests.support.intensity import build_calibrated_scale
from ttsgauge.core.labels import choose_tiers
from ttsgauge.intensity.clip_statistics import build_calibration_lookup
from ttsgauge.intensity.report.curves import compute_curve_points
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.judges.scales.scale import ScoreCalibration

STUDY = StudyDescription("study", ["ra"], "ra")
EMOTIONS = ("angry", "happy", "sad", "surprise", "fear", "disgust", "contempt")
WORDINGS = ("slightly", "moderately", "very")


@dataclass(frozen=True)
class FakeSystem:
    """A system whose RA score rises by `effect` anchored units from its first to its last level."""

    name: str
    levels: tuple = (0.2, 0.6, 1.0)  # numbers, wordings, or only None
    reference: str = "own"  # or "corpus", or "" for none
    language: str = "en"
    effect: float = 1.0
    failed_level: object = "none"  # at which every clip is gated
    max_emotion_count: int | None = None

    def iter_rows(self, emotions, sentence_count, noise, generator):
        tiers = choose_tiers(list(self.levels))
        for sentence in map(str, range(sentence_count)):
            common_cells = {
                "system": self.name,
                "language": self.language,
                "speaker": "",
                "sentence": sentence,
                "neutral_reference": self.reference,
            }
            neutral_score = 10 + generator.normal(0, 10 * noise)
            if self.reference == "own":
                neutral_cells = {"emotion": "neutral", "tier": "", "wording": "", "status": "ok"}
                yield common_cells | neutral_cells | {"ra": neutral_score}
            for emotion in emotions[: self.max_emotion_count]:
                for index, level in enumerate(self.levels):
                    gain = self.effect * index / max(len(self.levels) - 1, 1)
                    is_wording = isinstance(level, str)
                    wording_number = index + 1 if len(self.levels) > 3 else math.nan
                    yield common_cells | {
                        "emotion": emotion,
                        "tier": tiers.get(level, ""),
                        "knob": wording_number if is_wording else level,
                        "wording": level if is_wording else "",
                        "status": "gated" if level == self.failed_level else "ok",
                        "ra": neutral_score + 10 * (0.25 + gain + generator.normal(0, noise)),
                        "mos": 4.5 - gain + generator.normal(0, noise),
                        "speaker_similarity": 0.9 - gain / 5 + generator.normal(0, noise / 5),
                    }


def build_study_clips(systems, emotions=("angry",), sentence_count=3, noise=0.0):
    generator = np.random.default_rng(0)
    return pd.DataFrame(
        row
        for system in systems
        for row in system.iter_rows(emotions, sentence_count, noise, generator)
    ).astype({"knob": float})


def build_study_scales(**calibrations):
    """Return RA scales for both languages. `calibrations` are by emotion, and else ANCHORED."""
    return {
        ("ra", language): build_calibrated_scale(language=language, **calibrations)
        for language in ("en", "zh")
    }


def compute_points(clips, scales):
    return compute_curve_points(clips, "ra", build_calibration_lookup(scales), seed=0)


@dataclass(frozen=True, eq=False)
class FakeStudy:
    systems: list[FakeSystem]
    emotions: tuple[str, ...]

    @cached_property
    def tables(self):
        """The points, clips and scales. Sad is in steps, and fear in raw units."""
        scales = build_study_scales(
            sad=ScoreCalibration(1, 0.1, step=5), fear=ScoreCalibration(1, 0.1)
        )
        clips = build_study_clips(self.systems, self.emotions, noise=0.1)
        return compute_points(clips, scales), clips, scales


_LEVELS = [(0.2, 0.6), (0, 5e4, 1e6), WORDINGS, (3, -2), (None,)]
VARIED_STUDIES = {
    "one point": FakeStudy([FakeSystem("a", (None,))], EMOTIONS[:1]),
    "twenty levels": FakeStudy([FakeSystem("a", tuple(np.arange(20) / 3), "corpus")], EMOTIONS[:2]),
    "long and Chinese names": FakeStudy(
        [FakeSystem("W" * 200, WORDINGS), FakeSystem("情感强度可控的语音合成" * 9, failed_level=1)],
        ("angry", "quietly and bitterly disappointed", "非常非常非常非常非常惊讶", "W" * 60),
    ),
    "fifteen systems": FakeStudy(
        [
            FakeSystem(
                f"a_long_experiment_name_with_its_learning_rate_{index}_and_its_last_checkpoint",
                _LEVELS[index % 5],
                ("own", "corpus", "")[index % 3],
                ("en", "zh")[index % 2],
                max_emotion_count=None if index < 4 else 1,
            )
            for index in range(15)
        ],
        EMOTIONS,
    ),
}
