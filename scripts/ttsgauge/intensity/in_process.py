"""Score clips in the calling process, without Snakemake or result files."""

from pathlib import Path

import pandas as pd

from ttsgauge import bundled
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.intensity.clip_tables import add_quality_columns, get_audio_sources
from ttsgauge.intensity.config import IntensityConfig
from ttsgauge.intensity.gate import apply_gate
from ttsgauge.intensity.model_cache import ModelCache
from ttsgauge.intensity.quality import measure_system
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.results import compute_results
from ttsgauge.intensity.scoring import score_system
from ttsgauge.intensity.transcription import transcribe_system
from ttsgauge.judges.scales.selection import select_scale


def score_audio_tables(
    audio_tables: list[pd.DataFrame], config: IntensityConfig, models: ModelCache
) -> IntensityReportData:
    """Run the steps of rules/scoring.smk for each system, and then the statistics."""
    languages = sorted({language for table in audio_tables for language in table["language"]})
    extractors = {
        judge: models.get_extractor(judge, config.get_judge_settings(judge))
        for judge in config.judges
    }
    scale_directory = Path(config.scales or bundled.SCALES).expanduser()
    scales = {
        (judge, language): select_scale(scale_directory, extractor, language)
        for judge, extractor in extractors.items()
        for language in languages
    }
    gate = config.gate
    specs = [RecognizerSpec.from_gate(gate, code) for code in languages] if gate.enabled else []
    transcribers = [models.get_transcriber(spec, gate.batch_size) for spec in specs]
    quality = config.get_quality()
    analyzer = models.get_analyzer(quality) if quality else None

    system_clips = []
    for table in audio_tables:
        transcripts = transcribe_system(table, transcribers, keep_loaded=True) if specs else None
        scores = {
            judge: score_system(table, extractor, scales) for judge, extractor in extractors.items()
        }
        clips = apply_gate(table, transcripts, scores, config.primary_judge, gate.max_cer)
        if analyzer:
            quality_table = measure_system(clips, get_audio_sources(table), analyzer)
            clips = add_quality_columns(clips, quality_table)
        system_clips.append(clips)
    description = StudyDescription(
        name=config.study,
        judges=config.judges,
        primary_judge=config.primary_judge,
        fine_tuned_judges=config.list_fine_tuned_judges(),
        recognizers={spec.language: spec.title for spec in specs},
        max_cer=gate.max_cer,
        seed=config.seed,
        quality_models=quality.get_model_titles() if quality else {},
    )
    results = compute_results(
        system_clips, scales, config.judges, config.primary_judge, config.seed
    )
    return IntensityReportData(results, scales, description)
