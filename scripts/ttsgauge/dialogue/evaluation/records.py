"""The contents of eval.json. Field names are its keys, except where `to_dict` maps them."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from ttsgauge.core.filesystem import read_json
from ttsgauge.dialogue.condition import AudioCondition, ChannelLevels, parse_condition_fields

type PercentileSummary = dict[str, Any]  # the JSON object that `summarize_percentiles` returns

FORMAT_VERSION = 1
# The status of a case or a case run. ERROR means that a criterion could not be checked.
PASSED, FAILED, ERROR = "passed", "failed", "error"
# The outcome of a turn.
ANSWERED, OVERLAPPED, INAUDIBLE = "answered", "answered before the line ended", "inaudible reply"
UNANSWERED, NOT_REACHED = "no reply", "not reached"
AMBIGUOUS = "ambiguous reply"  # Speech followed the line, but may belong to the previous reply.
# The source of a reply's text.
FROM_AGENT, FROM_ASR = "agent", "asr"
# An interval during which the client lagged by more than this would not measure the agent.
MAX_CLIENT_LAG_MS = 100


@dataclass
class TurnMetrics:
    """One row of turns.csv. docs/dialogue/results.md defines the fields."""

    turn: int  # counted from 1
    time: str  # the line's cue
    text: str
    outcome: str = NOT_REACHED
    latency_ms: float | None = None
    waited_ms: float | None = None  # set only if an expected reply did not come
    transcript: str = ""
    cer: float | None = None
    characters: float = 0  # divided equally among turns that share one transcript
    heard_with: int = 1  # the number of turns that share the transcript
    reply: str = ""
    barge_in: bool = False
    stopped: bool | None = False  # None if the audio does not show whether it stopped or ended
    stop_ms: float | None = None
    talked_over_ms: float | None = None
    interrupted: bool = False
    speech_start_s: float | None = None
    speech_end_s: float | None = None
    late_ms: float | None = None
    client_lag_ms: float = 0
    reply_source: str = ""  # FROM_AGENT or FROM_ASR; empty if the reply has no text
    onset_masked: bool = False  # whether a background may cover the reply's start
    # If the turn is not ANSWERED and fails no criterion: the cause, and why that is no failure.
    unanswered_cause: str = ""
    explanation: str = ""
    stages: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class MetricSummary:
    """Aggregates over the turns of completed case runs, as in X-Talk."""

    latency_ms: float | None  # the mean
    turn_latency_ms: PercentileSummary
    stop_ms: PercentileSummary
    cer: float | None
    stages: dict[str, PercentileSummary]

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> MetricSummary:
        """Read the summary's keys from `record`, which also has other keys."""
        return cls(**{attribute.name: record[attribute.name] for attribute in fields(cls)})


@dataclass(frozen=True)
class CaseRunResult:
    name: str
    repeat: int
    status: str
    reasons: list[str]
    ran_to_end: bool
    turns: list[TurnMetrics]
    notes: list[str] = field(default_factory=list)  # what may look like a failure, but is none
    duration_s: float | None = None  # None if the session never opened
    condition: AudioCondition = field(default_factory=AudioCondition)
    levels: ChannelLevels | None = None

    @property
    def answered_count(self) -> int:
        return sum(turn.outcome == ANSWERED for turn in self.turns)

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> CaseRunResult:
        field_values = parse_condition_fields(record)
        field_values["turns"] = [TurnMetrics(**turn) for turn in record["turns"]]
        return cls(**field_values)


@dataclass(frozen=True)
class CaseResult:
    status: str
    reasons: list[str]
    runs: list[CaseRunResult]
    summary: MetricSummary
    notes: list[str] = field(default_factory=list)

    @property
    def condition(self) -> AudioCondition:
        return self.runs[0].condition

    @property
    def is_passed(self) -> bool:
        return self.status == PASSED

    def to_dict(self) -> dict[str, Any]:
        return {
            "passed": self.is_passed,
            "status": self.status,
            "reasons": self.reasons,
            "notes": self.notes,
            "condition": self.condition.label,
            "takes": [asdict(run) for run in self.runs],
            **asdict(self.summary),
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> CaseResult:
        runs = [CaseRunResult.from_dict(run) for run in record["takes"]]
        summary = MetricSummary.from_dict(record)
        return cls(record["status"], record["reasons"], runs, summary, record.get("notes", []))


@dataclass(frozen=True)
class PlaybackMetadata:
    """The contents of played.json, which describes the job that played the cases."""

    ttsgauge: str  # the version
    started: str
    machine: dict[str, str | int | None]
    agent: str
    resumed: int  # the number of case runs that were reused


@dataclass(frozen=True)
class EvaluationMetadata(PlaybackMetadata):
    study: str
    skipped_folders: list[str]  # subdirectories of the test set without a script
    left_out: list[str]  # cases that were not selected
    protocols: list[str]
    concurrency: int
    with_vad: bool
    vad_redemption_ms: int | None  # None if an external server uses its own, unknown value
    audio_only: bool = False
    reply_asr: list[str] = field(default_factory=list)  # the models that transcribed replies


@dataclass(frozen=True)
class Evaluation:
    metadata: EvaluationMetadata
    cases: dict[str, CaseResult]
    summary: MetricSummary

    @property
    def runs(self) -> list[CaseRunResult]:
        return [run for case in self.cases.values() for run in case.runs]

    @property
    def condition_labels(self) -> list[str]:
        """The distinct conditions of the cases. It is empty if all of them are clean."""
        conditions = [case.condition for case in self.cases.values()]
        if all(condition.is_clean for condition in conditions):
            return []
        return list(dict.fromkeys(condition.label for condition in conditions))

    @property
    def passed_count(self) -> int:
        return sum(case.is_passed for case in self.cases.values())

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "run": asdict(self.metadata),
            "cases": {case_name: case.to_dict() for case_name, case in self.cases.items()},
            **asdict(self.summary),
        }

    @classmethod
    def from_file(cls, path: Path) -> Evaluation:
        record = read_json(path)
        cases = {
            case_name: CaseResult.from_dict(case) for case_name, case in record["cases"].items()
        }
        return cls(EvaluationMetadata(**record["run"]), cases, MetricSummary.from_dict(record))
