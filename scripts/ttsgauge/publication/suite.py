"""The workflow's interface to report.html and to the files for a paper."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from ttsgauge.core.hashing import compute_file_digest, list_files_recursively
from ttsgauge.dialogue.suite import DialogueSuite
from ttsgauge.intensity.report.config_description import describe_study
from ttsgauge.intensity.suite import IntensitySuite
from ttsgauge.latency.suite import LatencySuite
from ttsgauge.suite import JobSet, RuleOutputs, Suite


class PublicationSuite(Suite):
    def __init__(
        self,
        results: Path,
        intensity: IntensitySuite,
        latency: LatencySuite | None,
        dialogue: DialogueSuite | None,
    ) -> None:
        self._intensity = intensity
        self.has_dialogue = bool(dialogue and dialogue.plan)
        # `ttsgauge run` and `ttsgauge dialogue` fill the results directory itself, with no report.
        self.has_report = bool(
            intensity.has_table
            or (latency and latency.directory != results)
            or (dialogue and dialogue.plan and dialogue.directory != results)
        )
        # Not a declared output, which Snakemake would delete with the user's files in it.
        self.attachment_directory = results / "report_files"

    @cached_property
    def study_description(self) -> dict[str, object] | None:
        """The `StudyDescription` as plain data, or None if the study has no intensity table."""
        if not self._intensity.has_table:
            return None
        return asdict(describe_study(self._intensity.config, self._intensity.languages))

    def compute_template_digests(self) -> list[str]:
        template_paths = list_files_recursively(Path(__file__).with_name("templates"))
        return [compute_file_digest(path) for path in template_paths]

    def list_targets(self, outputs: RuleOutputs) -> list[Path]:
        paper_files = outputs.get_paths("write_for_paper", "latex", "methods", "paper")
        return [*outputs.get_paths("publish", "page"), *paper_files]

    def find_outdated_files(self, outputs: RuleOutputs) -> Iterable[Path]:
        return () if self.attachment_directory.is_dir() else outputs.get_paths("publish", "page")

    def describe_outcome(self, jobs: JobSet, outputs: RuleOutputs) -> list[str]:
        if not jobs.has_rule("publish"):
            return []
        return [f"The report is {outputs.get_path('publish', 'page').absolute()}"]
