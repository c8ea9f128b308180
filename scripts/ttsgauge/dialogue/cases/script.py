"""Parse a case's timestamp.txt: the user's lines and their start times."""

import re
from dataclasses import dataclass
from pathlib import Path

from ttsgauge.core.errors import UserError, find_closest_match, raise_problems
from ttsgauge.core.labels import (
    normalize_label,
    resolve_language,
    strip_invisible_characters,
    validate_text,
)
from ttsgauge.io.text import read_text
from ttsgauge.io.user_values import normalize_path, parse_number

AI_START, AI_END, USER_START, USER_END = ANCHORS = ("ai_start", "ai_end", "user_start", "user_end")
MAX_LINES = 1000
MAX_CASE_SECONDS = 3600  # also the limit of each time in a script
_COLON = re.compile("[:：]")
_TEMPLATE_EXAMPLE, _RUNNABLE_EXAMPLE = "0:Hello.", "0:hello.wav:Hello."


@dataclass(frozen=True)
class Cue:
    """The start time of a line: an offset from an anchor, or from the session's start."""

    anchor: str | None
    seconds: float
    text: str  # normalized to the form that X-Talk's script accepts

    @classmethod
    def from_text(cls, text: str) -> Cue:
        """Parse a time such as "2.5" or "ai_end+0.5". Raise ValueError if it is invalid."""
        normalized_text = normalize_label(text)
        ascii_text = normalized_text.replace(",", ".").replace("−", "-")
        if (seconds := _parse_seconds(normalized_text)) is not None:
            return cls(None, seconds, ascii_text)
        anchor_name, plus_sign, offset_text = (
            part.strip() for part in normalized_text.partition("+")
        )
        anchor = anchor_name.removeprefix("last_")
        if anchor not in ANCHORS:
            if re.fullmatch(rf"{AI_END}\s*-[\d.,\s]+", anchor):
                raise ValueError(
                    f"the offset in '{text.strip()[:40]}' has no plus sign. Write {AI_END}+-0.2."
                )
            raise ValueError(
                f"'{text.strip()[:40]}' is not a time. Write seconds, as in 2.5, or an anchor, as "
                f"in {find_closest_match(anchor[:40], ANCHORS)}+0.5."
            )
        seconds = _parse_seconds(offset_text) if plus_sign else 0
        if seconds is None:
            raise ValueError(
                f"the offset '{offset_text[:40]}' is not a number. Write {anchor}+0.5."
            )
        if seconds < 0 and anchor != AI_END:
            raise ValueError(f"a line cannot start before {anchor}. Remove the minus sign.")
        return cls(anchor, seconds, ascii_text)


def _parse_seconds(text: str) -> float | None:
    """Return None if `text` is not a number. Raise ValueError if it is out of range."""
    seconds = parse_number(text)
    if text in ("nan", "inf") or abs(seconds or 0) > MAX_CASE_SECONDS:
        raise ValueError(f"{text[:40]} s is out of range. The limit is {MAX_CASE_SECONDS} s.")
    return seconds


@dataclass(frozen=True)
class ScriptLine:
    location: str  # the file and line number, for error messages
    cue: Cue
    text: str  # may be empty in a runnable script
    audio_path: Path | None = None  # None in a template

    @property
    def language(self) -> str:
        return resolve_language("", self.text, "en")


def read_script(path: Path, is_runnable: bool) -> list[ScriptLine]:
    """Read TIME:AUDIO[:TEXT] lines if `is_runnable`, otherwise a template's TIME:TEXT lines.

    Raise UserError with every invalid line.
    """
    lines, problems = list[ScriptLine](), list[str]()
    for line_number, row in enumerate(
        map(strip_invisible_characters, read_text(path).split("\n")), 1
    ):
        if not row or row.startswith(("#", "＃")):
            continue
        if len(lines) + len(problems) == MAX_LINES:
            raise UserError(f"{path} has over {MAX_LINES} lines. Split it into several cases.")
        location = f"{path}, line {line_number}"
        try:
            if is_runnable:
                line = _parse_runnable_line(row, location, path.parent)
            else:
                line = _parse_template_line(row, location)
            if not (lines or problems) and line.cue.anchor in (USER_START, USER_END):
                raise ValueError(f"the anchor {line.cue.anchor} requires a previous line. Use 0.")
            lines.append(line)
        except ValueError as error:
            problems.append(f"{location}: {error}")
    raise_problems(problems)
    if not lines:
        example = _RUNNABLE_EXAMPLE if is_runnable else _TEMPLATE_EXAMPLE
        raise UserError(f"{path} has no lines. Add one, as in {example}")
    return lines


def _parse_template_line(row: str, location: str) -> ScriptLine:
    time_field, text = _split_fields(row, 2, _TEMPLATE_EXAMPLE)
    cue = Cue.from_text(time_field)
    if time_field.isdecimal() and re.match(r"\d\d(\.\d+)?[:：]\s*[^\d\s]", text):
        raise ValueError(f"the time in '{row[:40]}' has the format MM:SS. Write seconds only.")
    text = validate_text(text)
    if not text:
        raise ValueError(f"'{row[:40]}' has no text field. Add the text, or remove the line.")
    return ScriptLine(location, cue, text)


def _parse_runnable_line(row: str, location: str, case_directory: Path) -> ScriptLine:
    time_field, filename, text = _split_fields(row, 3, _RUNNABLE_EXAMPLE)
    cue = Cue.from_text(time_field)
    audio_path = case_directory / normalize_path(filename)
    if not audio_path.is_file():
        raise ValueError(
            f"there is no audio file '{filename[:200]}'. Check the name; a template must go "
            "through --create first."
        )
    return ScriptLine(location, cue, validate_text(text), audio_path)


def _split_fields(row: str, field_count: int, example: str) -> list[str]:
    """Split `row` at colons into `field_count` fields. Those after the second default to ""."""
    fields = [field.strip() for field in _COLON.split(row, field_count - 1)]
    if len(fields) == 1:
        raise ValueError(
            f"'{row[:40]}' has no colon separator. Use the format {example} or a # comment."
        )
    return fields + [""] * (field_count - len(fields))
