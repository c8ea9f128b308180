"""A planned clip, and the columns and statuses of the tables that list clips."""

from collections.abc import Iterable
from dataclasses import dataclass

from ttsgauge.quality.measures import QUALITY_COLUMNS

OK, GATED, FAILED = "ok", "gated", "failed"
MISSING_FILE_REASON = "the file is missing"  # the message of `audio.read_audio`
# The join key of the tables under systems/. The result files do not have this column.
CLIP_ID = "clip_id"
LEADING_COLUMNS = (
    *("system", "emotion", "tier", "speaker", "sentence", "text", "file"),
    *("status", "reason", "transcript", "cer"),
)
NUMBER_COLUMNS = ("knob", "cer", "cer_plain", *QUALITY_COLUMNS)
# The distance from real neutral speech, in the space of arousal, dominance and valence.
VAD_DISTANCE = "vad_distance"
# Clips are compared only within one system, one emotion and one such group.
GROUP_COLUMNS = ["language", "speaker", "sentence"]


@dataclass(frozen=True)
class Clip:
    """A row of an audio table. The field names are column names."""

    system: str
    emotion: str
    tier: str  # empty for an extra knob point, which is in no pair of tiers
    speaker: str
    sentence: str
    text: str
    language: str
    knob: float | None = None
    wording: str = ""  # the knob's value, if it is text
    seed: int | None = None
    file: str = ""


def select_trial_clips(clips: list[Clip]) -> list[Clip]:
    """Return the clips of each emotion's first (speaker, sentence) group."""
    first_groups: dict[str, tuple[str, str]] = {}
    for clip in clips:
        first_groups.setdefault(clip.emotion, (clip.speaker, clip.sentence))
    return [clip for clip in clips if (clip.speaker, clip.sentence) == first_groups[clip.emotion]]


def describe_missing_files(missing_count: int, clip_count: int) -> str:
    verb = "is" if missing_count == 1 else "are"
    return f"{missing_count} of {clip_count} listed files {verb} missing"


def get_ranker_column(judge: str, emotion: str) -> str:
    """Return the column with every clip's score on the ranker of `emotion`, for any label."""
    return f"{judge}_as_{emotion}"


def get_logit_column(judge: str, emotion: str) -> str:
    """Return the column with every clip's logit for `emotion` in the scale's emotion classifier."""
    return f"{judge}_logit_{emotion}"


def is_auxiliary_score(column: str, judges: Iterable[str]) -> bool:
    prefixes = tuple(
        get_column(judge, "")
        for judge in judges
        for get_column in (get_ranker_column, get_logit_column)
    )
    return column == VAD_DISTANCE or column.startswith(prefixes)
