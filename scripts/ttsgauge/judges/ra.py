"""Relative Attributes: openSMILE's IS09 features, weighted by one ranker per emotion."""

from ttsgauge.asr import voice_activity
from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import Samples
from ttsgauge.core.errors import ClipError
from ttsgauge.core.threads import map_concurrently
from ttsgauge.judges.base import Features, FeatureSpec, Judge, JudgeSettings
from ttsgauge.judges.features.is09 import extract_is09_features, get_is09_feature_names
from ttsgauge.judges.features.level import check_duration, match_level
from ttsgauge.judges.features.trimming import trim_to_speech

CHANNEL_WEIGHT = 10


class RelativeAttributesSettings(JudgeSettings):
    level_match: bool = True


class RelativeAttributesJudge(Judge[RelativeAttributesSettings]):
    title = "RA"
    summary = "Relative Attributes on IS09 features, a ranker of emotional over neutral speech"
    settings_model = RelativeAttributesSettings
    libraries = ("opensmile", *voice_activity.LIBRARIES)
    uses_threads = True
    needs_ranker = True

    def extract_features(self, clips: list[Samples]) -> list[Features | ClipError]:
        return map_concurrently(self._extract_clip_features, clips)

    def _extract_clip_features(self, clip: Samples) -> Features | ClipError:
        speech = match_level(trim_to_speech(clip)) if self.settings.level_match else clip
        return check_duration(speech) or extract_is09_features(speech)

    @classmethod
    def describe_features(
        cls, settings: RelativeAttributesSettings, weights: Weights | None
    ) -> FeatureSpec:
        spec: FeatureSpec = {"features": "IS09", "level_match": settings.level_match}
        return spec | {"trimming": "VAD"} if settings.level_match else spec

    @classmethod
    def get_channel_weight(cls, settings: RelativeAttributesSettings) -> float:
        return CHANNEL_WEIGHT if settings.level_match else 0

    @classmethod
    def get_feature_names(cls) -> list[str]:
        return list(get_is09_feature_names())
