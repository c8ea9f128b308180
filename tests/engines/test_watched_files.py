"""Which of the files and variables that a config names are part of a clip's key."""

import textwrap
from pathlib import Path

import pytest

from tests.support.engines import build_settings
from tests.support.helpers import StudyDirectory, create_toy_system, read_rows
from tests.support.logging_model import count_lines, run_job, write_logging_model
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.system import System
from ttsgauge.engines.watched_files import find_unwatchable_directories, find_watched_files


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["gains.csv", "gains.txt", "gains.log", "gains.jsonl", "cache/gains", "output/g.json"]
)
@pytest.mark.parametrize("is_directory_configured", [False, True])
def test_edited_file_invalidates_clips_regardless_of_name(name, is_directory_configured):
    file = Path("model_files", name)
    file.parent.mkdir(parents=True)
    file.write_text("0.5")
    options = {"path": "model_files" if is_directory_configured else str(file)}
    settings = write_logging_model(
        on_call=f"gain = float(open({str(file)!r}).read())", options=options
    )
    assert run_job(settings) == (4, {0.5})
    file.write_text("0.25")
    assert run_job(settings) == (4, {0.25})
    file.write_text("0.5")
    assert run_job(settings) == (0, {0.5})


def test_watches_files_named_in_inline_shell_code():
    file_names = ["data/gains.csv", "my model.py", "run.sh"]
    Path("data").mkdir()
    for name in file_names:
        Path(name).touch()
    code = """./run.sh 'my model.py' --gains=data/gains.csv<{text_file} >{output}"""
    settings = build_settings(engine="command", command=["sh", "-c", code])
    assert find_watched_files(get_engine_class("command"), settings) == [
        Path(name).absolute() for name in file_names
    ]


@pytest.mark.parametrize(
    "values",
    [
        {"engine": "command", "command": "./tts {output} --weights data/epoch=3.csv"},
        {"engine": "command", "command": "./tts {output} --weights=data/epoch=3.csv"},
        {
            "engine": "python",
            "function": "model.py:speak",
            "options": {"a": "data/epoch={knob}.csv"},
        },
    ],
)
def test_watches_path_with_equals_sign_or_placeholder(values):
    Path("model.py").touch()
    Path("data").mkdir()
    Path("data/epoch=3.csv").touch()
    settings = build_settings(**values)
    watched_files = find_watched_files(get_engine_class(settings.engine), settings)
    assert Path("data/epoch=3.csv").absolute() in watched_files


@pytest.mark.slow
def test_only_non_secret_variables_are_hashed(monkeypatch):
    variables = {"GAIN": "env:STUDY_GAIN", "API_KEY": "env:STUDY_API_KEY"}
    settings = write_logging_model(on_call='gain = float(os.environ["GAIN"])', env=variables)

    def run_job_with_variables(gain, api_key):
        monkeypatch.setenv("STUDY_GAIN", gain)
        monkeypatch.setenv("STUDY_API_KEY", api_key)
        return run_job(settings), System("s", settings, []).fingerprint

    result, fingerprint = run_job_with_variables("0.5", "made-up-key-0123456789")
    assert result == (4, {0.5})
    assert run_job_with_variables("0.5", "made-up-key-9876543210") == ((0, {0.5}), fingerprint)
    result, new_fingerprint = run_job_with_variables("0.25", "made-up-key-9876543210")
    assert result == (4, {0.25})
    assert new_fingerprint != fingerprint


@pytest.mark.slow
def test_directory_containing_study_requires_files_setting(tmp_path):
    options = {"root": ".", "separator": "/"}
    study = StudyDirectory(tmp_path, systems={"s": create_toy_system("s", **options)})
    assert "List under `files`" in study.run_snakemake(succeeds=False)
    for values in ({"options": options, "files": ["data"]}, {"options": {"separator": "/"}}):
        assert not list(
            find_unwatchable_directories(get_engine_class("python"), write_logging_model(**values))
        )


@pytest.mark.slow
def test_reversing_gains_in_named_file_reverses_verdict(tmp_path):
    model_source = """
        from toy_tts import generate_harmonic_tone
        def speak(text, knob, seed, gains, log):
            print(text, file=open(log, "a"), flush=True)
            gain = float(open(gains).read().split(",")[int(knob)])
            return generate_harmonic_tone(150, gain, seed), 16000
    """
    Path("model.py").write_text(textwrap.dedent(model_source))
    options = {"gains": "gains.csv", "log": "model.csv"}
    system = {"engine": "python", "function": "model.py:speak", "options": options}
    study = StudyDirectory(
        tmp_path,
        sentences=[f"Sentence {number}." for number in range(12)],
        systems={"a": system | {"tiers": [0, 1, 2], "gpu": False}},
    )

    def get_verdict():
        study.run_snakemake("results/eit_verdicts.csv")
        return read_rows(study.results / "eit_verdicts.csv")[0]["verdict"]

    Path("gains.csv").write_text("0.1,0.2,0.4")
    assert get_verdict() == "controls intensity"
    assert "Nothing to be done" in study.run_snakemake("results/eit_verdicts.csv")
    Path("gains.csv").write_text("0.4,0.2,0.1")
    assert get_verdict() == "reversed"
    assert count_lines("model.csv") == 72
