"""Select a manifest's clips for one of the systems into which a config entry expands."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.intensity.clips import Clip
from ttsgauge.intensity.manifest import Manifest, select_system_clips


def select_entry_clips(
    manifest: Manifest,
    path: Path,
    system: str,
    *,
    entry_name: str,
    listed_as: str | None,
    protocol_tiers: Sequence[float] | None,
    only_language: str | None,
) -> list[Clip]:
    """Return the clips of `system`, which the manifest may list under the name of its entry.

    With `only_language`, select that language's rows, and raise UserError if there are none.
    """
    if only_language:
        manifest = {
            name: [clip for clip in clips if clip.language == only_language]
            for name, clips in manifest.items()
        }
    listed_name = system if system in manifest else entry_name
    clips = select_system_clips(manifest, path, listed_name, listed_as, protocol_tiers)
    if only_language and not clips:
        raise UserError(
            f"{path} has no {LANGUAGE_NAMES[only_language]} rows for '{entry_name}'. Remove "
            f"{only_language} from its `language`, or set by_language.{only_language}.manifest."
        )
    return clips if listed_name == system else [replace(clip, system=system) for clip in clips]


def check_languages_are_known(path: Path, clips: list[Clip], other_clips: list[Clip]) -> None:
    """Raise UserError if one file is among the clips of two languages of the manifest `path`."""
    if shared_files := {clip.file for clip in clips} & {clip.file for clip in other_clips}:
        raise UserError(
            f"{path} does not tell the language of {min(shared_files)}, which would count in both. "
            "Add a 'language' column, or give each language a manifest under by_language."
        )
