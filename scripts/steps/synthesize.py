"""Synthesize the missing clips of a system, or of one shard of it."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_json
from ttsgauge.engines.factory import load_engine_inputs
from ttsgauge.intensity.sentences import Sentence
from ttsgauge.intensity.synthesis import synthesize_system
from ttsgauge.io.result_tables import read_table, write_table
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    settings, weights = load_engine_inputs(
        job.get_param("settings", dict[str, object]),
        weight_records=job.get_inputs("model"),
        python_records=job.get_inputs("python"),
    )
    index_path = job.get_optional_input("corpus_index")
    result = synthesize_system(
        job.get_param("name", str),
        settings,
        job.get_param("sentences", list[Sentence]),
        directory=job.get_output("audio").parent,
        seed=job.get_param("seed", int),
        weights=weights,
        recordings=read_table(index_path) if index_path else None,
        speaker=job.get_param("speaker", str | None),
        is_trial=job.get_param("is_trial", bool),
        shard=job.get_param("shard", tuple[int, int]),
    )
    write_json(job.get_output("record"), result.provenance)
    write_table(job.get_output("audio"), result.audio_table)


if __name__ == "__main__":
    run_job(main)
