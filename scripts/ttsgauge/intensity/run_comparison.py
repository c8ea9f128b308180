"""The samples and notes for comparing two stored intensity runs, sentence by sentence."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ttsgauge.core.errors import UserError
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.clips import FAILED, OK
from ttsgauge.intensity.clusters import assign_clusters
from ttsgauge.intensity.comparability import (
    IntensityRun,
    describe_system_differences,
    find_incomparable_metrics,
    list_comparable_judges,
    read_intensity_run,
)
from ttsgauge.intensity.comparison import add_normalized_texts, match_sentences
from ttsgauge.intensity.report.main_row import get_pooled_estimate
from ttsgauge.intensity.statistics import (
    PAIRS,
    WIDEST_PAIR,
    build_tier_pairs,
    calibrate_scores,
    compute_kind_weights,
)
from ttsgauge.intensity.system_verdicts import drop_invalid_clips
from ttsgauge.intensity.verdict import MIN_CLUSTERS, PROTOCOL_JUDGE
from ttsgauge.paired.matching import describe_changed_settings, label_notes, match_names
from ttsgauge.paired.model import Metric, Sample, Selection, Subject, SuiteSamples, index_metrics
from ttsgauge.quality.measures import (
    CER,
    F0_LEVEL,
    F0_RANGE,
    LOUDNESS_LEVEL,
    MOS,
    SPEAKER_SIMILARITY,
    SPEAKING_RATE,
)
from ttsgauge.stats.paired import Pairs

METRICS = index_metrics(
    *(Metric(name, "rate", -1, 3) for name in ("accuracy", *PAIRS)),
    Metric("span", "mean", -1, 3, pseudo_difference=0.1),
    Metric("pass_rate", "rate", -1, 3, counts_successes=True),
    Metric("success_rate", "rate", -1, 3, counts_successes=True),
    Metric(CER, "mean", 1, 3, pseudo_difference=0.1),
    Metric(MOS, "mean", -1, 2, pseudo_difference=0.2),
    Metric(SPEAKER_SIMILARITY, "mean", -1, 3, pseudo_difference=0.02),
    Metric(F0_LEVEL, "mean", 0, 1, pseudo_difference=5, is_default=False),
    Metric(F0_RANGE, "mean", 0, 2, is_default=False),
    Metric(SPEAKING_RATE, "mean", 0, 2, pseudo_difference=0.2, is_default=False),
    Metric(LOUDNESS_LEVEL, "mean", 0, 1, is_default=False),
)
_JUDGED_METRICS = ("accuracy", *PAIRS, "span")
_KEY_COLUMNS = ("language", "speaker", "sentence", "normalized_text", "emotion", "audio_id")


def collect_samples(directory_a: Path, directory_b: Path, selection: Selection) -> SuiteSamples:
    """Pair the clips of two runs. Raise UserError if one is damaged or lacks the chosen judge."""
    run_a = read_intensity_run(directory_a)
    run_b = run_a if selection.is_one_run else read_intensity_run(directory_b)
    names_a, names_b = run_a.list_systems(), run_b.list_systems()
    name_pairs, notes = match_names(names_a, names_b, selection)
    notes += describe_changed_settings(run_a.get_settings(), run_b.get_settings())
    judges, judge_notes = list_comparable_judges(run_a, run_b)
    judge_by_metric = _select_judges(run_a, run_b, judges, selection.judge)
    skipped_metrics = find_incomparable_metrics(run_a, run_b)
    notes += judge_notes
    notes += [f"{name} is not compared, since {why}." for name, why in skipped_metrics.items()]
    result = SuiteSamples(names_a=names_a, names_b=names_b, notes=notes)
    for name_a, name_b in name_pairs:
        result.notes += label_notes(
            name_a, name_b, describe_system_differences(run_a, name_a, run_b, name_b)
        )
        judge_by_name = {
            name: judge_by_metric.get(name, "")
            for name in METRICS
            if name in selection.metric_names
            and name not in skipped_metrics
            and (name in judge_by_metric or name not in _JUDGED_METRICS)
        }
        subject = Subject("intensity", name_a, name_b)
        result.samples += _build_samples(subject, run_a, run_b, judge_by_name)
    return result


def _select_judges(
    run_a: IntensityRun, run_b: IntensityRun, judges: list[str], requested_judge: str | None
) -> dict[str, str]:
    """Return the judge of each judged metric, as in the main table, from comparable `judges`."""
    if requested_judge:
        if requested_judge not in judges:
            raise UserError(
                f"The judge '{requested_judge}' did not score both runs on the same scale. "
                f"Those that did: {', '.join(judges) or 'none'}."
            )
        return dict.fromkeys(_JUDGED_METRICS, requested_judge)
    # No other judge is a substitute: a budget on accuracy must not be checked on loudness.
    preferences = (run_a.data.primary_judge, run_b.data.primary_judge, PROTOCOL_JUDGE)
    if not (candidates := [judge for judge in preferences if judge in judges]):
        return {}
    pair_judge = PROTOCOL_JUDGE if PROTOCOL_JUDGE in judges else candidates[0]
    return dict.fromkeys(_JUDGED_METRICS, pair_judge) | {"accuracy": candidates[0]}


def _build_samples(
    subject: Subject, run_a: IntensityRun, run_b: IntensityRun, judge_by_metric: dict[str, str]
) -> Iterator[Sample]:
    sides = (("A", run_a, subject.name_a), ("B", run_b, subject.name_b))
    clips = [
        add_normalized_texts(assign_clusters(run.get_tested_clips(name))) for _, run, name in sides
    ]
    # The IDs of one run's audio must not equal those of the other's.
    clips[1] = clips[1].assign(audio_id=-1 - clips[1]["audio_id"])
    for metric_name, judge in judge_by_metric.items():
        rows_a, rows_b = (
            _observe_metric(side_clips, metric_name, judge, run)
            for side_clips, (_, run, _) in zip(clips, sides, strict=True)
        )
        sample = _build_sample(subject, METRICS[metric_name], rows_a, rows_b)
        if sample and sample.is_applicable:
            yield _add_judge_notes(sample, judge, sides) if judge else sample


def _observe_metric(
    clips: ArrayTable, metric_name: str, judge: str, run: IntensityRun
) -> ArrayTable:
    """Return a row per clip or pair of tiers, with its `kind`, `value` and whether it `is_lost`."""
    if not judge:
        values = {
            "pass_rate": clips["status"] == OK,
            "success_rate": clips["status"] != FAILED,
        }.get(metric_name, clips.get(metric_name, np.full(len(clips), math.nan)))
        values = np.asarray(values, dtype=float)
        return clips.select_columns(*_KEY_COLUMNS).assign(
            higher_audio_id=clips["audio_id"],
            kind=clips["tier"],
            value=values,
            is_lost=np.isnan(values) & (clips["status"] == FAILED) & (metric_name in clips),
        )
    clips = clips.select_columns(*_KEY_COLUMNS, "group_id", "tier", "status", judge)
    if metric_name == "accuracy":
        # As in the main table, emotions that failed validation count only if there are no others.
        clips = drop_invalid_clips(clips, judge, run.data.scales) or clips
    pairs = build_tier_pairs(calibrate_scores(clips, judge, run.get_calibration))
    pairs = pairs[pairs["scored"]]
    if metric_name != "accuracy":
        pairs = pairs[pairs["kind"] == (WIDEST_PAIR if metric_name == "span" else metric_name)]
    return pairs.assign(
        value=pairs["span" if metric_name == "span" else "outcome"],
        is_lost=np.isnan(pairs["outcome"]),
    )


def _build_sample(
    subject: Subject, metric: Metric, rows_a: ArrayTable, rows_b: ArrayTable
) -> Sample | None:
    """Return None if the two systems have no planned row in common."""
    if not (len(rows_a) and len(rows_b)):
        return None
    planned_rows = match_sentences(rows_a, rows_b, "is_lost")
    if not len(planned_rows):
        return None
    valid_a, valid_b = rows_a.dropna(subset="value"), rows_b.dropna(subset="value")
    rows = planned_rows[:0]
    if len(valid_a) and len(valid_b):
        rows = match_sentences(valid_a, valid_b, "value")

    def compute_weights(table: ArrayTable) -> np.ndarray:
        is_weighted = metric.name == "accuracy"
        return compute_kind_weights(table["kind"]) if is_weighted else np.ones(len(table))

    def compute_mean(table: ArrayTable, column: str) -> float | None:
        if not len(table):
            return None
        return float(np.average(table[column], weights=compute_weights(table)))

    # If nothing is paired, each side's value still shows which of them has no result.
    shown = [(rows, "first"), (rows, "second")]
    if not len(rows):
        shown = [(valid_a, "value"), (valid_b, "value")]
    repeats = np.zeros(len(rows), dtype=np.intp)
    return Sample(
        subject=subject,
        metric=metric,
        pairs=Pairs(rows["first"], rows["second"], rows["cluster"], repeats, compute_weights(rows)),
        cluster_noun="sentence",
        value_a=compute_mean(*shown[0]),
        value_b=compute_mean(*shown[1]),
        count_a=len(shown[0][0]),
        count_b=len(shown[1][0]),
        loss_a=float(planned_rows["first"].mean()),
        loss_b=float(planned_rows["second"].mean()),
        min_unit_count=MIN_CLUSTERS,
    )


def _add_judge_notes(
    sample: Sample, judge: str, sides: tuple[tuple[str, IntensityRun, str], ...]
) -> Sample:
    """Add the judge, the value of each run's own table if it differs, and the validation marks."""
    metric_name, notes, failed_emotions = sample.metric.name, [], []
    for (side, run, name), value in zip(sides, (sample.value_a, sample.value_b), strict=True):
        pooled = get_pooled_estimate(run.data, name, judge, metric_name)
        stored = pooled.estimate
        valid_clips = drop_invalid_clips(run.get_tested_clips(name), judge, run.data.scales)
        if metric_name != "accuracy" or not valid_clips:
            failed_emotions += pooled.failed_emotions
        if metric_name == "accuracy" and judge == run.data.primary_judge:
            stored = run.data.get_verdict_accuracy(name)
        if stored.n and value is not None and abs(stored.value - value) > 5e-4:
            notes.append(f"On all its {stored.n} pairs, {side}'s own table has {stored.value:.3f}.")
    if failed_emotions:
        emotions = ", ".join(dict.fromkeys(failed_emotions))
        notes.append(f"Includes {emotions}, for which {judge} failed validation.")
    return replace(sample, judge=judge, notes=notes)
