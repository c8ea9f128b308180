"""Read a case's criteria.yaml, and check it against the case's script."""

from pathlib import Path

from ttsgauge.core.errors import raise_problems
from ttsgauge.core.labels import normalize_label
from ttsgauge.dialogue.cases.script import ScriptLine
from ttsgauge.dialogue.config import Criteria
from ttsgauge.io.config_file import ConfigFile, strip_comment_keys

_JUDGE_ASR_VALUES = {"true": True, "1": True, "false": False, "0": False, "none": False}


def read_criteria(path: Path | None, lines: list[ScriptLine]) -> Criteria:
    """Return the defaults if `path` is None. Raise UserError if the file conflicts with `lines`."""
    if not path:
        return Criteria()
    config_file = ConfigFile(path, allow_empty=True)
    criteria_values = Criteria.normalize_keys(strip_comment_keys(config_file.values))
    if (judge_asr := str(criteria_values.get("judge_asr")).lower()) in _JUDGE_ASR_VALUES:
        criteria_values["judge_asr"] = _JUDGE_ASR_VALUES[judge_asr]
    if isinstance(phrases_by_turn := criteria_values.get("reply_contains"), dict):
        # YAML parses turn numbers as integer keys.
        criteria_values["reply_contains"] = {
            str(turn): phrases for turn, phrases in phrases_by_turn.items()
        }
    criteria = Criteria.from_dict(criteria_values, config_file.format_location)
    turn_numbers = [str(number) for number in range(1, len(lines) + 1)]
    problems = [
        f"{config_file.format_location([key])}: there is no turn {turn}. This case's turns are "
        f"1 to {len(lines)}."
        for key in ("no_reply_to", "no_stop_on", "reply_contains")
        for turn in getattr(criteria, key)
        if str(turn) not in turn_numbers
    ]
    if (
        criteria.judge_asr
        or criteria.max_cer is not None
        or criteria.max_cer_if_transcribed is not None
    ):
        key = "judge_asr" if criteria.judge_asr else "max_cer"
        problems += [
            f"{line.location}: {key} requires the line's text. Add it after a second colon."
            for line in lines
            if not line.text
        ]
    raise_problems(problems)
    return criteria


def find_missing_phrases(criteria: Criteria, turn_number: int, reply_text: str) -> list[str]:
    """Return the turn's `reply_contains` phrases that are not in `reply_text`, ignoring case."""
    expected_phrases = criteria.reply_contains.get(str(turn_number), [])
    phrases = [expected_phrases] if isinstance(expected_phrases, str) else expected_phrases
    return [
        phrase for phrase in phrases if normalize_label(phrase) not in normalize_label(reply_text)
    ]
