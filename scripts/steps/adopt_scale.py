"""Select a judge's scale from the shipped ones, or from the configured directory."""

from pathlib import Path

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.selection import select_scale
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    judge, language = job.wildcards["judge"], job.wildcards["language"]
    settings = job.get_param("settings", dict[str, object])
    if "gpu" in get_judge_class(judge).settings_model.model_fields:
        settings["gpu"] = False  # This job does not hold the GPU resource.
    extractor = FeatureExtractor.from_record(judge, settings, job.get_optional_input("model"))
    scale = select_scale(job.get_param("directory", Path), extractor, language)
    scale.write_file(job.get_output("scale"))


if __name__ == "__main__":
    run_job(main)
