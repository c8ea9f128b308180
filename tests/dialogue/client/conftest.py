import pytest

from tests.support.helpers import synthesize_audio
from ttsgauge.core.audio import Audio, resample_audio
from ttsgauge.engines.base import Request


@pytest.fixture(scope="package")
def speech(piper):
    """One synthesized sentence at 16 kHz."""
    audio = Audio(*synthesize_audio(piper(), Request("Is the shop open today?")))
    return Audio(resample_audio(audio, 16000), 16000)
