"""What holds for every published model's engine."""

import pytest

from tests.fakes.models import build_system_settings
from ttsgauge.engines.models.base import ModelEngine
from ttsgauge.engines.registry import get_engine_class, list_engine_names

ENGINE_NAMES = [
    name for name in list_engine_names() if issubclass(get_engine_class(name), ModelEngine)
]


@pytest.mark.parametrize("name", ENGINE_NAMES)
def test_each_asset_path_is_an_optional_field_outside_the_cache_key(name):
    engine_class = get_engine_class(name)
    settings = build_system_settings({"engine": name})
    for key in engine_class.assets:
        assert getattr(settings, key) is None
        assert key in engine_class.runtime_settings


@pytest.mark.slow
@pytest.mark.parametrize("name", ENGINE_NAMES)
def test_complete_install_has_no_missing_requirements(name, tmp_path):
    engine_class = get_engine_class(name)
    fake_module = pytest.importorskip(
        f"tests.fakes.models.{name}",
        reason=f"needs tests/fakes/models/{name}.py, with install_fake(directory)",
    )
    settings = build_system_settings(fake_module.install_fake(tmp_path))
    assert not list(engine_class.find_missing_requirements(settings))
    assert not list(engine_class.get_environment(settings).find_missing_requirements())
