"""Silero's voice activity detection (VAD) model, and its speech probabilities for a whole clip."""

import threading
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttsgauge.core.audio import ANALYSIS_RATE, Samples

LIBRARIES = ("silero-vad", "onnxruntime")
FRAME_SAMPLES = 512
FRAME_SECONDS = FRAME_SAMPLES / ANALYSIS_RATE
CONTEXT_SAMPLES = 64  # of the previous frame, which precede each frame in the model's input
STATE_SIZE = 128
SPEECH_THRESHOLD = 0.5
_LOAD_LOCK = threading.Lock()  # `cache` alone lets each waiting thread load the model.


@cache
def load_silero_session(file_name: str) -> Any:
    """Return a single-threaded ONNX session of the model `file_name` in the silero-vad package."""
    import onnxruntime

    # Locate the file through the metadata, because importing silero_vad would import torch.
    model_path = metadata.distribution("silero-vad").locate_file(f"silero_vad/data/{file_name}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(
        str(model_path), options, providers=["CPUExecutionProvider"]
    )


def compute_speech_probabilities(clip: Samples) -> NDArray[np.float32]:
    """Return the speech probability of each frame of a 16 kHz `clip`. The last is zero-padded."""
    padded_clip = np.pad(clip, (CONTEXT_SAMPLES, -len(clip) % FRAME_SAMPLES))
    windows = np.lib.stride_tricks.sliding_window_view(padded_clip, CONTEXT_SAMPLES + FRAME_SAMPLES)
    state = np.zeros((1, 1, STATE_SIZE), np.float32)
    inputs = {"input": windows[::FRAME_SAMPLES].astype(np.float32), "h": state, "c": state}
    with _LOAD_LOCK:
        session = load_silero_session("silero_vad_16k_sequence.onnx")
    probabilities: NDArray[np.float32] = session.run(["speech_probs"], inputs)[0].reshape(-1)
    return probabilities
