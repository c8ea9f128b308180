"""Find the suites of two results directories, and compare them as one family of intervals."""

from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from ttsgauge.comparison.budgets import check_budgets, create_unchecked_row, parse_amount
from ttsgauge.comparison.result import Comparison
from ttsgauge.core.errors import UserError, find_closest_match, format_problems
from ttsgauge.paired.estimation import estimate_differences
from ttsgauge.paired.matching import match_names
from ttsgauge.paired.model import Amount, Metric, NamePair, Selection, SuiteSamples

# The paths that identify a suite's run, in a command's or in a study's results directory.
_RUN_FILES = {
    "intensity": ["eit_clips.csv"],
    "latency": ["raw_results.jsonl", "latency/raw_results.jsonl"],
    "dialogue": ["eval.json", "dialogue/eval.json"],
}


class _SuiteModule(Protocol):
    """The module `run_comparison` of a suite."""

    METRICS: Mapping[str, Metric]

    def collect_samples(
        self, directory_a: Path, directory_b: Path, selection: Selection
    ) -> SuiteSamples: ...


class _SuiteRuns(NamedTuple):
    module: _SuiteModule
    directory_a: Path
    directory_b: Path


def compare_directories(
    results_a: Path,
    results_b: Path | None = None,
    *,
    budgets: Mapping[str, object] | None = None,
    name_pairs: Sequence[NamePair] = (),
    metric_names: Sequence[str] = (),
    suite: str | None = None,
    judge: str | None = None,
    drift: object = None,
) -> Comparison:
    """Compare two runs, or the systems of one, as `api.compare_runs` describes."""
    amounts = {
        name: parse_amount(value, f"The budget of {name}", "ms" if "_ms" in name else "")
        for name, value in (budgets or {}).items()
    }
    drift_amount = None if drift is None else parse_amount(drift, "The drift", "ms")
    name_pairs = list(dict.fromkeys(name_pairs))
    is_one_run = results_b is None or (
        bool(name_pairs) and results_a.resolve() == results_b.resolve()
    )
    results_b = results_b or results_a
    runs_by_suite, notes = _match_suites(results_a, results_b, suite)
    metrics = [metric for runs in runs_by_suite.values() for metric in runs.module.METRICS.values()]
    _check_metric_names([*metric_names, *amounts], metrics)
    _check_rate_budgets(amounts, metrics)
    suite_results = []
    for suite_name, (module, directory_a, directory_b) in runs_by_suite.items():
        default_names = [name for name, metric in module.METRICS.items() if metric.is_default]
        selection = Selection(
            metric_names={*(metric_names or default_names), *amounts},
            name_pairs=name_pairs,
            judge=judge,
            is_one_run=is_one_run,
        )
        suite_results.append(module.collect_samples(directory_a, directory_b, selection))
        prefix = f"{suite_name}, " if len(runs_by_suite) > 1 else ""
        notes += [prefix + note for note in suite_results[-1].notes]
    _check_name_pairs(name_pairs, suite_results)
    samples = [sample for result in suite_results for sample in result.samples]
    _check_coverage({sample.metric.name for sample in samples}, amounts, is_one_run, notes)
    rows = check_budgets(estimate_differences(samples, drift_amount), samples, amounts)
    metrics_by_key = {
        (sample.subject.suite, sample.metric.name): sample.metric for sample in samples
    }
    if not (name_pairs or is_one_run):  # A guard must not pass because a vendor was skipped.
        for suite_name, result in zip(runs_by_suite, suite_results, strict=True):
            matched_names = dict(match_names(result.names_a, result.names_b, selection)[0])
            rows += [
                create_unchecked_row(suite_name, name, metric_name)
                for name in result.names_a
                for metric_name in amounts
                if name not in matched_names and (suite_name, metric_name) in metrics_by_key
            ]
    return Comparison(results_a, results_b, rows, notes, metrics_by_key)


