"""Contract tests for the replacement of Snakemake's script execution."""

import csv
import json
import sys

import pytest

from tests.support.helpers import run_module

pytestmark = pytest.mark.slow

# Its script is taken for a step. Each rule stores what its job found.
FORKING_WORKFLOW = """
from pathlib import Path
from ttsgauge import bundled
from ttsgauge.workflow.forking import launcher
from ttsgauge.workflow.snakemake_compat.adapter import WorkflowAdapter

bundled.STEPS = Path("steps").resolve()
launcher.list_default_modules = list
launcher.JobLauncher.pause_imports = lambda _: Path("paused").touch()
adapter = WorkflowAdapter(workflow)
adapter.bind_results(Path("out"))

def add_shell_prefix(job):
    if job.rule == "prefixed":
        shell.prefix("export PREFIX=1;")

rule timed:
    input: "prefixed.json"
    output: file="timed.json"
    script: "steps/time_vendors.py"

rule prefixed:
    input: "forked.json", "foreign.json"
    output: file="prefixed.json"
    script: "steps/probe.py"

rule forked:
    output: file="forked.json"
    benchmark: "forked.tsv"
    threads: 2
    resources: tmpdir="temp"
    script: "steps/probe.py"

rule foreign:
    output: file="foreign.json"
    threads: 2
    resources: tmpdir="temp"
    script: "probe.py"

onstart:
    adapter.add_job_hook(add_shell_prefix)
    adapter.skip_final_wait()
    adapter.fork_jobs(launcher.start_launcher())
"""
PROBE_SCRIPT = """
import json, os, sys
if __name__ == "__main__":
    is_forked = "ttsgauge.workflow.forking.forked_job" in sys.modules
    with open(snakemake.output.file, "w") as file:
        json.dump([is_forked, dict(os.environ)], file)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only on Linux")
def test_forks_only_plain_steps_with_the_variables_and_benchmark_of_a_shell_job(tmp_path):
    (tmp_path / "steps").mkdir()
    for path in ("probe.py", "steps/probe.py", "steps/time_vendors.py"):
        (tmp_path / path).write_text(PROBE_SCRIPT)
    (tmp_path / "Snakefile").write_text(FORKING_WORKFLOW)
    run_module("snakemake", "--cores", 2, "--scheduler", "greedy", cwd=tmp_path)
    results = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("*.json")}
    assert {name: is_forked for name, (is_forked, _) in results.items()} == {
        "forked": True,
        "foreign": False,
        "prefixed": False,
        "timed": False,
    }
    assert (tmp_path / "paused").exists()  # although the timed job has a shell prefix
    differences = results["forked"][1].items() ^ results["foreign"][1].items()
    shell_variables = {"_", "SHLVL", "OLDPWD"}
    assert {name for name, _ in differences} <= shell_variables
    with (tmp_path / "forked.tsv").open() as file:
        [benchmark] = csv.DictReader(file, delimiter="\t")
    assert float(benchmark["max_rss"]) > 10
    assert float(benchmark["mean_load"]) > 0
