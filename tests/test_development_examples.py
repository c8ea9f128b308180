"""The engine and the judge of docs/development.md, each added as one file and one line."""

import re
import shutil

import pytest
import yaml

from tests.support.helpers import StudyDirectory, read_rows, run_ttsgauge
from ttsgauge import bundled


def add_documented_examples(root):
    """Write each example file under the checkout `root`, and insert its registry line."""
    page = (bundled.DOCS / "development.md").read_text(encoding="utf-8")
    files = re.findall(r"Write `(\S+\.py)`:\n\n```python\n(.*?)```", page, re.DOTALL)
    lines = re.findall(r"Add this line to `(\w+)` in `(\S+)`:\n\n```\n(.*?)```", page, re.DOTALL)
    assert len(files) == len(lines) == 2
    for path, source in files:
        (root / path).write_text(source)
    for name, path, line in lines:
        registry = root / "scripts" / "ttsgauge" / path
        dict_header = f"\n{name} = {{\n"
        assert dict_header in registry.read_text()
        registry.write_text(registry.read_text().replace(dict_header, f"{dict_header}    {line}"))


@pytest.mark.slow
def test_documented_engine_and_judge_give_a_verdict(tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("scripts", "rules", "config", "envs", "resources", "profiles"):
        shutil.copytree(bundled.ROOT / name, checkout / name)
    shutil.copy(bundled.SNAKEFILE, checkout)
    add_documented_examples(checkout)
    page = (bundled.DOCS / "development.md").read_text(encoding="utf-8")
    config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    # A verdict needs more sentences than the page's example has.
    config |= {"sentences": [f"Line {number}." for number in range(12)], "judges": ["pitch"]}
    study = StudyDirectory(tmp_path / "study", **config)
    study.write_config()
    environment = {"PYTHONPATH": str(checkout / "scripts")}
    run_ttsgauge("study", "results/eit_table.md", cwd=study.path, environment=environment)
    [verdict] = read_rows(study.results / "eit_verdicts.csv")
    assert (verdict["judge"], verdict["verdict"]) == ("pitch", "controls intensity")
