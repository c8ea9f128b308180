"""The consistency of pyproject.toml, envs/main.yaml and envs/constraints.txt."""

import tomllib

import yaml

from ttsgauge import bundled


def normalize_pins(lines):
    return {line.lower().replace("_", "-") for line in lines}


def test_conda_environment_pins_the_project_dependencies():
    project = tomllib.loads((bundled.ROOT / "pyproject.toml").read_text())["project"]
    environment = yaml.safe_load((bundled.ROOT / "envs/main.yaml").read_text())
    pins = environment["dependencies"][-1]["pip"]
    constraints = (bundled.ROOT / "envs/constraints.txt").read_text().splitlines()
    assert normalize_pins(pins) <= normalize_pins(constraints)
    assert {pin.split("==")[0] for pin in pins} == {
        requirement.split(">")[0] for requirement in project["dependencies"]
    }
