"""Plot the score against the knob and, if measured, quality against it. Write the points."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import remove_file
from ttsgauge.intensity.clip_statistics import build_calibration_lookup
from ttsgauge.intensity.report.curves import CSV_COLUMNS, compute_curve_points
from ttsgauge.intensity.report.description import StudyDescription
from ttsgauge.intensity.report.figure import plot_curve_points
from ttsgauge.intensity.report.quality_figure import plot_quality_points
from ttsgauge.intensity.report.quality_points import compute_quality_points
from ttsgauge.intensity.results import read_clips
from ttsgauge.io.result_tables import write_table
from ttsgauge.judges.scales.scale import read_scales
from ttsgauge.rendering.plotting import write_figure
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    study = job.get_param("study", StudyDescription)
    highlighted_systems = [name for name, system in study.systems.items() if system.is_highlighted]
    clips = read_clips(job.get_input("clips"), study.judges)
    scales = read_scales(job.get_inputs("scales"))
    points = compute_curve_points(
        clips, study.primary_judge, build_calibration_lookup(scales), study.seed
    )
    write_table(job.get_output("points"), points[CSV_COLUMNS])
    figure = plot_curve_points(points, scales, study, highlighted_systems)
    write_figure(figure, job.get_output("png"), job.get_output("pdf"))

    if quality_paths := job.get_outputs("quality"):
        png_path, pdf_path, csv_path = quality_paths
        quality_points = compute_quality_points(clips, points)
        write_table(csv_path, quality_points)
        figure = plot_quality_points(points, quality_points, scales, study, highlighted_systems)
        write_figure(figure, png_path, pdf_path)
    else:
        remove_figure(job, "eit_quality")
    if not any(system.sweep for system in study.systems.values()):
        remove_figure(job, "eit_sweep")


def remove_figure(job: Job, stem: str) -> None:
    """Remove the figure of an earlier run, which would contradict these results."""
    for path in job.get_output("png").parent.glob(f"{stem}.*"):
        remove_file(path)


if __name__ == "__main__":
    run_job(main)
