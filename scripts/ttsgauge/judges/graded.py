"""Whisper encoder and prosody features, weighted by rankers trained on acted levels."""

from typing import ClassVar

import numpy as np

from ttsgauge.asr import voice_activity
from ttsgauge.asr.whisper.models import get_whisper_weight_source
from ttsgauge.cache.model_weights import Weights, WeightSource
from ttsgauge.core.audio import Samples
from ttsgauge.core.errors import ClipError
from ttsgauge.core.threads import map_concurrently
from ttsgauge.io.config_types import PathText
from ttsgauge.judges.base import Features, FeatureSpec, Judge, JudgeSettings
from ttsgauge.judges.features.level import check_duration, compute_envelope, match_level
from ttsgauge.judges.features.prosody import PROSODY_FEATURES, extract_prosody_features
from ttsgauge.judges.features.trimming import trim_to_speech
from ttsgauge.workers.gpu import may_have_gpu

ENCODER_WIDTH = 512
CHANNEL_WEIGHT = 5


class GradedSettings(JudgeSettings):
    model: PathText = "openai/whisper-base"
    # By default, jobs hold the GPU resource only if the machine that schedules them has a GPU.
    gpu: bool | None = None

    @property
    def requests_gpu(self) -> bool:
        return may_have_gpu() if self.gpu is None else self.gpu


class GradedJudge(Judge[GradedSettings]):
    title = "Graded"
    summary = "a ranker of real acted levels of emotion, on prosody and Whisper's encoder"
    settings_model = GradedSettings
    libraries: ClassVar[tuple[str, ...]] = (
        "openai-whisper",
        "torch",
        "praat-parselmouth",
        *voice_activity.LIBRARIES,
    )
    uses_threads = True
    needs_ranker = True
    fits_levels = True
    encoder_blocks: ClassVar[tuple[int, ...]] = (2, 3, 4, 5)

    def __init__(self, settings: GradedSettings, weights: Weights | None) -> None:
        from ttsgauge.judges.features.speech_encoder import SpeechEncoder

        super().__init__(settings, weights)
        assert weights
        self._encoder = SpeechEncoder(weights, self.encoder_blocks, settings.gpu is not False)

    def extract_features(self, clips: list[Samples]) -> list[Features | ClipError]:
        speech_clips = map_concurrently(self._prepare_speech, clips)
        errors = list(map(check_duration, speech_clips))
        usable_clips = [clip for clip, error in zip(speech_clips, errors, strict=True) if not error]
        features = iter(self._extract_speech_features(usable_clips))
        return [error or next(features) for error in errors]

    def _prepare_speech(self, clip: Samples) -> Samples:
        return match_level(trim_to_speech(clip))

    def _extract_speech_features(self, clips: list[Samples]) -> list[Features]:
        # The channel dominates the quiet frames, so each frame is weighted by its amplitude.
        mean_states = self._encoder.compute_mean_states(clips, list(map(compute_envelope, clips)))
        # Praat holds the GIL, and starts its own threads.
        return [
            np.concatenate([states, extract_prosody_features(clip)])
            for states, clip in zip(mean_states, clips, strict=True)
        ]

    @classmethod
    def get_weight_source(cls, settings: GradedSettings) -> WeightSource:
        source = get_whisper_weight_source(settings.model)
        if "model" not in source.files:
            raise ValueError(
                f"graded.model '{settings.model}' is a single checkpoint file. "
                "Set it to a copy of openai/whisper-base."
            )
        return source

    @classmethod
    def describe_features(cls, settings: GradedSettings, weights: Weights | None) -> FeatureSpec:
        assert weights
        return {
            "features": "amplitude-weighted encoder states, prosody",
            "level_match": True,
            "trimming": "VAD",
            "encoder_sha256": weights.sha256["model"],
            "blocks": list(cls.encoder_blocks),
        }

    @classmethod
    def get_channel_weight(cls, settings: GradedSettings) -> float:
        return CHANNEL_WEIGHT

    @classmethod
    def get_feature_names(cls) -> list[str]:
        return [*cls._get_encoder_feature_names(), *PROSODY_FEATURES]

    @classmethod
    def _get_encoder_feature_names(cls) -> list[str]:
        return [
            f"block{block}_{unit}" for block in cls.encoder_blocks for unit in range(ENCODER_WIDTH)
        ]
