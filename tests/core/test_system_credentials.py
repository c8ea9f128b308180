"""A system's credentials and environment variables, from the config to the written files."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.helpers import (
    SENTENCES,
    StudyDirectory,
    read_rows,
    run_ttsgauge,
    synthesize_audio,
    write_clip,
)
from ttsgauge.core.credentials import get_non_secret_environment
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.factory import open_engine
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.workflow.study_config import load_study_config

KEY, OTHER_KEY = "Vb8+Tn3/Qe6Xs1Gd4Uj7Wo", "Hc5Mz2Pk9Fa6Ry3Ld8Ni"
PYTHON_SYSTEM = {"engine": "python", "function": "model.py:speak", "gpu": False}


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load_system(**settings):
    if "engine" not in settings:
        settings |= {"engine": "command"} if "command" in settings else PYTHON_SYSTEM
    config = {
        "study": "s",
        "emotions": ["sad"],
        "systems": {"s": settings, "t": {"engine": "mock"}},
    }
    return load_study_config(config).systems["s"]


def synthesize_text(settings, text="Hello."):
    engine = open_engine(settings, None)
    try:
        synthesize_audio(engine, Request(text))
    finally:
        engine.close()


@pytest.mark.parametrize(
    "settings",
    [
        {"options": {"api_key": "hunter22"}},
        {"options": {"client": [{"accessToken": "hunter22"}]}},
        {"options": {"sk": "hunter22"}},
        {"options": {"headers": {"Authorization": "Bearer hunter22"}}},
        {"options": {"url": "http://me:hunter22@localhost/tts"}},
        {"options": {"anything": "sk-hunter22aaaabbbbccccdddd"}},
        {"options": {"anything": "exported-hunter22"}},
        {"env": {"HF_TOKEN": "hunter22"}},
        {"command": "./tts --api-key hunter22 {output}"},
        {"command": "./tts --pass=hunter22 {output}"},
        {"command": ["./tts", "--token", "hunter22x4k9q7", "{output}"]},
        {"command": "env HF_TOKEN=hunter22 ./tts {output}"},
        {"command": "sh -c './tts --password hunter22 {output}'"},
        {"command": "curl -H 'Authorization: Bearer hunter22' -o {output} localhost"},
        {"command": "curl -o {output} 'localhost/?a=1&key=hunter22x4k9q7'"},
        {"command": "curl -u me:hunter22 -o {output} localhost"},
    ],
)
def test_literal_credential_is_rejected_or_masked_if_disabled(monkeypatch, settings):
    monkeypatch.setenv("ACME_TOKEN", "exported-hunter22")
    with pytest.raises(
        UserError, match=r"systems\.s: \w+ seems to hold a cred.*env:NAME"
    ) as exception_info:
        load_system(**settings)
    assert "hunter22" not in str(exception_info.value)
    assert "hunter22" not in str(load_system(**settings, enabled=False).to_dict())


@pytest.mark.parametrize(
    "settings",
    [
        {"options": {"key": "spk_0011", "ref_key": "0011_000351", "token": "speech_25hz"}},
        {"options": {"semantic_token": "hubert-base-ls960", "api_key": "not-needed"}},
        {"options": {"style_prompt": "Top secret: whisper-like voice"}},
        {"command": "docker run --user alice:researchers tts {text_file} {output}"},
        {"options": {"key": "C", "sort_key": "speaker_id", "monkey": "capuchin"}},
        {"options": {"key": "F-sharp-minor", "keys": ["model_state_dict", "encoder.0.conv1d"]}},
        {"options": {"max_tokens": 2000000, "eos_token": "<|endoftext|>", "blank_token": "▁blank"}},
        {
            "options": {
                "style_token": "happy03",
                "tokens": "data/tokens.txt",
                "use_auth_token": True,
            }
        },
        {"options": {"api_key_file": "~/.keys/acme", "credentials": "acme-41.json"}},
        {"options": {"voice": "sk-SK-ViktoriaNeural", "voice_id": "21m0Tcm4Tlv7q8ikWAM"}},
        {"options": {"style": "The key: answer briefly. Say the password: please."}},
        {"options": {"api_key": "env:ACME", "headers": {"Content-Type": "application/json"}}},
        {"env": {"TOKENIZERS_PARALLELISM": False, "MAX_TOKENS": 1, "HF_TOKEN": "env:ACME"}},
        {"command": "./tts --key C --max-tokens 50 --tokenizer t.json --no-auth {output}"},
        {"command": "./tts --api-key=env:ACME -H 'Authorization: Bearer env:ACME' {output}"},
        {"command": ["sh", "-c", './tts --api-key "$ACME_KEY" {output}']},
    ],
)
def test_accepts_non_secret_settings_and_placeholders(settings):
    assert settings.items() <= load_system(**settings).to_dict().items()


def test_validation_message_masks_credential():
    with pytest.raises(UserError, match=r"must be a set of keys, not 'api_key=\*\*\*'"):
        load_system(options="api_key=mistyped-4711")


def test_function_receives_placeholders_and_env(monkeypatch):
    monkeypatch.setenv("ACME", KEY)
    monkeypatch.setenv("VOICE", "小云")
    Path("model.py").write_text(
        "import json, os\n"
        "def speak(text, client):\n"
        "    json.dump([client, [os.environ[name] for name in 'ABC']], open('received', 'w'))\n"
        "    return [0.5, -0.5] * 4000, 8000\n"
    )
    client = {"keys": ["env:ACME"], "header": "Bearer env:ACME", "image": "myenv:latest"}
    env = {"A": "env:VOICE", "B": False, "C": 2}
    synthesize_text(load_system(options={"client": client}, env=env))
    expected = client | {"keys": [KEY], "header": f"Bearer {KEY}"}
    assert json.loads(Path("received").read_text()) == [expected, ["小云", "false", "2"]]


def test_command_receives_placeholders_without_recursive_substitution(monkeypatch):
    monkeypatch.setenv("ACME", "{text} {seed}")
    monkeypatch.setenv("MODEL_PYTHON", sys.executable)
    write_clip(Path("voice.wav"))
    Path("tts.py").write_text(
        "import json, os, shutil, sys\n"
        "json.dump([*sys.argv[2:], os.environ['MODE']], open('received', 'w'))\n"
        "shutil.copy('voice.wav', sys.argv[1])\n"
    )
    command = "env:MODEL_PYTHON tts.py {output} --key=env:ACME {text}"
    synthesize_text(load_system(command=command, env={"MODE": "fast"}), "Say env:ACME.")
    expected = ["--key={text} {seed}", "Say env:ACME.", "fast"]
    assert json.loads(Path("received").read_text()) == expected


@pytest.mark.slow
def test_xtalk_and_its_preflight_receive_env():
    Path("library/xtalk").mkdir(parents=True)
    Path("library/xtalk/__init__.py").write_text("import os; raise OSError(os.environ['MODE'])")
    Path("tts.json").write_text('{"type": "Some"}')
    env = {"PYTHONPATH": "library", "MODE": "fast"}
    settings = load_system(engine="xtalk", config="tts.json", env=env)
    assert list(get_engine_class("xtalk").find_missing_requirements(settings)) == []
    with pytest.raises(ClipError, match="OSError: fast"):
        synthesize_text(settings)


def test_published_model_receives_env():
    Path("library").mkdir()
    Path("library/sitecustomize.py").write_text("import os; open(os.environ['MARK'], 'w')")
    env = {"PYTHONPATH": str(Path("library").absolute()), "MARK": str(Path("mark").absolute())}
    Path("python").write_text(f'#!/bin/sh\n{sys.executable} -c ""; exit 1')
    Path("python").chmod(0o755)
    references = dict.fromkeys(("neutral", "sad"), "voice.wav")
    settings = load_system(engine="chatterbox", python="./python", env=env, references=references)
    with pytest.raises(ClipError, match="did not load"):
        synthesize_text(settings)
    assert Path("mark").exists()
    assert env["PYTHONPATH"] in get_engine_class("chatterbox").get_named_paths(settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"options": {"a": ["env:NO_SUCH"]}},
        {"env": {"A": "env:NO_SUCH"}},
        {"command": "env:NO_SUCH tts.py {text} {output}"},
        {"engine": "xtalk", "config": "tts.json", "env": {"A": "env:NO_SUCH"}},
        {"engine": "openai", "url": "http://127.0.0.1:1/s", "extra_body": {"a": "env:NO_SUCH"}},
    ],
)
def test_unset_variable_is_reported_as_missing(settings):
    settings = load_system(**settings)
    problems = get_engine_class(settings.engine).find_missing_requirements(settings)
    assert any("the environment variable NO_SUCH is not set" in text for text in problems)
    assert get_non_secret_environment(settings.to_dict()) == {}


@pytest.mark.parametrize(
    "settings",
    [{"options": {"gains": "env:GAINS"}}, {"command": "./tts --gains=env:GAINS {output}"}],
)
def test_named_paths_include_variables_except_shared_directories_and_keys(monkeypatch, settings):
    monkeypatch.setenv("GAINS", "gains.csv")
    Path("model.py").touch()
    env = {"PYTHONPATH": "a:b", "HF_HOME": "hub", "PATH": "/usr/bin", "API_KEY_FILE": "acme.key"}
    settings = load_system(**settings, env=env)
    paths = set(get_engine_class(settings.engine).get_named_paths(settings))
    assert {"gains.csv", "a", "b"} <= paths
    assert paths.isdisjoint({"hub", "/usr/bin", "acme.key"})


def test_reason_masks_arguments_except_paths_and_words():
    Path("tts.sh").write_text('shift; echo "unrecognized: $*" >&2; exit 2')
    settings = load_system(command="sh tts.sh {output} -k letmein7 --ref refs/a.wav --mode slowly")
    with pytest.raises(ClipError) as exception_info:
        synthesize_text(settings)
    assert str(exception_info.value).endswith("unrecognized: -k *** --ref refs/a.wav --mode slowly")


LEAKING_MODEL = """
import json, os, sys, time, urllib.parse
def speak(text, client=None, **options):
    keys = [os.environ["ACME_API_KEY"], os.environ["ACME"]]
    for key in keys:
        print(key, json.dumps(key), urllib.parse.quote_plus(key), key[:14], flush=True)
        os.write(2, key[:5].encode()); time.sleep(0.02); os.write(2, key[5:].encode() + b"\\n")
    raise RuntimeError(f"rejected {keys}")
