"""A fake of VALL-E X's utils.generation and utils.prompt_making, and of vocos.pretrained."""

import importlib
import json
from pathlib import Path
from types import SimpleNamespace

import torch
from recording import record_call
from toy_tts import generate_harmonic_tone

# As upstream does on import, it reads and writes in the working directory, and loads EnCodec.
Path("utils/g2p/bpe_69.json").read_bytes()
Path("whisper").mkdir(exist_ok=True)
_codec = Path(torch.hub.get_dir(), "checkpoints", "encodec_24khz-d7cc33bc.th").read_text()
_loaded_contents = []

# The real detector returns this for some Chinese, such as a date.
langid = SimpleNamespace(classify=lambda text: ("en" if text.isascii() else "ja", -9.0))


def _load_with_torchcodec(file):
    raise ImportError("TorchCodec is required")


torchaudio = SimpleNamespace(load=_load_with_torchcodec)  # as from torchaudio 2.9 on


def hf_hub_download(repo_id, filename, *, revision=None):
    raise ConnectionError(f"{repo_id} would be downloaded")


def preload_models():
    weights = torch.load("checkpoints/vallex-checkpoint.pt", map_location="cpu")["model"]
    download_file = importlib.import_module("vocos.pretrained").hf_hub_download
    vocoder_paths = [
        Path(download_file(repo_id="charactr/vocos-encodec-24khz", filename=name, revision=None))
        for name in ("config.yaml", "pytorch_model.bin")
    ]
    _loaded_contents.extend([weights, _codec, *(file.read_text() for file in vocoder_paths)])
    record_call("preload_models", contents=_loaded_contents)


def make_prompt(name, audio_prompt_path, transcript=None):
    assert transcript, "Whisper would be downloaded"
    assert "\n" not in transcript
    samples, sample_rate = torchaudio.load(audio_prompt_path)
    assert (samples.dtype, len(samples)) == (torch.float32, 1)
    assert samples.size(-1) / sample_rate <= 15
    prompt_data = [audio_prompt_path, transcript, langid.classify(transcript)[0]]
    Path("customs", f"{name}.npz").write_text(json.dumps(prompt_data))


def generate_audio(text, prompt=None, language="auto", accent="no-accent"):
    assert _loaded_contents
    prompt_data = json.loads(Path(prompt).read_text())
    record_call(
        "generate_audio", text=text.replace("\n", ""), language=language, enrolled=prompt_data
    )
    return generate_harmonic_tone(150, 0.3, int(torch.randint(2**31, ())), rate=24000)
