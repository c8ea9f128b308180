"""The two kinds of system in an intensity study: synthesized by an engine, or from a manifest."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ttsgauge.core.hashing import compute_digest, compute_stat_digest
from ttsgauge.engines.knobs import list_knob_points
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.engines.system import System
from ttsgauge.intensity.clips import Clip
from ttsgauge.intensity.config import AnySystemSettings, IntensityConfig, ManifestSystemSettings
from ttsgauge.intensity.plan import has_neutral_clips, select_neutral_sentences
from ttsgauge.intensity.sentences import Sentence


class SynthesizedSystem(System):
    """`sentences` is empty if they come from the corpus, as those of `corpus_speaker`."""

    def __init__(
        self,
        name: str,
        settings: EngineSettings,
        sentences: list[Sentence],
        corpus_speaker: str | None,
    ) -> None:
        super().__init__(name, settings, ["systems", settings.get_entry_name(name)])
        self.sentences = sentences
        self.corpus_speaker = corpus_speaker
        self.languages: list[str] = [settings.get_language()]
        self.emotions = settings.get_emotions()
        self.uses_corpus_references = (
            self.reference_requirements is not None and settings.references is None
        )
        self.uses_corpus = self.uses_corpus_references or not sentences

    def has_corpus_voice(self, config: IntensityConfig) -> bool:
        return self.uses_corpus_references

    def count_clips(self, corpus_sentence_count: int) -> int:
        """Count the planned clips. `corpus_sentence_count` applies if `sentences` is empty."""
        if self.sentences:
            sweep_count = sum(
                sentence["emotion"] in ("", emotion)
                for sentence in self.sentences
                for emotion in self.emotions
            )
            neutral_count = len(select_neutral_sentences(self.settings, self.sentences))
        else:
            sweep_count = corpus_sentence_count * len(self.emotions)
            neutral_count = corpus_sentence_count if has_neutral_clips(self.settings) else 0
        return sweep_count * len(list_knob_points(self.settings)) + neutral_count


@dataclass(frozen=True)
class ManifestSystem:
    """`clips` is empty if `manifest_path` does not exist, which the preflight reports."""

    name: str
    settings: ManifestSystemSettings
    manifest_path: Path
    clips: list[Clip]
    # Whether the entry's other language has the remaining rows of the same manifest.
    shares_manifest: bool = False

    @cached_property
    def languages(self) -> list[str]:
        return sorted({clip.language for clip in self.clips} or {self.settings.get_language()})

    @cached_property
    def emotions(self) -> list[str]:
        return sorted({clip.emotion for clip in self.clips})

    def has_corpus_voice(self, config: IntensityConfig) -> bool:
        """Return whether each clip's speaker is the one that `corpus.speakers` names."""
        return all(clip.speaker == config.get_corpus_speaker(clip.language) for clip in self.clips)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the manifest's rows and of the state of their audio files."""
        file_state = compute_stat_digest(clip.file for clip in self.clips)
        return compute_digest([vars(clip) for clip in self.clips], file_state)


def find_manifest_sibling(
    settings: ManifestSystemSettings, systems: Iterable[AnySystemSettings]
) -> ManifestSystemSettings | None:
    """Return the one of `systems` that reads the same rows for the entry's other language."""
    if not (origin := settings.expanded_from):
        return None
    for other in systems:
        if (
            isinstance(other, ManifestSystemSettings)
            and other.get_entry_name("") == origin.entry
            and other.language != settings.language
            and (other.manifest, other.listed_as) == (settings.manifest, settings.listed_as)
        ):
            return other
    return None
