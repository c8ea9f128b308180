"""VALL-E X, which has no emotion input: it continues a reference clip in the same style."""

from collections.abc import Sequence
from typing import ClassVar

from ttsgauge.engines.base import Knob, ReferenceRequirements
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.base import CHECKOUT, ModelEngine, ModelSettings
from ttsgauge.engines.models.sources import GitSource, HubSource, UrlSource
from ttsgauge.io.config_types import PathName

# The file name has the prefix of its SHA-256, which the encodec package checks.
_CODEC_SOURCE = UrlSource(
    "https://dl.fbaipublicfiles.com/encodec/v0/encodec_24khz-d7cc33bc.th", 93_171_529, "d7cc33bc"
)


class VallexSettings(ModelSettings):
    group: str = "B"
    codec: PathName | None = None
    vocoder: PathName | None = None


class VallexEngine(ModelEngine[VallexSettings]):
    settings_model = VallexSettings
    summary = "VALL-E X: imitates an emotional reference clip, and has no knob"
    output_version = 1
    adapter = environment_name = "vallex"
    modules = (
        *("torch", "torchaudio", "soundfile", "encodec", "vocos", "tokenizers", "langid", "jieba"),
        *("pypinyin", "cn2an", "eng_to_ipa", "inflect", "unidecode"),
        *("whisper", "nltk", "sudachipy", "matplotlib"),  # imported, but never called
    )
    libraries = (
        *("torch", "torchaudio", "encodec", "vocos", "tokenizers", "jieba", "pypinyin", "cn2an"),
        *("eng-to-ipa", "inflect", "unidecode"),
    )
    languages = ("en", "zh")
    speaks_neutrally = True  # from a neutral reference
    assets: ClassVar[dict[str, Asset]] = {
        CHECKOUT: Asset(
            "the VALL-E X code",
            GitSource(
                "https://github.com/Plachtaa/VALL-E-X",
                "3faaf8ccadb154d63b38070caf518ce9309ea0f4",
                40_045_115,
            ),
            (
                *("macros.py", "data/*.py", "models/*.py", "modules/*.py", "utils/*.py"),
                *("utils/g2p/*.py", "utils/g2p/bpe_69.json"),
            ),
        ),
        "weights": Asset(
            "the VALL-E X checkpoint",
            (HubSource("Plachta/VALL-E-X", remote_path="vallex-checkpoint.pt"),),
        ),
        "codec": Asset(
            "the 24 kHz EnCodec checkpoint",
            (_CODEC_SOURCE,),
        ),
        "vocoder": Asset(
            "the Vocos vocoder for EnCodec",
            (HubSource("charactr/vocos-encodec-24khz"),),
            ("config.yaml", "pytorch_model.bin"),
        ),
    }

    @classmethod
    def check_settings(
        cls, settings: VallexSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        if any(knob is not None for knob in knobs):
            raise ValueError(
                f"VALL-E X has no knob, but the tiers are {list(knobs)}. Remove tiers."
            )
        if settings.prompt is not None:
            raise ValueError("VALL-E X takes its emotion from a reference clip. Remove prompt.")

    @classmethod
    def get_reference_requirements(cls, settings: VallexSettings) -> ReferenceRequirements:
        return ReferenceRequirements(emotion_clip=True, text=True, min_seconds=3, max_seconds=15)

    @classmethod
    def get_caveat(cls, settings: VallexSettings) -> str:
        return (
            "VALL-E X is an unofficial reimplementation with no emotion input. It imitates a real "
            "emotional clip of the speaker, so its scores reflect that clip's intensity."
        )
