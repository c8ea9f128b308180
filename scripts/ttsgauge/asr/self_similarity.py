"""Find the two most similar stretches of a clip, by local alignment of its cepstra."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CEPSTRUM_SIZE = 13
DYNAMIC_RANGE_DB = 45
# A pair of frames adds its cosine similarity, less this, to the score of an alignment.
MIN_SIMILARITY = 0.45
WARP_PENALTY = 0.15
MIN_LAG_FRAMES = 6


class Alignment(NamedTuple):
    """Two similar stretches, as frame indices. They overlap if a phrase occurs three times."""

    score: float
    first_end: int
    second_start: int
    second_end: int


def find_best_alignment(band_levels_db: NDArray[np.float64]) -> Alignment:
    """Run the Smith-Waterman algorithm on a spectrogram shaped (frames, bands), at tempo 0.5-2."""
    best = Alignment(0.0, 0, 0, 0)
    frame_count = len(band_levels_db)
    if frame_count <= MIN_LAG_FRAMES:
        return best
    features = _compute_features(band_levels_db)
    # Column j + 2 describes the best alignment whose second stretch ends at frame j. The rows are
    # for the last two frames of the first stretch.
    columns = np.arange(frame_count)
    scores, starts = np.zeros((2, frame_count + 2)), np.zeros((2, frame_count + 2), int)
    for index in range(frame_count - MIN_LAG_FRAMES):
        step_scores = np.stack(
            [
                np.zeros(frame_count),
                scores[1, 1:-1],
                scores[1, :-2] - WARP_PENALTY,
                scores[0, 1:-1] - WARP_PENALTY,
            ]
        )
        step_starts = np.stack([columns, starts[1, 1:-1], starts[1, :-2], starts[0, 1:-1]])
        steps = step_scores.argmax(axis=0)
        row = step_scores[steps, columns] + features @ features[index] - MIN_SIMILARITY
        row[: index + MIN_LAG_FRAMES] = 0
        scores[0], starts[0] = scores[1], starts[1]
        scores[1, 2:], starts[1, 2:] = row, step_starts[steps, columns]
        if row[end := int(row.argmax())] > best.score:
            best = Alignment(float(row[end]), index, int(starts[1, end + 2]), end)
    return best


def _compute_features(band_levels_db: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each frame's cepstrum and its delta, standardized over the clip, as a unit vector."""
    levels = band_levels_db.clip(min=band_levels_db.max() - DYNAMIC_RANGE_DB)
    band_centers = (np.arange(levels.shape[1]) + 0.5) / levels.shape[1]
    cepstra = levels @ np.cos(np.pi * np.outer(band_centers, np.arange(CEPSTRUM_SIZE)))
    features = np.hstack([cepstra, np.gradient(cepstra, axis=0)])
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    norms: NDArray[np.float64] = np.linalg.norm(features, axis=1, keepdims=True)
    return np.asarray(features / (norms + 1e-6), np.float64)
