"""Each engine's output version: the same version gives the same audio under the same key.

data/engine_outputs.json pins an engine's output and a clip's key, and for the engines of release
989e649 also the key that it computed. If an output differs, either restore it, or increment that
engine's `output_version` and replace its entry. Users' clips of that engine are then synthesized
again.
"""

import json
from pathlib import Path

import pytest

from tests.support.golden_engines import build_key_inputs, record_output
from tests.support.helpers import write_clip
from tests.support.paths import DATA_DIRECTORY
from ttsgauge.engines import text_segmentation
from ttsgauge.engines.cache_key import SynthesisCacheKey
from ttsgauge.engines.key_migration import migrate_keys
from ttsgauge.engines.registry import get_engine_class, list_engine_names, parse_engine_settings

GOLDEN = json.loads((DATA_DIRECTORY / "engine_outputs.json").read_bytes())
# A pinned engine that leaves the registry fails, and an engine that is not pinned is skipped.
ENGINE_NAMES = list(dict.fromkeys([*GOLDEN, *list_engine_names()]))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_golden_entry(engine_name):
    if engine_name not in GOLDEN:
        pytest.skip(
            f"{engine_name} is not pinned. To pin it, add its output_version, output "
            "(record_output) and key (build_key_inputs) to tests/data/engine_outputs.json, and any "
            "settings or fake that it needs to tests/support/golden_engines.py."
        )
    return GOLDEN[engine_name]


def flatten_json(value, path=""):
    """Return the scalars of nested JSON data by their paths."""
    if not isinstance(value, dict | list):
        return {path: value}
    leaves = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        leaves |= flatten_json(item, f"{path}/{key}")
    return leaves


@pytest.mark.slow
@pytest.mark.parametrize("name", ENGINE_NAMES)
def test_output_matches_golden_output_of_its_version(name, monkeypatch, fetch):
    golden_entry, engine_class = get_golden_entry(name), get_engine_class(name)
    if name.startswith("espeak"):
        versions = engine_class.get_versions(parse_engine_settings({"engine": name}))
        if versions != {"espeak-ng": "1.51"}:
            pytest.skip("needs espeak-ng 1.51")
    # Piper's and Praat's floating-point results differ slightly between processors.
    tolerance = 0.02 if name.startswith("piper") else 1e-3
    expected = {
        path: pytest.approx(value, rel=tolerance, abs=1e-5) if isinstance(value, float) else value
        for path, value in flatten_json(golden_entry["output"]).items()
    }
    assert flatten_json(record_output(name, monkeypatch, fetch)) == expected


@pytest.mark.parametrize("name", ENGINE_NAMES)
def test_key_matches_golden_key_and_depends_on_output_version(name, monkeypatch):
    golden_entry = get_golden_entry(name)
    settings, request = build_key_inputs(name, monkeypatch)
    assert SynthesisCacheKey(settings, None).compute_clip_key(request) == golden_entry["key"]
    engine_class = get_engine_class(name)
    assert engine_class.get_output_version(settings) == golden_entry["output_version"]
    monkeypatch.setattr(engine_class, "output_version", engine_class.output_version + 1)
    assert SynthesisCacheKey(settings, None).compute_clip_key(request) != golden_entry["key"]


@pytest.mark.parametrize("name", [name for name in GOLDEN if "version_1_key" in GOLDEN[name]])
def test_version_1_key_is_migrated(name, monkeypatch):
    settings, request = build_key_inputs(name, monkeypatch)
    cache_key, golden_entry = SynthesisCacheKey(settings, None), GOLDEN[name]
    clip_files = {golden_entry["version_1_key"]: write_clip(Path("clip.wav"))}
    migrate_keys(cache_key, [request], clip_files, Path("results"))
    assert cache_key.list_clip_keys(request) == [golden_entry["version_1_key"], golden_entry["key"]]


def test_clause_boundaries_match_their_output_version():
    text = 'Dr. Lee paid $1,200.50, then said "Go!" at 10:30; why? 您好，订单已发出。Bye'
    assert text_segmentation.OUTPUT_VERSION == 1
    assert list(text_segmentation.split_clauses([text])) == [
        *("Dr. Lee paid $1,200.50, ", 'then said "Go!" ', "at 10:30; ", "why? "),
        *("您好，", "订单已发出。", "Bye"),
    ]
