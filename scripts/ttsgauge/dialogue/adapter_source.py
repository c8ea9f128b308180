"""Locate the user's adapter class, and fingerprint the code that it runs."""

from dataclasses import dataclass
from pathlib import Path

from ttsgauge.cache.source_hash import find_imported_sources
from ttsgauge.core.hashing import compute_digest, compute_file_digest
from ttsgauge.workers.environment import Environment

DEFAULT_CLASS_NAME = "Adapter"


@dataclass(frozen=True)
class AdapterSource:
    file: Path
    class_name: str
    environment: Environment

    @classmethod
    def from_reference(cls, reference: str, python: str | None) -> AdapterSource:
        """Parse file.py:Class or file.py. Raise ValueError if `reference` has another form."""
        file_name, _, class_name = reference.rpartition(":")
        if reference.endswith(".py"):
            file_name, class_name = reference, DEFAULT_CLASS_NAME
        if not (file_name.endswith(".py") and class_name.isidentifier()):
            raise ValueError(f"write the adapter as file.py:Class, not {reference!r}.")
        file = Path(file_name).expanduser().absolute()
        return cls(file, class_name, Environment(python, paths=(str(file.parent), str(Path.cwd()))))

    def find_problem(self) -> str:
        """Return why the adapter cannot be started, or an empty string."""
        if not self.file.is_file():
            return f"{self.file} does not exist. Check the path."
        try:
            self.environment.probe_contents()
        except ValueError as error:
            return str(error)
        return ""

    def list_files(self) -> list[Path]:
        """List the adapter's file, and those of the user's that it imports."""
        return find_imported_sources(self.file, list(map(Path, self.environment.paths)))

    def compute_fingerprint(self) -> str:
        file_digests = list(map(compute_file_digest, self.list_files()))
        return compute_digest(file_digests, self.environment.compute_fingerprint())
