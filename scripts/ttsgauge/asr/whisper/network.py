"""Whisper's forward pass, for a batch of clips that may each be at another token.

Cross-attention applies its key and value projections to each step's queries and contexts, and not
to the encoder's output. By associativity the result is the same, but all decoder blocks then share
one tensor. For large-v3 in float16, that is 4 MB a clip, where keys and values would be 246 MB.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, pad, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence
from whisper.audio import HOP_LENGTH, SAMPLE_RATE

from ttsgauge.asr.whisper.padding_clusters import PaddingClusters
from ttsgauge.asr.whisper.spectrogram import compute_spectrograms
from ttsgauge.core.audio import Samples
from ttsgauge.workers.int8_linear import Int8Linear
from ttsgauge.workers.torch_device import Linear, Precision, map_in_threads

FRAMES_PER_POSITION = 2
# The first 0.2 s of padding is always computed, because Whisper detects the clip's end from it.
MARGIN_POSITION_COUNT = 10
COMPARED_BLOCK_COUNT = 6
# A larger batch makes the encoder no faster on a GPU, and takes more memory.
MAX_GPU_ENCODER_POSITIONS = 24000
# A GPU's fastest matrix products need sizes that are multiples of this.
POSITION_ALIGNMENT = 8
# Rounding of the output projection is the largest error in a logit, so the highest are recomputed.
EXACT_LOGIT_COUNT = 16
# Selecting them takes longer than a GPU takes to encode the clip.
_select_cluster_positions = lru_cache(maxsize=2048)(PaddingClusters.select_positions)


@dataclass(frozen=True)
class EncoderOutput:
    """The encoder's output for a batch, padded to one length."""

    states: Tensor  # (batch, positions, width)
    # The attention bias, (batch, positions): the log of each cluster size, -inf past the end.
    log_counts: Tensor

    def select_rows(self, indices: Tensor) -> EncoderOutput:
        return EncoderOutput(self.states[indices], self.log_counts[indices])


