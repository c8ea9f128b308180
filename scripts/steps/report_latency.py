"""Write the latency table for the paper, and the full report."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.latency.report import build_report_document, build_table_document
from ttsgauge.latency.summary import read_summary
from ttsgauge.rendering.markdown import render_markdown
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    summary = read_summary(job.get_input("summary"))
    write_atomically(job.get_output("table"), render_markdown(build_table_document(summary)))
    write_atomically(job.get_output("report"), render_markdown(build_report_document(summary)))


if __name__ == "__main__":
    run_job(main)
