"""Run the quality models and the acoustic measures on clips, through the result cache."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ttsgauge.cache.model_weights import Weights
from ttsgauge.cache.result_cache import AudioSource, BatchModel, analyze_clips
from ttsgauge.cache.source_hash import compute_source_digest
from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.core.errors import ClipError
from ttsgauge.core.hashing import compute_digest, get_package_versions
from ttsgauge.judges.features.level import check_duration, compute_level_db
from ttsgauge.quality.acoustics import measure_f0, measure_loudness
from ttsgauge.quality.config import AUDIO_LIBRARIES, CPU_SETTING, DEVICE_TITLE

BATCH_SIZE = 32  # the number of results that are stored at a time
# Resemblyzer's own target. It only ever amplifies, so a volume knob would change its embeddings.
SPEAKER_LEVEL_DB = -30
_STORED_DTYPE = "<f4"


class ClipAnalysis(NamedTuple):
    """What depends only on a clip's audio. A value that cannot be measured is NaN."""

    mos: float = math.nan
    f0_level: float = math.nan
    f0_range: float = math.nan
    loudness_level: float = math.nan
    speech_seconds: float = math.nan
    embedding: Samples | None = None  # of the speaker, with unit length

    @classmethod
    def from_bytes(cls, content: bytes) -> ClipAnalysis:
        values = np.frombuffer(content, _STORED_DTYPE)
        scalars, embedding = np.split(values, [len(cls._fields) - 1])
        return cls._make([*scalars.tolist(), embedding if len(embedding) else None])

    def to_bytes(self) -> bytes:
        scalars, embedding = self[:-1], self.embedding
        values = np.append(scalars, [] if embedding is None else embedding)
        return values.astype(_STORED_DTYPE).tobytes()


@dataclass(eq=False)
class QualityAnalyzer:
    """Its models load at the first cache miss, and then stay loaded.

    `weights` is an x-vector model to use as the speaker encoder, in place of Resemblyzer.
    """

    weights: Weights | None = None
    gpu: bool = True
    _model: BatchModel | None = field(default=None, init=False, repr=False)

    def analyze_clips(
        self, sources: Iterable[AudioSource], cache_path: Path | None = None, label: str = "quality"
    ) -> dict[AudioSource, ClipAnalysis | ClipError]:
        """Return each source's analysis, rounded to float32, or the ClipError from decoding it."""
        model_key = compute_digest(
            self.weights.digest if self.weights else None,
            compute_source_digest(__name__),
            get_package_versions(AUDIO_LIBRARIES),
        )
        results = analyze_clips(
            sources,
            self._load_model,
            cache_path=cache_path,
            model_key=model_key,
            batch_size=BATCH_SIZE,
            label=label,
        )
        return {
            source: result if isinstance(result, ClipError) else ClipAnalysis.from_bytes(result)
            for source, result in results.items()
        }

    def _load_model(self) -> BatchModel:
        if not self._model:
            from ttsgauge.quality.mos import MosPredictor
            from ttsgauge.workers.torch_device import map_on_device, select_device

            device = select_device(DEVICE_TITLE, self.gpu, CPU_SETTING)
            embed_speech = _load_speaker_encoder(self.weights, device)
            predict_mos = MosPredictor(device).predict_mos
            self._model = lambda clips: map_on_device(
                lambda clip: analyze_clip(clip, predict_mos, embed_speech).to_bytes(), clips, device
            )
        return self._model


def analyze_clip(
    clip: Samples,
    predict_mos: Callable[[Samples], float],
    embed_speech: Callable[[Samples], Samples],
) -> ClipAnalysis:
    """Measure the MOS of the whole 16 kHz `clip`, and the rest on its trimmed speech."""
    # It imports scipy.signal, which is slow. Other threads wait here until that has finished.
    from ttsgauge.quality.trimming import trim_background

    mos, speech = predict_mos(clip), trim_background(clip)
    if check_duration(speech):
        return ClipAnalysis(mos)
    gain = 10 ** ((SPEAKER_LEVEL_DB - compute_level_db(speech)) / 20)
    embedding = embed_speech(speech * gain)
    norm = np.linalg.norm(embedding)
    return ClipAnalysis(
        mos,
        *measure_f0(speech),
        loudness_level=measure_loudness(speech),
        speech_seconds=len(speech) / ANALYSIS_RATE,
        embedding=embedding / norm if 0 < norm < math.inf else None,
    )


def _load_speaker_encoder(weights: Weights | None, device: str) -> Callable[[Samples], Samples]:
    if weights:
        from ttsgauge.quality.xvector_encoder import XVectorEncoder

        return XVectorEncoder(weights, device).embed_speech
    from ttsgauge.quality.resemblyzer_encoder import ResemblyzerEncoder

    return ResemblyzerEncoder(device).embed_speech
