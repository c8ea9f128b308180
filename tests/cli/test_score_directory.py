"""`ttsgauge score DIR`, from the suggested command to the JSON document."""

import io
import json
import shlex
import subprocess
import sys
from itertools import product

import pytest

from tests.support.helpers import ENVIRONMENT, run_ttsgauge, write_clip
from ttsgauge.cli.main import main

PATTERN = "{system}/{emotion}/{sentence}_{knob}.wav"


@pytest.fixture
def clip_directory(tmp_path, monkeypatch):
    """Four levels, which get louder in one system and quieter in the other."""
    monkeypatch.chdir(tmp_path)
    for system, sentence, level in product(["up", "down"], range(12), range(4)):
        gain = 0.05 * 2 ** (level if system == "up" else 3 - level)
        path = tmp_path / "my clips" / system / "angry" / f"s{sentence}_{level / 2}.wav"
        write_clip(path, pitch=120 + 5 * sentence, gain=gain, seed=sentence)
    return tmp_path / "my clips"


@pytest.mark.slow
def test_suggested_command_gives_the_report_and_a_rerun_gives_json(clip_directory, capsys):
    assert main(["score", "my clips", "--judges", "loudness", "--out", "my clips/out"]) == 2
    [command] = [line for line in capsys.readouterr().err.splitlines() if line.startswith("ttsg")]
    arguments = shlex.split(command)[1:]
    assert arguments[-3:] == ["--pattern", PATTERN, "--no-gate"]

    output = run_ttsgauge(*arguments, cwd=clip_directory.parent)
    results = clip_directory / "out"
    lines = [line for line in output.splitlines() if " elapsed" not in line]
    assert lines[0] == "Matched 96 of 96 audio files:"
    assert len(lines) < 20
    assert ["down", "reversed", "reversed"] in [line.split() for line in lines]
    [summary] = [line for line in lines if line.startswith("up: ")]
    assert summary.endswith("; accuracy 1.00 in 36 pairs (95% interval 0.76 to 1.00)")
    assert lines[-2] == f"The LaTeX document is {results / 'eit_paper.tex'}"
    assert lines[-1] == f"The report is {results / 'report.html'}"
    assert "my clips" in (results / "eit_table.md").read_text().splitlines()[0]
    assert (results / "study.txt").read_text() == "score\n"  # as in release 0.1.0

    process = subprocess.run(
        [sys.executable, "-m", "ttsgauge", *arguments, "--json", "--quiet"],
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (process.returncode, process.stderr) == (0, "")
    document = json.loads(process.stdout, parse_constant=pytest.fail)
    assert document["files"] == {"matched": 96, "skipped": {}}
    assert document["paths"]["report"] == str(results / "report.html")
    assert [
        (system["emotions"]["angry"]["verdict"], system["metrics"]["loudness"]["accuracy"]["value"])
        for system in document["systems"]
    ] == [("reversed", 0), ("controls intensity", 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([".", "--pattern", "{emotion}.wav", "--out", "out"], "--pattern '{emotion}/{knob}.wav'"),
        ([".", "--pattern", "{emotion}/{knob}.wav", "--out", "out"], "2 of 2 clips have no text"),
        ([".", "--pattern", "{emotion}/{knob}.wav"], "--out is missing"),
        ([".", "--pattern", "{emotion}/{knob}.wav", "--out", "study"], "holds the study 'demo'"),
        (["sad/1.wav", "--pattern", PATTERN, "--out", "out"], "is not a directory"),
    ],
)
def test_error_is_also_a_json_document(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    for path in ("sad/1.wav", "sad/2.wav", "study/study.txt"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text("demo")
    assert main(["score", *arguments, "--json"]) == 2
    output = capsys.readouterr()
    assert message in json.loads(output.out)["error"]
    assert message in output.err
    assert not (tmp_path / "study" / "manifest.csv").exists()


def test_name_that_the_console_cannot_encode_is_escaped(tmp_path, monkeypatch):
    (tmp_path / "我_sad.wav").touch()
    buffer = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(buffer, encoding="latin-1"))
    assert main(["score", str(tmp_path), "--pattern", "{system}_{emotion}"]) == 2  # no --out
    assert rb"system    \u6211" in buffer.getvalue()
