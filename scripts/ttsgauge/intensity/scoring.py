"""Score one system's clips with one judge."""

import math
from pathlib import Path

import pandas as pd

from ttsgauge.core.errors import ClipError
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.intensity.clip_tables import get_audio_sources
from ttsgauge.intensity.clips import CLIP_ID, OK, VAD_DISTANCE, get_logit_column, get_ranker_column
from ttsgauge.judges.base import Features
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.scales.scale import Scale, Scales


def score_system(
    audio_table: pd.DataFrame,
    extractor: FeatureExtractor,
    scales: Scales,
    cache_path: Path | None = None,
) -> pd.DataFrame:
    """Return each clip's ID, `file`, `score`, `problem` and auxiliary scores.

    Clips that the gate will reject are scored too, so that changing `max_cer` needs no model.
    A neutral clip has no ranker of its own, so its scores are in the ranker columns.
    """
    judge = extractor.judge
    clips = audio_table[[CLIP_ID, "file", "status", "language", "emotion"]].to_dict("records")
    sources = {
        clip[CLIP_ID]: source
        for clip, source in zip(clips, get_audio_sources(audio_table), strict=True)
        if clip["status"] == OK and _is_scorable(scales[judge, clip["language"]], clip["emotion"])
    }
    features_by_language = {
        language: extractor.select_version(scales[judge, str(language)].recipe).extract_features(
            [sources[clip_id] for clip_id in clip_ids if clip_id in sources],
            cache_path=cache_path,
            label=f"{judge} {audio_table['system'].iloc[0]}",
        )
        for language, clip_ids in audio_table.groupby("language")[CLIP_ID].agg(list).items()
    }
    rows = []
    for clip in clips:
        row = {CLIP_ID: clip[CLIP_ID], "file": clip["file"], "score": math.nan, "problem": ""}
        if clip[CLIP_ID] in sources:
            features = features_by_language[clip["language"]][sources[clip[CLIP_ID]]]
            if isinstance(features, ClipError):
                row["problem"] = str(features)
            else:
                scale = scales[judge, clip["language"]]
                if scale.can_score(clip["emotion"]):
                    row["score"] = scale.score_features(clip["emotion"], features)
                row |= _compute_auxiliary_scores(scale, features)
        rows.append(row)
    return pd.DataFrame(rows)


def is_score_column(column: str) -> bool:
    """Return whether `column` of a table from `score_system` is numeric."""
    return column not in (CLIP_ID, "file", "problem")


def _is_scorable(scale: Scale, emotion: str) -> bool:
    return scale.can_score(emotion) or (emotion == NEUTRAL and bool(scale.emotions))


def _compute_auxiliary_scores(scale: Scale, features: Features) -> dict[str, float]:
    if scale.neutral_centroid:
        return {VAD_DISTANCE: math.dist(features, scale.neutral_centroid)}
    return {
        get_column(scale.judge, emotion): float(ranker.score_features(features))
        for emotion, entry in scale.emotions.items()
        for get_column, ranker in (
            (get_ranker_column, entry.ranker),
            (get_logit_column, entry.logit),
        )
        if ranker
    }
