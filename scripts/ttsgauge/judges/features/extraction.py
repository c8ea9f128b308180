"""Extract a judge's features for many clips, through the result cache."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ttsgauge.cache.model_weights import Weights
from ttsgauge.cache.result_cache import AudioSource, BatchModel, analyze_clips
from ttsgauge.cache.source_hash import compute_code_digest, compute_source_digest
from ttsgauge.core.errors import ClipError
from ttsgauge.core.hashing import compute_digest, get_package_versions
from ttsgauge.core.logging import get_logger
from ttsgauge.judges.base import Features, FeatureSpec, Judge, JudgeSettings
from ttsgauge.judges.registry import get_judge_class

logger = get_logger(__name__)

BATCH_SIZE = 32
_STORED_DTYPE = "<f4"


@dataclass(eq=False)
class FeatureExtractor:
    """A configured judge. Its model loads at the first cache miss, and then stays loaded."""

    judge: str
    settings: JudgeSettings
    weights: Weights | None = None
    is_version2: bool = False
    _loaded_judge: Judge[Any] | None = field(default=None, init=False, repr=False)

    @classmethod
    def from_record(
        cls, judge: str, settings: Mapping[str, object], weights_record: Path | None
    ) -> FeatureExtractor:
        """Create a job's extractor from plain `settings` and the output of `fetch_weights`."""
        weights = Weights.from_record(weights_record) if weights_record else None
        return cls(judge, get_judge_class(judge).settings_model.from_dict(settings), weights)

    @property
    def judge_class(self) -> type[Judge[Any]]:
        return get_judge_class(self.judge, self.is_version2)

    @property
    def feature_spec(self) -> FeatureSpec:
        return self.judge_class.describe_features(self.settings, self.weights)

    @cached_property
    def version2_extractor(self) -> FeatureExtractor:
        """The extractor of the features in a scale file of format version 2."""
        return replace(self, is_version2=True)

    def select_version(self, feature_spec: FeatureSpec) -> FeatureExtractor:
        """Return the extractor of `feature_spec`, the `recipe` of a scale from `select_scale`."""
        return self if feature_spec == self.feature_spec else self.version2_extractor

    def extract_features[SourceT: AudioSource](
        self, sources: Iterable[SourceT], *, cache_path: Path | None, label: str
    ) -> dict[SourceT, Features | ClipError]:
        """Return each source's features, or the ClipError from their extraction.

        Features are rounded to float32, with or without a cache. `label` prefixes progress lines.
        """
        model_key = compute_digest(
            self.feature_spec,
            compute_source_digest(self.judge_class.__module__),
            compute_code_digest(Path(__file__)),
            get_package_versions(self.judge_class.libraries),
        )
        results = analyze_clips(
            sources,
            partial(self._load_model, label),
            cache_path=cache_path,
            model_key=model_key,
            batch_size=BATCH_SIZE,
            label=label,
        )
        return {source: _decode_features(result) for source, result in results.items()}

    def _load_model(self, label: str) -> BatchModel:
        if not self._loaded_judge:
            logger.info(f"{label}: loading the model")
            self._loaded_judge = self.judge_class(self.settings, self.weights)
        judge = self._loaded_judge
        return lambda clips: list(map(self._encode_features, judge.extract_features(clips)))

    def _encode_features(self, features: Features | ClipError) -> bytes | ClipError:
        if isinstance(features, ClipError):
            return features
        if not np.isfinite(features).all():
            return ClipError(f"{self.judge} gave no finite score for the clip")
        return np.asarray(features, _STORED_DTYPE).tobytes()


def _decode_features(result: bytes | ClipError) -> Features | ClipError:
    if isinstance(result, ClipError):
        return result
    return np.frombuffer(result, _STORED_DTYPE).astype(float)
