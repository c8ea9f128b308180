"""The stereo recording of a case run: the user on the left, the agent's playback on the right."""

import io
import math
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from ttsgauge.core.audio import Audio, convert_to_pcm16, decode_pcm16, resample_audio
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.dialogue.client.player import TimedPcm

RECORDING_RATE = 48_000
USER_CHANNEL, AGENT_CHANNEL = 0, 1


def mix_recording(
    duration: float,
    user_audio: list[tuple[float, Audio]],
    agent_audio: list[TimedPcm],
    agent_rate: int,
) -> NDArray[np.int16]:
    """Return `duration` seconds of stereo samples, with each segment at its start time."""
    stereo_samples = np.zeros((max(1, math.ceil(duration * RECORDING_RATE)), 2), np.int16)
    for start_time, clip in user_audio:
        samples = convert_to_pcm16(resample_audio(clip, RECORDING_RATE))
        _copy_samples(stereo_samples[:, USER_CHANNEL], round(start_time * RECORDING_RATE), samples)
    if agent_audio:
        # Resample the assembled channel: resampling each chunk would add clicks at the boundaries.
        channel = np.zeros(math.ceil(duration * agent_rate), np.int16)
        for start_time, pcm in agent_audio:
            _copy_samples(channel, round(start_time * agent_rate), np.frombuffer(pcm, "<i2"))
        if agent_rate != RECORDING_RATE:
            audio = Audio(decode_pcm16(channel), agent_rate)
            channel = convert_to_pcm16(resample_audio(audio, RECORDING_RATE))
        _copy_samples(stereo_samples[:, AGENT_CHANNEL], 0, channel)
    return stereo_samples


def _copy_samples(channel: np.ndarray, offset: int, samples: np.ndarray) -> None:
    """Copy `samples` into `channel` at `offset`, truncating at the channel's end."""
    destination = channel[offset : offset + len(samples)]
    destination[:] = samples[: len(destination)]


def write_recording(path: Path, stereo_samples: NDArray[np.int16]) -> None:
    _write_audio_file(path, stereo_samples, format="WAV")


def read_recording(path: Path) -> Audio:
    samples, sample_rate = soundfile.read(path, dtype="float32")
    return Audio(samples, sample_rate)


def write_mp3(path: Path, recording: Audio) -> None:
    """Write a mono downmix at the highest variable bit rate, as X-Talk does."""
    samples = recording.samples.mean(axis=1)
    _write_audio_file(path, samples, format="MP3", bitrate_mode="VARIABLE", compression_level=0)


def _write_audio_file(path: Path, samples: np.ndarray, **encoder_options: object) -> None:
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RECORDING_RATE, **encoder_options)
    write_atomically(path, buffer.getvalue())
