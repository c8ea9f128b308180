"""Draw the distributions, and chunk arrival against playback."""

from functools import partial

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.latency.figures import plot_distributions, plot_playback
from ttsgauge.latency.gate import apply_gate, read_transcripts
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.records import read_request_records
from ttsgauge.latency.statistics import select_valid_baseline
from ttsgauge.latency.summary import read_summary
from ttsgauge.rendering.plotting import save_figure
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    transcripts_path = job.get_optional_input("transcripts")
    records = apply_gate(
        read_request_records(LatencyLayout(job.get_input("run").parent).raw_results),
        read_transcripts(transcripts_path) if transcripts_path else None,
        job.get_param("speech_vendors", list[str]),
        job.get_param("max_cer", float),
    )
    vendors = job.get_param("vendors", list[str])
    warnings = read_summary(job.get_input("summary")).get_rate_labels()
    labels = [*vendors, *(record.text_id for record in select_valid_baseline(records))]
    for name, plot in (("distributions", plot_distributions), ("playback", plot_playback)):
        png_path, pdf_path = job.get_outputs(name)
        save_figure(partial(plot, records, vendors, warnings), labels, png_path, pdf_path)


if __name__ == "__main__":
    run_job(main)
