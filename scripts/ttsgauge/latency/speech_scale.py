"""Score how much audio resembles speech whose frequencies were multiplied by a given scale.

Reading PCM at a wrong sample rate multiplies every frequency by the ratio of the rates. A filter
bank, scaled by the same ratio, undoes that. A small classifier then says of each frame whether its
formants and pitch harmonics are where speech has them. benchmarks/sample_rate_fit.py fits it.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ttsgauge import bundled
from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.core.filesystem import read_json

type Matrix = NDArray[np.float32]  # with a row for each frame
type Layers = Sequence[tuple[Matrix, Matrix]]  # the weights and biases of each layer

FRAME_SAMPLES, HOP_SAMPLES = 512, 320
MAX_SCALE = 3.1  # and its inverse. Beyond it, too little of the speech is under 8 kHz.
# 32 triangular filters, equally spaced on the mel scale from 100 to 4600 Hz.
BAND_EDGES_HZ = 700 * (np.geomspace(1 + 100 / 700, 1 + 4600 / 700, 34) - 1)
_FFT_SIZE = 1024
_MIN_BAND_PROPORTION = 1e-6
# A frame is loud if its RMS is this proportion of that percentile of the clip's frames.
_LOUD_RMS_RATIO, _PEAK_PERCENTILE = 0.15, 98
_MAX_LOGIT = 4  # so that a few frames cannot outweigh the rest


def split_frames(samples: Samples) -> Matrix:
    """Return a view of the frames of `samples`, which must have at least FRAME_SAMPLES."""
    return sliding_window_view(samples, FRAME_SAMPLES)[::HOP_SAMPLES]


def find_loud_frames(frames: Matrix) -> NDArray[np.intp]:
    levels = frames.std(axis=1)
    return np.flatnonzero(levels > _LOUD_RMS_RATIO * np.percentile(levels, _PEAK_PERCENTILE))


def compute_power_spectra(frames: Matrix) -> Matrix:
    window = np.hanning(FRAME_SAMPLES).astype(np.float32)
    spectra = np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window, _FFT_SIZE)
    return np.asarray(np.abs(spectra) ** 2, np.float32)


def compute_band_proportions(
    power_spectra: Matrix, scale: float, band_gains: Matrix | float = 1
) -> Matrix:
    """Return each band's proportion of the power, with the band edges multiplied by `scale`."""
    frequencies, edges = np.fft.rfftfreq(_FFT_SIZE, 1 / ANALYSIS_RATE), scale * BAND_EDGES_HZ
    filters = [np.interp(frequencies, band, [0, 1, 0]) for band in sliding_window_view(edges, 3)]
    band_powers = power_spectra @ np.array(filters, np.float32).T * band_gains
    return np.asarray(band_powers / band_powers.sum(axis=1, keepdims=True).clip(1e-20), np.float32)


def compute_features(band_proportions: Matrix) -> Matrix:
    """Return each frame's log spectrum, without its level."""
    log_spectra = np.log(band_proportions + _MIN_BAND_PROPORTION)
    return np.asarray((log_spectra - log_spectra.mean(axis=1, keepdims=True)) / 3, np.float32)


def score_scale(power_spectra: Matrix, scale: float) -> float:
    """Return the frames' mean log odds of being speech whose frequencies are scaled by `scale`."""
    activations = compute_features(compute_band_proportions(power_spectra, scale))
    *hidden_layers, (output_weights, output_bias) = _load_layers()
    for weights, biases in hidden_layers:
        activations = np.maximum(activations @ weights + biases, 0)
    return float((activations @ output_weights + output_bias).clip(-_MAX_LOGIT, _MAX_LOGIT).mean())


@cache
def _load_layers() -> Layers:
    return [
        (np.array(layer["weights"], np.float32), np.array(layer["biases"], np.float32))
        for layer in read_json(bundled.SPEECH_SCALE_CLASSIFIER)["layers"]
    ]
