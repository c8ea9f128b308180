"""Load Hugging Face's Whisper weights into openai-whisper's model."""

import re
from typing import Any

import torch
import whisper
from safetensors.torch import load_file

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.filesystem import read_json

_KEY_RENAMES = (
    (r"^model\.", ""),
    (r"\.layers\.", ".blocks."),
    (r"embed_positions\.weight", "positional_embedding"),
    (r"embed_tokens", "token_embedding"),
    (r"^encoder\.layer_norm", "encoder.ln_post"),
    (r"^decoder\.layer_norm", "decoder.ln"),
    (r"final_layer_norm", "mlp_ln"),
    (r"_layer_norm", "_ln"),
    (r"self_attn", "attn"),
    (r"encoder_attn", "cross_attn"),
    (r"q_proj", "query"),
    (r"k_proj", "key"),
    (r"v_proj", "value"),
    (r"out_proj", "out"),
    (r"fc1", "mlp.0"),
    (r"fc2", "mlp.2"),
)


class SkipWeightInitialization(torch.overrides.TorchFunctionMode):
    """Skips the random initialization of weights, which would take most of the loading time."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__module__", None) == torch.nn.init.__name__:
            return kwargs["tensor"]
        return function(*args, **(kwargs or {}))


def load_model(weights: Weights) -> Any:
    """Return an openai-whisper model on the CPU, from a checkpoint or Hugging Face's files."""
    if "checkpoint" in weights.paths:
        return whisper.load_model(str(weights.get_path("checkpoint")), device="cpu")
    config = read_json(weights.get_path("config"))
    dimensions = whisper.ModelDimensions(
        n_mels=config["num_mel_bins"],
        n_vocab=config["vocab_size"],
        n_audio_ctx=config["max_source_positions"],
        n_audio_state=config["d_model"],
        n_audio_head=config["encoder_attention_heads"],
        n_audio_layer=config["encoder_layers"],
        n_text_ctx=config["max_target_positions"],
        n_text_state=config["d_model"],
        n_text_head=config["decoder_attention_heads"],
        n_text_layer=config["decoder_layers"],
    )
    tensors = load_file(weights.get_path("model"))
    tensors.pop("proj_out.weight", None)  # a copy of the token embedding
    with SkipWeightInitialization():
        model = whisper.Whisper(dimensions)
    state_dict = {to_openai_key(key): tensor.float() for key, tensor in tensors.items()}
    model.load_state_dict(state_dict, strict=True, assign=True)
    return model


def to_openai_key(key: str) -> str:
    """Convert a Hugging Face state-dict key to openai-whisper's."""
    for pattern, replacement in _KEY_RENAMES:
        key = re.sub(pattern, replacement, key)
    return key
