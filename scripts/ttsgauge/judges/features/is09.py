"""openSMILE's 384 features of the Interspeech 2009 Emotion Challenge (IS09).

This calls the opensmile package's binding of the C API, since importing and creating its `Smile`
class takes as long as extracting a hundred clips. A test compares the two.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

import numpy as np

from ttsgauge.core.audio import ANALYSIS_RATE, PCM16_FULL_SCALE, Samples
from ttsgauge.judges.base import Features

# These are zero, up to rounding, unless a clip starts or ends on a voiced frame. After
# standardization, they would outweigh all other features together in the rare clip that does.
DEGENERATE_FEATURES = {"F0_sma_min", "F0_sma_minPos", "F0_sma_de_amean"}
_SOURCE_COMPONENT, _SINK_COMPONENT = "extsource", "extsink"
# The files in the package's config/shared that the IS09 config includes, by option.
_INCLUDED_FILES = {
    "source": "standard_external_wave_input.conf.inc",
    "sink": "standard_external_data_output_single.conf.inc",
    "bufferModeRbConf": "BufferModeRb.conf.inc",
    "frameModeFunctionalsConf": "FrameModeFunctionals.conf.inc",
}
# Instances run independently, but initializing one writes the component classes' static members.
_INITIALIZATION_LOCK = threading.Lock()


def extract_is09_features(clip: Samples) -> Features:
    """Return the features with DEGENERATE_FEATURES set to 0. `clip` must pass `check_duration`."""
    # The cast truncates, as in `Smile`. Without clipping, a full-scale sample would wrap around.
    pcm = (clip * PCM16_FULL_SCALE).clip(-PCM16_FULL_SCALE, PCM16_FULL_SCALE - 1).astype(np.int16)
    rows: list[Features] = []
    with _open_instance() as instance:
        instance.external_sink_set_callback_ex(
            _SINK_COMPONENT, lambda values, _metadata: rows.extend(values.astype(np.float64))
        )
        instance.external_audio_source_write_data(_SOURCE_COMPONENT, pcm.tobytes())
        instance.external_audio_source_set_eoi(_SOURCE_COMPONENT)
        instance.run()
    [features] = rows
    features[[name in DEGENERATE_FEATURES for name in get_is09_feature_names()]] = 0
    return features


@cache
def get_is09_feature_names() -> tuple[str, ...]:
    with _open_instance() as instance:
        indices = range(instance.external_sink_get_num_elements(_SINK_COMPONENT))
        return tuple(
            instance.external_sink_get_element_name(_SINK_COMPONENT, index) for index in indices
        )


@contextmanager
def _open_instance() -> Iterator[Any]:
    with _INITIALIZATION_LOCK:
        binding = _load_binding()
        config_directory = Path(binding.__file__).with_name("config")
        options = {key: config_directory / "shared" / name for key, name in _INCLUDED_FILES.items()}
        instance = binding.OpenSMILE()
        instance.initialize(
            str(config_directory / "is09-13" / "IS09_emotion.conf"),
            options | {"sinkLevel": "func", "sampleRate": ANALYSIS_RATE, "nBits": 16},
        )
    try:
        yield instance
    finally:
        instance.free()


@cache
def _load_binding() -> Any:
    """Load `opensmile.core.lib` without its parent packages. It needs only ctypes and NumPy."""
    path = metadata.distribution("opensmile").locate_file("opensmile/core/lib.py")
    spec = util.spec_from_file_location("opensmile.core.lib", str(path))
    assert spec
    assert spec.loader
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
