"""Shared fixtures. A test that uses one which downloads a model is marked `slow`."""

import gc
import os

import pytest
from hypothesis import settings

from tests.support.paths import SHARED_DIRECTORY
from ttsgauge.asr.whisper.models import get_whisper_weight_source
from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.engines.local.piper import PiperEngine, PiperSettings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Tests run in parallel, and idle OpenMP threads would busy-wait. Torch reads this on import.
os.environ["OMP_WAIT_POLICY"] = "passive"

_DOWNLOADING_FIXTURES = {"fetch", "piper", "whisper_tiny"}


@pytest.hookimpl(tryfirst=True)  # before `-m` deselects
def pytest_collection_modifyitems(items):
    for item in items:
        if _DOWNLOADING_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()  # Each full collection would traverse the libraries that the tests have imported.


@pytest.fixture(scope="session")
def crema_d():
    directory = SHARED_DIRECTORY / "crema-d"
    if not directory.is_dir():
        pytest.skip("needs CREMA-D clips in ../shared/crema-d")
    return directory


@pytest.fixture(scope="session")
def fetch():
    """The function that downloads a `WeightSource`, and returns its `Weights`."""
    return resolve_weights


@pytest.fixture(scope="session")
def piper():
    """A factory of Piper engines, which takes the name of the knob."""
    piper_settings = PiperSettings(engine="piper", voice="en_US-ljspeech-medium")
    weights = resolve_weights(PiperEngine.get_weight_source(piper_settings))
    return lambda knob="none": PiperEngine(piper_settings.replace_fields(knob=knob), weights)


@pytest.fixture(scope="session")
def whisper_tiny():
    from ttsgauge.asr.whisper.recognizer import WhisperRecognizer

    return WhisperRecognizer(resolve_weights(get_whisper_weight_source("tiny")), "en")
