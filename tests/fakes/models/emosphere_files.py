"""The files that the fakes of EmoSphere-TTS and EmoSphere++ have in common."""

import numpy as np

from tests.fakes.models import create_empty_files, write_fake_package

MODULES = [
    *("data_gen.tts.txt_processors.en", "utils.commons.hparams", "utils.text"),
    *("utils.text.text_encoder", "speechbrain.inference.vocoders", "g2p_en", "nltk", "librosa"),
]
NLTK_FILES = [
    "taggers/averaged_perceptron_tagger/averaged_perceptron_tagger.pickle",
    "corpora/cmudict/cmudict",
]
# <pad>, <EOS> and <UNK>, then <BOS> and the alphabet
PHONE_COUNT = 30


def create_linear_state_dict(prefix=""):
    import torch

    return {f"{prefix}weight": torch.ones(1, 1), f"{prefix}bias": torch.ones(1)}


def install_shared_files(directory, modules, config_path, embedding_key, embedding_count):
    """Write the checkout, checkpoint, vocoder and NLTK data, and return their settings."""
    import torch

    checkout, weights, vocoder = (
        directory / "checkout",
        directory / "weights",
        directory / "vocoder",
    )
    write_fake_package(checkout, "emosphere_upstream.py", MODULES + modules)
    (checkout / "esd_text_emo.txt").write_text(
        "one.wav|The quick brown fox|Sad\ntwo.wav|jumps over a lazy dog.|Happy\n"
    )
    # The earlier checkpoint is empty, and sorts last lexicographically.
    create_empty_files(weights, "model_ckpt_steps_90.ckpt")
    state_dict = {
        embedding_key: torch.zeros(embedding_count, 1),
        "emo_VAD_inten_proj.weight": torch.ones(1, 1),
    }
    checkpoint = {"state_dict": {"model": state_dict}, "checkpoint_callback_best": np.float64(0.5)}
    torch.save(checkpoint, weights / "model_ckpt_steps_100.ckpt")
    create_empty_files(vocoder, "hyperparams.yaml")
    torch.save(create_linear_state_dict(), vocoder / "generator.ckpt")
    return {
        "checkout": create_empty_files(checkout, config_path),
        "weights": str(weights),
        "vocoder": str(vocoder),
        "nltk_data": create_empty_files(directory / "nltk_data", *NLTK_FILES),
    }
