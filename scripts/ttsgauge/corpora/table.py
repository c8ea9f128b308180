"""Any corpus, as a table that lists its files."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ttsgauge.core.errors import raise_problems
from ttsgauge.core.labels import (
    NEUTRAL,
    TIERS,
    normalize_label,
    parse_emotion,
    parse_tier,
    resolve_language,
    validate_name,
    validate_text,
)
from ttsgauge.corpora.base import EVALUATION, TEST, TRAIN, Corpus, Recording, parse_number_cell
from ttsgauge.io.input_tables import (
    Cells,
    find_inconsistent_spellings,
    read_input_table,
    resolve_listed_file,
    unify_sentences,
)
from ttsgauge.io.text import ENCODING

HOLDOUT_INTERVAL = 4
_SPLITS = {
    "": "",
    **dict.fromkeys(("train", "training", "训练", "训练集"), TRAIN),
    **dict.fromkeys(("evaluation", "eval", "dev", "validation", "valid", "val"), EVALUATION),
    **dict.fromkeys(("验证", "验证集"), EVALUATION),
    **dict.fromkeys(("test", "测试", "测试集"), TEST),
}


class TableCorpus(Corpus):
    title = "a corpus of our own"
    credit = ""
    license = ""

    def list_files(self) -> list[Path]:
        return [self.path, *(Path(recording.file) for recording in self.read_recordings())]

    def read_recordings(self) -> list[Recording]:
        optional_columns = ("speaker", "text", "sentence", "language", "split", "tier", "rating")
        with ENCODING.set(self.encoding):
            rows = unify_sentences(
                read_input_table(self.path, ("file", "emotion"), optional_columns, self._parse_row)
            )
        has_splits = any(recording.split for _, recording in rows)
        # A speaker under two names could be in both the training and the test split.
        speakers = (
            (line_number, recording.language, recording.speaker) for line_number, recording in rows
        )
        problems = list(find_inconsistent_spellings(self.path, "speaker", speakers))
        first_line_numbers: dict[object, int] = {}
        for line_number, recording in rows:
            location = f"{self.path}, line {line_number}"
            if (
                first_line_number := first_line_numbers.setdefault(recording.file, line_number)
            ) != line_number:
                problems.append(
                    f"{location}: line {first_line_number} lists the same file. Remove one."
                )
            labels = replace(recording, file="", split="", text="", rating=None)
            if (
                recording.tier
                and (first_line_number := first_line_numbers.setdefault(labels, line_number))
                != line_number
            ):
                problems.append(
                    f"{location}: line {first_line_number} has the same emotion, tier, speaker and "
                    "sentence. Remove one, or distinguish them in a 'sentence' column."
                )
            if has_splits and not recording.split:
                problems.append(
                    f"{location}: 'split' is empty. Fill it in on every row, or on none."
                )
        raise_problems(problems)
        recordings = [recording for _, recording in rows]
        return recordings if has_splits else _assign_splits(recordings)

    def _parse_row(self, cells: Cells) -> Recording:
        if normalize_label(cells["split"]) not in _SPLITS:
            raise ValueError(
                f"the split '{cells['split']}' is unknown. Use train, evaluation or test."
            )
        text, emotion = validate_text(cells["text"]), parse_emotion(cells["emotion"])
        tier = parse_tier(cells["tier"]) if cells["tier"] and emotion != NEUTRAL else ""
        if tier in TIERS and not cells["speaker"]:
            raise ValueError(
                f"levels are compared within a speaker, but the tier is '{tier}' and 'speaker' is "
                "empty. Set 'speaker'."
            )
        return Recording(
            file=resolve_listed_file(self.path, cells["file"]),
            speaker=validate_name(cells["speaker"]),
            emotion=emotion,
            language=resolve_language(cells["language"], text, self.default_language),
            split=_SPLITS[normalize_label(cells["split"])],
            sentence=validate_text(cells["sentence"]) or text,
            text=text,
            tier=tier if tier in TIERS else "",
            rating=parse_number_cell(cells, "rating") if cells["rating"] else None,
        )


def _assign_splits(recordings: list[Recording]) -> list[Recording]:
    """Hold out every fourth speaker or, with fewer speakers than that, every fourth clip."""
    speakers: dict[str, set[str]] = defaultdict(set)
    for recording in recordings:
        speakers[recording.language].add(recording.speaker)

    def get_stratum_and_unit(recording: Recording) -> tuple[tuple[str, ...], str]:
        if len(speakers[recording.language]) >= HOLDOUT_INTERVAL:
            return (recording.language,), recording.speaker
        return (recording.language, recording.emotion), recording.file

    units: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for stratum, unit in map(get_stratum_and_unit, recordings):
        units[stratum].add(unit)
    test_units = {
        (stratum, unit)
        for stratum, stratum_units in units.items()
        for unit in sorted(stratum_units)[HOLDOUT_INTERVAL - 1 :: HOLDOUT_INTERVAL]
    }
    return [
        replace(recording, split=TEST if get_stratum_and_unit(recording) in test_units else TRAIN)
        for recording in recordings
    ]
