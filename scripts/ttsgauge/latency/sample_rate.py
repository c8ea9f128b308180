"""Check the sample rate at which PCM was read against its spectrum and its speaking rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.latency import speech_scale
from ttsgauge.latency.speech_scale import Matrix

COMMON_RATES = (8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000)
# Voices differ in scale by nearly this much, so closer rates cannot be told apart.
MIN_DETECTABLE_RATIO = 1.3
_MIN_FRAME_COUNT, _MAX_FRAME_COUNT = 12, 1500
# The variance over time of the spectrum as a unit vector. A tone or noise has less than speech.
_MIN_SPECTRUM_VARIANCE = 0.08
_MIN_SPECTRUM_SCORE = 0  # A likely rate must make the audio more like speech than not.
# The score by which a likely rate must exceed the assumed one, plus a term for few frames.
_MIN_MARGIN, _FRAME_MARGIN = 0.6, 40
_SYLLABLES_PER_SECOND = 4.3  # the median of the tuning voices
_MAX_PAUSE_SECONDS = 0.15  # A longer pause counts as this long in the speaking rate.
# The penalty is quadratic in the log ratio to _SYLLABLES_PER_SECOND. It is limited, so that fast,
# slow or truncated speech is never marked against the evidence of its spectrum.
_TEMPO_WEIGHT, _MAX_TEMPO_PENALTY = 3, 1


@dataclass(frozen=True)
class SpeechClip:
    samples: Samples  # resampled from the assumed rate to ANALYSIS_RATE
    text: str
    language: str


def find_likely_rates(clips: Sequence[SpeechClip], assumed_rate: int) -> list[int]:
    """Return the rates that fit `clips` far better than `assumed_rate`, the most likely first.

    They are too close to be told apart. The result is empty if `assumed_rate` is plausible, or if
    `clips` have too little speech to tell.
    """
    clips = [clip for clip in clips if len(clip.samples) >= speech_scale.FRAME_SAMPLES]
    frames = [speech_scale.split_frames(clip.samples) for clip in clips]
    loud_indices = list(map(speech_scale.find_loud_frames, frames))
    frame_count = sum(map(len, loud_indices))
    if frame_count < _MIN_FRAME_COUNT:
        return []
    step = math.ceil(frame_count / _MAX_FRAME_COUNT)
    power_spectra = speech_scale.compute_power_spectra(
        np.concatenate(
            [rows[indices[::step]] for rows, indices in zip(frames, loud_indices, strict=True)]
        )
    )
    other_rates = [
        rate
        for rate in COMMON_RATES
        if MIN_DETECTABLE_RATIO < _compute_ratio(rate, assumed_rate) < speech_scale.MAX_SCALE
    ]
    scores = {
        rate: speech_scale.score_scale(power_spectra, assumed_rate / rate)
        for rate in (assumed_rate, *other_rates)
    }
    min_margin = _MIN_MARGIN + _FRAME_MARGIN / frame_count
    min_score = max(_MIN_SPECTRUM_SCORE, scores[assumed_rate] + min_margin - _MAX_TEMPO_PENALTY)
    candidate_rates = [
        rate
        for rate in other_rates
        if scores[rate] > min_score and _is_time_varying(power_spectra, assumed_rate / rate)
    ]
    if not candidate_rates:
        return []  # Counting syllables would load a dictionary, to no effect.
    syllable_count = _count_syllables(clips)
    frame_gaps = np.concatenate(list(map(np.diff, loud_indices)))
    gap_seconds = frame_gaps * speech_scale.HOP_SAMPLES / ANALYSIS_RATE
    for rate in scores:
        seconds = np.minimum(gap_seconds * assumed_rate / rate, _MAX_PAUSE_SECONDS).sum()
        deviation = math.log(max(syllable_count, 1) / seconds / _SYLLABLES_PER_SECOND)
        scores[rate] -= min(_TEMPO_WEIGHT * deviation**2, _MAX_TEMPO_PENALTY)
    best_rate = max(candidate_rates, key=scores.__getitem__)
    if scores[best_rate] < scores[assumed_rate] + min_margin:
        return []
    close_rates = (
        rate for rate in other_rates if 1 < _compute_ratio(rate, best_rate) < MIN_DETECTABLE_RATIO
    )
    return [best_rate, *close_rates]


def _compute_ratio(first_rate: int, second_rate: int) -> float:
    return max(first_rate, second_rate) / min(first_rate, second_rate)


def _is_time_varying(power_spectra: Matrix, scale: float) -> bool:
    proportions = speech_scale.compute_band_proportions(power_spectra, scale)
    return bool(np.sqrt(proportions).var(axis=0).sum() > _MIN_SPECTRUM_VARIANCE)


def _count_syllables(clips: Sequence[SpeechClip]) -> int:
    from ttsgauge.quality.syllables import count_syllables

    return sum(count_syllables(clip.text, clip.language) for clip in clips)
