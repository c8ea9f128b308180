"""Measure each turn from the recordings, query the LLM judge, and check the criteria."""

from pathlib import Path

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.filesystem import read_json
from ttsgauge.dialogue.cases.plan import RunPlan
from ttsgauge.dialogue.config import DialogueConfig
from ttsgauge.dialogue.evaluation.evaluator import evaluate_cases
from ttsgauge.dialogue.evaluation.records import PlaybackMetadata
from ttsgauge.dialogue.layout import DialogueLayout, write_sorted_json
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    config = job.get_param("config", DialogueConfig)
    plan = RunPlan.from_directory(config, job.get_param("test_set", Path))
    playback = PlaybackMetadata(**read_json(job.get_input("played")))
    evaluation_path = job.get_output("evaluation")
    layout = DialogueLayout(evaluation_path.parent)
    asr_weights = list(map(Weights.from_record, job.get_inputs("recognizers")))
    evaluation = evaluate_cases(plan, layout, playback, job.get_param("study", str), asr_weights)
    write_sorted_json(evaluation_path, evaluation.to_dict())


if __name__ == "__main__":
    run_job(main)
