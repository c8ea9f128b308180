"""Test `ttsgauge dialogue` and the dialogue rules end to end."""

import json
import signal

import psutil
import pytest
import soundfile
from junitparser import JUnitXml

from tests.fakes.models import xtalk
from tests.fakes.servers.agent import ACCESS_TOKEN, Agent, serve_agent
from tests.fakes.servers.chat import serve_chat
from tests.support.dialogue import make_case_files, write_files
from tests.support.files import write_recorded_files
from tests.support.helpers import StudyDirectory, parse_started_jobs, read_rows, run_ttsgauge
from tests.support.processes import start_ttsgauge, wait_until
from ttsgauge.cli.main import main

pytestmark = pytest.mark.slow

MOCK_VOICE = {"type": "mock", "params": {"audio_per_character_ms": 40}}


def load_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def find_files_containing(secret, *directories):
    paths = (path for directory in directories for path in directory.rglob("*") if path.is_file())
    return [path for path in paths if secret.encode() in path.read_bytes()]


def make_server_config(protocol="A", **params):
    return {"vad": {"type": "any"}, "llm_agent": {"params": {"protocol": protocol} | params}}


def find_running_servers(directory):
    pids = [int(line.split()[0]) for line in (directory / "starts.log").read_text().splitlines()]
    return [
        pid for pid in pids if psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"
    ]


def test_creates_plays_judges_and_resumes_cases(tmp_path):
    special_name, output_directory = "=问 <b>|$(x)", tmp_path / "out"
    with (
        serve_chat(401, '{"passed": true, "reason": "the same"}') as judge,
        serve_agent(agent := Agent(leading_silence=0.1)) as url,
    ):
        judge_llm = {"model": "m", "base_url": judge.url, "api_key": "key-in-the-file"}
        templates = {"tts_config.json": MOCK_VOICE, "test_config.json": {"judge_llm": judge_llm}}
        templates |= {"judged/timestamp.txt": "0:Hello there.\nai_end:Hello where?", "stray/x": ""}
        templates |= {
            "judged/criteria.yaml": "judge_asr: true",
            f"{special_name}/timestamp.txt": "0:=1+1 <i>好",
        }
        write_files(
            tmp_path / "smoke",
            templates
            | {f"{special_name}/criteria.yaml": "max_latency_ms: 100\nsnr_db: 40\ntelephone: true"},
        )
        assert "Skipped stray" in run_ttsgauge(
            "dialogue", "--create", "smoke", "--out", "set", cwd=tmp_path
        )
        assert {path.name for path in (tmp_path / "set").iterdir() if path.is_dir()} == {
            "judged",
            special_name,
        }

        play_command = ["dialogue", "--input", "set/smoke", "--out", output_directory]
        play_command += ["--url", url, "--concurrency", 2]
        output = run_ttsgauge(
            *play_command, "--judge-llm-api-key", "key-in-a-flag", cwd=tmp_path, succeeds=False
        )
        assert "2 of 2 cases did not pass" in output
        logs = [path.read_text() for path in tmp_path.glob(".snakemake/log/*")]
        assert logs
        assert not any("key-in-a-flag" in text for text in (output, *logs))
        cases = load_json(output_directory / "eval.json")["cases"]
        assert {name: case["status"] for name, case in cases.items()} == {
            "judged": "error",
            special_name: "failed",
        }
        assert "is over 100 ms" in cases[special_name]["reasons"][0]
        assert (
            load_json(output_directory / "logs" / "judged.asr.json")["judge_asr"]["passed"] is None
        )
        assert "judge_asr" not in load_json(output_directory / "logs" / f"{special_name}.asr.json")
        table = (output_directory / "dialogue_table.md").read_text(encoding="utf-8")
        assert "&lt;b&gt;\\|" in table
        assert "<i>" not in table
        assert "pink noise at 40 dB SNR, telephone band" in table
        assert "pink noise at 40 dB SNR, telephone band" in output
        recording, _ = soundfile.read(output_directory / "recordings" / f"{special_name}.wav")
        assert recording[-4800:, 0].std() > 0  # The noise continues after the line.
        junit = JUnitXml.fromfile(str(output_directory / "junit.xml"))
        assert (junit.tests, junit.errors, junit.failures) == (2, 1, 1)
        rows = read_rows(output_directory / "turns.csv")
        assert [row["text"] for row in rows] == ["'=1+1 <i>好", "Hello there.", "Hello where?"]
        assert [row["server_asr_latency_ms"] for row in rows] == ["10", "10", "20"]
        true_latencies_ms = sorted(
            1000 * latency for session in agent.sessions for latency in session.true_latencies
        )
        assert sorted(float(row["latency_ms"]) for row in rows) == pytest.approx(
            true_latencies_ms, abs=100
        )

        run_ttsgauge(*play_command, "--resume", "--case", "judged", cwd=tmp_path)
    assert len(agent.sessions) == 2
    assert [request["key"] for request in judge.requests] == [
        "Bearer key-in-a-flag",
        "Bearer key-in-the-file",
    ]
    evaluation = load_json(output_directory / "eval.json")
    transcript_log = load_json(output_directory / "logs" / "judged.asr.json")
    assert [(name, case["passed"]) for name, case in evaluation["cases"].items()] == [
        ("judged", True)
    ]
    assert evaluation["latency_ms"] == pytest.approx(
        sum(float(row["latency_ms"]) for row in rows[1:]) / 2, abs=0.01
    )
    assert transcript_log["expected"][1] == {"audio": "audio_001.wav", "text": "Hello where?"}
    assert transcript_log["observed"][0].keys() == {"action", "received_at", "text"}
    assert transcript_log["judge_asr"] == {"passed": True, "reason": "the same"}
    assert [line["cer"] for line in transcript_log["lines"]] == [0, 0.1]
    mp3_info = soundfile.info(output_directory / "judged.mp3")
    wav_info = soundfile.info(output_directory / "recordings/judged.wav")
    assert (mp3_info.format, mp3_info.channels, mp3_info.samplerate, wav_info.channels) == (
        "MP3",
        1,
        48000,
        2,
    )
    assert (output_directory / "timelines" / "judged.png").exists()
    trace = map(
        json.loads, (output_directory / "logs" / "judged.trace.jsonl").read_text().splitlines()
    )
    assert [row["type"] for row in trace][:2] == ["attach_session", "session_attached"]
    for secret in ("key-in-the-file", "key-in-a-flag", ACCESS_TOKEN):
        assert not find_files_containing(secret, output_directory, tmp_path / ".snakemake")


