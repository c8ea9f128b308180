"""EmotiVoice, whose built-in voices take their emotion from the embedding of a prompt."""

from typing import ClassVar

from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.prompted import PromptedEngine, PromptedSettings
from ttsgauge.engines.models.sources import NLTK_SOURCES, GitSource, HubSource, ModelScopeSource
from ttsgauge.io.config_types import PathName, PathText


class EmotiVoiceSettings(PromptedSettings):
    simbert: PathName | None = None
    nltk_data: PathName | None = None
    voice: int | PathText = 8051


class EmotiVoiceEngine(PromptedEngine[EmotiVoiceSettings]):
    settings_model = EmotiVoiceSettings
    summary = "EmotiVoice: a built-in voice, with the emotion worded in a style prompt"
    output_version = 1
    adapter = environment_name = "emotivoice"
    modules = (
        *("g2p_en", "jieba", "nltk", "numba", "pypinyin", "pypinyin_dict", "scipy", "soundfile"),
        *("torch", "transformers", "yacs"),
    )
    libraries = ("torch", "transformers", "g2p-en", "nltk", "jieba", "pypinyin", "pypinyin-dict")
    assets: ClassVar[dict[str, Asset]] = {
        "checkout": Asset(
            "the EmotiVoice code",
            GitSource(
                "https://github.com/netease-youdao/EmotiVoice",
                "bc2de8c9eb1121237958ef154cb171e7faefc769",
                7_780_161,
            ),
            (
                *("inference_am_vocoder_joint.py", "frontend*.py", "cn2an/*.py", "models/**/*.py"),
                *("config/joint/config.*", "data/youdao/text", "lexicon/librispeech-lexicon.txt"),
            ),
        ),
        "weights": Asset(
            "the EmotiVoice weights",
            (ModelScopeSource("syq163/outputs"),),
            (
                "prompt_tts_open_source_joint/ckpt/g_00140000",
                "style_encoder/ckpt/checkpoint_163431",
            ),
        ),
        "simbert": Asset(
            "the SimBERT model",
            (HubSource("WangZeJun/simbert-base-chinese"),),
            ("config.json", "vocab.txt", "*model.*"),
            ("*token*.json",),
        ),
        "nltk_data": Asset(
            "NLTK's dictionary and tagger",
            NLTK_SOURCES,
            ("corpora/cmudict*", "taggers/averaged_perceptron_tagger*"),
        ),
    }
    # The labels of its style encoder's emotion classes.
    emotion_words: ClassVar[dict[str, dict[str, str]]] = {
        "zh": {"angry": "生气", "happy": "开心", "sad": "悲伤"}
        | {"surprise": "惊讶", "fear": "恐惧", "disgust": "厌恶"}
    }

    @classmethod
    def get_caveat(cls, settings: EmotiVoiceSettings) -> str:
        caveat = (
            "EmotiVoice has no intensity input, so any tiers are wordings of its style prompt; "
            f"its emotion labels have no degrees. The voice is its built-in {settings.voice}."
        )
        if settings.language == "en":
            caveat += " Its prompts are read by a Chinese BERT, which may not follow English ones."
        return caveat
