"""The suite that validates a study's judges on real graded speech."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ttsgauge import bundled
from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_stat_digest
from ttsgauge.corpora import open_graded_corpus
from ttsgauge.intensity.config import IntensityConfig
from ttsgauge.intensity.layout import get_cache_path
from ttsgauge.io.config_problems import Problem
from ttsgauge.suite import JobInfo, JobSet, RuleOutputs, Suite


class ValidationSuite(Suite):
    def __init__(self, config: IntensityConfig, results: Path) -> None:
        self._results = results
        self.path = None if config.trial else config.validation.path
        self.corpus = open_graded_corpus(Path(self.path), config.language) if self.path else None
        self.has_page = bool(self.corpus or config.systems) and not config.trial

    @cached_property
    def shipped_scales_fingerprint(self) -> str:
        """The state of the shipped scales, which are the fallback of every scale rule."""
        return compute_stat_digest(sorted(bundled.SCALES.rglob("*.json")))

    @cached_property
    def corpus_fingerprint(self) -> str:
        assert self.corpus
        return self.corpus.compute_stat_digest()

    def list_targets(self, outputs: RuleOutputs) -> list[Path]:
        return outputs.get_paths("write_validity", "page") if self.has_page else []

    def list_input_files(self) -> Iterator[Path]:
        if self.corpus:
            with suppress(UserError, OSError):  # The preflight reports it, if a job needs it.
                yield from self.corpus.list_files()

    def list_undeclared_outputs(self, job: JobInfo) -> list[Path]:
        if job.rule == "validate_judge":
            return [get_cache_path(path) for path in job.outputs["clips"]]
        return []

    def list_orphaned_files(self) -> Iterable[Path]:
        return self._results.glob("validation/*.unvalidated")

    def find_missing_files(self, uses_conda: bool) -> Iterable[Problem]:
        return ((["validation", "path"], message) for message in self._find_corpus_problems())

    def find_problems(self, jobs: JobSet, uses_conda: bool) -> Iterable[Problem]:
        return self.find_missing_files(uses_conda) if jobs.needs_check("validate_judge") else ()

    def describe_outcome(self, jobs: JobSet, outputs: RuleOutputs) -> list[str]:
        if not (self.corpus and jobs.has_rule("write_validity")):
            return []
        page = outputs.get_path("write_validity", "page")
        return [f"The judges' validity is in {page.absolute()}"]

    def _find_corpus_problems(self) -> Iterator[str]:
        if not self.corpus:
            return
        if not self.corpus.path.exists():
            remedy = "Specify CREMA-D's directory, or a table of graded clips."
            yield f"{self.path} does not exist. {remedy}"
            return
        try:
            graded_clips = [clip for clip in self.corpus.read_recordings() if clip.tier]
        except (UserError, OSError) as error:
            yield from str(error).splitlines()
            return
        level_counts = Counter(
            (clip.language, clip.speaker, clip.sentence, clip.emotion) for clip in graded_clips
        )
        if max(level_counts.values(), default=0) < 2:
            yield (
                f"{self.path} has no sentence that one speaker says at two levels of an emotion. "
                "A table needs the columns file, emotion, tier, speaker and sentence; CREMA-D "
                "needs its IEO clips."
            )
        elif not any(Path(clip.file).is_file() for clip in graded_clips):
            yield f"no listed file exists, such as {graded_clips[0].file}. Check the paths."
