"""The summary of a run, from which the reports are built, and its serialization as summary.json."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from ttsgauge.core.filesystem import read_json
from ttsgauge.latency.comparison import compare_vendors
from ttsgauge.latency.cost import CostFit, SegmentationGain, compute_text_timings, fit_cost
from ttsgauge.latency.plan import BASELINE, LatencyPlan, rank_condition
from ttsgauge.latency.rate_warnings import RateWarning
from ttsgauge.latency.records import (
    FORMAT_VERSION,
    FailedRequest,
    RequestRecord,
    get_format_version,
)
from ttsgauge.latency.statistics import (
    GroupSummary,
    group_by_key,
    select_valid_baseline,
    select_valid_requests,
    summarize_groups,
)
from ttsgauge.paired.model import Difference
from ttsgauge.stats.percentiles import summarize_percentiles

# It repeats the vendor's warning beside its figures, for programs that read only `groups`.
_GROUP_WARNING_KEY = "rate_warning"

type JsonObject = dict[str, Any]


# Unless noted otherwise, the field names of the classes below are keys of summary.json.
@dataclass(frozen=True, kw_only=True)
class Machine:
    platform: str
    python: str
    cores: int | None


@dataclass(frozen=True, kw_only=True)
class RunMetadata:
    """The content of run.json."""

    ttsgauge: str  # the version
    started: str  # ISO 8601
    machine: Machine

    @classmethod
    def from_dict(cls, json_object: JsonObject) -> RunMetadata:
        machine = Machine(**json_object["machine"])
        return cls(
            ttsgauge=json_object["ttsgauge"], started=json_object["started"], machine=machine
        )


@dataclass(frozen=True, kw_only=True)
class VendorDescription:
    settings: JsonObject  # as get_public_settings returns them
    speaks: bool  # Engine.produces_speech
    many_streams: bool  # Engine.supports_concurrency
    note: str  # Engine.timing_note
    cut_twin: str | None  # the vendor that has the same settings, with split_sentences

    @property
    def rate_note(self) -> str:
        """The note for a server whose sample rate is a guess, or an empty string."""
        if not self.settings.get("sample_rate_assumed"):
            return ""
        return (
            f"It states no sample rate, so {self.settings['sample_rate']} Hz was assumed. Audio "
            "lengths, RTF and underruns depend on that: set --sample-rate."
        )


@dataclass(frozen=True, kw_only=True)
class BenchmarkSetup:
    """The properties of a run that are derived from the config."""

    study: str
    max_cer: int | float  # An int stays an int in summary.json.
    recognisers: dict[str, str]  # titles by language; empty if nothing is transcribed
    plan: LatencyPlan
    vendors: dict[str, VendorDescription]
    not_run: dict[str, str]  # reasons by vendor

    @classmethod
    def from_dict(cls, json_object: JsonObject) -> BenchmarkSetup:
        return cls(
            study=json_object["study"],
            max_cer=json_object["max_cer"],
            recognisers=json_object["recognisers"],
            plan=LatencyPlan(**json_object["plan"]),
            vendors={
                vendor_name: VendorDescription(**description)
                for vendor_name, description in json_object["vendors"].items()
            },
            not_run=json_object["not_run"],
        )


@dataclass(frozen=True, kw_only=True)
class VendorCost:
    """A vendor's cost in one language. The fields of `fit` are stored inline."""

    vendor: str
    language: str
    measured_with: str | None  # VendorDescription.cut_twin
    fit: CostFit

    @classmethod
    def from_dict(cls, json_object: JsonObject) -> VendorCost:
        segmentation = None
        if json_object["texts_cut"]:
            field_names = (field.name for field in fields(SegmentationGain))
            segmentation = SegmentationGain(
                **{field_name: json_object[field_name] for field_name in field_names}
            )
        return cls(
            vendor=json_object["vendor"],
            language=json_object["language"],
            measured_with=json_object["measured_with"],
            fit=CostFit(json_object["fixed_ms"], json_object["per_character_ms"], segmentation),
        )

    def to_dict(self) -> JsonObject:
        json_object = asdict(self)
        json_object |= json_object.pop("fit")
        segmentation = json_object.pop("segmentation") or {"texts_cut": 0}
        return json_object | segmentation


@dataclass(frozen=True, kw_only=True)
class TextSummary:
    """A vendor's baseline requests for one text."""

    vendor: str
    text_id: str
    characters: int
    language: str
    kind: str
    first_chunk_ms: float | None  # the median; None if no request is valid
    lost: str  # why the first invalid request is invalid; empty if all are valid


