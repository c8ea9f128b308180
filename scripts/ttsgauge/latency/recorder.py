"""Write each request's record and audio as early as is safe, so that a killed run keeps them."""

import io
import os
import threading
import time
from collections import deque
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from ttsgauge.core.audio import (
    ANALYSIS_RATE,
    Audio,
    check_samples,
    concatenate_chunks,
    convert_to_pcm16,
    decode_pcm16,
    downmix_to_mono,
    resample_audio,
)
from ttsgauge.core.errors import ClipError, UserError, format_error_line
from ttsgauge.core.filesystem import (
    claim_file,
    is_recorded,
    list_recorded_files,
    move_file,
    raise_if_disk_full,
    write_atomically,
)
from ttsgauge.core.logging import PROGRESS_EXTRA, get_logger
from ttsgauge.core.progress import format_time_remaining, send_progress
from ttsgauge.latency.clock import RequestTiming
from ttsgauge.latency.layout import LatencyLayout, get_audio_file
from ttsgauge.latency.plan import BASELINE, PlannedRequest
from ttsgauge.latency.records import (
    FailedRequest,
    RequestInfo,
    RequestRecord,
    SuccessfulRequest,
    compute_metrics,
    encode_record,
)

logger = get_logger(__name__)

MAX_DEFERRED_BYTES = 2**30  # of audio in memory
_PROGRESS_INTERVAL_SECONDS = 1


class RequestRecorder:
    """Thread-safe writer of raw_results.jsonl and the audio files.

    The constructor archives the previous run, including its latency_table.md at `table_path`.
    `request_count` is the planned total, for the progress lines.
    """

    def __init__(self, layout: LatencyLayout, table_path: Path, request_count: int) -> None:
        self._layout = layout
        self._request_count, self._recorded_count = request_count, 0
        self._lock, self._start_time = threading.Lock(), time.monotonic()
        self._deferred_requests: deque[tuple[PlannedRequest, RequestTiming]] = deque()
        self._deferred_byte_count, self._last_progress_time = 0, 0.0
        _archive_previous_run(layout, table_path)
        layout.directory.mkdir(parents=True, exist_ok=True)
        claim_file(layout.raw_results)
        layout.raw_results.touch()

    def reset_progress_timer(self) -> None:
        """Exclude the elapsed time, such as loading and warm-up, from the ETA."""
        self._start_time = time.monotonic()

    def defer_request(self, request: PlannedRequest, timing: RequestTiming) -> None:
        """Keep `request` for `record_deferred_requests`, or record it above MAX_DEFERRED_BYTES.

        Recording takes milliseconds of CPU time, which would delay other streams' timestamps.
        """
        with self._lock:
            self._deferred_byte_count += sum(chunk.samples.nbytes for chunk in timing.chunks)
            if self._deferred_byte_count <= MAX_DEFERRED_BYTES:
                self._deferred_requests.append((request, timing))
                if time.monotonic() - self._last_progress_time >= _PROGRESS_INTERVAL_SECONDS:
                    logger.info("timed %s", self._send_progress(), extra=PROGRESS_EXTRA)
                return
        self.record_request(request, timing)

    def record_deferred_requests(self) -> None:
        """Call this when no stream is running."""
        while self._deferred_requests:
            self.record_request(*self._deferred_requests.popleft())
        self._deferred_byte_count = 0

    def record_request(self, request: PlannedRequest, timing: RequestTiming) -> None:
        """Write the audio and the record of `request`, and log a progress line."""
        started_at = datetime.fromtimestamp(timing.started_at, UTC)
        request_info = RequestInfo(
            vendor=request.vendor,
            text_id=request.text.id,
            repeat=request.repeat,
            condition=request.condition,
            in_flight=timing.in_flight,
            language=request.text.language,
            kind=request.text.kind,
            text=request.text.text,
            started=started_at.isoformat(timespec="milliseconds"),
        )
        record: RequestRecord
        try:
            audio = _extract_mono_audio(timing)
        except Exception as error:
            record = FailedRequest(**vars(request_info), error=format_error_line(error))
            raise_if_disk_full(self._layout.directory)
            if not isinstance(error, ClipError | UserError):
                logger.debug("A request raised an unexpected exception.", exc_info=error)
        else:
            pcm = convert_to_pcm16(resample_audio(audio, ANALYSIS_RATE))
            metrics = compute_metrics(timing, audio, decode_pcm16(pcm))
            record = SuccessfulRequest(
                **vars(request_info), file=get_audio_file(request), metrics=metrics
            )
            _write_audio(self._layout.directory / record.file, pcm)
        self._append_record(record)

    def _append_record(self, record: RequestRecord) -> None:
        with self._lock:
            # A single write persists after SIGKILL. An fsync would block the other streams.
            with self._layout.raw_results.open("ab") as file:
                file.write(encode_record(record))
            self._recorded_count += 1
            progress_counts = self._recorded_count, self._request_count
            self._send_progress()
            time_remaining = format_time_remaining(self._start_time, *progress_counts)
            extra = None if isinstance(record, FailedRequest) else PROGRESS_EXTRA
            logger.info(
                "%d/%d %s (%s)",
                *progress_counts,
                _format_record(record),
                time_remaining,
                extra=extra,
            )

    def _send_progress(self) -> str:
        self._last_progress_time = time.monotonic()
        timed_count = self._recorded_count + len(self._deferred_requests)
        return send_progress(self._start_time, timed_count, self._request_count, "requests")


def _extract_mono_audio(timing: RequestTiming) -> Audio:
    """Join the chunks of `timing`. Raise its error, or ClipError if the samples are invalid."""
    if timing.error:
        raise timing.error
    audio = concatenate_chunks(timing.chunks)
    check_samples(audio.samples)
    return downmix_to_mono(audio)


def _write_audio(path: Path, pcm: NDArray[np.int16]) -> None:
    buffer = io.BytesIO()  # libsndfile does not report the cause of a failed file write.
    soundfile.write(buffer, pcm, ANALYSIS_RATE, format="WAV")
    write_atomically(path, buffer.getvalue(), sync=False)


def _format_record(record: RequestRecord) -> str:
    label = f"[{record.vendor}] {record.text_id} r{record.repeat}"
    if record.condition != BASELINE:
        label += f" {record.condition}"
    if isinstance(record, FailedRequest):
        return f"{label} FAILED: {record.error}"
    metrics = record.metrics
    rtf = "none" if metrics.rtf is None else f"{metrics.rtf:.3f}"
    return (
        f"{label} ok first={metrics.first_chunk_ms:.1f}ms total={metrics.total_ms:.1f}ms "
        f"audio={metrics.audio_s:.2f}s rtf={rtf} chunks={metrics.chunks}"
    )


def _archive_previous_run(layout: LatencyLayout, table_path: Path) -> None:
    """Archive the files of a complete or killed run, since its timings cannot be reproduced."""
    if not is_recorded(layout.raw_results):
        return
    modified_at = datetime.fromtimestamp(layout.raw_results.stat().st_mtime)
    destination = layout.archive_directory / modified_at.strftime("%Y%m%d-%H%M%S-%f")
    move_file(table_path, destination / table_path.name)
    paths = [
        layout.report,
        layout.summary,
        layout.transcripts,
        *list_recorded_files(layout.version1.directory),
        *list_recorded_files(layout.figure_directory),
        *list_recorded_files(layout.audio_directory),
        layout.raw_results,  # last, so that an interrupted move resumes with the same destination
    ]
    for path in paths:
        move_file(path, destination / os.path.relpath(path, layout.directory))
