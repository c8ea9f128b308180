"""A fake EmoKnob checkout and weights."""

import pickle
from argparse import Namespace

import numpy as np

from tests.fakes.models import create_empty_files, write_fake_package

METAVOICE_DIRECTORY = "src/metavoice-src-main"
_FAM_MODULES = ("adapters", "decoders", "enhancers", "fast_inference_utils", "inference", "utils")
_MODULES = (
    *(f"fam.llm.{name}" for name in _FAM_MODULES),
    *("audiocraft.models.encodec", "audiocraft.models.multibanddiffusion"),
    *("df", "librosa", "pydub", "tiktoken", "tyro"),
)


def install_fake(directory):
    """Write the fake into `directory`, and return the system's settings."""
    import torch

    checkout = directory / "emoknob"
    write_fake_package(checkout / METAVOICE_DIRECTORY, "emoknob_upstream.py", _MODULES)
    decoders_path = checkout / METAVOICE_DIRECTORY / "fam/llm/decoders.py"
    decoders_path.write_text(decoders_path.read_text() + "load_decoder()\n")
    axes = np.eye(256, dtype=np.float32)[1:5, None]
    directions = dict(zip(("angry", "happy", "sad", "surprise"), axes, strict=True))
    (checkout / "src/all_emo_dirs.pkl").write_bytes(pickle.dumps(directions))
    encoder_file, enhancer_file = "speaker_encoder.pt", "checkpoints/model_120.ckpt.best"
    settings = {
        "engine": "emoknob",
        "checkout": str(checkout),
        "weights": create_empty_files(
            directory / "metavoice", "first_stage.pt", "second_stage.pt", encoder_file
        ),
        "vocoder": create_empty_files(directory / "diffusion", "mbd_comp_8.pt"),
        "codec": create_empty_files(directory / "encodec", "config.json", "model.safetensors"),
        "enhancer": create_empty_files(directory / "deepfilter", "config.ini", enhancer_file),
    }
    for path in (directory / "metavoice" / encoder_file, directory / "deepfilter" / enhancer_file):
        torch.save(torch.nn.Linear(1, 1).state_dict(), path)
    torch.save({"xp.cfg": Namespace()}, directory / "diffusion" / "mbd_comp_8.pt")
    return settings
