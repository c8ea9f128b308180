"""Choose which of a manifest's numeric levels are the weak, medium and strong tiers."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import MAX_LEVELS, NEUTRAL, TIERS, choose_tiers
from ttsgauge.intensity.clips import Clip

type _Condition = tuple[str, str]  # (emotion, language)
type _Group = tuple[str, str]  # (speaker, sentence)


def assign_default_tiers(clips: list[Clip]) -> list[Clip]:
    """Name the tiers of each emotion of one system that has only knob values.

    They are the lowest, middle and highest of the levels that its sentences have in common, so a
    missing clip shifts no tier. A sentence that lacks one of them, and has mostly other levels,
    gets tiers from its own.
    """
    named_emotions = {clip.emotion for clip in clips if clip.tier}
    tiers_by_sweep: dict[tuple[_Condition, _Group], dict[float, str]] = {}
    for condition, levels_by_group in _collect_levels(clips).items():
        common_levels = _find_common_levels(list(levels_by_group.values()))
        if condition[0] in named_emotions or (named_emotions and len(common_levels) < 2):
            continue
        common_tiers = choose_tiers(sorted(common_levels))
        for group, levels in levels_by_group.items():
            is_mostly_other = len(levels) >= max(2, 2 * len(levels & common_levels))
            has_own_levels = is_mostly_other and not levels.issuperset(common_tiers)
            tiers = choose_tiers(sorted(levels)) if has_own_levels else common_tiers
            tiers_by_sweep[condition, group] = tiers

    def assign_tier(clip: Clip) -> Clip:
        tiers = tiers_by_sweep.get(((clip.emotion, clip.language), (clip.speaker, clip.sentence)))
        if tiers is None or clip.knob not in tiers:
            return clip
        return replace(clip, tier=tiers[clip.knob])

    return list(map(assign_tier, clips))


def assign_protocol_tiers(clips: list[Clip], protocol_tiers: Sequence[float]) -> list[Clip]:
    """Make the levels `protocol_tiers` the tiers of one system, from weak to strong.

    Raise UserError if an emotion lacks one of them.
    """
    levels_by_condition = _collect_levels(clips)
    for clip in clips:
        if clip.emotion != NEUTRAL and clip.knob is None:
            raise UserError(
                f"The protocol tiers need numeric levels, but {clip.file} of the system "
                f"'{clip.system}' has none. Give each of its rows a 'knob'."
            )
    for (emotion, _), levels_by_group in levels_by_condition.items():
        levels = set().union(*levels_by_group.values())
        if missing_levels := [level for level in protocol_tiers if level not in levels]:
            raise UserError(
                f"The system '{clips[0].system}' has no {emotion} clip at the protocol tier "
                f"{missing_levels[0]:g}. Choose from its levels: {_format_levels(levels)}."
            )
    tiers: Mapping[float | None, str] = choose_tiers(protocol_tiers)
    return [
        clip if clip.emotion == NEUTRAL else replace(clip, tier=tiers.get(clip.knob, ""))
        for clip in clips
    ]


def list_protocol_systems(
    manifest: Mapping[str, list[Clip]], protocol_tiers: Sequence[float]
) -> list[str]:
    """List the systems to which one choice of `protocol_tiers` for a whole manifest applies.

    Those are the systems with over three levels, or with all of the chosen ones. Raise UserError if
    there is none.
    """
    systems = []
    for system, clips in manifest.items():
        sweeps = [
            levels for groups in _collect_levels(clips).values() for levels in groups.values()
        ]
        if any(len(levels) > len(TIERS) or levels.issuperset(protocol_tiers) for levels in sweeps):
            systems.append(system)
    if not systems:
        raise UserError(
            f"No system has the levels {_format_levels(set(protocol_tiers))}. Choose the protocol "
            "tiers from the values of the 'knob' column."
        )
    return systems


def apply_protocol_tiers(
    manifest: Mapping[str, list[Clip]], protocol_tiers: Sequence[float] | None
) -> dict[str, list[Clip]]:
    """Return `manifest` with `protocol_tiers`, if given, assigned in each system that they fit."""
    if protocol_tiers is None:
        return dict(manifest)
    return dict(manifest) | {
        system: assign_protocol_tiers(manifest[system], protocol_tiers)
        for system in list_protocol_systems(manifest, protocol_tiers)
    }


def _collect_levels(clips: list[Clip]) -> dict[_Condition, dict[_Group, set[float]]]:
    """Return the knob values of each sweep. Raise UserError if one has over MAX_LEVELS."""
    levels_by_condition: dict[_Condition, dict[_Group, set[float]]] = defaultdict(dict)
    for clip in clips:
        if clip.emotion == NEUTRAL or clip.knob is None:
            continue
        levels_by_group = levels_by_condition[clip.emotion, clip.language]
        levels = levels_by_group.setdefault((clip.speaker, clip.sentence), set())
        levels.add(clip.knob)
        if len(levels) > MAX_LEVELS:
            raise UserError(
                f"The system '{clip.system}' has over {MAX_LEVELS} levels of one sentence, as in "
                f"{clip.file}. Check that 'knob' holds the level, and 'sentence' the sentence's ID."
            )
    return levels_by_condition


def _find_common_levels(sweeps: list[set[float]]) -> set[float]:
    """Return the most frequent of `sweeps`, with any other level that over half of them have."""
    sweep_counts = Counter(frozenset(levels) for levels in sweeps if len(levels) > 1)
    level_counts = Counter(level for levels in sweeps for level in levels)
    if not sweep_counts:
        return set(level_counts)
    modal_sweep = max(sweep_counts, key=lambda levels: (sweep_counts[levels], len(levels)))
    return {level for level, count in level_counts.items() if count > len(sweeps) / 2} | modal_sweep


def _format_levels(levels: set[float]) -> str:
    return ", ".join(f"{level:g}" for level in sorted(levels)[:MAX_LEVELS])
