"""Time one request. No other work is done between the first timestamp and the last."""

import time
from dataclasses import dataclass, field

from ttsgauge.core.audio import Audio, check_audio_limits
from ttsgauge.engines.base import Engine, Request
from ttsgauge.latency.texts import pace_tokens, split_tokens


@dataclass
class RequestTiming:
    """Times in seconds, counted from the submission of the text on an open connection."""

    started_at: float  # a Unix timestamp
    connect_seconds: float | None = None  # None if no connection had to be opened
    last_token_time: float = 0
    in_flight: int = 1  # the vendor's requests in progress at the start, including this one
    arrival_times: list[float] = field(default_factory=list)
    chunks: list[Audio] = field(default_factory=list)
    error: Exception | None = None


def time_request(
    engine: Engine, request: Request, tokens_per_second: float | None
) -> RequestTiming:
    """Connect, synthesize `request`, and timestamp each chunk. An exception is stored in `error`.

    The text is paced at `tokens_per_second`, or submitted at once if that is None.
    """
    timing, frame_count = RequestTiming(time.time()), 0
    tokens = split_tokens(request.text)
    if tokens_per_second:
        timing.last_token_time = (len(tokens) - 1) / tokens_per_second
    try:
        engine.prepare_connection(request)
        connect_start_time = time.perf_counter()
        is_new_connection = engine.ensure_connection()
        start_time = time.perf_counter()
        if is_new_connection:
            timing.connect_seconds = start_time - connect_start_time
        if tokens_per_second:
            paced_tokens = pace_tokens(tokens, start_time, tokens_per_second)
            stream = engine.stream_audio_incrementally(request, paced_tokens)
        else:
            stream = engine.stream_audio(request)
        for chunk in stream:
            arrival_time = time.perf_counter()
            if len(chunk.samples):
                timing.arrival_times.append(arrival_time - start_time)
                timing.chunks.append(chunk)
                frame_count += len(chunk.samples)
                check_audio_limits(frame_count, chunk.rate)
    except Exception as error:
        timing.error = error
    return timing
