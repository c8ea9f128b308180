"""The latency benchmark of a study, as a suite of the workflow."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ttsgauge import bundled
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.common_config import CommonConfig
from ttsgauge.core.credentials import get_public_settings
from ttsgauge.core.errors import UserError
from ttsgauge.core.filesystem import remove_file
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.engines.system import System
from ttsgauge.io.config_problems import Problem
from ttsgauge.latency.config import LatencyConfig
from ttsgauge.latency.layout import LatencyLayout, get_audio_file, get_audio_stem
from ttsgauge.latency.plan import (
    BASELINE,
    LatencyPlan,
    PlannedRequest,
    VendorWorkload,
    plan_batches,
)
from ttsgauge.latency.statistics import GroupSummary, format_rtf_problem
from ttsgauge.latency.summary import BenchmarkSetup, VendorDescription, read_summary
from ttsgauge.latency.texts import read_texts
from ttsgauge.latency.upgrade import begin_upgrade, can_keep_timings
from ttsgauge.latency.vendor import build_workload
from ttsgauge.suite import (
    PARSE_ERRORS,
    DeviceCheck,
    JobInfo,
    JobSet,
    RuleOutputs,
    Suite,
    create_recognizer_checks,
    create_system_checks,
    find_recognizer_problems,
)


class LatencySuite(Suite):
    """The constructor reads the texts, and raises UserError if there is nothing to time."""

    def __init__(self, common_config: CommonConfig, config: LatencyConfig, results: Path) -> None:
        self._common_config = common_config
        self.directory = results / config.folder
        self._layout, self._table_path = LatencyLayout(self.directory), results / "latency_table.md"
        self._is_upgrading = False
        self.plan = LatencyPlan(
            repeats=config.repeats,
            warmups=config.warmups,
            reused=config.reused,
            paced=config.paced,
            tokens_per_second=config.tokens_per_second,
            concurrency=config.concurrency,
        )
        texts_path = Path(config.texts or bundled.LATENCY_TEXTS).expanduser()
        self.texts = read_texts(texts_path, common_config.language)
        self.vendors: list[System] = []
        self._workloads: dict[str, VendorWorkload] = {}
        self._skip_reasons: dict[str, str] = {}
        for vendor_name, settings in config.vendors.items():
            if reason := _find_skip_reason(settings):
                self._skip_reasons[vendor_name] = reason
                continue
            self._workloads[vendor_name] = build_workload(vendor_name, settings, self.texts)
            if not self._workloads[vendor_name].texts:
                raise UserError(
                    f"{texts_path} has no text in a language that '{vendor_name}' supports. Add "
                    "such a text, or remove the vendor."
                )
            self.vendors.append(System(vendor_name, settings, ["latency", "vendors", vendor_name]))
        if not self.vendors:
            reasons = (
                f"{vendor_name}: {reason}" for vendor_name, reason in self._skip_reasons.items()
            )
            raise UserError(
                "\n".join(["latency.vendors has no enabled and available vendor.", *reasons])
            )
        self._check_audio_name_collisions()

    @cached_property
    def speech_vendor_names(self) -> list[str]:
        """The vendors whose audio is transcribed. The others produce a test signal."""
        return [vendor.name for vendor in self.vendors if vendor.engine.produces_speech]

    @cached_property
    def recognizers(self) -> list[RecognizerSpec]:
        """One for each language that a speech vendor is timed in, unless the gate is disabled."""
        gate = self._common_config.gate
        if not gate.enabled:
            return []
        workloads = (self._workloads[name] for name in self.speech_vendor_names)
        languages = {text.language for workload in workloads for text in workload.texts}
        return [RecognizerSpec.from_gate(gate, language) for language in sorted(languages)]

    @cached_property
    def setup(self) -> BenchmarkSetup:
        return BenchmarkSetup(
            study=self._common_config.study,
            max_cer=self._common_config.gate.max_cer,
            recognisers={recognizer.language: recognizer.title for recognizer in self.recognizers},
            plan=self.plan,
            vendors={vendor.name: self._describe_vendor(vendor) for vendor in self.vendors},
            not_run=self._skip_reasons,
        )

    @property
    def models(self) -> Sequence[System | RecognizerSpec]:
        return [*self.vendors, *self.recognizers]

    def list_targets(self, outputs: RuleOutputs) -> list[Path]:
        return outputs.get_paths("report_latency", "table")

    def list_undeclared_outputs(self, job: JobInfo) -> list[Path]:
        if job.rule == "time_vendors":
            audio_files = map(get_audio_file, self._list_requests())
            return [self._layout.raw_results, *(self.directory / file for file in audio_files)]
        if job.rule == "transcribe_timed":
            return [self._layout.transcript_cache]
        return []

    def find_outdated_files(self, outputs: RuleOutputs) -> Iterator[Path]:
        """Force a new run if every request to a vendor failed, since it may be available again."""
        for path in filter(Path.exists, outputs.get_paths("summarise_latency", "summary")):
            try:
                is_complete = not read_summary(path).list_failed_vendors()
            except PARSE_ERRORS:
                is_complete = False
            if not is_complete:
                yield from outputs.get_paths("time_vendors", "run")

    def find_missing_files(self, uses_conda: bool) -> Iterator[Problem]:
        yield from find_recognizer_problems(self.recognizers, uses_conda)
        for vendor in self.vendors:
            yield from vendor.find_missing_files(uses_conda)

    def find_problems(self, jobs: JobSet, uses_conda: bool) -> Iterator[Problem]:
        if jobs.needs_check("transcribe_timed"):
            yield from find_recognizer_problems(self.recognizers, uses_conda)
        if jobs.needs_check("time_vendors") and not self._can_keep_timings(jobs):
            for vendor in self.vendors:
                yield from vendor.find_problems(uses_conda)

    def list_device_checks(self, jobs: JobSet) -> Iterator[DeviceCheck]:
        if jobs.needs_check("time_vendors") and not self._can_keep_timings(jobs):
            yield from create_system_checks(self.vendors)
        if jobs.needs_check("transcribe_timed"):
            yield from create_recognizer_checks(self.recognizers)

    def prepare_run(self, jobs: JobSet) -> None:
        self._is_upgrading = self._can_keep_timings(jobs)
        if self._is_upgrading:
            begin_upgrade(self._layout, self._table_path)
        elif jobs.has_rule("time_vendors"):
            remove_file(self._layout.upgrade_marker)

    def describe_outcome(self, jobs: JobSet, outputs: RuleOutputs) -> list[str]:
        if not jobs.has_rule("report_latency"):
            return []
        summary = read_summary(outputs.get_path("summarise_latency", "summary"))
        baseline_groups = (group for group in summary.groups if group.condition == BASELINE)
        lines = [line for group in baseline_groups for line in _describe_group(group)]
        lines += (
            f"{vendor}: {warning.message}" for vendor, warning in summary.rate_warnings.items()
        )
        vendors = summary.setup.vendors.items()
        lines += (f"{name}: {vendor.rate_note}" for name, vendor in vendors if vendor.rate_note)
        if self._is_upgrading:
            lines.append(
                f"The timings of {summary.run.started} were kept, and RTF was recomputed without "
                f"trailing silence. The earlier tables are in {self._layout.version1.directory}."
            )
        report_path = outputs.get_path("report_latency", "report")
        lines.append(f"The latency report is {report_path.absolute()}")
        if summary.list_failed_vendors():
            raise UserError("\n".join(["Every request to a vendor failed.", *lines]))
        return lines

    def _list_requests(self) -> list[PlannedRequest]:
        batches = plan_batches(list(self._workloads.values()), self.plan)
        return [request for batch in batches for request in batch.requests]

    def _can_keep_timings(self, jobs: JobSet) -> bool:
        seed = self._common_config.seed
        return any(
            can_keep_timings(
                self._layout, job, self.vendors, self.plan, seed, self._list_requests()
            )
            for job in jobs.jobs
            if job.rule == "time_vendors"
        )

    def _check_audio_name_collisions(self) -> None:
        """Raise UserError if two pairs of vendor and text share a file name, ignoring case."""
        key_by_stem: dict[str, tuple[str, str]] = {}
        for vendor in self.vendors:
            for text in self.texts:
                request_key = vendor.name, text.id
                stem = get_audio_stem(vendor.name, text.id)
                existing_key = key_by_stem.setdefault(stem.casefold(), request_key)
                if existing_key != request_key:
                    raise UserError(
                        f"The vendors '{existing_key[0]}' and '{vendor.name}' would both write "
                        f"audio named {stem}. Rename one."
                    )

    def _describe_vendor(self, vendor: System) -> VendorDescription:
        variant_names = (
            candidate.name for candidate in self.vendors if _is_segmented_variant(candidate, vendor)
        )
        return VendorDescription(
            settings=get_public_settings(vendor.get_job_settings()),
            speaks=vendor.engine.produces_speech,
            many_streams=vendor.engine.supports_concurrency,
            note=vendor.engine.timing_note,
            cut_twin=next(variant_names, None),
        )


def _find_skip_reason(settings: EngineSettings) -> str:
    """Return why a disabled or optional vendor is not timed, or "" if it is timed."""
    if not settings.enabled:
        return "it is switched off."
    if settings.optional:
        return next(iter(get_engine_class(settings.engine).find_missing_requirements(settings)), "")
    return ""


def _is_segmented_variant(candidate: System, vendor: System) -> bool:
    """Return whether `candidate` is another vendor like `vendor`, but with `split_sentences`."""
    setting_keys = [*vendor.settings.list_engine_keys(), "tiers", "emotions", "references"]
    candidate_settings, vendor_settings = candidate.get_job_settings(), vendor.get_job_settings()
    return (
        candidate is not vendor
        and issubclass(candidate.engine, vendor.engine)
        and candidate.settings.split_sentences
        and all(candidate_settings.get(key) == vendor_settings.get(key) for key in setting_keys)
    )


def _describe_group(group: GroupSummary) -> Iterator[str]:
    """Yield a line with the counts and the median latency, then the most frequent error."""
    line = f"{group.vendor} ({group.language}): {group.succeeded} of {group.requests} ok"
    if group.gated:
        line += f", {group.gated} unintelligible"
    if (median_ms := group.measures["first_chunk_ms"]["p50"]) is not None:
        line += f", first chunk p50 {median_ms:.1f} ms"
    yield line
    if group.errors:
        yield f"  e.g. {next(iter(group.errors))}"
    for problem, request_count in group.rtf_problems.items():
        yield f"  {format_rtf_problem(problem, request_count)}"
