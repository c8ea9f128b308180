"""Digests of the values, files and libraries that determine a result."""

import hashlib
import json
import os
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

# These decode and resample the input of every recognizer and judge.
AUDIO_LIBRARIES = ("av", "numpy", "scipy", "soxr")
# Every job's results depend on these, whichever model it runs.
COMMON_LIBRARIES = (*AUDIO_LIBRARIES, "pandas", "soundfile")


def compute_digest(*values: object) -> str:
    """Return the SHA-256 of `values` as JSON with sorted keys. Clip keys depend on this format."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_stat_digest(paths: Iterable[Path | str]) -> str:
    """Hash the size and timestamps of each path, to detect modification without reading it.

    Use it only to trigger jobs and checks. Results are keyed by content.
    """
    return compute_digest([_read_stat_fields(path) for path in paths])


def _read_stat_fields(path: Path | str) -> tuple[str, int, int, int] | str:
    try:
        file_stat = os.stat(path)  # noqa: PTH116 (a Path for each file of a corpus is too slow)
    except OSError, ValueError:
        return str(path)
    # ctime detects a replacement that preserved the size and the modification time.
    return str(path), file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns


def list_files_recursively(path: Path) -> list[Path]:
    """List the files under `path`, or `path` itself if it is not a directory.

    Hidden files, `__pycache__` and `__MACOSX` are skipped. Symbolic links are followed.
    """
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    visited_directories: set[Path] = set()

    def visit_directory(directory: Path) -> None:
        if (resolved_directory := directory.resolve()) in visited_directories:
            return
        visited_directories.add(resolved_directory)
        for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name in ("__pycache__", "__MACOSX"):
                continue
            if entry.is_dir():
                visit_directory(directory / entry.name)
            else:
                files.append(directory / entry.name)

    visit_directory(path)
    return files


def get_package_versions(distributions: Iterable[str]) -> dict[str, str | None]:
    """Return the version of each distribution, or None for one that is not installed."""
    return {name: _get_package_version(name) for name in distributions}


@cache
def _get_package_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
