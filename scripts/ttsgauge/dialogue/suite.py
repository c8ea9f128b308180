"""The dialogue suite: its cases, voices and agent, and the checks and summary of its jobs."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ttsgauge.asr.whisper.models import get_whisper_weight_source
from ttsgauge.cache.model_weights import WeightSource
from ttsgauge.cache.source_hash import compute_code_digest, compute_source_digest
from ttsgauge.core.credentials import (
    find_unset_variables,
    get_non_secret_environment,
    resolve_literal_or_placeholder,
)
from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import read_json, remove_file
from ttsgauge.core.hashing import compute_digest, compute_stat_digest
from ttsgauge.core.progress import format_count
from ttsgauge.dialogue.agent_url import resolve_agent_url
from ttsgauge.dialogue.agents.launcher import REFERENCE_AGENT_MODULE, create_agent_device_request
from ttsgauge.dialogue.cases.discovery import SCRIPT_FILENAME, CaseDirectory
from ttsgauge.dialogue.cases.noise_files import plan_noise_copies
from ttsgauge.dialogue.cases.plan import RunPlan
from ttsgauge.dialogue.cases.reply_recognizer import select_reply_recognizer
from ttsgauge.dialogue.cases.test_set import CreationSummary, GeneratedTestSet
from ttsgauge.dialogue.cases.voice import load_voice_settings
from ttsgauge.dialogue.config import DialogueConfig
from ttsgauge.dialogue.evaluation.records import Evaluation
from ttsgauge.dialogue.layout import DialogueLayout
from ttsgauge.engines.external.xtalk import (
    create_xtalk_environment,
    find_config_input_files,
    find_missing_xtalk_modules,
)
from ttsgauge.engines.local.piper import PiperEngine, PiperSettings
from ttsgauge.engines.system import System
from ttsgauge.io.config_problems import Problem
from ttsgauge.suite import (
    PARSE_ERRORS,
    DeviceCheck,
    JobInfo,
    JobSet,
    RuleOutputs,
    Suite,
    create_system_checks,
)
from ttsgauge.workers.client import list_adapter_files

_MAX_PRINTED_REASONS = 5
_PROTOCOLS_WITHOUT_TEXT: set[str] = {"twilio"}


class DialogueSuite(Suite):
    """The constructor reads every case, and raises UserError if one cannot be created or played."""

    def __init__(self, config: DialogueConfig, results: Path) -> None:
        self.config = config
        self.directory = results / config.folder
        self.table_path = results / "dialogue_table.md"
        self.test_set_directory = Path(config.test_set or self.directory / "cases").expanduser()
        self.templates: CaseDirectory | None = None
        self.voices: dict[str, System] = {}  # by language
        self._is_test_set_intact = True
        self._noise_paths: list[Path] = []
        if config.templates:
            self._load_templates(Path(config.templates).expanduser())
        self._source = self.templates or CaseDirectory(self.test_set_directory, runnable=True)
        self.plan = RunPlan(config, self._source) if config.play else None
        if self.plan:
            self._noise_paths += self.plan.noise_paths
        if self.plan and self.directory.resolve() == self._source.root.resolve():
            raise UserError(
                f"{self.directory} contains the cases. Choose another directory for the results."
            )

    def _load_templates(self, directory: Path) -> None:
        self.templates = templates = CaseDirectory(directory, runnable=False)
        self._noise_paths += [copy.source_path for copy in plan_noise_copies(templates).values()]
        self.voices = {
            language: System(f"{language} voice", settings, ["dialogue", "templates"])
            for language, settings in load_voice_settings(templates, self.config.python).items()
        }
        test_set = GeneratedTestSet(self.test_set_directory)
        test_set.check_conflicts(templates)
        self._is_test_set_intact = test_set.is_intact

    @property
    def models(self) -> Sequence[System]:
        return list(self.voices.values())

    @property
    def uses_reference_agent(self) -> bool:
        return self.config.play and not (self.config.server or self.config.is_external)

    @property
    def agent_recognizer_weights(self) -> WeightSource | None:
        if not self.uses_reference_agent:
            return None
        return get_whisper_weight_source(self.config.reference.asr)

    @property
    def agent_voice_weights(self) -> WeightSource | None:
        if not self.uses_reference_agent:
            return None
        return PiperEngine.get_weight_source(PiperSettings(engine="piper"))

    @property
    def reply_recognizer_weights(self) -> list[WeightSource]:
        """The models for reply_contains, if it is known before playback that replies lack text."""
        if not (
            self.plan
            and (self.plan.options.audio_only or self.config.protocol in _PROTOCOLS_WITHOUT_TEXT)
        ):
            return []
        recognizers = dict.fromkeys(
            select_reply_recognizer(case, int(turn_number), self.config.asr)
            for case in self.plan.cases
            for turn_number in case.criteria.reply_contains
        )
        return [recognizer.weights for recognizer in recognizers]

    @cached_property
    def source_fingerprint(self) -> str:
        """A stat digest of the templates or the user's test set, and of the noise files."""
        return compute_stat_digest([*self._source.input_files, *self._noise_paths])

    @cached_property
    def agent_fingerprint(self) -> str:
        """A digest of the agent's code and files. It is empty if they are not accessible."""
        if any(self.find_missing_requirements()):
            return ""
        variables = get_non_secret_environment(self.config.connection_settings)
        if adapter := self.config.adapter_source:
            return compute_digest(adapter.compute_fingerprint(), variables)
        if self.config.url:
            return compute_digest(variables) if variables else ""
        if not (self.plan and self.plan.server_config):
            return compute_source_digest(REFERENCE_AGENT_MODULE)
        return compute_digest(
            self.plan.server_config,
            compute_stat_digest(find_config_input_files(self.plan.server_config)),
            list(map(compute_code_digest, list_adapter_files("xtalk_server"))),
            create_xtalk_environment(self.config.python).compute_fingerprint(),
        )

    def list_weight_sources(self) -> list[WeightSource]:
        agent_weights = filter(None, [self.agent_recognizer_weights, self.agent_voice_weights])
        return [*super().list_weight_sources(), *agent_weights, *self.reply_recognizer_weights]

    def list_targets(self, outputs: RuleOutputs) -> list[Path]:
        if self.plan:
            return outputs.get_paths("report_dialogue", "table", "junit")
        return outputs.get_paths("create_cases", "created")

    def list_input_files(self) -> list[Path]:
        paths = [*self._source.input_files, *self._noise_paths]
        if self.plan and self.plan.server_config_path:
            paths.append(self.plan.server_config_path)
        return paths

    def list_result_files(self) -> list[Path]:
        """List the files that playing the cases replaces, except the rule's declared output."""
        assert self.plan
        layout = DialogueLayout(self.directory)
        paths = [layout.evaluation, layout.turns, layout.service_config, layout.test_config]
        paths += [layout.junit, self.table_path]
        for run in self.plan.runs:
            case_run_files = layout.get_run_files(run.name)
            paths += case_run_files.paths + case_run_files.archived.paths
        return paths

    def list_undeclared_outputs(self, job: JobInfo) -> list[Path]:
        if job.rule in ("play_cases", "evaluate_cases", "report_dialogue"):
            return self.list_result_files()
        return []

    def find_outdated_files(self, outputs: RuleOutputs) -> Iterator[Path]:
        if not self._is_test_set_intact:
            yield from outputs.get_paths("create_cases", "created")
        for path in filter(Path.exists, outputs.get_paths("evaluate_cases", "evaluation")):
            try:
                yield from list(_find_outdated_results(path, outputs))
            except PARSE_ERRORS:
                yield path

    def find_missing_requirements(self) -> Iterator[str]:
        """Find the files, packages and variables that the agent needs and lacks."""
        if self.config.server:
            yield from find_missing_xtalk_modules(self.config.python, "uvicorn")
        if (adapter := self.config.adapter_source) and (problem := adapter.find_problem()):
            yield f"adapter: {problem}"
        yield from find_unset_variables(self.config.connection_settings)
        for key, resolve_value in (
            ("api_key", resolve_literal_or_placeholder),
            ("url", resolve_agent_url),
        ):
            try:
                resolve_value(str(getattr(self.config, key) or ""))
            except ValueError as error:
                yield f"{key}: {error}"

    def find_missing_files(self, uses_conda: bool) -> Iterator[Problem]:
        for voice in self.voices.values():
            yield from voice.find_missing_files(uses_conda)
        yield from ((["dialogue"], message) for message in self.find_missing_requirements())

    def find_problems(self, jobs: JobSet, uses_conda: bool) -> Iterator[Problem]:
        if jobs.needs_check("create_cases"):
            for voice in self.voices.values():
                yield from voice.find_problems(uses_conda)
        if jobs.needs_check("play_cases"):
            yield from ((["dialogue"], message) for message in self.find_missing_requirements())

    def list_device_checks(self, jobs: JobSet) -> Iterator[DeviceCheck]:
        if jobs.needs_check("create_cases"):
            yield from create_system_checks(self.voices.values())
        if self.plan and jobs.needs_check("play_cases"):
            yield DeviceCheck(["dialogue"], create_agent_device_request(self.config))

    def prepare_run(self, jobs: JobSet) -> None:
        """Remove junit.xml if it is outdated: CI would publish it even if a job fails."""
        if any(map(jobs.has_rule, ("play_cases", "evaluate_cases", "report_dialogue"))):
            remove_file(DialogueLayout(self.directory).junit)

    def describe_outcome(self, jobs: JobSet, outputs: RuleOutputs) -> list[str]:
        if jobs.has_rule("report_dialogue"):
            evaluation = Evaluation.from_file(outputs.get_path("evaluate_cases", "evaluation"))
            return self._describe_evaluation(evaluation)
        if jobs.has_rule("create_cases"):
            summary_path = outputs.get_path("create_cases", "created")
            return _describe_test_set(CreationSummary(**read_json(summary_path)))
        return []

    def _describe_evaluation(self, evaluation: Evaluation) -> list[str]:
        """Return the lines of the summary, or raise UserError with them if a case did not pass."""
        lines = _describe_skipped_directories(evaluation.metadata.skipped_folders)
        for case_name, case in evaluation.cases.items():
            latency_ms = case.summary.latency_ms
            latency_suffix = "" if latency_ms is None else f", latency {latency_ms:.0f} ms"
            condition_suffix = "" if case.condition.is_clean else f" ({case.condition.label})"
            lines.append(f"{case_name}: {case.status}{latency_suffix}{condition_suffix}")
            for entries in (case.reasons, [f"not a failure: {note}" for note in case.notes]):
                lines += [f"  {entry}" for entry in entries[:_MAX_PRINTED_REASONS]]
                if len(entries) > _MAX_PRINTED_REASONS:
                    lines.append(f"  and {len(entries) - _MAX_PRINTED_REASONS} more in the table")
        lines.append(f"The dialogue table is {self.table_path.absolute()}")
        case_count = len(evaluation.cases)
        if evaluation.passed_count == case_count:
            return lines
        if self.config.folder != ".":  # Unlike the command, a study does not always play again.
            start_time = evaluation.metadata.started
            lines.append(f"The cases ran at {start_time}. To rerun them: --forcerun play_cases")
        heading = f"{case_count - evaluation.passed_count} of {case_count} cases did not pass."
        raise UserError("\n".join([heading, *lines]))


