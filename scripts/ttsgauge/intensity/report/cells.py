"""Cells and column titles that several intensity tables share."""

from string.templatelib import Template

from ttsgauge.core.labels import LANGUAGE_NAMES, SINGLE_TIER, TIERS
from ttsgauge.intensity.statistics import PAIRS
from ttsgauge.intensity.verdict import PROTOCOL_JUDGE, Verdict
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales.scale import CorpusDescription
from ttsgauge.rendering.document import Inline, Strong
from ttsgauge.rendering.formatting import MISSING

# "W < M" and so on, by metric name. They are literal text, so Markdown leaves the sign unescaped.
PAIR_TITLES = {
    metric: Template(f"{lower_tier[0].upper()} < {higher_tier[0].upper()}")
    for metric, (lower_tier, higher_tier) in PAIRS.items()
}
ACCURACY_TITLES: dict[str, Inline] = {"accuracy": "Mean", **PAIR_TITLES}
PASS_RATE_TITLE = "Pass rate W / M / S"
# The marks of a judge that failed validation or has none, and of a pass rate under the minimum.
FAILED_MARK, UNVALIDATED_MARK, LOW_PASS_RATE_MARK = "†", "‡", "§"
UNCORRECTED_MARK = "ˢ"  # A finding fails Holm's correction over its sweep.


def format_judge_name(judge: str) -> str:
    """Return the title of `judge`, with the expansion of its abbreviation."""
    title = get_judge_class(judge).title
    return f"{title} (Relative Attributes)" if judge == PROTOCOL_JUDGE else title


def format_pass_rates(pass_rates: dict[str, float]) -> list[str]:
    """Format the rate of each tier, or only that of the single tier of a system without a knob."""
    tiers = [SINGLE_TIER] if set(pass_rates) == {SINGLE_TIER} else TIERS
    return [f"{pass_rates[tier]:.2f}" if tier in pass_rates else MISSING for tier in tiers]


def format_verdict_cell(verdict: Verdict) -> Inline:
    name = Strong(verdict.verdict)
    return t"{name} ({verdict.detail})" if verdict.detail else name


def format_corpus_name(corpus: CorpusDescription | None) -> Inline:
    assert corpus
    return t"{corpus['title']} ({LANGUAGE_NAMES[corpus['language']]})"
