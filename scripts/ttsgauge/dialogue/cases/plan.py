"""Plan which cases are played against which agent, and validate the plan before anything starts."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ttsgauge.core import credentials
from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_digest, compute_file_digest
from ttsgauge.dialogue.cases.conditions import ConditionSource, resolve_condition
from ttsgauge.dialogue.cases.discovery import TEST_CONFIG_FILENAMES, Case, CaseDirectory
from ttsgauge.dialogue.cases.options import read_test_config, resolve_options
from ttsgauge.dialogue.client.case_run import get_run_name
from ttsgauge.dialogue.config import DialogueConfig
from ttsgauge.io.config_file import ConfigFile

# X-Talk's script forces these too, so that the server's workload is equal under both clients.
FORCED_SERVICE_CONFIG = {
    "recording": True,
    "send_full_audio_to_client": False,
    "enable_persistence": False,
}


@dataclass(frozen=True)
class PlannedRun:
    case: Case
    repeat: int  # counted from 1

    @property
    def name(self) -> str:
        return get_run_name(self.case.name, self.repeat)


class RunPlan:
    """The case runs of `test_set`. If that was generated, `templates` is its source.

    The constructor raises UserError if the runs could not be played.
    """

    def __init__(
        self,
        config: DialogueConfig,
        test_set: CaseDirectory,
        templates: CaseDirectory | None = None,
    ) -> None:
        self.config, self.test_set = config, test_set
        self.cases = test_set.select_cases(config.cases)
        # A generated test set's copy of the templates' test config may have its API key masked.
        test_config_path = (templates or test_set).find_config_file(TEST_CONFIG_FILENAMES)
        test_config = read_test_config(test_config_path)
        self.options = resolve_options(test_config, config, self.cases)
        defaults, overrides = (
            ConditionSource(test_config, test_config_path),
            ConditionSource(config),
        )
        self.conditions = {
            case.name: resolve_condition(
                [defaults, ConditionSource(case.criteria, case.criteria_path), overrides], case.name
            )
            for case in self.cases
        }
        if config.protocol == "twilio" and self.options.with_vad:
            raise UserError(
                "Twilio's protocol has no message for the client's VAD, so the agent detects the "
                "turns. Use --without-vad."
            )
        self.server_config_path = Path(config.server).expanduser() if config.server else None
        self.server_config: dict[str, Any] | None = None  # X-Talk's own, free-form config
        if self.server_config_path:
            self.server_config = self._load_server_config(self.server_config_path)
        repeat_numbers = range(1, config.repeats + 1)
        self.runs = [PlannedRun(case, repeat) for repeat in repeat_numbers for case in self.cases]
        self._check_unique_run_names()

    @classmethod
    def from_directory(cls, config: DialogueConfig, test_set_directory: Path) -> RunPlan:
        """Plan the runs of a runnable test set, which may be generated from `config.templates`."""
        test_set, templates = CaseDirectory(test_set_directory, runnable=True), None
        if config.templates:
            templates = CaseDirectory(Path(config.templates).expanduser(), runnable=False)
        return cls(config, test_set, templates)

    @property
    def unselected_case_names(self) -> list[str]:
        selected_names = {case.name for case in self.cases}
        return [case.name for case in self.test_set.cases if case.name not in selected_names]

    @property
    def noise_paths(self) -> list[Path]:
        return [planned.noise_path for planned in self.conditions.values() if planned.noise_path]

    @property
    def effective_test_config(self) -> dict[str, object]:
        """The contents of the results' test_config.json, with the API key masked."""
        options = self.options
        config_values = {
            "concurrency": options.concurrency,
            "with_vad": options.with_vad,
            "vad_redemption_ms": options.effective_redemption_ms,
            "judge_llm": options.judge_llm.to_dict() if options.judge_llm else None,
        }
        if options.audio_only:
            config_values["audio_only"] = True
        if options.reply_gap_ms:
            config_values["reply_gap_ms"] = options.reply_gap_ms
        return dict(credentials.mask_settings(config_values))

    def compute_resume_key(self, case: Case, agent_fingerprint: str) -> str:
        """Hash everything that affects a completed run of `case`, but not its evaluation."""
        line_fingerprints = [
            (line.cue.text, compute_file_digest(line.audio_path) if line.audio_path else None)
            for line in case.lines
        ]
        config = self.config
        agent_settings = [self.server_config, config.url, config.python, config.reference.to_dict()]
        options = asdict(replace(self.options, judge_llm=None))
        # Settings that stored runs may predate are hashed only if set, to keep those runs' keys.
        for key in ("audio_only", "reply_gap_ms"):
            if not options[key]:
                del options[key]
        options |= config.connection_settings
        if not (condition := self.conditions[case.name].condition).is_clean:
            options["condition"] = asdict(condition)
        return compute_digest(
            line_fingerprints, case.criteria.no_reply_to, agent_settings, agent_fingerprint, options
        )

    def _load_server_config(self, path: Path) -> dict[str, Any]:
        """Return X-Talk's config as it will be started, and update `options` to its VAD setting."""
        config_file = ConfigFile(path, as_json=True)
        server_config = config_file.values
        credentials.register_masked_values(server_config)
        is_end_to_end = bool(server_config.get("end_to_end"))
        if self.options.with_vad and is_end_to_end:
            raise UserError(
                f"{config_file.format_location(['end_to_end'])}: an end-to-end model detects the "
                "turns itself. Use --without-vad."
            )
        if self.options.with_vad and server_config.get("vad"):
            raise UserError(
                f"{config_file.format_location(['vad'])}: with client VAD, each turn would be "
                "detected twice. Remove vad here, or use --without-vad."
            )
        if not (self.options.with_vad or server_config.get("vad") or is_end_to_end):
            raise UserError(
                f"{path} has no vad, so nothing would detect the user's turns. Add one, or use "
                "--with-vad."
            )
        service_config = server_config.get("service_config") or {}
        if not isinstance(service_config, dict):
            location = config_file.format_location(["service_config"])
            raise UserError(
                f"{location}: expected a JSON object, got {type(service_config).__name__}."
            )
        service_config |= FORCED_SERVICE_CONFIG
        if is_end_to_end:
            service_config["recording"] = False  # X-Talk refuses to record in this mode.
        elif not self.options.with_vad:
            # The user's override takes precedence, then the server's value, then the test set's,
            # which is often a copied default.
            redemption_ms = self.config.vad_redemption_ms or service_config.get(
                "vad_redemption_ms", self.options.vad_redemption_ms
            )
            self.options = replace(self.options, vad_redemption_ms=redemption_ms)
            if redemption_ms:
                service_config["vad_redemption_ms"] = redemption_ms
        return dict(server_config | {"service_config": service_config})

    def _check_unique_run_names(self) -> None:
        """Raise UserError if two cases' result files collide on a case-insensitive file system."""
        case_names: dict[str, str] = {}
        for run in self.runs:
            existing_name = case_names.setdefault(run.name.casefold(), run.case.name)
            if existing_name != run.case.name:
                raise UserError(
                    f"'{existing_name}' and '{run.case.name}' would share result files. Rename one."
                )
