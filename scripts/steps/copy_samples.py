"""Copy one sentence per system and emotion, at each tier."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.intensity.report.samples import copy_samples, select_samples
from ttsgauge.intensity.results import read_clips
from ttsgauge.io.result_tables import write_table
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    samples = select_samples(read_clips(job.get_input("clips"), judges=[]))
    index_path = job.get_output("sample_index")
    write_table(index_path, copy_samples(samples, index_path.absolute().parent))


if __name__ == "__main__":
    run_job(main)
