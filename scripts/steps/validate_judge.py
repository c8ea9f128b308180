"""Test a judge on real graded speech, and store its validity in its scale."""

from pathlib import Path

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.corpora import open_graded_corpus
from ttsgauge.intensity.judge_validation.validation import validate_judge
from ttsgauge.intensity.layout import get_cache_path
from ttsgauge.io.result_tables import write_table
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    judge, settings = job.wildcards["judge"], job.get_param("settings", dict[str, object])
    scale, clips = validate_judge(
        Scale.read_file(job.get_input("unvalidated")),
        FeatureExtractor.from_record(judge, settings, job.get_optional_input("model")),
        open_graded_corpus(job.get_param("path", Path), job.get_param("default_language", str)),
        emotions=job.get_param("emotions", list[str]),
        cache_path=get_cache_path(job.get_output("clips")),
    )
    write_table(job.get_output("clips"), clips)
    scale.write_file(job.get_output("scale"))


if __name__ == "__main__":
    run_job(main)