def test_restarts_crashed_or_hung_server_and_stops_it_at_end(tmp_path):
    xtalk.install_fake(tmp_path)
    config = make_server_config("C", faults=["exits", "hangs"], api_key="key-of-the-llm")
    config["service_config"] = {"realtime_api": {"api_keys": ["key-of-the-server"]}}
    files = make_case_files("s/1", "0") | make_case_files("s/2", "0") | make_case_files("s/3", "0")
    write_files(tmp_path, files | {"server.json": config})
    flags = ["--input", "s", "--config", "server.json", "--out", "out", "--timeout", 1.5]
    environment = {"CUDA_VISIBLE_DEVICES": "2,3"}
    output = run_ttsgauge("dialogue", *flags, cwd=tmp_path, succeeds=False, environment=environment)
    cases = load_json(tmp_path / "out" / "eval.json")["cases"]
    assert "its process exited with status 3" in cases["1"]["reasons"][0]
    assert "waiting for the end of the reply to turn 1" in cases["2"]["reasons"][0]
    assert [(case["passed"], case["latency_ms"] is None) for case in cases.values()] == [
        (False, True),
        (False, True),
        (True, False),
    ]
    assert (tmp_path / "starts.log").read_text().split()[1::2] == ["2,3"] * 3
    assert not find_running_servers(tmp_path)
    assert (
        load_json(tmp_path / "out" / "service_config.json")["service_config"]["recording"] is True
    )
    assert not find_files_containing("key-of-the-", tmp_path / "out", tmp_path / ".snakemake")
    assert "key-of-the-" not in output


def test_sigterm_stops_server_and_keeps_completed_runs(tmp_path):
    xtalk.install_fake(tmp_path)
    files = (
        make_case_files("s/1", "0")
        | make_case_files("s/2", "600")
        | {"server.json": make_server_config()}
    )
    write_files(tmp_path, files)
    stale_files = dict.fromkeys(["eval.json", "junit.xml", "2.mp3"], "from an earlier run")
    write_recorded_files(tmp_path / "out", stale_files)
    flags = ["--input", "s", "--config", "server.json", "--out", "out"]
    record_path = tmp_path / "out" / "logs" / "1.take.json"
    with start_ttsgauge(tmp_path, "dialogue", *flags) as process:
        wait_until(record_path.exists)
        process.terminate()
        assert process.wait(10) == -signal.SIGTERM
        wait_until(lambda: not find_running_servers(tmp_path))
    assert load_json(record_path)["error"] == ""
    assert not any((tmp_path / "out" / name).exists() for name in stale_files)


