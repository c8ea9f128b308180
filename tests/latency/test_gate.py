"""Joining transcripts to requests, and the reasons for rejecting a request."""

import pandas as pd
import pytest

from tests.latency.factories import create_failed_request, create_successful_request
from ttsgauge import bundled
from ttsgauge.asr.cer import is_ending_missing
from ttsgauge.io.result_tables import write_table
from ttsgauge.latency.gate import apply_gate, read_transcripts, transcribe_requests
from ttsgauge.latency.texts import read_texts

RECORDS = [
    *(
        create_successful_request("a", text_id)
        for text_id in ("good", "garbled", "truncated", "unreadable", "repeated")
    ),
    create_successful_request("a", "silent", first_audible_ms=None),
    create_successful_request("tone", "good"),
    create_failed_request("a", "failed", "HTTP 429"),
]
TRANSCRIPTS = pd.DataFrame(
    [
        ("audio/a_good_r1.wav", 0.15, 0, "", ""),
        ("audio/a_garbled_r1.wav", 0.5, 1, "", "noise"),
        ("audio/a_truncated_r1.wav", 0.1, 1, "", ""),
        ("audio/a_unreadable_r1.wav", None, 0, "too short", ""),
        ("audio/a_repeated_r1.wav", 0.0, 0, "", "a repeat"),
        ("audio/a_silent_r1.wav", None, 1, "", ""),
    ],
    columns=["file", "cer", "ends_early", "problem", "audio_problem"],
)


def list_rejection_reasons(transcripts):
    *successful_requests, _ = apply_gate(RECORDS, transcripts, ["a"], max_cer=0.15)
    return [record.rejection_reason for record in successful_requests]


@pytest.mark.parametrize("transcripts", [TRANSCRIPTS, TRANSCRIPTS[::-1]], ids=["same", "reversed"])
def test_rejection_reasons_do_not_depend_on_row_order(transcripts):
    assert list_rejection_reasons(transcripts) == [
        "",
        "CER 0.50 is over 0.15",
        "its last words are missing",
        "too short",
        "a repeat",
        "silent",
        "",
    ]


def test_only_silence_is_rejected_without_transcripts():
    assert list_rejection_reasons(None) == ["", "", "", "", "", "silent", ""]


@pytest.mark.parametrize(
    ("transcripts", "message"),
    [
        (TRANSCRIPTS.drop(1), "audio/a_garbled_r1.wav is in only one"),
        (pd.concat([TRANSCRIPTS, TRANSCRIPTS[:1].assign(file="x.wav")]), "x.wav is in only one"),
        (pd.concat([TRANSCRIPTS, TRANSCRIPTS[:1]]), "not a one-to-one merge"),
    ],
    ids=["missing", "unknown", "duplicate"],
)
def test_rejects_transcripts_that_do_not_match_requests(transcripts, message):
    with pytest.raises(ValueError, match=message):
        list_rejection_reasons(transcripts)


def test_run_without_successful_requests_has_empty_transcripts(tmp_path):
    path, records = tmp_path / "transcripts.csv", RECORDS[-1:]
    write_table(path, transcribe_requests([], tmp_path, [], cache_path=None))
    assert (
        path.read_text()
        == "file,transcript,cer,asr_pass,problem,cer_plain,audio_problem,ends_early\n"
    )
    assert apply_gate(records, read_transcripts(path), ["a"], max_cer=0.15) == records


@pytest.mark.slow
def test_detects_missing_last_clause_but_not_substituted_word():
    for text in read_texts(bundled.LATENCY_TEXTS, "en"):
        assert not is_ending_missing(text.text, text.text, text.language)
        if len(text.text) > 40:
            assert is_ending_missing(text.text, text.text[:-10], text.language), text.id
    assert not is_ending_missing("Please ask for a refund.", "Please ask for a refill.", "en")
    assert not is_ending_missing("请您重新核对账单。", "请您重新核对帐丹", "zh")
