"""The intelligibility gate: transcribe the timed audio, and reject the requests that fail it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ttsgauge.io.result_tables import read_table
from ttsgauge.latency.layout import get_relative_audio_file
from ttsgauge.latency.records import RequestRecord, SuccessfulRequest

if TYPE_CHECKING:
    from ttsgauge.asr.transcription import Transcriber


def select_speech_requests(
    records: Iterable[RequestRecord], speech_vendors: Collection[str]
) -> list[SuccessfulRequest]:
    """Return the requests that get a row in transcripts.csv."""
    return [
        record
        for record in records
        if isinstance(record, SuccessfulRequest) and record.vendor in speech_vendors
    ]


def transcribe_requests(
    requests: Sequence[SuccessfulRequest],
    directory: Path,
    transcribers: Iterable[Transcriber],
    cache_path: Path | None,
) -> pd.DataFrame:
    """Return the table of transcripts.csv. Each request's `file` is relative to `directory`.

    Silent audio is not transcribed, and has an empty row.
    """
    from ttsgauge.asr.cer import is_ending_missing
    from ttsgauge.asr.transcription import Utterance, build_transcript_table

    utterances = [
        None
        if request.metrics.first_audible_ms is None
        else Utterance(str(directory.absolute() / request.file), request.text, request.language)
        for request in requests
    ]
    table = build_transcript_table(
        utterances, transcribers, cache_path=cache_path, label="transcribe the timed audio"
    )
    table.insert(0, "file", [request.file for request in requests])
    table["ends_early"] = [
        int(is_ending_missing(request.text, transcript, request.language))
        for request, transcript in zip(requests, table["transcript"], strict=True)
    ]
    return table


def restore_missing_clips(
    table: pd.DataFrame, stored_table: pd.DataFrame, directory: Path
) -> pd.DataFrame:
    """Return `table` with the rows of `stored_table` for the clips that `directory` has lost."""
    is_missing = [not (directory / file).exists() for file in stored_table["file"]]
    stored_rows = stored_table.loc[is_missing].astype({"ends_early": int})
    merged_table = pd.concat([table, stored_rows]).drop_duplicates("file", keep="last")
    return table[["file"]].merge(merged_table, on="file", validate="1:1")[table.columns]


def read_transcripts(path: Path) -> pd.DataFrame:
    """Read transcripts.csv, with `file` relative to its directory, as in the request records."""
    table = read_table(path, ["cer", "cer_plain", "ends_early"])
    table["audio_problem"] = table.get("audio_problem", "")  # Stored runs may lack this column.
    # Stored runs may have absolute paths, of a directory that has since been moved.
    return table.assign(file=table["file"].map(get_relative_audio_file))


def apply_gate(
    records: Sequence[RequestRecord],
    transcripts: pd.DataFrame | None,
    speech_vendors: Collection[str],
    max_cer: float,
) -> list[RequestRecord]:
    """Return `records`, with the `rejection_reason` of each successful request set.

    If `transcripts` is None, only silent audio is rejected. Otherwise it must have exactly one row
    for each successful request of `speech_vendors`, matched by `file`, or ValueError is raised.
    """
    reason_by_file = {}
    if transcripts is not None:
        table = _join_transcripts(select_speech_requests(records, speech_vendors), transcripts)
        rows = table[["file", "problem", "cer", "ends_early", "audio_problem"]]
        for audio_file, problem, cer, ends_early, audio_problem in rows.itertuples(index=False):
            reason_by_file[audio_file] = (
                problem or _check_transcript(cer, bool(ends_early), max_cer) or audio_problem
            )

    def set_rejection_reason(record: RequestRecord) -> RequestRecord:
        if not isinstance(record, SuccessfulRequest):
            return record
        is_silent = record.metrics.first_audible_ms is None
        reason = "silent" if is_silent else reason_by_file.get(record.file, "")
        return replace(record, rejection_reason=reason)

    return list(map(set_rejection_reason, records))


def _join_transcripts(
    requests: Sequence[SuccessfulRequest], transcripts: pd.DataFrame
) -> pd.DataFrame:
    request_files = pd.DataFrame({"file": [request.file for request in requests]}, dtype=str)
    table = request_files.merge(transcripts, on="file", how="outer", validate="1:1", indicator=True)
    if unmatched_files := table.loc[table["_merge"] != "both", "file"].tolist():
        raise ValueError(
            f"The transcripts do not match the requests: {unmatched_files[0]} is in only one of "
            "them. Delete transcripts.csv, and run again."
        )
    return table


def _check_transcript(cer: float, ends_early: bool, max_cer: float) -> str:
    """Return the reason for rejection, or "" if the transcript passes."""
    if cer > max_cer:
        return f"CER {cer:.2f} is over {max_cer:g}"
    return "its last words are missing" if ends_early else ""
