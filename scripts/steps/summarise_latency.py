"""Compute the percentiles, and fit each engine's costs."""

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.core.filesystem import read_json, write_json
from ttsgauge.latency.gate import apply_gate, read_transcripts
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.rate_warnings import find_rate_warnings
from ttsgauge.latency.records import read_request_records
from ttsgauge.latency.summary import BenchmarkSetup, RunMetadata, summarize_run
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    run_path, transcripts_path = job.get_input("run"), job.get_optional_input("transcripts")
    setup = job.get_param("setup", BenchmarkSetup)
    records = apply_gate(
        read_request_records(LatencyLayout(run_path.parent).raw_results),
        read_transcripts(transcripts_path) if transcripts_path else None,
        job.get_param("speech_vendors", list[str]),
        setup.max_cer,
    )
    rate_warnings = find_rate_warnings(records, setup.vendors, run_path.parent)
    run_metadata = RunMetadata.from_dict(read_json(run_path))
    summary = summarize_run(records, run_metadata, setup, rate_warnings)
    write_json(job.get_output("summary"), summary.to_dict())


if __name__ == "__main__":
    run_job(main)
