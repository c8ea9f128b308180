"""The result files that report.html ships, under the names by which its text refers to them."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import pandas as pd

from ttsgauge.core.credentials import mask_settings
from ttsgauge.intensity.layout import ResultPaths
from ttsgauge.io.result_tables import encode_csv
from ttsgauge.publication.attachments import Attachments

# The title of each group of downloads, and its files' glob patterns. The first match decides.
_GROUP_PATTERNS = {
    "For a paper": ("*.tex", "*.bib", "methods.md"),
    "Figures": ("figures/*",),
    "Tables": ("*.csv", "*.md"),
    "Provenance": ("*",),
}


def attach_results(
    paths: Iterable[Path], results_directory: Path, attachments: Attachments
) -> dict[str, str]:
    """Attach `paths`, and return their URLs by name, which is relative to `results_directory`."""
    clips_path = ResultPaths.from_directory(results_directory).clips
    urls = {}
    for path in paths:
        name = path.relative_to(results_directory).as_posix()
        attach_file = _attach_clips if path == clips_path else Attachments.copy_result
        urls[name] = attach_file(attachments, path, name)
    return urls


def _attach_clips(attachments: Attachments, path: Path, name: str) -> str:
    """Attach eit_clips.csv without credentials, and without the directories of external clips."""
    # Unlike read_table, this keeps each cell as it was written, with its escape for spreadsheets.
    clips = pd.read_csv(path, dtype=str, keep_default_na=False)
    public_clips = clips.assign(
        # An absolute path may have a user's name. The column sha256 still identifies the file.
        file=clips["file"].str.replace("^/(.*/)?", ".../", regex=True),
        reason=clips["reason"].map(mask_settings),
    )
    if public_clips.equals(clips):
        return attachments.copy_result(path, name)
    return attachments.write_file(name, encode_csv(public_clips))


def group_downloads(urls: dict[str, str]) -> dict[str, dict[str, str]]:
    """Split `urls`, which is by name, into the groups that have a file, by title."""
    groups: dict[str, dict[str, str]] = {title: {} for title in _GROUP_PATTERNS}
    for name, url in sorted(urls.items()):
        title = next(
            title
            for title, patterns in _GROUP_PATTERNS.items()
            if any(map(PurePosixPath(name).match, patterns))
        )
        groups[title][name] = url
    return {title: group for title, group in groups.items() if group}
