"""Environments, built by a fake conda or uv."""

import sys
from pathlib import Path

import pytest

from tests.fakes.models import build_system_settings
from tests.support.model_setup import write_fake_conda
from ttsgauge import bundled
from ttsgauge.core.errors import UserError
from ttsgauge.engines.devices import create_device_request
from ttsgauge.model_setup.environments import EnvironmentTask
from ttsgauge.workers.environment import Environment

ENVIRONMENT = Environment(name="vallex", modules=("vocos_of_the_test",))


def build_environment(environment=ENVIRONMENT):
    task = EnvironmentTask(environment)
    task.prepare_installation()
    task.install_files()


@pytest.mark.slow
def test_environment_is_used_only_once_it_is_complete(conda, monkeypatch):
    with pytest.raises(UserError, match="Failed building wheel for pyworld"):
        build_environment()
    assert ENVIRONMENT.find_interpreter() == Path(sys.executable)
    assert ENVIRONMENT.is_built_by_conda(uses_conda=True)

    monkeypatch.setenv("FAKE_MODULES", "vocos_of_the_test")
    build_environment()
    prefix = ENVIRONMENT.setup_prefix.absolute()
    assert Path(f"{conda}.calls").read_text().splitlines()[-1] == (
        f"create --yes --prefix {prefix} --override-channels --channel=conda-forge python=3.10 pip"
    )
    assert " encodec==0.1.1 " in (prefix / "pip.call").read_text()
    assert not list(ENVIRONMENT.find_missing_requirements())
    assert not ENVIRONMENT.is_built_by_conda(uses_conda=True)
    device_request = create_device_request("s", build_system_settings({"engine": "vallex"}))
    assert device_request.python == ENVIRONMENT.find_interpreter() == prefix / "bin/python"
    assert Environment(sys.executable, "vallex").find_interpreter() == Path(sys.executable)


def test_prefix_depends_on_the_pins_and_not_on_comments(tmp_path, monkeypatch):
    pins, prefix = ENVIRONMENT.pinned_file.read_text(), ENVIRONMENT.setup_prefix
    monkeypatch.setattr(bundled, "ENVIRONMENTS", tmp_path)
    ENVIRONMENT.pinned_file.write_text(f"# A comment.\n{pins}")
    assert ENVIRONMENT.setup_prefix == prefix
    ENVIRONMENT.pinned_file.write_text(pins.replace("encodec==0.1.1", "encodec==0.1.2"))
    assert ENVIRONMENT.setup_prefix != prefix


def test_keeps_a_directory_that_it_did_not_create(conda):
    (ENVIRONMENT.setup_prefix / "mine").mkdir(parents=True)
    with pytest.raises(UserError, match="Move it away"):
        build_environment()
    assert (ENVIRONMENT.setup_prefix / "mine").exists()


@pytest.mark.slow
def test_uv_serves_unless_a_conda_program_is_missing(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="needs conda, mamba, micromamba or uv"):
        build_environment()
    uv = write_fake_conda(tmp_path / "bin/uv")
    with pytest.raises(UserError, match="needs ffmpeg"):
        build_environment(Environment(name="emoknob"))
    monkeypatch.setenv("FAKE_MODULES", "vocos_of_the_test")
    build_environment()
    assert "--python 3.10 " in Path(f"{uv}.calls").read_text()
    assert ENVIRONMENT.find_python()
