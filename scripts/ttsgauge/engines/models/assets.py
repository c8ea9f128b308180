"""The files that a published model needs, and the check that a path has them."""

from dataclasses import dataclass
from pathlib import Path

from ttsgauge.core.hashing import list_files_recursively
from ttsgauge.engines.models.sources import ManualSource, Sources, describe_sources


@dataclass(frozen=True)
class Asset:
    """A directory or file of a model, with its path as one setting."""

    description: str  # such as "the MetaVoice-1B weights"
    sources: Sources
    # Glob patterns in the directory, each of which must match. The files' content is hashed into
    # the clips' keys. Without patterns, the asset is a single file.
    patterns: tuple[str, ...] = ()
    optional_patterns: tuple[str, ...] = ()

    def list_input_files(self, path: Path) -> list[Path]:
        """Return the files that determine the audio, if this asset is at `path`."""
        if not self.patterns:
            return [path]
        return _glob_files(path, self.patterns + self.optional_patterns)

    def find_problem(self, key: str, configured_path: str | None) -> str | None:
        """Return a message with a remedy if `configured_path`, the value of `key`, lacks it."""
        if configured_path is None:
            return (
                f"{key} is not set. Set it to a path for {self.description}. "
                f"{self._format_remedy('that directory')}"
            )
        defect = self.find_defect(configured_path)
        return defect and f"{key}: {defect} {self._format_remedy(configured_path)}"

    def find_defect(self, configured_path: str) -> str | None:
        """Return a sentence on what `configured_path` lacks, or None if it has this asset."""
        path = Path(configured_path).expanduser()
        if not (path.is_dir() if self.patterns else path.is_file()):
            path_type = "directory" if self.patterns else "file"
            return f"there is no {path_type} {configured_path} with {self.description}."
        if unmatched_patterns := [
            pattern for pattern in self.patterns if not _glob_files(path, (pattern,))
        ]:
            return f"{configured_path} lacks {', '.join(unmatched_patterns)} of {self.description}."
        if lfs_pointers := [file for file in self.list_input_files(path) if _is_lfs_pointer(file)]:
            return f"{lfs_pointers[0]} is a Git LFS pointer, not the file itself."
        return None

    def _format_remedy(self, location: str) -> str:
        if isinstance(self.sources, ManualSource):
            return (
                f"It is a manual download: open {self.sources.url} in a browser, and save it in "
                f"{location} {self.sources.layout}."
            )
        return f"`ttsgauge setup` gets it from {describe_sources(self.sources)}"


def _glob_files(directory: Path, patterns: tuple[str, ...]) -> list[Path]:
    matches = (match for pattern in patterns for match in sorted(directory.glob(pattern)))
    return [file for match in matches for file in list_files_recursively(match) if file.is_file()]


def _is_lfs_pointer(path: Path) -> bool:
    """Return whether `path` is the stub that `git clone` writes if Git LFS is not installed."""
    return path.stat().st_size < 200 and path.read_bytes().startswith(b"version https://git-lfs")
