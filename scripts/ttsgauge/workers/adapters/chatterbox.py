"""Chatterbox: condition on the emotional clip, and synthesize at the requested exaggeration."""

from __future__ import annotations

import importlib.util
import sys
from typing import Any, Callable

import torch

from .loading import annotate_load_errors, require_complete_state_dicts


def load_handler(settings: dict[str, Any]) -> Callable[[dict[str, Any]], Any]:
    model = _load_model(_import_tts_module(), settings["weights"])
    sampling_options = {key: settings[key] for key in ("cfg_weight", "temperature")}

    def synthesize_clip(request: dict[str, Any]) -> tuple[Any, int]:
        # Without a reference, upstream would reuse the previous request's voice and emotion.
        if not request["emotion_clip"]:
            raise ValueError("Chatterbox needs a reference clip. Give a corpus or references.")
        knob_options = {} if request["knob"] is None else {"exaggeration": request["knob"]}
        reference_path = request["emotion_clip"]["file"]
        samples = model.generate(
            request["text"], audio_prompt_path=reference_path, **knob_options, **sampling_options
        )
        return samples, model.sr

    return synthesize_clip


def _import_tts_module() -> Any:
    # The package's __init__ fails unless it is pip-installed, and only re-exports: skip it.
    spec = importlib.util.find_spec("chatterbox")
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    tts_module = importlib.import_module("chatterbox.tts")
    if tts_module.perth.PerthImplicitWatermarker is None:  # Perth swallows its own ImportError.
        raise ImportError(
            "the Perth watermarker did not import. It needs pkg_resources: run "
            f"`{sys.executable} -m pip install 'setuptools<81'`."
        )
    return tts_module


def _load_model(tts_module: Any, weights_directory: str) -> Any:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # Upstream's strict=False, meant for two computed buffers, can leave any layer uninitialized.
    strict_loading = require_complete_state_dicts(
        tts_module.S3Gen, lambda decoder: decoder.ignore_state_dict_missing
    )
    with annotate_load_errors(weights_directory), strict_loading:
        return tts_module.ChatterboxTTS.from_local(weights_directory, device)
