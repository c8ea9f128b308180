"""The record of written files, across copies, concurrent jobs and killed processes."""

import shutil

import pytest

from tests.support.files import (
    track_job_files,
    write_recorded_files,
    write_unrecorded_files,
)
from ttsgauge.core import filesystem
from ttsgauge.core.errors import UserError
from ttsgauge.core.file_record import RECORD_DIRECTORY, FileRecord, FileStatus


def test_record_is_valid_for_copied_directory(results, tmp_path_factory):
    FileRecord(results).compact_journals()
    copied_directory = shutil.copytree(
        results, tmp_path_factory.mktemp("c") / "c", copy_function=shutil.copy
    )
    statuses = [
        FileRecord(copied_directory).get_status(copied_directory / "d" / name)
        for name in ("recorded", "modified", "unrecorded")
    ]
    assert statuses == [FileStatus.UNMODIFIED, FileStatus.MODIFIED, FileStatus.UNRECORDED]


def test_job_reads_entries_of_concurrent_job(results):
    with track_job_files(results):
        filesystem.write_atomically(results / "d/recorded", "first job")
        write_recorded_files(results, {"d/recorded": "second job", "d/new": "second job"})
        for name in ("d/recorded", "d/new"):
            filesystem.write_atomically(results / name, "first job")
    assert not (results / "backups").exists()


def test_entry_without_write_leaves_old_file_unmodified(results):
    FileRecord(results).add_entry(results / "d/recorded", "checksum of a content never written")
    for journal in (results / RECORD_DIRECTORY).iterdir():
        journal.write_bytes(journal.read_bytes() + b'\n["d/forei')
    FileRecord(results).compact_journals()
    assert FileRecord(results).get_status(results / "d/recorded") is FileStatus.UNMODIFIED


def test_compaction_resolves_pending_entries(tmp_path):
    written_log, unwritten_log = tmp_path / "a.log", tmp_path / "b.log"
    with track_job_files(tmp_path):
        filesystem.claim_file(written_log)
        filesystem.claim_file(unwritten_log)
    written_log.write_text("recorded")
    FileRecord(tmp_path).compact_journals()
    assert FileRecord(tmp_path).get_status(written_log) is FileStatus.UNMODIFIED
    write_unrecorded_files(tmp_path, {"a.log": "modified", "b.log": "unrecorded"})
    assert FileRecord(tmp_path).get_status(written_log) is FileStatus.MODIFIED
    assert FileRecord(tmp_path).get_status(unwritten_log) is FileStatus.UNRECORDED


def test_rejects_newer_format_version(results):
    (results / RECORD_DIRECTORY / "newer.jsonl").write_text('{"format_version": 2}')
    with pytest.raises(UserError, match=r"newer\.jsonl was written by a newer ttsgauge"):
        FileRecord(results).compact_journals()
