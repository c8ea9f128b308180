"""The real-time factor, which leaves out a clip's trailing silence and the time spent on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from ttsgauge.core.audio import ANALYSIS_RATE, MAX_SECONDS, Samples, read_audio
from ttsgauge.core.errors import ClipError
from ttsgauge.latency.speech_end import find_speech_end

# Resampling spreads an abrupt end of speech by less than this, possibly into the next chunk.
_RINGING_MS = 5
# Up to this much silence after a clause is a pause, as the whole text has. More is padding.
_MAX_CLAUSE_PAUSE_SECONDS = 1
_DURATION_TOLERANCE_SECONDS = 0.002


@dataclass(frozen=True, kw_only=True)
class RealTimeFactor:
    """The field names are those of RequestMetrics. Either `rtf_problem` or the rest are None."""

    rtf: float | None = None
    speech_s: float | None = None
    last_speech_ms: float | None = None
    rtf_problem: str | None = None


def compute_rtf(
    samples: Samples,
    arrivals_ms: Sequence[float],
    durations_ms: Sequence[float],
    clause_indices: Sequence[int] = (),
) -> RealTimeFactor:
    """Divide the arrival time of the last chunk with speech by the offset of the end of speech.

    `samples` is the clip as it is stored, so that `recompute_rtf` returns the same result.
    `clause_indices` has the first chunk of each clause that was requested separately. The padding
    of those clauses, and the time spent on it, are left out too.
    """
    speech_seconds = find_speech_end(samples, ANALYSIS_RATE)
    if speech_seconds is None:
        return RealTimeFactor(rtf_problem="the clip is silent")
    chunk_index = len(arrivals_ms) - 1
    if speech_seconds < len(samples) / ANALYSIS_RATE:
        chunk_index = _find_chunk_index(durations_ms, speech_seconds)
    last_speech_ms = arrivals_ms[chunk_index]
    offsets = np.rint(np.cumsum([0, *durations_ms]) * ANALYSIS_RATE / 1000).astype(int)
    for start, end in pairwise(index for index in clause_indices if index <= chunk_index):
        clause = samples[offsets[start] : offsets[end]]
        clause_speech_seconds = find_speech_end(clause, ANALYSIS_RATE) or 0
        silence_seconds = len(clause) / ANALYSIS_RATE - clause_speech_seconds
        if silence_seconds > _MAX_CLAUSE_PAUSE_SECONDS:
            speech_index = start + _find_chunk_index(durations_ms[start:end], clause_speech_seconds)
            speech_seconds -= silence_seconds
            last_speech_ms -= arrivals_ms[end - 1] - arrivals_ms[speech_index]
    return RealTimeFactor(
        rtf=round(last_speech_ms / 1000 / speech_seconds, 6),
        speech_s=round(speech_seconds, 6),
        last_speech_ms=round(last_speech_ms, 3),
    )


def _find_chunk_index(durations_ms: Sequence[float], speech_seconds: float) -> int:
    """Return the index of the chunk in which the speech ends."""
    chunk_ends_ms = np.cumsum(durations_ms[:-1])
    return int(np.searchsorted(chunk_ends_ms, 1000 * speech_seconds - _RINGING_MS))


def recompute_rtf(
    audio_path: Path, arrivals_ms: Sequence[float], durations_ms: Sequence[float]
) -> RealTimeFactor:
    """Compute the RTF of a request from its stored clip, or return why that is impossible."""
    try:
        samples = read_stored_clip(audio_path, sum(durations_ms) / 1000)
    except ClipError as error:
        return RealTimeFactor(rtf_problem=f"it must be recomputed from the audio, but {error}")
    return compute_rtf(samples, arrivals_ms, durations_ms)


def read_stored_clip(path: Path, expected_seconds: float) -> Samples:
    """Read a timed clip. Raise ClipError if it is unreadable, or not in the recorded format."""
    audio = read_audio(path, (0, MAX_SECONDS + _DURATION_TOLERANCE_SECONDS))
    duration_error = abs(len(audio.samples) / audio.rate - expected_seconds)
    is_original_format = audio.rate == ANALYSIS_RATE and audio.samples.ndim == 1
    if not is_original_format or duration_error > _DURATION_TOLERANCE_SECONDS:
        raise ClipError("the file differs from the timed clip in its duration or format")
    return audio.samples
