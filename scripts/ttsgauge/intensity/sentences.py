"""The sentences to synthesize: the user's list, or a corpus's test split."""

from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import (
    normalize_typography,
    parse_emotion,
    resolve_language,
    strip_invisible_characters,
    validate_name,
    validate_text,
)
from ttsgauge.corpora.base import TEST
from ttsgauge.io import input_tables
from ttsgauge.io.text_lists import parse_entries, read_text_list

if TYPE_CHECKING:
    import pandas as pd


class Sentence(TypedDict):
    sentence: str  # the identifier that matches it across emotions
    text: str
    language: str
    emotion: str  # empty if it applies to every emotion
    speaker: str


def read_sentences(source: str | list[str], default_language: str) -> list[Sentence]:
    """Parse a list of texts, or read a file in any format of `read_text_list`.

    Raise UserError if there are no sentences, or if one is invalid or a duplicate.
    """

    def parse_sentence(cells: input_tables.Cells) -> Sentence:
        text = validate_text(cells["text"])
        if not any(character.isalnum() for character in text):
            raise ValueError("the sentence has no words. Remove it.")
        return Sentence(
            sentence=validate_text(cells.get("sentence", "")) or text,
            text=text,
            language=resolve_language(cells.get("language", ""), text, default_language),
            emotion=parse_emotion(cells.get("emotion", "")),
            speaker=validate_name(cells.get("speaker", "")),
        )

    if isinstance(source, list):
        items = [
            (row_number, {"text": text})
            for row_number, text in enumerate(source, 1)
            if strip_invisible_characters(text)
        ]
        entries = parse_entries("sentences", "item", items, parse_sentence)
    else:
        optional_columns = ["sentence", "language", "emotion", "speaker"]
        entries = read_text_list(Path(source).expanduser(), optional_columns, parse_sentence)

    # A sentence listed twice would count as two independent ones, and narrow every interval.
    first_numbers_by_key: dict[tuple[str, ...], dict[str, int]] = {}
    for row_number, row in entries.rows:
        key = normalize_typography(row["sentence"]).casefold()
        first_numbers = first_numbers_by_key.setdefault((row["language"], row["speaker"], key), {})
        for emotion, first_number in first_numbers.items():
            if emotion == row["emotion"] or not (emotion and row["emotion"]):
                entries.add_problem(
                    row_number, f"repeats {entries.unit} {first_number}. Remove one.", " "
                )
        first_numbers.setdefault(row["emotion"], row_number)
    if not (sentences := entries.get_values()):
        raise UserError(f"{entries.source} has no sentences. Add one a {entries.unit}.")
    return sentences


def select_corpus_sentences(
    recordings: pd.DataFrame, language: str, emotions: list[str], speaker: str | None
) -> list[Sentence]:
    """Return the test sentences of `speaker` or, if that is None, each distinct test sentence.

    Raise UserError if the speaker, a transcript or one of `emotions` is missing from `recordings`.
    """
    clips = recordings[(recordings["split"] == TEST) & (recordings["language"] == language)]
    if speaker:
        test_speakers = sorted(set(clips["speaker"]))
        if speaker not in test_speakers:
            choices = ", ".join(test_speakers) or "none"
            raise UserError(
                f"The corpus has no '{language}' test sentences by the speaker {speaker}. Set "
                f"corpus.speakers.{language} to one that it has ({choices})."
            )
        clips = clips[clips["speaker"] == speaker]
    clips = clips[clips["emotion"].isin(emotions)]
    if len(untranscribed_clips := clips[clips["text"] == ""]):
        raise UserError(
            f"The corpus has no text for its test clip {untranscribed_clips['file'].iloc[0]}. "
            "Restore its transcript, or set `sentences`."
        )
    clips = clips.drop_duplicates(["emotion", "sentence"])
    if missing_emotions := [
        emotion for emotion in emotions if emotion not in set(clips["emotion"])
    ]:
        raise UserError(
            f"The corpus has no '{language}' test sentences for {', '.join(missing_emotions)}. "
            "Remove those from `emotions`, or set `sentences`."
        )
    return [
        Sentence(
            sentence=name, text=text, language=language, emotion=emotion, speaker=speaker or ""
        )
        for name, text, emotion in zip(
            clips["sentence"], clips["text"], clips["emotion"], strict=True
        )
    ]
