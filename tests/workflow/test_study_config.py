"""Validation of a study's config: its messages, defaults and JSON Schema."""

import json
import re
import runpy
import subprocess
import sys

import pytest
import yaml

from ttsgauge import bundled
from ttsgauge.core.errors import UserError
from ttsgauge.engines.registry import ENGINE_CLASS_PATHS
from ttsgauge.io.config_file import ConfigFile
from ttsgauge.workflow.study_config import StudyConfig, load_study_config


def load_config(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "c.yaml"
    path.write_bytes(text.encode(encoding))
    file = ConfigFile(path)
    return load_study_config(file.values, file)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "emotion: [sad]",
            "line 3, emotion: the key 'emotion' is unknown. Did you mean 'emotions'?",
        ),
        ("ra: {levelmatch: no}", "Did you mean 'level_match'?"),
        ("judges: [ra, arousel]", "Did you mean 'arousal'?"),
        ("gate: {max_cer: 15}", "15 is greater than the maximum of 1"),
        ("gate: {max_cer: .nan}", "must be a number"),
        ("gate: {model: smal}", "Did you mean 'small'?"),
        ("corpus: {type: esd, path: ., speakers: {zh: 0010}}", "0010 would be read as another"),
        ("gate: {model: {en: paraformer-zh}}", "paraformer-zh is for Chinese"),
        ("cannot_run: [EmoDif]", "Did you mean 'EmoDiff'?"),
        ("primary_judge: arousal", "not among the judges"),
        ("emotions: [sad, Neutral]", "neutral has no intensity"),
        ("study: again", "line 3: 'study' is already set on line 1"),
        ("\tseed: 1", "line 3: this is not valid YAML"),
    ],
)
def test_reports_invalid_top_level_key(tmp_path, line, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load_config(tmp_path, f"study: s\nsystems: {{}}\n{line}")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("engin: piper", "Did you mean 'engine'?"),
        ("engine: pipr", "Did you mean 'piper'?"),
        ("engine: piper, vioce: x", "Did you mean 'voice'?"),
        ("engine: piper, tiers: {week: 1}", "Did you mean 'weak'?"),
        ("engine: piper, tiers: [1, 2, 3]", "say what the tiers change"),
        ("engine: piper, knob: volume, tiers: [1, 2, 3]", "from 0 to 1"),
        ("engine: piper, knob: none, tiers: [1, very]", "mix numbers and wordings"),
        ("engine: piper, knob: none, tiers: [1, 2], extra_knobs: [2.0]", "the same value"),
        ("engine: piper, knob: none, tiers: [1, 3, 2]", "Put them in order"),
        ("engine: piper, tiers: []", "Write up to 200 values in brackets"),
        ("engine: piper, emotions: [hapy]", "Did you mean 'happy'?"),
        ("engine: command, command: 'echo {output}', files: [.]", "holds the study itself"),
        ("engine: python", "'function' is missing"),
        ("engine: python, function: no.py", "write the function as file.py:name"),
        ("engine: piper, references: {sad: a.wav}", "imitates no speech"),
        ("engine: command, command: 'echo {txt} {output}'", "Did you mean {text}?"),
        ("engine: command, command: 'echo {text}'", "needs {output}"),
        ("engine: command, command: 'echo {text} > {output}'", "without a shell"),
        ("engine: command, command: [sh, -c, 'tts {text} {output}']", "would be run as code"),
        (
            "engine: command, command: 'echo {prompt} {output}', tiers: [1, 2]",
            "never reach the model",
        ),
        ("manifest: m.csv, tiers: [1, 2]", "the key 'tiers' is unknown"),
    ],
)
def test_reports_invalid_system(tmp_path, settings, message):
    with pytest.raises(UserError, match=rf"line 3, systems\.mine.*{re.escape(message)}"):
        load_config(tmp_path, f"study: s\nsystems:\n  mine: {{{settings}}}")


@pytest.mark.parametrize(
    "settings",
    [
        "command: [sh, -c, 'tts {emotion} {output}'], emotions: ['$(id)']",
        "command: [sh, -c, 'tts {knob} {output}'], tiers: [mild, 'so `very`']",
        "command: [node, -e, 'say({text})', '{output}']",
    ],
)
def test_rejects_placeholder_inside_shell_code(tmp_path, settings):
    with pytest.raises(UserError, match="would be run as code"):
        load_config(tmp_path, f"study: s\nsystems:\n  a: {{engine: command, {settings}}}")


