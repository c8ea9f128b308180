"""A command gets free text only where it is established to be data."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.helpers import synthesize_audio, write_clip
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.external import command_policy
from ttsgauge.engines.external.command import CommandEngine
from ttsgauge.engines.external.command_policy import CommandPolicy
from ttsgauge.workflow.study_config import load_study_config

TEXT = "It costs $5, or $(touch RAN) more."
MODEL = """
import json, shutil, sys
json.dump([sys.argv[2:], sys.stdin.read()], open("received", "w"))
shutil.copy("voice.wav", sys.argv[1])
"""


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture(autouse=True)
def study_directory(tmp_path, monkeypatch):
    """Create a model, and a program on PATH that runs its arguments or stdin in a local shell."""
    write_script(tmp_path / "bin/remote", '#!/bin/sh\nshift\nexec sh ${1+-c "$*"}\n')
    search_path = [tmp_path / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, search_path)))
    write_script(tmp_path / "study/tts.py", f"#!{sys.executable}{MODEL}")
    monkeypatch.chdir(tmp_path / "study")
    write_clip(Path("voice.wav"))


def build_command_settings(command, **values):
    system = {"engine": "command", "command": command, **values}
    return load_study_config({"study": "s", "systems": {"s": system}}).systems["s"]


def run_command(command, **values):
    with closing(CommandEngine(build_command_settings(command, **values), None)) as engine:
        synthesize_audio(engine, Request(TEXT, "sad"))
    return json.loads(Path("received").read_text())


@pytest.mark.slow
@pytest.mark.parametrize(
    "prefix",
    [
        "python tts.py",
        "python -u -X utf8 -m tts",
        "./tts.py",
        "env -u A B=1 nice -n 5 timeout -k 1 60 python tts.py",
        "flock -w 60 gpu.lock ./tts.py",
        "sh -ec './tts.py \"$@\"' sh",
        f"python -c {shlex.quote(MODEL)}",
    ],
)
def test_accepted_command_receives_text_unchanged(prefix):
    program = prefix.split()[0]
    if not shutil.which(program) or not shutil.which("timeout"):
        pytest.skip(f"needs {program} and timeout")
    received_input = run_command(
        f"{prefix} {{output}} {{text}} --text={{text}} --emotion {{emotion}}"
    )
    assert received_input == [[TEXT, f"--text={TEXT}", "--emotion", "sad"], f"{TEXT}\n"]
    assert not Path("RAN").exists()


@pytest.mark.parametrize(
    "command",
    [
        "my_model/.venv/bin/python3.10 my_model/tts.py {text} --style {prompt}",
        "my_model/.venv/bin/my-tts {text}",
        "/opt/models/build/bin/my-tts {text}",
        "/opt/models/speak {text}",
        "~/bin/speak {text}",
        "uv run --project my_model tts.py {text}",
        "conda run --no-capture-output -n tts python -m pkg.infer --text={text}",
        "srun --gres=gpu:1 -p gpu -- bash -euo pipefail tts.sh {text}",
        "node tts.js {text}",
        "espeak-ng {text} -w",
        "tts --text {text} --speaker_idx {speaker} --out_path",
        "curl --data-urlencode text={text} localhost:5002 -o",
        "ssh HOST tts --emotion {emotion} --seed {seed} {text_file}",
        "flock gpu.lock -c 'tts --file {text_file}'",
    ],
)
def test_accepts_known_command_forms(command):
    assert build_command_settings(f"{command} {{output}}").command.startswith(command)


@pytest.mark.parametrize(
    "command",
    [
        "flock gpu.lock -c './tts.py \"{text}\"'",
        "flock -c {text} gpu.lock",
        "ssh HOST tts {text}",
        "ssh HOST tts {prompt} {text_file}",
        "ssh HOST tts {speaker} {text_file}",
        "./ssh HOST tts {text}",
        "su -c 'tts {text}'",
        "node -p {text}",
        "node -e 'speak()' --eval={text}",
        "awk {text}",
        "watch tts {text}",
        "remote HOST ./tts.py {text}",
        "../bin/remote HOST ./tts.py {text}",
        "./link -c {text}",
        "conda_env/bin/tclsh {text}",
        "nice -n 5 timeout 60 remote HOST {text}",
        "env -S 'tts {text}'",
        "env BASH_ENV={text} bash tts.sh",
        "timeout --unlisted ./tts.py remote HOST {text}",
        "uv run --with {text} tts.py",
        "sh -c -- {text}",
        "sh -s {text}",
        "sh {text}",
        "sh {text_file}",
        "sh /dev/stdin {text}",
        "sh ../bin/remote HOST {text}",
        "python -c{text}",
        "python -uc 'speak({text})'",
        "python -i tts.py {text}",
        "python -m timeit {text}",
        "python -m pkg.{speaker}",
        "curl -d {text} localhost",
        "curl -K - -d text={text} localhost",
    ],
)
def test_rejects_free_text_in_unknown_command_forms(command):
    Path("link").symlink_to("/bin/sh")
    Path("conda_env/conda-meta").mkdir(parents=True)
    with pytest.raises(UserError, match=r"would be run as code.*\{text_file\}"):
        build_command_settings(f"{command} {{output}}")


@pytest.mark.parametrize(
    "code",
    [
        'ssh h mytts {output} "$1"',
        'eval "$1"',
        'sentence=$1; ssh h tts "$sentence"',
        'echo "$1" | sh',
        'sh -c "./tts $1"',
        "$1",
        './tts "$(eval "$1")"',
        './tts "$(($1))"',
        './tts "$1" > "$1"',
        './tts "$1',
        "curl -d text=$1 localhost",
    ],
)
def test_rejects_shell_code_that_may_evaluate_parameter(code):
    with pytest.raises(UserError, match=r"would be run as code.*\{text_file\}"):
        build_command_settings(["sh", "-c", code, "{output}", "{text}"])


@pytest.mark.parametrize(
    "code",
    [
        'ssh h tts "$(cat {text_file})"',
        'ssh h tts "`cat {text_file}`"',
        'ssh h tts "$(< $1)"',
        'sentence=$(cat {text_file}); eval "$sentence"',
        'read sentence < {text_file}; ssh h tts "$sentence"',
        "cat {text_file} | sh",
        "ssh h < {text_file}",
    ],
)
def test_rejects_shell_code_that_may_evaluate_text_file(code):
    with pytest.raises(UserError, match=r"would be run as code.*\{text_file\}"):
        build_command_settings(["sh", "-c", code, "{output}", "{text_file}"])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('./tts "$1"', None),
        ('./tts "$(cat {text_file})" 2>&1', None),
        ('. .venv/bin/activate && cd model && A=1 python tts.py "${1}"; mv a.wav "$0"', None),
        ('printf %s "$1" | piper -f {output}', None),
        ("ssh h", "ssh"),
        ("ssh gpu-host tts < {text_file} > {output}", "ssh"),
    ],
)
def test_finds_unsafe_program_in_shell_code(code, expected):
    words = ["sh", "-c", code, "{output}", "{text}"]
    assert CommandPolicy({"text"}, Path.cwd()).find_unsafe_program(words) == expected


@pytest.mark.slow
def test_accepts_text_file_redirected_to_unknown_program():
    assert run_command("sh -c 'remote h ./tts.py {output} < {text_file}'") == [[], f"{TEXT}\n"]


def test_accepts_existing_script_in_system_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(command_policy, "_SYSTEM_DIRECTORIES", [tmp_path.resolve() / "usr"])
    script = tmp_path / "usr/src/app/infer.py"
    words = ["python", str(script), "{text}"]
    policy = CommandPolicy({"text"}, Path.cwd())
    assert policy.find_unsafe_program(words) == "python"
    write_script(script, "")
    assert policy.find_unsafe_program(words) is None


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(["env", "nice -n 1", "timeout 9", "flock f", "uv run"]), max_size=3),
    st.from_regex(r"x[a-z]{2,8}", fullmatch=True),
    st.lists(st.sampled_from(["-c", "--", "python", "tts.py", "./tts.py", "-m"]), max_size=4),
)
def test_unknown_program_is_unsafe_with_any_launcher_or_argument(launchers, program, arguments):
    words = [*" ".join(launchers).split(), program, *arguments, "{text}"]
    assert CommandPolicy({"text"}, Path.cwd()).find_unsafe_program(words) == program


@pytest.mark.slow
def test_trusted_program_does_not_apply_to_inline_code_or_ssh(tmp_path):
    shutil.copy("tts.py", tmp_path / "bin/my-tts")
    assert run_command("my-tts {output} {text}", trusted_program=True) == [[TEXT], f"{TEXT}\n"]
    assert "trusted_program" in CommandEngine.runtime_settings
    for command in ("sh -c 'tts {text} {output}'", "ssh HOST tts {text} {output}"):
        with pytest.raises(UserError, match="would be run as code"):
            build_command_settings(command, trusted_program=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    ["remote {output}", "sh -s {output}", "env sh -es {output}", "sh -c 'remote h' {output}"],
)
def test_shell_never_receives_text_on_stdin(command):
    with pytest.raises(ClipError, match="read standard input"):
        run_command(command)
    assert not Path("RAN").exists()


@pytest.mark.slow
def test_unknown_program_needs_text_file():
    received_input = run_command("remote HOST ./tts.py {output} '\"$(cat {text_file})\"'")
    assert received_input == [[TEXT], "\n"]
    with pytest.raises(ClipError, match=r"read standard input, where 'remote'.*\{text_file\}"):
        run_command("remote HOST ./tts.py {output}")


@pytest.mark.slow
def test_reports_temporary_directory_with_shell_syntax(tmp_path, monkeypatch):
    directory = tmp_path / "$(touch RAN)"
    directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    [problem] = CommandEngine.find_missing_requirements(
        build_command_settings("remote HOST ./tts.py {output} {text_file}")
    )
    assert "Set TMPDIR" in problem
    assert run_command("./tts.py {output} {text}")[0] == [TEXT]
    assert not list(
        CommandEngine.find_missing_requirements(
            build_command_settings("./tts.py {output} {text_file}")
        )
    )
