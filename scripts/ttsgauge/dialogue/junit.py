"""Render an evaluation as JUnit XML, in the form of the Jenkins xUnit plugin's junit-10.xsd."""

import re
from collections.abc import Iterator, Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ttsgauge.dialogue.evaluation.records import ERROR, PASSED, CaseRunResult, Evaluation

_TURN_MEASUREMENTS = ("latency_ms", "waited_ms", "stop_ms", "talked_over_ms", "cer")
# XML 1.0 cannot represent most control characters, and a line break would split an entry.
# CI servers read "[[ATTACHMENT|path]]" and "[[PROPERTY|…]]" in the output as directives.
_UNSAFE_CHARACTER = re.compile(
    r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]|(?<=\[)\[(?=[A-Za-z]+\|)"
)


def render_junit(evaluation: Evaluation) -> bytes:
    """Return one test suite with a test case for each case run."""
    metadata, runs = evaluation.metadata, evaluation.runs
    result_tags = [_get_result_tag(run) for run in runs]
    totals = {
        "name": metadata.study,
        "tests": len(runs),
        "failures": result_tags.count("failure"),
        "errors": result_tags.count("error"),
        "time": f"{sum(run.duration_s or 0 for run in runs):.3f}",
    }
    root = Element("testsuites", _format_attributes(totals))
    suite_attributes = totals | {"skipped": 0, "timestamp": metadata.started}
    suite = SubElement(root, "testsuite", _format_attributes(suite_attributes))
    properties = SubElement(suite, "properties")
    for name, value in _list_properties(evaluation):
        if value is not None:
            SubElement(properties, "property", _format_attributes({"name": name, "value": value}))
    suite.extend(_build_test_case(run, metadata.study) for run in runs)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _get_result_tag(run: CaseRunResult) -> str | None:
    """Return "error" if the agent could not be tested, and "failure" if it failed the test."""
    if run.status == PASSED:
        return None
    return "error" if run.status == ERROR or run.duration_s is None else "failure"


def _build_test_case(run: CaseRunResult, class_name: str) -> Element:
    attributes = {"name": run.name, "classname": class_name, "time": f"{run.duration_s or 0:.3f}"}
    test_case = Element("testcase", _format_attributes(attributes))
    if tag := _get_result_tag(run):
        result_type = "criteria" if run.ran_to_end else "aborted"
        result_attributes = {"message": "; ".join(run.reasons), "type": result_type}
        result = SubElement(test_case, tag, _format_attributes(result_attributes))
        result.text = "\n".join(map(_escape_text, run.reasons))
    output = SubElement(test_case, "system-out")
    output.text = "\n".join(map(_escape_text, _describe_run(run)))
    return test_case


def _describe_run(run: CaseRunResult) -> Iterator[str]:
    yield f"{run.answered_count} of {len(run.turns)} turns answered"
    yield from run.notes
    yield f"condition: {run.condition.label}"
    for turn in run.turns:
        measurements = [
            f"{name}={round(value, 3):.10g}"
            for name in _TURN_MEASUREMENTS
            if (value := getattr(turn, name)) is not None
        ]
        yield ", ".join([f"turn {turn.turn}: {turn.outcome}", *measurements])
        texts = {"said": turn.text, "heard": turn.transcript, "reply": turn.reply}
        yield from (f"  {label}: {text}" for label, text in texts.items() if text)


def _list_properties(evaluation: Evaluation) -> Iterator[tuple[str, object]]:
    """Yield the suite's properties. The schema allows none on a test case."""
    yield "agent", evaluation.metadata.agent
    yield "ttsgauge", evaluation.metadata.ttsgauge
    summaries = {"": evaluation.summary}
    for case_name, case in evaluation.cases.items():
        summaries[f"{case_name}."] = case.summary
        yield f"{case_name}.condition", case.condition.label
    for prefix, summary in summaries.items():
        yield f"{prefix}latency_ms", summary.latency_ms
        yield f"{prefix}stop_p50_ms", summary.stop_ms.get("p50")
        yield f"{prefix}cer", summary.cer


def _format_attributes(attributes: Mapping[str, object]) -> dict[str, str]:
    return {name: _escape_text(str(value)) for name, value in attributes.items()}


def _escape_text(text: str) -> str:
    """Replace each unsafe character with a visible escape. ElementTree escapes the markup."""

    def escape_character(match: re.Match[str]) -> str:
        return r"\x5b" if match[0] == "[" else match[0].encode("unicode_escape").decode()

    return _UNSAFE_CHARACTER.sub(escape_character, text)
