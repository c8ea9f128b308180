"""Download or find a model, and record its revision and checksums."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.cache.model_weights import WeightSource, resolve_weights
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    weights = resolve_weights(job.get_param("source", WeightSource))
    weights.write_record(job.get_output("record"))


if __name__ == "__main__":
    run_job(main)
