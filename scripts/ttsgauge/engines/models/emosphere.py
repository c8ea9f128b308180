"""EmoSphere-TTS and EmoSphere++: an emotion is a vector in a sphere, whose radius is the knob."""

from collections.abc import Sequence
from dataclasses import replace
from math import pi
from typing import Annotated, ClassVar, Literal, get_args

from pydantic import Field

from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import (
    Knob,
    ReferenceRequirements,
    Request,
    check_emotions,
    check_knobs,
)
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.base import ModelEngine, ModelSettings
from ttsgauge.engines.models.sources import (
    NLTK_SOURCES,
    GitSource,
    HubSource,
    ManualSource,
    ModelScopeSource,
)
from ttsgauge.engines.settings import Tiers
from ttsgauge.io.config_types import Hint, Language, PathName
from ttsgauge.workers.client import Message

# The polar and azimuth angles of each octant's center. The models distinguish only octants.
OCTANTS = {
    "I": (pi / 4, pi / 4),
    "II": (pi / 4, 3 * pi / 4),
    "III": (pi / 4, -3 * pi / 4),
    "IV": (pi / 4, -pi / 4),
    "V": (3 * pi / 4, pi / 4),
    "VI": (3 * pi / 4, 3 * pi / 4),
    "VII": (3 * pi / 4, -3 * pi / 4),
    "VIII": (3 * pi / 4, -pi / 4),
}
NEUTRAL_ANGLES = (0.0, 0.0)  # With a radius of 0, as EmoSphere++ labels neutral training clips.
# Each emotion's most frequent octant in ESD, relative to either model's centers.
DEFAULT_STYLES = {"angry": "V", "happy": "I", "sad": "VII", "surprise": "V"}
_Speaker = Literal["0011", "0012", "0013", "0014", "0015", "0016", "0017", "0018", "0019", "0020"]
# EmoSphere-TTS's IDs are the indices in these two.
EMOTIONS = ("angry", "happy", "neutral", "sad", "surprise")
SPEAKERS = get_args(_Speaker)

_Emotion = Literal["angry", "happy", "sad", "surprise"]
_Octant = Literal["I", "II", "III", "IV", "V", "VI", "VII", "VIII"]


class _SphereSettings(ModelSettings):
    group: str = "A"
    tiers: Tiers | None = Field(default=[0.1, 0.5, 0.9])
    language: Language | None = "en"
    vocoder: PathName | None = None
    nltk_data: PathName | None = None
    styles: dict[_Emotion, _Octant] | None = None

    def get_styles(self) -> dict[str, str]:
        """Return each emotion's octant: the one in `styles`, or else the default."""
        styles = dict(DEFAULT_STYLES)
        styles.update((self.styles or {}).items())
        return styles


class EmoSphereTTSSettings(_SphereSettings):
    speaker: Annotated[_Speaker, Hint('Write "0011" to "0020", in quotes.')] | None = None


class EmoSpherePPSettings(_SphereSettings):
    speaker_encoder: PathName | None = None
    emotion_encoder: PathName | None = None
    steps: int = Field(default=100, ge=1)


def _build_assets(
    model_name: str,
    code_source: GitSource,
    code_patterns: tuple[str, ...],
    checkpoint_url: str,
) -> dict[str, Asset]:
    shared_patterns = ("utils/**/*.py", "data_gen/tts/txt_processors/*.py", "egs/**/*.yaml")
    return {
        "checkout": Asset(
            f"the {model_name} code",
            code_source,
            (*code_patterns, *shared_patterns, "esd_text_emo.txt"),
        ),
        "weights": Asset(
            f"the {model_name} checkpoint",
            ManualSource(
                checkpoint_url,
                "as model_ckpt_steps_N.ckpt, with phone_set.json if the download has one",
            ),
            ("model_ckpt_steps_*[0-9].ckpt",),
            ("phone_set.json",),
        ),
        "vocoder": Asset(
            "the 16 kHz HiFi-GAN vocoder",
            (HubSource("speechbrain/tts-hifigan-libritts-16kHz"),),
            ("hyperparams.yaml", "generator.ckpt"),
        ),
        "nltk_data": Asset(
            "NLTK's tagger and pronouncing dictionary",
            NLTK_SOURCES,
            (
                "taggers/averaged_perceptron_tagger/averaged_perceptron_tagger.pickle",
                "corpora/cmudict/cmudict",
            ),
        ),
    }


