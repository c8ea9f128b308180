"""Convert a job's named inputs or outputs, each of which Snakemake holds as a string or a list."""

from collections.abc import Iterable, Mapping
from pathlib import Path

type Files = str | Iterable[str]


def list_files(files: Files) -> list[str]:
    return [files] if isinstance(files, str) else list(files)


def list_named_paths(named_files: Mapping[str, Files]) -> dict[str, list[Path]]:
    return {name: list(map(Path, list_files(files))) for name, files in named_files.items()}
