"""Whisper's quick and full passes. Both are greedy, with a fixed language and no text prompt."""

import math
from contextlib import suppress
from copy import copy
from functools import cached_property

import torch
from safetensors import SafetensorError
from torch.nn.attention import SDPBackend, sdpa_kernel
from whisper.audio import N_SAMPLES

from ttsgauge.asr.hypothesis import Hypothesis
from ttsgauge.asr.whisper.decoding import WhisperDecoder
from ttsgauge.asr.whisper.models import CPU_SETTING
from ttsgauge.asr.whisper.network import WhisperNetwork
from ttsgauge.asr.whisper.padding_clusters import CLUSTER_COUNTS, PaddingClusters, load_clusters
from ttsgauge.asr.whisper.weights import load_model
from ttsgauge.cache.model_weights import Weights
from ttsgauge.cache.source_hash import compute_source_digest
from ttsgauge.core.audio import Samples
from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.core.hashing import compute_digest
from ttsgauge.workers.int8_linear import Int8Linear
from ttsgauge.workers.torch_device import (
    create_float16_linear,
    create_float32_linear,
    map_in_threads,
    prepare_for_inference,
    select_device,
)

# cuDNN's attention is left out, because it builds a plan for every new shape.
ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Each clip's beams take up to hundreds of megabytes, and a CPU gains little from more at once.
MAX_CLIPS_PER_THREAD = 8


class WhisperRecognizer:
    """A loaded Whisper model, which transcribes mono 16 kHz clips in one language."""

    def __init__(self, weights: Weights, language: str, gpu: bool = True) -> None:
        """Load the model. Raise UserError if `weights` are incomplete or lack `language`."""
        self._device = select_device("Whisper", gpu, CPU_SETTING)
        location = weights.location
        try:
            model = load_model(weights)
        except (KeyError, RuntimeError, SafetensorError) as error:
            raise UserError(
                f"{location} is not a complete Whisper model ({format_error_line(error)}). "
                "Set gate.model to a complete model."
            ) from None
        if language != "en" and not model.is_multilingual:
            raise UserError(
                f"{location} supports only English, but some clips are in '{language}'. "
                "Set gate.model to a multilingual model."
            )
        prepare_for_inference(model.requires_grad_(False), self._device)
        self._model, self._language, self._weights = model, language, weights

    @torch.inference_mode()
    def transcribe_quick(
        self, clips: list[Samples], drafts: list[str] | None = None
    ) -> list[Hypothesis]:
        """Transcribe `clips` at reduced precision, with the padding clustered.

        `drafts`, the expected texts, make decoding faster and do not change its result.
        """
        hypotheses = [Hypothesis("", is_complete=False)] * len(clips)
        self._complete_hypotheses(hypotheses, clips, drafts, self._quick_decoder)
        return hypotheses

    @torch.inference_mode()
    def transcribe_full(
        self, clips: list[Samples], drafts: list[str] | None = None
    ) -> list[Hypothesis]:
        """Transcribe `clips` to the text of openai-whisper's `transcribe` at full precision."""
        hypotheses = [Hypothesis("", is_complete=False)] * len(clips)
        for decoder in self._full_decoders:
            self._complete_hypotheses(hypotheses, clips, drafts, decoder)
        return [
            hypothesis if hypothesis.is_complete else Hypothesis(self._transcribe_long_form(clip))
            for clip, hypothesis in zip(clips, hypotheses, strict=True)
        ]

    @cached_property
    def _fast_network(self) -> WhisperNetwork:
        precision = create_float16_linear if self._device == "cuda" else Int8Linear
        return WhisperNetwork(self._model, precision)

    @cached_property
    def _exact_network(self) -> WhisperNetwork:
        return WhisperNetwork(self._model, create_float32_linear)

    @cached_property
    def _quick_decoder(self) -> WhisperDecoder:
        network = copy(self._fast_network)  # It shares the converted weights.
        network.clusters = self._load_clusters()
        return WhisperDecoder(network, self._language, is_quick=True)

    @cached_property
    def _full_decoders(self) -> list[WhisperDecoder]:
        """Each decodes what the previous one left incomplete. A GPU starts with float16."""
        networks = [self._exact_network]
        if self._device == "cuda":
            networks.insert(0, self._fast_network)
        return [WhisperDecoder(network, self._language, is_quick=False) for network in networks]

    def _load_clusters(self) -> PaddingClusters | None:
        dimensions = self._model.dims
        count = CLUSTER_COUNTS.get((dimensions.n_audio_state, dimensions.n_text_layer))
        if not count:
            return None
        code_digest = compute_source_digest(WhisperNetwork.__module__, within=__package__)
        return load_clusters(
            compute_digest(self._weights.digest, code_digest),
            lambda: PaddingClusters.from_activations(
                self._exact_network.iter_silence_activations(), count
            ),
        )

    def _complete_hypotheses(
        self,
        hypotheses: list[Hypothesis],
        clips: list[Samples],
        drafts: list[str] | None,
        decoder: WhisperDecoder,
    ) -> None:
        """Replace each incomplete one of `hypotheses` by `decoder`'s, if its clip fits a window."""
        drafts = drafts or [""] * len(clips)
        indices = [
            index
            for index, clip in enumerate(clips)
            if len(clip) <= N_SAMPLES and not hypotheses[index].is_complete
        ]

        def decode_shard(shard: list[int]) -> None:
            shard_clips = [clips[index] for index in shard]
            results = _decode_within_memory(decoder, shard_clips, [drafts[i] for i in shard])
            for index, hypothesis in zip(shard, results, strict=True):
                hypotheses[index] = hypothesis

        indices.sort(key=lambda index: -len(clips[index]))
        thread_count = torch.get_num_threads()
        # int8 layers have one thread each, but float32 layers split a remainder among all.
        remainder = len(indices) % thread_count if decoder.network is self._exact_network else 0
        shared_count = len(indices) if self._device == "cuda" else remainder
        shared_indices, separate_indices = indices[:shared_count], indices[shared_count:]
        shard_count = thread_count * math.ceil(
            len(separate_indices) / thread_count / MAX_CLIPS_PER_THREAD
        )
        with sdpa_kernel(ATTENTION_BACKENDS):
            if shared_indices:
                decode_shard(shared_indices)
            shards = [separate_indices[start::shard_count] for start in range(shard_count)]
            map_in_threads(decode_shard, filter(None, shards))

    def _transcribe_long_form(self, clip: Samples) -> str:
        """Transcribe `clip` with openai-whisper's sliding window."""
        result = self._model.transcribe(
            clip,
            language=self._language,
            temperature=0.0,
            fp16=False,
            # In a clip over 30 s, conditioning would propagate a repetition to all later windows.
            condition_on_previous_text=len(clip) <= N_SAMPLES,
        )
        return str(result["text"]).strip()


def _decode_within_memory(
    decoder: WhisperDecoder, clips: list[Samples], drafts: list[str]
) -> list[Hypothesis]:
    """Decode `clips` as one batch, or in halves if the GPU's memory runs out."""
    if len(clips) == 1:
        return decoder.decode_clips(clips, drafts)
    # The retry is outside the handler, where the traceback would still hold the tensors.
    with suppress(torch.OutOfMemoryError):
        return decoder.decode_clips(clips, drafts)
    halves = slice(len(clips) // 2), slice(len(clips) // 2, None)
    return [
        hypothesis
        for half in halves
        for hypothesis in _decode_within_memory(decoder, clips[half], drafts[half])
    ]
