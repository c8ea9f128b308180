"""A fake of the parts of EmotiVoice and its dependencies that the adapter calls."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from recording import record_call
from toy_tts import generate_harmonic_tone

data = SimpleNamespace(path=["/usr/share/nltk_data"])  # NLTK's


def download(info_or_id=None):
    record_call("download", name=info_or_id)


class G2p:
    def __init__(self):
        import nltk

        nltk.download("cmudict")

    def __call__(self, text):
        if not Path(data.path[0], "taggers/averaged_perceptron_tagger.zip").exists():
            raise LookupError(
                "Resource not found.\n>>> nltk.download('averaged_perceptron_tagger')"
            )
        return list(text.upper())


def read_lexicon(lex_path):
    return dict.fromkeys(Path(lex_path).read_text().split())


def g2p_cn_en(text, g2p, lexicon):
    assert isinstance(g2p, G2p)
    assert isinstance(lexicon, dict)
    pronunciations = {"你": "n i3", "好": "h ao3", "哟": "io1"}
    phonemes = [pronunciations.get(character, "h") for character in text if character.isalnum()]
    return " ".join(["<sos/eos>", *phonemes, "<sos/eos>"])


class Config:
    def __init__(self):
        self.bert_path = "WangZeJun/simbert-base-chinese"
        self.model_config_path = "config/joint/config.yaml"
        self.speaker2id_path = "data/youdao/text/speaker2"
        self.tokens, self.n_symbols = ["_", "<sos/eos>", "ao3", "h", "i3", "n"], 6
        self.speakers, self.speaker_n_labels = ["92", "9017", "8051"], 3
        self.sampling_rate = 16000


def load_cfg(cfg_file_obj_or_str):
    cfg_file_obj_or_str.read()
    return SimpleNamespace()


class AutoTokenizer:
    unk_token = "[UNK]"

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path):
        assert Path(pretrained_model_name_or_path, "vocab.txt").exists()
        return cls()

    def tokenize(self, text):
        return [character if ord(character) < 0x10000 else self.unk_token for character in text]


class StyleEncoder(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        assert Path(config.bert_path, "config.json").exists()
        self.bert = torch.nn.Linear(1, 1, bias=False)


def get_style_embedding(prompt, tokenizer, style_encoder):
    """Return the code points of `prompt` times the encoder's weight, so tests can check both."""
    code_points = np.array(
        [ord(character) for character in prompt[:768].ljust(768, "\0")], dtype=np.float32
    )
    return code_points * style_encoder.bert.weight.item()


class JETSGenerator(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.sizes = torch.nn.Parameter(torch.empty(config.n_vocab, config.n_speaker))

    def forward(
        self,
        inputs_ling,
        input_lengths,
        inputs_speaker,
        inputs_style_embedding,
        inputs_content_embedding,
        mel_targets=None,
        output_lengths=None,
        pitch_targets=None,
        energy_targets=None,
        alpha=1.0,
        cut_flag=True,
    ):
        assert not self.training
        assert inputs_ling.dtype == inputs_speaker.dtype == torch.long
        assert inputs_ling.shape == (1, *input_lengths.tolist())
        assert inputs_style_embedding.shape == inputs_content_embedding.shape == (1, 768)
        style, content = (
            "".join(chr(int(code_point)) for code_point in embedding[0].tolist() if code_point)
            for embedding in (inputs_style_embedding, inputs_content_embedding)
        )
        record_call(
            "generate", ids=inputs_ling, speaker=inputs_speaker, style=style, content=content
        )
        return {
            "wav_predictions": torch.from_numpy(generate_harmonic_tone(150, 0.3, 0))[None, None]
        }
