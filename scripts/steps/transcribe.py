"""Transcribe a system's clips, and compute each one's CER."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.asr.transcription import create_transcribers
from ttsgauge.intensity.audio_table import check_audio_unchanged
from ttsgauge.intensity.layout import get_cache_path
from ttsgauge.intensity.transcription import transcribe_system
from ttsgauge.io.result_tables import read_table, write_table
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    audio_path, transcripts_path = job.get_input("audio"), job.get_output("transcripts")
    transcribers = create_transcribers(
        map(RecognizerSpec.from_dict, job.get_param("recognizers", list[dict[str, object]])),
        weight_records=job.get_inputs("models"),
        python_records=job.get_inputs("python"),
        batch_size=job.get_param("batch_size", int | None),
    )
    cache_path = get_cache_path(transcripts_path)
    transcripts = transcribe_system(read_table(audio_path), transcribers, cache_path)
    write_table(transcripts_path, transcripts)
    check_audio_unchanged(audio_path)


if __name__ == "__main__":
    run_job(main)
