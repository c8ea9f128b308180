"""Synthesize the lines of the templates that are missing from the test set."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_json
from ttsgauge.dialogue.cases.creation import create_test_set
from ttsgauge.dialogue.cases.discovery import CaseDirectory
from ttsgauge.engines.factory import load_engine_inputs
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    voices = {
        language: load_engine_inputs(values, job.get_inputs("weights"), job.get_inputs("pythons"))
        for language, values in job.get_param("voices", dict[str, dict[str, Any]]).items()
    }
    summary_path = job.get_output("created")
    summary = create_test_set(
        CaseDirectory(job.get_param("templates", Path), runnable=False),
        job.get_param("test_set", Path),
        voices,
        seed=job.get_param("seed", int),
        reference_directory=summary_path.parent / "references",
        mask_judge_key=job.get_param("mask_judge_key", bool),
    )
    write_json(summary_path, asdict(summary))


if __name__ == "__main__":
    run_job(main)
