"""Pair each labelled file with its text, from a list of texts or from a sidecar file."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import (
    extract_alphanumerics,
    is_known_emotion,
    normalize_label,
    parse_emotion,
    resolve_language,
    validate_text,
)
from ttsgauge.intensity.discovery.files import AUDIO_SUFFIXES
from ttsgauge.intensity.discovery.matching import LabelledFile, parse_level
from ttsgauge.intensity.discovery.sidecars import add_sidecar_texts, may_have_language
from ttsgauge.io.input_tables import WORKBOOK_SUFFIXES, Cells
from ttsgauge.io.text import read_text
from ttsgauge.io.text_lists import read_text_list

_ID_COLUMNS = ("file", "sentence", "id")
_FILTER_COLUMNS = ("system", "emotion", "speaker", "language")
# ESD's transcripts have the emotion as a third field.
_ID_AND_TEXT = re.compile(
    r"[(\[]?(?P<id>[\w.-]*\w)(?P<separator>\s*[|,;=:：、)\]]\s*|\s+[-–—]\s+|\.?\s+)"
    r"(?P<text>[^|\t]+)(\t+(?P<emotion>\w+))?"
)
_NUMBERED_NAME = re.compile(r"(?P<prefix>\D*)(?P<number>\d{1,9})(?P<suffix>\D*)")


@dataclass(frozen=True)
class _Entry:
    line_number: int
    text: str
    ids: tuple[str, ...]
    filters: dict[str, str]  # the labels of the clips to which it applies


def add_texts(files: list[LabelledFile], directory: Path, list_path: Path | None) -> list[str]:
    """Set the `text` label of each file that has one, and return a description of each source.

    The list at `list_path` precedes sidecar files. Raise UserError if a pairing is uncertain.
    """
    sources = []
    if list_path:
        sources.append(_add_listed_texts(files, list_path))
    sources += add_sidecar_texts([file for file in files if "text" not in file.labels], directory)
    _check_one_text_per_sweep(files)
    return sources


def _add_listed_texts(files: list[LabelledFile], path: Path) -> str:
    entries = _read_entries(path, files)
    has_ids = any(entry.ids for entry in entries)
    entries_by_id = defaultdict(list)
    # A listed path may be relative to another directory. Its name alone identifies a clip only if
    # all listed paths have the same directory, and it is not the path of another clip.
    directories = {key.rpartition("/")[0] for entry in entries for key in entry.ids if "/" in key}
    clip_paths = {_normalize_id(file.path) for file in files if "/" in file.path}
    for entry in entries:
        keys = {*entry.ids, extract_alphanumerics(entry.text)}
        for entry_id in entry.ids:
            tails = [entry_id[match.end() :] for match in re.finditer("/", entry_id)]
            is_name_sufficient = len(directories) == 1 and clip_paths.isdisjoint([entry_id, *tails])
            keys.update(tail for tail in tails if "/" in tail or is_name_sufficient)
        for key in keys:
            entries_by_id[key].append(entry)
    unpaired_files = []
    for file in files:
        candidates = (
            [entry for entry in entries_by_id.get(file_id, ()) if _applies_to(entry, file)]
            for file_id in _iter_file_ids(file)
        )
        if matches := next(filter(None, candidates), None):
            _set_text(file, matches, path)
        else:
            unpaired_files.append(file)
    if len(unpaired_files) < len(files):
        return f"from {path}, by ID"
    if not any("sentence" in file.labels for file in files):
        # Each file is compared with every entry, so repeated lines would take quadratic time.
        distinct_entries = {(entry.text, *entry.filters.items()): entry for entry in entries}
        for file in files:
            if matches := [
                entry for entry in distinct_entries.values() if _applies_to(entry, file)
            ]:
                _set_text(file, matches, path)
        return f"from {path}"
    if has_ids:
        example = next(file for file in files if "sentence" in file.labels)
        if excluded_entries := next(
            filter(None, map(entries_by_id.get, _iter_file_ids(example))), None
        ):
            raise UserError(
                f"{path}, line {excluded_entries[0].line_number}: it has the ID of {example.path}, "
                "but another system, emotion, speaker or language. Correct the list or the pattern."
            )
        first_id = next(entry.ids[0] for entry in entries if entry.ids)
        raise UserError(
            f"No entry of {path} matches a clip: {example.path} has the sentence "
            f"'{example.labels['sentence']}', and the list's first ID is '{first_id}'. Make "
            "{sentence} capture the ID, or correct the list."
        )
    return _add_texts_by_position(files, entries, path)


def _read_entries(path: Path, files: list[LabelledFile]) -> list[_Entry]:
    def parse_entry(cells: Cells) -> _Entry:
        filters = {column: cells[column] for column in _FILTER_COLUMNS if cells[column]}
        if "emotion" in filters:
            filters["emotion"] = parse_emotion(filters["emotion"])
        if "language" in filters:
            filters["language"] = resolve_language(filters["language"], "", "")
        ids = tuple(_normalize_id(cells[column]) for column in _ID_COLUMNS if cells[column])
        return _Entry(0, validate_text(cells["text"]), ids, filters)

    try:
        text_list = read_text_list(path, [*_ID_COLUMNS, *_FILTER_COLUMNS], parse_entry)
        has_ids = any(entry.ids for entry in text_list.get_values())
    except UserError:
        if entries := _read_entries_with_known_ids(path, files, trusts_pipes=True):
            return entries
        raise
    if not has_ids and (entries := _read_entries_with_known_ids(path, files)):
        return entries
    if not text_list.rows:
        raise UserError(f"{path} has no texts. Write one a line, as id|text.")
    return [replace(entry, line_number=line_number) for line_number, entry in text_list.rows]


def _read_entries_with_known_ids(
    path: Path, files: list[LabelledFile], trusts_pipes: bool = False
) -> list[_Entry]:
    """Read lines such as `s1 Hello.`, whose first word is certainly an ID if clips have it.

    Return no entries unless every line has that form, and every file has a line. With
    `trusts_pipes`, a list of id|text lines needs no line for every file.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return []
    entries, separators = [], set()
    for line_number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if not line:
            continue
        match = _ID_AND_TEXT.fullmatch(line)
        if not match or (match["emotion"] and not is_known_emotion(match["emotion"])):
            return []
        try:
            text, separator = match["text"], match["separator"].strip()
            separators.add(separator)
            if separator in (",", ";"):
                [text] = next(csv.reader([text], delimiter=separator))
            entries.append(
                _Entry(line_number, validate_text(text), (_normalize_id(match["id"]),), {})
            )
        except ValueError, csv.Error:
            return []
    if trusts_pipes and separators == {"|"}:
        return entries
    ids = {entry.ids[0] for entry in entries}
    return entries if all(ids.intersection(_iter_file_ids(file)) for file in files) else []


