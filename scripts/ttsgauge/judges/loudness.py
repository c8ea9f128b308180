"""The baseline judge: a louder clip always counts as stronger."""

import numpy as np

from ttsgauge.core.audio import Samples
from ttsgauge.core.errors import ClipError
from ttsgauge.judges.base import Features, Judge, JudgeSettings
from ttsgauge.judges.features.level import compute_level_db, trim_silence


class LoudnessJudge(Judge[JudgeSettings]):
    title = "Loudness"
    summary = "RMS level in dBFS, the baseline: louder always counts as stronger"
    is_baseline = True

    def extract_features(self, clips: list[Samples]) -> list[Features | ClipError]:
        return [np.array([compute_level_db(trim_silence(clip))]) for clip in clips]
