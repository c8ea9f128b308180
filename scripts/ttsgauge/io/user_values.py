"""Parse the numbers and paths that users type."""

import math
import os
import re
from pathlib import Path

from ttsgauge.core.labels import normalize_label

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")
_WINDOWS_ROOT = re.compile(r'"?(?:[A-Za-z]:[\\/]|\\\\)')  # a drive or a network share


def parse_number(text: str) -> float | None:
    """Return the finite number in `text`, or None. A comma is a decimal separator.

    Raise ValueError if the comma may also be a thousands separator.
    """
    normalized_text = normalize_label(text).replace("−", "-")
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", normalized_text):
        raise ValueError(f"'{text}' can be read two ways. Write it without a comma.")
    try:
        number = float(normalized_text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in normalized_text else None


def normalize_path(text: str) -> str:
    """Return `text` with forward slashes. Raise ValueError if it is an invalid path."""
    if _CONTROL_CHARACTER.search(text):
        raise ValueError(
            f"the path {text[:200]!r} contains a control character, possibly from a backslash "
            "escape within double quotes. Write it with forward slashes."
        )
    if _WINDOWS_ROOT.match(text):
        raise ValueError(
            f"{text[:200]} is on a Windows drive, which this host does not have. Write a "
            "relative path, or one that starts with /."
        )
    path = text.replace("\\", "/")
    # pathlib raises where no user has that name.
    if "~" in path and os.path.expanduser(Path(path)).startswith("~"):  # noqa: PTH111
        raise ValueError(f"{text[:200]} matches no home directory. Write ~/, or rename the file.")
    return path
