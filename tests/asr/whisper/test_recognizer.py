from copy import copy
from unittest.mock import Mock

import numpy as np
import pytest

from tests.support.asr import TEXTS, get_hypothesis_texts
from ttsgauge.asr.cer import compute_cer
from ttsgauge.asr.whisper.models import get_whisper_weight_source
from ttsgauge.core.errors import UserError

pytestmark = pytest.mark.slow


@pytest.fixture
def load_recognizer(fetch):
    from ttsgauge.asr.whisper.recognizer import WhisperRecognizer

    return lambda model, language: WhisperRecognizer(
        fetch(get_whisper_weight_source(model)), language
    )


def transcribe_with_openai_whisper(recognizer, clip, language):
    result = recognizer._model.transcribe(clip, language=language, temperature=0.0, fp16=False)
    return result["text"].strip()


@pytest.mark.parametrize("is_quick", [False, True])
def test_hypothesis_does_not_depend_on_its_batch(
    whisper_tiny, whisper_base, speech_clips, degraded_clips, is_quick
):
    transcribe = whisper_base.transcribe_quick if is_quick else whisper_tiny.transcribe_full
    clips = [*speech_clips, *degraded_clips[:2]]
    hypotheses = transcribe(clips)
    assert hypotheses == [transcribe([clip])[0] for clip in clips]
    for text, hypothesis in zip(TEXTS, hypotheses, strict=False):
        assert compute_cer(text, hypothesis.text, "en") < 0.1


@pytest.mark.parametrize("is_quick", [False, True])
def test_draft_changes_the_number_of_decoder_calls_and_not_the_hypothesis(
    whisper_tiny, speech_clips, degraded_clips, is_quick
):
    import torch

    from ttsgauge.asr.whisper.decoding import WhisperDecoder

    network = copy(whisper_tiny._exact_network)
    decoder = WhisperDecoder(network, "en", is_quick)

    @torch.inference_mode()
    def decode_with_drafts(clips, draft_texts):
        network.encode_clips = Mock(return_value=network.encode_clips(clips))
        for draft in draft_texts:
            network.run_decoder = Mock(wraps=whisper_tiny._exact_network.run_decoder)
            hypotheses = decoder.decode_clips(clips, [draft] * len(clips))
            yield hypotheses, network.run_decoder.call_count
        del network.encode_clips

    (expected, plain_count), (actual, draft_count) = decode_with_drafts(
        speech_clips[:1], ["", TEXTS[0]]
    )
    assert actual == expected
    assert draft_count <= 3
    assert plain_count > len(TEXTS[0].split())
    # Whisper is unsure of a degraded clip, so any influence of the draft would show.
    drafts = ["", f"{TEXTS[0]} " * 200, f"<|endoftext|> 你好 {TEXTS[1]}"]
    expected, *others = (result for result, _ in decode_with_drafts(degraded_clips[:2], drafts))
    assert get_hypothesis_texts(expected) != TEXTS
    assert others == [expected] * len(others)


def test_padding_clusters_are_stored_and_recomputed_if_unreadable(tmp_path, monkeypatch):
    import torch

    from ttsgauge.asr.whisper.padding_clusters import PaddingClusters, load_clusters

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compute = Mock(return_value=PaddingClusters(torch.tensor([7]), torch.ones(1, 9)))
    assert [load_clusters(key, compute).representatives.item() for key in "aab"] == [7] * 3
    assert compute.call_count == 2
    [path] = tmp_path.rglob("a.safetensors")
    path.write_bytes(path.read_bytes()[:-1])
    assert load_clusters("a", compute).similarity.shape == (1, 9)
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))  # No directory can be created under a file.
    assert load_clusters("a", compute).similarity.shape == (1, 9)
    assert compute.call_count == 4


def test_full_pass_matches_openai_whisper(whisper_tiny, degraded_clips):
    import torch

    expected = [transcribe_with_openai_whisper(whisper_tiny, clip, "en") for clip in degraded_clips]
    assert expected[:4] != TEXTS * 2
    assert get_hypothesis_texts(whisper_tiny.transcribe_full(degraded_clips)) == expected
    # Complete hypotheses show that WhisperDecoder produced them, and not the fallback.
    with torch.inference_mode():
        hypotheses = whisper_tiny._full_decoders[-1].decode_clips(degraded_clips[:2], TEXTS)
    assert all(hypothesis.is_complete for hypothesis in hypotheses)


@pytest.mark.parametrize(
    ("language", "sample_count"), [("zh", 30000), ("en", 3200), ("en", 480000)]
)
def test_full_pass_matches_openai_whisper_in_edge_cases(
    load_recognizer, speech_clips, language, sample_count
):
    recognizer = load_recognizer("tiny", language)
    padding_length = max(0, sample_count - len(speech_clips[0]))
    clip = np.pad(speech_clips[0][:sample_count], (padding_length, 0))
    expected = transcribe_with_openai_whisper(recognizer, clip, language)
    assert get_hypothesis_texts(recognizer.transcribe_full([clip])) == [expected]


