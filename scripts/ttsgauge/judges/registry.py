"""The judges by name. A new judge is one module in this package and one line in JUDGES."""

from pkgutil import resolve_name
from typing import Any

from ttsgauge.judges.base import Judge

# Each is a whole "module:Class" literal, which cache/source_hash.py follows like an import.
JUDGES = {
    "ra": "ttsgauge.judges.ra:RelativeAttributesJudge",
    "graded": "ttsgauge.judges.graded:GradedJudge",
    "arousal": "ttsgauge.judges.arousal:ArousalJudge",
    "loudness": "ttsgauge.judges.loudness:LoudnessJudge",
}
# The judges whose features differ in scale files of format version 2.
VERSION2_JUDGES = {
    "ra": "ttsgauge.judges.version2:Version2RelativeAttributesJudge",
    "graded": "ttsgauge.judges.version2:Version2GradedJudge",
}


def get_judge_class(name: str, is_version2: bool = False) -> type[Judge[Any]]:
    """Import and return the judge registered as `name`. Raise KeyError if there is none."""
    references = JUDGES | VERSION2_JUDGES if is_version2 else JUDGES
    judge_class: type[Judge[Any]] = resolve_name(references[name])
    return judge_class
