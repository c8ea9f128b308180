"""The interface between a suite and the workflow that runs its rules.

The rules own the paths of their declared outputs. A suite refers to those by rule and output
name, through `RuleOutputs`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.cache.model_weights import WeightSource
from ttsgauge.core.errors import KeyPath
from ttsgauge.engines.devices import create_device_request
from ttsgauge.engines.system import System
from ttsgauge.io.config_problems import Problem
from ttsgauge.workers.environment import Environment
from ttsgauge.workers.gpu import DeviceRequest

# Reading a file that has another format raises one of these. Such a file is not ours: its job is
# forced, and the run then protects the file.
PARSE_ERRORS = (ValueError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True)
class JobInfo:
    """One job of the DAG. `rule` is its name in our Snakefile, whatever a parent renamed it to."""

    rule: str
    wildcards: Mapping[str, str]
    inputs: Mapping[str, list[Path]]
    outputs: Mapping[str, list[Path]]
    logs: list[Path]  # the log and the benchmark
    is_shell: bool = False
    is_forced: bool = False  # by the user, as with --forcerun
    # Returns the `repr` of each parameter of its last run, or nothing if Snakemake has no record.
    read_previous_params: Callable[[], list[str]] = list

    @property
    def output_paths(self) -> list[Path]:
        return [path for paths in self.outputs.values() for path in paths]


@dataclass(frozen=True)
class JobSet:
    """Jobs of one study. A job of the rule `preflight` stands for every job of the study."""

    jobs: Sequence[JobInfo]

    @property
    def output_paths(self) -> list[Path]:
        return [path for job in self.jobs for path in job.output_paths]

    def has_rule(self, rule: str) -> bool:
        return any(job.rule == rule for job in self.jobs)

    def needs_check(self, rule: str) -> bool:
        """Return whether the preflight must check the requirements of `rule`."""
        return self.has_rule(rule) or self.has_rule("preflight")

    def select_values(self, wildcard: str, values: Iterable[str], *rules: str) -> list[str]:
        """Return those `values` of `wildcard` for which the preflight must check `rules`."""
        if self.has_rule("preflight"):
            return list(values)
        requested = {job.wildcards[wildcard] for job in self.jobs if job.rule in rules}
        return [value for value in values if value in requested]


@dataclass(frozen=True)
class RuleOutputs:
    """The declared outputs of the study's rules, expanded over all values of their wildcards.

    `paths` is keyed by rule and output name. `intermediates` has the outputs that the rules mark
    with `intermediate()`.
    """

    paths: Mapping[tuple[str, str], list[Path]]
    intermediates: Sequence[Path] = ()

    def get_paths(self, rule: str, *names: str) -> list[Path]:
        """Return the outputs `names` of `rule`, or nothing if the study has no such rule."""
        return [path for name in names for path in self.paths.get((rule, name), [])]

    def get_path(self, rule: str, name: str) -> Path:
        """Return the output `name` of a rule without wildcards."""
        [path] = self.paths[rule, name]
        return path


@dataclass(frozen=True)
class DeviceCheck:
    """A model whose GPU the preflight checks. `config_keys` locates it in error messages."""

    config_keys: KeyPath
    request: DeviceRequest | None
    environment: Environment | None = None


class Suite:
    """One part of a study. By default each method reports nothing, and a subclass overrides it."""

    @property
    def models(self) -> Sequence[System | RecognizerSpec]:
        """The TTS systems and recognizers that the suite's jobs load."""
        return ()

    def list_weight_sources(self) -> list[WeightSource]:
        return [model.weights for model in self.models if model.weights]

    def list_targets(self, outputs: RuleOutputs) -> list[Path]:
        """List the files that the default target requests."""
        return []

    def list_input_files(self) -> Iterable[Path]:
        """List the user's files that the config names indirectly, as through a manifest."""
        return ()

    def list_undeclared_outputs(self, job: JobInfo) -> list[Path]:
        """List the files with fixed names that `job` writes without declaring them."""
        return []

    def list_orphaned_files(self) -> Iterable[Path]:
        """List the intermediate files that only an earlier config may have declared."""
        return ()

    def find_outdated_files(self, outputs: RuleOutputs) -> Iterable[Path]:
        """Find the declared outputs to rebuild although Snakemake takes them for current."""
        return ()

    def list_warnings(self) -> list[str]:
        """List the faults of the input that do not stop a run."""
        return []

    def find_missing_files(self, uses_conda: bool) -> Iterable[Problem]:
        """Find what is missing for a dry run, without reading a corpus or using the network."""
        return ()

    def find_problems(self, jobs: JobSet, uses_conda: bool) -> Iterable[Problem]:
        """Find everything that would make one of the pending `jobs` fail."""
        return ()

    def list_device_checks(self, jobs: JobSet) -> Iterable[DeviceCheck]:
        """List the models that the pending `jobs` may load on a GPU."""
        return ()

    def prepare_run(self, jobs: JobSet) -> None:
        """Prepare the locked results directory for `jobs`, before any output is removed."""

    def describe_outcome(self, jobs: JobSet, outputs: RuleOutputs) -> list[str]:
        """Return the lines to print after `jobs`. Raise UserError if the run counts as failed."""
        return []


def find_recognizer_problems(
    recognizers: Collection[RecognizerSpec], uses_conda: bool
) -> Iterator[Problem]:
    """Find what the recognizers' environments lack. With `uses_conda`, Snakemake builds them."""
    for recognizer in recognizers:
        environment = recognizer.environment
        if environment and not environment.is_built_by_conda(uses_conda):
            for message in environment.find_missing_requirements():
                yield recognizer.config_keys, message


def create_system_checks(systems: Iterable[System]) -> Iterator[DeviceCheck]:
    for system in systems:
        request = create_device_request(system.name, system.settings)
        yield DeviceCheck(system.key_path, request, system.environment)


def create_recognizer_checks(recognizers: Iterable[RecognizerSpec]) -> Iterator[DeviceCheck]:
    for recognizer in recognizers:
        try:
            request = recognizer.create_device_request()
        except ValueError:
            continue  # A missing interpreter is reported separately.
        config_keys = recognizer.config_keys if recognizer.paraformer else ["gate"]
        yield DeviceCheck(config_keys, request, recognizer.environment)
