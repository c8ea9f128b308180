"""Resemblyzer's speaker encoder: an LSTM that was trained with the GE2E loss.

Only the package's weights are used. It cannot be imported, since its dependency webrtcvad imports
pkg_resources, which setuptools has removed. A test compares this with its `embed_utterance`.
"""

import math

import numpy as np
import torch
from torch.nn import functional
from torchaudio.transforms import MelSpectrogram

from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_file_digest
from ttsgauge.quality.config import RESEMBLYZER
from ttsgauge.workers.torch_device import prepare_for_inference

_WEIGHTS_SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
_FFT_SAMPLES, _HOP_SAMPLES, _MEL_COUNT = 400, 160, 40
_HIDDEN_SIZE, _LAYER_COUNT = 256, 3
_WINDOW_FRAMES, _MAX_STRIDE_FRAMES = 160, 77


class ResemblyzerEncoder(torch.nn.Module):
    def __init__(self, device: str) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(_MEL_COUNT, _HIDDEN_SIZE, _LAYER_COUNT, batch_first=True)
        self.linear = torch.nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE)
        tensors = _read_tensors()
        self.load_state_dict({name: tensors[name] for name in self.state_dict()})
        # These are librosa's defaults. The encoder takes powers, not their logarithms.
        self.spectrogram = MelSpectrogram(
            ANALYSIS_RATE,
            n_fft=_FFT_SAMPLES,
            hop_length=_HOP_SAMPLES,
            n_mels=_MEL_COUNT,
            pad_mode="constant",
            norm="slaney",
            mel_scale="slaney",
        )
        self._device = device
        prepare_for_inference(self, device)

    @torch.inference_mode()
    def embed_speech(self, speech: Samples) -> Samples:
        """Return the mean of the unit-length embeddings of the 1.6 s windows of `speech`.

        Every window is full, and shorter speech is repeated. The package pads with zeros instead,
        after which the LSTM's last state depends on the duration as well as on the voice.
        """
        speech = np.resize(speech, max(len(speech), _WINDOW_FRAMES * _HOP_SAMPLES))
        frames = self.spectrogram(torch.from_numpy(speech).to(self._device)).T[:-1]
        excess_frames = len(frames) - _WINDOW_FRAMES
        window_count = math.ceil(excess_frames / _MAX_STRIDE_FRAMES) + 1
        starts = np.linspace(0, excess_frames, window_count).astype(int)
        windows = torch.stack([frames[start : start + _WINDOW_FRAMES] for start in starts])
        _, (hidden_states, _) = self.lstm(windows)
        embeddings = functional.normalize(self.linear(hidden_states[-1]).relu(), dim=1)
        return embeddings.mean(dim=0).cpu().numpy()


def _read_tensors() -> dict[str, torch.Tensor]:
    # `weights_only` rejects this file's legacy format, so only the published file is unpickled.
    path = RESEMBLYZER.get_path()
    if compute_file_digest(path) != _WEIGHTS_SHA256:
        raise UserError(
            f"{path} does not have the published checksum. "
            "Run `pip install --force-reinstall --no-deps resemblyzer==0.1.4`."
        )
    return dict(torch.load(path, map_location="cpu", weights_only=False)["model_state"])
