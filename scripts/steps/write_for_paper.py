"""Write the LaTeX tables, the methods, their bibliography, and a document that inputs them."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.report.paper.files import render_paper_files
from ttsgauge.publication.provenance import Provenance
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    study = job.get_param("study", StudyDescription)
    data = IntensityReportData.from_files(job.get_input, job.get_inputs("scales"), study)
    versions = Provenance.from_file(job.get_input("provenance")).versions
    for name, text in render_paper_files(data, versions)._asdict().items():
        write_atomically(job.get_output(name), text)


if __name__ == "__main__":
    run_job(main)
