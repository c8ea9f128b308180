"""The `quality` section of the config, and the models that it selects."""

from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from ttsgauge.asr import cer, voice_activity
from ttsgauge.cache.model_weights import WeightSource
from ttsgauge.io.config_model import ConfigModel
from ttsgauge.io.config_types import PathName
from ttsgauge.quality.measures import MOS, SPEAKER_SIMILARITY


class PackagedModel(NamedTuple):
    """A model whose weights are a file of its authors' Python distribution."""

    title: str
    distribution: str
    file: str

    def get_path(self) -> Path:
        return Path(str(metadata.distribution(self.distribution).locate_file(self.file)))


DISTILL_MOS = PackagedModel("Distill-MOS", "distillmos", "distillmos/weights/distill_mos_v7.pt")
RESEMBLYZER = PackagedModel("Resemblyzer", "resemblyzer", "resemblyzer/pretrained.pt")
PACKAGED_MODELS = {model.distribution: model for model in (DISTILL_MOS, RESEMBLYZER)}
AUDIO_LIBRARIES = (
    *("distillmos", "xls-r-sqa", "resemblyzer", "torch", "torchaudio", "transformers"),
    *("praat-parselmouth", "pyloudnorm", *voice_activity.LIBRARIES),
)
LIBRARIES = AUDIO_LIBRARIES + cer.LIBRARIES
DEVICE_TITLE, CPU_SETTING = "The quality job", "quality.gpu: false"
_SPEAKER_MODEL_FILES = {
    "config": ["config.json"],
    "preprocessor": ["preprocessor_config.json"],
    "model": ["model.safetensors", "pytorch_model.bin"],
}


class QualityConfig(ConfigModel):
    enabled: bool = True
    speaker_model: PathName | None = None  # an x-vector model of transformers; default: RESEMBLYZER
    gpu: bool = True

    def get_weight_source(self) -> WeightSource | None:
        """Return the files of `speaker_model`. Raise ValueError if it names no model."""
        if not self.speaker_model:
            return None
        return WeightSource.from_name(self.speaker_model, _SPEAKER_MODEL_FILES)

    def list_distributions(self) -> list[str]:
        """List the keys of PACKAGED_MODELS that are used."""
        models = [DISTILL_MOS] if self.speaker_model else [DISTILL_MOS, RESEMBLYZER]
        return [model.distribution for model in models]

    def get_model_titles(self) -> dict[str, str]:
        """Return the title of each measure's model. A directory's title is its base name."""
        speaker_title = RESEMBLYZER.title
        if source := self.get_weight_source():
            speaker_title = Path(source.location).name if source.local else source.location
        return {MOS: DISTILL_MOS.title, SPEAKER_SIMILARITY: speaker_title}
