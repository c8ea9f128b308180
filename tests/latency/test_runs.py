"""The latency benchmark end to end, against loopback servers and engines with known timing."""

import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest
import soundfile

from tests.fakes.servers import encode_text_as_pcm, openai
from tests.support.helpers import (
    ENVIRONMENT,
    StudyDirectory,
    create_toy_system,
    run_ttsgauge,
    write_clip,
)
from ttsgauge.cli.main import main

SECRET = "sk-planted/secret+0123456789"
TEXTS = {"a": "Hello there.", "b": "Good morning, all.", "c/..": "您好，请讲。"}


def write_inputs(directory, vendors, texts=TEXTS):
    """Write vendors.json and texts.jsonl, and return the command that runs them."""
    (directory / "vendors.json").write_text(json.dumps(vendors, indent="\t"))
    lines = (json.dumps({"id": text_id, "text": text}) for text_id, text in texts.items())
    (directory / "texts.jsonl").write_text("\n".join(lines))
    return ["run", "--config", "vendors.json", "--texts", "texts.jsonl"]


def read_raw_results(directory):
    return list(map(json.loads, (directory / "raw_results.jsonl").read_bytes().splitlines()))


def build_openai_settings(server, **overrides):
    return {"engine": "openai", "url": server.url, "sample_rate": server.rate} | overrides


@pytest.mark.slow
def test_runs_every_condition_without_leaking_api_key(tmp_path):
    with (
        openai.serve_openai(key=SECRET, rate=16000, first_chunk_delay=0.05) as accepting_server,
        openai.serve_openai(key="another key") as rejecting_server,
    ):
        vendors = {
            "good": build_openai_settings(accepting_server),
            "refused": build_openai_settings(rejecting_server),
        }
        for settings in vendors.values():
            settings["api_key"] = "env:MY_KEY"
        command = [*write_inputs(tmp_path, vendors), "--repeats", 2, "--no-gate", "--reused"]
        command += ["--paced", "--tokens-per-second", 50, "--concurrency", 3]
        output = run_ttsgauge(
            *command, cwd=tmp_path, environment={"MY_KEY": SECRET}, succeeds=False
        )

    assert "Every request to a vendor failed" in output
    assert "Incorrect key: Bearer ***" in output
    assert "planted" not in output
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert any(".snakemake/metadata" in str(path) for path in files)
    assert not [path for path in files if b"planted" in path.read_bytes()]

    [output_directory] = (tmp_path / "results").iterdir()
    assert re.fullmatch(r"\d{8}-\d{6}", output_directory.name)
    rows = read_raw_results(output_directory)
    assert Counter((row["vendor"], row["condition"], row["ok"]) for row in rows) == {
        (vendor, condition, vendor == "good"): request_count
        for vendor in vendors
        for condition, request_count in {"baseline": 6, "reused": 6, "paced": 6, "x3": 12}.items()
    }
    # No retries: 30 recorded requests, two initial warm-ups, and two warm-ups for each stream.
    assert len(rejecting_server.received) == 30 + 2 + 3 * 2
    vendor_initials = [row["vendor"][0] for row in rows if row["condition"] == "baseline"]
    assert "".join(vendor_initials) == "grrggrrggrrg"
    for row in rows:
        if not row["ok"]:
            assert (row["first_chunk_ms"], row["rtf"], row["file"]) == (None, None, None)
            continue
        assert (row["connect_ms"] is None) == (row["condition"] == "reused")
        assert row["first_chunk_ms"] >= 50 + row["text_ms"]
        assert (row["text_ms"] > 0) == (row["condition"] == "paced")
        assert row["audio_s"] == len(encode_text_as_pcm(row["text"])) / 2 / 16000
        assert (output_directory / row["file"]).resolve().is_relative_to(output_directory / "audio")
    assert soundfile.read(output_directory / "audio/good_a_r2.wav", dtype="int16")[
        0
    ].tobytes() == encode_text_as_pcm(TEXTS["a"])

    concurrent_rows = [row for row in rows if (row["vendor"], row["condition"]) == ("good", "x3")]
    start_times = [datetime.fromisoformat(row["started"]).timestamp() for row in concurrent_rows]
    intervals = [
        (start_time, start_time + row["total_ms"] / 1000)
        for start_time, row in zip(start_times, concurrent_rows, strict=True)
    ]
    assert (
        max(
            sum(start_time <= timestamp < end_time for start_time, end_time in intervals)
            for timestamp in start_times
        )
        > 1
    )

    table = (output_directory / "latency_table.md").read_text()
    assert "| refused | English | 0% of 4 | – | 0 | – | – | – | – | – | – |" in table
    assert re.findall(r"\| good \| Chinese \| (\w+) [^|]+\| (\d)\.\d \| 100%", table)[:3] == [
        (condition, "1") for condition in ("new", "reused", "text")
    ]
    assert re.search(r"3 streams at once \| [23]\.\d \| 100% of 4", table)
    assert "HTTP 401" in (output_directory / "report.md").read_text()
    for figure in ("distributions.png", "playback.pdf"):
        assert (output_directory / "figures" / figure).stat().st_size > 1000


