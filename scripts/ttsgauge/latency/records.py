"""The record of one timed request, and its serialization as a line of raw_results.jsonl."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from ttsgauge.core.audio import Audio, Samples
from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.engines.text_segmentation import ClauseStart
from ttsgauge.latency.clock import RequestTiming
from ttsgauge.latency.playback import Playback, find_onset
from ttsgauge.latency.rtf import compute_rtf, recompute_rtf

# Of summary.json and of each record. In version 1, `rtf` includes trailing silence, and a record
# has no `format_version`.
FORMAT_VERSION = 2
# The fields of RequestMetrics that are summarized, and that are null for a failed request.
METRIC_NAMES = (
    "connect_ms",
    "first_chunk_ms",
    "first_audible_ms",
    "total_ms",
    "audio_s",
    "speech_s",
    "last_speech_ms",
    "rtf",
    "chunks",
    "max_gap_ms",
    "underruns",
    "stall_ms",
)
_COMMON_KEYS = (
    *("vendor", "text_id", "repeat", "ok", "error"),
    *METRIC_NAMES,
    *("condition", "in_flight", "file", "language", "kind", "text", "started"),
)


@dataclass(frozen=True, kw_only=True)
class RequestMetrics:
    """The field names are keys of raw_results.jsonl, and docs/latency.md defines them."""

    connect_ms: float | None  # None if no connection had to be opened
    first_chunk_ms: float
    first_audible_ms: float | None  # None if the audio is silent
    total_ms: float
    audio_s: float
    speech_s: float | None  # This and the next two are None if `rtf_problem` is set.
    last_speech_ms: float | None
    rtf: float | None
    chunks: int
    max_gap_ms: float
    underruns: int
    stall_ms: float
    text_ms: float
    arrivals_ms: list[float]
    durations_ms: list[float]
    rtf_problem: str | None
    sample_rate: int | None  # at which the samples were read; None if version 1 recorded them

    @property
    def wait_ms(self) -> float:
        """The first-chunk latency for a caller that has no open connection."""
        return (self.connect_ms or 0) + self.first_chunk_ms


@dataclass(frozen=True, kw_only=True)
class RequestInfo:
    """The fields that successful and failed requests share. The names are stored keys."""

    vendor: str
    text_id: str
    repeat: int
    condition: str
    in_flight: int
    language: str
    kind: str
    text: str
    started: str  # ISO 8601


@dataclass(frozen=True, kw_only=True)
class FailedRequest(RequestInfo):
    error: str


@dataclass(frozen=True, kw_only=True)
class SuccessfulRequest(RequestInfo):
    file: str  # see layout.get_audio_file
    metrics: RequestMetrics
    rejection_reason: str = ""  # set by gate.apply_gate, and not stored


type RequestRecord = SuccessfulRequest | FailedRequest
_INFO_KEYS = [field.name for field in fields(RequestInfo)]


def compute_metrics(timing: RequestTiming, audio: Audio, stored_samples: Samples) -> RequestMetrics:
    """Compute the metrics of a successful request.

    `audio` is its chunks, joined, in mono. `stored_samples` is the content of its audio file.
    """
    arrival_times = timing.arrival_times
    durations = [len(chunk.samples) / chunk.rate for chunk in timing.chunks]
    playback = Playback.from_arrivals(arrival_times, durations)
    onset = find_onset(audio.samples, audio.rate)
    connect_seconds = timing.connect_seconds
    arrivals_ms = list(map(_convert_to_milliseconds, arrival_times))
    durations_ms = list(map(_convert_to_milliseconds, durations))
    clause_indices = [
        index for index, chunk in enumerate(timing.chunks) if isinstance(chunk, ClauseStart)
    ]
    return RequestMetrics(
        connect_ms=None if connect_seconds is None else _convert_to_milliseconds(connect_seconds),
        first_chunk_ms=_convert_to_milliseconds(arrival_times[0]),
        first_audible_ms=None
        if onset is None
        else _convert_to_milliseconds(playback.compute_play_time(onset)),
        total_ms=_convert_to_milliseconds(arrival_times[-1]),
        audio_s=round(sum(durations), 6),
        chunks=len(arrival_times),
        max_gap_ms=_convert_to_milliseconds(float(np.diff(arrival_times).max(initial=0))),
        underruns=playback.count_underruns(),
        stall_ms=_convert_to_milliseconds(sum(playback.stall_durations)),
        text_ms=_convert_to_milliseconds(timing.last_token_time),
        arrivals_ms=arrivals_ms,
        durations_ms=durations_ms,
        sample_rate=audio.rate,
        **vars(compute_rtf(stored_samples, arrivals_ms, durations_ms, clause_indices)),
    )


def encode_record(record: RequestRecord) -> bytes:
    """Return `record` as a line of raw_results.jsonl, including the newline."""
    record_fields = dict.fromkeys(_COMMON_KEYS) | {key: getattr(record, key) for key in _INFO_KEYS}
    if isinstance(record, SuccessfulRequest):
        record_fields |= {"ok": True, "file": record.file} | vars(record.metrics)
    else:
        record_fields |= {"ok": False, "error": record.error}
    record_fields["format_version"] = FORMAT_VERSION
    return json.dumps(record_fields, ensure_ascii=False).encode() + b"\n"


def decode_record(line: bytes, directory: Path) -> RequestRecord:
    """Parse a line of any version. An outdated RTF is recomputed from the audio in `directory`."""
    record_fields = json.loads(line)
    format_version = get_format_version(record_fields)
    request_info = {key: record_fields[key] for key in _INFO_KEYS}
    if not record_fields["ok"]:
        return FailedRequest(**request_info, error=record_fields["error"])
    if format_version == 1:
        chunk_times = record_fields["arrivals_ms"], record_fields["durations_ms"]
        record_fields |= vars(recompute_rtf(directory / record_fields["file"], *chunk_times))
        record_fields["sample_rate"] = None
    metrics = RequestMetrics(
        **{field.name: record_fields[field.name] for field in fields(RequestMetrics)}
    )
    return SuccessfulRequest(**request_info, file=record_fields["file"], metrics=metrics)


def read_request_records(path: Path) -> list[RequestRecord]:
    """Read the raw_results.jsonl file at `path`. Raise UserError for an invalid line."""
    records = []
    for line_number, line in enumerate(path.read_bytes().splitlines(), start=1):
        try:
            records.append(decode_record(line, path.parent))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise UserError(
                f"{path}, line {line_number}: the record is invalid ({format_error_line(error)}). "
                "Restore the file, or time the vendors again."
            ) from None
    return records


def get_format_version(json_object: dict[str, Any]) -> int:
    """Return the version of a record or a summary. Raise ValueError if it is not supported."""
    format_version: int = json_object.get("format_version", 1)
    if format_version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"format_version {format_version} needs a newer ttsgauge")
    return format_version


def _convert_to_milliseconds(seconds: float) -> float:
    return round(1000 * seconds, 3)
