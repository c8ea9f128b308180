"""Download an asset's files into a staging directory, and move them once all are verified."""

import filecmp
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ttsgauge.core.errors import UserError
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.sources import (
    FileSource,
    HubSource,
    ModelScopeSource,
    ZipSource,
    describe_sources,
)
from ttsgauge.model_setup.archives import extract_archive
from ttsgauge.model_setup.download import RemoteFile, download_file
from ttsgauge.model_setup.listing import list_source_files
from ttsgauge.model_setup.task import Task

_STAGING_NAME = ".ttsgauge-setup"


class FilesTask(Task):
    """`assets` have the same `sources` and the same path, and may need different files."""

    def __init__(self, target: str, sources: tuple[FileSource, ...], assets: list[Asset]) -> None:
        super().__init__(target, describe_sources(sources))
        self._sources, self._assets = sources, assets
        self._is_directory = bool(assets[0].patterns)
        self.staging_directory = (
            self.path / _STAGING_NAME
            if self._is_directory
            else self.path.with_name(f"{_STAGING_NAME}-{self.path.name}")
        )
        self._files: dict[Path, RemoteFile] = {}  # by destination
        self._archives: list[tuple[ZipSource, RemoteFile]] = []

    def prepare_installation(self) -> None:
        if self._is_directory and self.path.exists() and not self.path.is_dir():
            raise UserError("it is a file, not a directory. Set another path.")
        for source in self._sources:
            listing = list_source_files(source)
            self.licenses += filter(None, [listing.license])
            if isinstance(source, ZipSource):
                self._archives += [(source, file) for file in listing.files]
            else:
                self._files |= self._select_files(source, listing.files)
        if not self._archives:
            self._check_selection()
        for destination, file in self._files.items():
            if os.path.lexists(destination) and not file.has_same_size(destination):
                raise _build_conflict_error(destination)
        pending_files = [file for path, file in self._files.items() if not path.exists()]
        pending_files += [file for _, file in self._archives]
        self.size = sum_sizes(
            file.count_remaining_bytes(self.staging_directory) for file in pending_files
        )

    def _select_files(self, source: FileSource, files: list[RemoteFile]) -> dict[Path, RemoteFile]:
        patterns = [
            pattern
            for asset in self._assets
            for pattern in asset.patterns + asset.optional_patterns
        ]
        if isinstance(source, ModelScopeSource):
            patterns += source.extra_files
        selected_files = {}
        for file in files:
            if isinstance(source, HubSource):
                path = _map_path(file.name, source)
            else:
                path = PurePosixPath(file.name)
            if path is None:
                continue
            if not self._is_directory:
                selected_files[self.path] = file
            elif any(_matches_pattern(path, pattern) for pattern in patterns):
                selected_files[self.path / path] = file
        return selected_files

    def _check_selection(self) -> None:
        """Raise UserError if the sources lack a file, before any other is downloaded."""
        paths = [PurePosixPath(path.relative_to(self.path)) for path in self._files]
        unmatched_patterns = [
            pattern
            for asset in self._assets
            for pattern in asset.patterns
            if not any(_matches_pattern(path, pattern) for path in paths)
        ]
        if unmatched_patterns or not paths:
            missing_names = ", ".join(unmatched_patterns) or "the file"
            raise UserError(f"the source no longer has {missing_names}.")

    def install_files(self) -> None:
        # Files of another checkpoint must not be completed with the published ones.
        for destination, file in self._files.items():
            if os.path.lexists(destination) and not file.has_same_content(destination):
                raise _build_conflict_error(destination)
        staged_paths = {
            destination: download_file(file, self.staging_directory)
            for destination, file in self._files.items()
            if not destination.exists()
        }
        for source, file in self._archives:
            for name, path in extract_archive(download_file(file, self.staging_directory)).items():
                if relative_path := _map_path(name, source):
                    staged_paths[self.path / relative_path] = path
        for destination, path in staged_paths.items():
            if os.path.lexists(destination) and not filecmp.cmp(path, destination, shallow=False):
                raise _build_conflict_error(destination)
        for destination, path in staged_paths.items():
            move_unless_present(path, destination)
        with suppress(FileNotFoundError):
            shutil.rmtree(self.staging_directory)
        for asset in self._assets:
            if defect := asset.find_defect(self.target):
                raise UserError(f"after the download, {defect}")


def move_unless_present(source: Path, destination: Path) -> None:
    """Move `source` atomically. If `destination` exists, keep it and delete `source`."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        destination.hardlink_to(source)  # Unlike a rename, this never replaces a file.
    except OSError:  # It exists, or the file system has no hard links.
        if not os.path.lexists(destination):
            source.rename(destination)
    source.unlink(missing_ok=True)


def sum_sizes(sizes: Iterable[int | None]) -> int | None:
    """Return None if any of `sizes` is unknown."""
    size_list = list(sizes)
    return None if None in size_list else sum(filter(None, size_list))


def _map_path(name: str, source: HubSource | ZipSource) -> PurePosixPath | None:
    """Return the path in the asset of the remote file `name`, or None if `source` excludes it."""
    path = PurePosixPath(name)
    if not path.is_relative_to(source.remote_path):
        return None
    return source.local_path / path.relative_to(source.remote_path)


def _matches_pattern(path: PurePosixPath, pattern: str) -> bool:
    """Return whether `pattern` matches `path` or a directory that contains it."""
    return any(candidate.full_match(pattern) for candidate in (path, *path.parents))


def _build_conflict_error(path: Path) -> UserError:
    return UserError(
        f"{path} differs from the published file, and was left as it is. Move it away, or supply "
        "the remaining files yourself."
    )
