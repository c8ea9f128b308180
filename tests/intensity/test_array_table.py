"""ArrayTable and join_rows, against pandas."""

import numpy as np
import pandas as pd
import pytest

from tests.support.intensity import build_clips, compute_statistics
from ttsgauge.intensity.array_table import ArrayTable, join_rows

FRAME = pd.DataFrame({"name": ["b", "a", "b", "c"], "value": [1.0, np.nan, 3.0, 4.0]})


def test_selection_and_assignment_equal_those_of_a_dataframe():
    def transform(table):
        selected_rows = table[table["name"] != "c"].dropna(subset="value")
        return selected_rows.assign(label="x", double=2 * selected_rows["value"])

    pd.testing.assert_frame_equal(
        transform(ArrayTable.from_table(FRAME)).to_frame(), transform(FRAME).reset_index(drop=True)
    )


@pytest.mark.parametrize("sort", [False, True])
def test_groups_equal_those_of_a_dataframe(sort):
    table = ArrayTable.from_table(FRAME.reset_index())
    groups = [(name, list(rows["index"])) for name, rows in table.iter_groups("name", sort)]
    assert groups == [(name, list(rows.index)) for name, rows in FRAME.groupby("name", sort=sort)]


def test_concatenation_keeps_the_common_columns():
    tables = [ArrayTable.from_table(frame) for frame in (FRAME, FRAME[["name"]].head(1))]
    assert ArrayTable.concat(tables).list_rows() == [{"name": name} for name in "babcb"]


@pytest.mark.parametrize("seed", range(20))
def test_join_lists_every_two_equal_ids_in_order(seed):
    generator = np.random.default_rng(seed)
    left_ids, right_ids = (generator.integers(5, size=generator.integers(9)) for _ in range(2))
    expected = np.nonzero(left_ids[:, None] == right_ids)
    np.testing.assert_array_equal(join_rows(left_ids, right_ids), expected)


def test_two_clips_of_one_tier_and_sentence_are_refused():
    clips = build_clips([(1, 2, 3)])
    with pytest.raises(ValueError, match="the same tier"):
        compute_statistics(clips, clips)
