"""Run the workflow for a study that the command has validated."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ttsgauge.bundled import SNAKEFILE
from ttsgauge.core.filesystem import write_json
from ttsgauge.core.hashing import compute_digest
from ttsgauge.workflow.forking.launcher import start_launcher_if_new
from ttsgauge.workflow.snakemake_compat.console import run_main
from ttsgauge.workflow.study import OWNER_KEY, SOURCE_FILE_KEY, Study


def run_snakemake(study: Study, arguments: Sequence[str]) -> None:
    """Run Snakemake in this process and working directory. It exits with its own status."""
    start_launcher_if_new(study.results)
    source_file = str(study.file.path) if study.file else None
    values = study.config.to_dict() | {SOURCE_FILE_KEY: source_file, OWNER_KEY: study.owner}
    config_path = Path(".snakemake", "ttsgauge", f"{compute_digest(values)[:16]}.json")
    write_json(config_path, values)
    Study.launched[Path.cwd()] = study
    sys.stdout.flush()
    run_main([*arguments, "--snakefile", str(SNAKEFILE), "--configfile", str(config_path)])