def test_workflow_writes_reports_and_retries_after_agent_failure(tmp_path):
    xtalk.install_fake(tmp_path)
    judge = {"judge_llm": {"api_key": "key-in-the-file"}}
    files = {
        "t/tts_config.json": MOCK_VOICE,
        "t/test_config.json": judge,
        "t/c/timestamp.txt": "0:Hello.",
    }
    write_files(tmp_path, files | {"server.json": make_server_config(refuses="no weights here")})
    study = StudyDirectory(
        tmp_path, dialogue={"templates": "t", "server": "server.json", "repeats": 2}
    )
    assert ("create_cases", "") in parse_started_jobs(study.run_snakemake(succeeds=False))
    assert "no weights here" in (study.results / "dialogue_table.md").read_text(encoding="utf-8")
    assert load_json(study.results / "dialogue" / "eval.json")["latency_ms"] is None
    junit = JUnitXml.fromfile(str(study.results / "dialogue" / "junit.xml"))
    assert (junit.tests, junit.errors, junit.failures) == (2, 2, 0)
    assert not find_files_containing("key-in-the-file", study.results, tmp_path / ".snakemake")
    planned_rules = {rule for rule, _ in parse_started_jobs(study.run_snakemake("--dry-run"))}
    assert planned_rules == {"play_cases", "evaluate_cases", "report_dialogue", "publish", "all"}


def test_bundled_templates_pass_against_reference_agent(tmp_path):
    study = StudyDirectory(tmp_path, dialogue={"reference": {"asr": "tiny"}, "concurrency": 2})
    assert "turn 2: no reply, as no_reply_to expects" in study.run_snakemake()
    for name in ("dialogue_table.md", "report.html", "dialogue/eval.json", "dialogue/junit.xml"):
        assert "turn 2: no reply, as no_reply_to expects" in (study.results / name).read_text()
    evaluation = load_json(study.results / "dialogue" / "eval.json")
    assert "ttsgauge's reference agent" in evaluation["run"]["agent"]
    assert [case["passed"] for case in evaluation["cases"].values()] == [True, True]
    assert evaluation["cases"]["barge_in"]["takes"][0]["turns"][1]["stopped"]
    assert "Nothing to be done" in study.run_snakemake()
    (study.results / "dialogue" / "cases" / "barge_in" / "audio_000.wav").unlink()
    assert ("create_cases", "") in parse_started_jobs(study.run_snakemake("--dry-run"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config", "x.json"], "lacks xtalk. Name the Python"),
        (["--repeats", "0"], "--repeats: 0"),
        (["--noise", "cafe.wav", "--snr", "5"], "--noise: there is no file cafe.wav"),
        (["--snr-db", "nan"], "--snr-db: "),
        (["--clean", "--telephone"], "--clean excludes"),
    ],
)
def test_invalid_input_exits_with_status_2(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(
        write_files(tmp_path, make_case_files("s/c", "0") | {"x.json": make_server_config()})
    )
    write_recorded_files(tmp_path / "o", {"junit.xml": "from an earlier run"})
    assert main(["dialogue", "--input", "s", "--out", "o", *flags]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "o" / "junit.xml").exists()


@pytest.mark.parametrize(
    "flags",
    [
        ["--out", "o"],
        ["--create", "t", "--input", "s", "--out", "o"],
        ["--input", "s", "--out", "o", "--with-vad", "--without-vad"],
        ["--input", "s", "--out", "o", "--config", "c", "--url", "u"],
    ],
)
def test_conflicting_flags_are_usage_errors(flags):
    with pytest.raises(SystemExit, match="2"):
        main(["dialogue", *flags])


@pytest.mark.parametrize(
    ("output_directory", "message"), [("s", "contains the cases"), ("o", "would be overwritten")]
)
def test_rejects_output_directory_that_overwrites_inputs(
    tmp_path, monkeypatch, capsys, output_directory, message
):
    monkeypatch.chdir(tmp_path)
    xtalk.install_fake(tmp_path)
    write_files(tmp_path / "s", make_case_files("c", "0") | {"test_config.json": {}})
    write_files(tmp_path / "o", {"service_config.json": make_server_config(), "eval.json": {}})
    flags = ["--input", "s", "--config", "o/service_config.json", "--out", output_directory]
    assert main(["dialogue", *flags]) == 2
    assert message in capsys.readouterr().err
