from copy import copy

import pytest

from tests.support.asr import TEXTS, get_hypothesis_texts

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def inference_mode(whisper_base):
    """Enable inference mode, after the model has loaded."""
    import torch

    with torch.inference_mode():
        yield


def decode_tokens(network, rows, encoder_output, offsets=None, kv_cache=None):
    from ttsgauge.asr.whisper.network import KeyValueCache

    offsets, kv_cache = offsets or [0] * len(rows), kv_cache or KeyValueCache()
    return network.compute_logits(network.run_decoder(rows, offsets, encoder_output, kv_cache))


@pytest.fixture(scope="module")
def tokens(whisper_base):
    """The prompt and TEXTS[0]."""
    tokenizer = whisper_base._quick_decoder._tokenizer
    return [*tokenizer.sot_sequence, tokenizer.timestamp_begin, *tokenizer.encode(f" {TEXTS[0]}")]


@pytest.fixture(scope="module")
def float32_network(whisper_base):
    """A network with clusters."""
    network = copy(whisper_base._exact_network)
    network.clusters = whisper_base._quick_decoder.network.clusters
    return network


def test_clustered_padding_approximates_the_full_window(whisper_base, speech_clips, tokens):
    import torch
    import whisper

    model, clip = whisper_base._model, speech_clips[0]
    mel = whisper.log_mel_spectrogram(clip, padding=480000)[:, :-3000]
    expected_logits = model(whisper.pad_or_trim(mel, 3000)[None], torch.tensor([tokens]))[0]
    network = copy(whisper_base._exact_network)

    def compute_logits():
        return decode_tokens(network, [tokens], network.encode_clips([clip]))

    def compute_kl_divergence():
        actual = compute_logits()[3:-1].log_softmax(-1)
        expected = expected_logits[3:-1].log_softmax(-1)
        return (expected.exp() * (expected - actual)).sum()

    torch.testing.assert_close(compute_logits(), expected_logits, atol=2e-3, rtol=0)
    network.clusters = whisper_base._quick_decoder.network.clusters
    for audio_length in (20, 150, 1490, 1500):
        positions, cluster_sizes = network.select_positions(audio_length)
        assert cluster_sizes.sum() == 1500
        assert len(set(positions.tolist())) == len(positions)
    assert len(network.select_positions(150)[0]) <= 150 + 192
    clustered_divergence = compute_kl_divergence()
    network.select_positions = lambda length: (torch.arange(length + 192), torch.ones(length + 192))
    truncated_divergence = compute_kl_divergence()
    assert clustered_divergence < min(0.2, truncated_divergence / 5)


def test_int8_keeps_the_margins_between_the_best_tokens(
    whisper_base, float32_network, speech_clips, tokens
):
    expected, actual = (
        decode_tokens(network, [tokens], network.encode_clips(speech_clips[:1]))[3:]
        for network in (float32_network, whisper_base._quick_decoder.network)
    )
    errors = (actual - expected).gather(1, expected.topk(2).indices).diff()
    # The quick pass explores every token within log(2) of the best.
    assert 0 < errors.square().mean().sqrt() < 0.35


def test_float16_batch_gives_the_same_text(whisper_base, float32_network, speech_clips):
    from ttsgauge.asr.whisper.decoding import WhisperDecoder
    from ttsgauge.asr.whisper.network import WhisperNetwork
    from ttsgauge.workers.torch_device import create_float16_linear

    network = WhisperNetwork(whisper_base._model, create_float16_linear, float32_network.clusters)
    network.encode_clips = network.encode_batch  # as on a GPU
    hypotheses = WhisperDecoder(network, "en", is_quick=True).decode_clips(speech_clips, TEXTS)
    texts = get_hypothesis_texts(hypotheses)
    assert texts == get_hypothesis_texts(whisper_base.transcribe_quick(speech_clips))
    assert texts[0] == TEXTS[0]


def test_padding_of_a_batch_does_not_change_the_logits(float32_network, speech_clips, tokens):
    import torch

    network = float32_network
    clips, rows = [speech_clips[0][:12000], speech_clips[1]], [tokens[:4], tokens]
    expected = torch.cat(
        [
            decode_tokens(network, [row], network.encode_batch([clip]))
            for clip, row in zip(clips, rows, strict=True)
        ]
    )
    for encode in (network.encode_batch, network.encode_clips):
        actual = decode_tokens(network, rows, encode(clips))
        torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)


def test_rejected_tokens_in_the_cache_do_not_change_the_logits(
    float32_network, speech_clips, tokens
):
    import torch

    from ttsgauge.asr.whisper.network import KeyValueCache

    network, kv_cache = float32_network, KeyValueCache()
    encoder_output = network.encode_clips([speech_clips[0]] * 2)
    expected = decode_tokens(network, [tokens] * 2, encoder_output)[: len(tokens)]
    decode_tokens(
        network, [tokens[:4] + [999] * 9, [*tokens[:6], 777]], encoder_output, None, kv_cache
    )
    actual = decode_tokens(network, [tokens[4:6], tokens[6:]], encoder_output, [4, 6], kv_cache)
    torch.testing.assert_close(actual, expected[4:], atol=2e-3, rtol=0)


def test_int8_decoder_output_does_not_depend_on_the_batch_or_the_tokens_per_call(
    whisper_base, speech_clips, tokens
):
    import torch

    from ttsgauge.asr.whisper.network import KeyValueCache

    network, kv_cache = whisper_base._quick_decoder.network, KeyValueCache()
    clip = speech_clips[0][:12000]
    encoder_output = network.encode_clips([clip])
    expected = torch.cat(
        [
            network.run_decoder([[token]], [offset], encoder_output, kv_cache)
            for offset, token in enumerate(tokens)
        ]
    )
    batch_output = network.encode_clips([clip, speech_clips[1]])
    actual = network.run_decoder([tokens, tokens * 2], [0, 0], batch_output, KeyValueCache())
    assert torch.equal(actual[: len(tokens)], expected)
