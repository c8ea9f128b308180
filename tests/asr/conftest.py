import numpy as np
import pytest
import soxr

from tests.support.asr import TEXTS
from tests.support.helpers import synthesize_audio
from ttsgauge.asr.whisper.models import get_whisper_weight_source
from ttsgauge.engines.base import Request


@pytest.fixture(scope="session")
def speech_clips(piper):
    """Piper's speech for each of TEXTS, at 16 kHz."""
    engine = piper()
    return [soxr.resample(*synthesize_audio(engine, Request(text)), 16000) for text in TEXTS]


@pytest.fixture(scope="session")
def degraded_clips(speech_clips):
    """Each clip twice with noise, then speech with a long pause, noise, and reversed speech."""
    rng = np.random.default_rng(0)
    first_clip, second_clip = speech_clips
    noisy_clips = [clip + rng.normal(0, 0.12, len(clip)) for clip in speech_clips * 2]
    pause, noise = np.zeros(40000), rng.normal(0, 0.003, 20000)
    other_clips = [
        np.concatenate([first_clip, pause, second_clip[:20000]]),
        noise,
        second_clip[::-1],
    ]
    return [clip.astype(np.float32) for clip in (*noisy_clips, *other_clips)]


@pytest.fixture(scope="session")
def whisper_base(fetch):
    """The smallest model whose padding is clustered."""
    from ttsgauge.asr.whisper.recognizer import WhisperRecognizer

    return WhisperRecognizer(fetch(get_whisper_weight_source("base")), "en")
