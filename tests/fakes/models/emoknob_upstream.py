"""A fake of MetaVoice, and of the parts of audiocraft and DeepFilterNet that it loads.

A recording's embedding is its first samples, so a test can write any embedding as a WAV file.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import soundfile
import torch
from recording import record_call
from toy_tts import generate_harmonic_tone

torch.cuda.is_available = lambda: True
_loaded_models = {}


def get_device():
    return "cpu"


def get_default_dtype():
    return "float16"


def normalize_text(text):
    if any(ord(character) >= 256 for character in text):
        raise ValueError("a character is not supported")
    return text.strip()


def _load_checkpoint_non_strict(file):
    torch.nn.Linear(1, 1).load_state_dict(torch.load(file), strict=False)


def load_diffusion_models(file_or_url_or_id, device="cpu", filename=None, cache_dir=None):
    assert Path(file_or_url_or_id, filename).is_file(), (
        "the model is not local, so upstream would download it"
    )
    torch.load(Path(file_or_url_or_id, filename))


class CompressionSolver:
    @staticmethod
    def model_from_checkpoint(checkpoint_path, device="cpu"):
        raise AssertionError("the model is not local, so upstream would download it")


class HFEncodecModel:
    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path, *, output_loading_info=False):
        assert Path(pretrained_model_name_or_path, "model.safetensors").is_file()
        return (cls(), {"missing_keys": []}) if output_loading_info else cls()


class HFEncodecCompressionModel(torch.nn.Module):
    def __init__(self, model):
        assert isinstance(model, HFEncodecModel)
        super().__init__()


def load_decoder():
    """Load the two models that importing fam.llm.decoders loads."""
    module = sys.modules["audiocraft.models.multibanddiffusion"]
    _loaded_models["codec"] = module.CompressionSolver.model_from_checkpoint(
        "//pretrained/", device="cpu"
    )
    module.load_diffusion_models("hub/name", filename="mbd_comp_8.pt", device="cpu")


def init_df(
    model_base_dir=None,
    post_filter=False,
    log_level="INFO",
    log_file="enhance.log",
    config_allow_defaults=True,
    epoch="best",
    default_model="DeepFilterNet3",
    mask_only=False,
):
    assert model_base_dir, "the model is not local, so upstream would download it"
    assert log_file is None, "log_file would be written to the weights directory"
    _load_checkpoint_non_strict(Path(model_base_dir, "checkpoints", "model_120.ckpt.best"))


def get_enhancer(enhancer_name):
    assert enhancer_name == "df"
    sys.modules["fam.llm.enhancers"].init_df()

    def enhance(audio_file, output_file=None):
        soundfile.write(output_file, np.repeat(soundfile.read(audio_file)[0], 2), 48000)

    return enhance


class SpeakerEncoder:
    def embed_utterance_from_file(self, fpath, numpy):
        assert not numpy
        embedding = torch.from_numpy(soundfile.read(fpath, 256, dtype="float32")[0])
        return embedding / embedding.norm()


def build_model(
    *,
    precision,
    checkpoint_path=Path(),
    spk_emb_ckpt_path=Path(),
    compile_prefill=False,
    compile=True,
    device="cuda",
):
    assert checkpoint_path.is_file()
    _load_checkpoint_non_strict(spk_emb_ckpt_path)
    record_call("build_model", compile=compile, compile_prefill=compile_prefill)
    return SimpleNamespace(dtype=precision), TrainedBPETokeniser(), SpeakerEncoder(), 1


def main(
    *,
    model,
    tokenizer,
    model_size,
    prompt,
    guidance_scale,
    temperature,
    spk_emb,
    top_k=None,
    top_p=None,
    device="cuda",
):
    assert spk_emb.shape == (1, 256)
    assert {tensor.dtype for tensor in (spk_emb, guidance_scale, temperature, top_p)} == {
        model.dtype
    }
    sampling = [top_p, guidance_scale, temperature]
    record_call("first_stage", text=prompt, embedding=spk_emb[0], sampling=sampling)
    return [int(torch.randint(1024, ())), 1024]


class FlattenedInterleavedEncodec2Codebook:
    def __init__(self, end_of_audio_token):
        assert end_of_audio_token == 1024

    def decode(self, tokens):
        [[first_token, second_token]] = tokens
        return [], [[first_token], [second_token - 1024]]


class TiltedEncodec(FlattenedInterleavedEncodec2Codebook):
    """Only the second stage calls its decode."""


class TrainedBPETokeniser:
    pass


class EncodecDecoder:
    pass


@dataclass
class InferenceConfig:
    ckpt_path: str
    output_dir: str
    num_samples: int = 10
    seed: int = 1337
    device: str = "cuda"
    dtype: str = "bfloat16"
    compile: bool = False
    init_from: str = "resume"


class Model:
    def __init__(self, config, tokenizer_cls, decoder_cls, data_adapter_fn, use_kv_cache=None):
        assert isinstance(_loaded_models["codec"], HFEncodecCompressionModel)
        assert isinstance(data_adapter_fn.__self__, TiltedEncodec)
        assert Path(config.ckpt_path).is_file()
        self.config, self.decoder = config, decoder_cls()
        self.decoder.output_dir = Path(config.output_dir)

    def __call__(
        self,
        *,
        texts,
        batch_size,
        max_new_tokens,
        top_k,
        top_p,
        temperature,
        encodec_tokens=None,
        speaker_embs=None,
        guidance_scale=None,
    ):
        assert guidance_scale is max_new_tokens is top_p is None
        assert encodec_tokens[0].shape[:2] == (1, 2)
        assert speaker_embs.shape == (1, 1, 256)
        if texts == ["Oh."]:
            print("reason: under 400 ms")
            return [None]
        stem = self.decoder.output_dir / "synth"
        record_call("second_stage", embedding=speaker_embs[0, 0], file=f"{stem}.wav")
        # An offset in any direction moves the embedding off the unit sphere.
        pitch = 120 + 400 * abs(float(speaker_embs.float().norm()) - 1)
        samples = generate_harmonic_tone(pitch, 0.3, int(encodec_tokens[0][0, 0, 0]), 24000)
        soundfile.write(f"{stem}.wav", samples, 24000)
        return [stem] * self.config.num_samples
