"""A test's key, which maps blinded file names to clips. Listeners never get it."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ttsgauge.core.filesystem import read_json, write_json
from ttsgauge.core.hashing import compute_digest

FORMAT, FORMAT_VERSION = "ttsgauge-listening-key", 1
NAME_LENGTH = 16

type Pair = tuple[str, str]  # two blinded names, the correct answer last


class ClipIdentity(NamedTuple):
    """The columns that identify a clip and its audio. The field names are stored in key files."""

    system: str
    emotion: str
    tier: str
    language: str
    speaker: str
    sentence: str
    sha256: str


@dataclass(frozen=True)
class ListeningKey:
    clips: dict[str, ClipIdentity]  # by blinded name
    parts: list[list[Pair]]  # A listener hears one part, and every attention check.
    checks: list[Pair]

    @cached_property
    def test_id(self) -> str:
        """A digest of the content, so that a new test never overwrites an earlier one's key."""
        return compute_digest(self.clips, self.parts, self.checks)[:NAME_LENGTH]

    def write_file(self, directory: Path) -> Path:
        """Store the key in `directory` under its test ID, and return the file's path."""
        path = directory / f"{self.test_id}.json"
        with suppress(ValueError):
            if self.read_file(directory, self.test_id) == self:
                return path  # A new modification time would rerun the scoring of the answers.
        clips = {name: clip._asdict() for name, clip in self.clips.items()}
        header = {"format": FORMAT, "version": FORMAT_VERSION}
        write_json(path, header | asdict(self) | {"clips": clips})
        return path

    @classmethod
    def read_file(cls, directory: Path, test_id: str) -> ListeningKey:
        """Read the key of `test_id`. On failure, raise ValueError with an answer file's remark."""
        path = directory / f"{test_id}.json"
        if not path.is_file():
            raise ValueError(
                f"it answers another test: there is no key {path}. If it belongs to this study, "
                "copy the key from where its page was built"
            )
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            stored_fields = read_json(path)
            key = cls(
                clips={name: ClipIdentity(**clip) for name, clip in stored_fields["clips"].items()},
                parts=[list(map(tuple, part)) for part in stored_fields["parts"]],
                checks=list(map(tuple, stored_fields["checks"])),
            )
            if stored_fields["version"] == FORMAT_VERSION and key.test_id == test_id:
                return key
        raise ValueError(f"its key, {path}, is damaged or from a newer ttsgauge. Restore it")
