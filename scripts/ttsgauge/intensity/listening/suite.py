"""The listening test of a study, as the workflow sees it."""

from collections.abc import Iterator
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import read_json, remove_file
from ttsgauge.core.hashing import compute_file_digest, compute_stat_digest, list_files_recursively
from ttsgauge.core.labels import parse_emotion
from ttsgauge.intensity.listening.config import ListeningConfig
from ttsgauge.intensity.listening.terms import STATIC_DIRECTORY
from ttsgauge.suite import PARSE_ERRORS, JobSet, RuleOutputs, Suite

# The directory that is sent to listeners, and the tables that only exist while there are answers.
PAGE_DIRECTORY = "listening"
ANSWER_TABLES = {name: f"listening_{name}.csv" for name in ("summary", "files", "choices")}


class ListeningSuite(Suite):
    """`language` is the study's. `has_clips` says whether the study scores any system."""

    def __init__(
        self, config: ListeningConfig, language: str, has_clips: bool, results: Path
    ) -> None:
        self._results = results
        self._has_clips = has_clips
        self.config = config.replace_fields(
            language=config.language or language,
            answers=str(Path(config.answers).expanduser()),
            keys=str(Path(config.keys).expanduser()),
        )
        if has_clips:
            self._check_directories()
            self._normalize_emotions()
        self.answer_files = _list_files(self.config.answers) if has_clips else []

    def _check_directories(self) -> None:
        page_directory = (self._results / PAGE_DIRECTORY).resolve()
        for key, path in (("answers", self.config.answers), ("keys", self.config.keys)):
            if Path(path).is_file():
                raise UserError(f"listening.{key}: {path} is a file. Specify a directory.")
            directory = Path(path).resolve()
            if directory.is_relative_to(page_directory) or page_directory.is_relative_to(directory):
                raise UserError(
                    f"listening.{key}: {path} overlaps {page_directory}, which is distributed to "
                    "listeners. Specify a separate directory."
                )

    def _normalize_emotions(self) -> None:
        if self.config.emotions:
            try:
                emotions = list(map(parse_emotion, self.config.emotions))
            except ValueError as error:
                raise UserError(f"listening.emotions: {error}") from None
            self.config = self.config.replace_fields(emotions=emotions)

    def check_has_clips(self) -> None:
        if not self._has_clips:
            raise UserError("A listening test needs a full run of a study that has `systems`.")

    def compute_page_fingerprint(self) -> list[str]:
        return list(map(compute_file_digest, list_files_recursively(STATIC_DIRECTORY)))

    def compute_answers_fingerprint(self) -> str:
        return compute_stat_digest([*self.answer_files, *_list_files(self.config.keys)])

    def find_outdated_files(self, outputs: RuleOutputs) -> Iterator[Path]:
        """Yield the page if its key or an audio file, which are undeclared outputs, is missing."""
        for record in outputs.get_paths("listening_test", "record"):
            try:
                files = read_json(record)["files"]
                is_complete = files and all(Path(file).exists() for file in files)
            except (OSError, *PARSE_ERRORS):
                is_complete = False
            if not is_complete:
                yield from outputs.get_paths("listening_test", "page")

    def prepare_run(self, jobs: JobSet) -> None:
        """Remove the answer tables if no answer file exists, since no job replaces them."""
        if self._has_clips and not self.answer_files:
            for name in ANSWER_TABLES.values():
                remove_file(self._results / name)


def _list_files(directory: str) -> list[Path]:
    return list_files_recursively(Path(directory)) if Path(directory).is_dir() else []
