"""Whisper's encoder as a feature extractor: no decoder, and no padding to its 30 s window."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn.functional import gelu, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence
from whisper.audio import HOP_LENGTH, N_SAMPLES, N_SAMPLES_PER_TOKEN, log_mel_spectrogram
from whisper.model import AudioEncoder

from ttsgauge.asr.whisper.weights import SkipWeightInitialization, to_openai_key
from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.judges.base import Features
from ttsgauge.judges.features.batching import group_by_length
from ttsgauge.workers.torch_device import map_on_device, prepare_for_inference, select_device

# The dimensions of Whisper base.
MEL_COUNT, POSITION_COUNT, WIDTH, HEAD_COUNT = 80, 1500, 512, 8
# The audio in a batch, by device. A CPU's threads each take one window, which is about as fast.
MAX_PADDED_SECONDS = {"cuda": 240, "cpu": 0}


class _Window(NamedTuple):
    clip_index: int
    samples: Samples
    position_weights: Features  # They sum to 1 over the windows of a clip.


class SpeechEncoder:
    def __init__(self, weights: Weights, blocks: Sequence[int], gpu: bool) -> None:
        """Load the encoder up to the highest of `blocks`, which are numbered from 1."""
        self._device = select_device("The graded judge's encoder", gpu, "graded.gpu: false")
        self._blocks = blocks
        with SkipWeightInitialization():
            self._encoder = AudioEncoder(MEL_COUNT, POSITION_COUNT, WIDTH, HEAD_COUNT, max(blocks))
        try:
            with safe_open(weights.get_path("model"), "pt") as file:
                file_keys = {to_openai_key(key): key for key in file.keys()}  # noqa: SIM118 (no dict)
                names = self._encoder.state_dict()
                tensors = {name: file.get_tensor(file_keys[f"encoder.{name}"]) for name in names}
            self._encoder.load_state_dict(tensors, assign=True)
        except (KeyError, RuntimeError, SafetensorError) as error:
            raise UserError(
                f"{weights.location} is not Whisper base "
                f"({format_error_line(error)[:200]}). "
                "Set graded.model to a copy of openai/whisper-base."
            ) from None
        prepare_for_inference(self._encoder.float(), self._device)

    def compute_mean_states(
        self, clips: Sequence[Samples], sample_weights: Sequence[Features]
    ) -> Features:
        """Average each block's output over time, and return a row for each of `clips`.

        A position is weighted by the value of its clip's `sample_weights` at its center. A clip
        over 30 s is split into equal windows.
        """
        windows = [
            window
            for clip_index, (clip, weights) in enumerate(zip(clips, sample_weights, strict=True))
            for window in _split_clip(clip_index, clip, weights)
        ]
        lengths = [len(window.samples) for window in windows]
        batches = [
            [windows[index] for index in indices]
            for indices in group_by_length(
                lengths, MAX_PADDED_SECONDS[self._device] * ANALYSIS_RATE
            )
        ]
        mean_states = np.zeros((len(clips), len(self._blocks) * WIDTH))
        batch_sums = map_on_device(self._sum_states, batches, self._device)
        for batch, sums in zip(batches, batch_sums, strict=True):
            np.add.at(mean_states, [window.clip_index for window in batch], sums)
        return mean_states

    def _sum_states(self, batch: list[_Window]) -> Features:
        """Return each window's weighted sum of the blocks' outputs, in float64."""
        mels = [log_mel_spectrogram(window.samples, MEL_COUNT).T for window in batch]
        weights = [torch.from_numpy(window.position_weights) for window in batch]
        frame_mask = [torch.ones(len(mel), dtype=torch.bool) for mel in mels]
        padded_mels, padded_weights, padded_mask = (
            pad_sequence(tensors, batch_first=True).to(self._device)
            for tensors in (mels, weights, frame_mask)
        )
        sums = [
            (states * padded_weights[..., None]).sum(dim=1)
            for states in self._iter_block_states(padded_mels.mT, padded_mask)
        ]
        return torch.cat(sums, dim=1).cpu().numpy()

    def _iter_block_states(self, mels: Tensor, frame_mask: Tensor) -> Iterator[Tensor]:
        """Yield the selected blocks' outputs. `frame_mask` is False where `mels` is padding."""
        encoder = self._encoder
        # Past a window's end, the second convolution must get zeros, as from its own padding.
        frames = gelu(encoder.conv1(mels)) * frame_mask[:, None]
        states = gelu(encoder.conv2(frames)).mT
        states = (states + encoder.positional_embedding[: states.shape[1]]).contiguous()
        key_mask = frame_mask[:, None, None, :: N_SAMPLES_PER_TOKEN // HOP_LENGTH].contiguous()
        for block_number, block in enumerate(encoder.blocks, start=1):
            states = states + _apply_attention(block.attn, block.attn_ln(states), key_mask)
            states = states + block.mlp(block.mlp_ln(states))
            if block_number in self._blocks:
                yield states


def _apply_attention(attention: Any, inputs: Tensor, key_mask: Tensor) -> Tensor:
    """Apply openai-whisper's `attention` module, whose own mask can only be causal."""
    queries, keys, values = (
        layer(inputs).unflatten(-1, (HEAD_COUNT, -1)).transpose(1, 2)
        for layer in (attention.query, attention.key, attention.value)
    )
    context = scaled_dot_product_attention(queries, keys, values, attn_mask=key_mask)
    outputs: Tensor = attention.out(context.transpose(1, 2).flatten(2))
    return outputs


def _split_clip(clip_index: int, clip: Samples, sample_weights: Features) -> list[_Window]:
    window_count = math.ceil(len(clip) / N_SAMPLES)
    # The spectrogram has a frame for each whole hop, and the encoder a position for every other.
    position_weights = [
        weights[: len(weights) - len(weights) % HOP_LENGTH : N_SAMPLES_PER_TOKEN]
        for weights in np.array_split(sample_weights, window_count)
    ]
    total_weight = sum(weights.sum() for weights in position_weights)
    return [
        _Window(clip_index, samples, weights / total_weight)
        for samples, weights in zip(
            np.array_split(clip, window_count), position_weights, strict=True
        )
    ]
