"""RTF without trailing silence, for new requests and for those that version 1 recorded."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from tests.latency.factories import create_recorded_request
from tests.support.legacy_results import extract_results
from ttsgauge import bundled
from ttsgauge.core.audio import (
    ANALYSIS_RATE,
    Audio,
    concatenate_chunks,
    read_speech,
    resample_audio,
)
from ttsgauge.core.errors import UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.text_segmentation import ClauseSplittingEngine
from ttsgauge.latency.clock import RequestTiming
from ttsgauge.latency.cost import compute_text_timings
from ttsgauge.latency.records import compute_metrics, read_request_records
from ttsgauge.latency.speech_end import find_speech_end
from ttsgauge.latency.stored_run import read_stored_run
from ttsgauge.latency.summary import read_summary

SPEECH = read_speech(bundled.PROBE_SPEECH / "john_00.flac")


def create_tone(seconds, level_db=0, rate=ANALYSIS_RATE):
    """Return a tone at `level_db` relative to an amplitude of 0.3."""
    return 0.3 * 10 ** (level_db / 20) * np.cos(np.arange(round(seconds * rate)) / 3)


def create_silence(seconds, rate=ANALYSIS_RATE):
    return np.zeros(round(seconds * rate))


def create_noise(seconds, level_dbfs):
    sample_count = round(seconds * ANALYSIS_RATE)
    return np.random.default_rng(0).normal(0, 10 ** (level_dbfs / 20), sample_count)


def find_end(*segments):
    return find_speech_end(np.concatenate(segments).astype(np.float32), ANALYSIS_RATE)


TAILS = {
    "zeros": [create_silence(20)],
    "a step of DC": [create_silence(0.105), create_silence(20) - 0.1],
    "dither": [create_noise(20, -96)],
    "DC offset": [create_silence(20) + 0.2],
    "low noise": [create_noise(20, -60)],
    "audible noise": [create_noise(20, -42)],
    "noise, then zeros": [create_noise(5, -45), create_silence(5)],
    "modulated noise": [create_noise(20, -48) * (1 + 0.7 * np.sin(np.arange(320_000) / 1800))],
    "intermittent noise": [create_noise(0.25, -46), create_silence(0.25)] * 40,
    "hum": [0.01 * np.sin(2 * np.pi * 50 * np.arange(160_000) / ANALYSIS_RATE)],
    "click": [create_silence(10), np.array([1.0, -1.0]), create_silence(1)],
    "final burst": [create_silence(10), create_tone(0.05, 10)],
    "click in noise": [create_noise(5, -50), create_tone(0.02), create_noise(5, -50)],
}


@pytest.mark.parametrize("tail", TAILS.values(), ids=TAILS)
@pytest.mark.parametrize("gain", [1, 0.02])
def test_finds_the_start_of_each_kind_of_tail_at_any_gain(tail, gain):
    segments = [gain * segment for segment in (create_tone(1.234), *tail)]
    assert find_end(*segments) == pytest.approx(1.234, abs=0.01)


@pytest.mark.parametrize("tail", TAILS.values(), ids=TAILS)
def test_tail_does_not_lengthen_speech(tail):
    assert -0.15 < find_end(SPEECH, *tail) - find_end(SPEECH) < 0.02


@pytest.mark.parametrize(
    ("ending", "expected_seconds"),
    [
        ([create_tone(0.3, -35)], 1.3),
        ([create_silence(0.1), create_tone(0.03, -25)], 1.13),
        ([create_silence(3), create_tone(0.3, -30)], 4.3),
    ],
    ids=["soft fricative", "plosive release", "soft word after a pause"],
)
def test_keeps_soft_endings_and_pauses(ending, expected_seconds):
    speech_end = find_end(create_tone(1), *ending, create_silence(5))
    assert speech_end == pytest.approx(expected_seconds, abs=0.002)


def test_keeps_a_faint_last_sentence():
    expected_seconds = len(SPEECH) / ANALYSIS_RATE + find_end(SPEECH)
    speech_end = find_end(SPEECH, 0.05 * SPEECH, create_silence(5))
    assert speech_end == pytest.approx(expected_seconds, abs=0.5)  # The ending is 40 dB down.


@pytest.mark.parametrize(
    "samples",
    [create_silence(2), create_silence(2) + 0.3, create_noise(2, -60), create_tone(0.001)],
    ids=["zeros", "DC offset", "low noise", "under one frame"],
)
def test_silent_clip_has_no_rtf(tmp_path, samples):
    metrics = create_recorded_request(tmp_path, [(0.1, samples)]).metrics
    assert (metrics.rtf, metrics.speech_s, metrics.rtf_problem) == (
        None,
        None,
        "the clip is silent",
    )


@pytest.mark.parametrize("rate", [16000, 22050, 48000])
@pytest.mark.parametrize("interval", [0, 1], ids=["at once", "in real time"])
def test_padding_changes_neither_rtf_nor_the_segmentation_estimate(tmp_path, rate, interval):
    speech = [(0.25, create_tone(1, rate=rate)), (0.5, create_tone(1, rate=rate))]
    padding = [(0.5 + interval * index, create_silence(1, rate)) for index in range(1, 21)]
    request = create_recorded_request(tmp_path, speech + padding, rate)
    metrics = request.metrics
    assert (metrics.audio_s, metrics.total_ms) == (22, 500 + 20_000 * interval)
    assert (metrics.last_speech_ms, metrics.rtf) == (500, pytest.approx(0.25, rel=0.003))
    first_chunk_fraction = compute_text_timings([request])["a"].first_chunk_fraction
    assert first_chunk_fraction == pytest.approx(0.5, rel=0.003)


def split_into_clauses(*clauses):
    """Return the chunks that `split_sentences` yields if a vendor answers with `clauses`."""
    replies = iter(clauses)
    vendor = SimpleNamespace(
        stream_audio=lambda _: (Audio(samples, ANALYSIS_RATE) for samples in next(replies))
    )
    return list(ClauseSplittingEngine(vendor).stream_audio(Request("Yes. " * len(clauses))))


@pytest.mark.parametrize(
    ("silence_seconds", "expected_ms", "expected_seconds"),
    [(20, 300, 3), (0.5, 2100, 4)],
    ids=["padding", "a pause"],
)
def test_padding_of_each_clause_is_left_out(silence_seconds, expected_ms, expected_seconds):
    """Each clause takes 0.1 s for 1 s of speech, and another 0.9 s for its silence."""
    chunks = split_into_clauses(*[[create_tone(1), create_silence(silence_seconds)]] * 3)
    timing = RequestTiming(0, arrival_times=[0.1, 1, 1.1, 2, 2.1, 3], chunks=chunks)
    audio = concatenate_chunks(chunks)
    metrics = compute_metrics(timing, audio, audio.samples)
    assert (metrics.last_speech_ms, metrics.speech_s) == (expected_ms, expected_seconds)
    assert metrics.rtf == pytest.approx(expected_ms / 1000 / expected_seconds)


def convert_to_version1(path):
    row = json.loads(path.read_bytes())
    for key in ("format_version", "speech_s", "last_speech_ms", "rtf_problem", "sample_rate"):
        del row[key]
    path.write_text(json.dumps(row | {"rtf": row["total_ms"] / 1000 / row["audio_s"]}))


def test_rtf_recomputed_from_stored_audio_equals_the_fresh_one(tmp_path):
    speech = resample_audio(Audio(SPEECH, ANALYSIS_RATE), 22050)
    chunks = [(0.3, speech), (0.9, create_silence(20, 22050))]
    fresh_rtf = create_recorded_request(tmp_path, chunks, 22050).metrics.rtf
    convert_to_version1(tmp_path / "raw_results.jsonl")
    [request] = read_request_records(tmp_path / "raw_results.jsonl")
    assert request.metrics.rtf == fresh_rtf > 0.3 / (len(SPEECH) / ANALYSIS_RATE) - 1e-6


@pytest.fixture
def old_run(tmp_path):
    """A run of 989e649 with one request: 0.2 s of tone at 100.146 ms, and 0.1 s at 110.14 ms."""
    extract_results(tmp_path)
    return tmp_path / "results" / "run"


def test_reads_an_old_run_without_writing(old_run):
    samples = np.concatenate([create_tone(0.2), create_silence(0.1)])
    soundfile.write(old_run / "audio/mock_a_r1.wav", samples, ANALYSIS_RATE, "PCM_16")
    old_times = {path: path.stat().st_mtime_ns for path in old_run.rglob("*")}
    [request] = read_stored_run(old_run).records
    assert (request.metrics.rtf, request.metrics.audio_s) == (pytest.approx(0.100146 / 0.2), 0.3)
    assert {path: path.stat().st_mtime_ns for path in old_run.rglob("*")} == old_times


def test_old_rtf_is_never_reported_under_the_new_definition(old_run):
    assert read_summary(old_run / "summary.json").groups[0].measures["rtf"]["p50"] is None
    soundfile.write(old_run / "audio/mock_a_r1.wav", create_tone(1), ANALYSIS_RATE, "PCM_16")
    assert "differs from the timed clip" in read_stored_run(old_run).records[0].metrics.rtf_problem
    shutil.rmtree(old_run / "audio")
    metrics = read_stored_run(old_run).records[0].metrics
    assert (metrics.rtf, metrics.first_chunk_ms) == (None, 100.146)
    assert "the file is missing" in metrics.rtf_problem


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("raw_results.jsonl", "{", "raw_results.jsonl, line 1: the record is invalid"),
        ("summary.json", '{"format_version": 3}', "needs a newer ttsgauge"),
    ],
)
def test_refuses_a_damaged_or_newer_run(old_run, file_name, content, message):
    (old_run / file_name).write_text(content)
    with pytest.raises(UserError, match=message):
        read_stored_run(old_run)
