"""What the registry guarantees of every engine, including one that is added later."""

import subprocess
import sys

import pytest

from ttsgauge.core.errors import UserError
from ttsgauge.engines.registry import get_engine_class, list_engine_names, parse_engine_settings
from ttsgauge.engines.settings import EngineSettings


@pytest.mark.parametrize("name", list_engine_names())
def test_engine_class_defines_required_members(name):
    engine_class = get_engine_class(name)
    attributes = ("settings_model", "summary", "output_version")
    missing_members = [
        attribute for attribute in attributes if not hasattr(engine_class, attribute)
    ]
    missing_members += sorted(engine_class.__abstractmethods__)
    assert not missing_members, f"{engine_class.__name__} must define {missing_members}."
    assert issubclass(engine_class.settings_model, EngineSettings)


@pytest.mark.slow
def test_imports_only_requested_engine():
    script = (
        "import sys; from ttsgauge.engines import batch_synthesis, registry;"
        "registry.get_engine_class('mock');"
        "modules = {path.partition(':')[0] for path in registry.ENGINE_CLASS_PATHS.values()};"
        "print(*modules & sys.modules.keys())"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["ttsgauge.engines.local.mock"]


def test_settings_round_trip_keeps_number_types_and_omits_unset_keys():
    values = parse_engine_settings({"engine": "mock", "chunk_ms": 100.0, "jitter_ms": 5}).to_dict()
    assert repr((values["chunk_ms"], values["jitter_ms"], values["connect_ms"])) == "(100.0, 5, 30)"
    assert "tiers" not in values
    assert repr(parse_engine_settings(values).to_dict()) == repr(values)


def test_rejects_key_of_another_engine():
    with pytest.raises(UserError, match="the key 'chunk_ms' is unknown"):
        parse_engine_settings({"engine": "piper", "chunk_ms": 100})
