from types import SimpleNamespace

import numpy as np
import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("token_text", "is_finished", "expected"),
    [
        ("<|0.00|> Yes.<|2.00|>", True, ("Yes.", True)),
        ("<|0.00|> Yes.<|1.00|><|1.00|> No.<|2.00|>", True, ("Yes. No.", True)),
        ("<|0.00|> Yes.<|1.00|><|1.00|>", True, ("Yes.", False)),  # It needs a second window.
        ("<|0.00|> Yes.<|2.00|><|2.00|>", True, ("Yes.", True)),
        ("<|0.00|> Yes.<|2.00|><|2.00|> No no no", False, ("Yes.", False)),
        ("<|0.00|> No no no", False, ("No no no", False)),
    ],
)
def test_beam_is_complete_only_if_decoded_to_the_end_of_the_clip(
    whisper_tiny, token_text, is_finished, expected
):
    decoder = whisper_tiny._quick_decoder
    tokens = decoder._tokenizer.encode(token_text, allowed_special="all")
    clip = SimpleNamespace(samples=np.zeros(30400), no_speech_probability=0)
    beam = SimpleNamespace(clip=clip, tokens=tokens, is_finished=is_finished, log_probability=0)
    assert decoder._finalize_beam(beam) == expected


def test_token_normalization_ignores_case_and_punctuation_of_both_languages(whisper_tiny):
    decoder = whisper_tiny._quick_decoder
    normalized_tokens = {
        text: [decoder._normalize_token(token) for token in decoder._tokenizer.encode(text)]
        for text in (".", "。", " It", "it", "鱻")
    }
    assert normalized_tokens["."] == normalized_tokens["。"] == [""]
    assert normalized_tokens[" It"] == normalized_tokens["it"] == ["it"]
    assert all(normalized_tokens["鱻"])
