"""A system's audio table, and the join of other per-clip tables to it by clip ID."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path

import pandas as pd

from ttsgauge.cache.result_cache import AudioSource
from ttsgauge.core.audio import SilentClipError, read_speech
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.core.hashing import compute_digest, compute_file_digest
from ttsgauge.core.progress import track_progress
from ttsgauge.intensity.clips import CLIP_ID, FAILED, GATED, OK, Clip

# In an audio table that the Python API built: a MemoryClip, which is read in place of `file`.
AUDIO_COLUMN = "audio"
_ID_LENGTH = 16


@dataclass(frozen=True)
class AudioCheck:
    """Whether a clip's audio is usable."""

    status: str
    reason: str = ""
    sha256: str = ""  # of usable audio only

    @classmethod
    def from_error(cls, error: ClipError) -> AudioCheck:
        # A recognizer hallucinates words for silence, and they could match the reference text.
        return cls(GATED if isinstance(error, SilentClipError) else FAILED, str(error))


def check_audio_file(file: Path) -> AudioCheck:
    try:
        read_speech(file)
    except ClipError as error:
        return AudioCheck.from_error(error)
    return AudioCheck(OK, sha256=compute_file_digest(file))


def import_clips(system: str, clips: list[Clip]) -> pd.DataFrame:
    """Check the files of a manifest's `clips`, and return their audio table."""
    files = track_progress(list(dict.fromkeys(clip.file for clip in clips)), f"import {system}")
    checks = {file: check_audio_file(Path(file)) for file in files}
    return build_audio_table((clip, checks[clip.file]) for clip in clips)


def build_audio_table(checked_clips: Iterable[tuple[Clip, AudioCheck]]) -> pd.DataFrame:
    rows = [
        vars(clip) | vars(check) | {CLIP_ID: compute_clip_id(clip, check.sha256)}
        for clip, check in checked_clips
    ]
    # The columns are explicit, since a shard may have no clips.
    columns = [*(field.name for field in fields(Clip)), "sha256", "status", "reason", CLIP_ID]
    return pd.DataFrame(rows, columns=columns).astype({"knob": float, "seed": "Int64"})


def concatenate_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)


def compute_clip_id(clip: Clip, sha256: str) -> str:
    """Hash the labels and the audio, so that a score of other audio never joins to `clip`.

    The path is excluded, so that a results directory can be moved.
    """
    return compute_digest(vars(clip) | {"file": ""}, sha256)[:_ID_LENGTH]


def get_audio_sources(audio_table: pd.DataFrame) -> list[AudioSource]:
    return list(audio_table[AUDIO_COLUMN if AUDIO_COLUMN in audio_table else "file"])


def align_by_clip_id(
    audio_table: pd.DataFrame, table: pd.DataFrame, table_name: str
) -> pd.DataFrame:
    """Return the rows of `table` in the order of `audio_table`, and with its index.

    Raise UserError unless both have exactly one row for each clip. `table_name` identifies `table`
    in the error message, as in "transcripts".
    """
    clip_ids, other_ids = (list(frame.get(CLIP_ID, [])) for frame in (audio_table, table))
    if clip_ids and clip_ids == other_ids and len(set(clip_ids)) == len(clip_ids):
        return table.set_axis(audio_table.index)  # the usual case, which needs no join
    if problem := _find_id_mismatch(audio_table, table, table_name):
        raise UserError(
            f"Cannot join the {table_name} of the system '{audio_table['system'].iloc[0]}' to its "
            f"clips: {problem}. Delete the CSV files in its directory under systems/, and run "
            "again. They are rebuilt from the stored clips and scores."
        )
    aligned_table = audio_table[[CLIP_ID]].merge(table, on=CLIP_ID, how="left", validate="1:1")
    return aligned_table.set_axis(audio_table.index)


def add_quality_columns(clips: pd.DataFrame, quality_table: pd.DataFrame) -> pd.DataFrame:
    """Join one system's `clips` to `quality_table`, which may also have other systems' rows."""
    system_rows = quality_table[quality_table[CLIP_ID].isin(clips[CLIP_ID])]
    return clips.join(
        align_by_clip_id(clips, system_rows, "quality measures").drop(columns=CLIP_ID)
    )


def _find_id_mismatch(audio_table: pd.DataFrame, table: pd.DataFrame, table_name: str) -> str:
    for title, frame in (("audio", audio_table), (table_name, table)):
        if CLIP_ID not in frame:
            return f"the {title} table has no {CLIP_ID} column"
        duplicate_ids = frame[CLIP_ID][frame[CLIP_ID].duplicated()]
        if len(duplicate_ids):
            return f"the {title} table has a duplicate row for {CLIP_ID} {duplicate_ids.iloc[0]}"
    unknown_ids = table[CLIP_ID][~table[CLIP_ID].isin(audio_table[CLIP_ID])]
    if len(unknown_ids):
        return f"the {table_name} table has a row for the unknown {CLIP_ID} '{unknown_ids.iloc[0]}'"
    missing_clips = audio_table[~audio_table[CLIP_ID].isin(table[CLIP_ID])]
    if len(missing_clips):
        clip = missing_clips.iloc[0]
        return (
            f"the {table_name} table is missing the row for {CLIP_ID} {clip[CLIP_ID]} "
            f"({clip['file']})"
        )
    return ""
