"""Measure the predicted MOS, speaker similarity and acoustics of every system's clips."""

from pathlib import Path

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.filesystem import read_json
from ttsgauge.intensity.audio_table import check_audio_unchanged
from ttsgauge.intensity.clip_tables import concatenate_tables, get_audio_sources
from ttsgauge.intensity.layout import get_cache_path
from ttsgauge.intensity.quality import measure_system
from ttsgauge.io.result_tables import read_table, write_table
from ttsgauge.quality.analyzer import QualityAnalyzer
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    measures_path, weights_record = job.get_output("measures"), job.get_optional_input("model")
    weights = Weights.from_record(weights_record) if weights_record else None
    analyzer = QualityAnalyzer(weights, job.get_param("gpu", bool))
    prompt_files = {path.parent: read_prompt_files(path) for path in job.get_inputs("engines")}
    tables = []
    for clips_path in job.get_inputs("system_clips"):
        clips = read_table(clips_path)
        tables.append(
            measure_system(
                clips,
                get_audio_sources(clips),
                analyzer,
                prompt_files.get(clips_path.parent, {}),
                get_cache_path(measures_path),
            )
        )
    write_table(measures_path, concatenate_tables(tables))
    for audio_path in job.get_inputs("audio"):
        check_audio_unchanged(audio_path)


def read_prompt_files(engine_record: Path) -> dict[str, str]:
    files = read_json(engine_record).get("voice_prompts", {})
    return {emotion: str(engine_record.parent / file) for emotion, file in files.items()}


if __name__ == "__main__":
    run_job(main)
