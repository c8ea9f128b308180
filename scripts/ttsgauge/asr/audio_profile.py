"""Locate the speech, the noise and possible repeats in a clip, from its audio alone."""

import json
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ttsgauge.asr.self_similarity import find_best_alignment
from ttsgauge.asr.voice_activity import (
    FRAME_SAMPLES,
    FRAME_SECONDS,
    LIBRARIES,
    compute_speech_probabilities,
)
from ttsgauge.cache.result_cache import AudioSource, analyze_clips
from ttsgauge.cache.source_hash import compute_source_digest
from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.core.errors import ClipError
from ttsgauge.core.hashing import compute_digest, get_package_versions
from ttsgauge.core.threads import map_concurrently

# Below the VAD's usual threshold, at which it misses parts of shouted and whispered speech.
MIN_VOICE_PROBABILITY = 0.25
WINDOW_SAMPLES = 3 * FRAME_SAMPLES // 2
BAND_COUNT, LOWEST_HZ, HIGHEST_HZ = 26, 80, 7600
# A frame is silent if it is this far below the mean level of the speech.
SPEECH_RANGE_DB, NOISE_RANGE_DB = 30, 20
# The quietest frames within the speech give the level of the background. Speech and noise must
# exceed it by these margins.
BACKGROUND_PERCENTILE, SPEECH_MARGIN_DB, NOISE_MARGIN_DB = 2, 3, 6
# The VAD misses breathy onsets and endings, so noise this close to speech is not counted.
SPEECH_MARGIN_FRAMES = 6
MIN_REPEAT_SCORE = 4.0  # about 0.25 s of identical speech
# Each side of a repeat is searched for another, whose score must be at least this proportion.
MIN_FURTHER_REPEAT_RATIO, MAX_REPEAT_DEPTH = 0.3, 3
CUT_SEARCH_FRAMES = 3
BATCH_SIZE = 64


@dataclass(frozen=True)
class AudioProfile:
    """What a clip holds. Positions are indices of the VAD's frames."""

    speech_frames: list[int]
    noise_seconds: float = 0.0  # of sound that is loud, and neither speech nor its background
    # The frames at which the speech starts to resemble earlier speech, in ascending order.
    repeat_frames: list[int] = field(default_factory=list)

    @classmethod
    def from_bytes(cls, serialized: bytes) -> AudioProfile:
        return cls(**json.loads(serialized))

    def to_bytes(self) -> bytes:
        return json.dumps(vars(self)).encode()

    @property
    def speech_seconds(self) -> float:
        return len(self.speech_frames) * FRAME_SECONDS


def profile_clips(
    sources: list[AudioSource], cache_path: Path | None, label: str
) -> dict[AudioSource, AudioProfile | ClipError]:
    """Return the profile of each of `sources`, from the cache at `cache_path` if it is there."""
    code_digest = compute_source_digest(__name__, within="ttsgauge.asr")
    results = analyze_clips(
        sources,
        lambda: partial(map_concurrently, lambda clip: compute_audio_profile(clip).to_bytes()),
        cache_path=cache_path,
        model_key=compute_digest(code_digest, get_package_versions(LIBRARIES)),
        batch_size=BATCH_SIZE,
        label=label,
    )
    return {
        source: AudioProfile.from_bytes(result) if isinstance(result, bytes) else result
        for source, result in results.items()
    }


def compute_audio_profile(clip: Samples) -> AudioProfile:
    """Analyze a 16 kHz `clip`. The profile does not depend on its gain."""
    clip = clip - clip.mean()
    clip /= np.abs(clip).max() or 1
    has_voice = compute_speech_probabilities(clip) >= MIN_VOICE_PROBABILITY
    if not has_voice.any():
        return AudioProfile([])
    band_powers = _compute_band_powers(clip)
    powers = band_powers.sum(axis=1)
    levels_db, speech_level_db = 10 * np.log10(powers), 10 * np.log10(powers[has_voice].mean())
    first_frame, last_frame = np.flatnonzero(has_voice)[[0, -1]]
    background_db = np.percentile(levels_db[first_frame : last_frame + 1], BACKGROUND_PERCENTILE)

    min_speech_db = max(speech_level_db - SPEECH_RANGE_DB, background_db + SPEECH_MARGIN_DB)
    speech_frames = np.flatnonzero(has_voice & (levels_db > min_speech_db))
    min_noise_db = max(speech_level_db - NOISE_RANGE_DB, background_db + NOISE_MARGIN_DB)
    voice_counts = np.convolve(has_voice, np.ones(2 * SPEECH_MARGIN_FRAMES + 1))
    is_far_from_voice = voice_counts[SPEECH_MARGIN_FRAMES:-SPEECH_MARGIN_FRAMES] == 0
    noise_seconds = float((is_far_from_voice & (levels_db > min_noise_db)).sum() * FRAME_SECONDS)

    repeat_frames = _find_repeats(band_powers, speech_frames, MIN_REPEAT_SCORE, MAX_REPEAT_DEPTH)
    return AudioProfile(speech_frames.tolist(), noise_seconds, repeat_frames)


def _find_repeats(
    band_powers: NDArray[np.float64], frames: NDArray[np.intp], min_score: float, depth: int
) -> list[int]:
    """Return the quietest frame between the most similar stretches of `frames`, and recurse."""
    if not depth:
        return []
    alignment = find_best_alignment(10 * np.log10(band_powers[frames]))
    if alignment.score < min_score:
        return []
    first_end = frames[min(alignment.first_end, alignment.second_start - 1)]
    start = max(frames[0], first_end - CUT_SEARCH_FRAMES)
    end = frames[alignment.second_start] + CUT_SEARCH_FRAMES
    cut_frame = int(start + band_powers[start:end].sum(axis=1).argmin())
    min_score = max(min_score, MIN_FURTHER_REPEAT_RATIO * alignment.score)
    earlier, later = (
        _find_repeats(band_powers, side, min_score, depth - 1)
        for side in (frames[frames < cut_frame], frames[frames > cut_frame])
    )
    return [*earlier, cut_frame, *later]


def _compute_band_powers(clip: Samples) -> NDArray[np.float64]:
    """Return the mel spectrogram of `clip`, with a row for each frame of the VAD."""
    overlap = (WINDOW_SAMPLES - FRAME_SAMPLES) // 2
    padded_clip = np.pad(clip, (overlap, overlap + -len(clip) % FRAME_SAMPLES))
    windows = np.lib.stride_tricks.sliding_window_view(padded_clip, WINDOW_SAMPLES)[::FRAME_SAMPLES]
    spectra = np.abs(np.fft.rfft(windows * np.hanning(WINDOW_SAMPLES))) ** 2
    mels = np.log1p(np.fft.rfftfreq(WINDOW_SAMPLES, 1 / ANALYSIS_RATE) / 700)
    edges, width = np.linspace(
        np.log1p(LOWEST_HZ / 700), np.log1p(HIGHEST_HZ / 700), BAND_COUNT + 2, retstep=True
    )
    filters = (1 - np.abs(mels[:, None] - edges[1:-1]) / width).clip(min=0)
    band_powers: NDArray[np.float64] = spectra @ filters + 1e-10
    return band_powers
