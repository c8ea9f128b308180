"""The interface of a corpus: a list of recordings, each assigned to a split."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_stat_digest
from ttsgauge.io.text import ENCODING
from ttsgauge.io.user_values import parse_number

TRAIN, EVALUATION, TEST = "train", "evaluation", "test"


@dataclass(frozen=True)
class Recording:
    """One utterance. The field names are the columns of the corpus index."""

    file: str  # empty where the corpus has the text but not the audio
    speaker: str
    emotion: str
    language: str
    split: str  # scales are fitted on `train`; the other splits give the anchors
    sentence: str
    text: str
    tier: str = ""
    note: str = ""
    rating: float | None = None  # the emotion's intensity, as rated by the corpus's listeners


class Corpus(ABC):
    title: ClassVar[str]
    credit: ClassVar[str]
    license: ClassVar[str]
    download_instructions: ClassVar[str] = "Point it at your copy."
    test_sentence_count: ClassVar[int] = 30  # approximate, per emotion; used to size shards
    # By language, the speaker whose test sentences are synthesized. The default is all speakers.
    default_speakers: ClassVar[dict[str, str]] = {}

    def __init__(self, path: Path, default_language: str = "en") -> None:
        self.path = path.expanduser().absolute()
        self.default_language = default_language
        self.encoding = ENCODING.get()  # Its files are read later, outside the caller's context.

    @abstractmethod
    def list_files(self) -> Iterable[Path]:
        """List every file that `read_recordings` or a scale depends on."""

    @abstractmethod
    def read_recordings(self) -> list[Recording]:
        """Read the corpus's metadata. Raise UserError if it is missing or invalid."""

    def compute_stat_digest(self) -> str:
        """Return a digest that changes when one of the corpus's files does."""
        try:
            return compute_stat_digest(self.list_files())
        except UserError, OSError:
            return ""  # The preflight stops the run.


def parse_number_cell(cells: dict[str, str], column: str) -> float:
    """Return the number in `column` of a table row, or raise ValueError."""
    if (number := parse_number(cells[column])) is None:
        raise ValueError(f"'{cells[column]}' under '{column}' is no number. Correct it.")
    return number
