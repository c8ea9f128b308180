"""EmoKnob: MetaVoice-1B, with the speaker embedding offset along an emotion's direction vector."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field

from ttsgauge.engines.base import Knob, ReferenceRequirements, check_emotions, check_knobs
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.base import ModelEngine, ModelSettings
from ttsgauge.engines.models.sources import GitSource, HubSource, ZipSource
from ttsgauge.engines.settings import Tiers
from ttsgauge.io.config_types import Language, PathName

_METAVOICE_DIRECTORY = "src/metavoice-src-main"
# The archive that deepfilternet 0.5.6 downloads, at the commit of that release.
_ENHANCER_SOURCE = ZipSource(
    "https://raw.githubusercontent.com/Rikorose/DeepFilterNet/"
    "978576aa8400552a4ce9730838c635aa30db5e61/models/DeepFilterNet3.zip",
    7_986_207,
    "49c52edc8947ae1f9bf50d81530beaf3a2c3245aeaf34b6f31ff535cd22284d2",
    remote_path="DeepFilterNet3",
)
_MIN_VOICE_SECONDS = 30  # MetaVoice's minimum reference duration
# The keys of all_emo_dirs.pkl, as spelled there, without neutral.
_SHIPPED_EMOTIONS = (
    *("angry", "happy", "sad", "surprise", "fear", "disgust", "contempt", "charisma"),
    *("empathetic", "desire", "doubt", "empathic pain", "envy", "joy", "romance", "sarcasm"),
    *("tiredness", "triump"),
)


class EmoKnobSettings(ModelSettings):
    group: str = "A"
    language: Language | None = "en"
    # Thirds of 0.5, the highest strength of the basic emotions on the authors' demo page.
    tiers: Tiers | None = Field(default=[0.167, 0.333, 0.5])
    vocoder: PathName | None = None
    codec: PathName | None = None
    enhancer: PathName | None = None
    directions: Literal["corpus", "shipped"] = "corpus"
    pairs: int | None = Field(default=None, ge=1)
    compile: bool = True


class EmoKnobEngine(ModelEngine[EmoKnobSettings]):
    settings_model = EmoKnobSettings
    summary = "EmoKnob on MetaVoice-1B; the knob is the strength of an emotion direction"
    output_version = 1
    adapter = environment_name = "emoknob"
    modules = ("torch", "audiocraft", "df", "librosa", "pydub", "tiktoken", "transformers", "tyro")
    libraries = (
        *("torch", "torchaudio", "audiocraft", "deepfilternet", "deepfilterlib", "julius"),
        *("librosa", "soxr", "tiktoken", "transformers"),
    )
    import_paths = (_METAVOICE_DIRECTORY,)
    languages = ("en",)
    knob_name = "strength"
    speaks_neutrally = True
    assets: ClassVar[dict[str, Asset]] = {
        "checkout": Asset(
            "the EmoKnob code",
            GitSource(
                "https://github.com/tonychenxyz/emoknob", "8acc1621f6b2307d7468541548c00b5a21d44214"
            ),
            (f"{_METAVOICE_DIRECTORY}/fam/**/*.py", "src/all_emo_dirs.pkl"),
        ),
        "weights": Asset(
            "the MetaVoice-1B weights",
            (HubSource("metavoiceio/metavoice-1B-v0.1"),),
            ("first_stage.pt", "second_stage.pt", "speaker_encoder.pt"),
        ),
        "vocoder": Asset(
            "the multi-band diffusion decoder",
            (HubSource("facebook/multiband-diffusion"),),
            ("mbd_comp_8.pt",),
        ),
        "codec": Asset(
            "the 24 kHz EnCodec model",
            (HubSource("facebook/encodec_24khz"),),
            ("config.json", "model.safetensors"),
        ),
        "enhancer": Asset(
            "the DeepFilterNet3 model",
            (_ENHANCER_SOURCE,),
            ("config.ini", "checkpoints/model*.ckpt*"),
        ),
    }

    @classmethod
    def check_settings(
        cls, settings: EmoKnobSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        # At 1, the offset has the same norm as the voice's embedding.
        check_knobs(knobs, cls.knob_name, 0, 1)
        if not settings.gpu:
            raise ValueError("MetaVoice runs only on an NVIDIA GPU. Remove gpu: false.")
        if settings.directions == "shipped":
            check_emotions(emotions, _SHIPPED_EMOTIONS, "EmoKnob's file of directions")
            if settings.pairs is not None:
                raise ValueError(
                    f"shipped directions use no pairs, but pairs is {settings.pairs}. "
                    "Remove pairs or directions."
                )

    @classmethod
    def get_reference_requirements(cls, settings: EmoKnobSettings) -> ReferenceRequirements:
        uses_corpus_directions = settings.directions == "corpus"
        return ReferenceRequirements(
            voice=True,
            emotion_clip=uses_corpus_directions,
            min_seconds=_MIN_VOICE_SECONDS,
            min_voice_seconds=_MIN_VOICE_SECONDS,
        )

    @classmethod
    def get_caveat(cls, settings: EmoKnobSettings) -> str:
        direction_source = (
            "are the authors' own, not this corpus's"
            if settings.directions == "shipped"
            else "come from the cloned speaker's own neutral and emotional clips"
        )
        return (
            f"Its emotion directions {direction_source}. MetaVoice sets every clip to one "
            "loudness, so the loudness baseline says little."
        )
