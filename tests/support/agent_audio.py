"""Script an agent that sends only audio, from speech whose boundaries are known."""

from functools import cache

import numpy as np

from ttsgauge.bundled import PROBE_SPEECH
from ttsgauge.core.audio import Audio, convert_to_pcm16, read_mono_audio, resample_audio
from ttsgauge.dialogue.client.events import ServerEvent, ServerEventType

SPEECH_NAMES = [f"{voice}_{index:02}" for voice in ("cori", "john") for index in range(16)]
CHUNK_SECONDS = 0.02


@cache
def load_speech(name, rate, peak=0.5):
    """Return a sentence that starts and ends at 2% of its peak, the threshold of audibility."""
    samples = resample_audio(read_mono_audio(PROBE_SPEECH / f"{name}.flac"), rate)
    samples = samples / np.abs(samples).max()
    indices = np.flatnonzero(np.abs(samples) >= 0.02)
    return peak * samples[indices[0] : indices[-1] + 1]


def load_user_audio(name):
    return Audio(load_speech(name, 16000), 16000)


def make_background(kind, seconds, rate):
    """Return what a continuous stream carries besides speech."""
    times = np.arange(round(seconds * rate)) / rate
    match kind:
        case "silence":
            return np.zeros(len(times))
        case "dc":
            return np.full(len(times), 0.05)
        case "noise":
            return np.random.default_rng(0).normal(0, 0.002, len(times))
        case "music":  # two decaying notes a second
            frequencies = np.array([262, 330, 392, 523])[(2 * times).astype(int) % 4]
            notes = sum(np.sin(2 * np.pi * n * frequencies * times) / n for n in (1, 2, 3))
            return 0.012 * notes * np.exp(-2 * (times % 0.5))
    raise ValueError(kind)


def make_chunk_events(start_time, samples, rate, is_paced=True):
    """Return `samples` in 20 ms chunks, which arrive in real time or else all at `start_time`."""
    pcm, chunk_size = convert_to_pcm16(samples), round(CHUNK_SECONDS * rate)
    return [
        (
            start_time + is_paced * offset / rate,
            ServerEvent(ServerEventType.AUDIO, audio=pcm[offset : offset + chunk_size].tobytes()),
        )
        for offset in range(0, len(pcm), chunk_size)
    ]


def make_stream_events(sounds, rate, delivery, seconds=25):
    """Return the events of `sounds`, each a start time and samples.

    `delivery` is "burst", "paced", or the background of a continuous stream of `seconds`.
    """
    if delivery in ("burst", "paced"):
        return [
            event
            for start_time, samples in sounds
            for event in make_chunk_events(start_time, samples, rate, delivery == "paced")
        ]
    stream = make_background(delivery, seconds, rate)
    for start_time, samples in sounds:
        stream[round(start_time * rate) :][: len(samples)] += samples
    return make_chunk_events(0, stream, rate)
