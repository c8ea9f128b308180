"""Read a finished results directory, of this or an earlier release, without its config file."""

from pathlib import Path
from typing import Any

from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import read_json
from ttsgauge.core.hashing import compute_file_digest
from ttsgauge.engines.registry import get_engine_class, list_engine_names
from ttsgauge.engines.settings import SystemOrigin
from ttsgauge.intensity import layout
from ttsgauge.intensity.clips import VAD_DISTANCE
from ttsgauge.intensity.report.config_description import describe_origin
from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.report.description import (
    StudyDescription,
    SystemDescription,
)
from ttsgauge.intensity.results import IntensityResults
from ttsgauge.intensity.unmeasured import UnmeasuredSystem, load_published_systems
from ttsgauge.intensity.verdict import CANNOT_RUN
from ttsgauge.io.result_tables import read_table
from ttsgauge.judges.scales.scale import read_scales
from ttsgauge.quality.measures import MEASURES


def read_report_data(directory: Path) -> IntensityReportData:
    """Read the data of the main table and the figure. Raise UserError if a file is missing.

    The description lacks the facts that only the table's notes state, such as the recognizers.
    """
    paths = layout.ResultPaths.from_directory(directory)
    _check_files_exist(directory, [paths.clips, paths.summary, paths.verdicts, paths.comparisons])
    summary_judges = read_table(paths.summary)["judge"].unique()
    judges = [judge for judge in summary_judges if judge not in (VAD_DISTANCE, *MEASURES)]
    results = IntensityResults.from_files(paths, judges)
    scale_paths = [
        layout.get_scale_path(directory, judge, language)
        for judge in judges
        for language in results.clips["language"].unique()
    ]
    _check_files_exist(directory, scale_paths)

    config = read_recorded_config(directory / layout.PROVENANCE_FILE, paths.clips)
    settings_by_system = config.get("systems", {})
    unmeasured_rows = results.verdicts[results.verdicts["judge"] == ""].to_dict("records")
    description = StudyDescription(
        name=config.get("study", directory.name),
        judges=judges,
        primary_judge=results.verdicts["judge"].iloc[0],
        systems={name: _describe_system(values) for name, values in settings_by_system.items()},
        unmeasured=[
            _describe_unmeasured_system(row, settings_by_system) for row in unmeasured_rows
        ],
        seed=config.get("seed", 0),
    )
    return IntensityReportData(results, read_scales(scale_paths), description)


def _check_files_exist(directory: Path, paths: list[Path]) -> None:
    for path in paths:
        if not path.is_file():
            raise UserError(
                f"{directory} has no {path.relative_to(directory)}. Name the results directory of "
                "a finished intensity test, or run the test again to complete it."
            )


def read_recorded_config(provenance_path: Path, clips_path: Path) -> dict[str, Any]:
    """Return the config that produced `clips_path`, or {} if no provenance file describes it.

    It stays plain JSON: it may be of another release, and its masked values would not validate.
    """
    if not provenance_path.is_file():
        return {}
    provenance = read_json(provenance_path)
    is_current = provenance["clips_sha256"] == compute_file_digest(clips_path)
    return provenance["config"] if is_current else {}


def _describe_system(settings: dict[str, Any]) -> SystemDescription:
    knob_name = SystemDescription.knob_name
    if settings.get("engine") in list_engine_names():
        knob_name = settings.get("knob", get_engine_class(settings["engine"]).knob_name)
    origin = settings.get("expanded_from")
    return describe_origin(
        SystemDescription(settings["group"], settings["control"], knob_name),
        SystemOrigin.from_dict(origin) if origin else None,
    )


def _describe_unmeasured_system(
    row: dict[Any, str], settings_by_system: dict[str, Any]
) -> UnmeasuredSystem:
    entries = load_published_systems() if row["verdict"] == CANNOT_RUN else settings_by_system
    entry: Any = entries.get(row["system"], {})
    return UnmeasuredSystem(
        system=row["system"],
        verdict=row["verdict"],
        reason=row["detail"],
        group=entry.get("group", ""),
        control=entry.get("control", ""),
    )
