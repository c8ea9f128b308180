"""The clusters of a table of clips: the units that intervals treat as independent."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ttsgauge.intensity.array_table import ArrayTable, Table
from ttsgauge.intensity.clips import GROUP_COLUMNS, OK


def assign_clusters[T: (pd.DataFrame, ArrayTable)](clips: T) -> T:
    """Return `clips` with three integer ID columns added.

    `group_id` is the (language, speaker, sentence) group, within which tiers are paired.
    `audio_id` is shared by the byte-identical clips of one system and emotion.
    `cluster` joins the groups that share an `audio_id`, directly or through other groups.
    """
    group_ids = identify_rows(clips, GROUP_COLUMNS)
    audio_ids = _identify_audio(clips)
    return clips.assign(
        group_id=group_ids, audio_id=audio_ids, cluster=merge_linked_groups(group_ids, audio_ids)
    )


def merge_linked_groups(group_ids: ArrayLike, link_ids: ArrayLike) -> NDArray[np.int64]:
    """Return each row's connected component, where rows connect by either of their two IDs."""
    groups, links = (np.unique(ids, return_inverse=True)[1] for ids in (group_ids, link_ids))
    if len(np.unique(groups * len(links) + links)) == len(np.unique(links)):
        return np.asarray(groups, dtype=np.int64)  # No link joins two groups.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = links + groups.max() + 1
    node_count = links.max() + 1
    graph = coo_array((np.ones(len(groups)), (groups, links)), shape=(node_count, node_count))
    return np.asarray(connected_components(graph, directed=False)[1][groups], dtype=np.int64)


def identify_rows(table: Table, columns: Sequence[str]) -> NDArray[np.int64]:
    """Return each row's rank among the distinct combinations of `columns`."""
    return _rank_combinations(np.asarray(table[column]) for column in columns)


def find_first_rows(table: ArrayTable, column: str) -> NDArray[np.intp]:
    """Return the index of the first row with each value of `column`, in the order of the rows."""
    return np.sort(np.unique(identify_rows(table, [column]), return_index=True)[1])


def _rank_combinations(columns: Iterable[NDArray[Any]]) -> NDArray[np.int64]:
    """Return the equivalent of `groupby(columns).ngroup()`, without its per-call overhead."""
    codes, distinct_values = zip(
        *(pd.factorize(values, sort=True, use_na_sentinel=False) for values in columns), strict=True
    )
    combinations = np.ravel_multi_index(codes, [len(values) or 1 for values in distinct_values])
    return np.unique(combinations, return_inverse=True)[1]


def describe_shared_audio(clips: Table) -> str:
    """Describe how much identical audio lowers the cluster count, or "" if it does not."""
    clustered_clips = assign_clusters(ArrayTable.from_table(clips))
    group_count, cluster_count = (
        len(np.unique(clustered_clips[name])) for name in ("group_id", "cluster")
    )
    if group_count == cluster_count:
        return ""
    return f"identical audio: its {group_count} sentence groups count as {cluster_count}"


def _identify_audio(clips: Table) -> NDArray[np.int64]:
    """Return the `audio_id` column. A clip without a checksum gets a unique ID."""
    row_ids = np.arange(len(clips))
    if "sha256" not in clips:
        return row_ids
    # Identical error audio for many sentences is gated, and must not merge their clusters.
    gated_sentences = np.where(clips["status"] != OK, clips["sentence"], "")
    checksums = np.where(pd.isna(clips["sha256"]), "", clips["sha256"])
    audio_ids = _rank_combinations(
        map(np.asarray, [clips["system"], clips["emotion"], checksums, gated_sentences])
    )
    return np.where(checksums == "", row_ids, audio_ids + len(clips))
