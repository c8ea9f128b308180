"""CosyVoice3, which clones a neutral voice and takes the emotion from an instruction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.errors import EngineUnavailableError
from ttsgauge.engines.base import Knob, ReferenceRequirements
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.prompted import PromptedEngine, PromptedSettings
from ttsgauge.engines.models.sources import GitSource, HubSource, ModelScopeSource
from ttsgauge.io.config_types import PathName
from ttsgauge.workers.environment import Environment, VersionLimit

# Upstream's llm.py passes an attention mask of length 1 beside its key-value cache. Later releases
# pad that mask with zeros, which hides the text from every speech token but the first.
TRANSFORMERS_LIMIT = VersionLimit(
    "transformers", (4, 53), "4.51.3", "CosyVoice3 ignores its text, without an error"
)


class CosyVoice3Settings(PromptedSettings):
    wetext: PathName | None = None
    stream: bool = False


class CosyVoice3Engine(PromptedEngine[CosyVoice3Settings]):
    settings_model = CosyVoice3Settings
    summary = "CosyVoice3: a cloned voice, with the emotion worded in an instruction"
    output_version = 1
    adapter = environment_name = "cosyvoice3"
    import_paths = (".", "third_party/Matcha-TTS")
    modules = (
        *("conformer", "diffusers", "gdown", "hydra", "hyperpyyaml", "inflect", "librosa"),
        *("lightning", "matplotlib", "modelscope", "onnxruntime", "pyarrow", "pyworld", "rich"),
        *("soundfile", "torch", "torchaudio", "transformers", "wetext", "wget", "whisper"),
        "x_transformers",
    )
    libraries = (
        *("torch", "torchaudio", "transformers", "x-transformers", "onnxruntime"),
        *("onnxruntime-gpu", "openai-whisper", "librosa", "numpy", "wetext"),
    )
    assets: ClassVar[dict[str, Asset]] = {
        "checkout": Asset(
            "the CosyVoice code with its Matcha-TTS submodule",
            GitSource(
                "https://github.com/FunAudioLLM/CosyVoice",
                "ace7c47f41bbd303aa6bf1ea80e6f9fbd595cd40",
                3_898_821,
            ),
            ("cosyvoice/**/*.py", "third_party/Matcha-TTS/matcha/**/*.py"),
        ),
        "weights": Asset(
            "the CosyVoice3 weights",
            (HubSource("FunAudioLLM/Fun-CosyVoice3-0.5B-2512"),),
            (
                *("cosyvoice3.yaml", "llm.pt", "flow.pt", "hift.pt", "campplus.onnx"),
                *("speech_tokenizer_v3.onnx", "CosyVoice-BlankEN"),
            ),
        ),
        "wetext": Asset(
            "wetext's rules for reading numbers",
            (ModelScopeSource("pengzhendong/wetext"),),
            (
                "zh/tn/tagger.fst",
                "zh/tn/verbalizer.fst",
                "en/tn/tagger.fst",
                "en/tn/verbalizer.fst",
            ),
        ),
    }
    # Both follow instructions in upstream's list of those that the model supports.
    prompt_templates: ClassVar[dict[str, str]] = {
        "zh": "请{degree}{emotion}地说一句话。",
        "en": "Please say a sentence in a {degree} {emotion} voice.",
    }
    emotion_words: ClassVar[dict[str, dict[str, str]]] = {
        "zh": {"angry": "生气", "happy": "开心", "sad": "伤心"}
        | {"surprise": "惊讶", "fear": "害怕", "disgust": "厌恶"}
    }

    def __init__(self, settings: CosyVoice3Settings, weights: Weights | None) -> None:
        if problem := next(self.get_environment(settings).find_version_problems(), None):
            raise EngineUnavailableError(problem)
        super().__init__(settings, weights)

    @classmethod
    def get_environment(cls, settings: CosyVoice3Settings) -> Environment:
        return replace(super().get_environment(settings), version_limits=(TRANSFORMERS_LIMIT,))

    @classmethod
    def check_settings(
        cls, settings: CosyVoice3Settings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        super().check_settings(settings, knobs, emotions)
        prompt_text = " ".join(map(str, [settings.prompt or "", *knobs]))
        if "<|" in prompt_text or "You are a helpful assistant" in prompt_text:
            raise ValueError(
                "ttsgauge adds 'You are a helpful assistant.' and <|endofprompt|>. "
                "Write only the instruction that goes between them."
            )

    @classmethod
    def get_required_assets(cls, settings: CosyVoice3Settings) -> dict[str, Asset]:
        assets = dict(cls.assets)
        if settings.wetext is None:
            del assets["wetext"]
        return assets

    @classmethod
    def get_reference_requirements(cls, settings: CosyVoice3Settings) -> ReferenceRequirements:
        return ReferenceRequirements(voice=True, max_seconds=30)

    @classmethod
    def get_caveat(cls, settings: CosyVoice3Settings) -> str:
        return (
            "CosyVoice3 has no intensity input, so any tiers are wordings of its instruction. "
            "Its authors list emotion instructions only in Chinese, for very (非常) angry, happy "
            "and sad."
        )
