"""The outcome of a trial: whether each system synthesizes one sentence that passes the gate."""

from collections.abc import Iterable, Iterator

import pandas as pd

from ttsgauge.core.labels import NEUTRAL
from ttsgauge.intensity.clips import FAILED, GATED, OK
from ttsgauge.intensity.statistics import drop_neutral_clips
from ttsgauge.rendering.document import Document, Paragraph, Table

READY = "ready"


def summarize_trial(system_clips: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Build the table of trial.csv, with a row for each system's table of clips."""
    return pd.DataFrame(map(_summarize_system, system_clips))


def build_trial_document(outcomes: pd.DataFrame, clips_file_name: str) -> Document:
    """Build trial.md from the result of `summarize_trial`."""
    introduction = Paragraph(
        t"One sentence for each emotion, at every tier. It shows that a system runs, and measures "
        t"nothing. Listen to the clips, which {clips_file_name} lists, before the full run."
    )
    table = Table(
        header=[column.capitalize() for column in outcomes.columns],
        rows=[list(map(str, row)) for row in outcomes.itertuples(index=False)],
    )
    return Document("Trial", [introduction, table])


def _summarize_system(clips: pd.DataFrame) -> dict[str, object]:
    """Return one row. A neutral clip has its own column, and does not affect the outcome."""
    neutral_clips = clips[clips["emotion"] == NEUTRAL]
    neutral_outcomes = (neutral_clips["status"] + ": " + neutral_clips["reason"]).unique()
    clips = drop_neutral_clips(clips)
    return {
        "system": clips["system"].iloc[0],
        "outcome": "; ".join(_describe_faults(clips)) or READY,
        **{status: int((clips["status"] == status).sum()) for status in (OK, GATED, FAILED)},
        "asked": clips["text"].iloc[0],
        "heard": clips["transcript"].iloc[0],
        NEUTRAL: "; ".join(outcome.removesuffix(": ") for outcome in neutral_outcomes),
    }


def _describe_faults(clips: pd.DataFrame) -> Iterator[str]:
    failure_reasons = clips["reason"][clips["status"] == FAILED]
    if len(failure_reasons):
        yield f"{len(failure_reasons)} of {len(clips)} clips failed: {failure_reasons.mode()[0]}"
    elif not (clips["status"] == OK).any():
        yield f"no clip passes the gate: {clips['reason'].iloc[0]}"
    digests = clips[clips["sha256"] != ""].groupby("emotion")["sha256"]
    distinct_counts = digests.nunique()[digests.size() > 1]
    if len(distinct_counts) and (distinct_counts == 1).all():
        yield "the audio is identical at every tier"
