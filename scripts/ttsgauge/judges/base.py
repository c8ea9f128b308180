"""The judge interface: a batch of clips in, a feature vector for each clip out."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ttsgauge.cache.model_weights import Weights, WeightSource
from ttsgauge.core.audio import Samples
from ttsgauge.core.errors import ClipError
from ttsgauge.io.config_model import ConfigModel

Features = NDArray[np.float64]
# JSON values that identify a judge's features. Scale files store them under `recipe`.
FeatureSpec = dict[str, object]


class JudgeSettings(ConfigModel):
    """A judge's section of the config. Every field needs a default.

    A boolean field named `gpu` makes the judge's jobs hold the GPU resource while it is true.
    """

    @property
    def requests_gpu(self) -> bool:
        return bool(getattr(self, "gpu", False))

    @property
    def is_fine_tuned(self) -> bool:
        """Whether a field `fine_tuned` says that the weights are not the published ones."""
        return bool(getattr(self, "fine_tuned", False))


class Judge[SettingsT: JudgeSettings](ABC):
    """The constructor loads the model. The class methods describe the judge without loading it.

    With `needs_ranker`, the score is a weighted sum of the features, with weights fitted for each
    emotion. Otherwise it is the first feature.
    """

    title: ClassVar[str]  # in tables and figures
    summary: ClassVar[str]  # in `ttsgauge list` and the notes of the table
    settings_model: ClassVar[type[JudgeSettings]] = JudgeSettings
    # The distributions whose versions are part of the cache key of the features.
    libraries: ClassVar[tuple[str, ...]] = ()
    # Its jobs get several threads, for PyTorch or for `core.threads.map_concurrently`.
    uses_threads: ClassVar[bool] = False
    needs_ranker: ClassVar[bool] = False
    # Its rankers are trained on acted levels. A corpus without levels only anchors shipped ones.
    fits_levels: ClassVar[bool] = False
    # The baseline responds to gain by design, so its findings need no minimum effect.
    is_baseline: ClassVar[bool] = False
    # The tie margin, in score units, for emotions without anchors.
    resolution: ClassVar[float] = 0.01

    def __init__(self, settings: SettingsT, weights: Weights | None) -> None:
        self.settings = settings

    @abstractmethod
    def extract_features(self, clips: list[Samples]) -> list[Features | ClipError]:
        """Return a 1-D array for each clip (mono, 16 kHz), or a ClipError if it has no score."""

    @classmethod
    def get_weight_source(cls, settings: SettingsT) -> WeightSource | None:
        """Return the model files to fetch. Raise ValueError if `settings` name no valid model."""
        return None

    @classmethod
    def describe_features(cls, settings: SettingsT, weights: Weights | None) -> FeatureSpec:
        """Return the feature spec: by default, `settings` without `gpu`, and the weights' digest.

        The result is part of the cache key, and a scale applies only if it stores an equal value.
        """
        spec: FeatureSpec = settings.to_dict()
        spec.pop("gpu", None)
        if weights:
            spec["weights"] = weights.digest
        return spec

    @classmethod
    def get_channel_weight(cls, settings: SettingsT) -> float:
        """Return the weight of channel changes as similar pairs in a ranker's fit. 0 omits them."""
        return 0

    @classmethod
    def get_direction(cls, emotion: str, anchor_distance: float | None) -> int:
        """Return 1 if a higher score means a stronger `emotion`, or -1 if a lower one does.

        `anchor_distance` is the mean score of real emotional speech minus that of real neutral
        speech, or None without anchors.
        """
        return 1

    @classmethod
    def get_feature_names(cls) -> list[str]:
        """Return the keys of a ranker's weights, in the order of the feature vector."""
        raise NotImplementedError(
            f"{cls.__name__} sets needs_ranker, so it must override get_feature_names"
        )
