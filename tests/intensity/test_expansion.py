"""System entries with a sweep or two languages: their systems, seeds, keys and stored clips."""

import re
from pathlib import Path

import pytest
import yaml

from tests.support.helpers import write_rows
from ttsgauge import bundled
from ttsgauge.core.credentials import get_public_config
from ttsgauge.core.errors import UserError
from ttsgauge.engines.cache_key import SynthesisCacheKey
from ttsgauge.engines.local.mock import MockEngine
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.intensity.report.config_description import describe_study
from ttsgauge.intensity.report.description import SweepDescription
from ttsgauge.intensity.synthesis import synthesize_system
from ttsgauge.io.config_file import ConfigFile
from ttsgauge.workflow.study import Study
from ttsgauge.workflow.study_config import load_study_config

PYTHON = {"engine": "python", "function": "model.py:speak", "tiers": [0.5, 1.0]}
MOCK = {"engine": "mock", "first_chunk_ms": 0}
GLOB = {"setting": "options.checkpoint", "glob": "ckpt/G_*.pth"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text("def speak(text, knob, **options): ...")


def write_files(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))


def build_values(entry, **config):
    values = {"study": "s", "emotions": ["angry"], "gate": {"enabled": False}}
    return values | {"sentences": ["One.", "你好。"], "systems": {"ours": entry}} | config


def load_systems(entry, **config):
    return load_study_config(build_values(entry, **config)).systems


def compute_digests(entry):
    systems = load_systems(entry)
    return {name: SynthesisCacheKey(settings, None).digest for name, settings in systems.items()}


def test_glob_gives_a_system_for_each_checkpoint_and_language_in_order():
    write_files("ckpt/G_1000.pth", "ckpt/G_900.pth", "ckpt/G_best.pth", "ckpt/D_900.pth")
    entry = PYTHON | {"sweep": GLOB, "language": ["en", "ZH"], "highlight": True}
    entry |= {
        "options": {"voice": "a", "cfg": 2},
        "by_language": {"zh": {"options": {"voice": "b"}}},
    }
    config = load_study_config(build_values(entry))
    assert list(config.systems) == [
        f"ours ({label}, {language})"
        for language in ("en", "zh")
        for label in ("step 900", "step 1000", "G_best.pth")
    ]
    settings = config.systems["ours (step 1000, zh)"]
    assert (settings.language, settings.highlight) == ("zh", True)
    assert settings.options == {"voice": "b", "cfg": 2, "checkpoint": "ckpt/G_1000.pth"}
    description = describe_study(config, ["en", "zh"]).get_system("ours (step 1000, zh)")
    assert (description.entry, description.entry_language) == ("ours", "zh")
    assert description.sweep == SweepDescription("options.checkpoint", "step 1000", "step", 1000)
    assert load_study_config(config.to_dict()) == config  # as a job on a cluster reads it


@pytest.mark.parametrize(
    ("sweep", "expected"),
    [
        (
            {"setting": "options.cfg.1", "values": [3, 1.5]},
            {"cfg=3": ({"cfg": [0, 3]}, 3), "cfg=1.5": ({"cfg": [0, 1.5]}, 1.5)},
        ),
        (
            {"setting": "options", "values": {100: {"a": 1}, "ema": {"a": 2}}},
            {"step 100": ({"a": 1}, 100), "ema": ({"a": 2}, None)},
        ),
        (
            {"setting": "options.new.fast", "values": [True]},
            {"fast=true": ({"cfg": [0, 0], "new": {"fast": True}}, None)},
        ),
        (
            {"setting": "options.restore_step", "values": [5]},
            {"step 5": ({"cfg": [0, 0], "restore_step": 5}, 5)},
        ),
    ],
)
def test_sets_nested_setting_and_names_each_point(sweep, expected):
    systems = load_systems(PYTHON | {"options": {"cfg": [0, 0]}, "sweep": sweep})
    assert {
        name: (system.options, system.get_sweep_point().position)
        for name, system in systems.items()
    } == {f"ours ({label})": values for label, values in expected.items()}


