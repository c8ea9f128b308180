"""Fit a judge's rankers on the corpus, anchor them, and validate them on any levels."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.intensity.judge_validation.validation import fit_validated_scale
from ttsgauge.intensity.layout import get_corpus_cache_path
from ttsgauge.io.result_tables import read_table
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    judge, language = job.wildcards["judge"], job.wildcards["language"]
    settings = job.get_param("settings", dict[str, object])
    index_path = job.get_input("corpus_index")
    scale = fit_validated_scale(
        FeatureExtractor.from_record(judge, settings, job.get_optional_input("model")),
        recordings=read_table(index_path, ["rating"]),
        corpus_type=job.get_param("corpus_type", str),
        language=language,
        emotions=job.get_param("emotions", list[str]),
        cache_path=get_corpus_cache_path(index_path, judge, language),
    )
    scale.write_file(job.get_output("scale"))


if __name__ == "__main__":
    run_job(main)
