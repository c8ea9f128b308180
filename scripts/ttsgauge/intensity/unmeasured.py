"""Systems that have a row in the table but no clips: disabled ones, and unavailable ones."""

from functools import cache
from typing import TYPE_CHECKING, NotRequired, TypedDict

import yaml

from ttsgauge import bundled
from ttsgauge.core.labels import normalize_label
from ttsgauge.intensity.references import load_references
from ttsgauge.intensity.verdict import CANNOT_RUN, NOT_RUN

if TYPE_CHECKING:
    from ttsgauge.intensity.config import IntensityConfig


class PublishedSystem(TypedDict):
    """An entry of resources/published.yaml, which describes these keys."""

    group: str
    aliases: list[str]
    control: str
    reason: str
    reference: str
    summary: str
    reports: str
    read: str


class UnmeasuredSystem(TypedDict):
    system: str
    verdict: str
    reason: str
    group: str
    control: str
    # Only a published system has these.
    reference: NotRequired[str]
    citation: NotRequired[str]
    summary: NotRequired[str]
    reports: NotRequired[str]


@cache
def load_published_systems() -> dict[str, PublishedSystem]:
    systems: dict[str, PublishedSystem] = yaml.safe_load(bundled.PUBLISHED.read_bytes())
    return systems


def find_published_name(name: str, listed_as: str | None, candidates: list[str]) -> str | None:
    """Return the first of the published `candidates` that has `name` or `listed_as` as an alias."""
    names = {_normalize_name(name), _normalize_name(listed_as or name)}
    for candidate in candidates:
        aliases = [candidate, *load_published_systems()[candidate]["aliases"]]
        if names.intersection(map(_normalize_name, aliases)):
            return candidate
    return None


def find_published_reference(name: str, config: IntensityConfig) -> str:
    """Return the reference key of the `cannot_run` row that the system `name` replaces, or ""."""
    published_name = _find_replaced_name(name, config)
    return load_published_systems()[published_name]["reference"] if published_name else ""


def list_unmeasured_systems(config: IntensityConfig) -> list[UnmeasuredSystem]:
    """List the disabled systems, then those of `cannot_run` that no enabled system replaces."""
    rows, measured_names = [], set()
    for name, settings in config.systems.items():
        published_name = _find_replaced_name(name, config)
        if settings.enabled:
            measured_names.add(published_name)
        elif not published_name:
            rows.append(
                UnmeasuredSystem(
                    system=name,
                    verdict=NOT_RUN,
                    reason="switched off",
                    group=settings.group,
                    control=settings.control,
                )
            )
    rows += [
        _describe_published_system(name) for name in config.cannot_run if name not in measured_names
    ]
    return rows


def _find_replaced_name(name: str, config: IntensityConfig) -> str | None:
    settings = config.systems[name]
    listed_as = getattr(settings, "listed_as", None)
    return find_published_name(settings.get_entry_name(name), listed_as, config.cannot_run)


def _describe_published_system(name: str) -> UnmeasuredSystem:
    entry = load_published_systems()[name]
    return UnmeasuredSystem(
        system=name,
        verdict=CANNOT_RUN,
        reason=entry["reason"],
        group=entry["group"],
        control=entry["control"],
        reference=entry["reference"],
        citation=load_references()[entry["reference"]].format_entry(),
        summary=entry["summary"],
        reports=entry["reports"],
    )


def _normalize_name(name: str) -> str:
    return "".join(
        character for character in normalize_label(name) if character.isalnum() or character == "+"
    )
