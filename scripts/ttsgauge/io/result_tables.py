"""Write result tables as CSV, and read them back without type inference."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ttsgauge.core.credentials import redact_secrets
from ttsgauge.core.filesystem import write_atomically

# A spreadsheet would run such a cell as a formula; a leading apostrophe keeps it text.
_FORMULA = re.compile(r"^(?='*[=+\-@\t])")
_ESCAPED_FORMULA = re.compile(r"^'(?='*[=+\-@\t])")
# Only these are masked. Other columns are numbers, join keys or the user's own input.
_MESSAGE_COLUMNS = ["reason", "problem", "detail", "outcome"]


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write `table`. A `file` below its directory is made relative, so the directory can move."""
    write_atomically(path, encode_table(table, f"{path.absolute().parent}/"))


def encode_table(table: pd.DataFrame, file_prefix: str = "") -> bytes:
    """Return the file content of `table`, with its cells escaped and `file_prefix` removed."""
    columns: dict[str, Any] = {}
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            columns[str(name)] = column.array
            continue
        cells = column.tolist()
        texts = {cell: cell for cell in cells if isinstance(cell, str)}
        if name == "file":
            texts = {cell: cell.removeprefix(file_prefix) for cell in texts}
        elif name in _MESSAGE_COLUMNS:
            texts = {cell: redact_secrets(cell) for cell in texts}
        texts = {cell: _escape_cell(text) for cell, text in texts.items()}
        columns[str(name)] = [texts[cell] if isinstance(cell, str) else cell for cell in cells]
    return encode_csv(pd.DataFrame(columns))


def encode_csv(table: pd.DataFrame) -> bytes:
    """Return the file content of `table`, whose cells must already be escaped."""
    text = table.to_csv(index=False, lineterminator="\n")
    # Without a byte-order mark, Excel reads it in the system's code page.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _escape_cell(text: str) -> str:
    # pandas leaves a lone CR unquoted, which would end the row, and truncates a cell at a NUL.
    return _FORMULA.sub("'", text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", " "))


def read_table(
    path: Path, numeric_columns: Collection[str] | Callable[[str], bool] = ()
) -> pd.DataFrame:
    """Read a table that `write_table` wrote.

    The columns that `numeric_columns` names or accepts are floats, NaN where empty. All others are
    text, and each `file` is absolute.
    """
    is_numeric = numeric_columns if callable(numeric_columns) else numeric_columns.__contains__
    table = pd.read_csv(path, dtype=object, keep_default_na=False, skip_blank_lines=False)
    columns: dict[str, Any] = {}
    for name, cells in zip(table.columns, table.to_numpy().T, strict=True):
        if is_numeric(name):
            columns[name] = np.array([float(cell or "nan") for cell in cells], dtype=float)
            continue
        texts = {cell: _ESCAPED_FORMULA.sub("", cell) for cell in set(cells)}
        if name == "file":
            directory = path.absolute().parent
            texts = {cell: str(directory / file) if file else "" for cell, file in texts.items()}
        columns[name] = pd.array([texts[cell] for cell in cells], dtype="str")
    return pd.DataFrame(columns)
