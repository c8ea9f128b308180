"""Find the files that must be rebuilt although Snakemake would see nothing to do.

Snakemake overlooks three cases:

- A missing intermediate file, deleted by the user or by a failed job, is ignored while the final
  files exist.
- Parameters are compared with the metadata in `.snakemake/`, which does not describe results that
  were copied here or written from another working directory.
- A job that was pending when a run was killed is skipped if its declared inputs are unchanged.
"""

import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

from ttsgauge.cache.model_weights import Weights
from ttsgauge.common_config import STUDY_MARKER
from ttsgauge.core.filesystem import (
    read_json,
    remove_file,
    remove_partial_files,
    write_atomically,
    write_json,
)
from ttsgauge.core.hashing import compute_digest, compute_stat_digest
from ttsgauge.suite import PARSE_ERRORS, RuleOutputs, Suite
from ttsgauge.workflow.output_directory import LAST_RUN


def find_outdated_files(results: Path, outputs: RuleOutputs, suites: Sequence[Suite]) -> set[Path]:
    """Find the declared outputs in `results` whose jobs must be forced."""
    outdated = {path for suite in suites for path in suite.find_outdated_files(outputs)}
    if not _has_valid_metadata(results):
        return outdated | set(outputs.intermediates)
    outdated.update(path for path in outputs.intermediates if not path.exists())
    outdated.update(filter(_are_weights_modified, outputs.get_paths("fetch_weights", "record")))
    outdated.update(map(Path, _read_pending_outputs(results)))
    return outdated


def begin_run(
    results: Path, intermediates: Iterable[Path], pending_outputs: Iterable[Path]
) -> None:
    """Record `pending_outputs`, and tie the metadata in `.snakemake/` to `results`.

    If the metadata does not describe `results`, remove `intermediates`: this run may have few
    targets, and what it leaves must still count as outdated.
    """
    if _get_pending_list_path(results).exists():
        remove_partial_files(results, marker_name=STUDY_MARKER)
    if not _has_valid_metadata(results):
        for path in intermediates:
            remove_file(path)
    states = {str(path): compute_stat_digest([path]) for path in pending_outputs}
    write_json(_get_pending_list_path(results), _read_pending_outputs(results) | states)
    run_id = uuid.uuid4().hex
    for path in _get_run_id_paths(results):
        write_atomically(path, run_id)


def end_run(results: Path) -> None:
    if not _read_pending_outputs(results):
        _get_pending_list_path(results).unlink(missing_ok=True)


def _get_run_id_paths(results: Path) -> tuple[Path, Path]:
    """Return the files that hold the last run's ID, in `results` and in `.snakemake/`."""
    return results / LAST_RUN, Path(".snakemake", "ttsgauge", compute_digest(str(results))[:16])


def _get_pending_list_path(results: Path) -> Path:
    return _get_run_id_paths(results)[1].with_suffix(".due")


def _read_pending_outputs(results: Path) -> dict[str, str]:
    """Return the stat digest of each output that a run was to build and has not touched."""
    list_path = _get_pending_list_path(results)
    states = read_json(list_path) if list_path.exists() else {}
    return {path: state for path, state in states.items() if compute_stat_digest([path]) == state}


def _has_valid_metadata(results: Path) -> bool:
    paths = _get_run_id_paths(results)
    return all(map(Path.exists, paths)) and len(set(map(Path.read_bytes, paths))) == 1


def _are_weights_modified(record: Path) -> bool:
    """Check the files of a model, since nothing else watches the download cache."""
    try:
        return record.exists() and Weights.from_record(record).is_modified
    except PARSE_ERRORS:
        return True
