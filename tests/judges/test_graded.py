from dataclasses import replace

import numpy as np
import pytest
import soxr
from scipy import signal

from tests.fakes.toy_tts import generate_harmonic_tone
from tests.support.helpers import synthesize_audio, write_clip, write_rows
from ttsgauge import bundled
from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.core.audio import convert_to_pcm16, decode_pcm16, read_speech
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.corpora.crema_d import CremaD
from ttsgauge.corpora.index import build_corpus_index
from ttsgauge.corpora.table import TableCorpus
from ttsgauge.engines.base import Request
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.graded import GradedJudge, GradedSettings
from ttsgauge.judges.scales.fitting import fit_scale
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.judges.scales.selection import select_scale

SHIPPED_SCALE = Scale.read_file(bundled.SCALES / "graded_en.json")
VALIDATED_EMOTIONS = ("angry", "happy", "sad")


@pytest.fixture(scope="module")
def weights():
    return resolve_weights(GradedJudge.get_weight_source(GradedSettings()))


@pytest.fixture(scope="module")
def judge(weights):
    return GradedJudge(GradedSettings(), weights)


@pytest.fixture(scope="module")
def extractor(weights):
    return FeatureExtractor("graded", GradedSettings(), weights)


def load_encoder(weights, blocks):
    from ttsgauge.judges.features.speech_encoder import SpeechEncoder

    return SpeechEncoder(weights, blocks, gpu=True)


def compute_unweighted_states(encoder, clips):
    return encoder.compute_mean_states(clips, [np.ones(len(clip)) for clip in clips])


@pytest.mark.slow
def test_encoder_states_match_full_model(weights):
    import torch
    import whisper

    from ttsgauge.asr.whisper.weights import load_model

    clip = generate_harmonic_tone(200, 0.1, 0, seconds=1)
    full_encoder, block_outputs = load_model(weights).encoder, []
    full_encoder.positional_embedding = full_encoder.positional_embedding[:50]
    for block_number in GradedJudge.encoder_blocks:
        block = full_encoder.blocks[block_number - 1]
        block.register_forward_hook(lambda _, __, output: block_outputs.append(output[0]))
    with torch.inference_mode():
        full_encoder(whisper.log_mel_spectrogram(clip)[None])
    states = torch.cat(block_outputs, dim=1).numpy()
    encoder = load_encoder(weights, GradedJudge.encoder_blocks)
    mean_states, first_half_states = encoder.compute_mean_states(
        [clip, clip], [np.ones(16000), np.repeat([1.0, 0.0], 8000)]
    )
    assert mean_states == pytest.approx(states.mean(axis=0), abs=1e-3)
    assert first_half_states == pytest.approx(states[:25].mean(axis=0), abs=1e-3)


@pytest.mark.slow
def test_encoder_states_do_not_depend_on_padded_batch(weights, monkeypatch):
    from ttsgauge.judges.features.speech_encoder import MAX_PADDED_SECONDS

    # The spectrograms have even and odd frame counts, with and without a partial hop.
    lengths = (3200, 9000, 4960, 6559)
    clips = [generate_harmonic_tone(length / 30, 0.1, 0, seconds=1)[:length] for length in lengths]
    encoder = load_encoder(weights, [1, 2])
    expected = np.concatenate([compute_unweighted_states(encoder, [clip]) for clip in clips])
    monkeypatch.setitem(MAX_PADDED_SECONDS, "cpu", MAX_PADDED_SECONDS["cuda"])
    assert compute_unweighted_states(encoder, clips) == pytest.approx(expected, abs=1e-4)
    assert compute_unweighted_states(encoder, []).shape == (0, 1024)


@pytest.mark.parametrize(
    ("settings", "has_gpu", "expected"),
    [
        ({}, False, False),
        ({}, True, True),
        ({"gpu": True}, False, True),
        ({"gpu": False}, True, False),
    ],
)
def test_requests_gpu_by_default_only_on_machine_with_one(monkeypatch, settings, has_gpu, expected):
    monkeypatch.setattr("ttsgauge.judges.graded.may_have_gpu", lambda: has_gpu)
    assert GradedSettings(**settings).requests_gpu is expected


@pytest.mark.slow
def test_encoder_averages_all_windows_of_clip_over_30_seconds(weights):
    halves = [generate_harmonic_tone(pitch, 0.1, 0, seconds=15.2) for pitch in (120, 300)]
    encoder = load_encoder(weights, [1])
    *half_states, states = compute_unweighted_states(encoder, [*halves, np.concatenate(halves)])
    assert states == pytest.approx(np.mean(half_states, axis=0), abs=0.01)


@pytest.mark.slow
def test_encoder_rejects_other_whisper_size():
    weights = resolve_weights(GradedJudge.get_weight_source(GradedSettings(model="tiny")))
    with pytest.raises(UserError, match="is not Whisper base"):
        load_encoder(weights, [1])


@pytest.mark.slow
def test_scores_ignore_batch_gain_and_edge_silence(judge, piper):
    samples, rate = synthesize_audio(piper(), Request("We took the late bus home."))
    speech = soxr.resample(samples, rate, 16000)
    click = np.pad(np.float32([0.5, -0.5] * 20), 16000)
    variants = [
        speech,
        decode_pcm16(convert_to_pcm16(speech * 0.35)),
        np.pad(speech, (7001, 16000)),
    ]
    click_result, *features = judge.extract_features([click, *variants])
    assert isinstance(click_result, ClipError)
    assert np.array_equal(judge.extract_features([speech])[0], features[0])
    for emotion in VALIDATED_EMOTIONS:
        score_range = np.ptp([SHIPPED_SCALE.score_features(emotion, row) for row in features])
        assert score_range < 0.05 * SHIPPED_SCALE.get_calibration(emotion).step


