"""Paraformer, built by funasr from local files: deterministic, and one clip at a time."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Callable

import numpy as np
import torch
import yaml

LAYOUTS = ("Paraformer", "SeacoParaformer")
# A config can also specify more models, hotwords, half precision or code to run. Only these are
# read, each with its `_conf`.
ARCHITECTURE_KEYS = (
    *("model", "frontend", "normalize", "tokenizer"),
    *("encoder", "predictor", "decoder", "seaco_decoder", "ctc"),
)
# SeACo's other tensors are used only for hotwords.
RECOGNITION_PREFIXES = ("encoder.", "predictor.", "decoder.")


def load_handler(settings: dict[str, Any]) -> Callable[[dict[str, Any]], dict[str, str]]:
    if not settings["gpu"]:
        # The job can hold the GPU for Whisper. CUDA reads this when it is first used.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    thread_count = torch.get_num_threads()  # The job's allocation; funasr defaults to four.
    from funasr import AutoModel

    # Reduced precision changes the results of borderline clips from one machine to the next.
    torch.backends.cudnn.allow_tf32 = False
    # Given model_conf, funasr consults no hub, and so resolves no alias and imports no remote code.
    recognizer = AutoModel(
        **read_architecture(settings),
        device="cuda" if torch.cuda.is_available() else "cpu",
        ncpu=thread_count,
        disable_update=True,
        disable_pbar=True,
    )
    load_weights(recognizer.model, settings["model"])
    # With predictor_name set, SeACo also computes timestamps. That puts spaces between the tokens,
    # and raises IndexError on some garbled or empty transcripts.
    recognizer.model.predictor_name = None

    def transcribe_clip(request: dict[str, Any]) -> dict[str, str]:
        # Clips are not batched, because padding to a longer clip changes the transcript.
        results = recognizer.generate(input=np.load(request["samples"]))
        # SeACo returns an empty list if it recognizes no speech.
        return {"text": results[0]["text"] if results else ""}

    return transcribe_clip


def read_architecture(paths: dict[str, str]) -> dict[str, Any]:
    """Return the arguments of funasr's AutoModel, given the model's file `paths` by role."""
    config = yaml.safe_load(Path(paths["config"]).read_text(encoding="utf-8"))
    model_type = config.get("model") if isinstance(config, dict) else None
    if model_type not in LAYOUTS:
        raise ValueError(f"config.yaml sets model to {model_type}, not {' or '.join(LAYOUTS)}")
    keys = [
        key
        for component in ARCHITECTURE_KEYS
        for key in (component, f"{component}_conf")
        if key in config
    ]
    architecture = {"model_conf": {}, **{key: config[key] for key in keys}}
    # funasr's default dither adds fresh noise on every call.
    architecture["frontend_conf"] = {
        **config["frontend_conf"],
        "cmvn_file": paths["cmvn"],
        "dither": 0.0,
    }
    architecture["tokenizer_conf"] = {**config["tokenizer_conf"], "token_list": paths["tokens"]}
    return architecture


def load_weights(model: torch.nn.Module, path: str) -> None:
    """Load the checkpoint at `path` into `model`, or raise ValueError if they do not match.

    funasr's loader silently skips a tensor that is missing or has another shape.
    """
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # Unpickling has no common base for its errors.
        raise ValueError(
            "model.pt is truncated, is a Git LFS pointer, or contains non-tensor objects"
        ) from error
    for wrapper_key in ("state_dict", "model_state_dict", "model"):
        checkpoint = checkpoint.get(wrapper_key, checkpoint)
    checkpoint = {
        key[7:] if key.startswith("module.") else key: checkpoint[key] for key in checkpoint
    }
    actual_tensors, expected_tensors = (
        {key: tensor for key, tensor in state_dict.items() if key.startswith(RECOGNITION_PREFIXES)}
        for state_dict in (checkpoint, model.state_dict())
    )
    common_keys = expected_tensors.keys() & actual_tensors.keys()
    mismatches = {
        "missing": expected_tensors.keys() - common_keys,
        "unexpected": actual_tensors.keys() - common_keys,
        "of another shape": {
            key for key in common_keys if actual_tensors[key].shape != expected_tensors[key].shape
        },
    }
    descriptions = [
        f"{len(keys)} {mismatch_type}, such as {min(keys)}"
        for mismatch_type, keys in mismatches.items()
        if keys
    ]
    if descriptions:
        raise ValueError(
            f"model.pt does not match config.yaml and tokens.json: {'; '.join(descriptions)}"
        )
    model.load_state_dict(actual_tensors, strict=False)
