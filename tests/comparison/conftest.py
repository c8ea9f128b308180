"""Results directories with known differences, and the `compare` command run in process."""

import json
from dataclasses import replace
from typing import NamedTuple

import pytest

from tests.latency.factories import create_failed_request, create_successful_request
from ttsgauge.cli.main import main
from ttsgauge.core.filesystem import write_json
from ttsgauge.latency.plan import LatencyPlan
from ttsgauge.latency.records import encode_record
from ttsgauge.latency.summary import (
    BenchmarkSetup,
    Machine,
    RunMetadata,
    VendorDescription,
    summarize_run,
)


class Outcome(NamedTuple):
    exit_code: int
    output: str
    error: str

    @property
    def rows(self):
        """The JSON output's differences, by metric."""
        return {row["metric"]: row for row in json.loads(self.output)["differences"]}

    @property
    def notes(self):
        return " ".join(json.loads(self.output)["notes"])


@pytest.fixture
def run_compare(tmp_path, monkeypatch, capsys):
    """Return a function that runs the command in `tmp_path`, by default with JSON output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ttsgauge.cli.main.raise_gc_threshold", lambda: None)
    monkeypatch.setattr("ttsgauge.core.logging.configure_cli_logging", lambda: None)

    def run(arguments):
        try:
            exit_code = main(["compare", "--format", "json", *arguments.split()])
        except SystemExit as error:
            exit_code = error.code
        return Outcome(exit_code, *capsys.readouterr())

    return run


def _create_request(vendor, text_id, time):
    if time is None:
        return create_failed_request(vendor, text_id, "HTTP 500")
    request = create_successful_request(
        vendor, text_id, time, total_ms=time, speech_s=2, rtf=time / 2000
    )
    metrics = replace(request.metrics, arrivals_ms=[time], durations_ms=[2000])
    return replace(request, metrics=metrics)


def create_requests(times, vendor="server", repeat_count=3, condition="baseline"):
    """Return rounds of requests. `times` maps a text to its first-chunk time, or None to fail."""
    return [
        replace(
            _create_request(vendor, str(index), time),
            text=text,
            repeat=repeat,
            condition=condition,
        )
        for repeat in range(1, repeat_count + 1)
        for index, (text, time) in enumerate(times.items())
    ]


def create_times(shift=0, text_count=10):
    return {f"Text {index}.": 100 + 20 * index + shift for index in range(text_count)}


def write_latency_run(
    directory, records, cores=2, tokens_per_second=30, rate_warnings=None, engine="openai"
):
    description = VendorDescription(
        settings={"engine": engine, "split_sentences": False},
        speaks=True,
        many_streams=True,
        note="",
        cut_twin=None,
    )
    setup = BenchmarkSetup(
        study="run",
        max_cer=0.15,
        recognisers={},
        plan=LatencyPlan(3, 1, False, True, tokens_per_second, []),
        vendors={record.vendor: description for record in records},
        not_run={},
    )
    machine = Machine(platform="Linux", python="3", cores=cores)
    metadata = RunMetadata(ttsgauge="0.1.0", started="2026-01-01", machine=machine)
    summary = summarize_run(records, metadata, setup, rate_warnings or {})
    write_json(directory / "summary.json", summary.to_dict())
    (directory / "raw_results.jsonl").write_bytes(b"".join(map(encode_record, records)))
