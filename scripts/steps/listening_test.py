"""Build the page on which listeners choose the stronger clip of each pair."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_json
from ttsgauge.intensity.listening.config import ListeningConfig
from ttsgauge.intensity.listening.page import build_listening_test, write_listening_test
from ttsgauge.io.result_tables import read_table
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    config = job.get_param("settings", ListeningConfig)
    clips = read_table(job.get_input("clips"))
    test = build_listening_test(clips, config, job.get_param("seed", int))
    files = write_listening_test(test, config, job.get_output("page"))
    record = {"version": 1, "test": test.key.test_id, "files": list(map(str, files))}
    write_json(job.get_output("record"), record)


if __name__ == "__main__":
    run_job(main)
