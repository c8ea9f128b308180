"""Test the archiving of a case run's files."""

from tests.support.files import track_job_files
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.dialogue.layout import CaseRunFiles


def test_run_without_recording_does_not_replace_archived_run(tmp_path):
    run_files = CaseRunFiles(tmp_path, "c")
    with track_job_files(tmp_path):
        write_atomically(run_files.recording, "audio")
        write_atomically(run_files.record, "completed")
        run_files.archive_files()
        write_atomically(run_files.record, "the agent did not start")
        run_files.archive_files()
    contents = {str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.rglob("c.*")}
    assert contents == {
        "earlier/recordings/c.wav": "audio",
        "earlier/logs/c.take.json": "completed",
    }
