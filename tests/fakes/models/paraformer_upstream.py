"""A fake of funasr's AutoModel, with the behaviors that the adapter must guard against.

Its transcripts come from transcripts.json.
"""

import json
import os
from pathlib import Path

import numpy as np
import torch
from recording import record_call

SITE_DIRECTORY = Path(__file__).parent


class AutoModel:
    def __init__(self, **kwargs):
        record_call("AutoModel", **kwargs)
        record_call("environment", visible_gpus=os.environ.get("CUDA_VISIBLE_DEVICES"))
        if error := os.environ.get("FAKE_FUNASR_ERROR"):
            raise RuntimeError(error)
        assert "model_conf" in kwargs, "funasr would contact a hub"
        assert kwargs.get("disable_update"), "funasr would query PyPI, with no timeout"
        assert Path(kwargs["frontend_conf"]["cmvn_file"]).is_file()
        torch.set_num_threads(kwargs.get("ncpu", 4))
        tokens = json.loads(Path(kwargs["tokenizer_conf"]["token_list"]).read_text("utf-8"))
        self.model = torch.nn.Module()
        self.model.encoder = torch.nn.Linear(2, 2)
        self.model.predictor = torch.nn.Linear(2, 1)
        self.model.decoder = torch.nn.Linear(2, len(tokens))
        self._is_seaco = kwargs["model"] == "SeacoParaformer"
        if self._is_seaco:
            self.model.bias_encoder = torch.nn.Linear(2, 2)
            self.model.predictor_name = kwargs["predictor"]

    def generate(self, input, input_len=None, progress_callback=None, **cfg):
        assert isinstance(input, np.ndarray)
        assert (input.dtype, input.ndim) == (np.float32, 1)
        record_call("generate", first=input[:4], weights=self.model.decoder.bias, cfg=cfg)
        if (SITE_DIRECTORY / "crash").exists():
            (SITE_DIRECTORY / "crash").unlink()
            os._exit(3)
        transcripts = json.loads((SITE_DIRECTORY / "transcripts.json").read_text())
        text = transcripts.get(str(len(input)), transcripts["default"])
        if text is None:
            raise IndexError("list index out of range")
        if not text:
            return [] if self._is_seaco else [{"text": ""}]
        has_timestamps = self._is_seaco and self.model.predictor_name == "CifPredictorV3"
        return [{"key": "rand_key", "text": " ".join(text) if has_timestamps else text}]
