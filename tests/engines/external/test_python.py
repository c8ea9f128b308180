"""The `python` engine: the user's function, its return values and its worker process."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support.engines import (
    SYSTEM_DIRECTORY,
    TEXT,
    load_engine,
    synthesize_rows,
    wait_for_exit,
    write_python_model,
)
from tests.support.helpers import synthesize_audio
from ttsgauge.core.errors import ClipError
from ttsgauge.core.hashing import get_package_versions
from ttsgauge.engines.base import Request
from ttsgauge.workers.client import SERVE_SCRIPT
from ttsgauge.workers.environment import Environment

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "body",
    [
        "return half_clip, 8000",
        "return 8000, half_clip",
        "return half_clip.tolist(), 8000",
        "return half_clip[None, None], np.int64(8000)",
        "return np.stack([half_clip, half_clip]), 8000",
        "return (half_clip * 32768).astype('int16'), 8000",
        "yield half_clip[:100], 8000; yield half_clip[100:], 8000",
        "soundfile.write(output, half_clip, 8000)",
        "soundfile.write('x.flac', half_clip, 8000); return 'x.flac'",
    ],
)
def test_accepts_each_audio_return_type(body):
    source = f"""
        import numpy as np, soundfile
        half_clip = np.tile([0.5, -0.5], 2000)
        print("models print things")
        def speak(text, output):
            {body}
    """
    [row] = synthesize_rows(write_python_model(source))
    samples, rate = soundfile.read(SYSTEM_DIRECTORY / row["file"], always_2d=True)
    assert (rate, samples[:, 0].tolist()) == (8000, [0.5, -0.5] * 2000)


@pytest.mark.parametrize("parameters", ["", "prompt=None", "**kwargs"])
def test_rejects_function_that_would_ignore_knob(parameters):
    source = f"def speak(text, alpha=1.0, {parameters}): return [alpha, -alpha] * 4000, 8000"
    with (
        load_engine(write_python_model(source)) as engine,
        pytest.raises(ClipError, match="never reach"),
    ):
        synthesize_audio(engine, Request(TEXT, knob=0.25))
    with load_engine(write_python_model(source, knob="alpha")) as engine:
        assert synthesize_audio(engine, Request(TEXT, knob=0.25))[0][0] == 0.25


def test_seeds_random_generators_for_each_clip():
    source = "import numpy as np\ndef speak(text): return np.random.rand(4000), 8000"
    with load_engine(write_python_model(source)) as engine:
        first_samples, other_seed_samples, repeated_samples = (
            synthesize_audio(engine, Request(TEXT, seed=seed))[0] for seed in (1, 2, 1)
        )
    assert np.array_equal(first_samples, repeated_samples)
    assert not np.array_equal(first_samples, other_seed_samples)


def test_children_of_crashed_worker_are_killed():
    source = """
        import os, pathlib, subprocess
        def speak(text):
            pathlib.Path("pid").write_text(str(subprocess.Popen(["sleep", "100"]).pid))
            os._exit(1)
    """
    synthesize_rows(write_python_model(source, max_restarts=0))
    assert wait_for_exit(int(Path("pid").read_text()))


@pytest.fixture
def other_python():
    """A virtual environment of the oldest other installed Python, and its minor version."""
    for minor_version in sorted(set(range(8, 15)) - {sys.version_info.minor}):
        pyenv_interpreters = Path.home().glob(f".pyenv/versions/3.{minor_version}.*/bin/python")
        for python in filter(None, [*pyenv_interpreters, shutil.which(f"python3.{minor_version}")]):
            if not subprocess.run([python, "-m", "venv", "--without-pip", "env"]).returncode:
                return "env/bin/python", minor_version
    pytest.skip("needs a second version of Python")


def test_worker_runs_in_other_interpreter_with_only_its_packages(other_python, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    python, minor_version = other_python
    source = f"""
        import importlib.util, sys
        assert sys.version_info[:2] == (3, {minor_version})
        assert not any(map(importlib.util.find_spec, ["numpy", "ttsgauge", "serve"]))
        def speak(text): return [0.5, -0.5] * 4000, 8000
    """
    [row] = synthesize_rows(write_python_model(source, python=python))
    assert (row["status"], row["reason"]) == ("ok", "")

    contents = Environment(python, modules=("json", "numpy")).probe_contents()
    assert contents.python_version.startswith(f"3.{minor_version}.")
    assert (list(contents.missing_modules), contents.packages) == (["numpy"], {})
    adapters = map(str, SERVE_SCRIPT.with_name("adapters").glob("*.py"))
    syntax_check = "import ast, sys; [ast.parse(open(f, 'rb').read(), f) for f in sys.argv[1:]]"
    subprocess.run([python, "-c", syntax_check, *adapters], check=True)


def test_probed_versions_match_installed_versions():
    package_names = ("numpy", "openai-whisper", "not-installed")
    assert Environment().get_versions(package_names) == get_package_versions(package_names)


def test_blocked_worker_exits_when_job_is_killed():
    source = """
        import ctypes, os, pathlib
        def speak(text):
            pathlib.Path("pid").write_text(str(os.getpid()))
            ctypes.PyDLL(None).sleep(100)  # holds the GIL, as a stuck driver does
    """
    job_script = (
        "import json, sys; from ttsgauge.engines import base, factory, registry;"
        "settings = registry.parse_engine_settings(json.loads(sys.argv[1]));"
        "list(factory.open_engine(settings, None).stream_audio(base.Request('x')))"
    )
    settings_json = json.dumps(write_python_model(source).to_dict())
    with subprocess.Popen([sys.executable, "-c", job_script, settings_json]) as job_process:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not (
            Path("pid").exists() and Path("pid").read_text()
        ):
            time.sleep(0.05)
        job_process.kill()
    assert wait_for_exit(int(Path("pid").read_text()))


MODEL_INPUTS = ["net/layers.py", "net/__init__.py", "ckpt/a.pt", "ckpt/a.json", "ref.wav", "vocab"]


@pytest.mark.parametrize("modified_name", ["model.py", *MODEL_INPUTS])
def test_modified_input_file_invalidates_clips(modified_name):
    for name in MODEL_INPUTS:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("")
    Path("net/core.py").write_text("from . import layers")
    source = "import net.core\ndef speak(text, **options): return [0.5, -0.5] * 4000, 8000"
    options = {"weights": "ckpt", "voices": ["ref.wav"]}
    settings = write_python_model(source, options=options, files=["vocab"])
    [original_row] = synthesize_rows(settings)
    assert synthesize_rows(settings.replace_fields(timeout=5)) == [original_row]
    with Path(modified_name).open("a") as file:
        file.write("\n# modified")
    assert synthesize_rows(settings)[0]["file"] != original_row["file"]
