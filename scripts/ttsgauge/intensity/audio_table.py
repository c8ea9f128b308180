"""Detect that an audio table no longer describes the files that it lists.

This module does not import pandas, which a run with no pending job never loads.
"""

import csv
import os
from pathlib import Path

from ttsgauge.cache import change_detection
from ttsgauge.core.errors import NOT_TRIED_PREFIX
from ttsgauge.intensity.clips import CLIP_ID


def read_rows(table_path: Path) -> list[dict[str, str]]:
    """Return the rows of a CSV file, or none if it does not exist."""
    if not table_path.exists():
        return []
    with table_path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        return list(csv.DictReader(file, restval=""))


def is_outdated(table_path: Path) -> bool:
    """Return whether the table lacks clip IDs, or lists a skipped or modified synthesized clip.

    A manifest's files are not checked here, since the `watch` parameter of their rule covers them.
    """
    rows = read_rows(table_path)
    if rows and CLIP_ID not in rows[0]:
        return True  # An earlier version wrote it.
    if any(row.get("reason", "").startswith(NOT_TRIED_PREFIX) for row in rows):
        return True
    synthesized_rows = [row for row in rows if row.get("file", "").startswith("audio/")]
    return bool(_select_modified_rows(table_path, synthesized_rows))


def check_audio_unchanged(table_path: Path) -> None:
    """Raise InputModifiedError if a listed file no longer has its `sha256`.

    Otherwise one job's transcript could be joined to another job's score of different audio.
    """
    hashed_rows = [row for row in read_rows(table_path) if row["sha256"]]
    for row in _select_modified_rows(table_path, hashed_rows):
        audio_path = table_path.parent / row["file"]
        if not change_detection.has_checksum(audio_path, row["sha256"]):
            raise change_detection.InputModifiedError(audio_path)


def _select_modified_rows(table_path: Path, rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """Return the `rows` whose file is missing, or has a ctime after the table's mtime."""
    table_mtime, directory = table_path.stat().st_mtime_ns, str(table_path.parent)

    def is_modified(file: str) -> bool:
        try:
            return os.stat(os.path.join(directory, file)).st_ctime_ns > table_mtime  # noqa: PTH116, PTH118
        except OSError:
            return True

    return [row for row in rows if is_modified(row["file"])]