if __name__ == "__main__":
    speak("")
"""


@pytest.mark.slow
def test_no_key_is_written_to_file_or_terminal(tmp_path):
    Path("model.py").write_text(LEAKING_MODEL)
    Path("texts.jsonl").write_text('{"id": "a", "text": "Hello."}\n')
    python_system = PYTHON_SYSTEM | {"options": {"client": "env:ACME", "unnamed": "literal7"}}
    command_system = {
        "engine": "command",
        "command": f"{sys.executable} model.py -k literal7 {{output}}",
    }
    latency = {
        "vendors": {"v": command_system | {"env": {"A": "env:ACME"}}},
        "texts": "texts.jsonl",
    }
    latency |= {"repeats": 1, "warmups": 0}
    study = StudyDirectory(
        tmp_path, systems={"a": python_system}, latency=latency, sentences=SENTENCES[:1]
    )
    study.write_config()
    environment = {"ACME_API_KEY": KEY, "ACME": OTHER_KEY}
    output = run_ttsgauge("study", cwd=tmp_path, succeeds=False, environment=environment)

    reason = "RuntimeError: rejected ['***', '***']"
    assert [row["reason"] for row in read_rows(study.results / "eit_clips.csv")] == [reason]
    assert output.count(reason) >= 2
    for log_name in ("systems/a/synthesize.log", "latency/time.log"):
        assert '*** "***" *** ***\n' in (study.results / "logs" / log_name).read_text()
    contents = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for path, content in (contents | {Path("terminal"): output.encode()}).items():
        for key_fragment in (KEY[:8], KEY[-8:], OTHER_KEY[:8], OTHER_KEY[-8:]):
            assert key_fragment.encode() not in content, path
        assert not (path.is_relative_to(study.results) and b"literal7" in content), path
    assert "command: (not shown)" in (study.results / "report.html").read_text()
