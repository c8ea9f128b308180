"""The clips that report.html plays: each level of one sentence, and examples of rejected clips."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ttsgauge.core.credentials import mask_settings
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.clips import FAILED, GATED, GROUP_COLUMNS, OK
from ttsgauge.intensity.levels import build_knob_curves
from ttsgauge.intensity.report.data import IntensityReportData, get_judge_title
from ttsgauge.intensity.statistics import select_tested_clips
from ttsgauge.publication.attachments import Attachments, AudioAttachment
from ttsgauge.quality.measures import MEASURES, MOS, SPEAKER_SIMILARITY

MAX_LEVELS = 8  # per system and emotion
MAX_REJECTED_EXAMPLES = 6  # per system and status
MAX_REASONS = 8  # per system
_CER_VALUE = re.compile(r"^CER [\d.]+ ")


class JudgeScore(NamedTuple):
    judge_title: str
    score: float
    is_lower_stronger: bool


@dataclass(frozen=True)
class ClipPlayer:
    row: dict[str, Any]  # of eit_clips.csv, with credentials masked in its reason
    audio: AudioAttachment
    setting: str  # the wording or the knob value that the system was given
    cer: float | None
    scores: list[JudgeScore]
    quality: dict[str, str]  # formatted values, by the measure's title


@dataclass(frozen=True)
class RejectedClips:
    """The gated and failed clips of one system."""

    system: str
    planned_count: int
    gated_count: int
    failed_count: int
    reason_counts: list[tuple[tuple[str, str], int]]  # by status and reason, most common first
    other_reason_count: int
    examples: list[ClipPlayer]


@dataclass(frozen=True)
class SampleSentence:
    players: list[ClipPlayer]  # from the weakest level to the strongest
    level_count: int  # which exceeds the count of players if levels were left out


def build_sample_players(
    report_data: IntensityReportData, samples: pd.DataFrame, attachments: Attachments
) -> dict[str, dict[str, SampleSentence]]:
    """Build, by system and emotion, a player for each level of the sentence in `samples`.

    `samples` is the table of samples/index.csv. It has only the protocol's tiers that did not fail.
    """
    clips = report_data.results.clips
    curve_keys = ["system", "emotion"]
    sampled_clips = select_tested_clips(clips).merge(
        samples[[*curve_keys, "tier", "speaker", "sentence", "text"]]
    )
    sentences = sampled_clips.drop_duplicates(curve_keys)[[*curve_keys, *GROUP_COLUMNS]]
    players: dict[str, dict[str, SampleSentence]] = {}
    for system, system_clips in ArrayTable.from_table(sentences.merge(clips)).iter_groups("system"):
        players[system] = {
            emotion: SampleSentence(
                _build_players(report_data, _select_levels(group), attachments), len(group)
            )
            for emotion, group in system_clips.iter_groups("emotion")
        }
    return players


def _select_levels(clips: ArrayTable) -> ArrayTable:
    """Return one sentence's three tiers and, up to MAX_LEVELS in all, its other levels in order."""
    curves = build_knob_curves(clips)
    if not curves:
        return clips
    [levels] = (curve.clips for curve in curves.values())
    levels = levels[np.argsort(levels["level"])]
    is_selected = np.asarray(levels["tier"] != "", bool)
    other_indices = np.flatnonzero(~is_selected)
    spaced_indices = _space_indices(len(other_indices), MAX_LEVELS - int(is_selected.sum()))
    is_selected[other_indices[spaced_indices]] = True
    return levels[is_selected]


def summarize_rejected_clips(
    report_data: IntensityReportData, attachments: Attachments
) -> Iterator[RejectedClips]:
    """Yield the counts, reasons and examples of each system that has gated or failed clips."""
    for system, clips in report_data.results.clips_by_system.items():
        rejected_clips = clips[clips["status"] != OK]
        if not rejected_clips:
            continue
        gated_clips, failed_clips = (
            rejected_clips[rejected_clips["status"] == status] for status in (GATED, FAILED)
        )
        reasons = map(_generalize_reason, rejected_clips["reason"])
        reason_counts = Counter(zip(rejected_clips["status"], reasons, strict=True)).most_common(
            MAX_REASONS
        )
        examples = ArrayTable.concat(
            table[_space_indices(len(table), MAX_REJECTED_EXAMPLES)]
            for table in (gated_clips, failed_clips)
        )
        yield RejectedClips(
            system,
            planned_count=len(clips),
            gated_count=len(gated_clips),
            failed_count=len(failed_clips),
            reason_counts=reason_counts,
            other_reason_count=len(rejected_clips)
            - sum(clip_count for _, clip_count in reason_counts),
            examples=_build_players(report_data, examples, attachments),
        )


def _generalize_reason(reason: str) -> str:
    """Remove the CER value and any credential from `reason`, so that it can be a grouping key."""
    return str(mask_settings(_CER_VALUE.sub("CER ", reason)))


def _space_indices(length: int, max_count: int) -> NDArray[np.intp]:
    """Return up to `max_count` evenly spaced indices of a sequence of `length` items."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(np.intp)


def _build_players(
    report_data: IntensityReportData, clips: ArrayTable, attachments: Attachments
) -> list[ClipPlayer]:
    return [
        _build_player(report_data, clip | {"reason": mask_settings(clip["reason"])}, attachments)
        for clip in clips.list_rows()
    ]


def _build_player(
    report_data: IntensityReportData, clip: dict[str, Any], attachments: Attachments
) -> ClipPlayer:
    scores = []
    for judge in report_data.judges:
        if not math.isnan(clip[judge]):
            calibration = report_data.scales[judge, clip["language"]].get_calibration(
                clip["emotion"]
            )
            scores.append(
                JudgeScore(get_judge_title(judge), clip[judge], calibration.direction < 0)
            )
    knob_label = "" if math.isnan(clip["knob"]) else f"knob {clip['knob']:g}"
    audio = AudioAttachment()
    if clip["file"]:
        labels = (clip["system"], clip["emotion"], clip["tier"] or knob_label)
        audio = attachments.copy_audio(Path(clip["file"]), "_".join(filter(None, labels)))
    cer = None if math.isnan(clip["cer"]) else clip["cer"]
    quality = {
        MEASURES[name].title: f"{clip[name]:.{MEASURES[name].decimals}f}"
        for name in (MOS, SPEAKER_SIMILARITY)
        if pd.notna(clip.get(name))
    }
    return ClipPlayer(clip, audio, clip["wording"] or knob_label, cer, scores, quality)
