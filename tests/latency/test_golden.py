"""Results derived from a recorded run must equal those in tests/data/golden/latency."""

import json
import runpy
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml

from tests.support.paths import DATA_DIRECTORY
from ttsgauge import bundled
from ttsgauge.core.audio import ANALYSIS_RATE
from ttsgauge.latency import runner
from ttsgauge.latency.records import decode_record, encode_record, read_request_records
from ttsgauge.latency.suite import LatencySuite
from ttsgauge.latency.summary import read_summary
from ttsgauge.workflow.job import Job
from ttsgauge.workflow.study_config import load_study_config

INPUT_DIRECTORY = DATA_DIRECTORY / "golden" / "latency" / "input"
EXPECTED_DIRECTORY = DATA_DIRECTORY / "golden" / "latency" / "expected"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_step(step_name, inputs, outputs, **params):
    """Run the script `step_name` in this process. `inputs` and `outputs` map names to files."""
    job = Job(
        inputs={key: [Path(file)] for key, file in inputs.items()},
        outputs={key: [Path(file)] for key, file in outputs.items()},
        params=params,
        wildcards={},
    )
    runpy.run_path(str(bundled.STEPS / f"{step_name}.py"))["main"](job)


def create_suite(config_values):
    config = load_study_config(config_values)
    return LatencySuite(config, config.latency, Path())


def copy_recorded_run(directory):
    """Copy the recorded run, with a tone of the recorded duration as each request's audio."""
    shutil.copytree(INPUT_DIRECTORY, directory, dirs_exist_ok=True)
    for row in map(json.loads, (directory / "raw_results.jsonl").read_bytes().splitlines()):
        if row["ok"]:
            (directory / row["file"]).parent.mkdir(parents=True, exist_ok=True)
            tone = 0.3 * np.cos(np.arange(round(row["audio_s"] * ANALYSIS_RATE)) / 3)
            soundfile.write(directory / row["file"], tone, ANALYSIS_RATE, "PCM_16")


def derive_results(is_gate_enabled):
    """Write the summary and the reports of the recorded run to the working directory."""
    copy_recorded_run(Path())
    config_values = yaml.safe_load(Path("config.yaml").read_bytes())
    config_values["gate"]["enabled"] = is_gate_enabled
    suite = create_suite(config_values)
    inputs = {"run": "run.json"}
    if is_gate_enabled:
        inputs["transcripts"] = "transcripts.csv"
    run_step(
        "summarise_latency",
        inputs,
        {"summary": "summary.json"},
        setup=asdict(suite.setup),
        speech_vendors=suite.speech_vendor_names,
    )
    outputs = {"table": "latency_table.md", "report": "report.md"}
    run_step("report_latency", {"summary": "summary.json"}, outputs)


def load_ordered_json(path, parse_float):
    """Load objects as lists of pairs and tag each number, so that order and types are compared."""
    return json.loads(
        path.read_bytes(),
        object_pairs_hook=list,
        parse_int=lambda digits: ("int", digits),
        parse_float=lambda digits: ("float", parse_float(digits)),
    )


def describe_structure(value):
    """Return the keys of `value` in order, with each leaf replaced by the name of its type."""
    if isinstance(value, dict):
        return [(key, describe_structure(child_value)) for key, child_value in value.items()]
    if isinstance(value, list):
        return {describe_structure(child_value) for child_value in value}
    return "number" if type(value) in (int, float) else type(value).__name__


def test_summary_and_reports_match_golden():
    derive_results(is_gate_enabled=True)
    expected = load_ordered_json(
        EXPECTED_DIRECTORY / "summary.json",
        lambda digits: pytest.approx(float(digits), rel=0, abs=1e-9),
    )
    assert load_ordered_json(Path("summary.json"), float) == expected
    for name in ("latency_table.md", "report.md"):
        assert Path(name).read_bytes() == (EXPECTED_DIRECTORY / name).read_bytes()


def test_table_without_gate_matches_golden():
    derive_results(is_gate_enabled=False)
    expected_path = EXPECTED_DIRECTORY / "latency_table_without_gate.md"
    assert Path("latency_table.md").read_bytes() == expected_path.read_bytes()


def test_stored_summary_and_records_round_trip():
    summary_path = EXPECTED_DIRECTORY / "summary.json"
    assert read_summary(summary_path).to_dict() == json.loads(summary_path.read_bytes())
    for line in (INPUT_DIRECTORY / "raw_results.jsonl").read_bytes().splitlines(keepends=True):
        current_line = encode_record(decode_record(line, Path("no audio")))
        assert encode_record(decode_record(current_line, Path())) == current_line
        expected_fields = json.loads(line) | {"rtf": None, "format_version": 2}
        assert json.loads(current_line).items() >= expected_fields.items()


def test_new_run_writes_the_golden_structure(monkeypatch):
    monkeypatch.setattr(runner, "reduce_interpreter_jitter", lambda: None)
    monkeypatch.delenv("UNSET_KEY", raising=False)
    vendors = {
        "mock": {"connect_ms": 0, "first_chunk_ms": 0, "interval_ms": 0},
        "openai": {"url": "http://127.0.0.1:1/", "api_key": "env:UNSET_KEY"},  # never connects
    }
    suite = create_suite({"study": "s", "latency": {"vendors": vendors, "repeats": 1}})
    run_step(
        "time_vendors",
        {},
        {"run": "run.json"},
        vendors={vendor.name: vendor.get_job_settings() for vendor in suite.vendors},
        texts=[asdict(suite.texts[0])],
        plan=asdict(suite.plan),
        seed=0,
        table="latency_table.md",
    )

    def describe_run(directory):
        rows = list(map(json.loads, (directory / "raw_results.jsonl").read_bytes().splitlines()))
        successful_row = next(row for row in rows if row["ok"])
        failed_row = next(row for row in rows if not row["ok"])
        metadata = json.loads((directory / "run.json").read_bytes())
        return list(map(describe_structure, [successful_row, failed_row, metadata]))

    recorded_path = Path("recorded", "raw_results.jsonl")
    copy_recorded_run(recorded_path.parent)
    lines = b"".join(map(encode_record, read_request_records(recorded_path)))
    recorded_path.write_bytes(lines.replace(b'"sample_rate": null', b'"sample_rate": 16000'))
    assert describe_run(Path()) == describe_run(recorded_path.parent)