def _normalize_id(text: str) -> str:
    """Return a key that ignores letter case, an audio extension and a number's leading zeros."""
    key = normalize_label(text).replace("\\", "/").removeprefix("./")
    if key.endswith(AUDIO_SUFFIXES):
        key = key.rpartition(".")[0]
    return key.lstrip("0") or "0" if key.isdecimal() else key


def _iter_file_ids(file: LabelledFile) -> Iterator[str]:
    """Yield the IDs under which a list may have the text of `file`, the most specific first."""
    path = PurePosixPath(file.path)
    if "/" in file.path:
        yield _normalize_id(file.path)
    if not parse_level(path.stem):  # The knob of 1.wav is not the ID 1.
        yield _normalize_id(path.name)
    if sentence := file.labels.get("sentence"):
        if speaker := file.labels.get("speaker"):
            yield from (_normalize_id(f"{speaker}{separator}{sentence}") for separator in "_-")
        yield _normalize_id(sentence)
        if not re.search(r"\d", sentence):
            yield extract_alphanumerics(sentence)  # The name may be the text itself.


def _applies_to(entry: _Entry, file: LabelledFile) -> bool:
    return may_have_language(entry.text, file) and all(
        _normalize_id(file.labels.get(column, value)) == _normalize_id(value)
        for column, value in entry.filters.items()
    )


