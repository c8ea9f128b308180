"""The features that scales of format version 2 were fitted on: trimmed by level, without a VAD."""

import numpy as np

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.core.errors import ClipError
from ttsgauge.core.threads import map_concurrently
from ttsgauge.judges.base import Features, FeatureSpec
from ttsgauge.judges.features.is09 import extract_is09_features, get_is09_feature_names
from ttsgauge.judges.features.level import (
    WINDOW_SAMPLES,
    check_duration,
    match_level,
    sum_windows,
    trim_silence,
)
from ttsgauge.judges.features.prosody import UNVOICED_HZ, track_pitch
from ttsgauge.judges.graded import GradedJudge, GradedSettings
from ttsgauge.judges.ra import RelativeAttributesJudge, RelativeAttributesSettings

PROSODY_FEATURES = ("log_duration", "log_span", "log_sounding", "pitch_level", "pitch_range")
ACTIVE_BELOW_PEAK_DB = 25


class Version2RelativeAttributesJudge(RelativeAttributesJudge):
    def _extract_clip_features(self, clip: Samples) -> Features | ClipError:
        speech = match_level(trim_silence(clip))
        return check_duration(speech) or extract_is09_features(speech)

    @classmethod
    def describe_features(
        cls, settings: RelativeAttributesSettings, weights: Weights | None
    ) -> FeatureSpec:
        return {"features": "IS09", "level_match": settings.level_match}


class Version2GradedJudge(GradedJudge):
    libraries = ("opensmile", *GradedJudge.libraries)
    encoder_blocks = (4, 6)

    def _prepare_speech(self, clip: Samples) -> Samples:
        return match_level(trim_silence(clip))

    def _extract_speech_features(self, clips: list[Samples]) -> list[Features]:
        uniform_weights = [np.ones(len(clip)) for clip in clips]
        feature_groups = zip(
            map_concurrently(extract_is09_features, clips),
            self._encoder.compute_mean_states(clips, uniform_weights),
            map(extract_prosody_features, clips),
            strict=True,
        )
        return list(map(np.concatenate, feature_groups))

    @classmethod
    def describe_features(cls, settings: GradedSettings, weights: Weights | None) -> FeatureSpec:
        assert weights
        return {
            "features": "IS09, prosody",
            "level_match": True,
            "encoder_sha256": weights.sha256["model"],
            "blocks": list(cls.encoder_blocks),
        }

    @classmethod
    def get_feature_names(cls) -> list[str]:
        return [*get_is09_feature_names(), *cls._get_encoder_feature_names(), *PROSODY_FEATURES]


def extract_prosody_features(speech: Samples) -> Features:
    """Return PROSODY_FEATURES: three log durations, then the median and IQR of log2 pitch."""
    energy = sum_windows(np.square(speech, dtype=np.float64))
    active_starts = np.flatnonzero(energy >= energy.max() / 10 ** (ACTIVE_BELOW_PEAK_DB / 10))
    sample_counts = [
        len(speech),
        active_starts[-1] - active_starts[0] + WINDOW_SAMPLES,
        len(active_starts) + WINDOW_SAMPLES,
    ]
    _, frequencies, _ = track_pitch(speech)
    voiced_frequencies = frequencies[frequencies > 0] if frequencies.any() else [UNVOICED_HZ]
    lower_quartile, median, upper_quartile = np.percentile(
        np.log2(voiced_frequencies), [25, 50, 75]
    )
    return np.array(
        [*np.log(np.array(sample_counts) / ANALYSIS_RATE), median, upper_quartile - lower_quartile]
    )
