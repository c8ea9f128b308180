import numpy as np
import pytest

from ttsgauge.quality.trimming import trim_background


@pytest.mark.parametrize("samples", [np.zeros(8000), np.ones(4000), np.arange(100) / 100])
def test_a_step_or_a_click_has_no_speech(samples):
    assert not len(trim_background(np.float32(np.pad(samples, 4000))))