def test_placeholder_stays_within_one_argument_relative_to_workdir():
    write_files("m/c/step=1.pt", "m/c/step=2 b.pt")
    entry = {"engine": "command", "command": "tts --ckpt={sweep} {output}", "workdir": "m"}
    systems = load_systems(entry | {"sweep": {"glob": "c/*.pt"}})
    assert [system.command for system in systems.values()] == [
        "tts --ckpt=c/step=1.pt {output}",
        ["tts", "--ckpt=c/step=2 b.pt", "{output}"],
    ]
    write_files("m/c/step=3;id.pt")
    with pytest.raises(UserError, match="a shell could run as code"):
        load_systems(entry | {"sweep": {"glob": "c/*.pt"}})


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("swep: {}", "line 5, systems.a.swep: the key 'swep' is unknown. Did you mean 'sweep'?"),
        ("sweep: {setting: voice}", "line 5, systems.a.sweep: a sweep needs either"),
        ("sweep: {values: [1, 2]}", "every point would have the same settings"),
        ("sweep: {setting: voice, glob: x/*.onnx}", "line 5, systems.a.sweep: nothing in"),
        ("sweep: {setting: voice, values: [a, a]}", "a value is listed twice"),
        ("sweep: {setting: vioce, values: [a]}", "systems.a.sweep: the key 'vioce' is unknown"),
        ("sweep: {setting: engine.x, values: [a]}", "'engine' has no 'x'"),
        ("sweep: {setting: language, values: [en]}", "write language: [en, zh]"),
        ("sweep: {setting: env.api_key, values: [abc]}", "cannot serve as names"),
        (f"sweep: {{setting: x, values: {list(range(101))}}}", "over the limit of 100"),
        ("language: [en, en]", "has non-unique elements"),
        ("language: [en, fr]", "line 5, systems.a.language.1: 'fr' is unknown"),
        ("language: [en, zh]", "line 3, systems.a: the engine supports only English, not 'zh'"),
        ("by_language: {zh: {voice: x}}", "this needs `language`"),
        (
            "language: zh\n    by_language: {zh: {vioce: x}}",
            "line 6, systems.a.by_language.zh.vioce",
        ),
        ("language: zh\n    by_language: {zh: {sentences: x}}", "sentences: {en: ..., zh: ...}"),
        ("sweep: {setting: knob, values: {b: none}}\n  a (b): {engine: mock}", "two systems would"),
    ],
)
def test_reports_invalid_entry_once_at_its_line(lines, message):
    path = Path("c.yaml")
    path.write_text(f"study: s\nsystems:\n  a:\n    engine: piper\n    {lines}")
    file = ConfigFile(path)
    with pytest.raises(UserError) as error:
        load_study_config(file.values, file)
    assert str(error.value).count(message) == 1


def test_disabled_entry_is_one_system_and_needs_no_checkpoint():
    entry = PYTHON | {"sweep": GLOB, "language": ["en", "zh"], "enabled": False}
    assert list(load_systems(entry, systems={"ours": entry, "b": MOCK})) == ["ours", "b"]


def test_top_level_languages_apply_to_entries_without_their_own():
    systems = {"a": MOCK, "b": MOCK | {"language": ["zh"]}}
    sentences = {"en": ["One."], "zh": ["你好。"]}
    study = Study(build_values(None, systems=systems, language=["en", "zh"], sentences=sentences))
    assert {
        system.name: [sentence["text"] for sentence in system.sentences]
        for system in study.intensity.systems.values()
    } == {"a (en)": ["One."], "a (zh)": ["你好。"], "b": ["你好。"]}


def test_comma_in_one_languages_unquoted_sentence_is_reported():
    path = Path("c.yaml")
    path.write_text("sentences:\n  en: [Well, it is late.]")
    with pytest.raises(UserError, match="line 2: the comma after 'Well' would end that sentence"):
        ConfigFile(path)