@pytest.mark.slow
def test_channel_changes_stay_under_the_minimum_effect_in_an_unseen_voice(judge, piper):
    texts = (bundled.SENTENCES / "en.txt").read_text().splitlines()[:6]
    clips = [soxr.resample(*synthesize_audio(piper(), Request(text)), 16000) for text in texts]
    room_tone = np.random.default_rng(0).normal(0, 0.005, 12800)
    changes = [
        lambda clip: clip,
        lambda clip: signal.lfilter([1, -0.6], 1, clip),
        lambda clip: signal.lfilter(*signal.butter(2, 300, "highpass", fs=16000), clip),
        lambda clip: np.concatenate([room_tone, clip, room_tone]),
    ]
    original_features, *changed_features = (
        np.mean(judge.extract_features([np.float32(change(clip)) for clip in clips]), axis=0)
        for change in changes
    )
    for emotion in VALIDATED_EMOTIONS:
        ranker = SHIPPED_SCALE.emotions[emotion].ranker
        shifts = (
            ranker.score_features(np.array(changed_features) - original_features) - ranker.offset
        )
        assert np.abs(shifts).max() < SHIPPED_SCALE.get_calibration(emotion).channel_response


def test_shipped_scale_has_cross_validated_accuracy():
    validities = [SHIPPED_SCALE.get_validity(emotion) for emotion in VALIDATED_EMOTIONS]
    assert np.mean([validity.accuracy for validity in validities]) >= 0.85
    assert SHIPPED_SCALE.get_validity("sad").accuracy >= 0.72
    assert {(validity.speakers, validity.cross_validated) for validity in validities} == {(64, 64)}
    assert SHIPPED_SCALE.can_score("surprise")
    assert SHIPPED_SCALE.get_validity("surprise") is None
    assert set(SHIPPED_SCALE.emotions["sad"].others) == {"angry", "happy"}


@pytest.mark.slow
def test_shipped_rankers_order_crema_d_levels(crema_d, judge):
    actors = SHIPPED_SCALE.corpus["fitted_speakers"].split()[:8]
    for emotion, code in (("angry", "ANG"), ("happy", "HAP"), ("sad", "SAD")):
        clips = [
            read_speech(next(crema_d.rglob(f"{actor}_IEO_{code}_{level}.*")))
            for actor in actors
            for level in ("LO", "HI")
        ]
        emotion_scale = SHIPPED_SCALE.emotions[emotion]
        scores = emotion_scale.ranker.score_features(np.array(judge.extract_features(clips)))
        assert (scores[1::2] > scores[::2]).sum() >= 7
        assert abs(scores.mean() - emotion_scale.emotional.mean) < 1.5 * emotion_scale.emotional.sd


@pytest.mark.slow
def test_corpus_without_levels_anchors_shipped_rankers(tmp_path, extractor):
    rows = [
        {"file": write_clip(tmp_path / f"{emotion}{index}.wav", pitch + index, seed=index).name}
        | {"emotion": emotion, "speaker": "s", "language": "zh", "split": "test"}
        for emotion, pitch in (("neutral", 120), ("surprise", 260))
        for index in range(3)
    ]
    recordings = build_corpus_index(TableCorpus(write_rows(tmp_path / "corpus.csv", rows), "zh"))
    scale = fit_scale(extractor, recordings, "table", "zh", ["sad", "surprise", "bored"])
    assert scale.emotions["surprise"].ranker == SHIPPED_SCALE.emotions["surprise"].ranker
    assert scale.emotions["surprise"].emotional.clips == 3
    assert (scale.corpus["language"], scale.training_corpus["title"]) == ("zh", "CREMA-D")
    assert scale.get_calibration("sad").no_span_reason == "no real clips anchor it"
    assert scale.get_validity("sad") is None
    assert scale.get_validity_in_any_language("sad").corpus == "CREMA-D (English only)"
    assert not scale.can_score("bored")
    assert scale.channel_responses["sad"] == SHIPPED_SCALE.channel_responses["sad"]
    assert scale.emotions["sad"].logit == SHIPPED_SCALE.emotions["sad"].logit


@pytest.mark.slow
def test_training_speakers_do_not_anchor_shipped_rankers(tmp_path, extractor):
    for name in ("IEO_NEU_XX", "TIE_NEU_XX", "IEO_SAD_LO", "IEO_SAD_HI"):
        write_clip(tmp_path / f"1004_{name}.wav")
    recordings = build_corpus_index(CremaD(tmp_path))
    assert fit_scale(extractor, recordings, "crema-d", "en", ["sad"]) == SHIPPED_SCALE


@pytest.mark.slow
def test_falls_back_to_shipped_scale_for_empty_directory(tmp_path, extractor):
    scale = select_scale(tmp_path, extractor, "zh")
    assert scale == replace(SHIPPED_SCALE, language="zh")


@pytest.mark.slow
def test_shipped_scale_rejects_other_weights(weights):
    other_weights = replace(weights, sha256={"model": "other"})
    extractor = FeatureExtractor("graded", GradedSettings(), other_weights)
    with pytest.raises(UserError, match="fitted with other weights"):
        select_scale(bundled.SCALES, extractor, "en")
