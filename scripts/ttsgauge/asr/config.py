"""The `gate` section of the config."""

from typing import Literal

from pydantic import Field, field_validator

from ttsgauge.asr.whisper.models import DEFAULT_MODELS
from ttsgauge.io.config_model import ConfigModel
from ttsgauge.io.config_types import Language, Number, PathName, Timeout

PARAFORMER = "paraformer-zh"  # the value of gate.model that selects Paraformer


class ParaformerConfig(ConfigModel):
    model: PathName = "funasr/paraformer-zh"
    python: PathName | None = None
    gpu: bool | None = None  # defaults to gate.gpu
    timeout: Timeout = 120
    load_timeout: Timeout = 600


class GateConfig(ConfigModel):
    enabled: bool = True
    max_cer: Number = Field(default=0.15, ge=0, le=1)
    # After validation, this is a dict with a model for every language.
    model: PathName | dict[Language, PathName] = Field(default={}, validate_default=True)
    decoding: Literal["fast", "full"] = "fast"
    gpu: bool = True
    batch_size: int | None = Field(default=None, ge=1, le=256)  # The default depends on the device.
    paraformer: ParaformerConfig = Field(default_factory=ParaformerConfig)

    def get_model(self, language: str) -> str:
        """Return the name or path of the model that transcribes `language`."""
        assert isinstance(self.model, dict)
        models: dict[str, str] = dict(self.model.items())
        return models[language]

    @field_validator("model")
    @classmethod
    def _expand_model(cls, model: str | dict[str, str]) -> dict[str, str]:
        """Apply a single name to every language that it supports, and default the others."""
        if isinstance(model, str):
            model = dict.fromkeys(["zh"] if model.lower() == PARAFORMER else DEFAULT_MODELS, model)
        return DEFAULT_MODELS | model
