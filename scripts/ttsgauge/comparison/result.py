"""The result of a comparison, in each of its formats."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ttsgauge.common_config import STUDY_MARKER
from ttsgauge.comparison.report import MetricLookup, build_document, summarize_budgets
from ttsgauge.core.file_record import FileRecord
from ttsgauge.core.filesystem import track_files, write_atomically
from ttsgauge.io.result_tables import encode_table
from ttsgauge.paired.model import EXCEEDED, UNDECIDED, Difference
from ttsgauge.rendering.document import Document
from ttsgauge.rendering.html import render_html
from ttsgauge.rendering.markdown import render_markdown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_FILE_STEM = "comparison"
_OPTIONAL_NUMBER_COLUMNS = ("a", "b", "difference", "low", "high", "drift", "budget")


class Comparison:
    """The paired differences of two runs, from `compare_runs`.

    `differences` has the columns of comparison.csv. `notes` say what was left unpaired, and which
    settings differ.
    """

    def __init__(
        self,
        run_a: Path,
        run_b: Path,
        rows: Sequence[Difference],
        notes: list[str],
        metrics: MetricLookup,
    ) -> None:
        self._run_a, self._run_b, self._rows, self._metrics = run_a, run_b, rows, metrics
        self.notes = notes
        self.differences = pd.DataFrame(list(map(asdict, rows))).astype(
            dict.fromkeys(_OPTIONAL_NUMBER_COLUMNS, "float64")
        )

    @property
    def exceeds_budget(self) -> bool:
        return any(row.budget_outcome == EXCEEDED for row in self._rows)

    @property
    def has_undecided_budget(self) -> bool:
        return any(row.budget_outcome == UNDECIDED for row in self._rows)

    def __repr__(self) -> str:
        return self.to_markdown().rstrip("\n")

    def _repr_html_(self) -> str:
        return render_html(self.build_document().blocks)

    def build_document(self, figure_file: str = "") -> Document:
        run_names = str(self._run_a), str(self._run_b)
        return build_document(run_names, self._rows, self.notes, self._metrics, figure_file)

    def to_markdown(self) -> str:
        return render_markdown(self.build_document())

    def to_csv(self) -> bytes:
        return encode_table(self.differences)

    def to_json(self) -> str:
        content = {
            "format_version": FORMAT_VERSION,
            "run_a": str(self._run_a),
            "run_b": str(self._run_b),
            "exceeds_budget": self.exceeds_budget,
            "budgets": summarize_budgets(self._rows),
            "differences": list(map(asdict, self._rows)),
            "notes": self.notes,
        }
        return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n"

    def draw_figure(self) -> Figure:
        """Draw each difference with its interval and its budget, in a panel for each metric."""
        from ttsgauge.comparison.figure import plot_differences

        return plot_differences(self._rows, self._metrics)

    def save_files(self, directory: str | os.PathLike[str]) -> Path:
        """Write comparison.md, .json, .csv, .png and .pdf, and return their directory.

        That is `directory`, or its subdirectory comparison/ if it holds a run. A file of one of
        those names that ttsgauge did not write is moved to backups/.
        """
        from ttsgauge.rendering.plotting import write_figure

        directory = Path(directory).expanduser()
        if (directory / STUDY_MARKER).exists():  # The run has its own record of files.
            directory /= _FILE_STEM
        path, record = directory / _FILE_STEM, FileRecord(directory)
        png_path, pdf_path = path.with_suffix(".png"), path.with_suffix(".pdf")
        with track_files(record):
            markdown = render_markdown(self.build_document(png_path.name))
            write_atomically(path.with_suffix(".md"), markdown)
            write_atomically(path.with_suffix(".json"), self.to_json())
            write_atomically(path.with_suffix(".csv"), self.to_csv())
            write_figure(self.draw_figure(), png_path, pdf_path, dpi=150)
        return directory