@dataclass(frozen=True, kw_only=True)
class LatencySummary:
    """The content of summary.json. The fields of `run` and `setup` are stored inline."""

    run: RunMetadata
    setup: BenchmarkSetup
    groups: list[GroupSummary]
    costs: list[VendorCost]
    by_text: list[TextSummary]
    rate_warnings: dict[str, RateWarning]  # by vendor
    differences: list[Difference]  # between vendors

    @classmethod
    def from_dict(cls, json_object: JsonObject) -> LatencySummary:
        """Parse any version. The RTF of version 1 has another definition, and is left empty."""
        groups = json_object["groups"]
        if get_format_version(json_object) == 1:
            groups = map(_convert_version1_group, groups)
        return cls(
            run=RunMetadata.from_dict(json_object),
            setup=BenchmarkSetup.from_dict(json_object),
            groups=list(map(_parse_group, groups)),
            costs=list(map(VendorCost.from_dict, json_object["costs"])),
            by_text=[TextSummary(**text) for text in json_object["by_text"]],
            rate_warnings=parse_rate_warnings(json_object),
            differences=[Difference(**item) for item in json_object.get("differences", [])],
        )

    def to_dict(self) -> JsonObject:
        labels = self.get_rate_labels()
        return {
            "format_version": FORMAT_VERSION,
            **asdict(self.run),
            **asdict(self.setup),
            "groups": [
                asdict(group) | {_GROUP_WARNING_KEY: labels.get(group.vendor)}
                for group in self.groups
            ],
            "costs": [cost.to_dict() for cost in self.costs],
            "by_text": list(map(asdict, self.by_text)),
            "rate_warnings": {
                vendor: asdict(warning) for vendor, warning in self.rate_warnings.items()
            },
            "differences": list(map(asdict, self.differences)),
        }

    def get_rate_labels(self) -> dict[str, str]:
        """Return the mark of each vendor whose sample rate is implausible."""
        return {vendor: warning.label for vendor, warning in self.rate_warnings.items()}

    def list_failed_vendors(self) -> list[str]:
        """List the vendors without any successful request."""
        groups_by_vendor = group_by_key(self.groups, lambda group: group.vendor)
        return [
            vendor
            for vendor, groups in groups_by_vendor.items()
            if not any(group.succeeded for group in groups)
        ]


def read_summary(path: Path) -> LatencySummary:
    """Read the summary.json file at `path`."""
    return LatencySummary.from_dict(read_json(path))


def parse_rate_warnings(json_object: JsonObject) -> dict[str, RateWarning]:
    """Return the warnings in the content of summary.json. Version 1 has none."""
    warnings = json_object.get("rate_warnings", {})
    return {vendor: RateWarning(**warning) for vendor, warning in warnings.items()}


def _parse_group(group: JsonObject) -> GroupSummary:
    return GroupSummary(**{key: group[key] for key in group if key != _GROUP_WARNING_KEY})


def _convert_version1_group(group: JsonObject) -> JsonObject:
    empty_metrics = dict.fromkeys(("speech_s", "last_speech_ms", "rtf"), summarize_percentiles([]))
    problem = "this summary counts trailing silence, so it must be made again"
    return group | {
        "measures": group["measures"] | empty_metrics,
        "measures_with_gated": group["measures_with_gated"] | empty_metrics,
        "rtf_problems": {problem: group["n"]} if group["n"] else {},
    }


def summarize_run(
    records: Sequence[RequestRecord],
    run_metadata: RunMetadata,
    setup: BenchmarkSetup,
    rate_warnings: dict[str, RateWarning],
) -> LatencySummary:
    """Summarize `records`, as `apply_gate` returns them, by language, vendor and condition."""
    vendor_names = list(setup.vendors)
    records = sorted(
        records,
        key=lambda record: (
            record.language,
            vendor_names.index(record.vendor),
            rank_condition(record.condition),
        ),
    )
    return LatencySummary(
        run=run_metadata,
        setup=setup,
        groups=summarize_groups(records),
        costs=list(_fit_vendor_costs(records, setup.vendors)),
        by_text=list(_summarize_texts(records)),
        rate_warnings=rate_warnings,
        differences=compare_vendors(
            records, setup, {vendor: warning.label for vendor, warning in rate_warnings.items()}
        ),
    )


def _fit_vendor_costs(
    records: Sequence[RequestRecord], vendors: dict[str, VendorDescription]
) -> Iterator[VendorCost]:
    groups = group_by_key(
        select_valid_baseline(records), lambda record: (record.vendor, record.language)
    )
    for (vendor, language), group in groups.items():
        if vendors[vendor].settings["split_sentences"]:
            continue
        segmented_vendor = vendors[vendor].cut_twin
        segmented_group = groups.get((segmented_vendor, language), []) if segmented_vendor else []
        if fit := fit_cost(compute_text_timings(group), compute_text_timings(segmented_group)):
            yield VendorCost(
                vendor=vendor, language=language, measured_with=segmented_vendor, fit=fit
            )


def _summarize_texts(records: Sequence[RequestRecord]) -> Iterator[TextSummary]:
    baseline_records = (record for record in records if record.condition == BASELINE)
    groups = group_by_key(baseline_records, lambda record: (record.vendor, record.text_id))
    for (vendor, text_id), text_records in groups.items():
        timing = compute_text_timings(select_valid_requests(text_records)).get(text_id)
        reasons = (
            "failed" if isinstance(record, FailedRequest) else record.rejection_reason
            for record in text_records
        )
        yield TextSummary(
            vendor=vendor,
            text_id=text_id,
            characters=len(text_records[0].text),
            language=text_records[0].language,
            kind=text_records[0].kind,
            first_chunk_ms=timing.first_chunk_ms if timing else None,
            lost=next(filter(None, reasons), ""),
        )
