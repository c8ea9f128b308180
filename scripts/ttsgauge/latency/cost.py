"""An engine's fixed and per-character cost, and the gain from client-side text segmentation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from ttsgauge.engines.text_segmentation import split_clauses
from ttsgauge.latency.records import RequestMetrics, SuccessfulRequest
from ttsgauge.latency.statistics import group_by_key

MIN_DISTINCT_LENGTHS = 3
# A smaller gain does not justify the prosodic breaks that segmentation introduces.
MIN_USEFUL_GAIN_MS, MIN_USEFUL_GAIN_FRACTION = 10, 0.1


@dataclass(frozen=True)
class TextTiming:
    """The medians over the repeats of one text."""

    text: str
    first_chunk_ms: float
    total_ms: float
    first_chunk_fraction: float = 1  # of the audio's duration, without trailing silence

    @property
    def first_chunk_characters(self) -> float:
        """The estimated number of characters that the first chunk covers."""
        return self.first_chunk_fraction * len(self.text)


@dataclass(frozen=True, kw_only=True)
class SegmentationGain:
    """Means over the texts with several clauses. The field names are keys of summary.json."""

    texts_cut: int
    first_chunk_ms: float  # without segmentation
    predicted_gain_ms: float
    measured_gain_ms: float | None  # None if no vendor was timed with segmentation
    added_total_ms: float
    helps: bool


@dataclass(frozen=True)
class CostFit:
    """The linear fit of total time to text length."""

    fixed_ms: float
    per_character_ms: float
    segmentation: SegmentationGain | None  # None if no text has several clauses


def compute_text_timings(records: Iterable[SuccessfulRequest]) -> dict[str, TextTiming]:
    """Return the median timings of one vendor's `records`, by text ID."""
    timings = {}
    for text_id, text_records in group_by_key(records, lambda record: record.text_id).items():
        metrics = [record.metrics for record in text_records]
        timings[text_id] = TextTiming(
            text=text_records[0].text,
            first_chunk_ms=median(request_metrics.first_chunk_ms for request_metrics in metrics),
            total_ms=median(request_metrics.total_ms for request_metrics in metrics),
            first_chunk_fraction=median(map(_compute_first_chunk_fraction, metrics)),
        )
    return timings


def _compute_first_chunk_fraction(metrics: RequestMetrics) -> float:
    return min(1, metrics.durations_ms[0] / 1000 / (metrics.speech_s or metrics.audio_s))


def fit_cost(
    timings: Mapping[str, TextTiming], segmented_timings: Mapping[str, TextTiming]
) -> CostFit | None:
    """Fit `timings`, or return None if they have fewer than MIN_DISTINCT_LENGTHS text lengths.

    `segmented_timings` are those of the same engine with `split_sentences`, and may be empty.
    """
    text_lengths = [len(timing.text) for timing in timings.values()]
    if len(set(text_lengths)) < MIN_DISTINCT_LENGTHS:
        return None
    fixed_ms, per_character_ms = _fit_line(
        text_lengths, [timing.total_ms for timing in timings.values()]
    )
    _, first_chunk_slope = _fit_line(
        text_lengths, [timing.first_chunk_ms for timing in timings.values()]
    )
    clauses = {text_id: list(split_clauses([timing.text])) for text_id, timing in timings.items()}
    splittable_ids = [text_id for text_id in timings if len(clauses[text_id]) > 1]
    if not splittable_ids:
        return CostFit(fixed_ms, per_character_ms, segmentation=None)

    clauses_per_first_chunk = median(
        timings[text_id].first_chunk_characters / len(clauses[text_id][0])
        for text_id in splittable_ids
    )

    def predict_first_chunk_ms(text_id: str) -> float:
        timing, clause_length = timings[text_id], len(clauses[text_id][0])
        if clauses_per_first_chunk < 0.5:
            # The engine already streams, and saves only the delay caused by the remaining text.
            saved_ms = first_chunk_slope * (len(timing.text) - clause_length)
        else:
            # The first chunk is a sentence or the entire text, and would shrink to one clause.
            saved_ms = per_character_ms * max(0, timing.first_chunk_characters - clause_length)
        # The first chunk cannot take longer than synthesizing the entire first clause.
        clause_total_ms = fixed_ms + per_character_ms * clause_length
        return max(0, min(clause_total_ms, timing.first_chunk_ms - saved_ms))

    measured_ids = [text_id for text_id in splittable_ids if text_id in segmented_timings]
    text_ids = measured_ids or splittable_ids
    first_chunk_ms = fmean(timings[text_id].first_chunk_ms for text_id in text_ids)
    predicted_gain_ms = first_chunk_ms - fmean(map(predict_first_chunk_ms, text_ids))
    measured_gain_ms = None
    if measured_ids:
        measured_gain_ms = fmean(
            timings[text_id].first_chunk_ms - segmented_timings[text_id].first_chunk_ms
            for text_id in measured_ids
        )
    gain_ms = predicted_gain_ms if measured_gain_ms is None else measured_gain_ms
    segmentation = SegmentationGain(
        texts_cut=len(text_ids),
        first_chunk_ms=first_chunk_ms,
        predicted_gain_ms=predicted_gain_ms,
        measured_gain_ms=measured_gain_ms,
        added_total_ms=fixed_ms * fmean(len(clauses[text_id]) - 1 for text_id in text_ids),
        helps=gain_ms >= max(MIN_USEFUL_GAIN_MS, MIN_USEFUL_GAIN_FRACTION * first_chunk_ms),
    )
    return CostFit(fixed_ms, per_character_ms, segmentation)


def _fit_line(text_lengths: list[int], times_ms: list[float]) -> tuple[float, float]:
    """Return the intercept and the slope, both at least 0, of the outlier-robust Theil-Sen fit."""
    # The slope is that of scipy.stats.theilslopes, whose import takes most of this job's time.
    length_gaps, time_gaps = (
        np.subtract.outer(values, values) for values in (text_lengths, times_ms)
    )
    slope = max(0.0, float(np.median(time_gaps[length_gaps > 0] / length_gaps[length_gaps > 0])))
    intercept = median(
        time_ms - slope * length for length, time_ms in zip(text_lengths, times_ms, strict=True)
    )
    return max(0.0, intercept), slope
