"""Plot the primary judge's results against the step of each sweep, and write the plotted points."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.report.sweep_figure import compute_sweep_points, plot_sweep_points
from ttsgauge.io.result_tables import write_table
from ttsgauge.rendering.plotting import write_figure
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    study = job.get_param("study", StudyDescription)
    report_data = IntensityReportData.from_files(job.get_input, job.get_inputs("scales"), study)
    points = compute_sweep_points(report_data)
    write_table(job.get_output("points"), points)
    figure = plot_sweep_points(points, report_data.primary_title)
    write_figure(figure, job.get_output("png"), job.get_output("pdf"))


if __name__ == "__main__":
    run_job(main)