def _find_outdated_results(evaluation_path: Path, outputs: RuleOutputs) -> Iterator[Path]:
    evaluation = Evaluation.from_file(evaluation_path)
    # An agent that disconnected, or a judge that was unavailable, may be available again.
    if evaluation.passed_count < len(evaluation.cases):
        yield evaluation_path
    if not all(run.ran_to_end for run in evaluation.runs):
        yield from outputs.get_paths("play_cases", "played")
    # A run's files are not declared outputs, and can be rebuilt while its recording exists.
    layout = DialogueLayout(evaluation_path.parent)
    run_files = [layout.get_run_files(run.name) for run in evaluation.runs]
    if all(case_run_files.recording.exists() for case_run_files in run_files):
        if not all(
            case_run_files.mp3.exists() and case_run_files.transcripts.exists()
            for case_run_files in run_files
        ):
            yield evaluation_path
        if not all(
            path.exists() for case_run_files in run_files for path in case_run_files.timeline
        ):
            yield from outputs.get_paths("report_dialogue", "turns")


def _describe_skipped_directories(directory_names: list[str]) -> list[str]:
    return [f"Skipped {name}, which has no {SCRIPT_FILENAME}." for name in directory_names]


def _describe_test_set(summary: CreationSummary) -> list[str]:
    counts_text = f"{format_count(summary.cases, 'case')}, {format_count(summary.lines, 'line')}"
    directory = Path(summary.folder).absolute()
    return [
        *_describe_skipped_directories(summary.skipped_folders),
        f"The test set ({counts_text}, {summary.new} synthesized) is {directory}",
    ]
