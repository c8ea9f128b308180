"""Read users' CSV, TSV and Excel tables, tolerating what spreadsheets and data tools write."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, ClassVar, Protocol

from ttsgauge.core.errors import UserError, raise_problems
from ttsgauge.core.labels import (
    normalize_column_name,
    normalize_label,
    normalize_typography,
    strip_invisible_characters,
)
from ttsgauge.io import excel
from ttsgauge.io.text import read_text
from ttsgauge.io.user_values import normalize_path

Cells = dict[str, str]
Rows = Iterable[tuple[int, list[str]]]  # with their line numbers

WORKBOOK_SUFFIXES = (*excel.SUFFIXES, *excel.UNSUPPORTED_SUFFIXES)
SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
SEPARATORS = ",;\t|，"
MAX_LINES_ABOVE_HEADER = 20
MAX_HEADER_LENGTH = 10_000
_MAX_LINE_BREAKS_PER_CELL = 3
# Columns of codes and numbers, which data tools rewrite.
_CODE_COLUMNS = ("speaker", "sentence", "tier", "knob", "language", "split", "rating")
_NULL_VALUES = {"NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "NA"}
_INTEGRAL_FLOAT = re.compile(r"\d+\.0")
_NEEDS_PATHLIB = re.compile(r"^[~./]|/[./]|/$")
_FORMULA_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!)")


class _SentenceRecord(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def sentence(self) -> str: ...


@dataclass(frozen=True)
class _Header:
    line_number: int
    names: list[str]
    separator: str = ""  # A workbook has none.

    def count_columns(self, columns: Iterable[str]) -> int:
        """Return how many of `columns` this header has."""
        return len(set(columns).intersection(self.names))


def read_input_table[T](
    path: Path,
    required_columns: Sequence[str],
    optional_columns: Sequence[str],
    parse_row: Callable[[Cells], T],
) -> list[tuple[int, T]]:
    """Return the line number and `parse_row(cells)` of each row.

    A missing column of `optional_columns` reads as "". `parse_row` raises ValueError for an
    invalid row. Raise UserError with the problems of all rows.
    """
    if path.suffix.lower() in excel.UNSUPPORTED_SUFFIXES:
        raise UserError(f"{path} has an unsupported workbook format. Save it as .xlsx or CSV.")
    columns = [*required_columns, *optional_columns]
    if path.suffix.lower() in excel.SUFFIXES:
        header, rows = _read_workbook_table(path, required_columns, columns)
    else:
        header, rows = _read_delimited_table(path, columns)
    _check_header(
        f"{path}, line {header.line_number}", header.names, required_columns, optional_columns
    )
    data_rows = (
        (line_number, cells)
        for line_number, cells in _strip_cells(rows)
        if line_number > header.line_number and any(cells) and not _is_header_row(header, cells)
    )
    return _parse_data_rows(
        str(path), "line", header, data_rows, required_columns, columns, parse_row
    )


def parse_rows[T](
    source: str,
    column_names: list[str],
    rows: Rows,
    required_columns: Sequence[str],
    optional_columns: Sequence[str],
    parse_row: Callable[[Cells], T],
    unit: str = "row",
) -> list[tuple[int, T]]:
    """Parse in-memory `rows` as `read_input_table` parses a file, without skipping blank rows.

    Messages name the table as `source`, and a row as `unit` and its number.
    """
    header = _Header(0, _normalize_column_names(column_names))
    _check_header(source, header.names, required_columns, optional_columns)
    columns = [*required_columns, *optional_columns]
    return _parse_data_rows(
        source, unit, header, _strip_cells(rows), required_columns, columns, parse_row
    )


def resolve_listed_file(table_path: Path, cell: str) -> str:
    """Return the absolute path of the file that `cell` names relative to `table_path`."""
    directory, file_name = _get_directory_prefix(table_path.absolute()), normalize_path(cell)
    if not file_name.isascii():
        # macOS stores accents decomposed (NFD), but the text that we read is composed (NFC).
        decomposed_name = unicodedata.normalize("NFD", file_name)
        # Path.exists would raise for a name that is too long.
        if decomposed_name != file_name and os.path.exists(Path(directory, decomposed_name)):  # noqa: PTH110
            file_name = decomposed_name
    # Most names do not need pathlib, which would take a third of the time to read a long table.
    if _NEEDS_PATHLIB.search(file_name):
        return str(directory / Path(file_name).expanduser())
    return directory + file_name


@cache
def _get_directory_prefix(table_path: Path) -> str:
    return f"{table_path.parent}/".replace("//", "/")


def unify_sentences[T: _SentenceRecord](rows: list[tuple[int, T]]) -> list[tuple[int, T]]:
    """Give sentences that differ only in typography the spelling of the first such row."""
    spellings: dict[str, str] = {}
    unified_rows = []
    for line_number, record in rows:
        spelling = spellings.setdefault(normalize_typography(record.sentence), record.sentence)
        if spelling != record.sentence:
            record = replace(record, sentence=spelling)
        unified_rows.append((line_number, record))
    return unified_rows


def find_inconsistent_spellings(
    source: str | Path, column: str, names: Iterable[tuple[int, str, str]], unit: str = "line"
) -> Iterator[str]:
    """Yield a message for each second spelling of a name, which would silently split a group.

    `names` holds (row number, scope, name). Only names of one scope are compared.
    """
    spellings: dict[tuple[str, str], tuple[int, str]] = {}
    for row_number, scope, name in names:
        key = _normalize_name(name)
        first_row_number, spelling = spellings.setdefault((scope, key), (row_number, name))
        if spelling != name:
            yield (
                f"{source}, {unit} {row_number}: the {column} '{name}' is '{spelling}' on {unit} "
                f"{first_row_number}. Use one spelling, or give two {column}s distinct names "
                f"under '{column}'."
            )


def _normalize_name(name: str) -> str:
    if name.isdecimal():  # A spreadsheet drops the zeros of 0011 when the cell is typed again.
        return name.lstrip("0") or "0"
    return normalize_typography(name).casefold()


def _strip_cells(rows: Rows) -> Rows:
    return (
        (row_number, list(map(strip_invisible_characters, cells))) for row_number, cells in rows
    )


def _parse_data_rows[T](
    source: str,
    unit: str,
    header: _Header,
    rows: Rows,
    required_columns: Sequence[str],
    columns: list[str],
    parse_row: Callable[[Cells], T],
) -> list[tuple[int, T]]:
    records, problems = [], []
    for row_number, cells in rows:
        try:
            records.append(
                (row_number, parse_row(_map_cells(cells, header, required_columns, columns)))
            )
        except ValueError as error:
            problems.append(f"{source}, {unit} {row_number}: {error}")
    raise_problems(problems)
    if not records:
        raise UserError(f"{source} has no rows below its header. Add at least one row.")
    return records


def _map_cells(
    cells: list[str], header: _Header, required_columns: Sequence[str], columns: list[str]
) -> Cells:
    """Return `cells` by column name, or raise ValueError if one of `columns` is unusable."""
    if any(cells[len(header.names) :]):
        raise ValueError(
            f"there are more cells than columns: {len(cells)} instead of {len(header.names)}. "
            f"Enclose text that contains {header.separator!r} in double quotes."
        )
    row = dict.fromkeys(columns, "") | dict(zip(header.names, cells, strict=False))
    for column in columns:
        cell = row[column]
        if cell and column in _CODE_COLUMNS:
            cell = row[column] = _normalize_code(cell)
        if not cell and column in required_columns:
            raise ValueError(f"'{column}' is empty. Fill it in, or remove the row.")
        if cell == excel.DATE_PLACEHOLDER:
            raise ValueError(
                f"the spreadsheet converted '{column}' to a date or a time. Format the column as "
                "text, and enter the value again."
            )
        if cell.startswith("#") and _FORMULA_ERROR.fullmatch(cell):
            raise ValueError(f"'{column}' contains the spreadsheet error {cell}. Enter its value.")
    return row


def _normalize_code(cell: str) -> str:
    """Convert a null marker in `cell`, such as NA, to "", and an integral float to an integer."""
    if cell in _NULL_VALUES:
        return ""
    return cell.removesuffix(".0") if _INTEGRAL_FLOAT.fullmatch(cell) else cell


def _is_header_row(header: _Header, cells: list[str]) -> bool:
    """Return whether `cells` repeat the header, as they do in concatenated tables."""
    cell_name_pairs = zip_longest(cells, header.names, fillvalue="")
    return all(
        name in (normalize_column_name(cell), normalize_label(cell))
        for cell, name in cell_name_pairs
    )


def _read_workbook_table(
    path: Path, required_columns: Sequence[str], columns: list[str]
) -> tuple[_Header, Rows]:
    """Return the header and rows of the sheet that has the most of `columns`."""
    sheets = excel.read_workbook(path) or {"": []}
    headers = {
        name: _select_header(_list_header_candidates(enumerate(rows, start=1)), columns)
        for name, rows in sheets.items()
    }
    matching_sheets = [
        name for name, header in headers.items() if set(required_columns) <= set(header.names)
    ]
    if len(matching_sheets) > 1:
        raise UserError(
            f"{path}: the sheets {', '.join(map(repr, matching_sheets))} each have the required "
            "columns. Merge them into one sheet, or hide all but one."
        )
    sheet_name = max(
        matching_sheets or headers, key=lambda name: headers[name].count_columns(columns)
    )
    return headers[sheet_name], enumerate(sheets[sheet_name], start=1)


def _read_delimited_table(path: Path, columns: list[str]) -> tuple[_Header, Rows]:
    """Return the header and rows, split at the separator that gives the most of `columns`."""
    text = read_text(path)
    top_lines = [
        line[:MAX_HEADER_LENGTH] for line in islice(io.StringIO(text), MAX_LINES_ABOVE_HEADER + 1)
    ]
    candidates: list[_Header] = []
    for separator in SEPARATORS:
        top_rows = (next(_create_reader([line], separator)) for line in top_lines)
        candidates += _list_header_candidates(enumerate(top_rows, start=1), separator)
    header = _select_header(sorted(candidates, key=lambda header: header.line_number), columns)
    if len(header.names) == 1:  # With one column, a comma is part of the text.
        header = replace(header, separator="\t")
    return header, _split_rows(path, text, header.separator)


def _create_reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split_rows(path: Path, text: str, separator: str) -> Rows:
    # The added line breaks expose an unclosed quote in the last rows.
    lines = io.StringIO(text + "\n" * (_MAX_LINE_BREAKS_PER_CELL + 1))
    line_number = 1
    try:
        for cells in _create_reader(lines, separator):
            multiline_cells = [cell for cell in cells if "\n" in cell]
            if any(_has_embedded_rows(cell, separator) for cell in multiline_cells):
                raise csv.Error
            yield line_number, cells
            line_number += 1 + sum(cell.count("\n") for cell in multiline_cells)
    except csv.Error:
        raise UserError(
            f'{path}, line {line_number}: a quote (") is never closed, or a cell is too long. '
            "Close the quote, or escape it by doubling it."
        ) from None


def _has_embedded_rows(cell: str, separator: str) -> bool:
    """Return whether an unclosed quote made `cell` include later rows, which would be lost."""
    later_lines = cell.split("\n")[1:]
    return len(later_lines) > _MAX_LINE_BREAKS_PER_CELL or any(
        line.count(separator) >= 2 for line in later_lines
    )


def _list_header_candidates(rows: Rows, separator: str = "") -> list[_Header]:
    return [
        _Header(line_number, _normalize_column_names(cells), separator)
        for line_number, cells in islice(rows, MAX_LINES_ABOVE_HEADER + 1)
    ]


def _normalize_column_names(cells: list[str]) -> list[str]:
    """Translate each alias, unless its column is present: beside `system`, 模型 is an extra."""
    labels = list(map(normalize_label, cells))
    names = map(normalize_column_name, cells)
    return [label if name in labels else name for label, name in zip(labels, names, strict=True)]


def _select_header(candidates: Iterable[_Header], columns: list[str]) -> _Header:
    """Return the first candidate that has the most of `columns`."""
    return max(candidates, key=lambda header: header.count_columns(columns), default=_Header(1, []))


def _check_header(
    location: str,
    column_names: list[str],
    required_columns: Sequence[str],
    optional_columns: Sequence[str],
) -> None:
    if missing_columns := [column for column in required_columns if column not in column_names]:
        raise UserError(
            f"{location}: the header has no column {', '.join(map(repr, missing_columns))}. "
            f"It needs {', '.join(required_columns)}, and may have {', '.join(optional_columns)}."
        )
    known_columns = {*required_columns, *optional_columns}
    for name in column_names:
        if name in known_columns and column_names.count(name) > 1:
            raise UserError(f"{location}: two columns are named '{name}'. Remove one.")
        # Ignoring a misspelled optional column would change which clips are compared.
        close_matches = get_close_matches(
            name, known_columns.difference(column_names), n=1, cutoff=0.8
        )
        if close_matches and name not in known_columns:
            raise UserError(
                f"{location}: the column '{name}' is unknown. Did you mean '{close_matches[0]}'? "
                "If not, rename it to a less similar name."
            )
