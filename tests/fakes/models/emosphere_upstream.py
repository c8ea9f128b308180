"""Fakes of what the EmoSphere adapter imports: both checkouts, SpeechBrain, NLTK, WavLM and FunASR.

A word's phones are its letters. The mel carries the radius and a noise seed to the vocoder.
"""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import soundfile
import torch
from recording import record_call
from toy_tts import generate_harmonic_tone

data = SimpleNamespace(path=["elsewhere"])


def download(name):
    raise AssertionError(f"unexpected download of {name}")


def set_hparams(config="", exp_name="", hparams_str="", print_hparams=True, global_hparams=True):
    assert Path(config).is_file()
    return {"preprocess_args": {"add_eos_bos": True}, "audio_num_mel_bins": 80, "emo_inten": 0.3}


class TxtProcessor:
    @classmethod
    def process(cls, txt, preprocess_args):
        assert preprocess_args["add_eos_bos"]
        sys.modules["nltk"].download("cmudict")
        assert Path(data.path[0], "corpora/cmudict/cmudict").exists()
        words = [[word, list(word.upper())] for word in re.findall("[a-z]+", txt.lower())]
        return [["<BOS>", ["<BOS>"]], *words, ["<EOS>", ["<EOS>"]]], txt


class TokenTextEncoder:
    def __init__(self, vocab_filename, reverse=False, vocab_list=None, replace_oov=None):
        tokens = dict.fromkeys(["<pad>", "<EOS>", "<UNK>", *vocab_list])
        self.token_to_id = {token: index for index, token in enumerate(tokens)}

    def __len__(self):
        return len(self.token_to_id)

    def encode(self, text):
        return [self.token_to_id[token] for token in text.split()]


def intersperse(tokens, separator):
    return [separator, *(value for token in tokens for value in (token, separator))]


def _assert_tensor(tensor, shape, dtype=torch.float32):
    assert (tensor.shape, tensor.dtype) == (shape, dtype)


def _create_mel(radius, noise_seed=0):
    mel = torch.zeros(1, 40, 80)
    mel[0, 0, :2] = torch.tensor([float(radius), float(noise_seed)])
    return {"mel_out": mel}


class FastSpeech2Orig(torch.nn.Module):
    def __init__(self, dict_size, hparams, out_dims=None):
        super().__init__()
        self.hparams = dict(hparams)
        self.encoder = torch.nn.ModuleDict({"embed_tokens": torch.nn.Embedding(dict_size, 1)})
        self.emo_VAD_inten_proj = torch.nn.Linear(1, 1, bias=False)

    def forward(self, txt_tokens, *, spk_id, emo_id, emo_VAD_style, emo_VAD_inten, infer=False):
        assert infer
        assert not self.training
        _assert_tensor(spk_id, (1,), torch.long)
        _assert_tensor(emo_id, (1,), torch.long)
        _assert_tensor(emo_VAD_inten, (1, 1))
        _assert_tensor(emo_VAD_style, (1, 2))
        record_call("tts", tokens=txt_tokens, speaker=spk_id, emotion=emo_id, style=emo_VAD_style)
        return _create_mel(self.hparams["emo_inten"] or self.emo_VAD_inten_proj(emo_VAD_inten))


class EmoSpherepp(torch.nn.Module):
    def __init__(self, dict_size, hparams, out_dims=80):
        super().__init__()
        assert "monotonic_align" in sys.modules
        self.encoder = torch.nn.ModuleDict({"emb": torch.nn.Embedding(dict_size, 1)})
        self.emo_VAD_inten_proj = torch.nn.Linear(1, 1, bias=False)

    def forward(
        self, x, x_lengths, n_timesteps, *, spk, emo, inten_vector, style_vector, guidance_scale=0.0
    ):
        assert not self.training
        _assert_tensor(x, (1, int(x_lengths[0])), torch.long)
        _assert_tensor(spk, (1, 512))
        _assert_tensor(emo, (1, 768))
        _assert_tensor(inten_vector, (1, 1, 1))
        _assert_tensor(style_vector, (1, 1, 2))
        reference_lengths = [spk[0, 0], emo[0, 0]]
        record_call(
            "plus_plus", tokens=x, steps=n_timesteps, style=style_vector, heard=reference_lengths
        )
        return _create_mel(self.emo_VAD_inten_proj(inten_vector), torch.randint(10**6, ()))


class HIFIGAN:
    @classmethod
    def from_hparams(cls, source, *, run_opts):
        vocoder = cls()
        vocoder.hparams = SimpleNamespace(generator=torch.nn.Linear(1, 1))
        state_dict = torch.load(Path(source, "generator.ckpt"))
        vocoder.hparams.generator.load_state_dict(state_dict, strict=False)
        return vocoder

    def decode_batch(self, spectrogram, mel_lens=None, hop_len=None):
        assert spectrogram.shape[:2] == (1, 80)
        radius, noise_seed = spectrogram[0, :2, 0].tolist()
        samples = generate_harmonic_tone(120 + 100 * radius, 0.2, int(noise_seed))
        return torch.from_numpy(samples)[None, None]


def load(path, *, sr=22050):
    samples, rate = soundfile.read(path, dtype="float32")
    assert rate == sr
    return samples, sr


class Wav2Vec2FeatureExtractor:
    @classmethod
    def from_pretrained(cls, directory):
        return cls()

    def __call__(self, raw_speech, *, return_tensors, sampling_rate):
        assert (return_tensors, sampling_rate) == ("pt", 16000)
        return SimpleNamespace(input_values=torch.from_numpy(raw_speech)[None])


class WavLMForXVector(torch.nn.Linear):
    """Each encoder's embedding is the number of samples in its input."""

    @classmethod
    def from_pretrained(cls, directory, *, use_safetensors, output_loading_info):
        model = cls(1, 1)
        load_result = model.load_state_dict(
            torch.load(Path(directory, "pytorch_model.bin")), strict=False
        )
        return model, {"missing_keys": load_result.missing_keys}

    def forward(self, input_values):
        assert not self.training
        torch.rand(input_values.shape)
        return SimpleNamespace(embeddings=torch.full((1, 512), float(input_values.shape[1])))


class AutoModel:
    def __init__(self, *, model, device, ncpu, disable_pbar, disable_update=False):
        assert disable_update
        layer_names = ("blocks", "proj")
        self.model = torch.nn.ModuleDict(
            {layer_name: torch.nn.Linear(1, 1) for layer_name in layer_names}
        )
        self.model.cfg = {"embed_dim": int(Path(model, "config.yaml").read_text())}
        checkpoint = torch.load(Path(model, "model.pt"))["model"]
        state_dict = {name.replace("d2v_model.", ""): tensor for name, tensor in checkpoint.items()}
        self.model.load_state_dict(state_dict, strict=False)

    def generate(self, input, *, granularity, extract_embedding):
        assert (granularity, extract_embedding) == ("utterance", True)
        return [{"feats": np.full(768, len(input), dtype=np.float32)}]
