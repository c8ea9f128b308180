import math

import numpy as np
import pytest

from ttsgauge.judges.base import JudgeSettings
from ttsgauge.judges.loudness import LoudnessJudge


def test_measures_rms_level_of_sine_without_edge_silence():
    sine = (0.5 * np.sin(np.arange(16000) * 2 * np.pi / 80)).astype(np.float32)
    levels = LoudnessJudge(JudgeSettings(), None).extract_features([sine, np.pad(sine, 16000)])
    assert np.ravel(levels) == pytest.approx(20 * math.log10(0.5 / math.sqrt(2)), abs=0.01)
