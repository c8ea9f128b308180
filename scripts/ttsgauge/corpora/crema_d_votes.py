"""The intensity ratings of CREMA-D's listeners in the voice-only condition."""

from itertools import chain
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.corpora.base import parse_number_cell
from ttsgauge.io.input_tables import Cells, read_input_table

_VOTES_FILE_NAMES = ("voice_votes.csv", "processedResults/tabulatedVotes.csv")
# By a clip's emotion: the columns of its vote count, and of the mean level that those voters gave.
_COLUMNS = {
    "ANG": ("a", "meanangerresp"),
    "DIS": ("d", "meandisgustresp"),
    "FEA": ("f", "meanfearresp"),
    "HAP": ("h", "meanhappyresp"),
    "SAD": ("s", "meansadresp"),
}
# The original has three rows per clip, numbered 1xxxxx for voice, 2xxxxx for face, 3xxxxx for both.
_NON_VOICE_ROW_PREFIXES = ("2", "3")


def find_votes_file(corpus_path: Path) -> Path | None:
    """Search `corpus_path`, and its parent in case that path is the audio subdirectory."""
    directories = (corpus_path, corpus_path.parent)
    candidates = (directory / name for directory in directories for name in _VOTES_FILE_NAMES)
    return next(filter(Path.is_file, candidates), None)


def read_ratings(file: Path) -> dict[str, float]:
    """Return each clip's rating by name: the acted emotion's vote proportion times its mean level.

    Raise UserError if `file` is invalid, or has conflicting ratings for a clip.
    """
    required_columns = ["filename", "numresponses", *chain.from_iterable(_COLUMNS.values())]
    ratings: dict[str, float] = {}
    for line_number, row in read_input_table(file, required_columns, ["emovote"], _parse_vote_row):
        if row is None:
            continue
        clip_name, rating = row
        if ratings.setdefault(clip_name, rating) != rating:
            raise UserError(
                f"{file}, line {line_number}: {clip_name} is rated twice. Keep only the voice "
                "ratings, or restore the original file."
            )
    return ratings


def _parse_vote_row(cells: Cells) -> tuple[str, float] | None:
    """Return the clip's name and rating, or None for a neutral, non-voice or unrated row."""
    clip_name, row_number = cells["filename"], cells.get("", "")
    columns = next((_COLUMNS[part] for part in clip_name.split("_") if part in _COLUMNS), None)
    if not columns or (len(row_number) == 6 and row_number.startswith(_NON_VOICE_ROW_PREFIXES)):
        return None
    vote_count, mean_level, response_count = (
        parse_number_cell(cells, column) for column in (*columns, "numresponses")
    )
    # The level is -1 where no one chose the emotion.
    return (clip_name, vote_count / response_count * max(mean_level, 0)) if response_count else None
