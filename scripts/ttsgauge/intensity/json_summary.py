"""A finished intensity test's verdicts, main figures and files, as plain data for JSON."""

import math
from pathlib import Path
from typing import Any

from ttsgauge.core.labels import ALL_EMOTIONS
from ttsgauge.intensity import layout
from ttsgauge.intensity.clips import FAILED, GATED, OK
from ttsgauge.intensity.statistics import drop_neutral_clips
from ttsgauge.intensity.stored_results import read_report_data

_PUBLISHED_FILES = {
    "report": layout.REPORT_FILE,
    "table": layout.TABLE_FILE,
    "latex": "eit_table.tex",
    "latex_wide": "eit_table_wide.tex",
    "bibliography": "eit_table.bib",
    "methods": "methods.md",
    "figure": "figures/eit.pdf",
}


def build_json_summary(directory: Path) -> dict[str, Any]:
    """Read the results in `directory`. A value that was not measured is None."""
    report_data = read_report_data(directory)
    results = report_data.results
    pooled_rows = results.summary[results.summary["emotion"] == ALL_EMOTIONS]
    systems = []
    for system, clips in results.clips_by_system.items():
        metrics: dict[str, dict[str, object]] = {}
        for row in pooled_rows[pooled_rows["system"] == system].to_dict("records"):
            estimate = {name: _convert_number(row[name]) for name in ("value", "low", "high")}
            counts = {name: _convert_number(row[name], int) for name in ("n", "clusters")}
            metrics.setdefault(row["judge"], {})[row["metric"]] = estimate | counts
        statuses = drop_neutral_clips(clips)["status"]
        emotion_verdicts = results.get_emotion_verdicts(system)
        systems.append(
            {
                "system": system,
                **results.get_verdict(system)._asdict(),
                "emotions": {name: verdict._asdict() for name, verdict in emotion_verdicts.items()},
                "clips": {name: int((statuses == name).sum()) for name in (OK, GATED, FAILED)},
                "metrics": metrics,
            }
        )
    paths = {name: directory / file for name, file in _PUBLISHED_FILES.items()}
    paths |= vars(layout.ResultPaths.from_directory(directory))
    return {
        "study": report_data.study.name,
        "judge": report_data.primary_judge,
        "systems": systems,
        "paths": {name: str(path.absolute()) for name, path in paths.items() if path.is_file()},
    }


def _convert_number(number: float, number_type: type[float] = float) -> float | None:
    return number_type(number) if math.isfinite(number) else None
