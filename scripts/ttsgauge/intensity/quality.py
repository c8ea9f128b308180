"""Measure the quality of one system's clips."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ttsgauge.cache.result_cache import AudioSource
from ttsgauge.core.errors import ClipError
from ttsgauge.core.logging import get_logger
from ttsgauge.intensity.clips import CLIP_ID, OK
from ttsgauge.intensity.speaker_similarity import compute_similarities
from ttsgauge.quality import measures
from ttsgauge.quality.analyzer import ClipAnalysis, QualityAnalyzer
from ttsgauge.quality.syllables import count_syllables

# Nobody speaks faster, so a higher rate means that the audio does not have all of the words.
MAX_SYLLABLES_PER_SECOND = 12

logger = get_logger(__name__)


def measure_system(
    clips: pd.DataFrame,
    sources: Sequence[AudioSource],
    analyzer: QualityAnalyzer,
    prompt_files: Mapping[str, str] | None = None,
    cache_path: Path | None = None,
) -> pd.DataFrame:
    """Return the ID, the QUALITY_COLUMNS and the SPEAKER_REFERENCE of each of `clips`.

    `clips` is one system's table of `apply_gate`, and `sources` has the audio of each row. Every
    clip with usable audio is measured, even if the gate rejected it. `prompt_files` has, by
    emotion, the recording whose voice the system clones.
    """
    rows = clips.to_dict("records")
    label = f"quality {rows[0]['system']}"
    clip_sources = [
        source if row["sha256"] else None for row, source in zip(rows, sources, strict=True)
    ]
    prompt_files = prompt_files or {}
    all_sources = [*filter(None, clip_sources), *prompt_files.values()]
    results = analyzer.analyze_clips(all_sources, cache_path, label)

    def get_analysis(source: AudioSource | None) -> ClipAnalysis:
        result = results[source] if source else ClipAnalysis()
        if isinstance(result, ClipError):
            logger.warning(f"{label}: cannot measure {source}: {result}")
            return ClipAnalysis()
        return result

    analyses = list(map(get_analysis, clip_sources))
    similarities = compute_similarities(
        clips,
        [analysis.embedding for analysis in analyses],
        {emotion: get_analysis(file).embedding for emotion, file in prompt_files.items()},
    )
    return pd.DataFrame(
        {
            CLIP_ID: row[CLIP_ID],
            measures.MOS: analysis.mos,
            measures.SPEAKER_SIMILARITY: similarity.value,
            measures.SPEAKER_REFERENCE: similarity.reference,
            measures.F0_LEVEL: analysis.f0_level,
            measures.F0_RANGE: analysis.f0_range,
            measures.SPEAKING_RATE: compute_speaking_rate(row, analysis.speech_seconds),
            measures.LOUDNESS_LEVEL: analysis.loudness_level,
        }
        for row, analysis, similarity in zip(rows, analyses, similarities, strict=True)
    )


def compute_speaking_rate(clip: Mapping[Any, Any], speech_seconds: float) -> float:
    """Return the syllables per second, or NaN if the words of `clip` are unknown.

    A clip that the gate rejected may not say its text, so its transcript is counted instead.
    """
    text = clip["text"] if clip["status"] == OK else clip["transcript"]
    rate = count_syllables(text, clip["language"]) / speech_seconds if text else math.nan
    return rate if 0 < rate <= MAX_SYLLABLES_PER_SECOND else math.nan
