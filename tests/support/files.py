"""Snapshot a directory, and write and query its file record."""

import re

from ttsgauge.core import filesystem
from ttsgauge.core.file_record import RECORD_DIRECTORY, FileRecord, FileStatus


def read_files(root):
    """Return each file's content by relative path, without Snakemake's own files."""
    paths = (path.relative_to(root) for path in root.rglob("*") if path.is_file())
    return {path: (root / path).read_bytes() for path in paths if ".snakemake" not in path.parts}


def find_unrecorded_files(root):
    """Return the files that are missing from the record, or differ from it."""
    record = FileRecord(root)
    metadata_names = (RECORD_DIRECTORY, ".lock", "study.txt")
    paths = (root / path for path in read_files(root) if path.parts[0] not in metadata_names)
    return {path for path in paths if record.get_status(path) is not FileStatus.UNMODIFIED}


def read_visible_texts(root):
    """Return each non-hidden file's text by relative path, omitting timestamp directories."""
    return {
        re.sub(r"\d{8}-\d{6}(-\d+)?/", "", path.as_posix()): content.decode()
        for path, content in read_files(root).items()
        if not path.parts[0].startswith(".")
    }


def track_job_files(root):
    """Return a context that tracks files as a new job does, with the record read from disk."""
    return filesystem.track_files(FileRecord(root))


def write_recorded_files(root, contents):
    with track_job_files(root):
        for name, content in contents.items():
            filesystem.write_atomically(root / name, content)


def write_unrecorded_files(root, contents):
    """Write files as a user does. Call it outside `track_job_files`."""
    for name, content in contents.items():
        filesystem.write_atomically(root / name, content)
