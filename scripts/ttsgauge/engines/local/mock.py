"""A tone with known chunk timing, against which the latency measurements can be checked."""

import random
import time
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import Audio
from ttsgauge.engines.base import Engine, Knob, Request, check_no_knob
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.io.config_types import Number

SAMPLE_RATE = 16_000
FREQUENCY_HZ = 440
AMPLITUDE = 0.3

_Delay = Annotated[Number, Field(ge=0, le=60_000)]
_Duration = Annotated[Number, Field(ge=1, le=60_000)]


class MockSettings(EngineSettings):
    connect_ms: _Delay = 30
    first_chunk_ms: _Delay = 100
    per_character_ms: _Delay = 0
    interval_ms: _Delay = 10
    jitter_ms: _Delay = 0
    chunk_ms: _Duration = 200
    audio_per_character_ms: _Duration = 100
    leading_silence_ms: _Delay = 0


class MockEngine(Engine[MockSettings]):
    settings_model = MockSettings
    summary = "a tone with a rhythm set by the config, to check the measures"
    output_version = 1
    uses_network = True
    produces_speech = False

    def __init__(self, settings: MockSettings, weights: Weights | None) -> None:
        self._settings = settings
        self._connected = False

    def ensure_connection(self) -> bool:
        if self._connected:
            return False
        time.sleep(self._settings.connect_ms / 1000)
        self._connected = True
        return True

    def close_connection(self) -> None:
        self._connected = False

    def close(self) -> None:
        self.close_connection()

    def stream_audio(self, request: Request) -> Iterator[Audio]:
        self.ensure_connection()
        start_time = time.perf_counter()
        settings = self._settings
        first_chunk_ms = settings.first_chunk_ms + settings.per_character_ms * len(request.text)
        rng = random.Random(f"{request.seed} {request.text}")
        silence_frames = _count_frames(settings.leading_silence_ms)
        chunk_frames = _count_frames(settings.chunk_ms)
        tone_frames = _count_frames(settings.audio_per_character_ms * len(request.text))
        total_frames = silence_frames + tone_frames
        for chunk_index, offset in enumerate(range(0, total_frames, chunk_frames)):
            frame_indices = (
                np.arange(offset, min(offset + chunk_frames, total_frames)) - silence_frames
            )
            tone = AMPLITUDE * np.sin(
                2 * np.pi * FREQUENCY_HZ / SAMPLE_RATE * frame_indices.clip(0)
            )
            chunk = Audio(tone.astype(np.float32), SAMPLE_RATE)
            # Each time is relative to the start, so that sleep overshoot does not accumulate.
            jitter_ms = rng.uniform(0, settings.jitter_ms)
            scheduled_ms = first_chunk_ms + chunk_index * settings.interval_ms + jitter_ms
            time.sleep(max(0, start_time + scheduled_ms / 1000 - time.perf_counter()))
            yield chunk

    @classmethod
    def check_settings(
        cls, settings: MockSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_no_knob(knobs)

    @classmethod
    def get_caveat(cls, settings: MockSettings) -> str:
        return "It plays a tone, and its timing is whatever the config sets."


def _count_frames(milliseconds: float) -> int:
    return round(milliseconds * SAMPLE_RATE / 1000)
