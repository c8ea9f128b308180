"""Script that parses the workbook on stdin under a memory limit, and prints a JSON line per sheet.

calamine allocates the whole rectangle around a sheet's cells before it reports the dimensions, and
aborts if that fails, so the limit needs a separate process. The argument is the unpacked size.
"""

import json
import resource
import sys
import unicodedata
from contextlib import suppress
from datetime import date, time, timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

# Replaces a cell that the spreadsheet converted to a date or a time, losing the typed text.
DATE_PLACEHOLDER = "#DATE_PLACEHOLDER!"
MAX_CELLS = 10_000_000
# calamine takes 32 bytes for each cell of the rectangle; the rest is for the interpreter.
_BASE_MEMORY_BYTES = 32 * MAX_CELLS + 2**25
_MEMORY_PER_UNPACKED_BYTE = 128


def main() -> None:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _limit_memory(_BASE_MEMORY_BYTES + _MEMORY_PER_UNPACKED_BYTE * int(sys.argv[1]))
    cell_count = 0
    try:
        with CalamineWorkbook.from_filelike(sys.stdin.buffer) as workbook:
            for metadata in workbook.sheets_metadata:
                if (metadata.visible, metadata.typ) != (
                    SheetVisibleEnum.Visible,
                    SheetTypeEnum.WorkSheet,
                ):
                    continue
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
                height, width = (last_index + 1 for last_index in sheet.end or (-1, -1))
                cell_count += height * width
                record = {
                    "name": metadata.name,
                    "height": height,
                    "width": width,
                    "merged_ranges": sheet.merged_cell_ranges,
                    "rows": _read_rows(sheet) if cell_count <= MAX_CELLS else None,
                }
                print(json.dumps(record))
                if cell_count > MAX_CELLS:
                    return
    except CalamineError as error:
        sys.exit(" ".join(str(error).split()))


def _limit_memory(additional_bytes: int) -> None:
    import psutil

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    limit = psutil.Process().memory_info().vms + additional_bytes
    with suppress(ValueError):  # The hard limit is already lower.
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _read_rows(sheet: CalamineSheet) -> list[list[str]]:
    """Return the rows from cell A1 on. An empty row has no cells."""
    if not sheet.start:
        return []
    leading_cells = [""] * sheet.start[
        1
    ]  # iter_rows includes leading rows, but not leading columns.
    return [
        [*leading_cells, *map(_format_cell, row)] if row.count("") < len(row) else []
        for row in sheet.iter_rows(preserve_errors=True)
    ]


def _format_cell(value: object) -> str:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel shows no more digits, and 11 is not 11.0.
    if isinstance(value, date | time | timedelta):
        return DATE_PLACEHOLDER
    return str(getattr(value, "value", value))  # An error cell has its text in `value`.


if __name__ == "__main__":
    main()
