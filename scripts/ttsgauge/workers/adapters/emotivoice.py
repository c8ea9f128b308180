"""EmotiVoice's joint acoustic model and vocoder, with its style encoder and text front end."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Callable

import torch

from .loading import allow_pickled_objects, annotate_load_errors, use_nltk_data

GENERATOR = "prompt_tts_open_source_joint/ckpt/g_00140000"
STYLE_ENCODER = "style_encoder/ckpt/checkpoint_163431"
NEUTRAL_PROMPT = "普通"
# A constant that older versions of transformers saved with the weights.
POSITION_IDS = "bert.embeddings.position_ids"


def load_handler(settings: dict[str, Any]) -> Callable[[dict[str, Any]], tuple[Any, int]]:
    from config.joint.config import Config
    from inference_am_vocoder_joint import get_style_embedding
    from transformers import AutoTokenizer

    allow_pickled_objects()
    config = Config()
    config.bert_path = settings["simbert"]
    voice = str(settings["voice"])
    if voice not in config.speakers:
        raise ValueError(f"there is no voice {voice}. Choose one from {config.speaker2id_path}.")
    speaker_id = build_line_index(config.speakers)[voice]
    phoneme_ids = build_line_index(config.tokens)
    convert_to_phonemes = load_front_end(settings["nltk_data"])
    tokenizer = AutoTokenizer.from_pretrained(config.bert_path)
    style_encoder = load_style_encoder(config, Path(settings["weights"], STYLE_ENCODER))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = load_generator(config, Path(settings["weights"], GENERATOR)).to(device)

    def embed_text(text: str) -> torch.Tensor:
        return torch.from_numpy(get_style_embedding(text, tokenizer, style_encoder))[None]

    def synthesize_clip(request: dict[str, Any]) -> tuple[Any, int]:
        text, prompt = request["text"], request["prompt"] or NEUTRAL_PROMPT
        if tokenizer.unk_token in tokenizer.tokenize(prompt):
            raise ValueError(
                f"SimBERT's vocabulary lacks part of the prompt '{prompt}'. Reword it."
            )
        if request["language"] == "en" and re.search(r"\d", text):
            raise ValueError("EmotiVoice reads digits in Chinese. Write them as words.")
        phonemes = convert_to_phonemes(text)
        if set(phonemes) == {"<sos/eos>"}:
            raise ValueError("the text has no Chinese or English words.")
        if unknown_phonemes := [phoneme for phoneme in phonemes if phoneme not in phoneme_ids]:
            raise ValueError(f"EmotiVoice has no phoneme {unknown_phonemes[0]}. Reword the text.")
        inputs = {
            "inputs_ling": torch.tensor([[phoneme_ids[phoneme] for phoneme in phonemes]]),
            "input_lengths": torch.tensor([len(phonemes)]),
            "inputs_speaker": torch.tensor([speaker_id]),
            "inputs_style_embedding": embed_text(prompt),
            "inputs_content_embedding": embed_text(text),
        }
        with torch.no_grad():
            outputs = generator(**{name: value.to(device) for name, value in inputs.items()})
        return outputs["wav_predictions"].cpu(), config.sampling_rate

    return synthesize_clip


def build_line_index(lines: list[str]) -> dict[str, int]:
    return {line: index for index, line in enumerate(lines)}


def load_front_end(nltk_data: str) -> Callable[[str], list[str]]:
    use_nltk_data(nltk_data)
    from frontend import g2p_cn_en
    from frontend_en import G2p, read_lexicon

    try:
        g2p = G2p()
        g2p("ready")  # The tagger is loaded lazily.
    except LookupError as error:
        download_match = re.search(r"nltk\.download\('(\w+)'\)", str(error))
        resource_names = (
            download_match[1] if download_match else "cmudict averaged_perceptron_tagger"
        )
        raise ValueError(
            f"{nltk_data} lacks {resource_names}. "
            f"Run `python -m nltk.downloader -d {nltk_data} {resource_names}`."
        ) from error
    lexicon = read_lexicon("lexicon/librispeech-lexicon.txt")
    return lambda text: g2p_cn_en(text, g2p, lexicon).split()


def load_style_encoder(config: Any, path: Path) -> Any:
    from models.prompt_tts_modified.simbert import StyleEncoder

    encoder = StyleEncoder(config)
    load_checkpoint(encoder, path, "model")
    return encoder.eval()


def load_generator(config: Any, path: Path) -> Any:
    from models.prompt_tts_modified.jets import JETSGenerator
    from yacs.config import load_cfg

    with Path(config.model_config_path).open(encoding="utf-8") as config_file:
        model_config = load_cfg(config_file)
    model_config.n_vocab, model_config.n_speaker = config.n_symbols, config.speaker_n_labels
    generator = JETSGenerator(model_config)
    load_checkpoint(generator, path, "generator")
    return generator.eval()


def load_checkpoint(model: Any, path: Path, checkpoint_key: str) -> None:
    """Load the state dict under `checkpoint_key` strictly. Upstream silently skips mismatches."""
    with annotate_load_errors(path):
        checkpoint = torch.load(path, map_location="cpu")[checkpoint_key]
        state_dict = {re.sub(r"^module\.", "", name): tensor for name, tensor in checkpoint.items()}
        if POSITION_IDS not in model.state_dict():
            state_dict.pop(POSITION_IDS, None)
        model.load_state_dict(state_dict)
