"""Synthetic audio, and a study directory that runs through the public interfaces."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
import yaml

from tests.fakes.toy_tts import generate_harmonic_tone
from tests.support.fork_server import STARTUP_VARIABLE_PREFIXES, iter_client_commands
from ttsgauge.bundled import SNAKEFILE
from ttsgauge.workflow.snakemake_compat.console import CONSOLE_VARIABLE

TOY_TTS = Path(__file__).parents[1] / "fakes" / "toy_tts.py"
SENTENCES = ["The kettle is on.", "We took the late bus.", "Her coat was green."]
ENVIRONMENT = dict(os.environ)
# Without its cache in __pycache__, each start of Snakemake hashes the source for half a second.
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)
_FORK_COMMANDS = iter_client_commands(ENVIRONMENT)


def write_clip(path, pitch=150, gain=0.3, seed=0, rate=16000, seconds=0.5, **format_options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path, generate_harmonic_tone(pitch, gain, seed, rate, seconds), rate, **format_options
    )
    return path


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def synthesize_audio(engine, request):
    chunks = list(engine.stream_audio(request))
    return np.concatenate([chunk.samples for chunk in chunks]), chunks[0].rate


def run_module(module, *arguments, cwd, succeeds=True, environment=None, uses_fork_server=True):
    """Run `python -m module`, and return its output.

    Without `uses_fork_server`, it starts a new interpreter, as for a user.
    """
    environment = environment or {}
    if any(name.startswith(STARTUP_VARIABLE_PREFIXES) for name in environment):
        uses_fork_server = False
    python_command = next(_FORK_COMMANDS) if uses_fork_server else [sys.executable]
    process = subprocess.run(
        [*python_command, "-m", module, *map(str, arguments)],
        cwd=cwd,
        env=ENVIRONMENT | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert (process.returncode == 0) == succeeds, process.stdout
    return process.stdout


def run_ttsgauge(*arguments, **options):
    return run_module("ttsgauge", *arguments, **options)


def create_toy_system(name, **options):
    return {
        "engine": "python",
        "function": "toy_tts.py:synthesize",
        "tiers": [0.5, 0.75, 1.0],
        "options": {"name": name, **options},
        "gpu": False,
    }


def parse_started_jobs(output):
    """Return the (rule, system) of each job that Snakemake started."""
    jobs = re.findall(r"^(?:local)?rule (\w+):\n((?: +.*\n)+)", output, re.MULTILINE)
    return {
        (rule, "".join(re.findall(r"wildcards: .*system=([^,\n]+)", details)))
        for rule, details in jobs
    }


class StudyDirectory:
    def __init__(self, path, **config):
        self.path, self.results = path, path / "results"
        self.config = {
            "study": "test",
            "emotions": ["angry"],
            "sentences": list(SENTENCES),
            "gate": {"enabled": False},
            "judges": ["loudness"],
        } | config
        (path / "config").mkdir(parents=True, exist_ok=True)
        shutil.copy(TOY_TTS, path)

    def write_config(self):
        text = yaml.safe_dump(self.config, allow_unicode=True, sort_keys=False)
        (self.path / "config" / "config.yaml").write_text(text, encoding="utf-8")

    def run_snakemake(self, *arguments, console="full", **options):
        """With the full console, the output lists each job and has all of its messages."""
        options["environment"] = {CONSOLE_VARIABLE: console} | (options.get("environment") or {})
        self.write_config()
        (self.path / "calls.log").unlink(missing_ok=True)
        return run_module(
            "snakemake", *arguments, "--snakefile", SNAKEFILE, cwd=self.path, **options
        )

    def read_calls(self):
        """Return the requests that toy_tts received in the last run."""
        log_path = self.path / "calls.log"
        return (
            [yaml.safe_load(line) for line in log_path.read_text().splitlines()]
            if log_path.exists()
            else []
        )

    def read_clips(self):
        return read_rows(self.results / "eit_clips.csv")

    def read_table(self):
        return (self.results / "eit_table.md").read_text(encoding="utf-8")
