"""scripts/install.sh, with the real uv, on a project that has one small dependency."""

import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

from ttsgauge.bundled import ROOT

PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
PYPROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "example"
version = "1"
dependencies = ["mdurl"]
"""


@pytest.fixture
def project(tmp_path):
    directory = tmp_path / "a checkout"
    for name in ("scripts", "envs", "example"):
        (directory / name).mkdir(parents=True)
    for name in ("scripts/install.sh", ".python-version"):
        shutil.copy(ROOT / name, directory / name)
    if (ROOT / ".uv").is_dir():
        (directory / ".uv").symlink_to(ROOT / ".uv")
    (directory / "pyproject.toml").write_text(PYPROJECT)
    (directory / "example/__init__.py").write_text("import mdurl")
    (directory / "envs/constraints.txt").write_text("mdurl==0.1.1")
    return directory


def run_installer(project):
    """Return the installer's output, and the versions of Python and of the dependency."""
    options = {"cwd": project, "stderr": subprocess.STDOUT, "text": True, "timeout": 300}
    output = subprocess.check_output(["scripts/install.sh", "."], **options)
    code = "import example, mdurl, sys; print(*sys.version_info[:2], mdurl.__version__, sep='.')"
    return output, subprocess.check_output([".venv/bin/python", "-Ic", code], **options).strip()


@pytest.mark.slow
def test_repairs_a_failed_outdated_incomplete_or_moved_environment(project):
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/python").write_text("#!/bin/sh\necho 3.15")
    (project / ".venv/bin/python").chmod(0o755)
    assert run_installer(project)[1] == f"{PYTHON_VERSION}.0.1.1"
    assert run_installer(project) == ("", f"{PYTHON_VERSION}.0.1.1")

    (project / "envs/constraints.txt").write_text("mdurl==0.1.2")
    assert run_installer(project)[1] == f"{PYTHON_VERSION}.0.1.2"

    for directory in project.glob(".venv/lib/*/site-packages/mdurl*"):
        shutil.rmtree(directory)
    assert run_installer(project)[1] == f"{PYTHON_VERSION}.0.1.2"
    assert run_installer(project.rename(project.with_name("moved")))[1] == f"{PYTHON_VERSION}.0.1.2"


def test_conda_environment_pins_every_dependency():
    pins = (ROOT / "envs/constraints.txt").read_text().splitlines()[1:]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    names = {re.match(r"[\w-]+", requirement)[0] for requirement in project["dependencies"]}
    python, _, packages = yaml.safe_load((ROOT / "envs/main.yaml").read_text())["dependencies"]
    assert python == f"python={PYTHON_VERSION}"
    assert project["requires-python"] == f">={PYTHON_VERSION}"
    assert packages["pip"] == [pin for pin in pins if pin.partition("==")[0] in names]
    assert len(packages["pip"]) == len(names)
    assert all(re.fullmatch(r"[\w-]+==[\w.]+", pin) for pin in pins)
