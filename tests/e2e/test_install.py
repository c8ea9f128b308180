"""A built wheel, run outside the checkout."""

import zipfile

import pytest

from tests.support.helpers import run_module, run_ttsgauge
from ttsgauge import bundled


@pytest.mark.slow
def test_wheel_contains_the_workflow_and_runs_outside_the_checkout(tmp_path):
    run_module("pip", "wheel", "--no-deps", bundled.ROOT, cwd=tmp_path)
    site_directory = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site_directory)
    directory_names = {"rules", "config", "docs", "envs", "profiles", "resources", "scripts/steps"}
    installed_paths = {
        bundled.ROOT / name: site_directory / "ttsgauge/_bundle" / name for name in directory_names
    }
    for source, installed_path in (
        installed_paths | {bundled.PACKAGE: site_directory / "ttsgauge"}
    ).items():
        files = (
            path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts
        )
        assert not [
            file for file in files if not (installed_path / file.relative_to(source)).is_file()
        ]
    assert (site_directory / "snakemake_logger_plugin_ttsgauge/__init__.py").is_file()
    assert not list(site_directory.rglob("__pycache__"))

    run_options = {"cwd": tmp_path, "environment": {"PYTHONPATH": str(site_directory)}}
    assert run_ttsgauge("path", "vendors.example.json", **run_options).startswith(
        str(site_directory)
    )
    run_ttsgauge("init", ".", **run_options)
    run_options["environment"]["TTSGAUGE_CONSOLE"] = "full"  # It names the profile.
    output = run_ttsgauge("study", "results/scales/loudness_en.json", **run_options)
    assert f"{site_directory}/ttsgauge/_bundle/profiles/default" in output
    assert (tmp_path / "results/scales/loudness_en.json").is_file()
