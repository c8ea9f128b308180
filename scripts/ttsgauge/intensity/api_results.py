"""The results that the Python API returns."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ttsgauge.common_config import STUDY_MARKER
from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import write_atomically
from ttsgauge.intensity import layout
from ttsgauge.intensity.clip_statistics import build_calibration_lookup
from ttsgauge.intensity.report.curves import compute_curve_points
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.main_table import build_overview
from ttsgauge.intensity.report.quality_points import compute_quality_points
from ttsgauge.intensity.report.table import build_table_document
from ttsgauge.quality.measures import MOS
from ttsgauge.rendering.html import render_html
from ttsgauge.rendering.markdown import render_markdown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COUNT_DTYPES = {"n": "int64", "clusters": "int64"}
_ESTIMATE_DTYPES = dict.fromkeys(["value", "low", "high"], "float64") | _COUNT_DTYPES


class Results:
    """The results of an intensity test, from `score_clips` or `load_results`.

    `clips`, `summary`, `verdicts`, `verdicts_by_emotion`, `comparisons`, `levels` and `ranges` have
    the columns of the eit_*.csv files. An empty cell is "" in a text column, and missing in a
    numeric one. They are copies: changing them affects neither the displayed table nor
    `save_files`.
    """

    def __init__(self, report_data: IntensityReportData, stored_table: str | None = None) -> None:
        """Wrap `report_data`. `stored_table` is a finished run's eit_table.md, or "" if absent."""
        self._report_data, self._stored_table = report_data, stored_table
        tables = report_data.results
        seeds = pd.to_numeric(tables.clips["seed"], errors="coerce").astype("Int64")
        self.clips = tables.clips.assign(seed=seeds).copy()
        self.summary = tables.summary.astype(_ESTIMATE_DTYPES).copy()
        self.verdicts = tables.verdicts.copy()
        self.verdicts_by_emotion = tables.verdicts_by_emotion.copy()
        self.levels, self.ranges = tables.levels.copy(), tables.ranges.copy()
        text_dtypes = dict.fromkeys(["system", "other", "judge"], "str")
        comparison_dtypes = text_dtypes | _ESTIMATE_DTYPES | {"comparisons": "int64"}
        self.comparisons = tables.comparisons.astype(comparison_dtypes).copy()

    def __repr__(self) -> str:
        return "\n".join(map(render_markdown, build_overview(self._report_data))).rstrip("\n")

    def _repr_html_(self) -> str:
        return render_html(build_overview(self._report_data))

    def draw_figure(self, highlight: Sequence[str] = ()) -> Figure:
        """Draw the primary judge's score against the knob. Systems in `highlight` are bold."""
        from ttsgauge.intensity.report.figure import plot_curve_points

        data, highlighted_systems = self._report_data, self._parse_highlight(highlight)
        return plot_curve_points(self._curve_points, data.scales, data.study, highlighted_systems)

    def draw_quality_figure(self, highlight: Sequence[str] = ()) -> Figure:
        """Draw predicted MOS and speaker similarity against the primary judge's score."""
        from ttsgauge.intensity.report.quality_figure import plot_quality_points

        data, highlighted_systems = self._report_data, self._parse_highlight(highlight)
        if MOS not in data.results.clips:
            raise UserError(
                "these results have no quality measures. Score the clips with quality=True."
            )
        points = compute_quality_points(data.results.clips, self._curve_points)
        return plot_quality_points(
            self._curve_points, points, data.scales, data.study, highlighted_systems
        )

    @cached_property
    def _curve_points(self) -> pd.DataFrame:
        data = self._report_data
        get_calibration = build_calibration_lookup(data.scales)
        return compute_curve_points(
            data.results.clips, data.primary_judge, get_calibration, data.study.seed
        )

    def _parse_highlight(self, highlight: Sequence[str]) -> list[str]:
        systems = self._report_data.results.clips_by_system
        highlighted_systems = [highlight] if isinstance(highlight, str) else list(highlight)
        for system in highlighted_systems:
            if system not in systems:
                choices = ", ".join(systems)
                raise UserError(f"highlight: there is no system '{system}'. Use one of: {choices}.")
        return highlighted_systems

    def save_files(self, directory: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the CSV files, eit_table.md and the scales, which `load_results` can read.

        Raise UserError, before writing anything, if one of them exists and `overwrite` is false,
        or if `directory` holds a run of the workflow, whose reports would contradict them.
        """
        directory = Path(directory).expanduser()
        if (directory / STUDY_MARKER).exists():
            raise UserError(
                f"{directory} holds a run of the workflow, whose reports would contradict these "
                "results. Choose another directory."
            )
        paths = layout.ResultPaths.from_directory(directory)
        table_path = directory / layout.TABLE_FILE
        scales_by_path = {
            layout.get_scale_path(directory, judge, language): scale
            for (judge, language), scale in self._report_data.scales.items()
        }
        for path in (*vars(paths).values(), table_path, *scales_by_path):
            if path.exists() and not overwrite:
                raise UserError(f"{path} exists. Choose another directory, or pass overwrite=True.")
        table = self._stored_table
        if table is None:
            table = render_markdown(build_table_document(self._report_data))
        self._report_data.results.write_files(paths)
        for path, scale in scales_by_path.items():
            scale.write_file(path)
        if table:
            write_atomically(table_path, table)
