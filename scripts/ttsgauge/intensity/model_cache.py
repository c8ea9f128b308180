"""Keep judges, recognizers and quality models loaded between calls of the Python API."""

from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.asr.transcription import Transcriber
from ttsgauge.cache.model_weights import Weights, WeightSource, resolve_weights
from ttsgauge.core.errors import raise_problems
from ttsgauge.core.hashing import compute_digest
from ttsgauge.judges.base import JudgeSettings
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.quality.analyzer import QualityAnalyzer
from ttsgauge.quality.config import QualityConfig


class ModelCache:
    """Holds models, never results. A model is loaded again when its files change."""

    def __init__(self) -> None:
        self._weights: dict[str, tuple[str, Weights]] = {}  # with their source's stat digest
        self._extractors: dict[tuple[str, str], FeatureExtractor] = {}
        self._transcribers: dict[RecognizerSpec, Transcriber] = {}
        self._analyzer: QualityAnalyzer | None = None

    def get_extractor(self, judge: str, settings: JudgeSettings) -> FeatureExtractor:
        source = get_judge_class(judge).get_weight_source(settings)
        weights = self._get_weights(source) if source else None
        key = judge, compute_digest(settings.to_dict())
        if key not in self._extractors or self._extractors[key].weights is not weights:
            self._extractors[key] = FeatureExtractor(judge, settings, weights)
        return self._extractors[key]

    def get_transcriber(self, spec: RecognizerSpec, batch_size: int | None) -> Transcriber:
        """Return the transcriber of `spec`. Raise UserError if its environment is incomplete."""
        transcriber = self._transcribers.get(spec)
        if not transcriber and spec.environment:
            remedy = "In score_clips, the argument for that interpreter is asr_python."
            problems = spec.environment.find_missing_requirements()
            raise_problems([f"{problem} {remedy}" for problem in problems])
        weights = self._get_weights(spec.weights)
        if not transcriber or transcriber.weights is not weights:
            if transcriber:
                transcriber.unload_model()
            transcriber = self._transcribers[spec] = Transcriber(spec, weights, batch_size)
        return transcriber

    def get_analyzer(self, config: QualityConfig) -> QualityAnalyzer:
        source = config.get_weight_source()
        weights = self._get_weights(source) if source else None
        analyzer = self._analyzer
        if not analyzer or analyzer.weights is not weights or analyzer.gpu != config.gpu:
            analyzer = self._analyzer = QualityAnalyzer(weights, config.gpu)
        return analyzer

    def unload_models(self) -> None:
        self._analyzer = None
        self._weights.clear()
        self._extractors.clear()
        while self._transcribers:
            self._transcribers.popitem()[1].unload_model()

    def _get_weights(self, source: WeightSource) -> Weights:
        """Return the same object for as long as the files of `source` are unmodified."""
        stat_digest = source.compute_stat_digest()
        cached_digest, weights = self._weights.get(source.slug, ("", None))
        if not weights or cached_digest != stat_digest or weights.is_modified:
            weights = resolve_weights(source)
            self._weights[source.slug] = stat_digest, weights
        return weights
