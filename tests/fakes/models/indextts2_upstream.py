"""A fake of indextts.infer_v2 and indextts.utils.front."""

import sys
from pathlib import Path
from types import SimpleNamespace

import torch
import yaml
from recording import record_call
from toy_tts import generate_harmonic_tone

RATE = 22050


def _create_network():
    return torch.nn.Linear(2, 3)


class IndexTTS2:
    def __init__(
        self,
        cfg_path="checkpoints/config.yaml",
        model_dir="checkpoints",
        use_fp16=False,
        device=None,
        use_cuda_kernel=None,
        use_deepspeed=False,
        use_accel=False,
        use_torch_compile=False,
        use_qwen_emo=True,
        aux_paths=None,
    ):
        assert not use_qwen_emo, "the weights have no text-to-emotion model"
        assert Path(aux_paths["w2v_bert"], "config.json").is_file()
        assert Path(aux_paths["bigvgan"], "bigvgan_generator.pt").is_file()
        assert Path(aux_paths["semantic_codec"]).is_file()
        assert Path(aux_paths["campplus"]).is_file()
        self.cfg = yaml.safe_load(Path(cfg_path).read_text())
        assert Path(model_dir, self.cfg["gpt_checkpoint"]).is_file()
        # Like the real class, it does not validate the files' content.
        self.gpt, self.semantic_model = _create_network(), _create_network()
        self.s2mel = SimpleNamespace(
            models={"cfm": _create_network(), "gpt_layer": _create_network()}
        )
        front_path = Path(sys.modules["indextts.utils.front"].__file__)
        rules_directory = front_path.with_name("tagger_cache")
        if not rules_directory.exists():
            record_call("compile")
            rules_directory.mkdir()
        self.cache_spk_cond = self.cache_emo_cond = None

    def infer(
        self,
        spk_audio_prompt,
        text,
        output_path,
        emo_audio_prompt=None,
        emo_alpha=1.0,
        emo_vector=None,
        use_emo_text=False,
        emo_text=None,
        use_random=False,
        interval_silence=200,
        verbose=False,
        max_text_tokens_per_segment=120,
        stream_return=False,
        more_segment_before=0,
        **generation_kwargs,
    ):
        assert stream_return
        assert not generation_kwargs
        assert Path(spk_audio_prompt).is_file()
        strength, weights = 0, None
        if emo_vector is not None:
            assert len(emo_vector) == 8
            weights = [weight * min(max(emo_alpha, 0), 1) for weight in emo_vector]
            strength, emo_audio_prompt = sum(weights), None
        elif emo_audio_prompt is not None:
            assert Path(emo_audio_prompt).is_file()
            strength = emo_alpha
        record_call(
            "infer",
            text=text,
            voice=spk_audio_prompt,
            weights=weights,
            clip=emo_audio_prompt,
            strength=strength,
        )
        if self.cache_spk_cond is None:
            self.cache_spk_cond = torch.rand([])
        if self.cache_emo_cond is None:
            self.cache_emo_cond = torch.rand([])
        for _ in filter(str.strip, text.split(".")):
            samples = generate_harmonic_tone(
                120 + 100 * strength, 0.3, int(torch.randint(2**31, [])), RATE
            )
            yield 32767 * torch.from_numpy(samples)[None]
            yield torch.zeros(1, RATE * interval_silence // 1000)
