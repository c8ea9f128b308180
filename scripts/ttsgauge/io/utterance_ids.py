"""Headerless lists with an utterance ID on each line: seed-tts-eval, LJSpeech, Kaldi, Festival."""

import csv
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import HAN_CHARACTER, extract_alphanumerics, strip_invisible_characters

NumberedLines = Sequence[tuple[int, str]]
LineSplitter = Callable[[str], tuple[str, str]]  # returns (ID, text), or raises ValueError

PLAIN_TEXT_REMEDY = "To synthesize each line unchanged, add a first line that reads: text"

_AUDIO_PATH = re.compile(r"\.(wav|flac|mp3|ogg|opus|m4a|aac|webm)$", re.IGNORECASE)
_ID_CHARACTER = re.compile(r"[\d_]")
_PIPE_RECORD = re.compile(r"[^\s|]+\s*\|")
_QUOTED_ID = re.compile(r'"[^"|]+"\|')
_COLUMN_NAMES = re.compile(r"[A-Za-z_]+(\s*[|\t]\s*[A-Za-z_]+)+")
_LEADING_TOKEN = re.compile(
    r"(?P<id>(?:[A-Za-z0-9_./-]|[,:]\d)++)"
    r"(?P<separator>[\s,;:)：，、]+|(?<=\d\.)|$)(?P<text>.*)"
)
_LAST_NUMBER = re.compile(r"(?<!\d)(\d{1,18})\D*$")
_ZERO_PADDED_NUMBER = re.compile(r"(?<![\d,:.])0\d\d|[A-Za-z_]0\d")
_MULTIPART_ID = re.compile(r"(?=.*[A-Za-z])[A-Za-z_-]*\d+[A-Za-z_-]+\d[\w-]*")
_AUXILIARY_VERB = re.compile(r"(is|was|has|had|will|can|does|did)(n['’]t)?\b|[是已]")
_WORD_BEFORE_CAPITAL = re.compile(r"(?P<id>[\w-]+) +[A-Z]")
_WORD_BEFORE_PIPE = re.compile(r"(?P<id>[a-z][A-Za-z-]*(?= *\|)|[A-Za-z-]+(?= *\| *[A-Z]))")
_FESTIVAL_RECORD = re.compile(r'\(\s*(?P<id>[^\s"()]+)\s+"(?P<text>.*)"\s*\)')
_WORD = re.compile(rf"{HAN_CHARACTER.pattern}|[a-z]+")
_MIN_LONG_ID_DIGITS, _MIN_LONG_ID_LENGTH = 7, 8


def choose_line_splitter(path: Path, lines: NumberedLines, is_table: bool) -> LineSplitter | None:
    """Return the splitter for `lines`, or None without IDs. Raise UserError if it is ambiguous."""
    piped_lines = [line for _, line in lines if _starts_with_piped_id(line)]
    if piped_lines and 2 * len(piped_lines) >= len(lines):
        _check_no_header(path, lines)
        _check_three_columns(path, lines)
        return _split_piped_line
    if is_table and path.suffix.lower() != ".tsv":
        return None
    if 2 * sum(bool(_FESTIVAL_RECORD.fullmatch(line)) for _, line in lines) > len(lines):
        return _split_festival_line
    line_matches = [_match_leading_id(line) for _, line in lines]
    id_matches = [match for match in line_matches if match]
    if (
        not id_matches
        or 2 * len(id_matches) < len(lines)
        or any("\t" in id_match["text"] for id_match in id_matches)
    ):
        if not is_table:
            _check_no_word_ids(path, lines)
        return None
    if _have_kaldi_ids(path, id_matches):
        _check_no_header(path, lines)
        return _split_kaldi_line
    is_tab_separated = all("\t" in line for _, line in lines)
    if (
        is_table
        or is_tab_separated
        or 2 * len(id_matches) == len(lines)
        or not _may_be_ids(path, id_matches)
    ):
        return None
    line_number = lines[line_matches.index(id_matches[0])][0]
    raise _build_ambiguous_id_error(
        path, line_number, id_matches[0]["id"], "write each line as id|text"
    )


def _build_ambiguous_id_error(path: Path, line_number: int, token: str, remedy: str) -> UserError:
    return UserError(
        f"{path}, line {line_number}: '{token[:40]}' may be an ID or the first word. "
        f"Remove the IDs, or {remedy}. {PLAIN_TEXT_REMEDY}"
    )


