"""The modules that write into a results directory preserve the user's files."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.files import (
    read_files,
    read_visible_texts,
    track_job_files,
    write_recorded_files,
    write_unrecorded_files,
)
from tests.support.helpers import write_clip
from ttsgauge.cache import result_cache
from ttsgauge.core.errors import UserError
from ttsgauge.core.file_record import FileRecord
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.recorder import RequestRecorder
from ttsgauge.publication.attachments import Attachments
from ttsgauge.workflow import invalidation
from ttsgauge.workflow.output_directory import check_conflicts, check_owner


def test_unrecorded_database_is_backed_up_and_not_opened(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "s.sqlite")) as database:
        database.execute("CREATE TABLE notes (text)")
    content, clip = path.read_bytes(), write_clip(tmp_path / "a.wav")
    options = {"cache_path": path, "model_key": "", "batch_size": 1, "label": ""}
    for value in (b"first", b"second"):
        with track_job_files(tmp_path):
            results = result_cache.analyze_clips(
                [str(clip)], lambda value=value: lambda _: [value], **options
            )
    assert list(results.values()) == [b"first"]
    assert list(read_files(tmp_path / "backups").values()) == [content]


def test_attachment_names_avoid_user_files(tmp_path):
    write_unrecorded_files(tmp_path, {"a.csv": "a", "b.csv": "b", "files/001_a.csv": "unrecorded"})
    for names, expected in (("ba", "files/002_a.csv"), ("a", "files/001_a.2.csv")):
        with track_job_files(tmp_path):
            attachments = Attachments(tmp_path / "files")
            assert [attachments.copy_file(tmp_path / f"{name}.csv") for name in names][
                -1
            ] == expected
    assert read_visible_texts(tmp_path / "files") == {"001_a.csv": "unrecorded", "001_a.2.csv": "a"}


def test_new_latency_run_archives_only_recorded_files(tmp_path):
    recorded_files = {
        "raw_results.jsonl": "row",
        "audio/x4/a.wav": "recorded",
        "table.md": "recorded",
    }
    user_files = {"audio/voice.wav": "unrecorded", "figures/plot.png": "unrecorded"}
    write_unrecorded_files(tmp_path, user_files)
    write_recorded_files(tmp_path, recorded_files)
    with track_job_files(tmp_path):
        RequestRecorder(LatencyLayout(tmp_path), tmp_path / "table.md", 1)
    moved_files = {f"earlier/{name}": content for name, content in recorded_files.items()}
    assert read_visible_texts(tmp_path) == moved_files | user_files | {"raw_results.jsonl": ""}


def test_invalidation_deletes_only_recorded_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    user_files = {"systems/a/notes.csv": "unrecorded", "eit_clips.csv": "unrecorded"}
    write_unrecorded_files(tmp_path, user_files)
    write_recorded_files(tmp_path, {"systems/a/clips.csv": "recorded"})
    with track_job_files(tmp_path):
        intermediates = [tmp_path / "eit_clips.csv", tmp_path / "systems/a/clips.csv"]
        invalidation.begin_run(tmp_path, intermediates, [])
    assert read_visible_texts(tmp_path) == user_files


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("d/unrecorded", "d/unrecorded would be overwritten"),
        ("d/unrecorded/index.csv", "d/unrecorded would be overwritten"),
        ("dangling", "dangling would be overwritten"),
        ("d/recorded", "d/recorded is an input of this run"),
    ],
)
def test_conflict_message_names_file(results, output, message):
    (results / "dangling").symlink_to("nowhere")
    (link := results / "link").symlink_to("d/recorded")
    check_conflicts(FileRecord(results), [results / "d/modified", results / "d/new"], [link])
    with pytest.raises(UserError, match=message):
        check_conflicts(FileRecord(results), [results / output], [link])


def test_rejects_non_empty_lock_file(tmp_path):
    (tmp_path / ".lock").write_text("1234")
    with pytest.raises(UserError, match=r"\.lock would be overwritten"):
        check_owner(tmp_path, "study")
