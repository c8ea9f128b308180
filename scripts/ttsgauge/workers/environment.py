"""A model's Python environment: its interpreter, installed packages and missing requirements."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from ttsgauge import bundled
from ttsgauge.core.hashing import compute_digest
from ttsgauge.workers.processes import find_program

PROBE_TIMEOUT_SECONDS = 120
# Where `ttsgauge setup` builds environments. Like a config's paths, it is in the working directory.
SETUP_DIRECTORY = Path("models", "envs")
COMPLETION_MARKER = ".ttsgauge-complete"  # in an environment whose build has finished


@dataclass(frozen=True)
class VersionLimit:
    """The first release of a package with which a model silently produces wrong output."""

    package: str
    first_unsupported: tuple[int, int]
    pinned_version: str
    symptom: str

    def rejects_version(self, version: str) -> bool:
        release = tuple(map(int, re.findall(r"\d+", version)[:2]))
        return release >= self.first_unsupported


@dataclass(frozen=True)
class EnvironmentContents:
    python_version: str
    packages: dict[str, str]  # versions, by normalized distribution name
    missing_modules: list[str]


@dataclass(frozen=True)
class Environment:
    python: str | None = None  # defaults to that of `setup_prefix`, or else to ttsgauge's
    name: str = ""  # the stem of its pinned conda file in envs/
    modules: tuple[str, ...] = ()  # the top-level modules that the model imports
    paths: tuple[str, ...] = ()  # searched before the installed packages
    version_limits: tuple[VersionLimit, ...] = ()

    @property
    def pinned_file(self) -> Path:
        return bundled.ENVIRONMENTS / f"{self.name}.yaml"

    @property
    def setup_prefix(self) -> Path:
        """The directory in which `ttsgauge setup` builds it. Other pins give another directory."""
        lines = self.pinned_file.read_text().splitlines()
        pins_digest = compute_digest([line for line in lines if not line.startswith("#")])
        return SETUP_DIRECTORY / f"{self.name}-{pins_digest[:8]}"

    def find_python(self) -> str | None:
        """Return `python`, or else the interpreter that `ttsgauge setup` has built, if any."""
        if self.python or not (self.name and SETUP_DIRECTORY.is_dir()):
            return self.python
        prefix = self.setup_prefix
        return str(prefix / "bin" / "python") if (prefix / COMPLETION_MARKER).exists() else None

    def is_built_by_conda(self, uses_conda: bool) -> bool:
        """Return whether Snakemake builds it: with --sdm conda, unless it has an interpreter."""
        return uses_conda and not self.find_python()

    def find_interpreter(self) -> Path:
        """Return the interpreter's absolute path. Raise ValueError if it is not executable."""
        return find_program(self.find_python() or sys.executable, Path.cwd())

    def probe_contents(self) -> EnvironmentContents:
        """Inspect the environment, once per process. Raise ValueError if `python` does not run."""
        return _run_probe(self.find_interpreter(), self.paths, self.modules)

    def get_versions(self, distributions: tuple[str, ...]) -> dict[str, str | None]:
        """Return the version of each of `distributions`, or None for one that is not installed."""
        return {name: self.probe_contents().packages.get(name) for name in distributions}

    def compute_fingerprint(self) -> str:
        """Hash the installed packages, since a change may fix a model that failed to load."""
        if any(self.find_missing_requirements()):
            return compute_digest(None)
        return compute_digest(asdict(self.probe_contents()))

    def find_missing_requirements(self) -> Iterator[str]:
        """Yield a message with a remedy for each problem that prevents running the model."""
        python = self.find_python()
        if self.python:
            remedy = (
                f"Install the packages of {self.pinned_file} there, or leave python out and run "
                "`ttsgauge setup`."
            )
        elif python:
            remedy = f"Delete {self.setup_prefix}, and run `ttsgauge setup`."
        else:
            remedy = (
                "In a study's directory, `ttsgauge setup` builds its environment. Or run "
                f"`conda env create -f {self.pinned_file} -p DIR` and set python to "
                "DIR/bin/python, or run the study with --sdm conda."
            )
        try:
            missing_modules = self.probe_contents().missing_modules
        except ValueError as error:
            yield f"{error} {remedy}"
            return
        if missing_modules:
            interpreter_description = python or "python is not set, and ttsgauge's own"
            yield f"{interpreter_description} lacks {', '.join(missing_modules)}. {remedy}"
        if python or not missing_modules:
            yield from self.find_version_problems()

    def find_version_problems(self) -> Iterator[str]:
        """Yield a message for each installed package that violates one of `version_limits`."""
        for limit in self.version_limits:
            version = self.probe_contents().packages.get(limit.package)
            if version and limit.rejects_version(version):
                python = self.find_interpreter()
                pip_arguments = [str(python), "-m", "pip", "install"]
                command = shlex.join([*pip_arguments, f"{limit.package}=={limit.pinned_version}"])
                first_unsupported_version = ".".join(map(str, limit.first_unsupported))
                yield (
                    f"{python} has {limit.package} {version}, and from "
                    f"{first_unsupported_version} on {limit.symptom}. Run `{command}`, or use the "
                    f"environment in {self.pinned_file}."
                )


@cache
def _run_probe(
    python: Path, paths: tuple[str, ...], modules: tuple[str, ...]
) -> EnvironmentContents:
    command = [python, Path(__file__).with_name("probe.py"), json.dumps([paths, modules])]
    try:
        process = subprocess.run(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PROBE_TIMEOUT_SECONDS,
            check=True,
        )
        contents = json.loads(process.stdout.splitlines()[-1])
    except OSError, subprocess.SubprocessError, ValueError, IndexError:
        raise ValueError(f"{python} does not run as Python 3.8 or newer.") from None
    return EnvironmentContents(**contents)
