"""Concatenate every system's clips, and compute the statistics and verdicts."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.intensity.clip_tables import add_quality_columns
from ttsgauge.intensity.layout import ResultPaths
from ttsgauge.intensity.results import compute_results, read_clips
from ttsgauge.intensity.unmeasured import UnmeasuredSystem
from ttsgauge.judges.scales.scale import read_scales
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    judges = job.get_param("judges", list[str])
    system_clips = [read_clips(path, judges) for path in job.get_inputs("system_clips")]
    if quality_path := job.get_optional_input("quality"):
        quality_table = read_clips(quality_path, [])
        system_clips = [add_quality_columns(clips, quality_table) for clips in system_clips]
    results = compute_results(
        system_clips,
        read_scales(job.get_inputs("scales")),
        judges,
        primary_judge=job.get_param("primary_judge", str),
        seed=job.get_param("seed", int),
        unmeasured=job.get_param("unmeasured", list[UnmeasuredSystem]),
        corpus_imitators=job.get_param("corpus_imitators", list[str]),
    )
    results.write_files(ResultPaths.from_lookup(job.get_output))


if __name__ == "__main__":
    run_job(main)
