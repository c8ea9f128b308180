"""The `command` engine: its arguments, failures and input files."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support.engines import build_settings, load_engine, synthesize_rows, wait_for_exit
from tests.support.helpers import synthesize_audio, write_clip
from ttsgauge.engines.base import Request
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.watched_files import find_watched_files


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("text", ['$(touch x); `touch x` "a" {output} 你好', "-5 degrees"])
def test_passes_text_as_one_unevaluated_argument(text):
    write_clip(Path("voice.wav"))
    Path("tts.py").write_text(
        "import json, shutil, sys\n"
        "json.dump([*sys.argv[2:], sys.stdin.read()], open('received', 'w'))\n"
        "shutil.copy('voice.wav', sys.argv[1])\n"
    )
    command = (
        f"{sys.executable} tts.py {{output}} {{text}} --alpha={{alpha}} '{{emotion}} {{seed}}'"
    )
    with load_engine(build_settings(engine="command", command=command, knob="alpha")) as engine:
        samples, _ = synthesize_audio(engine, Request(text, "sad", 0.75, seed=7))
    argument, *other_values = json.loads(Path("received").read_text())
    assert argument.strip() == text
    assert not argument.startswith("-")
    assert other_values == ["--alpha=0.75", "sad 7", text + "\n"]
    assert np.array_equal(samples, soundfile.read("voice.wav")[0])
    assert not Path("x").exists()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo out of memory >&2; exit 3", "the command exited with status 3: out of memory"),
        ("true", "the command wrote nothing to {output}"),
        ('touch "$1"', "the file is empty"),
    ],
)
def test_failure_reason_describes_command_result(script, reason):
    Path("tts.sh").write_text(script)
    [row] = synthesize_rows(build_settings(engine="command", command="sh tts.sh {output}"))
    assert (row["status"], row["reason"], row["file"]) == ("failed", reason, "")


@pytest.mark.slow
def test_timeout_kills_command_and_its_children():
    Path("tts.sh").write_text("sleep 100 & echo $! > pid; wait")
    [row] = synthesize_rows(
        build_settings(engine="command", command="sh tts.sh {output}", timeout=1)
    )
    assert row["reason"] == "the command timed out after 1 s"
    assert wait_for_exit(int(Path("pid").read_text()))


def test_watches_module_weights_and_reference_clips():
    file_names = ["g_0250", "pkg/run.py", "refs/sad.wav"]
    for name in file_names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    command = "python3 -m pkg.run --ref refs/{emotion}.wav --w=g_0250 . {output}"
    watched_files = find_watched_files(
        get_engine_class("command"), build_settings(engine="command", command=command)
    )
    assert watched_files == [Path(name).absolute() for name in file_names]
