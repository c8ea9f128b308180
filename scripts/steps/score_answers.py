"""Compute the listeners' accuracies, and their agreement with each judge."""

from pathlib import Path

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.logging import get_logger
from ttsgauge.intensity.clip_statistics import build_calibration_lookup
from ttsgauge.intensity.listening.answers import read_answer_files
from ttsgauge.intensity.listening.tally import score_answers
from ttsgauge.intensity.results import read_clips
from ttsgauge.io.result_tables import write_table
from ttsgauge.judges.scales.scale import read_scales
from ttsgauge.workflow.job import Job, run_job

logger = get_logger(__name__)


def main(job: Job) -> None:
    judges = job.get_param("judges", list[str])
    answer_files = read_answer_files(
        job.get_param("answer_directory", Path), job.get_param("key_directory", Path)
    )
    clips = read_clips(job.get_input("clips"), judges)
    get_calibration = build_calibration_lookup(read_scales(job.get_inputs("scales")))
    results = score_answers(answer_files, clips, judges, get_calibration)
    write_table(job.get_output("choices"), results.choices)
    write_table(job.get_output("summary"), results.summary)
    write_table(job.get_output("files"), results.files)
    logger.info(results.describe_files())


if __name__ == "__main__":
    run_job(main)
