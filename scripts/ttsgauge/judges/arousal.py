"""audEERING's dimensional emotion model. The score is its arousal output."""

from ttsgauge.cache.model_weights import Weights, WeightSource
from ttsgauge.core.audio import Samples
from ttsgauge.core.errors import ClipError
from ttsgauge.io.config_types import PathText
from ttsgauge.judges.base import Features, FeatureSpec, Judge, JudgeSettings

PUBLISHED_MODEL = "audeering/wav2vec2-large-robust-12-ft-emotion-msp-dim"


class ArousalSettings(JudgeSettings):
    model: PathText = PUBLISHED_MODEL
    fine_tuned: bool = False
    gpu: bool = True


class ArousalJudge(Judge[ArousalSettings]):
    title = "Arousal"
    summary = "the arousal output of audEERING's wav2vec 2.0 model (CC BY-NC-SA 4.0)"
    settings_model = ArousalSettings
    libraries = ("torch", "transformers")
    uses_threads = True
    resolution = 0.001

    def __init__(self, settings: ArousalSettings, weights: Weights | None) -> None:
        from ttsgauge.judges.features.dimensional_model import DimensionalModel

        super().__init__(settings, weights)
        assert weights
        self._model = DimensionalModel(weights, settings.gpu)
        resembles_published = settings.model == PUBLISHED_MODEL or self._model.has_published_shape
        if resembles_published and not settings.fine_tuned:
            self._model.check_silence_output()

    def extract_features(self, clips: list[Samples]) -> list[Features | ClipError]:
        return list(self._model.predict_dimensions(clips))

    @classmethod
    def get_weight_source(cls, settings: ArousalSettings) -> WeightSource:
        files = {"config": ["config.json"], "model": ["model.safetensors", "pytorch_model.bin"]}
        return WeightSource.from_name(settings.model, files)

    @classmethod
    def describe_features(cls, settings: ArousalSettings, weights: Weights | None) -> FeatureSpec:
        assert weights
        return {"weights": weights.digest}

    @classmethod
    def get_direction(cls, emotion: str, anchor_distance: float | None) -> int:
        is_decreasing = emotion == "sad" if anchor_distance is None else anchor_distance < 0
        return -1 if is_decreasing else 1
