"""Concatenate the audio tables of a system's shards."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.intensity.clip_tables import concatenate_tables
from ttsgauge.io.result_tables import read_table, write_table
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    # Every shard records the same engine.
    write_atomically(job.get_output("record"), job.get_inputs("records")[0].read_bytes())
    shards = [read_table(path) for path in job.get_inputs("shards")]
    write_table(job.get_output("audio"), concatenate_tables(shards))


if __name__ == "__main__":
    run_job(main)
