"""The similarity of each of a system's clips to that system's own voice."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ttsgauge.core.audio import Samples
from ttsgauge.core.labels import NEUTRAL, WEAK
from ttsgauge.intensity.clips import OK
from ttsgauge.quality.measures import NEUTRAL_REFERENCE, PROMPT_REFERENCE, WEAK_REFERENCE


class Similarity(NamedTuple):
    value: float = math.nan
    reference: str = ""


class _ReferenceSet(NamedTuple):
    """Clips of one voice. The arrays have an element or a row for each."""

    name: str
    emotions: NDArray[np.str_]
    sentences: NDArray[np.str_]
    checksums: NDArray[np.str_]
    embeddings: Samples

    def compare_clip(self, clip: Mapping[Any, Any], embedding: Samples) -> Similarity:
        """Return the mean cosine to the clips of other sentences or, without any, other emotions.

        So the levels of one sweep share their reference, and none of them is part of it.
        """
        is_other_audio = self.checksums != clip["sha256"]
        is_used = is_other_audio & (self.sentences != clip["sentence"])
        if not is_used.any():
            is_used = is_other_audio & (self.emotions != clip["emotion"])
        if not is_used.any():
            return Similarity()
        return Similarity(_compute_mean_cosine(self.embeddings[is_used], embedding), self.name)


def compute_similarities(
    clips: pd.DataFrame,
    embeddings: Sequence[Samples | None],
    prompt_embeddings: Mapping[str, Samples | None],
) -> list[Similarity]:
    """Return the similarity of each of one system's `clips`, whose `embeddings` have unit length.

    The reference of a (language, speaker) is its passing neutral clips, else the recording that the
    system clones, which `prompt_embeddings` has by emotion, else its passing weak clips.
    """
    rows = clips.to_dict("records")
    indices_by_voice = defaultdict(list)
    for index, row in enumerate(rows):
        if embeddings[index] is not None:
            indices_by_voice[row["language"], row["speaker"]].append(index)

    def build_reference_set(name: str, indices: list[int]) -> _ReferenceSet:
        reference_clips = clips.iloc[indices]
        return _ReferenceSet(
            name,
            emotions=reference_clips["emotion"].to_numpy(str),
            sentences=reference_clips["sentence"].to_numpy(str),
            checksums=reference_clips["sha256"].to_numpy(str),
            embeddings=np.array([embeddings[index] for index in indices]),
        )

    similarities = [Similarity()] * len(rows)
    for indices in indices_by_voice.values():
        passing_indices = [index for index in indices if rows[index]["status"] == OK]
        neutral_indices = [index for index in passing_indices if rows[index]["emotion"] == NEUTRAL]
        weak_indices = [index for index in passing_indices if rows[index]["tier"] == WEAK]
        references = (
            build_reference_set(NEUTRAL_REFERENCE, neutral_indices)
            if neutral_indices
            else build_reference_set(WEAK_REFERENCE, weak_indices)
        )
        for index in indices:
            embedding = embeddings[index]
            assert embedding is not None
            prompt_embedding = prompt_embeddings.get(rows[index]["emotion"])
            if neutral_indices or prompt_embedding is None:
                similarities[index] = references.compare_clip(rows[index], embedding)
            else:
                cosine = _compute_mean_cosine(prompt_embedding, embedding)
                similarities[index] = Similarity(cosine, PROMPT_REFERENCE)
    return similarities


def _compute_mean_cosine(reference_embeddings: Samples, embedding: Samples) -> float:
    # Unlike the cosine to a centroid, this does not rise with the number of reference clips.
    return float(np.clip(np.mean(reference_embeddings @ embedding), -1, 1))
