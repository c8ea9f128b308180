"""The samples and notes for comparing two stored dialogue runs, turn by turn."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.core.labels import normalize_typography
from ttsgauge.dialogue.evaluation.records import (
    ANSWERED,
    NOT_REACHED,
    PASSED,
    CaseRunResult,
    Evaluation,
    TurnMetrics,
)
from ttsgauge.dialogue.layout import DialogueLayout
from ttsgauge.paired.matching import (
    Observation,
    build_sample,
    describe_changed_settings,
    describe_unpaired,
    format_examples,
)
from ttsgauge.paired.model import Metric, Selection, Subject, SuiteSamples, index_metrics
from ttsgauge.suite import PARSE_ERRORS

METRICS = index_metrics(
    Metric("latency_ms", "timing", 1, 1),
    Metric("stop_ms", "timing", 1, 1),
    # Unlike stop_ms, it also covers the replies that the agent did not stop.
    Metric("talked_over_ms", "timing", 1, 1, is_default=False),
    Metric("cer", "mean", 1, 3, pseudo_difference=0.1),
    Metric("answer_rate", "rate", -1, 3, counts_successes=True),
    Metric("interruption_rate", "rate", 1, 3),
    Metric("pass_rate", "rate", -1, 3, counts_successes=True),
)
_SUBJECT = Subject("dialogue", "agent", "agent")
# Metadata that is no setting, or that the notes on unpaired cases cover.
_IGNORED_METADATA = ("started", "study", "skipped_folders", "left_out")


class _TurnKey(NamedTuple):
    case: str
    turn: int
    line: str


class _Turn(NamedTuple):
    key: _TurnKey
    run: CaseRunResult
    metrics: TurnMetrics


def collect_samples(directory_a: Path, directory_b: Path, selection: Selection) -> SuiteSamples:
    """Pair the turns of two runs. Raise UserError if an eval.json is damaged."""
    if selection.is_one_run or selection.name_pairs:  # A run has one agent.
        return SuiteSamples()
    evaluation_a, evaluation_b = _read_evaluation(directory_a), _read_evaluation(directory_b)
    turns_a, turns_b = _list_turns(evaluation_a), _list_turns(evaluation_b)
    shared_cases = evaluation_a.cases.keys() & evaluation_b.cases
    notes = describe_unpaired("case", evaluation_a.cases, evaluation_b.cases)
    labels: dict[_TurnKey, str] = {}
    notes += describe_unpaired(
        "turn",
        *(
            [
                labels.setdefault(key, f"{key.case}, turn {key.turn}: {metrics.text}")
                for key, _, metrics in turns
                if key.case in shared_cases
            ]
            for turns in (turns_a, turns_b)
        ),
    )
    notes += describe_changed_settings(_get_settings(evaluation_a), _get_settings(evaluation_b))
    notes += _describe_changed_cases(evaluation_a, evaluation_b)
    result = SuiteSamples(notes=notes)
    if {turn.key for turn in turns_a}.isdisjoint(turn.key for turn in turns_b):
        return result
    for metric in (metric for name, metric in METRICS.items() if name in selection.metric_names):
        observe_turns = _select_observer(metric, [*turns_a, *turns_b])
        sample = build_sample(
            _SUBJECT,
            metric,
            observe_turns(turns_a),
            observe_turns(turns_b),
            cluster_noun="case" if metric.kind == "rate" else "turn",
            has_drift=True,
        )
        if sample.is_applicable:
            result.samples.append(sample)
    return result


def _read_evaluation(directory: Path) -> Evaluation:
    path = DialogueLayout(directory).evaluation
    try:
        return Evaluation.from_file(path)
    except PARSE_ERRORS as error:
        raise UserError(
            f"{path} cannot be read ({format_error_line(error)}). Run the dialogue test again."
        ) from None


def _get_settings(evaluation: Evaluation) -> dict[str, Any]:
    settings = asdict(evaluation.metadata)
    return {key: value for key, value in settings.items() if key not in _IGNORED_METADATA}


def _describe_changed_cases(evaluation_a: Evaluation, evaluation_b: Evaluation) -> list[str]:
    """Return a note for each change in a property of the cases, with the cases that it affects."""
    names_by_change = defaultdict(list)
    for name, case_a in evaluation_a.cases.items():
        if case_b := evaluation_b.cases.get(name):
            properties_a, properties_b = (
                {"status": case.status, "condition": case.condition.label}
                for case in (case_a, case_b)
            )
            for change in describe_changed_settings(properties_a, properties_b):
                names_by_change[change].append(name)
    return [f"{format_examples(names)}: {change}" for change, names in names_by_change.items()]


def _list_turns(evaluation: Evaluation) -> list[_Turn]:
    """List the turns in the order in which they were played: all cases, then their repeats."""
    turns = [
        _Turn(_TurnKey(case_name, metrics.turn, normalize_typography(metrics.text)), run, metrics)
        for case_name, case in evaluation.cases.items()
        for run in case.runs
        for metrics in run.turns
    ]
    return sorted(turns, key=lambda turn: turn.run.repeat)


def _select_observer(
    metric: Metric, all_turns: list[_Turn]
) -> Callable[[list[_Turn]], list[Observation]]:
    """Return the function that observes `metric`. `all_turns`, of both runs, set its scope."""
    if metric.base_name == "pass_rate":
        return _observe_case_runs
    keys = {turn.key for turn in all_turns}
    if metric.base_name in ("latency_ms", "answer_rate"):
        keys -= {turn.key for turn in all_turns if _violates_no_reply_to(turn)}
    if metric.kind != "rate":
        # Elsewhere the metric does not apply, as stop_ms to a turn that is no barge-in.
        measured_keys = {
            turn.key for turn in all_turns if getattr(turn.metrics, metric.base_name) is not None
        }
        if measured_keys or metric.base_name != "latency_ms":
            keys &= measured_keys
    return lambda turns: [_observe_turn(turn, metric) for turn in turns if turn.key in keys]


def _violates_no_reply_to(turn: _Turn) -> bool:
    """Return whether the turn violated no_reply_to, which eval.json records only as a reason."""
    return any(
        reason.startswith(f"turn {turn.key.turn}:") and reason.endswith("under no_reply_to")
        for reason in turn.run.reasons
    )


def _observe_turn(turn: _Turn, metric: Metric) -> Observation:
    key, run, metrics = turn
    # An aborted session fails its remaining turns together, so a rate's cluster is the case.
    if metric.base_name == "answer_rate":
        return Observation(key, float(metrics.outcome == ANSWERED), cluster=key.case)
    if metric.base_name == "interruption_rate" and metrics.outcome != NOT_REACHED:
        return Observation(key, float(metrics.interrupted), cluster=key.case)
    if metric.kind == "rate" or not run.ran_to_end:  # The run's own figures omit aborted runs too.
        return Observation(key, None, is_lost=True)
    value = getattr(metrics, metric.base_name)
    is_lost = {
        "latency_ms": metrics.outcome != ANSWERED,
        "stop_ms": metrics.barge_in and metrics.stopped is False,
    }.get(metric.base_name, False)
    weight = metrics.characters if metric.base_name == "cer" else 1
    return Observation(key, value if weight else None, is_lost, weight=weight)


def _observe_case_runs(turns: Collection[_Turn]) -> list[Observation]:
    """Observe whether each case run passed. Two cases pair only if all their lines are equal."""
    return [
        Observation(
            (key.case, *(normalize_typography(metrics.text) for metrics in run.turns)),
            float(run.status == PASSED),
        )
        for key, run, first_metrics in turns
        if first_metrics is run.turns[0]
    ]
