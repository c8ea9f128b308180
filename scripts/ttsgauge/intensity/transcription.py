"""Transcribe one system's clips."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ttsgauge.asr.transcription import Transcriber, Utterance, build_transcript_table
from ttsgauge.intensity.clip_tables import get_audio_sources
from ttsgauge.intensity.clips import CLIP_ID, OK


def transcribe_system(
    audio_table: pd.DataFrame,
    transcribers: Iterable[Transcriber],
    cache_path: Path | None = None,
    keep_loaded: bool = False,
) -> pd.DataFrame:
    """Return each clip's ID and `file`, and the fields of its Transcript.

    Only clips with usable audio are transcribed. `transcribers` must cover their languages.
    """
    rows = zip(get_audio_sources(audio_table), audio_table.itertuples(), strict=True)
    utterances = [
        Utterance(source, str(clip.text), str(clip.language)) if clip.status == OK else None
        for source, clip in rows
    ]
    transcripts = build_transcript_table(
        utterances,
        transcribers,
        cache_path=cache_path,
        label=f"transcribe {audio_table['system'].iloc[0]}",
        keep_loaded=keep_loaded,
    )
    keys = audio_table[[CLIP_ID, "file"]].reset_index(drop=True)
    return pd.concat([keys, transcripts], axis="columns")
