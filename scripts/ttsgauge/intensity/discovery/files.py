"""List the audio files under a directory, and record the reason for each one that is skipped."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ttsgauge.common_config import STUDY_MARKER
from ttsgauge.core.errors import UserError
from ttsgauge.core.file_record import RECORD_DIRECTORY, FileRecord
from ttsgauge.core.labels import INVISIBLE_CHARACTER, get_natural_sort_key
from ttsgauge.intensity.layout import TABLE_FILE

AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".webm"),
    *(".aif", ".aiff", ".au", ".caf", ".wma", ".w64", ".sph", ".mp4"),
)
_HEADERLESS_SUFFIXES = (".pcm", ".raw")
MAX_ENTRY_COUNT = 500_000
# A manifest cannot hold these in a path. The surrogates stand for undecodable bytes.
_UNLISTABLE_CHARACTER = re.compile(rf"[\x00-\x1f\\\ud800-\udfff]|{INVISIBLE_CHARACTER.pattern}")
_UNLISTABLE_REASON = "a backslash, invisible character or non-UTF-8 byte in its path; rename it"


@dataclass
class AudioFiles:
    """Paths are relative to `directory`, with forward slashes."""

    directory: Path
    paths: list[str] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason


def list_audio_files(directory: Path) -> AudioFiles:
    """List `directory` recursively, following links, without the files that ttsgauge wrote.

    Raise UserError if it has no audio file, or more than MAX_ENTRY_COUNT entries.
    """
    files = AudioFiles(Path(os.path.abspath(directory)))  # noqa: PTH100 (it also normalizes "..")
    if _UNLISTABLE_CHARACTER.search(str(files.directory)):
        raise UserError(f"The directory {str(files.directory)!a} has {_UNLISTABLE_REASON}.")
    recorded_paths: set[str] = set()
    entry_count = 0
    pending: list[tuple[str, tuple[Path, ...]]] = [("", ())]
    while pending:
        prefix, ancestors = pending.pop()
        current_directory = files.directory / prefix
        real_path = current_directory.resolve()
        if any(ancestor.is_relative_to(real_path) for ancestor in ancestors):
            files.skipped["a link to a parent directory"].append(prefix)
            continue
        try:
            entries = {entry.name: entry for entry in os.scandir(current_directory)}
        except OSError as error:
            if not prefix:
                raise
            files.skipped[f"a directory that cannot be read ({error.strerror})"].append(prefix)
            continue
        if (entry_count := entry_count + len(entries)) > MAX_ENTRY_COUNT:
            raise UserError(
                f"{directory} has over {MAX_ENTRY_COUNT:,} files. Name the clips' subdirectory."
            )
        if RECORD_DIRECTORY in entries:
            record = FileRecord(current_directory)
            recorded_paths.update(map(str, record.list_files(current_directory)))
        elif prefix and entries.keys() >= {STUDY_MARKER, TABLE_FILE}:
            continue  # Results of release 0.1.0 have no file record.
        for name, entry in entries.items():
            # Unlike DirEntry.is_dir, os.path.isdir does not raise for a link to itself.
            if os.path.isdir(entry):  # noqa: PTH112
                if not name.startswith(".") and name != "__MACOSX":
                    pending.append((f"{prefix}{name}/", (*ancestors, real_path)))
            elif name.lower().endswith(AUDIO_SUFFIXES) and entry.path not in recorded_paths:
                _add_file(files, prefix, name)
            elif name.lower().endswith(_HEADERLESS_SUFFIXES):
                files.skipped["audio without a header; convert it to WAV"].append(prefix + name)
    if not files.paths:
        raise UserError(
            f"{directory} has no audio file ({', '.join(AUDIO_SUFFIXES[:6])}, …). Name the "
            "directory of the clips, or a manifest."
        )
    files.paths.sort(key=get_natural_sort_key)
    return files


def _add_file(files: AudioFiles, prefix: str, name: str) -> None:
    path = prefix + name
    if name.startswith("."):
        files.skipped["hidden, like the ._ files of macOS"].append(path)
    elif _UNLISTABLE_CHARACTER.search(path):
        files.skipped[_UNLISTABLE_REASON].append(ascii(path))
    else:
        files.paths.append(path)