@pytest.mark.slow
def test_times_a_server_from_its_url_and_reuses_the_timings_without_it(tmp_path):
    (tmp_path / "texts.txt").write_text(TEXTS["b"])
    with openai.serve_openai(key=SECRET, rate=22050) as server:
        command = ["run", "--url", server.url, "--api-key", SECRET, "--texts", "texts.txt"]
        command += ["--repeats", 1, "--no-gate", "--out", "out"]
        run_ttsgauge(*command, cwd=tmp_path)
    [row] = read_raw_results(tmp_path / "out")
    assert (row["vendor"], row["sample_rate"], row["format_version"]) == ("server", 22050, 2)
    assert row["audio_s"] == pytest.approx(
        len(encode_text_as_pcm(TEXTS["b"])) / 2 / 22050, abs=1e-6
    )
    run_ttsgauge(*command, "--reuse-timings", cwd=tmp_path)
    assert read_raw_results(tmp_path / "out") == [row]
    files = filter(Path.is_file, tmp_path.rglob("*"))
    assert not [path for path in files if b"planted" in path.read_bytes()]


@pytest.mark.slow
def test_killed_run_keeps_finished_requests_and_next_run_archives_them(tmp_path):
    mock_settings = {"first_chunk_ms": 200, "interval_ms": 0}
    command = [*write_inputs(tmp_path, {"mock": mock_settings}), "--out", "out", "--repeats"]
    with subprocess.Popen(
        [sys.executable, "-m", "ttsgauge", *command, "100"],
        cwd=tmp_path,
        env=ENVIRONMENT | {"TTSGAUGE_CONSOLE": "full"},  # a line for each request
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            assert any(line.startswith("4/300 [mock]") for line in process.stderr)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    killed_rows = read_raw_results(tmp_path / "out")
    assert 4 <= len(killed_rows) < 300
    for row in killed_rows:
        audio_info = soundfile.info(tmp_path / "out" / row["file"])
        assert (audio_info.samplerate, audio_info.channels, audio_info.subtype) == (
            16000,
            1,
            "PCM_16",
        )
        assert audio_info.duration == pytest.approx(0.1 * len(row["text"]))

    for archive_count in (1, 2):
        run_ttsgauge(*command, 1, cwd=tmp_path)
        assert len(read_raw_results(tmp_path / "out")) == 3
        archives = sorted((tmp_path / "out/earlier").iterdir())
        assert (len(archives), read_raw_results(archives[0])) == (archive_count, killed_rows)
    assert (archives[1] / "latency_table.md").exists()
    rows = read_raw_results(tmp_path / "out")
    run_ttsgauge(*command, 1, "--max-cer", 0.3, "--reuse-timings", cwd=tmp_path)
    assert read_raw_results(tmp_path / "out") == rows
    assert all((archives[0] / row["file"]).exists() for row in killed_rows)


@pytest.mark.slow
def test_study_runs_timing_exclusively_and_excludes_unintelligible_audio(tmp_path):
    write_clip(tmp_path / "generate_harmonic_tone.wav")
    write_inputs(tmp_path, {}, {"a": "This is the house we saw last summer."})
    vendors = {
        "piper": None,
        "tone": {"engine": "command", "command": "cp generate_harmonic_tone.wav {output}"},
    }
    vendors["absent"] = {"engine": "command", "command": "no-such-tts {output}", "optional": True}
    study = StudyDirectory(
        tmp_path,
        gate={"model": "tiny"},
        systems={"a": create_toy_system("a", delay=0.2)},
        latency={"vendors": vendors, "texts": "texts.jsonl", "repeats": 2},
    )
    targets = ["results/latency_table.md", "results/systems/a/audio.csv", "--cores", "8"]
    study.run_snakemake(*targets)

    latency_directory = study.results / "latency"
    start_time = datetime.fromisoformat(
        read_raw_results(latency_directory)[0]["started"]
    ).timestamp()
    end_time = (latency_directory / "run.json").stat().st_mtime
    assert len(study.read_calls()) == 9
    assert all(call["end"] < start_time or call["start"] > end_time for call in study.read_calls())
    piper_group, unintelligible_group = json.loads(
        (latency_directory / "summary.json").read_text()
    )["groups"]
    assert [
        (group["succeeded"], group["gated"], group["n"])
        for group in (piper_group, unintelligible_group)
    ] == [
        (2, 0, 2),
        (2, 2, 0),
    ]
    table = (study.results / "latency_table.md").read_text()
    assert "| tone | English | 100% of 2 | 0 of 2 | 0 | – | – | – |" in table
    assert "**absent** was not run: the program 'no-such-tts' is missing" in table

    raw_results = (latency_directory / "raw_results.jsonl").read_bytes()
    study.config["gate"]["max_cer"] = 0.2
    study.run_snakemake(*targets)
    assert (latency_directory / "raw_results.jsonl").read_bytes() == raw_results


@pytest.mark.parametrize(
    ("vendors", "arguments", "message"),
    [
        ({"a": {"engine": "mock"}}, ["--vendors", "pipr"], "Did you mean 'piper'?"),
        ({"a": {"engine": "mock", "chunk": 1}}, [], "vendors.json, line 4, a.chunk: the key"),
        ({"mock": {}}, ["--repeats", "0"], "latency.repeats: 0 is less than the minimum"),
        ({"mock": {}, "Mock": {"engine": "mock"}}, [], "would both write audio named"),
        (
            {"openai": {"url": "http://127.0.0.1:1/speech", "api_key": SECRET}},
            [],
            "write api_key: env:NAME",
        ),
        ({"openai": {"url": f"http://127.0.0.1:1/speech?key={SECRET}"}}, [], "a credential in url"),
        ({"command": {"command": f"echo --api-key {SECRET} {{output}}"}}, [], "seems to hold a"),
        (
            {"openai": {"url": "http://127.0.0.1:1/s", "extra_body": {"a": {"api_key": SECRET}}}},
            [],
            "extra_body seems to hold a credential",
        ),
    ],
)
def test_invalid_input_stops_command_before_run(
    tmp_path, monkeypatch, capsys, vendors, arguments, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("snakemake.cli.main", lambda *_: pytest.fail("the run was started"))
    assert main([*write_inputs(tmp_path, vendors), *arguments]) == 2
    stderr = capsys.readouterr().err
    assert message in stderr
    assert "planted" not in stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["texts.jsonl", "vendors.json"]


@pytest.mark.slow
def test_unset_credential_stops_run(tmp_path):
    vendors = {"openai": {"url": "http://127.0.0.1:1/speech", "api_key": "env:NO_SUCH_KEY"}}
    command = [*write_inputs(tmp_path, vendors), "--no-gate", "--out", "out"]
    output = run_ttsgauge(*command, cwd=tmp_path, succeeds=False)
    assert "vendors.json, line 2, openai:\n  - api_key: the environment variable NO_SUCH" in output
