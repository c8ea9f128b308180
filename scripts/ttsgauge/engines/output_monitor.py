"""Distinguish the files that a model writes from those that another process modifies meanwhile.

The operating system does not record which process wrote a file. A file that appears while the model
runs is attributed to the model, unless it is weights or code, which a training run may have saved.
A file that existed before is attributed to the model only if the model holds it open for writing,
or modifies it again on a further request or reload.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ttsgauge.cache import change_detection
from ttsgauge.engines.model_outputs import ModelOutputs, get_glob_pattern, update_model_outputs
from ttsgauge.engines.watched_files import (
    LOG_SUFFIXES,
    UNWATCHED_REMEDY,
    WatchScope,
    is_weights_or_code,
)

DEBOUNCE_SECONDS = 0.25  # A file is completely written once it is unchanged for this long.
DEBOUNCE_TIMEOUT = 10


class OutputMonitor:
    """Records in ModelOutputs the files within `scope` that a model writes.

    Create it before the system's files are hashed, so that it misses no change in between.
    """

    def __init__(self, scope: WatchScope) -> None:
        self._scope = scope
        self._file_states = self._read_file_states()
        self._initial_files = set(self._file_states)
        self._created_files: set[Path] = set()
        self._rewritten_files: set[Path] = set()
        self._patterns: set[str] = set()
        # The inputs that the model may write. change_detection stops the job if another changes.
        self.writable_files = {
            file
            for file in self._file_states
            if not (file in scope.listed_paths or is_weights_or_code(file))
        }

    def check_inputs(
        self, file_digests: dict[Path, str], probes: Iterable[Callable[[], object]]
    ) -> None:
        """Record the files that the model wrote since the last check.

        `file_digests` has each input's digest as hashed into the clips' keys. Each of `probes` runs
        the model again. Raise InputModifiedError if another process modified an input.
        """
        if not (changed_inputs := _find_modified_inputs(self.scan_files(), file_digests)):
            return
        # A log that grows during the run may also be this run's console output.
        log_files = {file for file in changed_inputs if file.suffix.lower() in LOG_SUFFIXES}
        _record_rewritten_files(log_files | _find_files_open_for_writing(changed_inputs))
        # Debounce, so that another process's unfinished write is not attributed to a probe.
        for _ in range(round(DEBOUNCE_TIMEOUT / DEBOUNCE_SECONDS)):
            time.sleep(DEBOUNCE_SECONDS)
            if not (changed_files := _find_modified_inputs(self.scan_files(), file_digests)):
                break
            changed_inputs |= changed_files
        else:
            raise change_detection.InputModifiedError(min(changed_inputs), UNWATCHED_REMEDY)
        remaining_probes = iter(probes)
        while changed_inputs := _find_modified_inputs(changed_inputs, file_digests):
            if not (probe := next(remaining_probes, None)):
                raise change_detection.InputModifiedError(min(changed_inputs), UNWATCHED_REMEDY)
            probe()
            changed_files = self.scan_files()
            _record_rewritten_files(changed_files & changed_inputs)
            changed_inputs |= changed_files

    def find_new_weights(self) -> set[Path]:
        """Return the weight and code files that appeared since the monitor was created."""
        return set(filter(is_weights_or_code, self._file_states.keys() - self._initial_files))

    def close(self, additional_outputs: Iterable[Path] = ()) -> None:
        """Record the created files and `additional_outputs`, in place of the open patterns.

        That includes the open patterns that a killed job did not remove.
        """
        self.scan_files()
        files = {*self._created_files, *additional_outputs}
        patterns = ModelOutputs.read_record().open_patterns.keys() & map(
            get_glob_pattern, self._file_states
        )
        if not (files or patterns):
            return
        with update_model_outputs() as outputs:
            files |= {
                file
                for file in self._file_states
                if outputs.matches_open_pattern(file) and file in outputs
            }
            for file in files:
                outputs.add_written_once_file(file)
            for pattern in patterns:
                outputs.open_patterns.pop(pattern, None)

    def scan_files(self) -> set[Path]:
        """Record the files that appeared since the last scan; return writable ones that changed."""
        previous_states, self._file_states = self._file_states, self._read_file_states()
        changed_files = {file for file, _ in previous_states.items() ^ self._file_states.items()}
        rewritten_files = changed_files & self._created_files & self._file_states.keys()
        new_files = {
            file for file in changed_files - self._initial_files if not is_weights_or_code(file)
        }
        self._created_files |= new_files
        self._record_created_files(new_files, rewritten_files)
        return changed_files & self.writable_files

    def _record_created_files(self, new_files: set[Path], rewritten_files: set[Path]) -> None:
        """Persist `new_files` and `rewritten_files` unless the record already covers them."""
        new_patterns = set(map(get_glob_pattern, new_files)) - self._patterns
        if not (new_patterns or rewritten_files - self._rewritten_files):
            return
        self._patterns |= new_patterns
        self._rewritten_files |= rewritten_files
        with update_model_outputs() as outputs:
            for pattern in new_patterns:
                matching_files = (
                    file for file in self._initial_files if get_glob_pattern(file) == pattern
                )
                outputs.open_patterns[pattern] = [
                    file.name for file in matching_files if file not in outputs
                ]
            for file in new_files:
                outputs.add_written_once_file(file)
            for file in rewritten_files:
                outputs.add_rewritten_file(file)

    def _read_file_states(self) -> dict[Path, tuple[int, int, int]]:
        file_states = {}
        for file in self._scope.find_files():
            with suppress(FileNotFoundError):
                stat_result = file.stat()
                file_states[file] = (
                    stat_result.st_size,
                    stat_result.st_mtime_ns,
                    stat_result.st_ctime_ns,
                )
        return file_states


@contextmanager
def record_model_outputs(scope: WatchScope) -> Iterator[None]:
    """Record each file in `scope` that changes within this context as the model's output.

    This is for timed jobs, which cannot run the probes of `OutputMonitor.check_inputs`.
    """
    monitor = OutputMonitor(scope)
    try:
        yield
    finally:
        monitor.close(monitor.scan_files())


def _find_modified_inputs(files: set[Path], file_digests: dict[Path, str]) -> set[Path]:
    if not files:
        return set()
    outputs = ModelOutputs.read_record()
    inputs = (file for file in files if file not in outputs)
    return {
        file
        for file in inputs
        if not change_detection.has_checksum(file, file_digests.get(file, ""))
    }


def _record_rewritten_files(files: set[Path]) -> None:
    if files:
        with update_model_outputs() as outputs:
            for file in files:
                outputs.add_rewritten_file(file)


def _find_files_open_for_writing(files: set[Path]) -> set[Path]:
    """Return those of `files` that a child process holds open, such as a buffered log."""
    import psutil

    open_paths = set()
    for child_process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            # Only Linux reports the mode.
            open_paths |= {
                handle.path
                for handle in child_process.open_files()
                if getattr(handle, "mode", "r") != "r"
            }
    return {file for file in files if str(file.resolve()) in open_paths}
