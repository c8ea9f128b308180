"""A judge's measured accuracy on real speech of known intensity, as its scale stores it."""

from dataclasses import dataclass, field
from typing import Any

CHANCE, MIN_ACCURACY = 0.5, 0.65
LOUDNESS, LISTENERS = "loudness", "listeners"
SUBDUED, AGITATED = "subdued", "agitated"


@dataclass(frozen=True)
class Accuracy:
    value: float
    low: float
    high: float
    pairs: int


@dataclass(frozen=True)
class ChannelResponse:
    """The score shift that a family of channel changes causes."""

    mean: float  # in the voice where it is largest, with all real speakers as one voice
    mean_size: float  # the mean absolute shift


@dataclass(frozen=True)
class Validity:
    """The pairwise accuracy on real graded speech of held-out speakers, with its 95% interval."""

    corpus: str
    accuracy: float
    low: float
    high: float
    pairs: int
    language: str = "en"
    credit: str = ""
    speakers: int = 0
    cross_validated: int = 0  # the number of speakers scored by a ranker refitted without them
    # On the same clips: each pair of tiers, each kind of sadness, loudness and the listeners.
    details: dict[str, Accuracy] = field(default_factory=dict)
    # The mean score difference from a speaker's weakest level to the strongest, toward stronger.
    step: float | None = None
    # Only format version 2 has these: six changes, in units of the mean absolute step.
    responses: dict[str, ChannelResponse] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.low > CHANCE and self.accuracy >= MIN_ACCURACY

    @classmethod
    def from_json(cls, **fields: Any) -> Validity:
        for key, record_class in (("details", Accuracy), ("responses", ChannelResponse)):
            records = fields.get(key, {})
            fields[key] = {name: record_class(**record) for name, record in records.items()}
        return cls(**fields)
