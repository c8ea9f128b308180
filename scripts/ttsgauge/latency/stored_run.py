"""Read a finished run of any version, with its gate applied and the current RTF."""

from dataclasses import dataclass, field
from pathlib import Path

from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.core.filesystem import read_json
from ttsgauge.latency.gate import apply_gate, read_transcripts
from ttsgauge.latency.layout import LatencyLayout
from ttsgauge.latency.rate_warnings import find_rate_warnings
from ttsgauge.latency.records import RequestRecord, get_format_version, read_request_records
from ttsgauge.latency.summary import BenchmarkSetup, RunMetadata, parse_rate_warnings
from ttsgauge.suite import PARSE_ERRORS


@dataclass(frozen=True, kw_only=True)
class StoredRun:
    directory: Path  # the one with raw_results.jsonl
    metadata: RunMetadata
    setup: BenchmarkSetup
    records: list[RequestRecord]  # as `apply_gate` returns them
    rate_warnings: dict[str, str] = field(default_factory=dict)  # `RateWarning.label`, by vendor


def find_run_directory(results: Path) -> Path | None:
    """Return the directory with raw_results.jsonl: `results`, or that of the study in it."""
    directories = (results, results / "latency")
    return next((path for path in directories if LatencyLayout(path).raw_results.is_file()), None)


def read_stored_run(results: Path) -> StoredRun:
    """Read the run in `results`, without writing. Raise UserError if it is missing or damaged."""
    if not (directory := find_run_directory(results)):
        raise UserError(f"{results} has no raw_results.jsonl. Name the results of a latency run.")
    layout = LatencyLayout(directory)
    try:
        summary_fields = read_json(layout.summary)
        format_version = get_format_version(summary_fields)
        setup = BenchmarkSetup.from_dict(summary_fields)
        records = apply_gate(
            read_request_records(layout.raw_results),
            read_transcripts(layout.transcripts) if setup.recognisers else None,
            [name for name, vendor in setup.vendors.items() if vendor.speaks],
            setup.max_cer,
        )
        rate_warnings = (
            find_rate_warnings(records, setup.vendors, directory)
            if format_version == 1
            else parse_rate_warnings(summary_fields)
        )
        metadata = RunMetadata.from_dict(summary_fields)
    except FileNotFoundError as error:
        raise UserError(
            f"{error.filename} is missing, so the run in {directory} is unfinished. Run it again."
        ) from None
    except (OSError, *PARSE_ERRORS) as error:
        raise UserError(
            f"The run in {directory} cannot be read: {format_error_line(error)}"
        ) from None
    return StoredRun(
        directory=directory,
        metadata=metadata,
        setup=setup,
        records=records,
        rate_warnings={vendor: warning.label for vendor, warning in rate_warnings.items()},
    )