def _check_no_word_ids(path: Path, lines: NumberedLines) -> None:
    """Reject a list in which most lines start with a unique word that may be an ID."""
    remedies = {_WORD_BEFORE_PIPE: "add the header id|text"}
    if _has_kaldi_file_name(path):
        remedies[_WORD_BEFORE_CAPITAL] = "write each line as id|text, under the header id|text"
    for pattern, remedy in remedies.items():
        tokens = [
            (line_number, match["id"])
            for line_number, line in lines
            if (match := pattern.match(line))
        ]
        if 2 * len({token for _, token in tokens}) > len(lines):
            raise _build_ambiguous_id_error(path, *tokens[0], remedy)


def _split_festival_line(line: str) -> tuple[str, str]:
    if not (match := _FESTIVAL_RECORD.fullmatch(line)):
        raise ValueError(
            f'unlike the other lines, {line[:40]!r} is not ( id "text" ). Correct or remove it.'
        )
    return match["id"], re.sub(r'\\(["\\])', r"\1", match["text"])


def _check_no_header(path: Path, lines: NumberedLines) -> None:
    """Reject a first line such as wav_path|transcript, which would be read as an ID and a text."""
    (line_number, first_line), *other_lines = lines
    if _COLUMN_NAMES.fullmatch(first_line) and not any(
        _COLUMN_NAMES.fullmatch(line) for _, line in other_lines
    ):
        raise UserError(
            f"{path}, line {line_number}: the header has no column 'text'. Rename the column that "
            "contains the texts, or remove the header."
        )


def _split_fields(line: str) -> list[str]:
    """Use CSV quoting only if the ID is quoted, since LJSpeech has unbalanced quotes."""
    line = line.rstrip("| ")
    is_quoted = _QUOTED_ID.match(line) and len(line) < csv.field_size_limit()
    return list(
        map(
            strip_invisible_characters,
            next(csv.reader([line], delimiter="|")) if is_quoted else line.split("|"),
        )
    )


def _starts_with_piped_id(line: str) -> bool:
    """Distinguish an ID from a first word that is followed by | as a pause mark."""
    if not _PIPE_RECORD.match(line):
        return False
    first_field, *other_fields = _split_fields(line)
    is_code = _ID_CHARACTER.search(first_field) and (
        first_field.isascii() or not re.search(r"[，。]", first_field)
    )
    has_audio = any(map(_AUDIO_PATH.search, (first_field, *other_fields)))
    return bool(
        is_code or has_audio or (len(other_fields) == 2 and other_fields[0] == other_fields[1])
    )


def _split_piped_line(line: str) -> tuple[str, str]:
    fields = _split_fields(line) if _PIPE_RECORD.match(line) else []
    is_audio = [bool(_AUDIO_PATH.search(field)) for field in fields[1:]]
    match is_audio:
        case [False] | [False, True]:  # id|text, then seed-tts-eval's prompt audio
            return fields[0], fields[1]
        case [False, False]:  # LJSpeech: id|text|normalized text
            return fields[0], fields[2]
        case [False, True, False] | [False, True, False, True]:
            return fields[0], fields[3]  # id|prompt text|prompt audio|text|ground-truth audio
    raise ValueError(
        f"{line[:40]!r} is not id|text, id|text|normalized text or "
        "id|prompt text|prompt audio|text. "
        "Correct it, or add a header line that names the columns, as in id|speaker|text."
    )


def _check_three_columns(path: Path, lines: NumberedLines) -> None:
    """Reject id|speaker|text and id|text|emotion, which have as many fields as LJSpeech."""
    rows = [(line_number, _split_fields(line)) for line_number, line in lines]
    rows = [
        (line_number, row)
        for line_number, row in rows
        if len(row) == 3 and not _AUDIO_PATH.search(row[2])
    ]
    mismatched_line_numbers = [
        line_number for line_number, row in rows if not _is_normalized_form(row[1], row[2])
    ]
    if 2 * len(mismatched_line_numbers) > len(rows):
        raise UserError(
            f"{path}, line {mismatched_line_numbers[0]}: the second or the third field may be "
            "the text. Add a header line that names the columns, as in id|speaker|text or "
            "id|text|emotion."
        )


def _is_normalized_form(text: str, normalized_text: str) -> bool:
    if text == normalized_text or extract_alphanumerics(text) == extract_alphanumerics(
        normalized_text
    ):
        return True
    are_phrases = all(
        " " in field or HAN_CHARACTER.search(field) for field in (text, normalized_text)
    )
    has_abbreviation = re.search(r"[\d&%]|\. ", text) and not re.search(r"\d", normalized_text)
    words, normalized_words = (
        set(_WORD.findall(field.casefold())) for field in (text, normalized_text)
    )
    has_overlap = 2 * len(words & normalized_words) >= len(words)
    is_long_enough = len(normalized_text) >= 0.8 * len(text)
    return bool(are_phrases and has_abbreviation and has_overlap and is_long_enough)


