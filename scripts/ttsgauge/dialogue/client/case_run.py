"""The record of one run of a case. Times are seconds from the start of the session."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ttsgauge.core.credentials import redact_secrets
from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import read_json, write_json
from ttsgauge.dialogue.condition import AudioCondition, ChannelLevels, parse_condition_fields

FORMAT_VERSION = 1
# No VAD ends a turn this soon after its start, so such an end belongs to the previous turn.
_MIN_TURN_SECONDS = 0.25
_MIN_BARGE_IN_SECONDS = 1
_MAX_STREAM_LEAD_SECONDS = 0.5  # how far ahead of playback a paced stream is sent
# The keys of the released file format, for the attributes whose names differ from them.
_JSON_KEYS = {
    "scheduled_start": "due",
    "is_silent": "silent",
    "expects_reply": "wants_reply",
    "announced_at": "announced",
    "turn_index": "turn",
    "played_spans": "played",
    "sent_at": "sent",
    "finished_at": "finished",
    "paused_at": "paused",
    "stopped_at": "stopped",
    "is_backchannel": "aside",
    "is_final": "final",
    "case_name": "case",
    "resume_key": "key",
    "clock_origin": "clock_at_start",
    "duration": "seconds",
    "stage_timings": "stages",
    "late_frames": "hiccups",
}
# These are stored only if set.
_OPTIONAL_ATTRIBUTES = (
    "audio_only",
    "client_stops_playback",
    "is_ambiguous",
    "is_onset_masked",
    "levels",
    "vad_redemption_ms",
)
_ATTRIBUTE_NAMES = {key: name for name, key in _JSON_KEYS.items()}


@dataclass
class Turn:
    scheduled_start: float
    start: float
    end: float
    speech_start: float  # for a silent clip, the speech span is the entire clip
    speech_end: float
    is_silent: bool = False
    expects_reply: bool = True
    detected_ends: list[float] = field(default_factory=list)  # from the client's or server's VAD

    @property
    def barge_in_end(self) -> float:
        """A reply that is audible past this time has played through the turn."""
        return max(self.speech_end, self.speech_start + _MIN_BARGE_IN_SECONDS)


@dataclass
class Reply:
    """In audio-only mode, `played_spans` are its speech, and `sent_at` is when that had arrived."""

    announced_at: float
    turn_index: int | None  # the turn that it answers; None for a greeting or a backchannel
    id: str | None = None
    played_spans: list[list[float]] = field(default_factory=list)  # [start, end] pairs
    sent_at: float | None = None
    finished_at: float | None = None
    paused_at: float | None = None  # reset to None when playback resumes
    stopped_at: float | None = None
    is_backchannel: bool = False  # audio such as "mm-hm" that was not announced as a reply
    text: str = ""
    is_ambiguous: bool = False  # in audio-only mode, whether it may continue the previous reply
    is_onset_masked: bool = False  # in audio-only mode, whether a background may cover its start

    @property
    def has_ended(self) -> bool:
        return self.finished_at is not None or self.stopped_at is not None

    @property
    def playback_start(self) -> float:
        """The start of the first played span, which must exist."""
        return self.played_spans[0][0]

    @property
    def playback_end(self) -> float:
        """The end of the last played span, which must exist."""
        return self.played_spans[-1][1]

    def was_received_before(self, time: float) -> bool:
        """Return whether all audio had arrived by `time`, and not just a paced stream's lead."""
        if self.sent_at is None or self.sent_at >= time:
            return False
        return self.playback_end - self.sent_at > _MAX_STREAM_LEAD_SECONDS

    def is_played_after_turn(self, turn: Turn) -> bool:
        """Return whether playback continued after `turn.speech_end` and was never stopped."""
        if self.stopped_at is not None or not self.played_spans:
            return False
        return self.playback_end > turn.speech_end


@dataclass
class Transcript:
    time: float
    text: str
    is_final: bool


