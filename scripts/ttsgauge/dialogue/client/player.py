"""The simulated loudspeaker: it plays replies on an exact clock, and keeps the played audio."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ttsgauge.core.audio import Samples, decode_pcm16
from ttsgauge.dialogue.client.case_run import Reply
from ttsgauge.dialogue.client.events import ClientEvent, ClientEventType

_BYTES_PER_SAMPLE = 2

TimedPcm = tuple[float, bytes]  # start time, and 16-bit mono samples


@dataclass
class _Chunk:
    reply: Reply
    pcm: bytes
    arrival_time: float
    bytes_played: int = 0


class Player:
    """A playback queue. Call `advance_clock(now)` before any other method with the same `now`."""

    def __init__(self, sample_rate: int, outbox: list[ClientEvent]) -> None:
        self._sample_rate, self._outbox = sample_rate, outbox
        self._queue: deque[_Chunk] = deque()
        # When the unplayed part of the first chunk started to play; None while nothing plays.
        self._segment_start: float | None = None
        self._partial_sample = b""
        self.is_paused = False
        self.played_audio: list[TimedPcm] = []
        self._arrival_times: list[float] = []  # of each segment of `played_audio`
        self.last_played_time = 0.0  # the end of the last segment

    @property
    def chunk_end_time(self) -> float | None:
        if self._segment_start is None:
            return None
        return self._segment_start + self._get_remaining_seconds(self._queue[0])

    @property
    def is_playing(self) -> bool:
        return self._segment_start is not None

    def get_queued_seconds(self, now: float) -> float:
        """Return the duration of the audio that has not been played at `now`."""
        elapsed_seconds = 0 if self._segment_start is None else now - self._segment_start
        return sum(map(self._get_remaining_seconds, self._queue)) - elapsed_seconds

    def iter_queued_audio(self, now: float) -> Iterator[Samples]:
        """Yield the samples of each chunk that have not been played at `now`."""
        elapsed_seconds = 0 if self._segment_start is None else now - self._segment_start
        offset = max(round(elapsed_seconds * self._sample_rate), 0) * _BYTES_PER_SAMPLE
        for chunk in self._queue:
            yield decode_pcm16(chunk.pcm[chunk.bytes_played + offset :])
            offset = 0

    def read_played_audio(self, start_time: float, end_time: float) -> Samples:
        """Return the output in an interval that has passed, with zeros where nothing played."""
        start_index = round(start_time * self._sample_rate)
        pcm = np.zeros(round(end_time * self._sample_rate) - start_index, np.int16)
        first_segment = max(self._count_segments_until(start_time) - 1, 0)
        segments = [
            (time, np.frombuffer(segment_pcm, "<i2"))
            for time, segment_pcm in self.played_audio[
                first_segment : self._count_segments_until(end_time)
            ]
        ]
        if self._segment_start is not None:
            chunk = self._queue[0]
            samples = np.frombuffer(chunk.pcm, "<i2", offset=chunk.bytes_played)
            segments.append((self._segment_start, samples))
        for time, samples in segments:
            offset = round(time * self._sample_rate) - start_index
            part = samples[max(-offset, 0) : max(len(pcm) - offset, 0)]
            pcm[max(offset, 0) :][: len(part)] = part
        return decode_pcm16(pcm)

    def get_arrival_time(self, playback_time: float) -> float:
        """Return when the last chunk that started to play by `playback_time` was received."""
        if self._segment_start is not None and self._segment_start <= playback_time:
            return self._queue[0].arrival_time
        segment_count = self._count_segments_until(playback_time)
        return self._arrival_times[segment_count - 1] if segment_count else math.inf

    def get_last_played_time(self, time: float) -> float:
        """Return `time`, which has passed, if audio played then, or else when audio last played."""
        if self._segment_start is not None and self._segment_start <= time:
            return time
        if not (segment_count := self._count_segments_until(time)):
            return -math.inf
        start_time, pcm = self.played_audio[segment_count - 1]
        return min(start_time + len(pcm) / _BYTES_PER_SAMPLE / self._sample_rate, time)

    def has_queued_audio(self, reply: Reply) -> bool:
        return any(chunk.reply is reply for chunk in self._queue)

    def predict_end_time(self, reply: Reply) -> float | None:
        """Return when the last queued chunk of `reply` will end, or None if it is not playing."""
        if self._segment_start is None:
            return None
        chunk_end_time, reply_end_time = self._segment_start, None
        for chunk in self._queue:
            chunk_end_time += self._get_remaining_seconds(chunk)
            if chunk.reply is reply:
                reply_end_time = chunk_end_time
        return reply_end_time

    def queue_audio(self, reply: Reply, pcm: bytes, now: float) -> None:
        pcm = self._partial_sample + pcm
        aligned_size = len(pcm) - len(pcm) % _BYTES_PER_SAMPLE
        self._partial_sample = pcm[aligned_size:]
        self._queue.append(_Chunk(reply, pcm[:aligned_size], now))
        self._start_segment(now)

    def advance_clock(self, now: float) -> None:
        """Play and acknowledge every chunk that ends at or before `now`."""
        # Each chunk starts at the previous chunk's end, even if this method is called late.
        while (end_time := self.chunk_end_time) is not None and end_time <= now:
            self._end_segment(end_time)
            chunk = self._queue.popleft()
            self._outbox.append(ClientEvent(ClientEventType.CHUNK_PLAYED, chunk.reply.id))
            self._start_segment(end_time)
        if self.is_playing:
            self._queue[0].reply.played_spans[-1][1] = now

    def pause_playback(self, now: float) -> None:
        self._end_segment(now)
        self.is_paused = True

    def resume_playback(self, now: float) -> None:
        self.is_paused = False
        self._start_segment(now)

    def discard_reply(self, reply: Reply, now: float) -> float:
        """Remove `reply` from the queue, and return its played but unacknowledged seconds."""
        bytes_played = 0
        if self._queue and self._queue[0].reply is reply:
            self._end_segment(now)
            bytes_played = self._queue[0].bytes_played
        self._queue = deque(chunk for chunk in self._queue if chunk.reply is not reply)
        self._partial_sample = b""
        return bytes_played / _BYTES_PER_SAMPLE / self._sample_rate

    def _count_segments_until(self, time: float) -> int:
        return bisect_right(self.played_audio, time, key=lambda segment: segment[0])

    def _start_segment(self, now: float) -> None:
        if self.is_playing or self.is_paused or not self._queue:
            return
        self._segment_start = now
        reply = self._queue[0].reply
        if not reply.played_spans or reply.playback_end != now:
            reply.played_spans.append([now, now])

    def _end_segment(self, now: float) -> None:
        if self._segment_start is None:
            return
        chunk = self._queue[0]
        byte_count = round((now - self._segment_start) * self._sample_rate) * _BYTES_PER_SAMPLE
        pcm = chunk.pcm[chunk.bytes_played : chunk.bytes_played + byte_count]
        self.played_audio.append((self._segment_start, pcm))
        self._arrival_times.append(chunk.arrival_time)
        self.last_played_time = now
        chunk.bytes_played += len(pcm)
        chunk.reply.played_spans[-1][1] = now
        self._segment_start = None

    def _get_remaining_seconds(self, chunk: _Chunk) -> float:
        return (len(chunk.pcm) - chunk.bytes_played) / _BYTES_PER_SAMPLE / self._sample_rate
