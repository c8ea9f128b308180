"""The samples and notes for comparing two stored latency runs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ttsgauge.core.labels import normalize_typography
from ttsgauge.engines.registry import ENGINE_CLASS_PATHS
from ttsgauge.latency.comparison import (
    GATE_PASS_RATE,
    build_vendor_samples,
    describe_gate_problem,
    join_warnings,
)
from ttsgauge.latency.comparison import METRICS as METRICS
from ttsgauge.latency.plan import PACED
from ttsgauge.latency.records import RequestRecord
from ttsgauge.latency.statistics import group_by_key
from ttsgauge.latency.stored_run import StoredRun, read_stored_run
from ttsgauge.paired.matching import (
    describe_changed_settings,
    describe_unpaired,
    label_notes,
    match_names,
)
from ttsgauge.paired.model import Selection, SuiteSamples


def collect_samples(directory_a: Path, directory_b: Path, selection: Selection) -> SuiteSamples:
    """Pair the requests of two runs. Raise UserError if one is unfinished or damaged."""
    run_a = read_stored_run(directory_a)
    run_b = run_a if selection.is_one_run else read_stored_run(directory_b)
    requests_a, requests_b = _group_by_vendor(run_a), _group_by_vendor(run_b)
    name_pairs, notes = match_names(requests_a, requests_b, selection)
    notes += describe_changed_settings(_get_settings(run_a), _get_settings(run_b))
    for side, run in (("A", run_a), ("B", run_b)):
        notes += [f"{name} was not run in {side}: {why}" for name, why in run.setup.not_run.items()]
    has_same_pace = run_a.setup.plan.tokens_per_second == run_b.setup.plan.tokens_per_second
    if not has_same_pace and run_a.setup.plan.paced and run_b.setup.plan.paced:
        notes.append("The paced condition is not compared, since its text came at different rates.")
    result = SuiteSamples(names_a=list(requests_a), names_b=list(requests_b), notes=notes)
    for name_a, name_b in name_pairs:
        records_a, records_b = requests_a[name_a], requests_b[name_b]
        metric_names = set(selection.metric_names)
        vendor_notes = list(_describe_unpaired_requests(records_a, records_b))
        if problem := describe_gate_problem((run_a.setup, records_a), (run_b.setup, records_b)):
            metric_names.discard(GATE_PASS_RATE)
            vendor_notes.append(f"{GATE_PASS_RATE} is not compared, since {problem}.")
        if not selection.is_one_run:
            vendor_notes += describe_changed_settings(
                run_a.setup.vendors[name_a].settings, run_b.setup.vendors[name_b].settings
            )
        result.notes += label_notes(name_a, name_b, vendor_notes)
        warning = join_warnings(
            *(
                run.rate_warnings.get(name) or run.setup.vendors[name].rate_note
                for run, name in ((run_a, name_a), (run_b, name_b))
            )
        )
        is_cpu_bound = _is_cpu_bound(run_a, name_a) or _is_cpu_bound(run_b, name_b)
        result.samples += [
            replace(sample, is_cpu_bound=is_cpu_bound)
            for sample in build_vendor_samples(
                records_a, records_b, metric_names, selection.is_one_run, warning
            )
            if has_same_pace or sample.subject.condition != PACED
        ]
    return result


def _is_cpu_bound(run: StoredRun, vendor: str) -> bool:
    """Return whether `vendor` is a built-in engine that synthesizes on this machine."""
    engine = str(run.setup.vendors[vendor].settings.get("engine"))
    return engine != "mock" and ENGINE_CLASS_PATHS.get(engine, "").startswith(
        ("ttsgauge.engines.local.", "ttsgauge.engines.models.")
    )


def _group_by_vendor(run: StoredRun) -> dict[str, list[RequestRecord]]:
    groups = group_by_key(run.records, lambda record: record.vendor)
    return {vendor: groups[vendor] for vendor in run.setup.vendors if vendor in groups}


def _get_settings(run: StoredRun) -> dict[str, Any]:
    setup = run.setup
    return {
        "ttsgauge": run.metadata.ttsgauge,
        "machine": asdict(run.metadata.machine),
        "gate": {"model": setup.recognisers, "max_cer": setup.max_cer}
        if setup.recognisers
        else "off",
        **asdict(setup.plan),
    }


def _describe_unpaired_requests(
    records_a: Sequence[RequestRecord], records_b: Sequence[RequestRecord]
) -> Iterator[str]:
    spellings: dict[tuple[str, str], str] = {}  # so that equal texts get one spelling

    def list_texts(records: Sequence[RequestRecord]) -> list[str]:
        return [
            spellings.setdefault((language, normalize_typography(text)), text)
            for language, text in dict.fromkeys((item.language, item.text) for item in records)
        ]

    yield from describe_unpaired("text", list_texts(records_a), list_texts(records_b))
    for key in ("language", "condition"):
        yield from describe_unpaired(
            key, *([getattr(item, key) for item in records] for records in (records_a, records_b))
        )
