"""Settings and requirements that the local engines share."""

import pytest

from tests.fakes.models import build_system_settings, open_system_engine
from tests.support.engines import build_settings
from ttsgauge.cli.inventory import describe_components
from ttsgauge.core.errors import UserError
from ttsgauge.engines.registry import get_engine_class


@pytest.mark.parametrize(("name", "remedy"), [("espeak", "apt install"), ("macos_say", "macOS")])
def test_missing_program_is_reported_with_remedy(tmp_path, monkeypatch, name, remedy):
    monkeypatch.setenv("PATH", str(tmp_path))
    [problem] = get_engine_class(name).find_missing_requirements(build_settings(engine=name))
    assert remedy in problem
    assert problem in describe_components()
    with pytest.raises(UserError, match=remedy):
        open_system_engine({"engine": name})


@pytest.mark.parametrize("name", ["mock", "espeak", "macos_say"])
def test_engine_without_knob_rejects_tiers(name):
    with pytest.raises(UserError, match="no knob"):
        build_system_settings({"engine": name, "tiers": [1, 2]})


@pytest.mark.parametrize("name", ["piper", "espeak", "macos_say"])
def test_only_stream_variant_splits_sentences(name):
    assert not build_system_settings({"engine": name}).split_sentences
    assert build_system_settings({"engine": f"{name}_stream"}).split_sentences
