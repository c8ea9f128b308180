"""Transcribe the timed audio, and measure each clip's CER."""

from typing import Any

import ttsgauge.workflow.job_startup  # noqa: F401
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.asr.transcription import create_transcribers
from ttsgauge.io.result_tables import write_table
from ttsgauge.latency.gate import (
    read_transcripts,
    restore_missing_clips,
    select_speech_requests,
    transcribe_requests,
)
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.records import read_request_records
from ttsgauge.workflow.job import Job, run_job


def main(job: Job) -> None:
    layout = LatencyLayout(job.get_input("run").parent)
    records = read_request_records(layout.raw_results)
    requests = select_speech_requests(records, job.get_param("speech_vendors", list[str]))
    transcribers = create_transcribers(
        map(RecognizerSpec.from_dict, job.get_param("recognizers", list[dict[str, Any]])),
        job.get_inputs("weights"),
        job.get_inputs("pythons"),
        job.get_param("batch_size", int | None),
    )
    table = transcribe_requests(requests, layout.directory, transcribers, layout.transcript_cache)
    if layout.version1.transcripts.exists():
        stored_table = read_transcripts(layout.version1.transcripts)
        table = restore_missing_clips(table, stored_table, layout.directory)
    write_table(job.get_output("transcripts"), table)


if __name__ == "__main__":
    run_job(main)
