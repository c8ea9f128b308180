"""The intensity test's paths that no rule declares, and those that the Python API uses."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

# Relative to the results directory.
TABLE_FILE = "eit_table.md"
REPORT_FILE = "report.html"
PAPER_FILE = "eit_paper.tex"
PROVENANCE_FILE = "provenance.json"


@dataclass(frozen=True)
class ResultPaths:
    clips: Path
    summary: Path
    verdicts: Path
    verdicts_by_emotion: Path
    comparisons: Path
    levels: Path
    ranges: Path

    @classmethod
    def from_lookup(cls, get_path: Callable[[str], Path]) -> ResultPaths:
        """Call `get_path` with the name of each field."""
        return cls(*(get_path(attribute.name) for attribute in fields(cls)))

    @classmethod
    def from_directory(cls, results_directory: Path) -> ResultPaths:
        return cls(
            clips=results_directory / "eit_clips.csv",
            summary=results_directory / "eit_summary.csv",
            verdicts=results_directory / "eit_verdicts.csv",
            verdicts_by_emotion=results_directory / "eit_verdicts_by_emotion.csv",
            comparisons=results_directory / "eit_comparisons.csv",
            levels=results_directory / "eit_levels.csv",
            ranges=results_directory / "eit_ranges.csv",
        )


def get_scale_path(results_directory: Path, judge: str, language: str) -> Path:
    return results_directory / "scales" / f"{judge}_{language}.json"


def get_cache_path(table_path: Path) -> Path:
    """Return the result cache of the job that writes `table_path`."""
    return table_path.with_suffix(".sqlite")


def get_corpus_cache_path(index_path: Path, judge: str, language: str) -> Path:
    """Return the feature cache of a scale that is fitted on the corpus index `index_path`."""
    return index_path.with_name(f"{judge}_{language}.sqlite")
