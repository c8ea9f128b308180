"""Record the versions, models, seeds and settings behind the results."""

from dataclasses import asdict

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.filesystem import read_json, write_json
from ttsgauge.publication.provenance import build_provenance
from ttsgauge.quality.config import PACKAGED_MODELS
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    provenance = build_provenance(
        public_config=job.get_param("config", dict[str, object]),
        models=[Weights.from_record(path) for path in job.get_inputs("models")],
        systems={path.parent.name: read_json(path) for path in job.get_inputs("engines")},
        scale_paths=job.get_inputs("scales"),
        clips_path=job.get_input("clips"),
        packaged_models=[
            PACKAGED_MODELS[name] for name in job.get_param("packaged_models", list[str])
        ],
    )
    write_json(job.get_output("provenance"), asdict(provenance))


if __name__ == "__main__":
    run_job(main)
