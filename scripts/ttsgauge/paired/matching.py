"""Match the systems, the observations and the settings of two runs."""

import json
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ttsgauge.core.errors import shorten_message
from ttsgauge.core.progress import format_count
from ttsgauge.paired.formatting import format_name_pair
from ttsgauge.paired.model import Metric, NamePair, Sample, Selection, Subject
from ttsgauge.stats.paired import Pairs, align_repeats

_MAX_EXAMPLE_COUNT, _MAX_EXAMPLE_LENGTH, _MAX_SETTING_LENGTH = 3, 50, 120


class Observation(NamedTuple):
    item: Hashable  # what is paired, such as a text
    value: float | None
    is_lost: bool = False  # whether a failure is why `value` is None
    cluster: Hashable = None  # by default, `item`
    weight: float = 1


def match_names(
    names_a: Collection[str], names_b: Collection[str], selection: Selection
) -> tuple[list[NamePair], list[str]]:
    """Return the pairs of names to compare, and notes on the names that have no counterpart.

    Unless `selection` has pairs, equal names match, and so do two lone ones. Within one run, each
    name is paired with every later one.
    """
    if selection.name_pairs:
        return [(a, b) for a, b in selection.name_pairs if a in names_a and b in names_b], []
    if selection.is_one_run:
        return list(combinations(names_a, 2)), []
    if len(names_a) == len(names_b) == 1:
        return list(zip(names_a, names_b, strict=True)), []
    notes = describe_unpaired("name", names_a, names_b)
    return [(name, name) for name in names_a if name in names_b], notes


def describe_unpaired(noun: str, items_a: Collection[str], items_b: Collection[str]) -> list[str]:
    """Return a note for each side that has items that the other lacks."""
    notes = []
    for side, items, other_items in (("A", items_a, set(items_b)), ("B", items_b, set(items_a))):
        if unpaired := [item for item in dict.fromkeys(items) if item not in other_items]:
            count = format_count(len(unpaired), noun)
            notes.append(f"{count} only in {side}, so not compared: {format_examples(unpaired)}.")
    return notes


def format_examples(items: Sequence[str]) -> str:
    """Quote the first few of `items`, and count the rest."""
    examples = [
        f"'{shorten_message(item, _MAX_EXAMPLE_LENGTH)}'" for item in items[:_MAX_EXAMPLE_COUNT]
    ]
    if len(items) > len(examples):
        examples.append(f"and {len(items) - len(examples)} more")
    return ", ".join(examples)


def describe_changed_settings(
    settings_a: Mapping[str, Any], settings_b: Mapping[str, Any], prefix: str = ""
) -> Iterator[str]:
    """Yield a note for each key whose values differ. A nested key is written with dots."""
    for key in {**settings_a, **settings_b}:
        value_a, value_b = settings_a.get(key), settings_b.get(key)
        if isinstance(value_a, Mapping) and isinstance(value_b, Mapping):
            yield from describe_changed_settings(value_a, value_b, f"{prefix}{key}.")
        elif value_a != value_b:
            text_a, text_b = _format_setting(value_a), _format_setting(value_b)
            yield f"{prefix}{key} is {text_a} in A and {text_b} in B."


def label_notes(name_a: str, name_b: str, notes: Iterable[str]) -> list[str]:
    """Prefix each of `notes` with the names that it is about."""
    return [f"{format_name_pair(name_a, name_b)}: {note}" for note in notes]


def _format_setting(value: object) -> str:
    text = "unset" if value is None else json.dumps(value, ensure_ascii=False)
    return shorten_message(text, _MAX_SETTING_LENGTH)


def build_sample(
    subject: Subject,
    metric: Metric,
    observations_a: Sequence[Observation],
    observations_b: Sequence[Observation],
    **sample_fields: Any,
) -> Sample:
    """Pair two lists of observations, each in time order. `sample_fields` go to `Sample`."""
    valid_a, valid_b = _group_valid(observations_a), _group_valid(observations_b)
    rows = []
    cluster_indices: dict[Hashable, int] = {}
    for item, indices_a in valid_a.items():
        indices_b = valid_b.get(item, [])
        for index_a, index_b, repeat, weight in align_repeats(len(indices_a), len(indices_b)):
            a, b = observations_a[indices_a[index_a]], observations_b[indices_b[index_b]]
            cluster = cluster_indices.setdefault(a.cluster or item, len(cluster_indices))
            rows.append((indices_a[index_a], a.value, b.value, cluster, repeat, weight * a.weight))
    columns = np.array(sorted(rows, key=lambda row: row[0]), dtype=float).reshape(-1, 6).T
    _, values_a, values_b, clusters, repeats, weights = columns
    paired_items = valid_a.keys() & valid_b.keys()
    # If nothing is paired, each side's value still shows which of them has no result.
    shown_a, shown_b = (
        [
            observations[index]
            for item, indices in valid.items()
            if item in paired_items or not paired_items
            for index in indices
        ]
        for observations, valid in ((observations_a, valid_a), (observations_b, valid_b))
    )
    return Sample(
        subject=subject,
        metric=metric,
        pairs=Pairs(values_a, values_b, clusters.astype(np.intp), repeats.astype(np.intp), weights),
        value_a=_summarize_values(metric, shown_a),
        value_b=_summarize_values(metric, shown_b),
        count_a=len(shown_a),
        count_b=len(shown_b),
        loss_a=_compute_loss(observations_a, observations_b),
        loss_b=_compute_loss(observations_b, observations_a),
        **sample_fields,
    )


def _group_valid(observations: Sequence[Observation]) -> dict[Hashable, list[int]]:
    """Return, by item, the indices of the observations that have a value."""
    indices_by_item = defaultdict(list)
    for index, observation in enumerate(observations):
        if observation.value is not None:
            indices_by_item[observation.item].append(index)
    return dict(indices_by_item)


def _summarize_values(metric: Metric, observations: Sequence[Observation]) -> float | None:
    if not observations:
        return None
    values = np.array([observation.value for observation in observations], dtype=float)
    if metric.kind == "timing":
        return float(np.percentile(values, metric.tail_percentile or 50))
    return float(np.average(values, weights=[observation.weight for observation in observations]))


def _compute_loss(observations: Sequence[Observation], others: Sequence[Observation]) -> float:
    """Return the proportion of lost observations, among the items that `others` also has."""
    other_items = {observation.item for observation in others}
    is_lost = [
        observation.is_lost for observation in observations if observation.item in other_items
    ]
    return sum(is_lost) / len(is_lost) if is_lost else 0
