"""The metrics, the paired samples that a suite provides, and their estimated differences."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ttsgauge.stats.paired import Pairs
from ttsgauge.stats.percentiles import PERCENTILES

# The outcomes of a difference. The last but one means that its interval includes 0.
WORSE, BETTER, HIGHER, LOWER = "worse", "better", "higher", "lower"
NOT_SIGNIFICANT, TOO_LITTLE_DATA = "not significant", "too little data"
# The outcomes of a budget.
EXCEEDED, WITHIN, UNDECIDED = "exceeded", "within", "undecided"


class Metric(NamedTuple):
    """A "timing" is summarized by a percentile and has drift. The others are means."""

    name: str
    kind: Literal["timing", "rate", "mean"]
    worse_direction: Literal[-1, 0, 1]  # the sign of a B - A that is worse; 0 if neither is
    decimals: int
    pseudo_difference: float = 0.5  # see stats.paired.estimate_mean_difference
    counts_successes: bool = False  # whether 0 means that everything failed
    is_default: bool = True  # Otherwise it is compared only if the user names it.
    tail_percentile: int | None = None  # of a timing named such as "total_ms.p90"

    @property
    def base_name(self) -> str:
        return self.name.partition(".")[0]

    @property
    def is_typical_time(self) -> bool:
        return self.kind == "timing" and not self.tail_percentile


def index_metrics(*metrics: Metric) -> dict[str, Metric]:
    """Return `metrics` by name, each timing followed by its upper percentiles."""
    metrics_by_name = {}
    for metric in metrics:
        metrics_by_name[metric.name] = metric
        for percentile in PERCENTILES[1:] if metric.kind == "timing" else ():
            name = f"{metric.name}.p{percentile}"
            metrics_by_name[name] = metric._replace(
                name=name, is_default=False, tail_percentile=percentile
            )
    return metrics_by_name


class Amount(NamedTuple):
    """A user's budget or drift: in the metric's unit, or a percentage."""

    number: float
    is_percentage: bool

    def convert_to_unit(self, metric: Metric, baseline: float) -> float:
        """A percentage is of `baseline`, except for a rate, where it is in percentage points."""
        if not self.is_percentage:
            return self.number
        return self.number / 100 * (1 if metric.kind == "rate" else abs(baseline))


class Subject(NamedTuple):
    """What a group of rows compares."""

    suite: str
    name_a: str
    name_b: str
    language: str = ""
    condition: str = ""


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One metric of one subject, on the items that both sides have."""

    subject: Subject
    metric: Metric
    pairs: Pairs
    cluster_noun: str  # such as "text"
    # The metric and its number of observations, as in each run's own table.
    value_a: float | None
    value_b: float | None
    count_a: int
    count_b: int
    # The proportion of observations that a failure left without a value.
    loss_a: float = 0
    loss_b: float = 0
    judge: str = ""
    notes: Sequence[str] = ()
    warning: str = ""  # a doubt about the values, such as an implausible sample rate
    min_unit_count: int | None = None  # if the suite requires more than stats.paired does
    has_drift: bool = False  # whether the two sides were timed at different times
    is_cpu_bound: bool = False  # whether the times scale with this machine's speed
    unit_per_ms: float = 1  # of a timing

    @property
    def unpaired_difference(self) -> float:
        """`value_b` - `value_a`, for a sample that has both."""
        return (self.value_b or 0) - (self.value_a or 0)

    @property
    def is_applicable(self) -> bool:
        """Whether either side has a value, or B has none because everything failed."""
        return bool(self.count_a or self.count_b) or self.loss_b == 1


type NamePair = tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What the user asked a suite to compare."""

    metric_names: Collection[str]
    name_pairs: Sequence[NamePair] = ()  # by default, as `matching.match_names` finds them
    judge: str | None = None
    is_one_run: bool = False


@dataclass(kw_only=True)
class SuiteSamples:
    names_a: Sequence[str] = ()  # all vendors or systems of the run
    names_b: Sequence[str] = ()
    samples: list[Sample] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what is unpaired, or differs in the settings


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A row of a comparison. The field names are keys and columns that docs/compare.md defines."""

    suite: str
    name_a: str
    name_b: str
    language: str
    condition: str
    judge: str
    metric: str
    a: float | None
    b: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    outcome: str = TOO_LITTLE_DATA
    drift: float | None = None  # the part of the half-width that more data does not shrink
    n_a: int
    n_b: int
    clusters: int
    lost_a: float
    lost_b: float
    budget: float | None = None
    budget_outcome: str = ""
    warning: str = ""
    note: str = ""

    @property
    def subject(self) -> Subject:
        return Subject(self.suite, self.name_a, self.name_b, self.language, self.condition)