def test_entry_name_matches_cannot_run_and_listening_systems():
    systems = {"EmoDiff": MOCK | {"language": ["en", "zh"]}, "b": MOCK}
    listening = {"systems": ["EmoDiff", "b"]}
    study = Study(build_values(None, systems=systems, cannot_run=["EmoDiff"], listening=listening))
    assert study.intensity.unmeasured == []
    assert study.config.systems["EmoDiff (zh)"].group == "A"
    assert study.config.listening.systems == ["EmoDiff (en)", "EmoDiff (zh)", "b"]


@pytest.mark.parametrize(
    "entry",
    [
        {"sweep": GLOB},
        {"sweep": GLOB, "files": ["ckpt"]},
        {"sweep": {"setting": "options.step", "values": [1000, 2000]}, "options": {"root": "ckpt"}},
    ],
)
def test_point_watches_only_its_own_checkpoint(entry):
    write_files(
        "ckpt/config.json", *(f"ckpt/{name}_{step}.pth" for name in "GD" for step in (1000, 2000))
    )
    first, second = compute_digests(PYTHON | entry).values()
    write_files("ckpt/G_3000.pth", "ckpt/D_3000.pth")
    Path("ckpt/G_2000.pth").write_text("retrained")
    digests = compute_digests(PYTHON | entry)
    assert digests["ours (step 1000)"] == first
    assert digests["ours (step 2000)"] != second
    Path("ckpt/config.json").write_text("edited")
    is_directory_watched = entry.keys() != {"sweep"}
    assert (compute_digests(PYTHON | entry)["ours (step 1000)"] != first) == is_directory_watched


def test_point_watches_a_link_and_another_point_that_a_setting_names():
    write_files("ckpt/a.pt", "ckpt/b.pt", "ckpt/base.pt")
    Path("ckpt/last.pt").symlink_to("b.pt")
    entry = PYTHON | {"files": ["ckpt"], "options": {"base": "ckpt/base.pt"}}
    settings = load_systems(entry | {"sweep": GLOB | {"glob": "ckpt/*.pt"}})["ours (last.pt)"]
    watched_files = SynthesisCacheKey(settings, None).file_digests
    assert {file.name for file in watched_files} == {"model.py", "last.pt", "base.pt"}


@pytest.mark.slow
def test_clips_survive_each_change_of_languages_and_sweep(monkeypatch):
    requests = []
    stream_audio = MockEngine.stream_audio

    def record_request(engine, request):
        requests.append(request)
        return stream_audio(engine, request)

    def synthesize_entry(**entry):
        """Return each system's seed and checksum, and the languages of the new requests."""
        requests.clear()
        clips = {}
        for key, system in Study(build_values(MOCK | entry)).intensity.systems.items():
            directory = Path("results", "systems", key)
            table = synthesize_system(system.name, system.settings, system.sentences, directory)
            [row] = table.audio_table.to_dict("records")
            assert row["system"] == system.name
            assert Path(row["file"]).is_relative_to(directory.absolute())
            clips[system.name] = row["seed"], row["sha256"]
        return clips, [request.language for request in requests]

    monkeypatch.setattr(MockEngine, "stream_audio", record_request)
    english, _ = synthesize_entry(language="en")
    both, languages = synthesize_entry(language=["en", "zh"])
    assert (both["ours (en)"], languages) == (english["ours"], ["zh"])
    assert synthesize_entry(language="zh") == ({"ours": both["ours (zh)"]}, [])

    points, languages = synthesize_entry(sweep={"setting": "first_chunk_ms", "values": [0, 1]})
    assert languages == ["en"]
    assert {seed for seed, _ in points.values()} == {english["ours"][0]}
    assert synthesize_entry(sweep={"setting": "first_chunk_ms", "values": {7: 1, 8: 0}})[1] == []


