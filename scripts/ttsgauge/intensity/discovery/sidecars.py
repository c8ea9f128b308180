"""Read each labelled file's text from a .txt or .lab file beside it."""

import os
import re
from collections import defaultdict
from functools import cache
from pathlib import Path, PurePosixPath

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import (
    HAN_CHARACTER,
    extract_alphanumerics,
    validate_text,
)
from ttsgauge.intensity.discovery.matching import LabelledFile
from ttsgauge.io.text import read_text

_SIDECAR_SUFFIXES = (".txt", ".lab")
_MAX_SIDECAR_BYTES = 2**20
_ALIGNMENT_LINE = re.compile(r"^\s*[\d.]+\s+[\d.]+\s+\S", re.MULTILINE)
_SCRIPTS = {"en": re.compile("[A-Za-z]"), "zh": HAN_CHARACTER}


def add_sidecar_texts(files: list[LabelledFile], directory: Path) -> list[str]:
    """Read CLIP.txt, or else SENTENCE.txt in or above the clip's directory.

    Return a description of the source, and of each kind of sidecar file that is not a clip's text.
    """

    @cache
    def index_sidecars(subdirectory: PurePosixPath) -> dict[str, list[Path]]:
        sidecars = defaultdict(list)
        for name in sorted(os.listdir(directory / subdirectory)):  # noqa: PTH208
            path = directory / subdirectory / name
            if name.lower().endswith(_SIDECAR_SUFFIXES) and path.is_file():
                sidecars[path.stem].append(path)
        return sidecars

    read_sidecar = cache(_read_sidecar)
    ignored_sidecars: dict[str, Path] = {}  # the first one for each reason
    for file in files:
        path = PurePosixPath(file.path)
        # LibriTTS has CLIP.normalized.txt.
        keys = [(path.parent, stem) for stem in (path.stem, path.name, f"{path.stem}.normalized")]
        if sentence := file.labels.get("sentence"):
            keys += [(parent, sentence) for parent in path.parents]
        sidecars = next(
            filter(None, (index_sidecars(parent).get(stem) for parent, stem in keys)), []
        )
        texts = []
        for sidecar in sidecars:
            if (text := read_sidecar(sidecar)) is None:
                ignored_sidecars.setdefault("a time alignment", sidecar)
            elif not may_have_language(text, file):
                ignored_sidecars.setdefault("in another language than the clip", sidecar)
            elif text:
                texts.append(text)
        if len(set(map(extract_alphanumerics, texts))) > 1:
            raise UserError(f"{sidecars[0]} and {sidecars[1]} have different texts. Remove one.")
        if texts:
            file.labels["text"] = texts[-1]
    has_texts = any("text" in file.labels for file in files)
    return ["from .txt or .lab files beside the clips"] * has_texts + [
        f"not from files such as {sidecar.relative_to(directory)}, which is {reason}"
        for reason, sidecar in ignored_sidecars.items()
    ]


def _read_sidecar(path: Path) -> str | None:
    """Return the text in `path`, or None if it is a time alignment."""
    content = read_text(path, max_bytes=_MAX_SIDECAR_BYTES)
    if len(_ALIGNMENT_LINE.findall(content)) > 1:
        return None
    try:
        return validate_text(content)
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None


def may_have_language(text: str, file: LabelledFile) -> bool:
    """Return False if `file` has a language, and `text` only letters of another script."""
    script = _SCRIPTS.get(file.labels.get("language", ""))
    return not script or bool(script.search(text)) or not any(map(str.isalpha, text))