def _set_text(file: LabelledFile, entries: list[_Entry], path: Path) -> None:
    first_entry = entries[0]
    for entry in entries[1:]:
        if extract_alphanumerics(entry.text) != extract_alphanumerics(first_entry.text):
            remedy = (
                "Remove one, or tell them apart in a column emotion, speaker or file."
                if "sentence" in file.labels
                else "Add {sentence} to the pattern, or give the list a column emotion or file."
            )
            raise UserError(
                f"{path}, lines {first_entry.line_number} and {entry.line_number}: either may be "
                f"the text of {file.path}. {remedy}"
            )
    file.labels["text"] = first_entry.text
    if "language" in first_entry.filters:
        file.labels["language"] = first_entry.filters["language"]


def _add_texts_by_position(files: list[LabelledFile], entries: list[_Entry], path: Path) -> str:
    """Pair numbered sentences with a list that has no IDs, if only one numbering fits."""
    names = list(dict.fromkeys(file.labels.get("sentence", "") for file in files))
    indices = {names[0]: 0} if len(names) == len(entries) == 1 else _infer_indices(names, entries)
    if _have_unparsed_ids(entries, names):
        raise UserError(
            f"{path}: each line starts or ends with the name of a sentence, which may be an ID. "
            "Write each line as id|text, or add a header line that names the columns."
        )
    if not indices or not all(
        _applies_to(entries[indices[file.labels.get("sentence", "")]], file) for file in files
    ):
        raise UserError(
            f"{path} has {len(entries)} texts without IDs, and which belongs to which of the "
            f"{len(names)} sentences ({', '.join(names[:4])}) is uncertain. Start each line with "
            f"its sentence, as in {names[0]}|{entries[0].text[:40]}"
        )
    for file in files:
        _set_text(file, [entries[indices[file.labels.get("sentence", "")]]], path)
    return f'from {path}, in line order: {names[0]} is "{entries[indices[names[0]]].text[:60]}"'


def _have_unparsed_ids(entries: list[_Entry], names: list[str]) -> bool:
    """Return whether the first words of `entries`, or the last, are distinct ones of `names`."""
    word_lists = [re.findall(r"\w+", entry.text) or [""] for entry in entries]
    known_ids = set(map(_normalize_id, names))
    id_sets = ({_normalize_id(words[index]) for words in word_lists} for index in (0, -1))
    return any(len(ids) == len(entries) and ids <= known_ids for ids in id_sets)


def _infer_indices(names: list[str], entries: list[_Entry]) -> dict[str, int]:
    """Return each name's index in `entries`, if the names count exactly those from 0 or from 1."""
    matches = [match for name in names if (match := _NUMBERED_NAME.fullmatch(name))]
    if len(matches) < len(names) or len({match.group("prefix", "suffix") for match in matches}) > 1:
        return {}
    numbers = {match[0]: int(match["number"]) for match in matches}
    for first_number in (0, 1):
        if set(numbers.values()) == set(range(first_number, first_number + len(entries))):
            return {name: number - first_number for name, number in numbers.items()}
    return {}


def _check_one_text_per_sweep(files: list[LabelledFile]) -> None:
    first_files: dict[tuple[str, ...], LabelledFile] = {}
    for file in files:
        if "text" not in file.labels:
            continue
        first_file = first_files.setdefault(file.sweep_key, file)
        if len({extract_alphanumerics(item.labels["text"]) for item in (file, first_file)}) > 1:
            raise UserError(
                f"{first_file.path} and {file.path} would be compared as levels of one sentence, "
                "but their texts differ. Correct the texts, or what {sentence} captures."
            )
