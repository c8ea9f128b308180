import pytest

from ttsgauge.asr.whisper.models import get_whisper_weight_source

pytestmark = pytest.mark.slow


def test_converted_weights_give_the_logits_of_transformers(whisper_tiny, fetch):
    import torch
    from transformers import WhisperForConditionalGeneration

    directory = fetch(get_whisper_weight_source("tiny")).get_path("model").parent
    reference_model = WhisperForConditionalGeneration.from_pretrained(directory).eval()
    mel = torch.randn(1, 80, 3000, generator=torch.Generator().manual_seed(0))
    tokens = torch.tensor([[50258, 50259, 50359, 50363, 440]])
    with torch.no_grad():
        expected = reference_model(input_features=mel, decoder_input_ids=tokens).logits
        torch.testing.assert_close(whisper_tiny._model(mel, tokens), expected, atol=2e-3, rtol=0)
