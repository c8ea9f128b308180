"""Write judge_validity.md from the validation results that the scales store."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.intensity.report.validity import build_validity_document
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.rendering.markdown import render_markdown
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    scales = [Scale.read_file(path) for path in job.get_inputs("scales")]
    document = build_validity_document(scales, job.get_param("emotions", list[str]))
    write_atomically(job.get_output("page"), render_markdown(document))


if __name__ == "__main__":
    run_job(main)
