"""The check of a sample rate against speech, on voices that its classifier was not fitted on."""

from dataclasses import replace

import numpy as np
import pytest

from tests.fakes.servers import encode_text_as_pcm
from tests.latency.factories import create_recorded_request
from ttsgauge import bundled
from ttsgauge.core.audio import ANALYSIS_RATE, Audio, decode_pcm16, read_speech, resample_audio
from ttsgauge.latency.figures import plot_distributions, plot_playback
from ttsgauge.latency.plan import LatencyPlan
from ttsgauge.latency.rate_warnings import find_rate_warnings
from ttsgauge.latency.report import build_report_document
from ttsgauge.latency.sample_rate import SpeechClip, find_likely_rates
from ttsgauge.latency.summary import (
    BenchmarkSetup,
    LatencySummary,
    Machine,
    RunMetadata,
    VendorDescription,
    summarize_run,
)
from ttsgauge.publication.timing_summary import summarize_latency
from ttsgauge.rendering.html import render_html
from ttsgauge.rendering.markdown import render_markdown

LABEL = "implausible sample rate: 16000 Hz, likely 2"


@pytest.fixture(autouse=True)
def count_words_as_syllables(monkeypatch):
    """Avoid loading the pronunciation dictionary."""
    monkeypatch.setattr(
        "ttsgauge.latency.sample_rate._count_syllables",
        lambda clips: sum(len(clip.text.split()) for clip in clips),
    )


def read_voice(voice, rate):
    """Return three clips of `voice` at `rate`, joined, and a text of four syllables a second."""
    paths = sorted(bundled.PROBE_SPEECH.glob(f"{voice}_*.flac"))[:3]
    samples = np.concatenate(list(map(read_speech, paths)))
    text = "la " * round(4 * len(samples) / ANALYSIS_RATE)
    return resample_audio(Audio(samples, ANALYSIS_RATE), rate), text


def check_rate(samples, text, assumed_rate):
    stored_samples = resample_audio(Audio(samples, assumed_rate), ANALYSIS_RATE)
    return find_likely_rates([SpeechClip(stored_samples, text, "en")], assumed_rate)


@pytest.mark.parametrize("voice", ["john", "cori"])
@pytest.mark.parametrize(
    ("true_rate", "assumed_rate"),
    [(22050, 16000), (16000, 24000), (44100, 24000), (24000, 48000), (48000, 16000)],
)
def test_names_the_true_rate(voice, true_rate, assumed_rate):
    assert true_rate in check_rate(*read_voice(voice, true_rate), assumed_rate)


@pytest.mark.parametrize("voice", ["john", "cori"])
@pytest.mark.parametrize("text_length_ratio", [0.2, 0.6, 1, 1.7, 5])
def test_does_not_mark_the_right_rate_at_any_speaking_rate(voice, text_length_ratio):
    samples, text = read_voice(voice, 24000)
    assert not check_rate(samples, "la " * round(text_length_ratio * len(text) / 3), 24000)


@pytest.mark.parametrize("assumed_rate", [16000, 24000, 48000])
@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(48000),
        np.sin(np.arange(48000) / 6),
        np.sin(np.arange(100) / 6),
        np.random.default_rng(0).normal(0, 0.1, 48000),
        decode_pcm16(encode_text_as_pcm("Good morning, all." * 20)),
    ],
    ids=["silence", "tone", "under one frame", "noise", "stepped tone"],
)
def test_does_not_mark_what_is_not_speech(samples, assumed_rate):
    assert not check_rate(samples.astype(np.float32), "la " * 8, assumed_rate)


def record_misread_speech(directory, settings):
    """Record speech of 22,050 Hz as if it had 16,000 Hz, and return the request and its vendors."""
    samples, text = read_voice("john", 22050)
    request = create_recorded_request(directory, [(0.1, samples)], 16000, text)
    description = VendorDescription(
        settings=settings | {"split_sentences": False},
        speaks=True,
        many_streams=True,
        note="",
        cut_twin=None,
    )
    return request, {request.vendor: description}


@pytest.mark.parametrize(
    ("settings", "expected_remedy"),
    [
        ({"engine": "openai", "sample_rate": 16000}, "Set sample_rate"),
        ({"engine": "minimax", "sample_rate": 16000}, "Set sample_rate"),
        ({"engine": "python"}, "`function`"),
        ({"engine": "command"}, "`command`"),
        ({"engine": "openai"}, None),
        ({"engine": "openai", "sample_rate": 16000, "response_format": "wav"}, None),
        ({"engine": "openai", "sample_rate": 24000}, None),  # A header has overridden it.
        ({"engine": "espeak"}, None),
        ({"engine": "xtalk_indextts", "sample_rate": 16000}, None),
    ],
    ids=str,
)
def test_checks_only_rates_that_are_not_in_the_stream(tmp_path, settings, expected_remedy):
    request, vendors = record_misread_speech(tmp_path, settings)
    warnings = find_rate_warnings([replace(request, rejection_reason="CER")], vendors, tmp_path)
    assert [expected_remedy in warning.remedy for warning in warnings.values()] == (
        [True] if expected_remedy else []
    )


def test_marks_the_vendor_in_the_summary_and_in_every_table_and_figure(tmp_path):
    request, vendors = record_misread_speech(tmp_path, {"engine": "openai", "sample_rate": 16000})
    records = [
        replace(request, text_id=str(length), text=request.text[:length], condition=condition)
        for length in (10, 20, 30)
        for condition in ("baseline", "paced")
    ]
    plan = LatencyPlan(1, 0, False, True, 30, [])
    setup = BenchmarkSetup(
        study="s", max_cer=0.15, recognisers={}, plan=plan, vendors=vendors, not_run={}
    )
    machine = Machine(platform="", python="", cores=1)
    metadata = RunMetadata(ttsgauge="", started="", machine=machine)
    warnings = find_rate_warnings([request], vendors, tmp_path)
    summary_fields = summarize_run(records, metadata, setup, warnings).to_dict()
    assert [group["succeeded"] for group in summary_fields["groups"]] == [3, 3]
    assert all(LABEL in group["rate_warning"] for group in summary_fields["groups"])

    summary = LatencySummary.from_dict(summary_fields)
    lines = render_markdown(build_report_document(summary)).splitlines()
    vendor_lines = [line for line in lines if request.vendor in line]
    assert len(vendor_lines) == 8  # four rows, a note, a column title and two section titles
    assert all(LABEL in line for line in vendor_lines)
    assert LABEL in render_html([summarize_latency(summary)])
    plot_arguments = records, list(vendors), summary.get_rate_labels()
    [tick_label] = plot_distributions(*plot_arguments).axes[0].get_yticklabels()
    for text in (tick_label.get_text(), plot_playback(*plot_arguments).axes[0].get_title()):
        assert LABEL in text.replace("\n", " ")
