"""Apply the CER limit, and give each of a system's clips its status and scores."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.intensity.audio_table import check_audio_unchanged
from ttsgauge.intensity.clips import NUMBER_COLUMNS
from ttsgauge.intensity.gate import apply_gate
from ttsgauge.intensity.scoring import is_score_column
from ttsgauge.io.result_tables import read_table, write_table
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    audio_path, transcripts_path = job.get_input("audio"), job.get_optional_input("transcripts")
    score_paths = zip(job.get_param("judges", list[str]), job.get_inputs("scores"), strict=True)
    clips = apply_gate(
        read_table(audio_path, NUMBER_COLUMNS),
        transcripts=read_table(transcripts_path, NUMBER_COLUMNS) if transcripts_path else None,
        scores={judge: read_table(path, is_score_column) for judge, path in score_paths},
        primary_judge=job.get_param("primary_judge", str),
        max_cer=job.get_param("max_cer", float),
    )
    write_table(job.get_output("clips"), clips)
    check_audio_unchanged(audio_path)


if __name__ == "__main__":
    run_job(main)
