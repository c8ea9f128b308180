"""Report data from clips whose scores are known."""

import math
from dataclasses import replace

import pandas as pd

from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.results import compute_results
from ttsgauge.judges.registry import JUDGES
from ttsgauge.judges.scales.scale import Anchor, EmotionScale, Ranker, Scale
from ttsgauge.judges.scales.validity import Validity

CORPUS = {"title": "Acted", "language": "en", "credit": "", "licence": "", "left_out": []}
CORPUS |= {"fitted_speakers": "1 2"}


def build_scale(judge, language="en", **recipe):
    """Anchor neutral at 0 and each emotion at 4. Validation passes for angry and fails for sad."""
    unvalidated_scale = EmotionScale(
        Anchor(0, 1, -1, 1, 100), Anchor(4, 1, 3, 5, 100), Ranker(9, 9, 0, {})
    )
    emotion_scales = {
        "angry": replace(unvalidated_scale, validity=Validity("Levels", 0.9, 0.8, 0.95, 100)),
        "sad": replace(unvalidated_scale, validity=Validity("Levels", 0.51, 0.4, 0.6, 100)),
        "happy": unvalidated_scale,
    }
    return Scale(judge, language, recipe, CORPUS, emotions=emotion_scales)


def build_clip_rows(system, scores=(0, 1, 2), emotions=("angry", "happy", "sad"), **columns):
    """Return 12 sentences per emotion, in which every judge gives the three tiers `scores`."""
    return [
        {
            "system": system,
            "emotion": emotion,
            "tier": tier,
            "speaker": "",
            "sentence": f"s{index}",
            "text": "",
            "language": "en",
            "status": "ok",
            "reason": "",
            "knob": knob,
            "wording": "",
            "sha256": "",
            "asr_pass": "quick",
            **dict.fromkeys(JUDGES, float(score)),
            **columns,
        }
        for emotion in emotions
        for index in range(12)
        for tier, score, knob in zip(TIERS, scores, (0.25, 0.5, 1.0), strict=True)
    ]


def build_neutral_rows(system, score=0, **columns):
    """Return a neutral clip for each sentence of `build_clip_rows`, which scores `score`."""
    rows = build_clip_rows(system, (score,) * 3, ["neutral"])[::3]
    return [row | {"tier": "", "knob": math.nan} | columns for row in rows]


def build_report_data(rows, scales, **overrides):
    """Compute the results of `rows`. `overrides` are fields of StudyDescription."""
    judges = list(dict.fromkeys(scale.judge for scale in scales))
    study = StudyDescription(
        "test", judges, judges[0], recognizers={"en": "Whisper tiny"}, max_cer=0.2, seed=7
    )
    study = replace(study, **overrides)
    scales_by_key = {(scale.judge, scale.language): scale for scale in scales}
    results = compute_results([pd.DataFrame(rows)], scales_by_key, judges, study.primary_judge, 0)
    return IntensityReportData(results, scales_by_key, study)
