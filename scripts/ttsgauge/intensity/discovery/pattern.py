"""The syntax of `--pattern`, and every way in which a pattern splits a path into fields."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ttsgauge.core.errors import UserError, find_closest_match
from ttsgauge.intensity.discovery.files import AUDIO_SUFFIXES

FIELD_NAMES = ("system", "emotion", "knob", "tier", "speaker", "sentence", "language", "text")
# These may have numbered parts, such as {system2}, whose values are joined.
JOINED_FIELD_NAMES = ("system", "speaker", "sentence")
EXAMPLE_PATTERN = "{system}/{emotion}/{sentence}_{knob}.wav"
SEPARATORS = "_- ."
MAX_PATTERN_LENGTH, MAX_PART_COUNT, MAX_SPLIT_COUNT = 2000, 100, 500

_PART = re.compile(r"\{[^{}]*\}|(?<![^/])\*\*/|\*+|\?|[^{}*?]+|.")
_FIELD = re.compile(r"\{\s*(?P<name>[^:=]*?)\s*(?:(?P<operator>[:=])(?P<argument>.*))?\}")
# The positions inside a word or a number.
_INSIDE_TOKEN = re.compile(
    r"(?<=[A-Za-z])[a-z]|(?<=[A-Z])[A-Z](?![a-z])|(?<=\d)\.?\d|(?<=\d\.)\d", re.ASCII
)


@dataclass(frozen=True)
class Choice:
    """A glob that a field accepts, and the value that replaces the matched text, if any."""

    glob: str
    replacement: str | None


@dataclass(frozen=True)
class Field:
    """A placeholder. One without a name is a wildcard."""

    name: str = ""
    choices: tuple[Choice, ...] = ()

    def find_choice(self, text: str) -> Choice | None:
        matches = (item for item in self.choices if _compile_glob(item.glob).fullmatch(text))
        return next(matches, None)


@dataclass(frozen=True)
class Capture:
    name: str
    text: str  # as in the path
    value: str  # after the pattern's replacement
    is_listed: bool  # whether the pattern spells out `text`, which confirms an unusual value


type Split = tuple[Capture, ...]

_ANY_DIRECTORIES, _ANY_CHARACTER = Field("**/"), Field("?")


class PathPattern:
    """A parsed pattern. The constructor raises UserError for an invalid one."""

    def __init__(self, source: str) -> None:
        self.source = source
        body = unicodedata.normalize("NFC", source).replace("\\", "/").removeprefix("./")
        stem, dot, extension = body.rpartition(".")
        self.suffix = f".{extension.lower()}" if f".{extension.lower()}" in AUDIO_SUFFIXES else ""
        if dot and (self.suffix or extension in ("*", "{ext}")):
            body = stem
        try:
            self._parts = _parse_parts(body)
        except ValueError as error:
            raise UserError(f"The pattern {source[:200]!r} {error}") from None
        self.field_names = {part.name for part in self._parts if isinstance(part, Field)}

    def list_splits(self, path: str) -> set[Split]:
        """Return each distinct assignment of `path`, without its extension, to the fields.

        Raise UserError if there are more than MAX_SPLIT_COUNT.
        """
        stem, parts = unicodedata.normalize("NFC", path.rpartition(".")[0]), self._parts

        @cache
        def match_rest(part_index: int, start: int, follows_free_text: bool) -> set[Split]:
            if part_index == len(parts):
                return {()} if start == len(stem) else set()
            part = parts[part_index]
            if isinstance(part, str):
                is_match = stem.startswith(part, start)
                return match_rest(part_index + 1, start + len(part), False) if is_match else set()
            splits: set[Split] = set()
            next_part = parts[part_index + 1] if part_index + 1 < len(parts) else "/"
            terminator = next_part if isinstance(next_part, str) else ""
            for end, captures, is_free in _iter_field_matches(part, stem, start, terminator):
                if is_free and follows_free_text and _INSIDE_TOKEN.match(stem, start):
                    continue
                is_end_free = is_free and (end > start or follows_free_text)
                rests = match_rest(part_index + 1, end, is_end_free)
                splits.update(captures + rest for rest in rests)
                if len(splits) > MAX_SPLIT_COUNT:
                    raise UserError(
                        f"The pattern splits {path} in over {MAX_SPLIT_COUNT} ways. Spell out "
                        "more of the name."
                    )
            return splits

        return match_rest(0, 0, False)


def _iter_field_matches(
    field: Field, stem: str, start: int, terminator: str
) -> Iterator[tuple[int, Split, bool]]:
    """Yield (end index, captures, whether the length is free) for each match at `start`.

    `terminator` is the text that must follow. The end of `stem` counts as a slash.
    """
    if field == _ANY_DIRECTORIES:
        ends = [index + 1 for index in range(start, len(stem)) if stem[index] == "/"]
        yield from ((end, (), False) for end in (start, *ends))
        return
    terminated_stem = f"{stem}/"
    component_end = terminated_stem.index("/", start)
    if field == _ANY_CHARACTER:
        if start < component_end:
            yield start + 1, (), False
        return
    for end in range(start, component_end + 1):
        if not terminated_stem.startswith(terminator, end):
            continue
        text = stem[start:end]
        if not field.name:
            yield end, (), True
            continue
        choice = field.find_choice(text)
        is_free = not choice or "*" in choice.glob
        if field.choices and not choice:
            continue
        if is_free and not _is_trimmed(field.name, terminated_stem, start, end):
            continue
        value = choice.replacement if choice and choice.replacement else text
        is_listed = bool(choice and (choice.replacement or not set("*?") & set(choice.glob)))
        yield end, (Capture(field.name, text, value, is_listed),), is_free


def _is_trimmed(name: str, terminated_stem: str, start: int, end: int) -> bool:
    """Return whether the match from `start` to `end` has no separator at its ends.

    A number may have a sign or a point, and a name may start or end a path component with one.
    """
    text = terminated_stem[start:end]
    if name == "text":
        return bool(text)
    if name.startswith(JOINED_FIELD_NAMES):
        if start == 0 or terminated_stem[start - 1] == "/":
            text = text.lstrip(SEPARATORS)
        if terminated_stem[end] == "/":
            text = text.rstrip(SEPARATORS)
    unsigned_text = text.removeprefix("-").removeprefix(".") if name in ("knob", "tier") else text
    return bool(unsigned_text) and unsigned_text == unsigned_text.strip(SEPARATORS)


@cache
def _compile_glob(glob: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(glob.replace("[", "[[]")), re.IGNORECASE)


def _parse_parts(body: str) -> list[str | Field]:
    tokens = _PART.findall(body[:MAX_PATTERN_LENGTH])
    if len(body) > MAX_PATTERN_LENGTH or len(tokens) > MAX_PART_COUNT:
        raise ValueError(
            f"is over {MAX_PATTERN_LENGTH} characters or {MAX_PART_COUNT} parts. Shorten it."
        )
    if body.startswith(("/", "../", "~/")):
        raise ValueError("starts outside the directory. Write it relative to the directory.")
    parts = list(map(_parse_part, tokens))
    if not any(isinstance(part, Field) and part.name == "emotion" for part in parts):
        raise ValueError(
            "has no {emotion}. Add it, or {emotion=angry} if every clip has that emotion."
        )
    return parts


def _parse_part(token: str) -> str | Field:
    if token in ("**/", "?"):
        return Field(token)
    if token.startswith("*") or token in ("{}", "{_}", "{*}"):
        return Field()
    if token in ("{", "}"):
        raise ValueError(f"has an unpaired {token}. To match a brace in a name, write ?.")
    if not (match := _FIELD.fullmatch(token)):
        return token
    name = match["name"].lower()
    if name not in FIELD_NAMES and name.rstrip("23456789") not in JOINED_FIELD_NAMES:
        is_level = name in ("level", "intensity", "strength", "alpha", "scale")
        closest_name = "knob" if is_level else find_closest_match(name, FIELD_NAMES)
        raise ValueError(
            f"has the unknown field {{{name}}}. Did you mean {{{closest_name}}}? The fields are "
            f"{', '.join(FIELD_NAMES)}, and * ignores a part."
        )
    if not match["operator"]:
        return Field(name)
    items = [f"={match['argument']}"] if match["operator"] == "=" else match["argument"].split(",")
    choices = []
    for item in items:
        glob, equals_sign, replacement = map(str.strip, item.partition("="))
        if not (replacement if equals_sign else glob):
            raise ValueError(
                f"has an empty value in {token}. Write it as in {{emotion:21=sad,22=happy}}."
            )
        choices.append(Choice(glob, replacement or None))
    if len({choice.glob.casefold() for choice in choices}) < len(choices):
        raise ValueError(f"lists a value twice in {token}. Remove one.")
    return Field(name, tuple(choices))