@dataclass
class CaseRun:
    case_name: str
    repeat: int = 1
    resume_key: str = ""  # digest of the case and the settings, which --resume compares
    protocol: str = ""
    audio_only: bool = False  # whether `replies` were detected in the played audio
    client_stops_playback: bool = False  # whether the agent has no part in stopping a reply
    vad_redemption_ms: int | None = None  # if the server reported the value that it applies
    error: str = ""  # empty if the run completed
    clock_origin: float = 0  # the monotonic clock at the start of the session
    duration: float = 0  # 0 if the session never opened
    turns: list[Turn] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    transcripts: list[Transcript] = field(default_factory=list)
    stage_timings: list[tuple[float, dict[str, float]]] = field(default_factory=list)
    late_frames: list[tuple[float, float]] = field(default_factory=list)  # (scheduled, sent) times
    condition: AudioCondition = field(default_factory=AudioCondition)  # stored unless it is clean
    levels: ChannelLevels | None = None

    @property
    def name(self) -> str:
        return get_run_name(self.case_name, self.repeat)

    @property
    def lacks_transcripts(self) -> bool:
        """Whether the agent reports no transcripts, as opposed to having recognized nothing."""
        if self.transcripts:
            return False
        return self.audio_only or any(reply.played_spans for reply in self.replies)

    def get_replies_to(self, turn_index: int | None) -> list[Reply]:
        return [reply for reply in self.replies if reply.turn_index == turn_index]

    def record_detected_end(self, time: float) -> None:
        """Attribute an end of speech that a VAD reported at `time` to its turn."""
        if (turn_index := self.get_turn_index_at(time - _MIN_TURN_SECONDS)) is not None:
            self.turns[turn_index].detected_ends.append(time)

    def get_turn_index_at(self, time: float) -> int | None:
        """Return the index of the last turn whose speech starts at or before `time`."""
        turn_indices = (
            turn_index for turn_index, turn in enumerate(self.turns) if turn.speech_start <= time
        )
        return max(turn_indices, default=None)

    def infer_answered_turn(self, time: float, has_answer: Callable[[int], bool]) -> int | None:
        """Return the index of the turn to which a reply or transcript arriving at `time` refers.

        During a turn's speech this is the previous turn, unless `has_answer` is true of its index.
        """
        if (turn_index := self.get_turn_index_at(time)) is None:
            return None
        turn = self.turns[turn_index]
        if time >= turn.speech_end or any(end <= time for end in turn.detected_ends):
            return turn_index
        return turn_index - 1 if turn_index > 0 and not has_answer(turn_index - 1) else None

    def count_final_transcripts(self, start_time: float, end_time: float) -> int:
        """Count the final transcripts that arrived in the interval [`start_time`, `end_time`)."""
        return sum(
            transcript.is_final and start_time <= transcript.time < end_time
            for transcript in self.transcripts
        )

    def write_record(self, path: Path) -> None:
        record = asdict(self, dict_factory=_convert_to_json_keys)
        if self.condition.is_clean:
            del record["condition"]
        # An agent may reply with its LLM's error message, which can quote an API key.
        for message in (*record["replies"], *record["transcripts"]):
            message["text"] = redact_secrets(message["text"])
        write_json(path, {"format_version": FORMAT_VERSION} | record)

    @classmethod
    def from_record(cls, path: Path) -> CaseRun:
        """Read the file that `write_record` wrote. Raise UserError if its format is newer."""
        record = _convert_to_attribute_names(read_json(path))
        if record.pop("format_version") > FORMAT_VERSION:
            raise UserError(f"{path} has a newer format_version. Upgrade, or remove it.")
        for key, entry_class in (("turns", Turn), ("replies", Reply), ("transcripts", Transcript)):
            record[key] = [
                entry_class(**_convert_to_attribute_names(entry)) for entry in record[key]
            ]
        return cls(**parse_condition_fields(record))


def get_run_name(case_name: str, repeat: int) -> str:
    """Return the stem of a case run's result files. `repeat` counts from 1."""
    return case_name if repeat == 1 else f"{case_name}.r{repeat}"


def _convert_to_json_keys(attributes: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        _JSON_KEYS.get(name, name): value
        for name, value in attributes
        if value or name not in _OPTIONAL_ATTRIBUTES
    }


def _convert_to_attribute_names(record: dict[str, Any]) -> dict[str, Any]:
    return {_ATTRIBUTE_NAMES.get(key, key): value for key, value in record.items()}