def test_transcribes_speech_after_thirty_seconds(whisper_tiny, speech_clips):
    first_clip, second_clip = speech_clips
    long_clip = np.concatenate([first_clip, np.zeros(29 * 16000, np.float32), second_clip])
    long_text, short_text = get_hypothesis_texts(
        whisper_tiny.transcribe_full([long_clip, first_clip])
    )
    assert "small box" in long_text
    assert "next week" in long_text
    assert short_text == TEXTS[0]
    assert not whisper_tiny.transcribe_quick([long_clip])[0].is_complete


def test_loads_a_local_directory_only_if_complete(tmp_path, fetch, load_recognizer, speech_clips):
    from safetensors.torch import load_file, save_file

    weights = fetch(get_whisper_weight_source("tiny"))
    (tmp_path / "config.json").write_bytes(weights.get_path("config").read_bytes())
    tensors = load_file(weights.get_path("model"))
    save_file(tensors, tmp_path / "model.safetensors")
    recognizer = load_recognizer(str(tmp_path), "en")
    assert get_hypothesis_texts(recognizer.transcribe_full(speech_clips[:1])) == TEXTS[:1]
    del tensors["model.decoder.layers.0.fc1.bias"]
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="not a complete Whisper model"):
        load_recognizer(str(tmp_path), "en")


def test_float16_full_pass_decodes_only_near_ties_again_in_float32(whisper_base, speech_clips):
    import torch

    from ttsgauge.asr.whisper.network import WhisperNetwork
    from ttsgauge.workers.torch_device import create_float32_linear

    def create_float16_linear(weight, bias):
        """Round a float32 product, which is many times faster on a CPU."""
        apply_linear = create_float32_linear(weight, bias)
        return lambda inputs: apply_linear(inputs.float()).half()

    recognizer = copy(whisper_base)
    vars(recognizer).pop("_full_decoders", None)
    recognizer._device = "cuda"  # It selects the decoders, and the model stays where it is.
    recognizer._exact_network = copy(whisper_base._exact_network)
    recognizer._fast_network = WhisperNetwork(recognizer._model, create_float16_linear)
    float16_decoder, float32_decoder = recognizer._full_decoders
    for decoder in recognizer._full_decoders:  # Clusters only make this test faster.
        decoder.network.clusters = whisper_base._quick_decoder.network.clusters
    filter_logits = float16_decoder._logit_filter.filter_logits

    def filter_with_initial_margins(logits, sequences):
        logits, margins = filter_logits(logits, sequences)
        if not sequences[0]:
            initial_rows = [index for index, tokens in enumerate(sequences) if not tokens]
            margins[initial_rows] = torch.tensor([0.01, torch.nan, 1])
        return logits, margins

    float16_decoder._logit_filter.filter_logits = filter_with_initial_margins
    float32_decoder.decode_clips = Mock(wraps=float32_decoder.decode_clips)
    # A batch is decoded from the longest clip to the shortest.
    long_clip = np.pad(speech_clips[1], (0, len(speech_clips[0])))
    clips = [long_clip, speech_clips[0], long_clip]
    texts = get_hypothesis_texts(recognizer.transcribe_full(clips))
    assert texts[1] == TEXTS[0]
    assert compute_cer(TEXTS[1], texts[0], "en") < 0.1
    repeated_clips, _ = float32_decoder.decode_clips.call_args.args
    assert list(map(len, repeated_clips)) == [len(long_clip)] * 2


def test_splits_a_batch_that_exceeds_the_gpu_memory():
    import torch

    from ttsgauge.asr.whisper.recognizer import _decode_within_memory

    def decode_clips(clips, drafts):
        if sum(clips) > 5:
            raise torch.OutOfMemoryError
        return list(drafts)

    decoder = Mock(decode_clips=decode_clips)
    assert _decode_within_memory(decoder, [1, 2, 3, 4, 5], list("abcde")) == list("abcde")
    with pytest.raises(torch.OutOfMemoryError):
        _decode_within_memory(decoder, [1, 6], list("ab"))


def test_cpu_decodes_a_large_batch_in_small_shards(whisper_tiny):
    from ttsgauge.asr.hypothesis import Hypothesis

    decoder = Mock()
    decoder.decode_clips.side_effect = lambda _clips, drafts: list(map(Hypothesis, drafts))
    recognizer = copy(whisper_tiny)
    recognizer._device, recognizer._quick_decoder = "cpu", decoder
    drafts = [str(index) for index in range(256)]
    clips = [np.zeros(index % 7 + 1, np.float32) for index in range(256)]
    assert get_hypothesis_texts(recognizer.transcribe_quick(clips, drafts)) == drafts
    assert max(len(call.args[0]) for call in decoder.decode_clips.call_args_list) <= 8
