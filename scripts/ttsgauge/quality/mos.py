"""Predict a clip's mean opinion score (MOS) with Distill-MOS.

The values equal those of the package's documented usage. That pads a short clip with zeros to
one window, and runs all windows of a long clip as one batch. Here the padding is mostly skipped,
and memory does not grow with the duration.
"""

import math

import numpy as np
import torch
from distillmos.sqa import MAX_HOP_LEN, SEQ_LEN, ConvTransformerSQAModel
from torch import Tensor

from ttsgauge.core.audio import Samples
from ttsgauge.quality.config import DISTILL_MOS
from ttsgauge.workers.torch_device import prepare_for_inference

_FRAME_SAMPLES = 320  # the stride of the CNN's output
# An output frame of the CNN depends on under 4 frames of input on each side.
_CONTEXT_FRAMES = 5


class MosPredictor:
    def __init__(self, device: str) -> None:
        # With load_weights=True, the package prints to stdout.
        self._model = ConvTransformerSQAModel(load_weights=False, segmenting_in_forward=False)
        checkpoint = torch.load(DISTILL_MOS.get_path(), map_location="cpu", weights_only=True)
        self._model.load_state_dict(checkpoint["model"])
        self._model.cnn = _PaddingAwareCnn(self._model.cnn)
        self._device = device
        prepare_for_inference(self._model, device)

    @torch.inference_mode()
    def predict_mos(self, clip: Samples) -> float:
        """Return the mean score, from 1 to 5, of the 7.68 s windows of a 16 kHz `clip`."""
        excess_length = max(len(clip) - SEQ_LEN, 0)
        window_count = math.ceil(excess_length / MAX_HOP_LEN) + 1
        starts = (np.linspace(0, 1, window_count) * excess_length).astype(int)
        samples = torch.from_numpy(np.pad(clip, (0, max(SEQ_LEN - len(clip), 0)))).to(self._device)
        scores = [self._model(samples[None, start : start + SEQ_LEN]).item() for start in starts]
        return float(np.mean(scores))


class _PaddingAwareCnn(torch.nn.Module):
    """Computes the constant output of `cnn` for a window's trailing zeros once, and repeats it."""

    def __init__(self, cnn: torch.nn.Module) -> None:
        super().__init__()
        self.cnn = cnn

    def forward(self, window: Tensor) -> Tensor:
        signal_length = len(np.trim_zeros(window[0].cpu().numpy(), "b"))
        constant_index = math.ceil(signal_length / _FRAME_SAMPLES) + _CONTEXT_FRAMES
        frame_count = constant_index + 1 + _CONTEXT_FRAMES
        features: Tensor = self.cnn(window[:, : frame_count * _FRAME_SAMPLES])
        skipped_count = SEQ_LEN // _FRAME_SAMPLES - frame_count
        if skipped_count <= 0:
            return features
        head, tail = features[..., :constant_index], features[..., constant_index:]
        return torch.cat([head, tail[..., :1].expand(-1, -1, skipped_count), tail], dim=-1)