class _SphereEngine[SettingsT: _SphereSettings](ModelEngine[SettingsT]):
    adapter = "emosphere"
    environment_name = "emosphere"
    modules: ClassVar[tuple[str, ...]] = ("torch", "speechbrain", "g2p_en", "nltk", "librosa")
    libraries: ClassVar[tuple[str, ...]] = ("torch", "speechbrain", "g2p-en", "nltk", "inflect")
    languages = ("en",)
    knob_name = "radius"
    speaks_neutrally = True

    def build_adapter_request(self, request: Request) -> Message:
        if request.emotion == NEUTRAL:
            angles = NEUTRAL_ANGLES
        else:
            angles = OCTANTS[self.settings.get_styles()[request.emotion]]
        return super().build_adapter_request(request) | {"angles": angles}

    @classmethod
    def adapt_neutral_request(cls, settings: SettingsT, request: Request) -> Request:
        return replace(request, knob=0.0)

    @classmethod
    def check_settings(
        cls, settings: SettingsT, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_knobs(knobs, cls.knob_name, 0, 1)
        check_emotions(emotions, list(DEFAULT_STYLES), "the radius knob")

    @classmethod
    def get_caveat(cls, settings: SettingsT) -> str:
        styles = ", ".join(
            f"{emotion} {octant}" for emotion, octant in settings.get_styles().items()
        )
        return (
            "SpeechBrain's LibriTTS HiFi-GAN replaces the authors' private vocoder, each clip is "
            f"scaled to full peak, and the style octant is fixed ({styles}). The model was trained "
            "on ESD, with radii from the arousal judge's network, so that judge is not "
            "independent of it."
        )


class EmoSphereTTSEngine(_SphereEngine[EmoSphereTTSSettings]):
    settings_model = EmoSphereTTSSettings
    summary = "EmoSphere-TTS, in one of ten ESD voices; the knob is the emotion vector's radius"
    output_version = 1
    modules = (*_SphereEngine.modules, "pycwt")
    assets: ClassVar[dict[str, Asset]] = _build_assets(
        "EmoSphere-TTS",
        GitSource(
            "https://github.com/Choddeok/EmoSphere-TTS",
            "1654de4d6684ed95719b391b9adb010fc4159532",
            2_995_284,
        ),
        ("modules/tts/**/*.py", "modules/commons/*.py"),
        "https://works.do/5eA33VN",
    )

    def build_adapter_request(self, request: Request) -> Message:
        default_speaker = request.speaker if request.speaker in SPEAKERS else SPEAKERS[0]
        return super().build_adapter_request(request) | {
            "speaker_id": SPEAKERS.index(self.settings.speaker or default_speaker),
            "emotion_id": EMOTIONS.index(request.emotion),
        }


class EmoSpherePPEngine(_SphereEngine[EmoSpherePPSettings]):
    settings_model = EmoSpherePPSettings
    summary = (
        "EmoSphere++, which imitates an emotional clip; the knob is the emotion vector's radius"
    )
    output_version = 1
    modules = (*_SphereEngine.modules, "transformers", "funasr", "diffusers", "conformer")
    libraries = (*_SphereEngine.libraries, "transformers", "funasr", "diffusers", "librosa", "soxr")
    assets: ClassVar[dict[str, Asset]] = _build_assets(
        "EmoSphere++",
        GitSource(
            "https://github.com/Choddeok/EmoSpherepp",
            "d1eb188755cbb4ccef9afafcd7c3b496c257b8a1",
            4_109_552,
        ),
        ("models/tts/EmoSpherepp/*.py",),
        "https://works.do/xO6ZtDB",
    ) | {
        "speaker_encoder": Asset(
            "the WavLM speaker encoder",
            (HubSource("microsoft/wavlm-base-sv"),),
            ("config.json", "preprocessor_config.json", "pytorch_model.bin"),
        ),
        "emotion_encoder": Asset(
            "the emotion2vec+ base encoder",
            (ModelScopeSource("iic/emotion2vec_plus_base", extra_files=("tokens.txt",)),),
            ("config.yaml", "model.pt"),
            ("configuration.json",),
        ),
    }

    @classmethod
    def get_reference_requirements(cls, settings: EmoSpherePPSettings) -> ReferenceRequirements:
        # It was trained on the voice and emotion of one utterance, so a short one is enough.
        return ReferenceRequirements(emotion_clip=True, min_seconds=1)
