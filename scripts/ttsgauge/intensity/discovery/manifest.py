"""Build a directory's manifest, describe it, and save it without overwriting the user's edits."""

import csv
import hashlib
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import read_json, write_atomically, write_json
from ttsgauge.core.labels import TIERS, get_natural_sort_key, is_known_emotion
from ttsgauge.core.progress import format_count
from ttsgauge.intensity.discovery.files import AudioFiles
from ttsgauge.intensity.discovery.matching import (
    LabelledFile,
    check_no_duplicates,
    list_unpaired_files,
    match_files,
)
from ttsgauge.intensity.discovery.pattern import PathPattern
from ttsgauge.intensity.discovery.texts import add_texts

MANIFEST_FILE = "manifest.csv"
# The checksum and study name of MANIFEST_FILE. The file record does not list a run's inputs.
_METADATA_FILE = ".manifest.json"
COLUMNS = ("file", "system", "emotion", "tier", "knob", "speaker", "sentence", "text", "language")
_MAX_LISTED_VALUES, _MAX_LISTED_REASONS = 8, 6
_FORMULA = re.compile(r"^(?=[=+\-@])")


class NoMatchError(UserError):
    """The patterns match no file."""


@dataclass(frozen=True)
class DirectoryManifest:
    directory: Path
    files: list[LabelledFile]
    skipped: dict[str, list[str]]  # paths by reason
    text_sources: list[str]

    @property
    def files_without_text(self) -> list[LabelledFile]:
        return [file for file in self.files if not file.labels.get("text")]

    def list_rows(self, language: str | None = None) -> list[dict[str, str]]:
        """Return the cells of COLUMNS. `language` is that of the clips without a text."""
        rows = []
        for file in self.files:
            row = dict.fromkeys(COLUMNS, "") | file.labels
            if not row["text"]:
                row["language"] = row["language"] or language or ""
            rows.append(row | {"file": str(self.directory / file.path)})
        return rows

    def describe_matches(self) -> list[str]:
        """Return a line for the count, and one for each label's values."""
        file_count = len(self.files) + sum(map(len, self.skipped.values()))
        lines = [f"Matched {len(self.files)} of {format_count(file_count, 'audio file')}:"]
        for column in ("system", "emotion", "tier", "knob", "speaker", "sentence", "language"):
            if values := self._list_values(column):
                lines.append(f"  {column:<9} {_join_values(values)}")
        if self.text_sources:
            lines.append(f"  {'text':<9} {'; '.join(self.text_sources)}")
        return lines

    def _list_values(self, column: str) -> list[str]:
        """List the values of `column`, each level with its spelling in the paths if it differs."""
        spellings: dict[str, str] = {}
        for file in self.files:
            if (value := file.labels.get(column)) and value not in spellings:
                texts = [item.text for item in file.captures if item.name in ("knob", "tier")]
                is_level = column in ("knob", "tier") and len(texts) == 1
                spellings[value] = texts[0] if is_level else value
        if column in ("knob", "tier"):
            values = sorted(spellings, key=float if column == "knob" else TIERS.index)
        else:
            values = sorted(spellings, key=get_natural_sort_key)
        return [
            value if spellings[value].lower() in ("", value.lower(), f"{value}.0")
            else f"{value} ({spellings[value]})"
            for value in values
        ]  # fmt: skip

    def list_warnings(self) -> list[str]:
        warnings = describe_skipped_files(self.skipped)
        if unpaired_files := list_unpaired_files(self.files):
            warnings.append(
                f"Warning: {format_count(len(unpaired_files), 'clip')} cannot be compared with "
                f"another level of the same system, emotion, speaker and sentence, such as "
                f"{unpaired_files[0].path}. Check the pattern."
            )
        if unknown := [name for name in self._list_values("emotion") if not is_known_emotion(name)]:
            warnings.append(
                f"Warning: ttsgauge does not know the emotions {_join_values(unknown)}. To rename "
                f"one, write {{emotion:{unknown[0]}=EMOTION,*}}"
            )
        return warnings

    def describe_missing_texts(self) -> str:
        missing_files = self.files_without_text
        return (
            f"{len(missing_files)} of {format_count(len(self.files), 'clip')} have no text, such "
            f"as {missing_files[0].path}"
        )

    def write_file(self, output_directory: Path, language: str | None = None) -> Path:
        """Write MANIFEST_FILE. Raise UserError if that would replace a file of the user's."""
        buffer = io.StringIO()
        writer = csv.DictWriter(buffer, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for row in self.list_rows(language):
            # A leading space keeps a spreadsheet from running a formula, and our reader strips it.
            cells = {column: _FORMULA.sub(" ", cell) for column, cell in row.items()}
            writer.writerow(cells | {"knob": row["knob"]})
        text = buffer.getvalue()
        content = text.encode("utf-8" if text.isascii() else "utf-8-sig")
        path = output_directory / MANIFEST_FILE
        old_content = path.read_bytes() if path.exists() else None
        if old_content == content:
            return path
        if old_content is not None and _compute_checksum(old_content) != _read_metadata(path).get(
            "sha256"
        ):
            raise UserError(
                f"{path} was edited, or is not ttsgauge's, and would be overwritten. To score it, "
                "name it in place of the directory, without --pattern. Otherwise move it away."
            )
        write_atomically(path, content)
        metadata = {"sha256": _compute_checksum(content), "study": self.directory.name}
        write_json(path.with_name(_METADATA_FILE), metadata)
        return path


def build_directory_manifest(
    audio_files: AudioFiles, patterns: Sequence[str], texts_path: Path | None = None
) -> DirectoryManifest:
    """Label `audio_files` by `patterns`, with texts from `texts_path` or from sidecar files.

    Raise UserError if no file matches, or if a label or a text is uncertain.
    """
    matches = match_files(audio_files, list(map(PathPattern, patterns)))
    if not matches.files:
        summary = f"The pattern matches no file. It is relative to {audio_files.directory}."
        raise NoMatchError("\n".join([summary, *describe_skipped_files(matches.skipped)]))
    text_sources = add_texts(matches.files, audio_files.directory, texts_path)
    check_no_duplicates(matches.files)
    return DirectoryManifest(audio_files.directory, matches.files, matches.skipped, text_sources)


def describe_skipped_files(skipped: dict[str, list[str]]) -> list[str]:
    """Return a line for each of the most frequent reasons, with an example."""
    groups = sorted(skipped.items(), key=lambda group: -len(group[1]))
    lines = [
        f"Skipped {format_count(len(paths), 'file')}, such as {paths[0]}: {reason}"
        if len(paths) > 1
        else f"Skipped {paths[0]}: {reason}"
        for reason, paths in groups[:_MAX_LISTED_REASONS]
    ]
    if other_count := sum(len(paths) for _, paths in groups[_MAX_LISTED_REASONS:]):
        lines.append(f"Skipped {format_count(other_count, 'file')} for other reasons")
    return lines


def get_study_name(manifest_path: Path) -> str:
    """Return the stem of `manifest_path`, or the name of the directory that it was built from."""
    return _read_metadata(manifest_path).get("study") or manifest_path.stem


def _read_metadata(manifest_path: Path) -> dict[str, str]:
    if manifest_path.name == MANIFEST_FILE:
        with suppress(OSError, ValueError, TypeError):
            return dict(read_json(manifest_path.with_name(_METADATA_FILE)))
    return {}


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _join_values(values: Iterable[str]) -> str:
    values = list(values)
    if len(values) <= _MAX_LISTED_VALUES:
        return ", ".join(values)
    return f"{', '.join(values[: _MAX_LISTED_VALUES - 2])}, …, {values[-1]} ({len(values)} in all)"
