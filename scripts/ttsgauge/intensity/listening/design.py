"""Select the clips that listeners compare, and split the pairs into parts. No score is used."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_digest
from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.clips import GROUP_COLUMNS, OK
from ttsgauge.intensity.listening.config import ListeningConfig
from ttsgauge.intensity.listening.key import ClipIdentity, Pair
from ttsgauge.intensity.statistics import select_tested_clips


@dataclass(frozen=True)
class StimulusSet:
    """One system's passing clips of a sentence and an emotion, from weak to strong."""

    clips: list[ClipIdentity]
    files: list[str]


def select_clips(clips: pd.DataFrame, config: ListeningConfig) -> pd.DataFrame:
    """Select the clips of the configured systems and emotions, or raise UserError."""
    clips = select_tested_clips(clips)
    for column, names in (("system", config.systems), ("emotion", config.emotions)):
        if names is None:
            continue
        available_names = list(clips[column].unique())
        if unknown_names := [name for name in names if name not in available_names]:
            raise UserError(
                f"listening.{column}s: there are no clips of '{unknown_names[0]}'. "
                f"Choose among {', '.join(available_names)}."
            )
        clips = clips[clips[column].isin(names)]
    return clips


def sample_stimulus_sets(
    clips: pd.DataFrame, sentence_count: int, seed: int
) -> Iterator[StimulusSet]:
    """Sample `sentence_count` sentences per system and emotion, those with most tiers first.

    A sentence's rank depends only on `seed`, the emotion and the sentence. So systems get the same
    sentences where the gate allows, and adding a system changes nothing for the others.
    """
    passing_clips = clips[(clips["status"] == OK) & clips["tier"].isin(TIERS)]
    for (_, emotion), emotion_clips in passing_clips.groupby(["system", "emotion"], sort=False):
        groups_by_rank = {
            (-len(group), compute_digest(seed, emotion, group_key)): group
            for group_key, group in emotion_clips.groupby(GROUP_COLUMNS)
            if len(group) > 1
        }
        for rank in sorted(groups_by_rank)[:sentence_count]:
            rows = groups_by_rank[rank].to_dict("records")
            rows.sort(key=lambda row: TIERS.index(row["tier"]))
            identities = [
                ClipIdentity._make(row[field] for field in ClipIdentity._fields) for row in rows
            ]
            yield StimulusSet(identities, [row["file"] for row in rows])


def split_into_parts(
    pairs: Sequence[Pair], clips: Mapping[str, ClipIdentity], max_pairs: int
) -> list[list[Pair]]:
    """Split `pairs` round-robin into the fewest parts of at most `max_pairs`.

    The parts differ by at most one pair per system, and per tier pair and emotion within it.
    """

    def get_stratum(pair: Pair) -> tuple[str, ...]:
        lower_clip, higher_clip = (clips[name] for name in pair)
        return (
            lower_clip.system,
            lower_clip.tier,
            higher_clip.tier,
            lower_clip.emotion,
            compute_digest(pair),
        )

    part_count = math.ceil(len(pairs) / max_pairs)
    sorted_pairs = sorted(pairs, key=get_stratum)
    return [sorted_pairs[index::part_count] for index in range(part_count)]