def test_reports_problems_of_all_sections_at_once(tmp_path):
    text = "study: s\nseed: -1\nsystems:\n  a: {engine: piper, knob: x}\nlatency: {vendors: {b: 1}}"
    with pytest.raises(UserError) as error:
        load_config(tmp_path, text)
    assert re.findall(r"line (\d), ([\w.]+):", str(error.value)) == [
        ("2", "seed"),
        ("4", "systems.a.knob"),
        ("5", "latency.vendors.b"),
    ]


def test_only_vendors_may_be_optional(tmp_path):
    config = load_config(
        tmp_path, "study: s\nlatency: {vendors: {mock: {optional: true}, piper: }}"
    )
    assert [vendor.optional for vendor in config.latency.vendors.values()] == [True, False]
    with pytest.raises(UserError, match="the key 'optional' is unknown"):
        load_config(tmp_path, "study: s\nsystems: {a: {engine: mock, optional: true}}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_fills_in_defaults_in_any_encoding(tmp_path, encoding):
    config = load_config(
        tmp_path, "study: 情感强度\r\nemotions: [生气, Sad]\r\nsystems: {}\r\n", encoding
    )
    assert (config.study, config.emotions) == ("情感强度", ["angry", "sad"])
    assert config.gate.model == {"en": "small", "zh": "large-v3-turbo"}
    assert (config.judges, config.primary_judge) == (["ra", "graded", "loudness"], "graded")
    assert load_study_config(config.to_dict()) == config


def list_example_configs():
    """Return the bundled configs, and those in the docs' YAML and JSON blocks."""
    pages = [bundled.ROOT / "README.md", *bundled.ROOT.glob("docs/**/*.md")]
    # The engine that development.md configures exists only in test_development_examples.py.
    docs = "\n".join(page.read_text() for page in pages if page.name != "development.md")
    studies = re.findall(r"```yaml\n(.*?)```", docs, re.DOTALL)
    studies += [(bundled.CONFIGS / name).read_text() for name in ("config.yaml", "esd.yaml")]
    vendor_files = re.findall(r"```json\n(.*?)```", docs, re.DOTALL)
    vendor_files.append((bundled.ROOT / "vendors.example.json").read_text())
    return [
        *({"study": "s", "systems": {}} | yaml.safe_load(text) for text in studies),
        *({"study": "s", "latency": {"vendors": json.loads(text)}} for text in vendor_files),
    ]


@pytest.mark.slow
def test_example_configs_match_models_and_json_schema(tmp_path, monkeypatch):
    from jsonschema import Draft202012Validator  # Snakemake depends on it.

    # The glob of the sweep in sweeps.md is expanded during validation.
    monkeypatch.chdir(tmp_path)
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints" / "step_1000.pt").touch()
    schema = yaml.safe_load((bundled.CONFIGS / "schema.yaml").read_text())
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    for values in list_example_configs():
        validator.validate(values)
        config = load_study_config(values) if "latency" in values else StudyConfig.from_dict(values)
        validator.validate(config.to_dict())
    for system in ({"engine": "piper", "speed": 1}, {"engine": "python"}, {"manifest": 1}):
        assert not validator.is_valid({"study": "s", "systems": {"a": system}})


@pytest.mark.slow
def test_committed_json_schema_is_current():
    script_globals = runpy.run_path(str(bundled.ROOT / "scripts" / "generate_schema.py"))
    assert script_globals["SCHEMA_PATH"].read_text() == script_globals["render_schema"](), (
        "Run `python scripts/generate_schema.py`."
    )


@pytest.mark.slow
def test_imports_only_the_configured_engines():
    code = (
        "import sys; from ttsgauge.workflow.study_config import load_study_config; "
        "load_study_config({'study': 's', 'systems': {'a': {'engine': 'mock'}}}); "
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    engine_modules = {path.partition(":")[0] for path in ENGINE_CLASS_PATHS.values()}
    assert engine_modules.intersection(modules) == {"ttsgauge.engines.local.mock"}
