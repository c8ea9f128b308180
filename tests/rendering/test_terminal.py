"""Tables as plain text."""

from ttsgauge.rendering.document import Strong, Table
from ttsgauge.rendering.terminal import render_table_lines

TABLE = Table(["System", "sad"], [["系统[b]", Strong("yes")], ["a", "no"]], notes=["A note."])


def test_columns_are_aligned_and_brackets_stay_text():
    header, _, *rows = render_table_lines(TABLE, 80)
    assert [header, *rows] == ["System   sad", "系统[b]  yes", "a        no", "A note."]


def test_rows_become_lists_in_a_narrow_terminal():
    assert render_table_lines(TABLE, 20) == ["系统[b]", "  sad: yes", "a", "  sad: no", "A note."]
