"""A fake of chatterbox.tts."""

from pathlib import Path
from types import SimpleNamespace

import soundfile
import torch
from recording import record_call
from toy_tts import generate_harmonic_tone

# Perth leaves None here when it cannot import pkg_resources.
_is_perth_available = not Path(__file__).with_name("no_pkg_resources").exists()
perth = SimpleNamespace(PerthImplicitWatermarker=object if _is_perth_available else None)


class S3Gen(torch.nn.Module):
    ignore_state_dict_missing = ("tokenizer._mel_filters", "tokenizer.window")

    def __init__(self):
        super().__init__()
        self.flow = torch.nn.Linear(1, 1)
        self.tokenizer = torch.nn.Module()
        self.tokenizer.register_buffer("window", torch.ones(1))


class ChatterboxTTS:
    sr = 24000
    reference = None

    @classmethod
    def from_local(cls, ckpt_dir, device):
        torch.device(device)
        checkpoint_keys = Path(ckpt_dir, "s3gen.safetensors").read_text().split()
        state_dict = {
            name: tensor for name, tensor in S3Gen().state_dict().items() if name in checkpoint_keys
        }
        S3Gen().load_state_dict(state_dict, strict=False)
        perth.PerthImplicitWatermarker()
        return cls()

    def generate(
        self,
        text,
        repetition_penalty=1.2,
        min_p=0.05,
        top_p=1.0,
        audio_prompt_path=None,
        exaggeration=0.5,
        cfg_weight=0.5,
        temperature=0.8,
    ):
        self.reference = (
            audio_prompt_path or self.reference
        )  # It persists between calls, as upstream's.
        assert soundfile.info(self.reference).frames
        assert cfg_weight > 0
        record_call(
            "generate",
            text=text,
            reference=self.reference,
            exaggeration=exaggeration,
            sampling=[cfg_weight, temperature],
        )
        seed = int(torch.randint(2**31, ()))
        samples = generate_harmonic_tone(120 + 100 * exaggeration, 0.3, seed, self.sr)
        return torch.from_numpy(samples).unsqueeze(0)