def _match_suites(
    results_a: Path, results_b: Path, requested_suite: str | None
) -> tuple[dict[str, _SuiteRuns], list[str]]:
    """Return the runs of each suite that both directories have, and notes on the other suites."""
    runs_a, runs_b = _find_runs(results_a), _find_runs(results_b)
    suites = [name for name in runs_a if name in runs_b and requested_suite in (None, name)]
    if not suites:
        raise UserError(
            f"{results_a} has results of {' and '.join(runs_a)}, and {results_b} of "
            f"{' and '.join(runs_b)}. Name two runs of {requested_suite or 'the same suite'}."
        )
    notes = [
        f"Only {'A' if name in runs_a else 'B'} has {name} results."
        for name in _RUN_FILES
        if (name in runs_a) != (name in runs_b) and not requested_suite
    ]
    # A suite's module is imported only if it is needed, since the imports take most of the time.
    return {
        name: _SuiteRuns(
            cast(_SuiteModule, import_module(f"ttsgauge.{name}.run_comparison")),
            runs_a[name],
            runs_b[name],
        )
        for name in suites
    }, notes


def _find_runs(results: Path) -> dict[str, Path]:
    """Return the directory of each suite's run in `results`. Raise UserError if there is none."""
    if not results.is_dir():
        raise UserError(f"{results} is not a directory. Name the results directory of a run.")
    directories = {
        suite: (results / file).parent
        for suite, files in _RUN_FILES.items()
        for file in reversed(files)
        if (results / file).is_file()
    }
    if not directories:
        file_names = ", ".join(files[0] for files in _RUN_FILES.values())
        raise UserError(
            f"{results} has none of {file_names}. Name the results directory of a finished run."
        )
    return directories


def _check_metric_names(names: Sequence[str], metrics: Sequence[Metric]) -> None:
    known_names = list(dict.fromkeys(metric.name for metric in metrics))
    for name in names:
        if name not in known_names:
            base_names = ", ".join(dict.fromkeys(metric.base_name for metric in metrics))
            raise UserError(
                f"'{name}' is no metric of these runs. Did you mean "
                f"'{find_closest_match(name, known_names)}'? They have: {base_names}. "
                "For the tail of a time or an RTF, append .p90, .p95 or .p99."
            )


def _check_rate_budgets(amounts: Mapping[str, Amount], metrics: Sequence[Metric]) -> None:
    for metric in metrics:
        amount = amounts.get(metric.name)
        if amount and metric.kind == "rate" and amount.convert_to_unit(metric, 1) >= 1:
            raise UserError(
                f"The budget of {metric.name} could never be exceeded, since a rate is at most 1. "
                "For 5 percentage points, give 0.05 or 5%."
            )


def _check_name_pairs(name_pairs: Sequence[NamePair], results: Sequence[SuiteSamples]) -> None:
    for name_a, name_b in name_pairs:
        if not any(name_a in result.names_a and name_b in result.names_b for result in results):
            names_a = ", ".join(name for result in results for name in result.names_a)
            names_b = ", ".join(name for result in results for name in result.names_b)
            raise UserError(
                f"'{name_a}' and '{name_b}' are not a vendor or system of A and one of B, in one "
                f"suite. A has: {names_a or 'none'}. B has: {names_b or 'none'}."
            )


def _check_coverage(
    compared_names: Collection[str],
    budget_names: Collection[str],
    is_one_run: bool,
    notes: list[str],
) -> None:
    """Raise UserError if nothing is compared, or if a budget would guard nothing."""
    if not compared_names:
        problem = (
            "This run has no two vendors or systems with a result in common. Name a second run."
            if is_one_run
            else "The runs have nothing to compare. They need the same texts, sentences or cases, "
            "and the same names, or --pair NAME_A NAME_B."
        )
        raise UserError(format_problems([problem, *notes]))
    for name in budget_names:
        if name not in compared_names:
            problem = f"{name} is not measured, or not comparable, here. Remove its budget."
            raise UserError(format_problems([problem, *notes]))
