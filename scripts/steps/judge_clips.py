"""Score a system's clips with one judge."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.intensity.audio_table import check_audio_unchanged
from ttsgauge.intensity.layout import get_cache_path
from ttsgauge.intensity.scoring import score_system
from ttsgauge.io.result_tables import read_table, write_table
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.scales.scale import read_scales
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    judge, settings = job.wildcards["judge"], job.get_param("settings", dict[str, object])
    audio_path, scores_path = job.get_input("audio"), job.get_output("scores")
    scores = score_system(
        read_table(audio_path),
        FeatureExtractor.from_record(judge, settings, job.get_optional_input("model")),
        read_scales(job.get_inputs("scales")),
        get_cache_path(scores_path),
    )
    write_table(scores_path, scores)
    check_audio_unchanged(audio_path)


if __name__ == "__main__":
    run_job(main)
