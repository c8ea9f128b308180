"""A script line's audio, analyzed before the case starts so that playback needs no computation."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ttsgauge.asr.voice_activity import FRAME_SECONDS
from ttsgauge.core.audio import (
    ANALYSIS_RATE,
    Audio,
    convert_to_pcm16,
    downmix_to_mono,
    read_audio,
    resample_audio,
)
from ttsgauge.dialogue.client.audibility import find_audible_span
from ttsgauge.dialogue.client.vad import detect_speech_frames, split_frames

MAX_CLIP_SECONDS = 600
_VAD_TAIL_SECONDS = 0.5  # Silero's speech probability takes a few frames to decay.


@dataclass(frozen=True)
class UserClip:
    audio: Audio
    audible_span: tuple[float, float] | None  # seconds from the clip's start; None if silent
    speech_flags: list[bool]  # per frame, including the VAD tail; empty without client VAD

    @classmethod
    def from_audio(cls, audio: Audio, with_vad: bool) -> UserClip:
        speech_flags = []
        if with_vad:
            padding = (0, round(_VAD_TAIL_SECONDS * ANALYSIS_RATE))
            samples = np.pad(resample_audio(audio, ANALYSIS_RATE), padding)
            speech_flags = detect_speech_frames(samples)
        audible_span = find_audible_span(audio, exclude_breaths=True, speech_flags=speech_flags)
        return cls(audio, audible_span, speech_flags)

    @property
    def duration(self) -> float:
        return len(self.audio.samples) / self.audio.rate

    def replace_audio(self, audio: Audio) -> UserClip:
        """Return the clip with a filtered copy of its audio, and the audible span of that copy."""
        span = find_audible_span(audio, exclude_breaths=True, speech_flags=self.speech_flags)
        return replace(self, audio=audio, audible_span=span)

    def encode_frames(self, sample_rate: int, frame_seconds: float = FRAME_SECONDS) -> list[bytes]:
        """Return the clip as frames of 16-bit PCM at `sample_rate`."""
        frame_size = round(sample_rate * frame_seconds)
        frames = split_frames(resample_audio(self.audio, sample_rate), frame_size)
        return [frame.tobytes() for frame in convert_to_pcm16(frames)]


def read_line_audio(path: Path) -> Audio:
    """Read a line's audio as mono. Raise ClipError if it is undecodable or too long."""
    return downmix_to_mono(read_audio(path, duration_range=(0, MAX_CLIP_SECONDS)))
