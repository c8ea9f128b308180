"""The gate's two passes together, with real Whisper models."""

from contextlib import nullcontext

import numpy as np
import pytest
import soundfile
import soxr

from tests.support.asr import TEXTS
from tests.support.helpers import synthesize_audio
from ttsgauge.asr import audio_profile
from ttsgauge.asr.config import GateConfig
from ttsgauge.asr.hypothesis import QUICK_PASS, Hypothesis
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.asr.transcription import Transcriber, Utterance, build_transcript_table
from ttsgauge.core.audio import read_speech
from ttsgauge.engines.base import Request

pytestmark = pytest.mark.slow


@pytest.fixture
def transcribe_clips(tmp_path, fetch):
    def build_table(clips, texts, decoding="fast", model="tiny"):
        utterances = []
        for index, (clip, text) in enumerate(zip(clips, texts, strict=True)):
            path = str(tmp_path / f"{index}.wav")
            soundfile.write(path, clip.clip(-1, 1), 16000)
            utterances.append(Utterance(path, text, "en"))
        spec = RecognizerSpec.from_gate(GateConfig(model=model, decoding=decoding), "en")
        transcriber = Transcriber(spec, fetch(spec.weights), batch_size=16)
        cache_path = tmp_path / "transcripts.sqlite"
        return build_transcript_table(
            utterances, [transcriber], cache_path=cache_path, label="test"
        )

    return build_table


def test_fast_and_full_decoding_pass_the_same_clips(transcribe_clips, speech_clips, degraded_clips):
    clips = [*speech_clips, speech_clips[0], speech_clips[1][:15000], *degraded_clips]
    texts = [*TEXTS, TEXTS[1], TEXTS[1], *TEXTS * 2, *[TEXTS[0]] * 3]
    fast_table, full_table = transcribe_clips(clips, texts), transcribe_clips(clips, texts, "full")
    assert list(fast_table["cer"][:4] <= 0.15) == [True, True, False, False]
    assert list(fast_table["cer"] <= 0.15) == list(full_table["cer"] <= 0.15)
    assert list(fast_table["asr_pass"][:3]) == ["quick"] * 3
    assert "full" in set(fast_table["asr_pass"])
    assert set(full_table["asr_pass"]) == {"full"}


def test_truncated_clip_fails_despite_hallucinated_completion(transcribe_clips, crema_d):
    intact_clip = read_speech(crema_d / "audio" / "1064_IEO_SAD_HI.flac")
    clips, texts = [intact_clip, intact_clip[:41280]], ["It's eleven o'clock."] * 2
    assert list(transcribe_clips(clips, texts, "full", "base")["cer"]) == [0, 0]
    fast_table = transcribe_clips(clips, texts, "fast", "base")
    assert list(fast_table["cer"] <= 0.15) == [True, False]
    assert fast_table["asr_pass"][1] == "full, shortened"


def test_pause_before_the_last_word_does_not_truncate_the_transcript(transcribe_clips, piper):
    engine = piper()
    parts = ("There is a small box outside the", "window.")
    leading_clip, last_word_clip = (
        soxr.resample(*synthesize_audio(engine, Request(text)), 16000) for text in parts
    )
    clips = [
        np.concatenate([leading_clip, np.zeros(pause_length, np.float32), last_word_clip])
        for pause_length in (4000, 16000)
    ]
    table = transcribe_clips(clips, [" ".join(parts)] * 2, model="base")
    assert list(table["cer"]) == [0, 0]


def test_speech_and_noise_besides_the_text_fail_and_stay_cached(
    transcribe_clips, speech_clips, monkeypatch
):
    (clip, other_clip), text = speech_clips, TEXTS[0]
    noise = np.random.default_rng(0).normal(0, 0.05, 48000)
    endings = [np.zeros(48000), clip, noise, np.tile(other_clip[::-1], 2), clip]
    clips = [np.concatenate([clip, ending]) for ending in endings]
    texts = [*[text] * 4, f"{text} {text}"]
    table = transcribe_clips(clips, texts, model="base")
    assert list((table["cer"] <= 0.15) & (table["audio_problem"] == "")) == [1, 0, 0, 0, 1]
    assert "s of noise" in table["audio_problem"][2]

    monkeypatch.delattr(RecognizerSpec, "load_passes")
    monkeypatch.delattr(audio_profile, "compute_audio_profile")
    assert transcribe_clips(clips, texts, model="base").equals(table)


def test_repeats_are_counted_although_the_recognizer_merges_them(
    transcribe_clips, speech_clips, monkeypatch
):
    passes = {QUICK_PASS: lambda clips, _: [Hypothesis(TEXTS[0])] * len(clips)}
    monkeypatch.setattr(RecognizerSpec, "load_passes", lambda *_: nullcontext(passes))
    clips = [np.tile(speech_clips[0], count) for count in (1, 2, 3, 3)]
    table = transcribe_clips(clips, [" ".join([TEXTS[0]] * count) for count in (1, 1, 2, 3)])
    assert list(table["audio_problem"].str.contains("repeats itself")) == [0, 1, 1, 0]
    assert list(table["cer"]) == pytest.approx([0, 0, 0.5, 0])
    assert list(table["asr_pass"]) == ["quick", "quick", "quick", "split"]
