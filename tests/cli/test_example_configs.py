"""The configs that `ttsgauge init` writes, as a user without a checkout reads them."""

import re

import pytest

from ttsgauge.cli.main import main


@pytest.mark.parametrize("options", [[], ["--esd"]])
def test_files_named_in_example_config_exist(tmp_path, capsys, options):
    assert main(["init", str(tmp_path), *options]) == 0
    lines = (tmp_path / "config" / "config.yaml").read_text(encoding="utf-8").splitlines()
    comments = "\n".join(line.partition("#")[2] for line in lines)
    bundled_pattern = r"`ttsgauge path ([^`]+)`"
    bundled_names = re.findall(bundled_pattern, comments)
    assert "docs/configuration.md" in bundled_names
    for name in bundled_names:
        assert main(["path", name]) == 0, capsys.readouterr().err

    remainder = re.sub(bundled_pattern, "", comments)
    paths = re.findall(r"\b(?:config|docs|envs|profiles|resources)/[\w./-]*", remainder)
    assert [path for path in paths if not (tmp_path / path.rstrip(".")).exists()] == []
    # The study's directory has no Snakefile.
    assert not re.search(r"^\s*snakemake ", remainder, re.MULTILINE)
