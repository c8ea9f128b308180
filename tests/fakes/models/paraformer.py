"""A fake Paraformer model directory, and an interpreter that imports a fake funasr."""

import json
import shlex
import sys

import yaml

from tests.fakes.models import create_empty_files, write_fake_package

TOKENS = ["<blank>", "好", "<unk>"]


def install_fake(directory, layout="Paraformer"):
    """Return the keys of gate.paraformer. Calls are recorded under `directory / "site"`."""
    import torch

    site_directory, model_directory, python_path = (
        directory / "site",
        directory / "model",
        directory / "python",
    )
    write_fake_package(site_directory, "paraformer_upstream.py", ["funasr", "torchaudio"])
    set_transcripts(directory, "你好")
    python_path.write_text(
        f"#!/bin/sh\nPYTHONPATH={shlex.quote(str(site_directory))} "
        f'exec {shlex.quote(sys.executable)} "$@"\n'
    )
    python_path.chmod(0o755)

    create_empty_files(model_directory, "am.mvn")
    config = {
        "model": layout,
        "model_conf": {"ctc_weight": 0.0},
        "predictor": "CifPredictorV3" if layout == "SeacoParaformer" else "CifPredictorV2",
        "frontend": "WavFrontend",
        "frontend_conf": {"fs": 16000, "lfr_m": 7, "lfr_n": 6},
        "tokenizer": "CharTokenizer",
        "tokenizer_conf": {"unk_symbol": "<unk>"},
    }
    (model_directory / "config.yaml").write_text(yaml.safe_dump(config))
    (model_directory / "tokens.json").write_text(json.dumps(TOKENS))
    torch.save(create_state_dict(), model_directory / "model.pt")
    return {"model": str(model_directory), "python": str(python_path)}


def create_state_dict():
    import torch

    state_dict = {}
    for layer_name, output_size in {"encoder": 2, "predictor": 1, "decoder": len(TOKENS)}.items():
        state_dict[f"{layer_name}.weight"] = torch.ones(output_size, 2)
        state_dict[f"{layer_name}.bias"] = torch.arange(float(output_size))
    return state_dict


def set_transcripts(directory, default_text, texts_by_length=None):
    """Set the transcripts by sample count, falling back to `default_text`. None raises an error."""
    (directory / "site" / "transcripts.json").write_text(
        json.dumps({"default": default_text} | (texts_by_length or {}))
    )


def crash_on_next_clip(directory):
    create_empty_files(directory / "site", "crash")
