import pytest

from ttsgauge.judges.features.batching import group_by_length


@pytest.mark.parametrize(
    ("max_padded_length", "expected"),
    [(10, [[2], [0, 4], [3, 1]]), (0, [[2], [0], [4], [3], [1]]), (60, [[2, 0, 4, 3, 1]])],
)
def test_groups_longest_first_within_padded_length(max_padded_length, expected):
    assert group_by_length([5, 1, 12, 3, 4], max_padded_length) == expected
