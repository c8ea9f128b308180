"""Local alignment of a spectrogram with itself."""

import numpy as np
import pytest

from ttsgauge.asr.audio_profile import MIN_REPEAT_SCORE
from ttsgauge.asr.self_similarity import find_best_alignment


@pytest.mark.parametrize("tempo", [0.7, 1, 1.4])
@pytest.mark.parametrize("seed", range(3))
def test_finds_a_copy_at_another_tempo(seed, tempo):
    levels = np.random.default_rng(seed).normal(0, 5, (120, 26))
    assert find_best_alignment(levels).score < MIN_REPEAT_SCORE
    copy = levels[np.arange(20, 60, tempo).astype(int)]
    alignment = find_best_alignment(np.vstack([levels[:80], copy, levels[80:]]))
    assert alignment.score > MIN_REPEAT_SCORE
    assert (alignment.first_end, alignment.second_start) == pytest.approx((59, 80), abs=3)


@pytest.mark.parametrize("frame_count", [0, 1, 7, 50])
def test_constant_or_short_spectrogram_has_no_alignment(frame_count):
    assert find_best_alignment(np.zeros((frame_count, 26))).score == 0
