"""Assign the agent's final transcripts to script lines, and count their character errors."""

from dataclasses import dataclass
from itertools import pairwise

from ttsgauge.asr.cer import count_character_edits
from ttsgauge.core.labels import resolve_language
from ttsgauge.dialogue.client.case_run import CaseRun


@dataclass(frozen=True)
class AlignedTranscript:
    text: str
    edit_count: int = 0
    character_count: int = 0  # of the reference; 0 if a line has no text to compare
    turn_count: int = 1  # the number of consecutive turns that share this transcript

    @property
    def cer(self) -> float | None:
        return self.edit_count / self.character_count if self.character_count else None


def align_transcripts(run: CaseRun, line_texts: list[str]) -> list[AlignedTranscript]:
    """Return one transcript for each turn that was played."""
    texts_by_turn = _group_final_transcripts(run)
    _reassign_late_transcripts(run, texts_by_turn)
    alignments: list[AlignedTranscript] = []
    for turn_index, transcript in enumerate(map(" ".join, texts_by_turn)):
        alignment = _compare_transcript_with_lines(
            transcript, line_texts[turn_index : turn_index + 1]
        )
        # After a short pause, one transcript also contains the preceding lines.
        while transcript and (first_index := turn_index - alignment.turn_count) >= 0:
            if texts_by_turn[first_index]:
                break
            extended_alignment = _compare_transcript_with_lines(
                transcript, line_texts[first_index : turn_index + 1]
            )
            added_character_count = extended_alignment.character_count - alignment.character_count
            if (
                added_character_count <= 0
                or alignment.edit_count - extended_alignment.edit_count < added_character_count / 2
            ):
                break  # The transcript contains less than half of the added line.
            alignment = extended_alignment
        alignments[turn_index + 1 - alignment.turn_count :] = [alignment] * alignment.turn_count
    return alignments


def _group_final_transcripts(run: CaseRun) -> list[list[str]]:
    """Return the non-empty final transcripts of each turn, assigned by arrival time."""
    texts_by_turn: list[list[str]] = [[] for _ in run.turns]
    for transcript in run.transcripts:
        text = transcript.text.strip()
        if not (transcript.is_final and text):
            continue
        turn_index = run.infer_answered_turn(
            transcript.time, lambda index: bool(texts_by_turn[index])
        )
        if turn_index is None:
            turn_index = run.get_turn_index_at(transcript.time)
        if turn_index is not None:
            texts_by_turn[turn_index].append(text)
    return texts_by_turn


def _reassign_late_transcripts(run: CaseRun, texts_by_turn: list[list[str]]) -> None:
    """Move a turn's surplus transcript to the previous turn, if that turn has none."""
    for turn_index, (turn, next_turn) in enumerate(pairwise(run.turns)):
        texts, next_texts = texts_by_turn[turn_index : turn_index + 2]
        expected_count = max(1, len(next_turn.detected_ends))
        if turn.detected_ends and not texts and len(next_texts) > expected_count:
            texts.append(next_texts.pop(0))


def _compare_transcript_with_lines(transcript: str, line_texts: list[str]) -> AlignedTranscript:
    edit_counts = None
    if all(line_texts):
        reference = " ".join(line_texts)
        edit_counts = count_character_edits(
            reference, transcript, resolve_language("", reference, "en")
        )
    edit_count, character_count = edit_counts or (0, 0)
    return AlignedTranscript(transcript, edit_count, character_count, len(line_texts))
