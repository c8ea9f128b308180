"""The MOS model and the speaker encoders, against their packages and on known answers."""

import json
import sys
from functools import partial
from types import ModuleType

import numpy as np
import pytest

from tests.fakes.toy_tts import generate_harmonic_tone
from ttsgauge import bundled
from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.cache.result_cache import MemoryClip
from ttsgauge.core.audio import ANALYSIS_RATE, Audio, read_speech
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.core.psola import ProsodyChange, modify_prosody
from ttsgauge.judges.features.trimming import trim_to_speech
from ttsgauge.quality import analyzer as analyzer_module
from ttsgauge.quality.analyzer import QualityAnalyzer
from ttsgauge.quality.config import QualityConfig
from ttsgauge.quality.trimming import trim_background

pytestmark = pytest.mark.slow


def read_probe(name):
    return read_speech(bundled.ROOT / "resources" / "probe_speech" / f"{name}.flac")


def analyze_samples(analyzer, *clips):
    sources = [MemoryClip(str(index), clip.astype(np.float32)) for index, clip in enumerate(clips)]
    return list(analyzer.analyze_clips(sources).values())


@pytest.fixture(scope="module")
def analyzer():
    return QualityAnalyzer(gpu=False)


def test_mos_equals_the_documented_usage():
    import distillmos
    import torch

    from ttsgauge.quality.mos import MosPredictor

    predictor, model = MosPredictor("cpu"), distillmos.ConvTransformerSQAModel().eval()
    for sample_count in (20_001, 130_000):  # padded, and two windows
        clip = np.resize(read_probe("cori_00"), sample_count)
        with torch.no_grad():
            expected = model(torch.from_numpy(clip)[None]).item()
        assert predictor.predict_mos(clip) == pytest.approx(expected, abs=2e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_embedding_equals_resemblyzers(monkeypatch):
    import torch

    from ttsgauge.quality.resemblyzer_encoder import ResemblyzerEncoder

    encoder = ResemblyzerEncoder("cpu")  # It verifies the checksum of the file that both load.
    monkeypatch.setitem(sys.modules, "webrtcvad", ModuleType("webrtcvad"))
    monkeypatch.setattr(torch, "load", partial(torch.load, weights_only=False))
    from resemblyzer import VoiceEncoder

    package_encoder = VoiceEncoder("cpu")
    # At these lengths, the package pads no window, and both have the same windows.
    for frame_count in (160, 160 + 2 * 77):
        clip = np.resize(read_probe("john_00"), frame_count * 160)
        embedding = encoder.embed_speech(clip)
        expected = package_encoder.embed_utterance(clip)
        assert embedding / np.linalg.norm(embedding) == pytest.approx(expected, abs=1e-5)


def test_noise_lowers_mos(analyzer):
    clip = read_probe("john_01")
    noise = np.random.default_rng(0).normal(0, clip.std(), len(clip))
    clean, noisy, noisier = analyze_samples(analyzer, clip, clip + noise / 10, clip + noise)
    assert 5 > clean.mos > noisy.mos + 0.3 > noisier.mos + 0.6


def test_measures_do_not_depend_on_thread_count(analyzer):
    import torch

    clips, initial_count = [read_probe("john_01"), read_probe("cori_07")], torch.get_num_threads()
    results = []
    try:
        for thread_count in (1, 3):
            torch.set_num_threads(thread_count)
            results.append([result.to_bytes() for result in analyze_samples(analyzer, *clips)])
    finally:
        torch.set_num_threads(initial_count)
    assert results[0] == results[1]


def test_another_voice_lowers_similarity(analyzer):
    clips = map(read_probe, ["cori_01", "cori_02", "john_02"])
    reference, same_voice, other_voice = analyze_samples(analyzer, *clips)
    same_cosine = reference.embedding @ same_voice.embedding
    assert same_cosine > reference.embedding @ other_voice.embedding + 0.15


def test_gain_changes_only_the_loudness(analyzer):
    clip = read_probe("cori_03")
    original, quiet = analyze_samples(analyzer, clip, clip / 10)
    assert quiet.loudness_level == pytest.approx(original.loudness_level - 20, abs=0.01)
    for name in ("mos", "f0_level", "f0_range", "speech_seconds", "embedding"):
        assert getattr(quiet, name) == pytest.approx(getattr(original, name), abs=1e-3), name


def test_edge_silence_changes_no_measure_of_the_speech(analyzer):
    clip = read_probe("cori_03")
    original, padded = analyze_samples(analyzer, clip, np.pad(clip, ANALYSIS_RATE // 2))
    assert padded[1:-1] == pytest.approx(original[1:-1])
    assert padded.embedding == pytest.approx(original.embedding)


@pytest.mark.parametrize("duration_factor", [0.75, 1.5])
def test_measures_a_known_change_of_prosody(analyzer, duration_factor):
    clip, change = read_probe("john_03"), ProsodyChange(4, 1, duration_factor)
    changed_clip = modify_prosody(Audio(clip, ANALYSIS_RATE), change, seed=0)
    original, changed = analyze_samples(analyzer, clip, changed_clip)
    assert changed.speech_seconds / original.speech_seconds == pytest.approx(duration_factor, 0.05)
    assert 12 * np.log2(changed.f0_level / original.f0_level) == pytest.approx(4, abs=0.5)


def test_room_tone_and_a_click_do_not_count_as_speech():
    clip = read_probe("john_03")
    noise = np.random.default_rng(0).normal(0, clip.std() / 20, len(clip) + 2 * ANALYSIS_RATE)
    noisy_clip = np.float32(np.pad(clip, ANALYSIS_RATE) + noise)
    noisy_clip[2000] = 1
    assert len(trim_background(noisy_clip)) == pytest.approx(len(trim_background(clip)), rel=0.05)


def test_trimming_keeps_a_loud_sound_that_the_vad_misses():
    speech = trim_background(read_probe("john_03"))
    clip = np.append(generate_harmonic_tone(500, 0.4, 0, seconds=1), speech)
    assert len(trim_to_speech(clip)) < len(clip) - 0.5 * ANALYSIS_RATE
    assert len(trim_background(clip)) == pytest.approx(len(clip), rel=0.05)


def test_cached_clips_need_no_model(analyzer, tmp_path, monkeypatch):
    source, missing_file = MemoryClip("a", read_probe("cori_03")), str(tmp_path / "missing.wav")
    expected = analyzer.analyze_clips([source], tmp_path / "cache.sqlite")[source]
    monkeypatch.delattr(analyzer_module, "_load_speaker_encoder")
    actual = QualityAnalyzer().analyze_clips([source, missing_file], tmp_path / "cache.sqlite")
    assert actual[source].to_bytes() == expected.to_bytes()
    assert isinstance(actual[missing_file], ClipError)


def save_wavlm(directory, class_name):
    """Save a tiny random WavLM with the published strides and TDNN kernels, and return it."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.WavLMConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        conv_dim=[8] * 7,
        tdnn_dim=[8] * 5,
        xvector_output_dim=8,
        use_weighted_layer_sum=True,
        initializer_range=0.5,
    )
    model = getattr(transformers, class_name)(config).eval()
    model.save_pretrained(directory)
    transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(directory)
    return model


def load_xvector_encoder(directory):
    from ttsgauge.quality.xvector_encoder import XVectorEncoder

    source = QualityConfig(speaker_model=str(directory)).get_weight_source()
    return XVectorEncoder(resolve_weights(source), "cpu")


def test_xvector_embedding_equals_the_model_cards_usage(tmp_path, capsys):
    import torch
    from transformers import Wav2Vec2FeatureExtractor

    model, clip = save_wavlm(tmp_path, "WavLMForXVector"), read_probe("cori_00")
    preprocessor = Wav2Vec2FeatureExtractor.from_pretrained(tmp_path)
    with torch.no_grad():
        embeddings = model(
            **preprocessor(clip, sampling_rate=16000, return_tensors="pt")
        ).embeddings
    capsys.readouterr()
    encoder = load_xvector_encoder(tmp_path)
    assert capsys.readouterr() == ("", "")
    expected = torch.nn.functional.normalize(embeddings)[0].numpy()
    assert encoder.embed_speech(clip) == pytest.approx(expected, abs=1e-4)
    assert np.isfinite(encoder.embed_speech(clip[8000:11_200])).all()


def test_rejects_a_model_that_is_no_speaker_encoder(tmp_path):
    save_wavlm(tmp_path, "WavLMModel")
    with pytest.raises(UserError, match=r"lacks the weights .*quality\.speaker_model"):
        load_xvector_encoder(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(UserError, match=r"Cannot load .*quality\.speaker_model"):
        load_xvector_encoder(tmp_path)
