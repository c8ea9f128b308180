"""The intensity test of a study, as the workflow sees it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING

from ttsgauge import bundled
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.cache.model_weights import WeightSource
from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import sanitize_file_name
from ttsgauge.core.hashing import compute_stat_digest
from ttsgauge.core.labels import LANGUAGE_NAMES, NEUTRAL
from ttsgauge.corpora import CORPORA
from ttsgauge.corpora.base import Corpus
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.engines.system import System
from ttsgauge.intensity import audio_table, layout, outcome, preflight
from ttsgauge.intensity.clips import Clip
from ttsgauge.intensity.config import AnySystemSettings, IntensityConfig, ManifestSystemSettings
from ttsgauge.intensity.entry_clips import check_languages_are_known, select_entry_clips
from ttsgauge.intensity.manifest import (
    Manifest,
    read_manifest,
    report_missing_files,
)
from ttsgauge.intensity.sentences import Sentence, read_sentences
from ttsgauge.intensity.systems import ManifestSystem, SynthesizedSystem, find_manifest_sibling
from ttsgauge.intensity.unmeasured import UnmeasuredSystem, list_unmeasured_systems
from ttsgauge.intensity.verdict import ALL_FAILED
from ttsgauge.io.config_problems import Problem
from ttsgauge.io.text import ENCODING
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.suite import PARSE_ERRORS, DeviceCheck, JobInfo, JobSet, RuleOutputs, Suite

if TYPE_CHECKING:
    import pandas as pd


class IntensitySuite(Suite):
    """`systems` is keyed by directory name, which is the value of the `system` wildcard.

    `has_other_suites` says whether the study has latency or dialogue tests. A study with neither
    those nor systems only builds the scales.
    """

    def __init__(self, config: IntensityConfig, results: Path, has_other_suites: bool) -> None:
        self.config = config
        self._results = results
        self._encoding = ENCODING.get()
        self.is_trial = config.trial
        self.shard_size = None if self.is_trial else config.shard_size
        self.judges = [] if self.is_trial else config.judges
        self.has_corpus = config.corpus is not None
        self.fits_scales = self.has_corpus and not config.scales
        self.scale_directory = Path(config.scales or bundled.SCALES).expanduser()
        self._manifests: dict[tuple[Path, str], Manifest] = {}
        self.systems = {
            sanitize_file_name(name): self._create_system(name, settings)
            for name, settings in config.systems.items()
            if settings.enabled
        }
        self.synthesized = {
            key: system
            for key, system in self.systems.items()
            if isinstance(system, SynthesizedSystem)
        }
        self.imported = {
            key: system
            for key, system in self.systems.items()
            if isinstance(system, ManifestSystem)
        }
        languages = {language for system in self.systems.values() for language in system.languages}
        self.languages = sorted(languages or {config.language})
        self.has_table = bool(self.systems) and not self.is_trial
        self.quality = config.get_quality() if self.has_table else None
        self.has_sweep = any(system.settings.get_sweep_point() for system in self.systems.values())
        self._builds_only_scales = not (self.systems or self.is_trial or has_other_suites)

    def _create_system(
        self, name: str, settings: AnySystemSettings
    ) -> SynthesizedSystem | ManifestSystem:
        if isinstance(settings, EngineSettings):
            sentences = self._read_sentences(name, settings)
            speaker = self.config.get_corpus_speaker(settings.get_language())
            return SynthesizedSystem(name, settings, sentences, speaker)
        path = Path(settings.manifest).expanduser()
        sibling = find_manifest_sibling(settings, self.config.systems.values())
        clips = self._read_clips(name, settings, path, shares_manifest=bool(sibling))
        if sibling:
            check_languages_are_known(path, clips, self._read_clips(name, sibling, path, True))
        return ManifestSystem(name, settings, path, clips, shares_manifest=bool(sibling))

    def _read_sentences(self, name: str, settings: EngineSettings) -> list[Sentence]:
        """Return the configured or bundled sentences, or none if the corpus provides them."""
        language = settings.get_language()
        source = self.config.get_sentence_source(language)
        if source is None:
            if self.has_corpus:
                return []
            source = str(bundled.SENTENCES / f"{language}.txt")
        sentences = [row for row in read_sentences(source, language) if row["language"] == language]
        for emotion in settings.get_emotions():
            if not any(sentence["emotion"] in ("", emotion) for sentence in sentences):
                raise UserError(
                    f"The system '{name}' needs {LANGUAGE_NAMES[language]} sentences for "
                    f"{emotion}, and there are none. Add some, or change its language or emotions."
                )
        return sentences

    def _read_clips(
        self,
        name: str,
        settings: ManifestSystemSettings,
        manifest_path: Path,
        shares_manifest: bool,
    ) -> list[Clip]:
        if not manifest_path.is_file():
            return []
        language = settings.get_language()
        key = manifest_path, language
        if key not in self._manifests:
            self._manifests[key] = read_manifest(manifest_path, language, self.config.gate.enabled)
        return select_entry_clips(
            self._manifests[key],
            manifest_path,
            name,
            entry_name=settings.get_entry_name(name),
            listed_as=settings.listed_as,
            protocol_tiers=settings.protocol_tiers,
            only_language=language if shares_manifest else None,
        )

    @cached_property
    def emotions(self) -> list[str]:
        """The emotions that a scale is fitted for."""
        emotions = set(self.config.emotions)
        for system in self.systems.values():
            emotions.update(system.emotions)
        return sorted(emotions - {NEUTRAL})

    @cached_property
    def recognizers(self) -> dict[str, RecognizerSpec]:
        """The gate's recognizer for each language."""
        gate = self.config.gate
        if not (gate.enabled and self.systems):
            return {}
        return {language: RecognizerSpec.from_gate(gate, language) for language in self.languages}

    def get_recognizers(self, *system_keys: str) -> list[RecognizerSpec]:
        """Return the recognizers for the languages of the systems with these directory names."""
        languages = {language for key in system_keys for language in self.systems[key].languages}
        return [
            recognizer for language, recognizer in self.recognizers.items() if language in languages
        ]

    @cached_property
    def judge_weights(self) -> dict[str, WeightSource | None]:
        return {
            judge: get_judge_class(judge).get_weight_source(self.config.get_judge_settings(judge))
            for judge in self.judges
        }

    def get_judge_settings(self, judge: str) -> dict[str, object]:
        """Return the settings of `judge` as a dict, for a rule's parameter."""
        return self.config.get_judge_settings(judge).to_dict()

    def list_corpus_imitators(self) -> list[str]:
        """List the systems whose voice is that of a speaker of the scales' corpus."""
        imitators = []
        for system in self.systems.values():
            is_imitator = system.settings.imitates_corpus_speaker
            if is_imitator is None:
                is_imitator = self.fits_scales and system.has_corpus_voice(self.config)
            if is_imitator:
                imitators.append(system.name)
        return imitators

    def list_shards(self, system_key: str) -> list[str]:
        """List the values of the `shard` wildcard for a system, or none without `shard_size`."""
        if not self.shard_size:
            return []
        corpus_sentence_count = self.corpus.test_sentence_count if self.corpus else 0
        clip_count = self.synthesized[system_key].count_clips(corpus_sentence_count)
        shard_count = math.ceil(clip_count / self.shard_size)
        return [f"{shard_number}-of-{shard_count}" for shard_number in range(1, shard_count + 1)]

    def compute_synthesis_fingerprint(self, system_key: str) -> list[str | None]:
        system = self.synthesized[system_key]
        corpus_fingerprint = self.corpus_fingerprint if system.uses_corpus_references else None
        return [system.fingerprint, corpus_fingerprint]

    @cached_property
    def corpus(self) -> Corpus | None:
        settings = self.config.corpus
        if not settings:
            return None
        with ENCODING.set(self._encoding):
            return CORPORA[settings.type](Path(settings.path), self.config.language)

    @cached_property
    def corpus_fingerprint(self) -> str:
        assert self.corpus
        return self.corpus.compute_stat_digest()

    @cached_property
    def corpus_index(self) -> pd.DataFrame:
        from ttsgauge.corpora.index import build_corpus_index

        assert self.corpus
        return build_corpus_index(self.corpus)

    @cached_property
    def scales_fingerprint(self) -> str:
        return compute_stat_digest(sorted(self.scale_directory.rglob("*.json")))

    @cached_property
    def unmeasured(self) -> list[UnmeasuredSystem]:
        return list_unmeasured_systems(self.config)

    @property
    def models(self) -> Sequence[System | RecognizerSpec]:
        return [*self.synthesized.values(), *self.recognizers.values()]

    def list_weight_sources(self) -> list[WeightSource]:
        speaker_weights = self.quality.get_weight_source() if self.quality else None
        sources = [*self.judge_weights.values(), speaker_weights]
        return [*super().list_weight_sources(), *filter(None, sources)]

    def list_targets(self, outputs: RuleOutputs) -> list[Path]:
        if self.is_trial:
            return outputs.get_paths("report_trial", "page")
        if self._builds_only_scales:
            return _list_scales(outputs)
        if not self.systems:
            return []
        return [
            *outputs.get_paths("write_table", "table"),
            *outputs.get_paths("draw_figure", "png", "pdf"),
            *outputs.get_paths("draw_sweep", "png", "pdf"),
            *outputs.get_paths("record_provenance", "provenance"),
            *outputs.get_paths("copy_samples", "sample_index"),
        ]

    def list_input_files(self) -> Iterator[Path]:
        for system in self.imported.values():
            yield from (Path(clip.file) for clip in system.clips)
        if self.corpus:
            with suppress(UserError, OSError):  # The preflight reports it, if a job needs it.
                yield from self.corpus.list_files()

    def list_undeclared_outputs(self, job: JobInfo) -> list[Path]:
        if job.rule in ("transcribe", "judge_clips", "measure_quality"):
            return [layout.get_cache_path(job.output_paths[-1])]
        if job.rule == "fit_scale":
            judge, language = job.wildcards["judge"], job.wildcards["language"]
            return [layout.get_corpus_cache_path(job.inputs["corpus_index"][0], judge, language)]
        return []

    def list_orphaned_files(self) -> Iterable[Path]:
        return self._results.glob("systems/*/*.csv")

    def find_outdated_files(self, outputs: RuleOutputs) -> Iterator[Path]:
        if self.is_trial:
            # A trial verifies a fix, so it always retries its failed clips.
            yield from outputs.intermediates
            return
        audio_tables = {
            path
            for rule in ("synthesize", "join_shards", "import_clips")
            for path in outputs.get_paths(rule, "audio")
        }
        yield from filter(_is_audio_table_outdated, audio_tables)
        # A run with no pending job would succeed, regardless of the verdicts.
        for verdicts_path in outputs.get_paths("summarise", "verdicts"):
            if any(
                row.get("verdict") == ALL_FAILED for row in audio_table.read_rows(verdicts_path)
            ):
                yield from outputs.get_paths("write_table", "table")

    def list_warnings(self) -> list[str]:
        clips_by_manifest = defaultdict[Path, list[Clip]](list)
        for system in self.imported.values():
            if system.clips:
                clips_by_manifest[system.manifest_path] += system.clips
        with ENCODING.set(self._encoding):
            return list(filter(None, starmap(report_missing_files, clips_by_manifest.items())))

    def find_missing_files(self, uses_conda: bool) -> Iterable[Problem]:
        return preflight.find_missing_files(self, uses_conda)

    def find_problems(self, jobs: JobSet, uses_conda: bool) -> Iterable[Problem]:
        return preflight.find_problems(self, jobs, uses_conda)

    def list_device_checks(self, jobs: JobSet) -> Iterable[DeviceCheck]:
        return preflight.list_device_checks(self, jobs)

    def describe_outcome(self, jobs: JobSet, outputs: RuleOutputs) -> list[str]:
        if jobs.has_rule("write_table"):
            return outcome.describe_study_outcome(self._results)
        if jobs.has_rule("report_trial"):
            return outcome.describe_trial_outcome(self._results, outputs)
        if self._builds_only_scales and jobs.output_paths:
            return [f"The scales are in {_list_scales(outputs)[0].parent.absolute()}"]
        return []


def _list_scales(outputs: RuleOutputs) -> list[Path]:
    """List the final scales, which the last of the study's scale rules writes."""
    return (
        outputs.get_paths("validate_judge", "scale")
        or outputs.get_paths("fit_scale", "scale")
        or outputs.get_paths("adopt_scale", "scale")
    )


def _is_audio_table_outdated(path: Path) -> bool:
    try:
        return path.exists() and audio_table.is_outdated(path)
    except PARSE_ERRORS:
        return True
