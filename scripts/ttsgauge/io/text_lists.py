"""Read a list of texts: a table, JSON, lines with utterance IDs, or one text a line."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ttsgauge.core.errors import UserError, raise_problems
from ttsgauge.core.labels import normalize_column_name, strip_invisible_characters
from ttsgauge.io import input_tables
from ttsgauge.io.config_file import describe_json_error
from ttsgauge.io.input_tables import Cells
from ttsgauge.io.text import read_text
from ttsgauge.io.utterance_ids import PLAIN_TEXT_REMEDY, choose_line_splitter

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_OBJECT_START = re.compile(r"""[\[\s]*\{\s*(["'][^"']*["']\s*:|$)""")
_JSON_ARRAY_START = re.compile(r"""\s*\[\s*["{\]]""")
_JSON_EXAMPLE = 'Write one object a line, as in {"id": "hello", "text": "Hello."}.'
_KNOWN_COLUMNS = {"text", "id", "sentence", "language", "emotion", "speaker", "kind", "file"}
# Column names of other tools. A header with these must not be synthesized as a sentence.
_TEXT_SYNONYMS = {"sentence", "sentences", "transcript", "transcription", "utterance", "texts"}
_HEADER_WORDS = {
    *_KNOWN_COLUMNS,
    *_TEXT_SYNONYMS,
    *("utt", "utt_id", "key", "name", "path", "wav", "audio", "filename", "label", "spk"),
}
_COMMENT = re.compile(r"#+(\s|$)")


@dataclass
class TextList[T]:
    source: str  # the file or the config key, for messages
    unit: str  # what the numbers count: "line" or "item"
    rows: list[tuple[int, T]] = field(default_factory=list)
    problems: list[tuple[int, str]] = field(default_factory=list)

    def add_problem(self, entry_number: int, description: str, separator: str = ": ") -> None:
        self.problems.append(
            (entry_number, f"{self.source}, {self.unit} {entry_number}{separator}{description}")
        )

    def get_values(self) -> list[T]:
        """Return the parsed entries, or raise UserError with every problem, in file order."""
        raise_problems([message for _, message in sorted(self.problems)])
        return [value for _, value in self.rows]


def read_text_list[T](
    path: Path, optional_columns: Sequence[str], parse_cells: Callable[[Cells], T]
) -> TextList[T]:
    """Call `parse_cells` with each entry's `text` and `optional_columns`.

    Outside a table, an entry's ID is passed both as `id` and as `sentence`.
    """

    def read_table() -> TextList[T]:
        rows = input_tables.read_input_table(path, ["text"], optional_columns, parse_cells)
        return TextList(str(path), "line", rows)

    def parse_numbered_entries[E](
        unit: str, entries: Iterable[tuple[int, E]], get_cells: Callable[[E], Cells]
    ) -> TextList[T]:
        defaults = dict.fromkeys(optional_columns, "")
        return parse_entries(
            str(path), unit, entries, lambda entry: parse_cells(defaults | get_cells(entry))
        )

    suffix = path.suffix.lower()
    if suffix in input_tables.WORKBOOK_SUFFIXES:
        return read_table()
    content = read_text(path)
    lines = [
        (line_number, line)
        for line_number, line in enumerate(map(strip_invisible_characters, content.split("\n")), 1)
        if line
    ]
    is_table = suffix in input_tables.SUFFIXES
    if not is_table:
        if (items := _load_json_array(path, content)) is not None:
            return parse_numbered_entries("item", enumerate(items, 1), _get_json_cells)
        if suffix in _JSON_SUFFIXES or any(_JSON_OBJECT_START.match(line) for _, line in lines):
            json_lines = [
                (line_number, line)
                for line_number, line in lines
                if not line.startswith(("#", "//"))
            ]
            return parse_numbered_entries("line", json_lines, _parse_json_line)
    top_lines = [line for _, line in lines[: input_tables.MAX_LINES_ABOVE_HEADER + 1]]
    if any(_is_header(line, index == 0) for index, line in enumerate(top_lines)):
        return read_table()
    data_lines = [
        (line_number, line)
        for line_number, line in lines
        if line.strip("|") and not _COMMENT.match(line)
    ]
    if split_line := choose_line_splitter(path, data_lines, is_table):
        return parse_numbered_entries(
            "line", data_lines, lambda line: _get_id_cells(*split_line(line))
        )
    # Without a header, the other cells of a tab-separated row would be synthesized too.
    if is_table or (lines and all("\t" in line for _, line in lines)):
        return read_table()
    return parse_numbered_entries("line", lines, _get_plain_cells)


def parse_entries[E, T](
    source: str, unit: str, entries: Iterable[tuple[int, E]], parse_entry: Callable[[E], T]
) -> TextList[T]:
    """Parse numbered entries, and record each ValueError as a problem."""
    text_list = TextList[T](source, unit)
    for entry_number, entry in entries:
        try:
            text_list.rows.append((entry_number, parse_entry(entry)))
        except ValueError as error:
            text_list.add_problem(entry_number, str(error))
    return text_list


def _is_header(line: str, is_first_line: bool) -> bool:
    """Distinguish a table's header from a sentence that has the word "text" between commas."""
    for separator in input_tables.SEPARATORS:
        cells = line[: input_tables.MAX_HEADER_LENGTH].split(separator)
        columns = {normalize_column_name(cell.strip('" ')) for cell in cells}
        if is_first_line and _are_column_names(line, columns):
            return True
        if len(cells) == 1 or separator == "\t":
            if "text" in columns and (is_first_line or len(cells) > 1):
                return True
        elif not line.endswith(tuple(".!?。！？")):
            is_unspaced = separator != "，" and f"{separator} " not in line
            if len(columns & _KNOWN_COLUMNS) > 1 and (is_first_line or is_unspaced):
                return True
            if "text" in columns and is_unspaced and (is_first_line or " " not in line):
                return True
    return False


def _are_column_names(line: str, columns: set[str]) -> bool:
    if len(columns) == 1:
        return columns <= _TEXT_SYNONYMS
    are_identifiers = line.isascii() and " " not in line and all(map(str.isidentifier, columns))
    return columns <= _HEADER_WORDS or (are_identifiers and bool(columns & _TEXT_SYNONYMS))


def _get_plain_cells(line: str) -> Cells:
    if _COMMENT.match(line):
        raise ValueError(
            f"the comment {line[:40]!r} would be synthesized. Remove it. {PLAIN_TEXT_REMEDY}"
        )
    return {"text": line}


def _get_id_cells(utterance_id: str, text: str) -> Cells:
    return {"id": utterance_id, "sentence": utterance_id, "text": text}


def _load_json_array(path: Path, content: str) -> list[Any] | None:
    if not _JSON_ARRAY_START.match(content):
        return None
    try:
        return list(json.loads(content))
    except (ValueError, RecursionError) as error:
        if path.suffix.lower() not in _JSON_SUFFIXES and not content.rstrip().endswith("]"):
            return None  # A sentence may start with a tag in brackets.
        line_number = getattr(error, "lineno", 1)
        raise UserError(f"{path}, line {line_number}: {describe_json_error(error)}") from None


def _parse_json_line(line: str) -> Cells:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        raise ValueError(f"this is not JSON ({reason}). {_JSON_EXAMPLE}") from None
    return _get_json_cells(entry)


def _get_json_cells(entry: Any) -> Cells:
    if isinstance(entry, str):
        return {"text": entry}
    values = (
        {normalize_column_name(key): value for key, value in entry.items()}
        if isinstance(entry, dict)
        else {}
    )
    if not isinstance(values.get("text"), str):
        raise ValueError(f"it needs a string under 'text'. {_JSON_EXAMPLE}")
    cells = {}
    for column, value in values.items():
        if column in _KNOWN_COLUMNS and value is not None:
            if isinstance(value, list | dict):
                raise ValueError(f"'{column}' must be a string or a number. {_JSON_EXAMPLE}")
            cells[column] = strip_invisible_characters(str(value))
    return cells | {"sentence": cells.get("sentence") or cells.get("id", "")}
