"""IndexTTS2, run from its checkout."""

from dataclasses import asdict
from typing import ClassVar

from ttsgauge.engines.base import Request
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.base import ModelEngine, ModelSettings
from ttsgauge.engines.models.indextts2_family import (
    IndexTts2Family,
    IndexTts2FamilySettings,
    build_conditioning,
)
from ttsgauge.engines.models.sources import GitSource, HubSource
from ttsgauge.workers.client import Message

_WEIGHT_FILES = (
    "config.yaml",
    "gpt.pth",
    "s2mel.pth",
    "bpe.model",
    "wav2vec2bert_stats.pt",
    "feat1.pt",
    "feat2.pt",
    "hf_cache/w2v-bert-2.0/config.json",
    "hf_cache/w2v-bert-2.0/preprocessor_config.json",
    "hf_cache/w2v-bert-2.0/model.safetensors",
    "hf_cache/semantic_codec_model.safetensors",
    "hf_cache/campplus_cn_common.bin",
    "hf_cache/bigvgan/config.json",
    "hf_cache/bigvgan/bigvgan_generator.pt",
)
# The last four are laid out as by upstream's `ensure_models_available`.
_WEIGHT_SOURCES = (
    HubSource("IndexTeam/IndexTTS-2"),
    HubSource("facebook/w2v-bert-2.0", local_path="hf_cache/w2v-bert-2.0"),
    HubSource(
        "amphion/MaskGCT",
        "semantic_codec/model.safetensors",
        "hf_cache/semantic_codec_model.safetensors",
    ),
    HubSource("funasr/campplus", local_path="hf_cache"),
    HubSource("nvidia/bigvgan_v2_22khz_80band_256x", local_path="hf_cache/bigvgan"),
)


class IndexTts2Settings(IndexTts2FamilySettings, ModelSettings):
    fp16: bool = False


class IndexTts2Engine(IndexTts2Family[IndexTts2Settings], ModelEngine[IndexTts2Settings]):
    settings_model = IndexTts2Settings
    summary = "IndexTTS2: clones a voice, and mixes in an emotion by emo_alpha"
    output_version = 1
    adapter = environment_name = "indextts2"
    modules = (
        *("audiotools", "einops", "librosa", "modelscope", "munch", "omegaconf", "safetensors"),
        *("sentencepiece", "tn", "torch", "torchaudio", "transformers", "whisper"),
    )
    libraries = (
        *("librosa", "numpy", "sentencepiece", "soxr", "torch", "torchaudio", "transformers"),
        "wetextprocessing",
    )
    assets: ClassVar[dict[str, Asset]] = {
        "checkout": Asset(
            "the IndexTTS code",
            GitSource(
                "https://github.com/index-tts/index-tts",
                "ee40fa7d6c6b8a2c7f06105f9f1e65775b74868c",
                40_327_999,
            ),
            (
                "indextts/infer_v2.py",
                *(f"indextts/{part}/**/*.py" for part in ("codec", "gpt", "s2mel", "utils")),
            ),
        ),
        "weights": Asset(
            "the IndexTTS-2 weights",
            _WEIGHT_SOURCES,
            _WEIGHT_FILES,
            optional_patterns=("glossary.yaml",),
        ),
    }

    @classmethod
    def build_adapter_settings(cls, settings: IndexTts2Settings) -> Message:
        return settings.to_dict() | {"tracked_files": _WEIGHT_FILES}

    def build_adapter_request(self, request: Request) -> Message:
        conditioning = build_conditioning(request, self.settings.emotion_from)
        return {"text": request.text, "seed": request.seed} | asdict(conditioning)
