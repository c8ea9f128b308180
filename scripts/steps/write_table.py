"""Write eit_table.md."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.report.listening import ListeningTables
from ttsgauge.intensity.report.table import build_table_document
from ttsgauge.rendering.markdown import render_markdown
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    study = job.get_param("study", StudyDescription)
    data = IntensityReportData.from_files(job.get_input, job.get_inputs("scales"), study)
    listening = None
    if summary_path := job.get_optional_input("listening_summary"):
        listening = ListeningTables.from_files(summary_path, job.get_input("listening_files"))
    document = build_table_document(data, listening)
    write_atomically(job.get_output("table"), render_markdown(document))


if __name__ == "__main__":
    run_job(main)
