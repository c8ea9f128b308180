"""A manifest as a DataFrame, whose clips are files or samples in memory."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ttsgauge.cache.result_cache import MemoryClip
from ttsgauge.core.audio import MAX_CHANNELS, Audio, convert_to_float, encode_wav, prepare_speech
from ttsgauge.core.errors import ClipError, UserError, raise_problems
from ttsgauge.core.labels import normalize_column_name, normalize_label
from ttsgauge.intensity.clip_tables import AUDIO_COLUMN, AudioCheck, build_audio_table, import_clips
from ttsgauge.intensity.clips import OK, Clip
from ttsgauge.intensity.manifest import (
    Manifest,
    build_manifest,
    list_manifest_columns,
    parse_clip,
)
from ttsgauge.intensity.manifest_tiers import apply_protocol_tiers
from ttsgauge.io.input_tables import parse_rows, resolve_listed_file

SOURCE_NAME = "clips"  # in error messages
# The integer formats of audio files. Other integer types have no conventional full scale.
_PCM_DTYPES = ("uint8", "int8", "int16", "int32")

RawAudio = tuple[NDArray[np.generic], int]  # (frames,) or (frames, channels), and the sample rate


def import_dataframe(
    table: pd.DataFrame,
    default_language: str,
    needs_text: bool,
    protocol_tiers: Sequence[float] | None = None,
) -> dict[str, pd.DataFrame]:
    """Check `table` as `read_manifest` checks a file, and return each system's audio table.

    An `audio` column is scored in place of `file`, which is then only a label. A relative `file`
    is relative to the working directory. Raise UserError with every problem and its row.
    """
    if table.empty:
        raise UserError(f"{SOURCE_NAME} has no rows. Add one for each clip.")
    table = table.rename(columns=_normalize_source_column)
    for name in (AUDIO_COLUMN, "file"):
        if list(table.columns).count(name) > 1:
            raise UserError(f"{SOURCE_NAME}: two columns are named '{name}'. Remove one.")
    if AUDIO_COLUMN not in table:
        if "file" not in table:
            raise UserError(
                f"{SOURCE_NAME} has no column 'file' and no column '{AUDIO_COLUMN}'. Add one, with "
                "paths or with (samples, sample_rate)."
            )
        # Any file name in the working directory serves as the table's path.
        resolve_file = partial(resolve_listed_file, Path(SOURCE_NAME))
        manifest = _parse_table(table, default_language, needs_text, resolve_file)
        manifest = apply_protocol_tiers(manifest, protocol_tiers)
        return {system: import_clips(system, clips) for system, clips in manifest.items()}

    audios = _parse_audio_column(table)
    labels = list(map(_format_cell, table["file"])) if "file" in table else [""] * len(table)
    # Each clip's `file` holds its row's position until its audio table is built.
    labeled_table = table.drop(columns=AUDIO_COLUMN).assign(file=range(len(table)))
    manifest = _parse_table(labeled_table, default_language, needs_text, str)
    manifest = apply_protocol_tiers(manifest, protocol_tiers)
    return {system: _import_samples(clips, audios, labels) for system, clips in manifest.items()}


def _normalize_source_column(name: object) -> object:
    """Return the standard name of the `audio` or `file` column, and any other `name` unchanged."""
    if normalize_label(str(name)) == AUDIO_COLUMN:
        return AUDIO_COLUMN
    return "file" if normalize_column_name(str(name)) == "file" else name


def _get_row_numbers(table: pd.DataFrame) -> tuple[str, list[int]]:
    """Return the row label and numbers for messages: the index, if it has unique integers."""
    if pd.api.types.is_integer_dtype(table.index.dtype) and table.index.is_unique:
        return "row", table.index.tolist()
    return "row at position", list(range(len(table)))


def _parse_table(
    table: pd.DataFrame, default_language: str, needs_text: bool, resolve_file: Callable[[str], str]
) -> Manifest:
    row_label, row_numbers = _get_row_numbers(table)
    required_columns, optional_columns = list_manifest_columns(needs_text)
    _check_scalar_cells(table, {*required_columns, *optional_columns})
    # `array` keeps each value's dtype, so that a float32 0.1 is formatted as 0.1.
    columns = [list(map(_format_cell, column.array)) for _, column in table.items()]
    rows = zip(row_numbers, map(list, zip(*columns, strict=True)), strict=True)
    parse_row = partial(parse_clip, default_language=default_language, resolve_file=resolve_file)
    column_names = list(map(str, table.columns))
    clips = parse_rows(
        SOURCE_NAME, column_names, rows, required_columns, optional_columns, parse_row, row_label
    )
    return build_manifest(clips, SOURCE_NAME, row_label)


def _check_scalar_cells(table: pd.DataFrame, column_names: set[str]) -> None:
    """Raise UserError for a container in one of `column_names`, whose repr would be parsed."""
    row_label, row_numbers = _get_row_numbers(table)
    problems = []
    for name, column in table.items():
        if normalize_column_name(str(name)) not in column_names:
            continue
        for row_number, cell in zip(row_numbers, column.array, strict=True):
            if pd.api.types.is_list_like(_unwrap_cell(cell)):
                problems.append(
                    f"{SOURCE_NAME}, {row_label} {row_number}: '{name}' holds a value of type "
                    f"{type(cell).__name__}. Give one string or number."
                )
    raise_problems(problems)


def _unwrap_cell(value: Any) -> Any:
    """Return the element of an array or tensor that has only one, and any other `value` itself."""
    if hasattr(value, "detach") or isinstance(value, np.ndarray):
        array = _convert_to_array(value)
        return array.ravel()[0] if array.size == 1 else array
    return value


def _format_cell(value: Any) -> str:
    """Format `value` as a CSV cell. Bytes, as HDF5 files return them, are UTF-8."""
    value = _unwrap_cell(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return str(value)


def _parse_audio_column(table: pd.DataFrame) -> list[RawAudio]:
    row_label, row_numbers = _get_row_numbers(table)
    audios, problems = [], []
    for row_number, cell in zip(row_numbers, table[AUDIO_COLUMN], strict=True):
        try:
            audios.append(_parse_audio(cell))
        except ValueError as error:
            problems.append(f"{SOURCE_NAME}, {row_label} {row_number}: {error}")
    raise_problems(problems)
    return audios


def _parse_audio(cell: Any) -> RawAudio:
    """Convert `cell`, or raise ValueError unless it is a valid (samples, sample_rate) pair."""
    if isinstance(cell, str | Path):
        raise ValueError(f"'audio' contains the path '{cell}'. Rename the column to 'file'.")
    if not (isinstance(cell, tuple | list) and len(cell) == 2):
        raise ValueError(
            f"'audio' holds a value of type {type(cell).__name__}. "
            "Give a tuple (samples, sample_rate)."
        )
    if isinstance(cell[0], Real):
        raise ValueError(
            f"'audio' starts with the number {cell[0]}. Pass (samples, sample_rate), in that order."
        )
    samples, sample_rate = map(_convert_to_array, cell)
    if (
        sample_rate.size != 1
        or sample_rate.dtype.kind not in "iuf"
        or not float(sample_rate.item()).is_integer()
    ):
        raise ValueError(f"the sample rate is {cell[1]!r}. Give a whole number of Hz.")
    if samples.dtype.kind != "f" and samples.dtype.name not in _PCM_DTYPES:
        raise ValueError(
            f"the samples have the dtype {samples.dtype}. Convert them to int16, or to floats with "
            "full scale at 1."
        )
    return _orient_samples(samples), int(sample_rate.item())


def _convert_to_array(value: Any) -> NDArray[Any]:
    if hasattr(value, "detach"):  # a torch tensor, which may be on a GPU or require a gradient
        value = value.detach().cpu()
        # NumPy has no bfloat16.
        return np.asarray(value.float() if str(value.dtype) == "torch.bfloat16" else value)
    try:
        return np.asarray(value)
    except ValueError, TypeError, RuntimeError:
        raise ValueError(
            f"the samples (a {type(value).__name__}) are not one array. Concatenate or stack them."
        ) from None


def _orient_samples(samples: NDArray[np.generic]) -> NDArray[np.generic]:
    """Return `samples` shaped (frames,) or (frames, channels). The shorter axis is the channels."""
    if not samples.size:
        return samples.ravel()
    squeezed_samples = np.atleast_1d(samples.squeeze())
    if squeezed_samples.ndim == 1:
        return squeezed_samples
    is_batch = samples.ndim > 2 and len(samples) > 1
    if is_batch or squeezed_samples.ndim > 2 or min(squeezed_samples.shape) > MAX_CHANNELS:
        raise ValueError(
            f"the samples have the shape {samples.shape}. Give one clip in each row, shaped "
            f"(frames,), (frames, channels) or (channels, frames), with up to {MAX_CHANNELS} "
            "channels."
        )
    return (
        squeezed_samples.T
        if squeezed_samples.shape[0] < squeezed_samples.shape[1]
        else squeezed_samples
    )


def _import_samples(clips: list[Clip], audios: list[RawAudio], labels: list[str]) -> pd.DataFrame:
    checked_clips = []
    memory_clips: list[MemoryClip | None] = []
    for clip in clips:
        row_index = int(clip.file)
        samples, sample_rate = audios[row_index]
        try:
            speech = prepare_speech(samples, sample_rate)
        except ClipError as error:
            check = AudioCheck.from_error(error)
            memory_clips.append(None)
        else:
            # The checksum identifies duplicate clips, which the statistics count as one cluster.
            wav_content = encode_wav(Audio(convert_to_float(samples), sample_rate))
            check = AudioCheck(OK, sha256=hashlib.sha256(wav_content).hexdigest())
            memory_clips.append(MemoryClip(check.sha256, speech))
        checked_clips.append((replace(clip, file=labels[row_index]), check))
    audio_table = build_audio_table(checked_clips)
    audio_table[AUDIO_COLUMN] = pd.Series(memory_clips, dtype=object)
    return audio_table
