"""Join the text fragments of an agent that marks neither turns nor replies.

Fragments are assigned by arrival time: X-Talk documents their timestamps as approximate.
"""

from itertools import groupby

from ttsgauge.dialogue.client.case_run import CaseRun, Transcript

Fragment = tuple[float, str]  # arrival time and text, which includes any leading space

# Lines with a shorter pause and no reply between them share one transcript, because the words of
# the first may arrive during the second.
_MAX_MERGED_PAUSE_SECONDS = 2
_MIN_RECOGNITION_SECONDS = 0.25  # No word is transcribed this soon after the start of speech.
_MAX_WORD_GAP_SECONDS = 1
_MAX_BURST_GAP_SECONDS = 0.15  # Fragments this close in time were produced together.


def build_transcripts(run: CaseRun, fragments: list[Fragment]) -> list[Transcript]:
    """Return one final transcript of the user's `fragments` per turn or group of merged turns."""
    transcripts = []
    turn_indices = _assign_turns(run, [time for time, _ in fragments])
    for turn_index, group in groupby(
        zip(turn_indices, fragments, strict=True), lambda pair: pair[0]
    ):
        times, texts = zip(*(fragment for _, fragment in group), strict=True)
        speech_end = 0 if turn_index is None else run.turns[turn_index].speech_end
        transcripts.append(Transcript(max(times[-1], speech_end), "".join(texts).strip(), True))
    return transcripts


def _assign_turns(run: CaseRun, arrival_times: list[float]) -> list[int | None]:
    """Return for each arrival time the index of the last turn in its group of merged turns."""
    turn_indices: list[int | None] = []
    last_index, last_time = None, 0.0
    for time in arrival_times:
        turn_index = run.get_turn_index_at(time)
        if turn_index and time < run.turns[turn_index].speech_end:
            if last_index == turn_index - 1:
                is_early = time < run.turns[turn_index].speech_start + _MIN_RECOGNITION_SECONDS
                max_gap = _MAX_WORD_GAP_SECONDS if is_early else _MAX_BURST_GAP_SECONDS
                is_late = time - last_time <= max_gap
            else:
                # The agent heard a turn that it answered, so that turn's text is still due.
                has_text = last_index is not None and last_index >= turn_index
                is_late = not has_text and bool(run.get_replies_to(turn_index - 1))
            turn_index -= is_late
        while turn_index is not None and _is_merged_with_next_turn(run, turn_index):
            turn_index += 1
        turn_indices.append(turn_index)
        last_index, last_time = turn_index, time
    return turn_indices


def _is_merged_with_next_turn(run: CaseRun, turn_index: int) -> bool:
    if turn_index + 1 == len(run.turns) or run.get_replies_to(turn_index):
        return False
    turn, next_turn = run.turns[turn_index : turn_index + 2]
    return next_turn.speech_start - turn.speech_end < _MAX_MERGED_PAUSE_SECONDS


def assign_reply_texts(run: CaseRun, fragments: list[Fragment]) -> None:
    """Set the text of each audible reply from the agent's `fragments`.

    Text may precede or follow its audio. A fragment that arrives between two replies belongs to
    the later one only if the turn that it answers has ended.
    """
    replies = [reply for reply in run.replies if reply.played_spans]
    if not (replies and fragments):
        return
    texts_by_reply: list[list[str]] = [[] for _ in replies]
    reply_index = 0
    for time, text in fragments:
        while reply_index + 1 < len(replies) and time > replies[reply_index].playback_end:
            next_reply = replies[reply_index + 1]
            earliest_time = next_reply.playback_start
            if next_reply.turn_index is not None:
                earliest_time = min(earliest_time, run.turns[next_reply.turn_index].speech_end)
            if time < earliest_time:
                break
            reply_index += 1
        texts_by_reply[reply_index].append(text)
    for reply, texts in zip(replies, texts_by_reply, strict=True):
        reply.text = "".join(texts).strip()