class KeyValueCache:
    """The decoder's self-attention keys and values, with each token at the index of its position.

    Those of rejected tokens stay until they are overwritten, and the causal mask hides them.
    """

    def __init__(self) -> None:
        # For each block, (batch, positions, 2, heads, head width).
        self._tensors: dict[int, Tensor] = {}

    def select_rows(self, indices: Tensor) -> None:
        self._tensors = {key: tensor[indices] for key, tensor in self._tensors.items()}

    def add_tokens(
        self, block_index: int, keys: Tensor, values: Tensor, positions: Tensor, length: int
    ) -> tuple[Tensor, ...]:
        """Store `keys` and `values` at `positions`. Return those of the first `length` positions.

        All have the shape (batch, heads, positions, head width).
        """
        entries = torch.stack([keys.transpose(1, 2), values.transpose(1, 2)], dim=2)
        stored = self._tensors.get(block_index, entries[:, :0])
        if stored.shape[1] < length:
            stored = pad(stored, (0, 0, 0, 0, 0, 0, 0, length * 3 // 2 - stored.shape[1]))
            self._tensors[block_index] = stored
        stored.scatter_(1, positions[..., None, None, None].expand_as(entries), entries)
        return stored[:, :length].permute(2, 0, 3, 1, 4).unbind()


class WhisperNetwork:
    def __init__(
        self, model: Any, precision: Precision, clusters: PaddingClusters | None = None
    ) -> None:
        """Convert the linear layers of `model`, an openai-whisper model, to `precision`.

        Without `clusters`, the encoder computes the whole window.
        """
        self.model, self.clusters = model, clusters
        head_layers = {
            layer: block.cross_attn.n_head
            for block in model.decoder.blocks
            for layer in (block.cross_attn.key, block.cross_attn.value)
        }
        layers = [model.decoder.token_embedding] + [
            layer
            for layer in model.modules()
            if isinstance(layer, torch.nn.Linear) and layer not in head_layers
        ]

        def convert_layer(layer: Any) -> Linear:
            return precision(layer.weight, getattr(layer, "bias", None))

        self._linear = dict(zip(layers, map_in_threads(convert_layer, layers), strict=True))
        self.dtype = self._linear[layers[0]](model.decoder.positional_embedding[:1]).dtype
        # The rounding of the decoder's attention depends on the shape of the batch. In float32 it
        # would change some inputs of an int8 layer by a whole step, and then logits by up to 0.1.
        self._attention_dtype = torch.float64 if precision is Int8Linear else self.dtype
        self._head_weights = {
            layer: layer.weight.to(self._attention_dtype).unflatten(0, (head_count, -1))
            for layer, head_count in head_layers.items()
        }

    def iter_silence_activations(self) -> Iterator[Tensor]:
        """Yield some blocks' keys and the output for a second of silence, a row per position."""
        encoder = self.model.encoder
        block_count = len(encoder.blocks)
        compared_blocks = range(1, block_count, max(1, block_count // COMPARED_BLOCK_COUNT))
        hidden_states, log_counts = self._embed_clips([np.zeros(SAMPLE_RATE, np.float32)])
        for block_index, keys in enumerate(self._run_encoder_blocks(hidden_states, log_counts)):
            if block_index in compared_blocks:
                yield keys[0].transpose(0, 1).flatten(1)
        yield encoder.ln_post(hidden_states[0])

    def select_positions(self, audio_length: int) -> tuple[Tensor, Tensor]:
        """Return the positions to compute, and how many of the window each represents."""
        if self.clusters:
            return _select_cluster_positions(self.clusters, audio_length)
        window_length = self.model.dims.n_audio_ctx
        return torch.arange(window_length), torch.ones(window_length)

    def count_positions(self, clips: list[Samples]) -> int:
        """Return the length of the encoder's sequence for the longest of `clips`."""
        positions, _ = self.select_positions(self._count_audio_positions(max(clips, key=len)))
        return len(positions)

    def encode_clips(self, clips: list[Samples]) -> EncoderOutput:
        """Encode `clips` in batches on a GPU, and individually on a CPU, for cache locality."""
        batch_size = 1
        if self.model.device.type == "cuda":
            batch_size = MAX_GPU_ENCODER_POSITIONS // self.count_positions(clips)
        batches = batched(clips, batch_size, strict=False)
        return _concatenate_outputs([self.encode_batch(list(batch)) for batch in batches])

    def encode_batch(self, clips: list[Samples]) -> EncoderOutput:
        hidden_states, log_counts = self._embed_clips(clips)
        for _ in self._run_encoder_blocks(hidden_states, log_counts):
            pass
        states = self._normalize(self.model.encoder.ln_post, hidden_states)
        return EncoderOutput(states.to(self._attention_dtype), log_counts.to(self._attention_dtype))

    def run_decoder(
        self,
        tokens: list[list[int]],
        offsets: list[int],
        encoder_output: EncoderOutput,
        kv_cache: KeyValueCache,
    ) -> Tensor:
        """Return the decoder's output for every token of `tokens`, row after row.

        There is a row for each row of `encoder_output`. It starts at its position in `offsets`,
        and `kv_cache` must hold the tokens before that.
        """
        decoder, device = self.model.decoder, self.model.device
        width = max(map(len, tokens))
        length = max(offsets) + width
        padded_tokens = torch.tensor([row + [0] * (width - len(row)) for row in tokens])
        positions = (torch.tensor(offsets)[:, None] + torch.arange(width)).to(device)
        hidden_states = decoder.token_embedding(padded_tokens.to(device))
        hidden_states += decoder.positional_embedding[positions]
        is_visible = torch.arange(length, device=device) <= positions[:, None, :, None]
        for block_index, block in enumerate(decoder.blocks):
            queries, keys, values = self._project_heads(block, hidden_states)
            keys, values = kv_cache.add_tokens(block_index, keys, values, positions, length)
            queries, keys, values = (
                heads.to(self._attention_dtype) for heads in (queries, keys, values)
            )
            context = scaled_dot_product_attention(queries, keys, values, attn_mask=is_visible)
            hidden_states += self._merge_heads(block.attn, context.to(self.dtype))
            hidden_states += self._apply_cross_attention(block, hidden_states, encoder_output)
            hidden_states += self._apply_mlp(block, hidden_states)
        indices = [
            row_index * width + index
            for row_index, row in enumerate(tokens)
            for index in range(len(row))
        ]
        states: Tensor = decoder.ln(hidden_states.flatten(0, 1)[indices])
        return states

    def compute_logits(self, states: Tensor) -> Tensor:
        """Return float32 logits for rows of the output of `run_decoder`."""
        embedding = self.model.decoder.token_embedding
        logits = self._linear[embedding](states).float()
        top_tokens = logits.topk(EXACT_LOGIT_COUNT, sorted=False).indices
        return logits.scatter_(1, top_tokens, (embedding(top_tokens) @ states[..., None])[..., 0])

    def _count_audio_positions(self, clip: Samples) -> int:
        window_length: int = self.model.dims.n_audio_ctx
        clip_length = len(clip) // (HOP_LENGTH * FRAMES_PER_POSITION)
        return min(window_length, clip_length + MARGIN_POSITION_COUNT)

    def _embed_clips(self, clips: list[Samples]) -> tuple[Tensor, Tensor]:
        """Return the input of the encoder's first block, and `EncoderOutput.log_counts`."""
        encoder, device = self.model.encoder, self.model.device
        audio_lengths = [self._count_audio_positions(clip) for clip in clips]
        positions, cluster_sizes = (
            pad_sequence(list(tensors), batch_first=True).to(device, non_blocking=True)
            for tensors in zip(*map(self.select_positions, audio_lengths), strict=True)
        )
        frame_count = max(audio_lengths) * FRAMES_PER_POSITION
        mel = compute_spectrograms(clips, self.model.dims.n_mels, frame_count, device)
        convolution_output = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).mT
        # The convolutions' output is constant over the rest of the padding.
        features = convolution_output.take_along_dim(
            positions.clamp(max=max(audio_lengths) - 1)[..., None], dim=1
        )
        embeddings = (features + encoder.positional_embedding[positions]).contiguous()
        return embeddings, cluster_sizes.log().to(self.dtype)

    def _run_encoder_blocks(self, hidden_states: Tensor, log_counts: Tensor) -> Iterator[Tensor]:
        """Update `hidden_states` in place, and yield each block's keys."""
        # Without clusters the bias is 0, and a GPU's fastest attention takes none.
        bias = log_counts[:, None, None] if self.clusters else None
        for block in self.model.encoder.blocks:
            queries, keys, values = self._project_heads(block, hidden_states)
            context = scaled_dot_product_attention(queries, keys, values, attn_mask=bias)
            hidden_states += self._merge_heads(block.attn, context)
            hidden_states += self._apply_mlp(block, hidden_states)
            yield keys

    def _apply_cross_attention(
        self, block: Any, hidden_states: Tensor, encoder_output: EncoderOutput
    ) -> Tensor:
        attention, states = block.cross_attn, encoder_output.states
        key_weight, value_weight = (
            self._head_weights[layer] for layer in (attention.key, attention.value)
        )
        head_count, head_width, width = key_weight.shape
        queries = self._linear[attention.query](self._normalize(block.cross_attn_ln, hidden_states))
        queries = _multiply_heads(queries.view(-1, head_count, head_width), key_weight)
        # A row of `scores` is one head of one token.
        scores = torch.baddbmm(
            encoder_output.log_counts[:, None],
            queries.reshape(len(states), -1, width),
            states.mT,
            alpha=head_width**-0.5,
        )
        context = torch.bmm(scores.softmax(-1), states).view(-1, head_count, width)
        values = _multiply_heads(context, value_weight.mT).reshape(hidden_states.shape)
        # The attention weights sum to 1, so the values' bias is added once. Keys have none.
        return self._linear[attention.out](values.to(self.dtype) + attention.value.bias)

    def _project_heads(self, block: Any, hidden_states: Tensor) -> list[Tensor]:
        """Return the queries, keys and values of the self-attention of `block`."""
        attention, inputs = block.attn, self._normalize(block.attn_ln, hidden_states)
        return [
            self._linear[layer](inputs).unflatten(-1, (attention.n_head, -1)).transpose(1, 2)
            for layer in (attention.query, attention.key, attention.value)
        ]

    def _merge_heads(self, attention: Any, heads: Tensor) -> Tensor:
        return self._linear[attention.out](heads.transpose(1, 2).flatten(2))

    def _apply_mlp(self, block: Any, hidden_states: Tensor) -> Tensor:
        inputs = self._normalize(block.mlp_ln, hidden_states)
        intermediate_states = torch.ops.aten.gelu_(self._linear[block.mlp[0]](inputs))
        return self._linear[block.mlp[2]](intermediate_states)

    def _normalize(self, layer: torch.nn.LayerNorm, hidden_states: Tensor) -> Tensor:
        """Apply `layer` to `hidden_states`, which are always float32, and convert to `dtype`."""
        normalized_states = layer_norm(
            hidden_states, layer.normalized_shape, layer.weight, layer.bias, layer.eps
        )
        return normalized_states.to(self.dtype)


def _multiply_heads(heads: Tensor, weights: Tensor) -> Tensor:
    """Multiply `heads`, (tokens, heads, inputs), by `weights`, (heads, inputs, outputs)."""
    return torch.bmm(heads.transpose(0, 1).to(weights.dtype), weights).transpose(0, 1)


def _concatenate_outputs(outputs: list[EncoderOutput]) -> EncoderOutput:
    length = max(output.states.shape[1] for output in outputs)
    length += -length % POSITION_ALIGNMENT
    states, log_counts = [], []
    for output in outputs:
        padding_length = length - output.states.shape[1]
        states.append(pad(output.states, (0, 0, 0, padding_length)))
        log_counts.append(pad(output.log_counts, (0, padding_length), value=-math.inf))
    return EncoderOutput(torch.cat(states), torch.cat(log_counts))
