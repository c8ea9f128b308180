"""Compare the dialogue suite's outputs with those that commit 379abc2 wrote for the same inputs.

inputs.tar.xz holds templates, a test set, scripted server events (scenarios.json) and the case runs
that the state machine recorded from those events in simulated time. Never regenerate these files.
"""

import json
import tarfile
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from tests.fakes.servers.chat import serve_chat
from tests.support.dialogue import (
    Simulation,
    create_test_set_from_templates,
    load_suite,
    make_audio_events,
    make_event,
    read_test_set,
)
from ttsgauge.dialogue.client.clips import read_line_audio
from ttsgauge.dialogue.client.recording import read_recording
from ttsgauge.dialogue.evaluation.evaluator import evaluate_cases
from ttsgauge.dialogue.evaluation.records import Evaluation, PlaybackMetadata
from ttsgauge.dialogue.layout import DialogueLayout, write_sorted_json
from ttsgauge.dialogue.report import build_dialogue_document, build_turns_frame
from ttsgauge.io.result_tables import write_table
from ttsgauge.rendering.markdown import render_markdown

pytestmark = pytest.mark.slow

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "data" / "golden" / "dialogue"
EXPECTED_DIRECTORY = GOLDEN_DIRECTORY / "expected"
LAYOUT = DialogueLayout(Path("results", "dialogue"))


def load_json(path):
    return json.loads(path.read_bytes())


def assert_json_close(actual, expected, location="$"):
    """Compare floats with a tolerance, and types, key order and all other values exactly."""
    assert type(actual) is type(expected), location
    if isinstance(expected, dict):
        assert list(actual) == list(expected), location
        for key, value in expected.items():
            assert_json_close(actual[key], value, f"{location}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_json_close(actual[index], value, f"{location}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-9, abs=1e-9), location
    else:
        assert actual == expected, location


def parse_server_events(rows):
    """Convert scenario rows to timed events. An AUDIO row becomes a tone in 100 ms chunks."""
    events = []
    for row in rows:
        fields = dict(row)
        time, event_type = fields.pop("time"), fields.pop("type")
        reply_id = fields.pop("reply", None)
        if event_type == "AUDIO":
            events += make_audio_events(time, row["seconds"], row["silence"], reply_id)
        else:
            events += make_event(time, event_type, reply_id=reply_id, **fields)
    return events


@pytest.fixture(scope="module", autouse=True)
def working_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("golden")
    with tarfile.open(GOLDEN_DIRECTORY / "inputs.tar.xz") as archive:
        archive.extractall(directory)
    with chdir(directory):
        yield directory


@pytest.fixture(scope="module")
def scenarios(working_directory):
    return load_json(working_directory / "scenarios.json")


def test_state_machine_reproduces_stored_case_runs(scenarios, tmp_path):
    judge_llm = {"base_url": "http://127.0.0.1"}  # Required by judge_asr, but never contacted.
    plan = load_suite(**scenarios["settings"], judge_llm=judge_llm).plan
    for planned_run in plan.runs:
        case, run_files = planned_run.case, LAYOUT.get_run_files(planned_run.name)
        scenario = scenarios["runs"][run_files.name]
        simulation = Simulation(
            [(line.cue.text, read_line_audio(line.audio_path), line.text) for line in case.lines],
            parse_server_events(scenario["events"]),
            timeout=2,
            stall=scenario.get("stall", (0, 0)),
            **case.criteria.to_dict(),
        )
        run = simulation.run
        run.case_name, run.repeat = case.name, planned_run.repeat
        run.resume_key = plan.compute_resume_key(case, agent_fingerprint="")
        run.protocol, run.clock_origin = "A", 1000.0
        run.write_record(tmp_path / "run.json")
        assert_json_close(
            load_json(tmp_path / "run.json"), load_json(run_files.record), run_files.name
        )
        expected_samples = read_recording(run_files.recording).samples
        np.testing.assert_allclose(simulation.recording.samples, expected_samples, atol=1e-4)


def test_evaluation_and_report_match_golden_files(scenarios):
    playback_metadata = PlaybackMetadata(**load_json(LAYOUT.directory / "logs" / "played.json"))
    with serve_chat('{"passed": true, "reason": "the same"}') as judge:
        plan = load_suite(**scenarios["settings"], judge_llm={"base_url": judge.url}).plan
        evaluation = evaluate_cases(plan, LAYOUT, playback_metadata, "golden")
    assert judge.requests == load_json(EXPECTED_DIRECTORY / "judge_requests.json")
    write_sorted_json(LAYOUT.evaluation, evaluation.to_dict())
    assert_json_close(load_json(LAYOUT.evaluation), load_json(EXPECTED_DIRECTORY / "eval.json"))
    transcript_paths = sorted(LAYOUT.directory.glob("logs/*.asr.json"))
    transcripts = {path.name: load_json(path) for path in transcript_paths}
    assert_json_close(transcripts, load_json(EXPECTED_DIRECTORY / "transcripts.json"))

    stored_evaluation = Evaluation.from_file(LAYOUT.evaluation)
    assert stored_evaluation == evaluation
    write_table(LAYOUT.turns, build_turns_frame(stored_evaluation))
    assert LAYOUT.turns.read_bytes() == (EXPECTED_DIRECTORY / "turns.csv").read_bytes()
    table = render_markdown(build_dialogue_document(stored_evaluation))
    assert table == (EXPECTED_DIRECTORY / "dialogue_table.md").read_text(encoding="utf-8")


def test_created_test_set_matches_golden_files():
    summary = create_test_set_from_templates(
        templates_directory="templates", output_directory="created", mask_judge_key=True
    )
    expected = load_json(EXPECTED_DIRECTORY / "created_test_set.json")
    assert asdict(summary) == expected["summary"]
    text_files = {
        name: content.decode()
        for name, content in read_test_set("created").items()
        if not name.endswith(".wav")
    }
    assert text_files == expected["text_files"]
    manifest = load_json(Path("created", ".ttsgauge-made"))
    for entries in (manifest["files"], expected["manifest"]["files"]):
        for name, entry in entries.items():
            if name.endswith(".wav"):
                del entry["sha256"]  # The samples may differ in the last bit on another CPU.
    assert_json_close(manifest, expected["manifest"])