def _match_leading_id(line: str) -> re.Match[str] | None:
    match = _LEADING_TOKEN.match(line)
    return match if match and _ID_CHARACTER.search(match["id"]) else None


def _split_kaldi_line(line: str) -> tuple[str, str]:
    if not (match := _match_leading_id(line)) or match["separator"].strip():
        raise ValueError(
            f"unlike the other lines, {line[:40]!r} has no ID. Add one, or remove the line."
        )
    return match["id"], match["text"]


def _have_kaldi_ids(path: Path, id_matches: list[re.Match[str]]) -> bool:
    """Return whether the leading tokens in `id_matches` are unambiguous IDs, not words."""
    if any(
        id_match["separator"].strip() or id_match["id"].endswith(".") for id_match in id_matches
    ):
        return False
    if all(map(_is_unambiguous_id, id_matches)) or _are_serial_ids(path, id_matches):
        return True
    are_numbers = all(re.fullmatch(r"[1-9]\d*", id_match["id"]) for id_match in id_matches)
    is_prose = are_numbers or _are_sentence_continuations(id_matches)
    return _has_kaldi_file_name(path) and _have_uniform_ids(id_matches) and not is_prose


def _are_serial_ids(path: Path, id_matches: list[re.Match[str]]) -> bool:
    """Return whether the tokens have the format of IDs, regardless of the case of the next word."""
    tokens = [id_match["id"] for id_match in id_matches]
    # A token before an auxiliary verb is likely the subject, as in "INV-2024-001 is overdue."
    subject_count = sum(bool(_AUXILIARY_VERB.match(id_match["text"])) for id_match in id_matches)
    if len(set(tokens)) < len(tokens) or 2 * subject_count > len(id_matches):
        return False
    if not _has_kaldi_file_name(path):
        return _have_uniform_ids(id_matches) and all(
            _MULTIPART_ID.fullmatch(token) and _ZERO_PADDED_NUMBER.search(token) for token in tokens
        )
    is_uniform = _have_uniform_ids(id_matches)
    return all(
        _ZERO_PADDED_NUMBER.search(token) or (is_uniform and (token[0].islower() or "_" in token))
        for token in tokens
    )


def _is_unambiguous_id(id_match: re.Match[str]) -> bool:
    token, first_character = id_match["id"], id_match["text"][:1]
    digit_count = sum(map(str.isdigit, token))
    if "\t" in id_match["separator"]:
        return not token.isdigit()
    if token.startswith("utt") and digit_count:
        return True
    # As a sentence's subject, a file name or an order number is followed by lower case or Chinese.
    if "_" in token:
        return bool(digit_count) and not first_character.islower()
    return digit_count >= _MIN_LONG_ID_DIGITS and (first_character.isupper() or not first_character)


def _may_be_ids(path: Path, id_matches: list[re.Match[str]]) -> bool:
    if _are_sentence_continuations(id_matches):
        serial_numbers = [
            int(number_match[1])
            for id_match in id_matches
            if (number_match := _LAST_NUMBER.search(id_match["id"]))
        ]
        are_long_codes = all(
            len(id_match["id"]) >= _MIN_LONG_ID_LENGTH and re.search("[A-Za-z]", id_match["id"])
            for id_match in id_matches
        )
        return len(serial_numbers) > 1 and (
            are_long_codes
            or all(
                next_number == previous_number + 1
                for previous_number, next_number in pairwise(serial_numbers)
            )
        )
    return _has_kaldi_file_name(path) or _have_uniform_ids(id_matches)


def _has_kaldi_file_name(path: Path) -> bool:
    return path.name == "text"


def _have_uniform_ids(id_matches: list[re.Match[str]]) -> bool:
    """Return whether `id_matches` has several IDs, which are all long or differ only in digits."""
    tokens = {id_match["id"] for id_match in id_matches}
    patterns = {re.sub(r"\d+", "0", token) for token in tokens}
    return len(tokens) > 1 and (len(patterns) == 1 or min(map(len, tokens)) >= _MIN_LONG_ID_LENGTH)


def _are_sentence_continuations(id_matches: list[re.Match[str]]) -> bool:
    """Return whether most texts start in lower case and end with terminal punctuation."""
    texts = [id_match["text"] for id_match in id_matches]
    prose_count = sum(text[:1].islower() and text.endswith(tuple('.!?"”')) for text in texts)
    return 2 * prose_count > len(texts)
