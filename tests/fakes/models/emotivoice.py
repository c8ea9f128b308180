"""A fake EmotiVoice checkout and weights."""

from tests.fakes.models import create_empty_files, write_fake_package
from ttsgauge.engines.models.emotivoice import EmotiVoiceEngine

INSTALLED_MODULES = {"scipy", "soundfile", "torch"}
GENERATOR = "prompt_tts_open_source_joint/ckpt/g_00140000"
STYLE_ENCODER = "style_encoder/ckpt/checkpoint_163431"


def install_fake(directory):
    """Write the fake into `directory`, and return the system's settings."""
    import torch

    checkout, weights_directory = directory / "EmotiVoice", directory / "outputs"
    modules = [
        *("config.joint.config", "inference_am_vocoder_joint", "frontend", "frontend_en"),
        *("models.prompt_tts_modified.jets", "models.prompt_tts_modified.simbert", "yacs.config"),
        *sorted(set(EmotiVoiceEngine.modules) - INSTALLED_MODULES),
    ]
    write_fake_package(checkout, "emotivoice_upstream.py", modules)
    create_empty_files(
        checkout,
        *("cn2an/an2cn.py", "config/joint/config.yaml", "data/youdao/text/speaker2"),
        "lexicon/librispeech-lexicon.txt",
    )
    create_empty_files(weights_directory, GENERATOR, STYLE_ENCODER)
    torch.save({"generator": {"sizes": torch.zeros(6, 3)}}, weights_directory / GENERATOR)
    style_state_dict = {
        "module.bert.weight": torch.ones(1, 1),
        "module.bert.embeddings.position_ids": torch.arange(4),
    }
    torch.save(
        {"model": style_state_dict, "output_directory": weights_directory},
        weights_directory / STYLE_ENCODER,
    )
    return {
        "engine": "emotivoice",
        "checkout": str(checkout),
        "weights": str(weights_directory),
        "simbert": create_empty_files(
            directory / "simbert", "config.json", "vocab.txt", "pytorch_model.bin"
        ),
        "nltk_data": create_empty_files(
            directory / "nltk_data", "corpora/cmudict.zip", "taggers/averaged_perceptron_tagger.zip"
        ),
    }
