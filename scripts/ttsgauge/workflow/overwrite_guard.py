"""Apply the file record to what Snakemake deletes and overwrites: outputs, logs and benchmarks."""

from contextlib import suppress
from pathlib import Path

from ttsgauge.common_config import STUDY_MARKER
from ttsgauge.core.file_record import FileRecord
from ttsgauge.core.filesystem import (
    claim_file,
    protect_file,
    remove_file,
    track_files,
    write_atomically,
)
from ttsgauge.suite import JobInfo, JobSet
from ttsgauge.workflow.output_directory import (
    LAST_RUN,
    check_conflicts,
    check_owner,
    find_same_files,
    load_record,
    lock_results,
)
from ttsgauge.workflow.study import Study


class OverwriteGuard:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._record: FileRecord | None = None  # set once this process holds the lock

    def begin_run(self, pending_jobs: JobSet, all_jobs: JobSet) -> FileRecord:
        """Lock the results directory, or raise UserError for a conflict, with nothing changed."""
        # An unrecorded output of a job that is not pending would pass for that job's result.
        outputs = [self._study.results / LAST_RUN, *all_jobs.output_paths]
        for job in pending_jobs.jobs:
            outputs += job.logs
            for suite in self._study.suites:
                outputs += suite.list_undeclared_outputs(job)
        self._record = self._lock_results(outputs)
        return self._record

    def prepare_job(self, job: JobInfo) -> None:
        """Back up modified files before Snakemake deletes them, and record those that it writes."""
        with track_files(self._record):
            for path in job.output_paths:
                if job.is_shell:
                    claim_file(path)
                else:
                    protect_file(path)
            for path in job.logs:
                remove_file(path)  # Snakemake would write a benchmark through a link.
                claim_file(path)

    def end_run(self) -> None:
        if self._record:
            with suppress(OSError):  # On a full disk the journals stay valid, only unmerged.
                self._record.compact_journals()

    def prepare_deletion(self, jobs: JobSet) -> None:
        """Leave only recorded, unmodified outputs for --delete-all-output to delete."""
        if outputs := list(filter(Path.exists, jobs.output_paths)):
            with track_files(self._lock_results(outputs)):
                for path in outputs:
                    protect_file(path)

    def _lock_results(self, outputs: list[Path]) -> FileRecord:
        results, inputs = self._study.results, list(self._study.list_input_files())
        is_new = not (results / STUDY_MARKER).exists()
        if is_new:
            check_conflicts(load_record(results), outputs, inputs)  # Locking creates a file.
        lock_results(results)
        check_owner(results, self._study.owner)  # Another run may have claimed it meanwhile.
        record = load_record(results)
        check_conflicts(record, outputs, inputs)
        # A file of ours that a study reads becomes the user's, so that no job deletes or moves it.
        record.compact_journals(released=find_same_files(record.list_files(results), inputs))
        if is_new:
            with track_files(record):
                write_atomically(results / STUDY_MARKER, self._study.owner + "\n")
        return record
