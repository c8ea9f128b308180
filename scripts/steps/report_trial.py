"""Report whether each system synthesized its trial sentence, with the ASR transcript."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.intensity.clip_tables import concatenate_tables
from ttsgauge.intensity.clips import CLIP_ID
from ttsgauge.intensity.report.trial import build_trial_document, summarize_trial
from ttsgauge.io.result_tables import read_table, write_table
from ttsgauge.rendering.markdown import render_markdown
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    system_clips = [read_table(path) for path in job.get_inputs("system_clips")]
    clips = concatenate_tables(system_clips).drop(columns=CLIP_ID, errors="ignore")
    write_table(job.get_output("clips"), clips)
    outcomes = summarize_trial(system_clips)
    write_table(job.get_output("outcomes"), outcomes)
    document = build_trial_document(outcomes, job.get_output("clips").name)
    write_atomically(job.get_output("page"), render_markdown(document))


if __name__ == "__main__":
    run_job(main)
