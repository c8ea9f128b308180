"""Differences in accuracy between systems, on the pairs that both have."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ttsgauge.core.labels import extract_alphanumerics, normalize_typography
from ttsgauge.intensity.array_table import ArrayTable, Table
from ttsgauge.intensity.clips import GROUP_COLUMNS
from ttsgauge.intensity.clusters import assign_clusters, identify_rows, merge_linked_groups
from ttsgauge.intensity.statistics import (
    ESTIMATE_COLUMNS,
    PAIR_AUDIO_COLUMNS,
    CalibrationLookup,
    build_tier_pairs,
    calibrate_scores,
    compute_kind_weights,
    select_tested_clips,
)
from ttsgauge.intensity.verdict import MIN_CLUSTERS
from ttsgauge.stats.intervals import Estimate, FloatArray, estimate_clustered_difference

NUMBER_COLUMNS = [*ESTIMATE_COLUMNS, "comparisons"]
_PAIR_COLUMNS = [*GROUP_COLUMNS, "text", "emotion", "kind", "outcome", *PAIR_AUDIO_COLUMNS]


def compare_systems(clips: Table, judge: str, get_calibration: CalibrationLookup) -> pd.DataFrame:
    """Return the accuracy difference, `system` minus `other`, for each pair of systems.

    Systems that share fewer than MIN_CLUSTERS clusters get counts, but no estimate. Those with no
    language in common get no row.
    """
    columns = ["system", "other", "judge", *NUMBER_COLUMNS]
    clips = ArrayTable.from_table(clips)
    if len(set(clips["system"])) < 2:
        return pd.DataFrame([], columns=columns)
    pairs_by_system = {}
    clustered_clips = assign_clusters(select_tested_clips(clips))
    for system, system_clips in clustered_clips.iter_groups("system"):
        pairs = build_tier_pairs(calibrate_scores(system_clips, judge, get_calibration))
        pairs = pairs.dropna(subset="outcome")
        if len(pairs):
            pairs_by_system[system] = add_normalized_texts(pairs.select_columns(*_PAIR_COLUMNS))
    languages = {system: set(pairs["language"]) for system, pairs in pairs_by_system.items()}
    differences_by_systems = {
        (system, other_system): match_sentences(
            pairs_by_system[system], pairs_by_system[other_system], "outcome"
        )
        for system, other_system in combinations(pairs_by_system, 2)
        if not languages[system].isdisjoint(languages[other_system])
    }
    comparison_count = sum(
        len(set(differences["cluster"])) >= MIN_CLUSTERS
        for differences in differences_by_systems.values()
    )
    rows = []
    for (system, other_system), differences in differences_by_systems.items():
        estimate = Estimate(n=len(differences), clusters=len(set(differences["cluster"])))
        if estimate.clusters >= MIN_CLUSTERS:
            estimate = estimate_clustered_difference(
                differences["first"] - differences["second"],
                differences["cluster"],
                compute_kind_weights(differences["kind"]),
                comparison_count,
            )
        rows.append((system, other_system, judge, *estimate, comparison_count))
    return pd.DataFrame(rows, columns=columns)


def add_normalized_texts(rows: ArrayTable) -> ArrayTable:
    """Add `normalized_text`, since a manifest may number the sentences unlike the corpus."""
    normalized_texts = {
        text: extract_alphanumerics(normalize_typography(text)) for text in set(rows["text"])
    }
    return rows.assign(
        normalized_text=np.array([normalized_texts[text] for text in rows["text"]], object)
    )


def match_sentences(first_rows: ArrayTable, second_rows: ArrayTable, column: str) -> ArrayTable:
    """Return a row for each sentence, emotion and `kind` that both tables have.

    It has each table's mean of `column`, as `first` and `second`, and a `cluster`. A sentence is
    identified by its text, or by its ID if it has none, or if one table has no texts. Systems with
    no speaker in common are compared by each sentence's mean over speakers.
    """
    rows = ArrayTable.concat([first_rows, second_rows])
    group_columns = ["language", "sentence"]
    if any(first_rows["normalized_text"]) and any(second_rows["normalized_text"]):
        rows = rows.assign(sentence=np.where(rows["normalized_text"] == "", rows["sentence"], ""))
        group_columns.append("normalized_text")
    if not set(first_rows["speaker"]).isdisjoint(second_rows["speaker"]):
        group_columns.append("speaker")
    rows = rows.assign(group_id=identify_rows(rows, group_columns))
    keys = identify_rows(rows, ["group_id", "emotion", "kind"])

    def compute_means(mask: NDArray[np.bool]) -> FloatArray:
        counts = np.bincount(keys, mask)
        return np.bincount(keys, rows[column] * mask) / np.where(counts, counts, np.nan)

    is_first = np.arange(len(rows)) < len(first_rows)
    rows = rows.assign(
        key=keys, first=compute_means(is_first)[keys], second=compute_means(~is_first)[keys]
    )
    rows = rows.dropna(subset="first").dropna(subset="second")
    # Identical audio in either system makes two differences dependent.
    audio_ids = np.concatenate([rows[name] for name in PAIR_AUDIO_COLUMNS])
    clusters = merge_linked_groups(np.tile(rows["group_id"], 2), audio_ids)[: len(rows)]
    return rows.assign(cluster=clusters)[np.unique(rows["key"], return_index=True)[1]]
