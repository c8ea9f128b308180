"""Read Excel workbooks as rows of text."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.io import excel_process
from ttsgauge.io.excel_process import DATE_PLACEHOLDER as DATE_PLACEHOLDER
from ttsgauge.io.excel_process import MAX_CELLS
from ttsgauge.io.text import MAX_FILE_BYTES, check_file_size, check_line_count

SUFFIXES = (".xlsx", ".xlsm", ".xls")
# calamine does not report an .ods file's merged cells, which would be read as empty.
UNSUPPORTED_SUFFIXES = (".ods", ".xlsb", ".numbers", ".et")


def read_workbook(path: Path) -> dict[str, list[list[str]]]:
    """Return the rows of each visible sheet, from row 1, by sheet name."""
    try:
        unpacked_size = _measure_unpacked_size(path)
        with path.open("rb") as file:
            command = [sys.executable, "-P", excel_process.__file__, str(unpacked_size)]
            process = subprocess.run(command, stdin=file, capture_output=True, check=False)
    except zipfile.BadZipFile as error:
        raise _build_unreadable_error(path, str(error)) from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if process.returncode:
        reason = process.stderr.decode(errors="replace").strip()
        # Rust's allocator aborts the process with the first message.
        if "memory allocation of" in reason or "MemoryError" in reason:
            raise _build_span_error(path)
        raise _build_unreadable_error(
            path, reason.rpartition("\n")[2] or f"exit status {process.returncode}"
        )
    sheets = {}
    for sheet in map(json.loads, process.stdout.splitlines()):
        check_line_count(path, sheet["height"])
        if sheet["rows"] is None:
            raise _build_span_error(path)
        rows = sheets[sheet["name"]] = sheet["rows"]
        for row in rows:
            row += [""] * (sheet["width"] - len(row))
        # A cell that is merged down over several rows applies to each of them.
        for (top, left), (bottom, _) in sheet["merged_ranges"]:
            for row in rows[top + 1 : bottom + 1] if left < sheet["width"] else ():
                row[left] = rows[top][left]
    return sheets


def _measure_unpacked_size(path: Path) -> int:
    check_file_size(path)
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        unpacked_size = sum(member.file_size for member in archive.infolist())
    if unpacked_size > MAX_FILE_BYTES:
        raise UserError(f"{path} unpacks to over {MAX_FILE_BYTES >> 20} MB. Save its table as CSV.")
    return unpacked_size


def _build_span_error(path: Path) -> UserError:
    return UserError(f"{path} spans over {MAX_CELLS:,} cells. Clear the cells outside its table.")


def _build_unreadable_error(path: Path, reason: str) -> UserError:
    return UserError(
        f"{path} is not readable as a workbook ({reason}). Save it again as .xlsx or CSV, with "
        "no password and no cells far from its table."
    )