@pytest.mark.slow
def test_clips_survive_a_change_of_their_tier():
    Path("model.py").write_text(
        "import numpy\n"
        "def speak(text, knob): return numpy.random.default_rng().normal(0, 0.1, 8000), 16000"
    )

    def synthesize_checksums(**entry):
        study = Study(build_values(PYTHON | {"tiers": [1, 2, 3, 4], "gpu": False} | entry))
        [system] = study.intensity.systems.values()
        directory = Path("results/systems/ours")
        table = synthesize_system("ours", system.settings, system.sentences, directory).audio_table
        assert set(table["status"]) == {"ok"}
        return list(table["sha256"])

    assert synthesize_checksums() == synthesize_checksums(protocol_tiers=[2, 3])


def test_languages_divide_the_rows_of_a_shared_manifest():
    def load_files(**entry):
        systems = Study(build_values({"language": ["en", "zh"]} | entry)).intensity.systems
        return {
            system.name: [(clip.system, Path(clip.file).name) for clip in system.clips]
            for system in systems.values()
        }

    def write_manifest(name, *texts):
        rows = [
            {"file": f"{name}{index}.wav", "system": system, "emotion": "sad", "text": text}
            for system in ("other", "ours")
            for index, text in enumerate(texts)
        ]
        return str(write_rows(Path(f"{name}.csv"), rows))

    assert load_files(manifest=write_manifest("a", "One.", "你好。")) == {
        "ours (en)": [("ours (en)", "a0.wav")],
        "ours (zh)": [("ours (zh)", "a1.wav")],
    }
    chinese = {"zh": {"manifest": write_manifest("c", "你好。", "OK")}}
    assert (
        len(load_files(manifest=write_manifest("b", "One."), by_language=chinese)["ours (zh)"]) == 2
    )
    with pytest.raises(UserError, match="has no Chinese rows for 'ours'"):
        load_files(manifest="b.csv")
    with pytest.raises(UserError, match=re.escape("d0.wav, which would count in both")):
        load_files(manifest=write_manifest("d", "123"))


def test_esd_study_runs_each_model_in_every_language_of_its_engine():
    values = yaml.safe_load((bundled.CONFIGS / "esd.yaml").read_bytes())
    for entry in values["systems"].values():
        entry["enabled"] = True
    languages = {}
    for name, system in load_study_config(values).systems.items():
        languages.setdefault((system.get_entry_name(name), system.engine), []).append(
            system.language
        )
    assert languages["ours", "python"] == ["en", "zh"]
    for (_, engine), actual in languages.items():
        assert tuple(actual) == get_engine_class(engine).languages


def test_public_config_has_no_swept_path_and_no_common_directory():
    paths = [f"/home/alice/{name}/m.pt" for name in ("a/x", "a/y", "b/x")]
    entry = PYTHON | {"sweep": {"setting": "options.model", "values": paths}}
    public_config = get_public_config(load_study_config(build_values(entry)).to_dict())
    assert list(public_config["systems"]) == [
        f"ours ({name}/m.pt)" for name in ("a/x", "a/y", "b/x")
    ]
    assert "alice" not in str(public_config)


def test_secret_with_a_slash_is_not_taken_for_a_path_and_used_as_a_name():
    sweep = {"setting": "options.auth", "values": ["Zm9v/YmFy", "cXV4/YmF6"]}
    with pytest.raises(UserError, match="cannot serve as names"):
        load_systems(PYTHON | {"sweep": sweep})


@pytest.mark.parametrize(("entry", "sweep"), [({}, {"setting": "gpu"}), ({"gpu": "{sweep}"}, {})])
def test_sweep_whose_points_would_share_clips_is_refused(entry, sweep):
    with pytest.raises(UserError, match="gpu is not part of a clip's key"):
        load_systems(PYTHON | entry | {"sweep": sweep | {"values": [True, False]}})
