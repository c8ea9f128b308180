"""Load a directory of templates or of runnable cases, in X-Talk's layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from ttsgauge.core.errors import UserError, find_closest_match, raise_problems
from ttsgauge.dialogue.cases.criteria import read_criteria
from ttsgauge.dialogue.cases.script import ScriptLine, read_script
from ttsgauge.dialogue.config import Criteria

SCRIPT_FILENAME, CRITERIA_FILENAME = "timestamp.txt", "criteria.yaml"
# In order of precedence. A generated test set uses the first name of each.
TEST_CONFIG_FILENAMES = ("test_config.json", "testing_config.json", "config.json")
TTS_CONFIG_FILENAMES = ("tts_config.json", "config.json", "sample_local.json")
MAX_NAME_BYTES = 200  # below the file system's limit, because result files add suffixes


@dataclass(frozen=True)
class Case:
    name: str
    lines: list[ScriptLine]
    criteria: Criteria
    script_path: Path
    criteria_path: Path | None

    @property
    def input_files(self) -> list[Path]:
        audio_paths = (line.audio_path for line in self.lines)
        return [path for path in (self.script_path, self.criteria_path, *audio_paths) if path]


class CaseDirectory:
    """A runnable test set or, without `runnable`, a directory of templates.

    The constructor reads every case, and raises UserError with all validation errors.
    """

    def __init__(self, root: Path, runnable: bool) -> None:
        if not root.is_dir():
            raise UserError(f"{root} is not a directory. Specify the cases' parent directory.")
        self.root = root
        self.cases: list[Case] = []
        self.skipped_names: list[str] = []  # subdirectories without a script
        problems = []
        for directory in sorted(filter(Path.is_dir, root.iterdir())):
            try:
                if case := _read_case(directory, runnable):
                    self.cases.append(case)
                elif not directory.name.startswith((".", "__")):
                    self.skipped_names.append(directory.name)
            except UserError as error:
                problems += str(error).splitlines()
        raise_problems(problems)
        if not self.cases:
            remedy = "Name its parent directory" if (root / SCRIPT_FILENAME).exists() else "Add one"
            raise UserError(f"{root} has no case: a directory with a {SCRIPT_FILENAME}. {remedy}.")

    @property
    def lines(self) -> list[ScriptLine]:
        return [line for case in self.cases for line in case.lines]

    @property
    def json_files(self) -> list[Path]:
        return [path for path in _list_visible_files(self.root) if path.suffix.lower() == ".json"]

    @property
    def input_files(self) -> list[Path]:
        return [*(path for case in self.cases for path in case.input_files), *self.json_files]

    def select_cases(self, case_names: Sequence[str]) -> list[Case]:
        """Return the cases in `case_names`, or all if empty. Raise UserError for unknown names."""
        known_names = [case.name for case in self.cases]
        raise_problems(
            [
                f"{self.root} has no case '{name}'. Did you mean "
                f"'{find_closest_match(name, known_names)}'?"
                for name in case_names
                if name not in known_names
            ]
        )
        return [case for case in self.cases if not case_names or case.name in case_names]

    def find_config_file(self, filenames: Sequence[str]) -> Path | None:
        """Return the first of `filenames` or, as in X-Talk, a single JSON file of any name.

        Raise UserError if there are several JSON files and none is in `filenames`.
        """
        paths_by_name = {path.name.lower(): path for path in self.json_files}
        if len(paths_by_name) < 2:
            return next(iter(paths_by_name.values()), None)
        for filename in filenames:
            if filename in paths_by_name:
                return paths_by_name[filename]
        raise UserError(
            f"{self.root} has several JSON files ({', '.join(paths_by_name)}), and none is named "
            f"{filenames[0]}. Rename the config file, or remove the unused JSON files."
        )


def _read_case(directory: Path, is_runnable: bool) -> Case | None:
    """Return None if `directory` has neither a script nor criteria."""
    paths_by_name = {path.name.lower(): path for path in _list_visible_files(directory)}
    script_path = _find_case_file(paths_by_name, SCRIPT_FILENAME)
    criteria_path = _find_case_file(paths_by_name, CRITERIA_FILENAME, "criteria.yml")
    if not script_path:
        if criteria_path:
            raise UserError(f"{directory} has criteria but no {SCRIPT_FILENAME}. Add it.")
        return None
    encoded_name = directory.name.encode(errors="replace")
    if len(encoded_name) > MAX_NAME_BYTES or encoded_name.decode() != directory.name:
        raise UserError(f"The name of {directory!r} is too long, or is not UTF-8. Rename it.")
    lines = read_script(script_path, is_runnable)
    criteria = read_criteria(criteria_path, lines)
    return Case(directory.name, lines, criteria, script_path, criteria_path)


def _list_visible_files(directory: Path) -> list[Path]:
    paths = directory.iterdir()
    return sorted(path for path in paths if path.is_file() and not path.name.startswith("."))


def _find_case_file(paths_by_name: dict[str, Path], *filenames: str) -> Path | None:
    """Return the first of `filenames` that exists.

    Raise UserError for a similar name, since a typo would silently drop a case or its criteria.
    """
    for filename in filenames:
        if filename in paths_by_name:
            return paths_by_name[filename]
    candidate_names = [name for name in paths_by_name if name.endswith((".txt", ".yaml", ".yml"))]
    if similar_names := get_close_matches(filenames[0], candidate_names, n=1, cutoff=0.8):
        raise UserError(
            f"{paths_by_name[similar_names[0]]} would be ignored. Rename it to {filenames[0]}."
        )
    return None
