"""Write report.html, with a part for each suite whose results the rule has as input."""

from pathlib import Path

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.dialogue.evaluation.records import Evaluation
from ttsgauge.dialogue.layout import DialogueLayout
from ttsgauge.dialogue.report import build_dialogue_document
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.report.listening import ListeningTables
from ttsgauge.intensity.report.methods import build_methods_document
from ttsgauge.intensity.report.table import build_table_document
from ttsgauge.intensity.report.validity import build_validity_document
from ttsgauge.io.result_tables import read_table
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.latency.report import build_report_document
from ttsgauge.latency.summary import read_summary
from ttsgauge.publication.attachments import Attachments
from ttsgauge.publication.downloads import attach_results
from ttsgauge.publication.html_report import (
    ReportPage,
    build_dialogue_part,
    build_intensity_part,
    build_latency_part,
    render_page,
    render_sections,
)
from ttsgauge.publication.provenance import Provenance
from ttsgauge.workflow.job import Job, run_job

# The inputs that the page does not ship: they name listeners, or hold what the page shows of them.
UNSHIPPED_INPUTS = {"sample_index", "listening_files", "latency_summary", "evaluation"}


def main(job: Job) -> None:
    attachment_directory = job.get_param("attachment_directory", Path)
    attachments = Attachments(attachment_directory)
    result_paths = [
        path for name, paths in job.inputs.items() if name not in UNSHIPPED_INPUTS for path in paths
    ]
    page = ReportPage(
        public_config=job.get_param("config", dict[str, object]),
        attachment_directory_name=attachment_directory.name,
        download_urls=attach_results(result_paths, job.get_output("page").parent, attachments),
    )
    if job.get_optional_input("table"):
        add_intensity_parts(page, job, attachments)
    if path := job.get_optional_input("validity"):
        scales = [Scale.read_file(scale_path) for scale_path in job.get_inputs("scales")]
        document = build_validity_document(scales, job.get_param("emotions", list[str]))
        page.validity = render_sections(document, path, attachments)
    if path := job.get_optional_input("latency_report"):
        summary = read_summary(job.get_input("latency_summary"))
        sections = render_sections(build_report_document(summary), path, attachments)
        page.latency = build_latency_part(summary, sections)
    if path := job.get_optional_input("dialogue_table"):
        evaluation = Evaluation.from_file(job.get_input("evaluation"))
        sections = render_sections(build_dialogue_document(evaluation), path, attachments)
        layout = DialogueLayout(job.get_input("evaluation").parent)
        page.dialogue = build_dialogue_part(evaluation, sections, layout, attachments)
    write_atomically(job.get_output("page"), render_page(page))


def add_intensity_parts(page: ReportPage, job: Job, attachments: Attachments) -> None:
    """Set the results, the methods and the provenance of `page`."""
    study = job.get_param("study", StudyDescription)
    data = IntensityReportData.from_files(job.get_input, job.get_inputs("scales"), study)
    listening = None
    if summary_path := job.get_optional_input("listening_summary"):
        listening = ListeningTables.from_files(summary_path, job.get_input("listening_files"))
    table = build_table_document(data, listening)
    page.intensity = build_intensity_part(
        data,
        sections=render_sections(table, job.get_input("table"), attachments),
        download_urls=page.download_urls,
        samples=read_table(job.get_input("sample_index")),
        attachments=attachments,
    )
    page.provenance = Provenance.from_file(job.get_input("provenance"))
    methods = build_methods_document(data, page.provenance.versions)
    page.methods = render_sections(methods, job.get_input("methods"), attachments)


if __name__ == "__main__":
    run_job(main)
