"""Read and validate the answer files that listeners sent."""

import json
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import list_files_recursively
from ttsgauge.intensity.listening.key import NAME_LENGTH, ClipIdentity, ListeningKey
from ttsgauge.intensity.listening.terms import MAX_FAILED_CHECKS
from ttsgauge.io.text import read_text

FORMAT, FORMAT_VERSION = "ttsgauge-answers", 1
MAX_BYTES = 5 * 2**20
_MAX_TEXT_LENGTH = 200
_WRONG_FORMAT = "it is not an answer file as the page saves it"


def _validate_text(text: str) -> str:
    """Check the length in Python, since pydantic's constraints reject a lone surrogate."""
    if not text.strip() or len(text) > _MAX_TEXT_LENGTH:
        raise ValueError(f"the text is blank, or longer than {_MAX_TEXT_LENGTH} characters")
    return text


_Text = Annotated[str, AfterValidator(_validate_text)]


class Choice(BaseModel, strict=True):
    """The blinded names of a pair in the order played, and the one that the listener chose."""

    first: _Text
    second: _Text
    chosen: _Text

    @property
    def names(self) -> frozenset[str]:
        return frozenset((self.first, self.second))


class _SavedSession(BaseModel, strict=True):
    """The content of an answer file."""

    test: Annotated[str, Field(pattern=f"^[0-9a-f]{{{NAME_LENGTH}}}$")]
    session: _Text
    listener: _Text
    started: _Text
    part: Annotated[int, Field(ge=1)]
    answers: list[Choice]


class Answer(NamedTuple):
    """An unblinded choice between a clip of a lower tier and one of a higher tier."""

    lower: ClipIdentity
    higher: ClipIdentity
    chose_higher: bool
    chose_first: bool


@dataclass
class AnswerFile:
    name: str
    problem: str = ""  # the reason that none of its answers counts
    listener: str = ""
    typed_listener: str = ""  # before normalization
    test_id: str = ""
    session_id: str = ""
    started: str = ""
    choices: list[Choice] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)  # without the attention checks


def read_answer_files(answer_directory: Path, key_directory: Path) -> list[AnswerFile]:
    """Read every file under `answer_directory`, ordered by the start of its session."""
    # Of two copies, the one with the shorter name is the original.
    paths = sorted(
        list_files_recursively(answer_directory), key=lambda path: (len(str(path)), path)
    )
    files = [
        _read_answer_file(path, str(path.relative_to(answer_directory)), key_directory)
        for path in paths
    ]
    files_by_session = defaultdict(list)
    for file in files:
        if file.choices:
            files_by_session[file.test_id, file.session_id].append(file)
    for session_files in files_by_session.values():
        _reject_duplicates(session_files)
    return sorted(files, key=lambda file: file.started)


def normalize_listener(listener_code: str) -> str:
    """Map "L07" and "l7" to one ID. The page's normalizeListener must give the same result."""
    visible_text = "".join(
        character
        for character in _replace_surrogates(listener_code)
        if unicodedata.category(character) != "Cf"
    )
    # JavaScript has no casefold; this sequence has the same effect in both languages.
    casefolded_text = unicodedata.normalize("NFKC", visible_text).lower().upper().lower()
    return re.sub(r"(?<!\d)0+(?=\d)", "", " ".join(casefolded_text.split()))


def _replace_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()


def _read_answer_file(path: Path, name: str, key_directory: Path) -> AnswerFile:
    file = AnswerFile(_replace_surrogates(name))
    try:
        session = _parse_session(path)
        file.typed_listener = _replace_surrogates(session.listener)
        file.listener = normalize_listener(session.listener)
        file.test_id, file.session_id, file.started = session.test, session.session, session.started
        key = ListeningKey.read_file(key_directory, file.test_id)
        _check_choices(session, key)
        file.choices = session.answers
        file.answers = _unblind_choices(session, key)
    except ValueError as error:
        file.problem = _replace_surrogates(str(error))
    return file


def _parse_session(path: Path) -> _SavedSession:
    if not path.is_file():
        raise ValueError(_WRONG_FORMAT)
    try:
        text = read_text(path, max_bytes=MAX_BYTES)
    except UserError:
        raise ValueError(f"{_WRONG_FORMAT}, or cannot be read") from None
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        if FORMAT in text:
            raise ValueError(f"it is damaged ({error}). Ask for the file again") from None
        raise ValueError(_WRONG_FORMAT) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(_WRONG_FORMAT)
    if content.get("version") != FORMAT_VERSION:
        raise ValueError(f"it is not of version {FORMAT_VERSION}, which this ttsgauge reads")
    try:
        return _SavedSession.model_validate(content)
    except ValidationError as error:
        details = error.errors()[0]
        location = ".".join(map(str, details["loc"]))
        raise ValueError(f"it is damaged at {location}: {details['msg']}") from None


def _check_choices(session: _SavedSession, key: ListeningKey) -> None:
    """Raise ValueError unless each choice answers a different pair of the session's part."""
    if session.part > len(key.parts):
        raise ValueError(f"it is damaged: its test has no part {session.part}")
    unanswered_pairs = set(map(frozenset, key.parts[session.part - 1] + key.checks))
    for answer_number, choice in enumerate(session.answers, 1):
        if choice.names not in unanswered_pairs or choice.chosen not in choice.names:
            raise ValueError(
                f"it is damaged: answer {answer_number} is not one that the page could give"
            )
        unanswered_pairs.remove(choice.names)


def _unblind_choices(session: _SavedSession, key: ListeningKey) -> list[Answer]:
    """Return the answers, or raise ValueError if the session is incomplete or fails its checks."""
    choices, pairs = session.answers, key.parts[session.part - 1]
    question_count = len(pairs) + len(key.checks)
    # Dropout may correlate with hearing no difference, and it bypasses attention checks.
    if len(choices) < question_count:
        raise ValueError(f"it is unfinished, with {len(choices)} of {question_count} answers")
    chosen_by_pair = {choice.names: choice.chosen for choice in choices}
    failed_count = sum(chosen_by_pair[frozenset(check)] != check[-1] for check in key.checks)
    if failed_count > MAX_FAILED_CHECKS:
        raise ValueError(
            f"the listener failed {failed_count} of {len(key.checks)} attention checks"
        )
    ordered_pairs = {frozenset(pair): pair for pair in pairs}
    answers = []
    for choice in choices:
        if choice.names in ordered_pairs:
            lower_name, higher_name = ordered_pairs[choice.names]
            chose_higher, chose_first = choice.chosen == higher_name, choice.chosen == choice.first
            answers.append(
                Answer(key.clips[lower_name], key.clips[higher_name], chose_higher, chose_first)
            )
    return answers


def _reject_duplicates(session_files: list[AnswerFile]) -> None:
    """Keep the longest of one session's files, or none if they contradict each other."""
    longest_file = max(session_files, key=lambda file: len(file.choices))
    is_consistent = all(
        file.choices == longest_file.choices[: len(file.choices)] for file in session_files
    )
    for file in session_files:
        if not is_consistent:
            other_names = ", ".join(
                other_file.name for other_file in session_files if other_file is not file
            )
            file.problem = f"its session has other answers in {other_names}. Remove the edited file"
        elif file is not longest_file:
            relation = "a copy" if file.choices == longest_file.choices else "an earlier save"
            file.problem = f"it is {relation} of {longest_file.name}"
        if file.problem:
            file.answers = []
