"""Chatterbox, whose knob exaggerates the emotion of a reference clip."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from ttsgauge.engines.base import Knob, ReferenceRequirements, check_knobs
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.base import CHECKOUT, ModelEngine, ModelSettings
from ttsgauge.engines.models.sources import GitSource, HubSource
from ttsgauge.engines.settings import Tiers
from ttsgauge.io.config_types import Language, Number

_WEIGHT_FILES = ("ve.safetensors", "t3_cfg.safetensors", "s3gen.safetensors", "tokenizer.json")


class ChatterboxSettings(ModelSettings):
    group: str = "A"
    language: Language | None = "en"
    tiers: Tiers | None = Field(default=[0.25, 0.5, 1.0])
    # At 0, upstream builds a batch of one, although its sampler requires two.
    cfg_weight: Number = Field(default=0.5, gt=0, le=1)
    temperature: Number = Field(default=0.8, ge=0.05, le=5)


class ChatterboxEngine(ModelEngine[ChatterboxSettings]):
    settings_model = ChatterboxSettings
    summary = "Chatterbox: exaggerates the emotion of a reference clip"
    output_version = 1
    adapter = environment_name = "chatterbox"
    import_paths = ("src",)
    modules = (
        *("torch", "torchaudio", "transformers", "diffusers", "librosa", "perth", "s3tokenizer"),
        *("conformer", "omegaconf", "safetensors"),
    )
    libraries = (
        *("torch", "torchaudio", "transformers", "tokenizers", "diffusers", "librosa", "soxr"),
        *("resemble-perth", "s3tokenizer"),
    )
    languages = ("en",)
    knob_name = "exaggeration"
    speaks_neutrally = True  # from a neutral reference, at upstream's default exaggeration
    assets: ClassVar[dict[str, Asset]] = {
        CHECKOUT: Asset(
            "the Chatterbox code",
            GitSource(
                "https://github.com/resemble-ai/chatterbox",
                "5de7a54aa4e5e2baadb0182dde554908b48b85c2",
                1_870_043,
            ),
            ("src/chatterbox/tts.py", "src/chatterbox/models/**/*.py"),
        ),
        "weights": Asset(
            "the English Chatterbox weights",
            (HubSource("ResembleAI/chatterbox"),),
            _WEIGHT_FILES,
        ),
    }

    @classmethod
    def check_settings(
        cls, settings: ChatterboxSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_knobs(knobs, cls.knob_name, 0.25, 2)  # the range of upstream's slider
        if settings.prompt is not None:
            raise ValueError("Chatterbox takes its emotion from a reference clip. Remove prompt.")

    @classmethod
    def get_reference_requirements(cls, settings: ChatterboxSettings) -> ReferenceRequirements:
        # The token model's prompt holds 6 s.
        return ReferenceRequirements(emotion_clip=True, min_seconds=6)

    @classmethod
    def get_caveat(cls, settings: ChatterboxSettings) -> str:
        return (
            "Chatterbox has no emotion input. It imitates one real emotional reference at every "
            "tier, so its weak tier need not be neutral; exaggeration also speeds up speech."
        )
