"""File names are safe, and only recorded, unmodified files are deleted or overwritten."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.files import read_visible_texts, track_job_files, write_recorded_files
from ttsgauge.core import filesystem
from ttsgauge.core.file_record import FileRecord, FileStatus
from ttsgauge.core.filesystem import sanitize_file_name


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        (
            lambda path: filesystem.write_atomically(path, "new"),
            {"d/recorded": "new", "d/modified": "new", "d/unrecorded": "new"}
            | {"backups/d/modified": "modified", "backups/d/unrecorded": "unrecorded"},
        ),
        (filesystem.remove_file, {"backups/d/modified": "modified", "d/unrecorded": "unrecorded"}),
        (
            lambda path: filesystem.clear_directory(path.parent),
            {"d/modified": "modified", "d/unrecorded": "unrecorded"},
        ),
        (
            lambda path: filesystem.move_file(path, path.parents[1] / "e" / path.name),
            {"e/recorded": "recorded", "e/modified": "modified", "d/unrecorded": "unrecorded"},
        ),
    ],
)
def test_discards_only_unmodified_recorded_files(results, operation, expected):
    with track_job_files(results):
        for name in ("recorded", "modified", "unrecorded"):
            operation(results / "d" / name)
    assert read_visible_texts(results) == expected


def test_move_preserves_file_status(results):
    with track_job_files(results):
        for name in ("recorded", "modified"):
            filesystem.move_file(results / "d" / name, results / "e" / name)
    with track_job_files(results):
        filesystem.clear_directory(results / "e")
    assert read_visible_texts(results / "e") == {"modified": "modified"}


def test_identical_write_does_not_record_user_file(results):
    write_recorded_files(results, {"d/unrecorded": "unrecorded"})
    assert FileRecord(results).get_status(results / "d/unrecorded") is FileStatus.UNRECORDED
    assert not (results / "backups").exists()


@pytest.mark.slow
@given(st.text(min_size=1), st.text(min_size=1))
def test_sanitized_names_are_safe_and_distinct(first_name, second_name):
    assert re.fullmatch(r"[\w+][\w+.-]*", sanitize_file_name(first_name))
    assert (sanitize_file_name(first_name) == sanitize_file_name(second_name)) == (
        first_name == second_name
    )
