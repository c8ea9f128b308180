"""Match the listeners' answers to the study's current clips, and tabulate those that count."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from ttsgauge.core.labels import normalize_typography
from ttsgauge.core.progress import format_count
from ttsgauge.intensity.clips import GROUP_COLUMNS, OK
from ttsgauge.intensity.listening.answers import Answer, AnswerFile
from ttsgauge.intensity.listening.key import ClipIdentity
from ttsgauge.intensity.listening.statistics import PAIR_COLUMNS, summarize_choices
from ttsgauge.intensity.statistics import (
    PAIRS,
    CalibrationLookup,
    calibrate_scores,
    compute_outcomes,
    select_tested_clips,
)

_PAIR_NAMES = {tiers: name for name, tiers in PAIRS.items()}
_FILE_COLUMNS = ["answer_file", "listener", "test", "counted", "remark"]


@dataclass(frozen=True)
class ListeningResults:
    """The tables listening_summary.csv, listening_files.csv and listening_choices.csv."""

    summary: pd.DataFrame
    files: pd.DataFrame
    choices: pd.DataFrame

    def describe_files(self) -> str:
        """Return the number of listeners, and a line for each file with rejected answers."""
        lines = [f"Listening test: {format_count(self.choices['listener'].nunique(), 'listener')}."]
        remarks = self.files[["answer_file", "remark"]].to_numpy()
        return "\n".join([*lines, *(f"  {name}: {remark}" for name, remark in remarks if remark)])


def score_answers(
    answer_files: Iterable[AnswerFile],
    clips: pd.DataFrame,
    judges: list[str],
    get_calibration: CalibrationLookup,
) -> ListeningResults:
    """Compute the listeners' accuracies on `clips`, and their agreement with each of `judges`."""
    tally = AnswerTally(clips, judges, get_calibration)
    file_rows = [tally.add_file(file) for file in answer_files]
    columns = ["listener", "answer_file", *PAIR_COLUMNS, "chose_higher", "chose_first", *judges]
    choices = pd.DataFrame(tally.choice_rows, columns=columns)
    files = pd.DataFrame(file_rows, columns=_FILE_COLUMNS).sort_values("answer_file")
    return ListeningResults(summarize_choices(choices, clips, judges), files, choices)


class AnswerTally:
    """Counts an answer if both its clips are in `clips` and pass, whichever page asked it."""

    def __init__(
        self, clips: pd.DataFrame, judges: list[str], get_calibration: CalibrationLookup
    ) -> None:
        self.choice_rows: list[tuple[object, ...]] = []
        self._systems = set(clips["system"])
        clips = select_tested_clips(clips)
        identities = list(map(ClipIdentity._make, clips[list(ClipIdentity._fields)].to_numpy()))
        self._is_passing = dict(zip(identities, clips["status"] == OK, strict=True))
        calibrated_tables = (calibrate_scores(clips, judge, get_calibration) for judge in judges)
        self._scores_by_judge = [
            dict(zip(identities, table[["strength", "tie_margin"]].to_numpy(), strict=True))
            for table in calibrated_tables
        ]
        self._clips_by_audio: dict[ClipIdentity, list[ClipIdentity]] = defaultdict(list)
        for clip in identities:
            self._clips_by_audio[_strip_group_labels(clip)].append(clip)
        self._files_by_answer: dict[tuple[str, ClipIdentity, ClipIdentity], AnswerFile] = {}

    def add_file(self, file: AnswerFile) -> tuple[str, str, str, int, str]:
        """Add the valid answers of `file`, and return its row of listening_files.csv."""
        rejection_counts: Counter[str] = Counter()
        for stored_answer in file.answers:
            answer = stored_answer._replace(
                lower=self.find_current_clip(stored_answer.lower),
                higher=self.find_current_clip(stored_answer.higher),
            )
            if reason := self._find_rejection_reason(file, answer):
                rejection_counts[reason] += 1
            else:
                self._add_answer(file, answer)
        remarks = [f"Not counted: {file.problem}."] if file.problem else []
        for reason, answer_count in rejection_counts.items():
            remarks.append(f"{format_count(answer_count, 'answer')} not counted: {reason}.")
        accepted_count = len(file.answers) - rejection_counts.total()
        return file.name, file.listener, file.test_id, accepted_count, " ".join(remarks)

    def find_current_clip(self, clip: ClipIdentity) -> ClipIdentity:
        """Find the clip with the same audio, since its sentence or system may have been renamed."""
        systems = [clip.system]
        if clip.system not in self._systems:
            # "NAME" becomes "NAME (en)" when its entry gains a language or a sweep.
            stem = clip.system.partition(" (")[0]
            systems = [system for system in self._systems if system.partition(" (")[0] == stem]
        matches = [
            match
            for system in systems
            for match in self._clips_by_audio.get(
                _strip_group_labels(clip._replace(system=system)), []
            )
        ]
        if len(matches) > 1:
            matches = [
                match for match in matches if _normalize_labels(match) == _normalize_labels(clip)
            ]
        return matches[0] if len(matches) == 1 else clip

    def _add_answer(self, file: AnswerFile, answer: Answer) -> None:
        lower_clip, higher_clip = answer.lower, answer.higher
        self._files_by_answer[file.listener, lower_clip, higher_clip] = file
        labels = [getattr(lower_clip, column) for column in ("system", "emotion", *GROUP_COLUMNS)]
        labels.append(_PAIR_NAMES[lower_clip.tier, higher_clip.tier])
        choices = [int(answer.chose_higher), int(answer.chose_first)]
        judge_choices = self._compute_judge_choices(answer)
        self.choice_rows.append((file.listener, file.name, *labels, *choices, *judge_choices))

    def _find_rejection_reason(self, file: AnswerFile, answer: Answer) -> str:
        lower_clip, higher_clip = answer.lower, answer.higher
        if lower_clip.system not in self._systems:
            return f"the study has no system {lower_clip.system}"
        if lower_clip not in self._is_passing or higher_clip not in self._is_passing:
            return f"the clips of {lower_clip.system} have changed since"
        if any(
            getattr(lower_clip, column) != getattr(higher_clip, column) for column in GROUP_COLUMNS
        ):
            return f"two clips of {lower_clip.system} are no longer of one sentence"
        if not (self._is_passing[lower_clip] and self._is_passing[higher_clip]):
            return f"a clip of {lower_clip.system} no longer passes the gate"
        if earlier_file := self._files_by_answer.get((file.listener, lower_clip, higher_clip)):
            is_same_spelling = earlier_file.typed_listener == file.typed_listener
            spelling = "" if is_same_spelling else f", as '{earlier_file.typed_listener}'"
            return (
                f"the listener '{file.typed_listener}' had those pairs in {earlier_file.name}"
                f"{spelling}. If these are two people, change the listener in one file"
            )
        return ""

    def _compute_judge_choices(self, answer: Answer) -> Iterator[float]:
        for scores in self._scores_by_judge:
            lower_strength, tie_margin = scores[answer.lower]
            higher_strength, _ = scores[answer.higher]
            yield float(compute_outcomes(higher_strength - lower_strength, tie_margin))


def _normalize_labels(clip: ClipIdentity) -> ClipIdentity:
    return clip._replace(sentence=normalize_typography(clip.sentence))


def _strip_group_labels(clip: ClipIdentity) -> ClipIdentity:
    return clip._replace(language="", speaker="", sentence="")
