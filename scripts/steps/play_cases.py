"""Play every case against the agent, and store each case run."""

from dataclasses import asdict
from pathlib import Path

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import remove_file, write_json
from ttsgauge.dialogue.agents.launcher import create_agent
from ttsgauge.dialogue.cases.plan import RunPlan
from ttsgauge.dialogue.client.runner import play_cases
from ttsgauge.dialogue.config import DialogueConfig
from ttsgauge.dialogue.layout import DialogueLayout
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    layout = DialogueLayout(job.get_param("directory", Path))
    # If this job fails, the verdicts of an earlier run must not be mistaken for its results.
    for path in (layout.evaluation, layout.turns, job.get_param("table", Path)):
        remove_file(path)
    config = job.get_param("config", DialogueConfig)
    plan = RunPlan.from_directory(config, job.get_param("test_set", Path))
    agent = create_agent(
        plan, job.get_optional_input("recognizer"), job.get_optional_input("voice")
    )
    metadata = play_cases(plan, agent, job.get_param("agent_fingerprint", str), layout)
    write_json(job.get_output("played"), asdict(metadata))


if __name__ == "__main__":
    run_job(main)
