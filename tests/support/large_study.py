"""Report data that is hard to lay out: long names, many emotions, and every kind of row."""

import math
import random
from dataclasses import replace
from itertools import cycle

from tests.support.reports import (
    build_clip_rows,
    build_neutral_rows,
    build_report_data,
    build_scale,
)
from ttsgauge.intensity.unmeasured import UnmeasuredSystem

EMOTIONS = ("angry", "happy", "sad", "surprise", "fear", "disgust", "disappointment")
LONG_NAME = "emosphere_plus_plus_libritts_finetuned_checkpoint_step_{}00000"
# The scores of the weak, medium and strong tiers, and the proportion of clips that are gated.
PROFILES = [((0, 2, 4), 0), ((4, 2, 0), 0.1), ((0, 1, 2), 0.6), ((1, 1, 1), 0), ((0, 1, 2), 0.1)]
UNAVAILABLE_SYSTEM = UnmeasuredSystem(
    system="Unreleased-TTS",
    verdict="cannot be run",
    reason="its authors have released neither the code nor the weights, and no demo has levels",
    group="C",
    control="a scalar",
    reference="eit_guo2023emodiff",
    summary="Listeners ordered 80% of pairs.",
    citation="A. Author, A paper, 2024",
    reports="listeners ordered 80% of pairs",
)


def build_large_report_data(system_count, emotion_count, unmeasured=(UNAVAILABLE_SYSTEM,)):
    """Every second system is Chinese. Only angry is validated, and the last emotion is unscored."""
    generator, rows = random.Random(0), []
    emotions = EMOTIONS[:emotion_count]
    for index, (scores, gated_rate) in zip(range(system_count), cycle(PROFILES)):
        name = ("系统 {}", LONG_NAME, "ours (step {}000)")[(index + 1) % 3].format(index + 1)
        columns = {"language": ("en", "zh")[index % 2], "cer": 0.0, "file": "", "transcript": ""}
        for row in build_clip_rows(name, scores, emotions, **columns):
            row |= {judge: row[judge] + generator.gauss(0, 0.7) for judge in ("graded", "ra")}
            if row["emotion"] == emotions[-1]:
                row |= {"graded": math.nan, "ra": math.nan}
            if generator.random() < gated_rate:
                row |= {"status": "gated", "reason": "CER 0.5 is over 0.2"}
            rows.append(row)
        rows += build_neutral_rows(name, **columns)
    scales = []
    for judge in ("graded", "ra"):
        for language in ("en", "zh"):
            scale = build_scale(judge, language)
            added_emotions = dict.fromkeys(emotions[3:-1], scale.emotions["happy"])
            scales.append(replace(scale, emotions=scale.emotions | added_emotions))
    return build_report_data(rows, scales, unmeasured=list(unmeasured))
