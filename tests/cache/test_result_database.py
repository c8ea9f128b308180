"""A corrupt database causes recomputation, and never returns a wrong value."""

import random
import sqlite3
from contextlib import closing

import pytest

from tests.support.helpers import write_clip
from ttsgauge.cache.result_cache import analyze_clips
from ttsgauge.cache.result_database import open_database
from ttsgauge.core.errors import UserError

VALUES = {f"{index:064x}": random.Random(index).randbytes(200) for index in range(100)}


def execute_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    "statement",
    [
        "DROP TABLE results",
        "ALTER TABLE results DROP COLUMN value",
        "UPDATE results SET value = 'text'",
        "UPDATE results SET value = NULL",
        None,
    ],
)
def test_corrupt_database_is_recomputed_once(tmp_path, statement):
    file, path, batch_sizes = str(write_clip(tmp_path / "a.wav")), tmp_path / "s.sqlite", []

    def score_clips(clips):
        batch_sizes.append(len(clips))
        return [b"0.5"]

    def run_analysis():
        return analyze_clips(
            [file], lambda: score_clips, cache_path=path, model_key="r", batch_size=1, label="test"
        )

    run_analysis()
    if statement:
        execute_sql(path, statement)
    else:
        path.write_bytes(b"not a database" * 20)
    assert run_analysis() == run_analysis() == {file: b"0.5"}
    assert batch_sizes == [1, 1]


@pytest.mark.slow
def test_corruption_at_any_offset_returns_no_wrong_value(tmp_path):
    path, generator = tmp_path / "s.sqlite", random.Random(0)
    with open_database(path) as database:
        database.put_values(VALUES)
    content = path.read_bytes()
    corrupt_contents = [content[:size] for size in (50, 4096, len(content) - 4096)]
    for offset in [
        *range(4000, 4096, 12),
        *range(100, len(content), 997),
        *range(4096, len(content), 4096),
    ]:
        corrupt_contents.append(content[:offset] + generator.randbytes(8) + content[offset + 8 :])
    for corrupt_content in corrupt_contents:
        path.write_bytes(corrupt_content)
        with open_database(path) as database:
            assert all(database.get_value(key) in (value, None) for key, value in VALUES.items())
            database.put_values(VALUES)
            assert {key: database.get_value(key) for key in VALUES} == VALUES


def test_corrupt_file_is_reported_and_renamed(tmp_path, capsys):
    (path := tmp_path / "s.sqlite").write_bytes(b"not a database" * 20)
    with open_database(path):
        assert f"{path} is corrupt" in capsys.readouterr().err
    assert (tmp_path / "s.sqlite.damaged").read_bytes() == b"not a database" * 20


def test_rejects_newer_format_without_replacing_file(tmp_path):
    execute_sql(path := tmp_path / "s.sqlite", "PRAGMA user_version = 2")
    with pytest.raises(UserError, match="newer ttsgauge"), open_database(path):
        pass
    assert list(tmp_path.iterdir()) == [path]


def test_corruption_during_job_raises_error_with_path(tmp_path):
    def write_after_corruption(path):
        with open_database(path) as database:
            execute_sql(path, "DROP TABLE results")
            database.put_values(VALUES)

    with pytest.raises(UserError, match=r"Cannot use .*s\.sqlite: no such table.*remove it"):
        write_after_corruption(tmp_path / "s.sqlite")
