"""The manifest of a generated test set: the files that ttsgauge wrote, and each clip's key."""

from dataclasses import dataclass, replace
from pathlib import Path

from ttsgauge.core.errors import ClipError, UserError, raise_problems
from ttsgauge.core.filesystem import read_json, write_json
from ttsgauge.core.hashing import compute_file_digest
from ttsgauge.dialogue.cases.discovery import (
    CRITERIA_FILENAME,
    SCRIPT_FILENAME,
    TEST_CONFIG_FILENAMES,
    TTS_CONFIG_FILENAMES,
    CaseDirectory,
)
from ttsgauge.dialogue.cases.noise_files import plan_noise_copies
from ttsgauge.dialogue.client.clips import read_line_audio

FORMAT_VERSION = 1
# Neither a directory nor a .json file, which X-Talk would read as a case or a config.
MANIFEST_FILENAME = ".ttsgauge-made"


@dataclass(frozen=True)
class ManifestEntry:
    """One generated file. The field names are keys of the manifest."""

    key: str  # the clip's cache key; empty for a text file and for a clip that must not be reused
    sha256: str
    replaces: str = ""  # the SHA-256 of the file that was at this path before


@dataclass(frozen=True)
class CreationSummary:
    """The contents of created.json. The field names are its keys."""

    folder: str
    cases: int
    lines: int
    new: int  # the number of clips that were synthesized and not reused
    skipped_folders: list[str]


def get_audio_filename(line_index: int) -> str:
    return f"audio_{line_index:03d}.wav"


class GeneratedTestSet:
    """A directory that ttsgauge generates from templates. It need not exist yet.

    The constructor raises UserError if the manifest is corrupt or has a newer format.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.templates_name = ""  # the name of the templates' directory
        self._entries: dict[str, ManifestEntry] = {}  # by relative path
        self._digest_cache: dict[str, str] = {}
        manifest_path = directory / MANIFEST_FILENAME
        if not manifest_path.is_file():
            return
        try:
            manifest = read_json(manifest_path)
            if manifest["format_version"] > FORMAT_VERSION:
                raise UserError(f"{directory} has a newer manifest format. Upgrade, or remove it.")
            self.templates_name = manifest["templates"]
            # Listed files may be deleted, so ignore any path that resolves outside the directory.
            self._entries = {
                relative_path: ManifestEntry(**entry)
                for relative_path, entry in manifest["files"].items()
                if (directory / relative_path).resolve().is_relative_to(directory.resolve())
            }
        except ValueError, LookupError, TypeError, AttributeError:
            raise UserError(
                f"{manifest_path} is corrupt. Create the test set in a new directory."
            ) from None

    @property
    def is_intact(self) -> bool:
        """Whether the set exists and every file matches the manifest."""
        return bool(self._entries) and all(map(self._matches_manifest, self._entries))

    def check_conflicts(self, templates: CaseDirectory) -> None:
        """Raise UserError if generating `templates` here would lose or shadow the user's files."""
        templates_name, directory = templates.root.resolve().name, self.directory
        if directory.exists() and not directory.is_dir():
            raise UserError(f"{directory} is a file. Choose a directory for the test set.")
        if self._entries and self.templates_name != templates_name:
            raise UserError(
                f"{directory} contains the cases of '{self.templates_name}'. Choose another "
                f"directory, such as {directory.absolute().with_name(templates_name)}, or remove "
                "the existing one if you renamed the templates."
            )
        nested_directory = directory / templates_name
        if nested_directory.resolve() != templates.root.resolve() and any(
            nested_directory.glob(f"*/{SCRIPT_FILENAME}")
        ):
            raise UserError(
                f"{nested_directory} is an earlier test set, which could shadow the new one "
                f"in {directory}. Remove it, or choose another directory."
            )
        output_names = [TEST_CONFIG_FILENAMES[0], TTS_CONFIG_FILENAMES[0]]
        for case in templates.cases:
            audio_filenames = map(get_audio_filename, range(len(case.lines)))
            filenames = (SCRIPT_FILENAME, CRITERIA_FILENAME, *audio_filenames)
            output_names += [f"{case.name}/{filename}" for filename in filenames]
        noise_copies = plan_noise_copies(templates).values()
        for noise_copy in noise_copies:
            if noise_copy.relative_path in output_names:
                raise UserError(f"{noise_copy.source_path} has a generated file's name. Rename it.")
        output_names += [noise_copy.relative_path for noise_copy in noise_copies]
        for output_name in output_names:
            if output_name not in self._entries and (directory / output_name).exists():
                raise UserError(
                    f"{directory / output_name} was not written by ttsgauge, and would be "
                    "overwritten. Remove it, or choose another directory."
                )
        raise_problems(
            [
                f"{directory / relative_path} was changed after ttsgauge wrote it, and would be "
                "overwritten. Move it into the templates or elsewhere, and remove this file."
                for relative_path in self._entries
                if self._is_file_user_modified(relative_path)
            ]
        )

    def find_reusable_clips(self) -> dict[str, Path]:
        """Return the clips that match the manifest, by cache key."""
        return {
            entry.key: self.directory / relative_path
            for relative_path, entry in self._entries.items()
            if entry.key and self._matches_manifest(relative_path)
        }

    def update_manifest(self, templates_directory: Path, entries: dict[str, ManifestEntry]) -> None:
        """Delete the generated files that are not in `entries`, and write the new manifest.

        Call this before writing the files, so that an interrupted run leaves none unrecorded.
        """
        for relative_path in self._entries.keys() - entries.keys():
            path = self.directory / relative_path
            path.unlink(missing_ok=True)
            parent_directory = path.parent
            if (
                parent_directory != self.directory
                and parent_directory.is_dir()
                and not any(parent_directory.iterdir())
            ):
                parent_directory.rmdir()
        # If the process is killed before a file is written, its old content is not a user's edit.
        self._entries = {
            relative_path: replace(entry, replaces=self._get_file_digest(relative_path))
            for relative_path, entry in entries.items()
        }
        self.templates_name = templates_directory.resolve().name
        manifest = {
            "format_version": FORMAT_VERSION,
            "templates": self.templates_name,
            "files": {relative_path: vars(entry) for relative_path, entry in self._entries.items()},
        }
        write_json(self.directory / MANIFEST_FILENAME, manifest)
        self._digest_cache.clear()

    def _get_file_digest(self, relative_path: str) -> str:
        """Return the file's SHA-256, or an empty string if it does not exist."""
        if relative_path not in self._digest_cache:
            path = self.directory / relative_path
            self._digest_cache[relative_path] = compute_file_digest(path) if path.is_file() else ""
        return self._digest_cache[relative_path]

    def _matches_manifest(self, relative_path: str) -> bool:
        return self._get_file_digest(relative_path) == self._entries[relative_path].sha256

    def _is_file_user_modified(self, relative_path: str) -> bool:
        entry = self._entries[relative_path]
        if self._get_file_digest(relative_path) in ("", entry.sha256, entry.replaces):
            return False
        if relative_path.endswith(".wav"):
            try:
                read_line_audio(self.directory / relative_path)
            except ClipError:
                return False  # An undecodable clip is corrupt, and may be overwritten.
        return True
