"""Round trips through our CSV files."""

import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttsgauge.io.result_tables import read_table, write_table


@pytest.mark.slow
@given(st.lists(st.text("=+-@'\",\n NA01é", max_size=6), min_size=1))
def test_text_round_trips_and_formulas_are_escaped(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, pd.DataFrame({"text": cells, "score": -0.1}))
    table = read_table(path, ["score"])
    assert (list(table["text"]), set(table["score"])) == (cells, {-0.1})
    with path.open(newline="", encoding="utf-8-sig") as file:
        assert not any(row[0].startswith(tuple("=+-@")) for row in csv.reader(file))


def test_carriage_return_and_nul_do_not_truncate_row(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"text": ["a\r=b", "c\0d"], "score": [1, 2]}))
    assert read_table(tmp_path / "t.csv", ["score"]).values.tolist() == [["a\n=b", 1], ["c d", 2]]
