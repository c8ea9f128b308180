"""Reduce the padding of Whisper's window to a few weighted positions.

Nine tenths of a short clip's 30 s window is padding. Truncating it makes Whisper repeat itself,
because the encoder stores state at those positions. But they form a few clusters with similar
activations. So one representative of each cluster is computed, and the logarithm of the cluster's
size is added to its attention score, which weights it as the whole cluster.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import torch
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.functional import normalize

from ttsgauge.core.filesystem import track_files, write_atomically

FIRST_CLUSTERED_POSITION = 100
# The cluster count that approximates the full window, by model width and decoder block count: base,
# small, medium and large-v3-turbo. For tiny, even 320 are too few. Other shapes are unmeasured.
CLUSTER_COUNTS = {(512, 6): 192, (768, 12): 96, (1024, 24): 192, (1280, 4): 192}


@dataclass(frozen=True)
class PaddingClusters:
    representatives: Tensor  # one position per cluster
    similarity: Tensor  # of each representative to every position of the window

    @classmethod
    def from_activations(cls, activations: Iterable[Tensor], cluster_count: int) -> PaddingClusters:
        """Cluster by the cosine similarity in each of `activations`, a row per position."""
        unit_vectors = torch.cat([normalize(rows, dim=1) for rows in activations], dim=1)
        similarity = unit_vectors @ unit_vectors.T
        padding_similarity = similarity[FIRST_CLUSTERED_POSITION:, FIRST_CLUSTERED_POSITION:]
        best_similarity, representatives = padding_similarity.amin(0), []
        # Greedy facility location: maximize each position's similarity to its representative.
        for _ in range(cluster_count):
            index = int(torch.maximum(padding_similarity, best_similarity).sum(1).argmax())
            best_similarity = torch.maximum(best_similarity, padding_similarity[index])
            representatives.append(FIRST_CLUSTERED_POSITION + index)
        return cls(torch.tensor(representatives), similarity[representatives].cpu())

    def select_positions(self, audio_length: int) -> tuple[Tensor, Tensor]:
        """Return the positions to compute, and the size of the cluster that each represents.

        `audio_length` is the number of leading positions that hold the clip and its margin.
        """
        window_length = self.similarity.shape[1]
        if not (is_padding := self.representatives >= audio_length).any():
            return torch.arange(window_length), torch.ones(window_length)
        representatives = self.representatives[is_padding]
        assignments = self.similarity[is_padding][:, audio_length:].max(0).indices
        cluster_sizes = torch.bincount(assignments, minlength=len(representatives))
        positions = torch.cat([torch.arange(audio_length), representatives])
        return positions, torch.cat([torch.ones(audio_length), cluster_sizes])


def load_clusters(key: str, compute_clusters: Callable[[], PaddingClusters]) -> PaddingClusters:
    """Return the clusters stored under `key` in the user's cache, or compute and store them.

    Computing them costs as much as the full pass of one clip. The cache need not be writable.
    """
    path = user_cache_path("ttsgauge") / "padding-clusters" / f"{key}.safetensors"
    with suppress(OSError, SafetensorError):
        return PaddingClusters(**load(path.read_bytes()))
    clusters = compute_clusters()
    with suppress(OSError), track_files(None):
        write_atomically(path, save(vars(clusters)))
    return clusters
