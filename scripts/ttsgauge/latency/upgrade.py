"""Keep the timings of a version 1 run, which a new release would otherwise measure again.

Snakemake reruns `time_vendors` after any change to its code, and removes run.json first. So the
scheduler compares the stored run with the config, and leaves a marker for the job. This happens
once: afterwards, Snakemake's metadata describes the run again.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from datetime import datetime
from pathlib import Path

from ttsgauge.core.credentials import get_public_settings, mask_settings
from ttsgauge.core.filesystem import read_json, write_atomically
from ttsgauge.engines.references import get_configured_references
from ttsgauge.engines.system import System
from ttsgauge.engines.watched_files import find_watched_files
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.plan import LatencyPlan, PlannedRequest
from ttsgauge.latency.summary import JsonObject
from ttsgauge.suite import PARSE_ERRORS, JobInfo


def can_keep_timings(
    layout: LatencyLayout,
    job: JobInfo,
    vendors: Sequence[System],
    plan: LatencyPlan,
    seed: int,
    requests: Iterable[PlannedRequest],
) -> bool:
    """Return whether `layout` has a version 1 run of exactly what the pending `job` would time."""
    is_resumed = layout.upgrade_marker.exists()
    if job.is_forced or not (is_resumed or layout.run_metadata.exists()):
        return False
    try:
        summary = read_json((layout.version1 if is_resumed else layout).summary)
        if summary["format_version"] != 1 or LatencyPlan(**summary["plan"]) != plan:
            return False
        rows = list(map(json.loads, layout.raw_results.read_bytes().splitlines()))
        vendor_names = {vendor.name for vendor in vendors}
        start_time = datetime.fromisoformat(min(row["started"] for row in rows)).timestamp()
        previous_params = job.read_previous_params()  # empty for a copied directory
        return (
            {row["vendor"] for row in rows if row["ok"]} == vendor_names
            and _has_same_requests(rows, requests)
            and (not previous_params or repr(seed) in previous_params)
            and all(
                _has_same_settings(
                    vendor, summary["vendors"][vendor.name]["settings"], previous_params
                )
                and not _has_newer_files(vendor, start_time)
                for vendor in vendors
            )
        )
    except (OSError, *PARSE_ERRORS):
        return False


def begin_upgrade(layout: LatencyLayout, table_path: Path) -> None:
    """Copy the results that will be derived again, and tell the job to keep the timings."""
    if layout.upgrade_marker.exists():
        return
    for path in (layout.summary, layout.report, layout.transcripts, table_path):
        if path.is_file():
            write_atomically(layout.version1.directory / path.name, path.read_bytes())
    write_atomically(layout.upgrade_marker, layout.run_metadata.read_bytes())


def _has_same_requests(rows: Iterable[JsonObject], requests: Iterable[PlannedRequest]) -> bool:
    keys = ("vendor", "condition", "repeat", "text_id", "text", "language", "kind")
    return sorted(tuple(row[key] for key in keys) for row in rows) == sorted(
        (request.vendor, request.condition, request.repeat, *astuple(request.text))
        for request in requests
    )


def _has_same_settings(
    vendor: System, stored_settings: JsonObject, previous_params: Sequence[str]
) -> bool:
    """A setting that the stored run lacks must have its default.

    One that it does not show must be in `previous_params`.
    """
    defaults = {
        key: field.get_default(call_default_factory=True)
        for key, field in type(vendor.settings).model_fields.items()
    }
    settings = vendor.get_job_settings()
    masked_settings, public_settings = mask_settings(settings), get_public_settings(settings)

    def is_unchanged(key: str) -> bool:
        stored_value = stored_settings.get(key, defaults.get(key))
        return stored_value == masked_settings.get(key) or (
            stored_value == public_settings.get(key)
            and any(f"{key!r}: {settings[key]!r}" in param for param in previous_params)
        )

    return all(map(is_unchanged, settings.keys() | stored_settings.keys()))


def _has_newer_files(vendor: System, timestamp: float) -> bool:
    if any(vendor.engine.find_missing_requirements(vendor.settings)):
        return False  # It cannot be timed here, so its stored timings are all there is.
    paths = find_watched_files(vendor.engine, vendor.settings)
    paths += [path for path, _ in get_configured_references(vendor.settings).values()]
    return any(path.stat().st_mtime > timestamp for path in paths)
