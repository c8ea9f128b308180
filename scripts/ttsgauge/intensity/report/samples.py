"""The audio samples: one sentence per system and emotion, at each tier."""

from pathlib import Path

import numpy as np
import pandas as pd

from ttsgauge.core.filesystem import (
    clear_directory,
    find_unused_path,
    sanitize_file_name,
    write_atomically,
)
from ttsgauge.intensity.array_table import ArrayTable
from ttsgauge.intensity.clips import FAILED, GROUP_COLUMNS, LEADING_COLUMNS, OK
from ttsgauge.intensity.clusters import identify_rows
from ttsgauge.intensity.statistics import select_tested_clips


def select_samples(clips: pd.DataFrame) -> pd.DataFrame:
    """Select, for each system and emotion, the first sentence with the most readable tiers.

    The number of tiers that pass the gate breaks a tie. Scores do not affect the selection.
    """
    rows = ArrayTable.from_table(clips[[*LEADING_COLUMNS, "language"]])
    rows = select_tested_clips(rows.assign(index=np.arange(len(clips))))
    rows = rows[rows["status"] != FAILED]
    rows = rows.assign(curve=identify_rows(rows, ["system", "emotion"]))
    selected_indices = []
    for _, candidates in rows.iter_groups("curve"):
        groups = identify_rows(candidates, GROUP_COLUMNS)
        pass_counts = np.bincount(groups, candidates["status"] == OK)
        best_group = np.lexsort((-pass_counts, -np.bincount(groups)))[0]
        selected_indices += list(candidates["index"][groups == best_group])
    return clips[list(LEADING_COLUMNS)].iloc[selected_indices]


def copy_samples(samples: pd.DataFrame, output_directory: Path) -> pd.DataFrame:
    """Replace the copies in `output_directory`, and return `samples` with their paths as `file`."""
    clear_directory(output_directory)
    copied_paths = []
    for clip in samples.to_dict("records"):
        source = Path(clip["file"])
        name = sanitize_file_name(f"{clip['emotion']}_{clip['tier']}") + source.suffix.lower()
        destination = find_unused_path(output_directory / sanitize_file_name(clip["system"]) / name)
        write_atomically(destination, source.read_bytes())
        copied_paths.append(str(destination))
    return samples.assign(file=copied_paths)
