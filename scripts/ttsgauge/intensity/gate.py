"""Give each of a system's clips its final status and, if it passes, its scores."""

import math
from collections.abc import Mapping

import pandas as pd

from ttsgauge.core.labels import NEUTRAL
from ttsgauge.intensity.clip_tables import AUDIO_COLUMN, align_by_clip_id
from ttsgauge.intensity.clips import (
    CLIP_ID,
    FAILED,
    GATED,
    LEADING_COLUMNS,
    OK,
    is_auxiliary_score,
)


def apply_gate(
    audio_table: pd.DataFrame,
    transcripts: pd.DataFrame | None,
    scores: Mapping[str, pd.DataFrame],
    primary_judge: str,
    max_cer: float,
) -> pd.DataFrame:
    """Join transcripts and scores to `audio_table`, and reject the clips that fail the gate.

    `transcripts` is None if the gate is disabled. `scores` has a table for each judge. Raise
    UserError unless every table has exactly one row for each clip ID.
    """
    clips = audio_table.drop(columns=AUDIO_COLUMN, errors="ignore")
    clips = clips.assign(transcript="", cer=math.nan, cer_plain=math.nan, asr_pass="")
    is_silent = clips["status"] == GATED
    if transcripts is None:
        clips.loc[is_silent, "status"] = FAILED
    else:
        transcripts = align_by_clip_id(clips, transcripts, "transcripts")
        clips["transcript"] = transcripts["transcript"]
        for column in ("cer", "cer_plain"):
            clips[column] = transcripts[column].mask(is_silent, 1.0)
        clips["asr_pass"] = transcripts["asr_pass"]
        _reject_clips(clips, FAILED, transcripts["problem"])
        reasons = [
            f"CER {cer:.3f} is over {max_cer:g}" if cer > max_cer else ""
            for cer in transcripts["cer"]
        ]
        _reject_clips(clips, GATED, pd.Series(reasons, clips.index))
        _reject_clips(clips, GATED, transcripts["audio_problem"])

    judges = list(scores)
    score_columns, problems = list(judges), {}
    for judge in judges:
        judge_scores = align_by_clip_id(clips, scores[judge], f"{judge} scores")
        clips[judge] = judge_scores["score"]
        auxiliary_columns = [
            name for name in judge_scores.columns if is_auxiliary_score(name, judges)
        ]
        clips[auxiliary_columns] = judge_scores[auxiliary_columns]
        score_columns += auxiliary_columns
        problems[judge] = judge_scores["problem"]
    # A secondary judge must not change the set of clips that the verdict is based on.
    if primary_judge in problems:
        _reject_clips(clips, FAILED, problems[primary_judge])
    clips.loc[clips["status"] != OK, score_columns] = math.nan
    for judge in judges:
        _explain_missing_scores(clips, judge, problems[judge])

    leading_columns = [*LEADING_COLUMNS, *judges]
    other_columns = [name for name in clips.columns if name not in (*leading_columns, CLIP_ID)]
    return clips[[*leading_columns, *other_columns, CLIP_ID]]


def _reject_clips(clips: pd.DataFrame, status: str, reasons: pd.Series[str]) -> None:
    """Set `status` on each passing clip whose entry in `reasons` is not empty."""
    is_rejected = (clips["status"] == OK) & (reasons != "")
    if is_rejected.any():
        clips.loc[is_rejected, "status"] = status
        clips.loc[is_rejected, "reason"] = reasons[is_rejected]


def _explain_missing_scores(clips: pd.DataFrame, judge: str, problems: pd.Series[str]) -> None:
    """Append the cause to the `reason` of each passing clip that `judge` did not score."""
    is_unscored = (clips["status"] == OK) & clips[judge].isna() & (clips["emotion"] != NEUTRAL)
    if not is_unscored.any():
        return
    unscored_clips = clips[is_unscored]
    reasons = []
    for previous_reason, emotion, problem in zip(
        unscored_clips["reason"], unscored_clips["emotion"], problems[is_unscored], strict=True
    ):
        cause = f"{judge}: {problem}" if problem else f"{judge} has no scale for {emotion}"
        reasons.append(f"{previous_reason}; {cause}: not scored".removeprefix("; "))
    clips.loc[is_unscored, "reason"] = reasons
