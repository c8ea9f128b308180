"""Write a Whisper model of a published shape, with random weights that force one transcript."""

import torch
import transformers
import whisper

# The width, the block counts of the encoder and the decoder, and the count of mel bins.
SHAPES = {
    "tiny": (384, 4, 4, 80),
    "base": (512, 6, 6, 80),
    "small": (768, 12, 12, 80),
    "large-v3": (1280, 32, 32, 128),
    "large-v3-turbo": (1280, 32, 4, 128),
}
HEAD_WIDTH, VOCABULARY_SIZE = 64, 51866
# A forced token's embedding is scaled by this, so that it dominates the blocks' outputs.
FORCING_GAIN = 1000
TOKENIZER = whisper.tokenizer.get_tokenizer(True, num_languages=100, language="en")
END_TIMESTAMP = TOKENIZER.timestamp_begin + 150


def write_random_model(directory: str, name: str, text_tokens: list[int], device: str) -> None:
    """Write a model that outputs `text_tokens` for any audio, with no low-margin step.

    As with real weights, END_TIMESTAMP follows the text unless it is suppressed.
    """
    width, encoder_block_count, decoder_block_count, mel_count = SHAPES[name]
    config = transformers.WhisperConfig(
        vocab_size=VOCABULARY_SIZE,
        num_mel_bins=mel_count,
        d_model=width,
        encoder_layers=encoder_block_count,
        decoder_layers=decoder_block_count,
        encoder_attention_heads=width // HEAD_WIDTH,
        decoder_attention_heads=width // HEAD_WIDTH,
        encoder_ffn_dim=4 * width,
        decoder_ffn_dim=4 * width,
        decoder_start_token_id=TOKENIZER.sot,
        eos_token_id=TOKENIZER.eot,
        begin_suppress_tokens=None,
    )
    torch.manual_seed(0)
    with torch.device(device):
        model = transformers.WhisperForConditionalGeneration(config).requires_grad_(False)
    decoder = model.model.decoder
    decoder.layer_norm.weight *= 4  # It gives the forced token a probability near 1.
    prompt = [*TOKENIZER.sot_sequence[1:], TOKENIZER.timestamp_begin]
    embeddings = decoder.embed_tokens.weight[[*prompt, *text_tokens, END_TIMESTAMP, TOKENIZER.eot]]
    embeddings[-2] += 0.5 * embeddings[-1]  # The end of text is the timestamp's runner-up.
    decoder.embed_positions.weight[: len(embeddings)] = FORCING_GAIN * embeddings
    model.half().save_pretrained(directory)
