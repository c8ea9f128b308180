"""Test how text fragments become transcripts and reply texts."""

import pytest

from ttsgauge.dialogue.client.case_run import CaseRun, Reply, Turn
from ttsgauge.dialogue.client.fragments import assign_reply_texts, build_transcripts
from ttsgauge.dialogue.evaluation.transcript_alignment import align_transcripts


def make_run(speech_spans, reply_spans):
    """`reply_spans` has a (turn index, start, end) for each reply."""
    turns = [Turn(start, start, end, start, end) for start, end in speech_spans]
    replies = [
        Reply(start, index, played_spans=[[start, end]]) for index, start, end in reply_spans
    ]
    return CaseRun("case", turns=turns, replies=replies)


def align_fragments(run, fragments, line_texts):
    run.transcripts = build_transcripts(run, fragments)
    return [(aligned.text, aligned.cer) for aligned in align_transcripts(run, line_texts)]


@pytest.mark.parametrize(
    "arrival_times",
    [
        (0.4, 0.9, 2.4, 2.9),  # while the user speaks
        (1.5, 1.5, 3.5, 3.5),  # at the end of each turn
        (1.6, 2.1, 3.6, 4.1),  # the last word just after the next turn's start
        (2.6, 2.6, 4.6, 4.6),  # all of the first turn during the second
        (0.0, 0.5, 2.0, 2.5),  # without any delay
    ],
)
def test_transcripts_of_a_barge_in_reach_their_turns(arrival_times):
    run = make_run([(0, 1), (2, 3)], [(0, 1.7, 2.3), (1, 3.7, 5)])
    fragments = list(zip(arrival_times, ["The", " news.", " Stop,", " please."], strict=True))
    line_texts = ["The news.", "Stop, please."]
    assert align_fragments(run, fragments, line_texts) == [(text, 0) for text in line_texts]


def test_lines_with_a_short_pause_share_a_transcript():
    run = make_run([(0, 1), (1.2, 2.5)], [(1, 3.2, 5)])
    fragments = [(0.9, "Tell"), (1.7, " me"), (2.2, " the"), (3.0, " ti"), (3.0, "me.")]
    assert align_fragments(run, fragments, ["Tell me", "the time."]) == [
        ("Tell me the time.", 0),
        ("Tell me the time.", 0),
    ]


def test_unheard_turn_gets_no_text_from_its_neighbours():
    run = make_run([(0, 1), (6, 7), (12, 13)], [(0, 1.5, 3), (2, 13.5, 15)])
    fragments = [(0.8, "你"), (1.1, "好"), (12.6, "再"), (13.2, "见")]
    assert align_fragments(run, fragments, ["你好", "等等", "再见"]) == [
        ("你好", 0),
        ("", 1),
        ("再见", 0),
    ]


def test_reply_text_may_precede_or_follow_its_audio():
    run = make_run([(2, 3), (4.3, 5)], [(None, 0.5, 1.5), (0, 4, 4.6), (1, 6, 7)])
    fragments = [(0.2, "Wel"), (1.8, "come."), (3.5, " It"), (4.1, " rains"), (4.9, " today")]
    fragments += [(5.6, " All"), (8, " right.")]
    assign_reply_texts(run, fragments)
    assert [reply.text for reply in run.replies] == ["Welcome.", "It rains today", "All right."]
