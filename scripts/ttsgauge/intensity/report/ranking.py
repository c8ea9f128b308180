"""Which systems a table may call the best, or higher than another."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ttsgauge.intensity.report.data import IntensityReportData
from ttsgauge.intensity.verdict import CONTROLS
from ttsgauge.stats.intervals import Estimate


class Contender(NamedTuple):
    value: float
    is_eligible: bool  # False if the value is no evidence of control
    coverage: frozenset[str]  # the emotions and kinds of pair that the value pools


def group_systems_by_language(report_data: IntensityReportData) -> dict[tuple[str, ...], list[str]]:
    """Return the measured systems, by the sorted codes of the languages of their clips."""
    groups = defaultdict(list)
    for system, clips in report_data.results.clips_by_system.items():
        groups[tuple(sorted(dict.fromkeys(clips["language"])))].append(system)
    return groups


def select_best_systems(
    report_data: IntensityReportData, contenders: Mapping[str, Contender]
) -> list[str]:
    """Return each language's eligible systems with the highest value, to two decimals.

    A language with one contender has none. A value that lacks part of what another eligible
    one pools is not comparable: two tiers, for example, have only the easiest pair.
    """
    best_systems = []
    for systems in group_systems_by_language(report_data).values():
        rivals = {system: contenders[system] for system in systems if system in contenders}
        eligible = {system: rival for system, rival in rivals.items() if rival.is_eligible}
        if len(rivals) < 2 or not eligible:
            continue
        best_value = max(round(rival.value, 2) for rival in eligible.values())
        best_systems += [
            system
            for system, rival in eligible.items()
            if round(rival.value, 2) == best_value
            and all(rival.coverage >= other.coverage for other in eligible.values())
        ]
    return best_systems


def find_higher_system(
    report_data: IntensityReportData, system: str, other_system: str, difference: Estimate
) -> str | None:
    """Return the system that `difference`, `system` minus `other_system`, shows to be higher."""
    if any(map(report_data.has_low_pass_rate, (system, other_system))):
        return None
    if not (difference.low > 0 or difference.high < 0):
        return None
    higher_system = system if difference.low > 0 else other_system
    # A change of channel can order every pair, or reverse every pair, with no change of emotion.
    is_finding = report_data.results.get_verdict(higher_system).verdict == CONTROLS
    return higher_system if is_finding else None


def list_outranked_systems(
    report_data: IntensityReportData, best_systems: Collection[str]
) -> set[str]:
    """List the systems that a comparison shows to be lower than one of `best_systems`."""
    outranked_systems = set()
    for row in report_data.results.comparisons.dropna(subset="value").to_dict("records"):
        systems = {row["system"], row["other"]}
        difference = Estimate(row["value"], row["low"], row["high"])
        higher_system = find_higher_system(report_data, row["system"], row["other"], difference)
        if higher_system in best_systems:
            outranked_systems |= systems - {higher_system}
    return outranked_systems
